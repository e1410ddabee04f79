//! `report.html`: one page that needs no other file, no script and no network.

mod chart;
mod fields;
mod html;
mod picture;
mod sample;
mod sections;

use dbdp::store::Origin;
use dbdp_problems::Exact;

pub use self::chart::bars;
use self::html::Html;
use self::sample::Sample;
use crate::failure::Result;
use crate::summary::Summary;

const HEAD: &str = r#"<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
"#;

pub fn page(summary: &Summary, origin: Option<&Origin>, exact: Option<&Exact>) -> String {
    let solution = summary.solution;
    let (drawn, control) = rayon::join(
        || {
            Sample::draw(solution, false)
                .map(|sample| (sections::functions(solution, &sample, exact), sample))
        },
        || sections::controlled(solution),
    );
    let [paths, control, functions] = match drawn {
        Ok((functions, sample)) => {
            let controlled = control.iter().flatten().map(|control| &control.sample);
            let scales = fields::scales(&Vec::from_iter(controlled.chain([&sample])));
            let control =
                control.map(|control| control.map(|own| sections::control(own, &scales)).unwrap_or_default());
            [sections::paths(&sample, &scales), or_note(control), or_note(functions)]
        }
        Err(failure) => [or_note(Err(failure)), Html::default(), Html::default()],
    };
    let title = || Html::text(origin.map_or("A solution", |origin| &origin.name));
    let head =
        [Html::own(HEAD), title().within("title"), Html::own(include_str!("style.css")).within("style")];
    let body = [
        title().within("h1"),
        sections::answer(summary),
        paths,
        control,
        functions,
        origin.map(sections::problem).unwrap_or_default(),
        sections::training(solution),
    ];
    let page = [Html::from_iter(head).within("head"), Html::from_iter(body).within("body")];
    format!("<!DOCTYPE html>\n{}", Html::from_iter(page).within("html lang=en").into_string())
}

/// A part that cannot be drawn costs neither the rest of the page nor the run.
fn or_note(part: Result<Html>) -> Html {
    part.unwrap_or_else(|failure| {
        Html::text(format_args!("A part of this report is missing: {failure}")).within("p class=note")
    })
}
