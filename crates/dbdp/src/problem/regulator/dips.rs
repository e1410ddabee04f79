//! Dips in the costs that no descent from the start would find. They are sought along straight rays.

use hilbert::nalgebra::DVector;
use hilbert::{LANES, Row};
use hilbert_expr::{Expr, Function, Threshold};

use crate::problem::{Equation, Pace};

/// The most rays of each kind, and the most dips.
const MOST_RAYS: usize = 16;
const MOST_DIPS: usize = 4;

/// The multiple of a ray that each lane reads: from a sixteenth, four to an octave.
fn multiple(lane: usize) -> f64 {
    (lane as f64 / 4.0 - 4.0).exp2()
}

/// Newton's steps to where a `max`, a `step`, an `exp` or the like has its threshold, and moves that the controls make.
fn rays(
    equation: &Equation,
    pace: &Pace,
    Function { inputs: [x], outputs }: &Function<1, 2>,
) -> Vec<DVector<f64>> {
    let thresholds = outputs.iter().flat_map(|cost| cost.thresholds(x));
    let to_threshold = |Threshold { argument, .. }: Threshold| {
        let slope = argument.gradient(x);
        &argument * &slope / slope.dot(&slope)
    };
    let aimed = thresholds.filter(|own| own.is_one_sided && own.argument.width() == 1).map(to_threshold);
    let p = pace.amplitude.len();
    let changes = (0..p).map(|k| Expr::from(pace.amplitude[k]).embed(k, p));
    let pushes =
        [Expr::constant(&pace.uniform)].into_iter().filter(|_| p > 1).chain(changes).flat_map(|change| {
            let t = (equation.problem.horizon / 2.0).into();
            equation.model.steering.iter().map(move |own| {
                pace.response() * &own.push.call([&t, x, &(Expr::constant(&own.idle) + &change)])[0]
            })
        });
    let at_start = |ray: Expr| {
        let [ray] =
            Function { inputs: [x.clone()], outputs: [ray] }.compile().at([&equation.problem.start.mean]);
        DVector::from_vec(ray)
    };
    aimed
        .take(MOST_RAYS)
        .chain(pushes.take(MOST_RAYS))
        .map(at_start)
        .filter(|ray| ray.norm().is_normal())
        .collect()
}

/// The lanes of the nearest and of the lowest dip among those to which a cost is not convex from the `start`.
fn dips(start: f64, costs: &Row<f64>, rounding: f64) -> Vec<usize> {
    let is_dip = |&i: &usize| {
        let chord = |j: usize| start + (costs[i] - start) * multiple(j) / multiple(i);
        costs[i] < costs[i - 1] - rounding
            && costs[i] <= costs[i + 1]
            && (0..i).any(|j| costs[j] > chord(j) + rounding)
    };
    let mut all = (1..LANES - 1).filter(is_dip);
    let lowest = all.clone().min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    all.next().into_iter().chain(lowest).collect()
}

/// States at which φ or the running cost has such a dip, from the deepest.
pub(super) fn beyond_ridges(equation: &Equation, pace: &Pace) -> Vec<DVector<f64>> {
    let (problem, Some(own)) = (&equation.problem, &equation.hamiltonian) else { return Vec::new() };
    let (start, horizon) = (DVector::from_column_slice(&problem.start.mean), problem.horizon);
    let costs = Function::new([start.len()], |[x]| {
        let [price] = own.price.call([&(horizon / 2.0).into(), x, &0.0.into(), &0.0.into(), &own.modest]);
        [equation.terminal.call([x])[0].clone(), horizon * price].map(|cost| problem.sign_of_cost() * cost)
    });
    let (program, mut found, mut scratch) = (costs.compile(), Vec::new(), Vec::new());
    let at_start = program.at([start.as_slice()]).map(|cost| cost[0]);
    for ray in rays(equation, pace, &costs).into_iter().flat_map(|ray| [-&ray, ray]) {
        let states =
            Vec::from_iter((0..start.len()).map(|k| Row::from_fn(|i| start[k] + multiple(i) * ray[k])));
        for (rows, first) in program.run([&states], &mut scratch).into_iter().zip(at_start) {
            let lanes = dips(first, &rows[0], f64::EPSILON.sqrt() * horizon * pace.typical);
            found.extend(lanes.into_iter().map(|i| (rows[0][i] - first, &start + multiple(i) * &ray)));
        }
    }
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let distinct = found.into_iter().fold(Vec::new(), |mut kept: Vec<DVector<f64>>, (_, dip)| {
        if kept.iter().all(|other| other.metric_distance(&dip) > dip.metric_distance(&start) / 4.0) {
            kept.push(dip);
        }
        kept
    });
    distinct.into_iter().take(MOST_DIPS).collect()
}
