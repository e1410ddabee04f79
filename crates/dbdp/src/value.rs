//! u(0, start), as û plus the mean of its one-step residuals along controlled paths.
//!
//! The residuals telescope, so the result is off only at second order in the error of û. For a
//! control problem it is the true cost of the learned feedback.

use std::sync::atomic::{AtomicUsize, Ordering};

use hilbert::LANES;
use hilbert_expr::{Expr, Function};

use crate::Result;
use crate::context::Context;
use crate::engine::{Chunk, Engine, Purpose};
use crate::label::Step;
use crate::scaling::or_one;
use crate::timeline::Timeline;

/// The most numbers that the paths of one sweep may hold.
const HELD: usize = 1 << 23;

/// A Monte Carlo mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mean {
    pub value: f64,
    /// The standard deviation of one path.
    pub deviation: f64,
    pub standard_error: f64,
    /// Σ r⁴ / (Σ r²)² over the paths' sums r: about one over the number of paths that make the variance.
    pub concentration: f64,
    pub work: f64,
}

/// One step of a sum along paths: (x, normals) ↦ (the term, the weight of what follows, the next state).
pub(crate) type Term = Function<2, 3>;

impl Timeline {
    /// Step `j` of the grid cut into `substeps`, with the residual of û in place of the label.
    pub fn residual(&self, context: &Context, j: usize, substeps: usize) -> Result<Step> {
        let at = |j: usize| self.at(context, j as f64 / substeps as f64, 2);
        let now = at(j)?;
        let step = Step::new(&now, &at(j + 1)?)?;
        Ok(Step { label: step.label - &now.function.call([&step.x])[2], ..step })
    }

    /// The value on the grid cut into `substeps`.
    pub fn value(&self, context: &Context, engine: &Engine, substeps: usize, paths: usize) -> Result<Mean> {
        let term = |j| {
            self.residual(context, j, substeps).map(|step| Function {
                inputs: [step.x, step.normals],
                outputs: [step.label, step.weight, step.next],
            })
        };
        let correction =
            path_sum(context, engine, Purpose::Value { substeps }, substeps * self.grid.steps, paths, term)?;
        let start = &context.equation.problem.start.mean;
        let mut value = correction.value + self.at(context, 0.0, 1)?.function.compile().at([start])[2][0];
        if let Some(obstacle) = &context.equation.obstacle {
            // Unlike `max`, this keeps a NaN.
            value = hilbert_expr::Binary::Max.of(value, obstacle.compile().at([&[0.0], start])[0][0]);
        }
        Ok(Mean { value, ..correction })
    }
}

/// The mean of a weighted sum of terms along paths from the mean of the start.
pub(crate) fn path_sum(
    context: &Context,
    engine: &Engine,
    purpose: Purpose,
    steps: usize,
    paths: usize,
    term: impl Fn(usize) -> Result<Term> + Sync,
) -> Result<Mean> {
    let build = |j: usize| {
        let Function { inputs: [x, normals], outputs: [term, factor, next] } = term(j)?;
        let [sum, weight] = [1, 1].map(Expr::input);
        Ok(Function {
            outputs: [&sum + &weight * term, &weight * factor, next],
            inputs: [sum, weight, x, normals],
        }
        .compile())
    };
    let (blocks, held) = (paths.div_ceil(LANES), (HELD / LANES / (context.dimension() + 16)).max(1));
    let (mut sweeps, mut sums, cost) = (0, [0.0; 3], AtomicUsize::new(0));
    let mut sweep = |chunks: &[Chunk]| {
        let start = [&[0.0][..], &[1.0], &context.equation.problem.start.mean];
        let mut items: Vec<_> =
            chunks.iter().map(|chunk| (start.map(|vector| engine.repeated(vector, chunk)), chunk)).collect();
        let counted = |j| build(j).inspect(|program| _ = cost.fetch_add(program.cost(), Ordering::Relaxed));
        engine.sweep(
            &(0..steps).collect::<Vec<_>>(),
            &mut items,
            counted,
            |j, program, (state, chunk)| {
                let ([sum, weight, x], rows) = (&*state, program.input_widths()[3]);
                *state = engine.run(program, [sum, weight, x, &engine.normals(purpose, j, chunk, rows)]);
            },
        )?;
        sweeps += 1;
        Ok::<_, crate::Error>(items.into_iter().map(|([sum, ..], _)| sum).collect::<Vec<_>>())
    };
    for first in (0..blocks).step_by(HELD / LANES) {
        let (chunks, mut ends) = (engine.chunks(first..blocks.min(first + HELD / LANES)), Vec::new());
        // A rank with no paths sweeps once all the same, to count the work.
        let parts = chunks.iter().map(Chunk::len).sum::<usize>().div_ceil(held).min(chunks.len()).max(1);
        for part in 0..parts {
            ends.extend(sweep(&chunks[part * chunks.len() / parts..(part + 1) * chunks.len() / parts])?);
        }
        let [moments] = engine.moments(&ends, |sum| [sum]);
        // In units of their size, so that the squares stay within `f32`.
        let size = or_one(moments.square[0].sqrt());
        let squared = Function::new([1], |[sum]| [(sum / size).square()]).compile();
        let squares: Vec<_> = ends.iter().map(|sum| engine.run(&squared, [sum])).collect();
        let [squares] = engine.moments(&squares, |[square]| [square]);
        let powers = [moments.mean[0], moments.square[0], squares.square[0] * size.powi(4)];
        sums = std::array::from_fn(|k| sums[k] + moments.count * powers[k]);
    }
    let count = (blocks * LANES) as f64;
    let [value, square, fourth] = sums.map(|sum| sum / count);
    let deviation = (square - value * value).max(0.0).sqrt();
    Ok(Mean {
        value,
        deviation,
        standard_error: deviation / count.sqrt(),
        concentration: if fourth > 0.0 { fourth / square / square / count } else { 0.0 },
        work: count * (cost.into_inner() / sweeps) as f64,
    })
}
