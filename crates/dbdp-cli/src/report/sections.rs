//! The sections of the report.

use dbdp::store::Origin;
use dbdp::{Cost, Solution, Variable};
use dbdp_problems::Exact;

use super::chart::{Line, chart};
use super::html::Html;
use super::picture::Scale;
use super::sample::{SHOWN, Sample};
use crate::failure::Result;
use crate::figures::{short, with_error};
use crate::summary::Summary;

/// Enough to set the two costs side by side.
const COST_PATHS: usize = 256;

fn section(heading: &str, words: &str, parts: impl IntoIterator<Item = Html>) -> Html {
    [Html::text(heading).within("h2"), Html::text(words).within("p")].into_iter().chain(parts).collect()
}

fn row(figures: impl IntoIterator<Item = Html>) -> Html {
    Html::from_iter(figures).within("div class=row")
}

pub fn answer(summary: &Summary) -> Html {
    let solution = summary.solution;
    let warnings = summary.shortfall().map(|shortfall| format!("Warning: {shortfall}."));
    let notes = warnings.into_iter().chain(summary.notes().into_iter().map(String::from));
    let losses = Line::new("", 0, &solution.times(), solution.losses().into_iter().map(f64::log10));
    Html::from_iter([
        Html::text(summary.value()).within("p class=value"),
        Html::text(format_args!("Tolerance {:e}, {}", solution.settings().tolerance, summary.sizes()))
            .within("p"),
        notes.map(|note| Html::text(note).within("p class=note")).collect(),
        row([
            Html::table(summary.errors()).within("div class=wide"),
            chart("log₁₀ of the loss at each time step", "t", &[losses]),
        ]),
    ])
}

fn pictures(sample: &Sample) -> Html {
    let ((name, points), scale) = (&sample.axis, Scale::of(sample.paths.iter().flat_map(|path| &path.x)));
    let labels = [
        short(points[points.len() - 1]),
        name.to_string(),
        short(points[0]),
        short(sample.times[sample.times.len() - 1]),
    ];
    let picture = |i: usize| {
        scale.picture(&sample.paths[i].x, points.len(), &labels).figure(format_args!("Path {}", i + 1))
    };
    Html::from_iter([row((0..SHOWN).map(picture)), scale.legend()])
}

pub fn paths(sample: &Sample) -> Html {
    section("Paths", "The state X of the forward equation, without control.", [pictures(sample)])
}

pub fn control(solution: &Solution) -> Result<Html> {
    if !solution.problem().driver.uses(&[Variable::Zk]) {
        return Ok(Html::default());
    }
    let controlled = match solution.controlled_cost(COST_PATHS, 0) {
        Err(dbdp::Error::Refused(_)) => return Ok(Html::default()),
        cost => cost?,
    };
    let costs = [
        ("Cost with the feedback", Some(controlled)),
        ("Cost without control", solution.uncontrolled_cost(COST_PATHS, 0)?),
    ];
    let line = |(name, cost): (&str, Option<Cost>)| {
        cost.map(|Cost { cost, error }| [name.into(), with_error(cost, error)])
    };
    let words = format!(
        "From the start without its spread, under the feedback a = ∂ψ/∂z. The costs are ± one standard error over \
         {COST_PATHS} paths; dbdp simulate --controlled takes more."
    );
    Ok(section(
        "Control",
        &words,
        [row([Html::table(costs.into_iter().filter_map(line))]), pictures(&Sample::draw(solution, true)?)],
    ))
}

pub fn functions(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Html> {
    let ((name, points), times) = (&sample.axis, &sample.times);
    let y = sample
        .paths
        .iter()
        .enumerate()
        .map(|(i, path)| Line::new(format!("path {}", i + 1), i, times, path.y.clone()));
    let z = sample.moments().into_iter().enumerate().map(|(colour, step)| {
        let values = &sample.paths[0].z[step * points.len()..][..points.len()];
        Line::new(format!("t = {}", short(times[step])), colour, points, values.to_vec())
    });
    let along_paths = [
        chart("Y = u(t, X) along the paths", "t", &Vec::from_iter(y)),
        chart(format_args!("z({name}) on path 1"), name, &Vec::from_iter(z)),
    ];
    let words = "u along each leading mode, over the range that the paths reach, with the other modes at their means. \
        z(s) is Σ zₖ fₖ(s), which is not the gradient.";
    Ok(section("The solution", words, [row(along_modes(solution, sample, exact)?), row(along_paths)]))
}

fn along_modes(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Vec<Html>> {
    const POINTS: usize = 33;
    let mut charts: Vec<_> = (0..solution.problem().spde.basis.modes().min(3)).map(|_| Vec::new()).collect();
    for (colour, step) in sample.moments().into_iter().enumerate() {
        let (t, law) = (sample.times[step], &sample.law[step]);
        let reach = |k: usize| {
            (0..POINTS).map(move |j| law[k].0 + 2.5 * law[k].1 * (2.0 * j as f64 / (POINTS - 1) as f64 - 1.0))
        };
        let state = |k: usize, value: f64| {
            law.iter().enumerate().map(move |(j, &(mean, _))| if j == k { value } else { mean })
        };
        let states: Vec<_> =
            (0..charts.len()).flat_map(|k| reach(k).flat_map(move |value| state(k, value))).collect();
        let (u, known) = (solution.evaluate(t, &states)?.u, exact.map(|exact| exact.at(t, &states)));
        for (k, lines) in charts.iter_mut().enumerate().filter(|(k, _)| law[*k].1 > 0.0) {
            let line = |label: String, u: &[f64]| {
                Line::new(label, colour, &Vec::from_iter(reach(k)), u[k * POINTS..].to_vec())
            };
            lines.push(line(format!("t = {}", short(t)), &u));
            lines.extend(
                known.iter().map(|u| Line {
                    is_dashed: true,
                    ..line(if colour == 2 { "exact" } else { "" }.into(), u)
                }),
            );
        }
    }
    let drawn = charts.iter().zip(1..).filter(|(lines, _)| !lines.is_empty());
    Ok(drawn.map(|(lines, k)| chart(format_args!("u along mode {k}"), &format!("xk[{k}]"), lines)).collect())
}

pub fn problem(origin: &Origin) -> Html {
    let changes: String = origin.overrides.iter().map(|assignment| format!(" --set {assignment}")).collect();
    section(
        "The problem",
        &format!("{}{changes}", origin.name),
        [Html::text(origin.lines.join("\n")).within("pre")],
    )
}
