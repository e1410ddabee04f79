//! The sections of the report.

use dbdp::store::Origin;
use dbdp::{Cost, Solution, Variable};
use dbdp_problems::Exact;

use super::chart::{Line, chart};
use super::fields;
use super::html::Html;
use super::picture::Scale;
use super::sample::{SHOWN, Sample};
use crate::failure::Result;
use crate::figures::{short, with_error};
use crate::summary::Summary;

fn section(heading: &str, words: &str, parts: impl IntoIterator<Item = Html>) -> Html {
    [Html::text(heading).within("h2"), Html::text(words).within("p")].into_iter().chain(parts).collect()
}

fn row(figures: impl IntoIterator<Item = Html>) -> Html {
    Html::from_iter(figures).row()
}

pub fn answer(summary: &Summary) -> Html {
    let warnings = summary.shortfall().map(|shortfall| format!("Warning: {shortfall}."));
    let notes = warnings.into_iter().chain(summary.notes.clone());
    Html::from_iter([
        Html::text(summary.value()).within("p class=value"),
        summary.further().into_iter().map(|line| Html::text(line).within("p")).collect(),
        Html::text(format_args!(
            "With {} {:e}: {}",
            summary.tolerance().0,
            summary.tolerance().1,
            summary.sizes()
        ))
        .within("p"),
        notes.map(|note| Html::text(note).within("p class=note")).collect(),
        Html::table(summary.errors()).within("div class=wide"),
    ])
}

pub fn training(solution: &Solution) -> Html {
    let losses = Line::new("", 0, &solution.times(), solution.losses().into_iter().map(f64::log10));
    let words = "The loss guides the fits. The bounds above are measured apart from it.";
    section("Training", words, [chart("log₁₀ of the loss at each time step", "t", &[losses]).row()])
}

pub fn paths(sample: &Sample, scales: &[Scale]) -> Html {
    section(
        "Paths",
        "The state X of the forward equation, without control.",
        [fields::states(sample, scales)],
    )
}

/// The costs with and without the feedback, and paths under it.
pub struct Control {
    costs: Vec<[String; 2]>,
    pub sample: Sample,
}

pub fn control(Control { costs, sample }: Control, scales: &[Scale]) -> Html {
    let words = "From the start without its spread, under the feedback, in the same colours as above. \
        The bounds hold at 95%.";
    section(
        "Control",
        words,
        [
            Html::table(costs).within("div class=narrow"),
            fields::states(&sample, scales),
            fields::controls(&sample),
        ],
    )
}

/// Runs the feedback, if the problem is one of control.
pub fn controlled(solution: &Solution) -> Result<Option<Control>> {
    if !solution.problem().driver.uses(&[Variable::Zk]) && solution.problem().spde.controls.is_empty() {
        return Ok(None);
    }
    let paths = solution.sizes().paths.min(8192) / 4;
    let ((is_control, regulated), (idle, sample)) = rayon::join(
        || (solution.check_control().is_ok(), solution.regulator_cost(paths, 0)),
        || (solution.uncontrolled_cost(paths, 0), Sample::draw(solution, true)),
    );
    if !is_control {
        return Ok(None);
    }
    // The solver estimates the value by following its feedback, so that cost is known already.
    let mut costs = vec![["Cost with the feedback".into(), with_error(solution.value(), solution.error())]];
    for (what, cost) in [("Cost with the linear regulator", regulated?), ("Cost without control", idle?)] {
        costs.extend(cost.map(|Cost { cost, error }| [what.into(), with_error(cost, 2.0 * error)]));
    }
    Ok(Some(Control { costs, sample: sample? }))
}

pub fn functions(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Html> {
    let y = |i: usize| Line::new(format!("path {}", i + 1), i, &sample.times, sample.y[i].clone());
    let along_paths = [chart("Y = u(t, X) along the paths", "t", &Vec::from_iter((0..SHOWN).map(y)))]
        .into_iter()
        .chain(fields::z(sample));
    let words = "u along each leading mode, over the range that the paths reach, with the other modes at their means. \
        z is the gradient as the noise sees it, and not ∇u.";
    Ok(section("The solution", words, [row(along_modes(solution, sample, exact)?), row(along_paths)]))
}

/// The places in a state of three modes: the longest waves, from each component in turn.
fn leading_modes(solution: &Solution) -> Vec<usize> {
    let mut ranked = Vec::new();
    for (component, rows) in solution.problem().spde.layout().iter() {
        ranked
            .extend(component.basis.longest_waves().into_iter().map(|k| rows.start + k).enumerate().take(3));
    }
    ranked.sort();
    ranked.into_iter().take(3).map(|(_, k)| k).collect()
}

fn along_modes(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Vec<Html>> {
    const POINTS: usize = 33;
    let modes = leading_modes(solution);
    let mut charts: Vec<_> = modes.iter().map(|_| Vec::new()).collect();
    for (colour, step) in sample.marked_steps().into_iter().enumerate() {
        let (t, law) = (sample.times[step], &sample.law[step]);
        let reach = |k: usize| {
            (0..POINTS).map(move |j| law[k].0 + 2.5 * law[k].1 * (2.0 * j as f64 / (POINTS - 1) as f64 - 1.0))
        };
        let state = |k: usize, value: f64| {
            law.iter().enumerate().map(move |(j, &(mean, _))| if j == k { value } else { mean })
        };
        let states: Vec<_> =
            modes.iter().flat_map(|&k| reach(k).flat_map(move |value| state(k, value))).collect();
        let (u, known) = (solution.evaluate(t, &states)?.u, exact.map(|exact| exact.at(t, &states)));
        for (i, (&k, lines)) in
            modes.iter().zip(&mut charts).enumerate().filter(|(_, (k, _))| law[**k].1 > 0.0)
        {
            let line = |label: String, u: &[f64]| {
                Line::new(label, colour, &Vec::from_iter(reach(k)), u[i * POINTS..].to_vec())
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
    let drawn = charts.iter().zip(modes.iter().map(|k| k + 1)).filter(|(lines, _)| !lines.is_empty());
    Ok(drawn.map(|(lines, k)| chart(format_args!("u along mode {k}"), &format!("xk[{k}]"), lines)).collect())
}

pub fn problem(origin: &Origin) -> Html {
    let changes: String = origin.overrides.iter().map(|assignment| format!(" --set {assignment}")).collect();
    // A line may list a whole array.
    let shortened = |line: &str| format!("{line:.400}{}", if line.chars().count() > 400 { " …" } else { "" });
    section(
        "The problem",
        &format!("{}{}", origin.name, shortened(&changes)),
        [Html::text(Vec::from_iter(origin.lines.iter().map(|line| shortened(line))).join("\n"))
            .within("pre")],
    )
}
