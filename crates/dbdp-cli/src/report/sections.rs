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

/// The coordinates that one chart can tell apart.
const MOST_LINES: usize = 4;

fn section(heading: &str, words: &str, parts: impl IntoIterator<Item = Html>) -> Html {
    [Html::text(heading).within("h2"), Html::text(words).within("p")].into_iter().chain(parts).collect()
}

fn row(figures: impl IntoIterator<Item = Html>) -> Html {
    Html::from_iter(figures).within("div class=row")
}

pub fn answer(summary: &Summary) -> Html {
    let solution = summary.solution;
    let warnings = summary.shortfall().map(|shortfall| format!("Warning: {shortfall}."));
    let notes = warnings.into_iter().chain(summary.notes.clone());
    let losses = Line::new("", 0, &solution.times(), solution.losses().into_iter().map(f64::log10));
    Html::from_iter([
        Html::text(summary.value()).within("p class=value"),
        Html::text(format_args!(
            "With {} {:e}: {}",
            summary.tolerance().0,
            summary.tolerance().1,
            summary.sizes()
        ))
        .within("p"),
        notes.map(|note| Html::text(note).within("p class=note")).collect(),
        row([
            Html::table(summary.errors()).within("div class=wide"),
            chart("log₁₀ of the loss at each time step", "t", &[losses]),
        ]),
    ])
}

/// The first coordinates of a path in the Euclidean basis, against time.
fn coordinates(sample: &Sample, name: &str, rows: &[f64]) -> Vec<Line> {
    let width = rows.len() / sample.times.len();
    let line = |k: usize| {
        Line::new(format!("{name}[{}]", k + 1), k, &sample.times, rows[k..].iter().step_by(width).copied())
    };
    (0..width.min(MOST_LINES)).map(line).collect()
}

fn pictures(sample: &Sample) -> Html {
    let (Sample { times, paths, .. }, width) = (sample, sample.paths[0].x.len() / sample.times.len());
    let (caption, scale) =
        (|i: usize| format!("Path {}", i + 1), Scale::of(paths.iter().flat_map(|path| &path.x)));
    let ([top, name, bottom], style) = match &sample.points {
        Some(points) => ([short(points[width - 1]), "s".into(), "0".into()], "div"),
        None if width > MOST_LINES => ([width.to_string(), "k".into(), "1".into()], "div class=discrete"),
        None => {
            return row((0..SHOWN).map(|i| chart(caption(i), "t", &coordinates(sample, "xk", &paths[i].x))));
        }
    };
    let labels = [top, name, bottom, short(times[times.len() - 1])];
    let figures = (0..SHOWN).map(|i| scale.picture(&paths[i].x, width, &labels).figure(caption(i)));
    Html::from_iter([row(figures), scale.legend()]).within(style)
}

pub fn paths(sample: &Sample) -> Html {
    section("Paths", "The state X of the forward equation, without control.", [pictures(sample)])
}

pub fn control(solution: &Solution) -> Result<Html> {
    if !solution.problem().driver.uses(&[Variable::Zk]) {
        return Ok(Html::default());
    }
    let (is_control, (idle, sample)) = rayon::join(
        || solution.check_control().is_ok(),
        || {
            (
                solution.uncontrolled_cost(solution.sizes().paths.min(8192) / 4, 0),
                Sample::draw(solution, true),
            )
        },
    );
    if !is_control {
        return Ok(Html::default());
    }
    // The solver estimates the value by following its feedback, so that cost is known already.
    let mut costs = vec![["Cost with the feedback".into(), with_error(solution.value(), solution.error())]];
    costs.extend(
        idle?.map(|Cost { cost, error }| ["Cost without control".into(), with_error(cost, 2.0 * error)]),
    );
    let words = "From the start without its spread, under the feedback a = ∂ψ/∂z. The bounds hold at 95%.";
    Ok(section("Control", words, [Html::table(costs).within("div class=narrow"), pictures(&sample?)]))
}

pub fn functions(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Html> {
    let y = |i: usize| Line::new(format!("path {}", i + 1), i, &sample.times, sample.paths[i].y.clone());
    let along_paths =
        [chart("Y = u(t, X) along the paths", "t", &Vec::from_iter((0..SHOWN).map(y))), z_chart(sample)];
    let words = "u along each leading mode, over the range that the paths reach, with the other modes at their means. \
        z is the gradient as the noise sees it, and not ∇u.";
    Ok(section("The solution", words, [row(along_modes(solution, sample, exact)?), row(along_paths)]))
}

fn z_chart(sample: &Sample) -> Html {
    let z = &sample.paths[0].z;
    let Some(points) = &sample.points else {
        return chart("z on path 1", "t", &coordinates(sample, "zk", z));
    };
    let line = |(colour, step): (usize, usize)| {
        Line::new(
            format!("t = {}", short(sample.times[step])),
            colour,
            points,
            z[step * points.len()..].iter().copied(),
        )
    };
    chart(
        "z(s) = Σ zₖ fₖ(s) on path 1",
        "s",
        &Vec::from_iter(sample.marked_steps().into_iter().enumerate().map(line)),
    )
}

fn along_modes(solution: &Solution, sample: &Sample, exact: Option<&Exact>) -> Result<Vec<Html>> {
    const POINTS: usize = 33;
    let mut charts: Vec<_> = (0..solution.problem().spde.basis.modes().min(3)).map(|_| Vec::new()).collect();
    for (colour, step) in sample.marked_steps().into_iter().enumerate() {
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
