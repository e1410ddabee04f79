//! Each component of the state or of z along the sampled paths, drawn in the way that suits it.

use super::chart::{Line, chart};
use super::html::Html;
use super::picture::Scale;
use super::sample::{SHOWN, Sample, Trace};
use crate::figures::short;

/// The coordinates that one chart can tell apart.
const MOST_LINES: usize = 4;

/// The components that are drawn.
const MOST_COMPONENTS: usize = 12;

/// The pictures in a row of a function on a rectangle.
const SNAPSHOTS: usize = 5;

fn caption(path: usize) -> String {
    format!("Path {}", path + 1)
}

/// The first coordinates of a vector on one path, against time.
fn coordinates(sample: &Sample, trace: &Trace, name: &str, path: usize) -> Vec<Line> {
    let line = |k: usize| {
        let values = trace.paths[path][k..].iter().step_by(trace.width).copied();
        Line::new(format!("{name}[{}]", k + 1), k, &sample.times, values)
    };
    (0..trace.width.min(MOST_LINES)).map(line).collect()
}

/// A function on a rectangle, or on the middle plane of a box, at several times of one path.
fn snapshots(sample: &Sample, trace: &Trace, path: usize, scale: &Scale) -> Html {
    let ([across, up], last) = ([&trace.points[0], &trace.points[1]], sample.times.len() - 1);
    let snapshot = |step: usize| {
        let values = &trace.paths[path][step * trace.width..][..trace.width];
        let picture = scale.snapshot(values, up.len(), across[across.len() - 1] / up[up.len() - 1]);
        picture.figure(format_args!("t = {}", short(sample.times[step])))
    };
    Html::from_iter((0..SNAPSHOTS).map(|j| snapshot(j * last / (SNAPSHOTS - 1))))
        .within("div class=snapshots")
}

/// What the axes of snapshots are.
fn axes(trace: &Trace) -> Html {
    let end = |axis: usize| short(trace.points[axis][trace.points[axis].len() - 1]);
    let plane =
        if trace.points.len() > 2 { format!(", in the plane s3 = {}", end(2)) } else { String::new() };
    Html::text(format_args!(
        "s1 runs from 0 to {} across, and s2 from 0 to {} upwards{plane}.",
        end(0),
        end(1)
    ))
    .within("p")
}

/// One component of the state on every path that is shown.
fn component(sample: &Sample, trace: &Trace, scale: &Scale) -> Html {
    let (times, width) = (&sample.times, trace.width);
    let ([top, name, bottom], style) = match &trace.points[..] {
        [] if trace.is_scalar => {
            let line = |path| Line::new(format!("path {}", path + 1), path, times, trace.paths[path].clone());
            return chart(&trace.name, "t", &Vec::from_iter((0..SHOWN).map(line))).row();
        }
        [] if width <= MOST_LINES => {
            let name = if sample.states.len() == 1 && trace.name == "x" { "xk" } else { &trace.name };
            let charts =
                (0..SHOWN).map(|path| chart(caption(path), "t", &coordinates(sample, trace, name, path)));
            return Html::from_iter(charts).row();
        }
        [] => ([width.to_string(), "k".into(), "1".into()], "div class=discrete"),
        [points] => ([short(points[width - 1]), "s".into(), "0".into()], "div"),
        _ => {
            let rows = (0..SHOWN).map(|path| snapshots(sample, trace, path, scale).figure(caption(path)));
            return [axes(trace)].into_iter().chain(rows).chain([scale.legend()]).collect();
        }
    };
    let labels = [top, name, bottom, short(times[times.len() - 1])];
    let figures =
        (0..SHOWN).map(|path| scale.picture(&trace.paths[path], width, &labels).figure(caption(path)));
    Html::from_iter([Html::from_iter(figures).row(), scale.legend()]).within(style)
}

/// For each component, the colours that span its values in all of these samples.
pub fn scales(samples: &[&Sample]) -> Vec<Scale> {
    let values = |c: usize| samples.iter().flat_map(move |sample| sample.states[c].paths.iter().flatten());
    (0..samples[0].states.len()).map(|c| Scale::of(values(c))).collect()
}

/// Every component of the state, each under its name if there are several.
pub fn states(sample: &Sample, scales: &[Scale]) -> Html {
    let count = sample.states.len();
    let drawn = sample.states.iter().zip(scales).take(MOST_COMPONENTS).flat_map(|(trace, scale)| {
        let heading = (count > 1 && !trace.is_scalar).then(|| Html::text(&trace.name).within("h3"));
        heading.into_iter().chain([component(sample, trace, scale)])
    });
    let note = format!("These are the first {MOST_COMPONENTS} of {count} components.");
    drawn.chain((count > MOST_COMPONENTS).then(|| Html::text(note).within("p"))).collect()
}

/// Each of the problem's own controls, under its name.
pub fn controls(sample: &Sample) -> Html {
    let drawn = sample.controls.iter().take(MOST_COMPONENTS).flat_map(|trace| {
        [
            Html::text(format_args!("The control {}", trace.name)).within("h3"),
            component(sample, trace, &Scale::of(trace.paths.iter().flatten())),
        ]
    });
    drawn.collect()
}

/// z on the first path, for each component that noise reaches.
pub fn z(sample: &Sample) -> impl Iterator<Item = Html> {
    let is_drawn = |trace: &&Trace| sample.z.len() == 1 || trace.paths[0].iter().any(|&z| z != 0.0);
    sample.z.iter().filter(is_drawn).take(MOST_COMPONENTS).map(|trace| {
        let of = if sample.z.len() == 1 { String::new() } else { format!(" of {}", trace.name) };
        let (z, caption) = (&trace.paths[0], format!("z(s) = Σ zₖ fₖ(s){of} on path 1"));
        match &trace.points[..] {
            [] => chart(format_args!("z{of} on path 1"), "t", &coordinates(sample, trace, "zk", 0)),
            [points] => {
                let line = |(colour, step): (usize, usize)| {
                    let label = format!("t = {}", short(sample.times[step]));
                    Line::new(label, colour, points, z[step * points.len()..].iter().copied())
                };
                chart(caption, "s", &Vec::from_iter(sample.marked_steps().into_iter().enumerate().map(line)))
            }
            _ => {
                let scale = Scale::of(z.iter());
                Html::from_iter([snapshots(sample, trace, 0, &scale), scale.legend()])
                    .figure(caption)
                    .within("div class=whole")
            }
        }
    })
}
