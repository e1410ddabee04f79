//! What an infinite horizon needs measured: the level of û, and the cost that is still running at the end.

use hilbert::{LANES, Row, block};
use hilbert_expr::{Expr, Function};
use stochastic::Stream;

use super::path_sum::{PathSum, Rule};
use crate::backend::{Engine, Purpose};
use crate::error::Result;
use crate::scheme::{Coverage, Transition};
use crate::value::Approximation;

/// What û lacks at the start, and the work of finding that. Where paths stay for long, the misses of all the
/// fits add up, and they do so to a constant.
pub(crate) fn level(
    approximation: Approximation,
    coverage: &Coverage,
    engine: &Engine,
    paths: usize,
) -> Result<(f64, f64)> {
    let sum = PathSum::new(approximation, coverage, Rule::Learned { points: 1 }, 0, Purpose::Cost);
    let sums = sum.draw(engine, 0..paths.div_ceil(LANES))?;
    Ok((Some(sums.residuals.mean).filter(|mean| mean.is_finite()).unwrap_or(0.0), sums.work))
}

/// The sizes of the discounted running costs in each third of the horizon, on one block of paths under the feedback.
pub(crate) fn running_costs(approximation: Approximation, coverage: &Coverage) -> Result<[f64; 3]> {
    let (context, grid, mut scratch) = (approximation.context, approximation.grid(), Vec::new());
    let (mut x, mut weight) = (block::repeated::<f64>(&context.problem().start.mean), vec![Row::splat(1.0)]);
    let (mut costs, mut stream) = ([0.0; 3], Stream::new(0, 4, 0, 0));
    for i in 0..grid.steps() {
        let now = approximation.at(i as f64, 1)?;
        let transition = Transition::new(context, grid.span(i as f64, i as f64 + 1.0), &coverage.plain())?;
        let step = Function::new([x.len(), 1, transition.normals()], |[x, weight, normals]| {
            let (t, unknowns, control) = (context.inside(now.t), now.unknowns(x), now.control(x));
            let growth = context.driver.slopes(&t, x, &unknowns).y;
            let running = context.driver.at(&t, x, &unknowns)
                - context.gain(&t, x, &control, &unknowns.z)
                - &growth * unknowns.y;
            // What an exit or an obstacle is still to pay counts as if it were spread over the horizon.
            let may_end = context.stopping.is_some() || context.equation.barrier.is_some();
            let owed = if may_end { 3.0 / grid.horizon * now.at(x).u.abs() } else { 0.0.into() };
            let weight = weight * now.goes_on(x);
            let next = transition.steered(x, normals, &control, &Expr::from(0.0));
            [next, &weight * (transition.h * growth).exp(), transition.h * weight * (running.abs() + owed)]
        });
        let [next, later, cost] =
            step.compile().run([&x, &weight, &stream.normals(transition.normals())], &mut scratch);
        costs[((3.0 * now.t / grid.horizon) as usize).min(2)] += cost[0].total() / LANES as f64;
        (x, weight) = (next.to_vec(), later.to_vec());
    }
    Ok(costs)
}
