//! The errors of û and ẑ as functions, by nested Monte Carlo, with no known solution.
//!
//! From a probe state, the residuals along a controlled path add up to u − û, and their adjoint to
//! its gradient. Two independent means of that sum multiply to an unbiased square. On the grid
//! itself it finds the error of training, and on the halved grid that of the time step as well.

use std::sync::atomic::{AtomicUsize, Ordering};

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use crate::Result;
use crate::context::Context;
use crate::engine::{Batch, Engine, Moments, Purpose};
use crate::estimate::Parts;
use crate::timeline::{Local, Timeline};
use crate::walk::{TRAITS, Trail, Walk};

/// The shares of the horizon at which errors are probed.
const TIMES: [f64; 5] = [0.0, 0.26, 0.52, 0.77, 0.93];

/// What the probes found. Errors are absolute, in L² over the times and the forward law.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Findings {
    /// The root mean squares of u and z.
    pub size: [f64; 2],
    pub errors: [Parts; 2],
    /// What the linearisation behind the value leaves out.
    pub remainder: f64,
    pub work: f64,
}

/// A quarter of the probes follow the feedback from the start, since the value depends on those.
fn is_steered(traits: &Expr) -> Expr {
    (traits.select([0]) - 0.67).step()
}

/// An estimate of u − û, and of its gradient.
type Gap = [Batch; 2];

struct Prober<'a> {
    context: &'a Context,
    engine: &'a Engine,
    timeline: &'a Timeline,
    nodes: Vec<usize>,
}

impl Prober<'_> {
    /// Two independent means of the gap for each nest, and the work of a nest's lane over the whole grid.
    fn gaps(
        &self,
        origins: &[(usize, &Trail, Batch)],
        substeps: usize,
        branches: usize,
    ) -> Result<(Vec<[Gap; 2]>, f64)> {
        let Self { context, engine, timeline, .. } = *self;
        let (walk, n) = (Walk::judging(context, timeline, substeps, |_| 1.0.into())?, context.dimension());
        let mut items: Vec<(usize, Trail, Gap)> = Vec::new();
        for (probe, origin, x) in origins {
            let first = substeps * self.nodes[*probe];
            let zero = [1, n].map(|rows| engine.repeated(&vec![0.0; rows], &origin.chunk));
            items.extend((0..branches).map(|branch| {
                (
                    first,
                    origin.branch(Purpose::Branch { substeps, probe: *probe, branch }, first, x.clone()),
                    zero.clone(),
                )
            }));
        }

        let cost = AtomicUsize::new(0);
        let build = |j| {
            let (step, [gap, slope]) = (timeline.residual(context, j, substeps)?, [1, n].map(Expr::input));
            let weight = step.weight.frozen();
            let carried = (&step.label + &weight * step.next.dot(&slope)).gradient(&step.x);
            let program = Function {
                outputs: [step.label + weight * &gap, carried],
                inputs: [step.x, step.normals, gap, slope],
            }
            .compile();
            cost.fetch_add(program.cost(), Ordering::Relaxed);
            Ok(program)
        };
        let (steps, stores_all): (Vec<_>, _) =
            ((0..substeps * timeline.grid.steps).rev().collect(), walk.can_store(items.len()));
        engine.sweep(&steps, &mut items, build, |j, program, (first, trail, gap)| {
            if j >= *first {
                let normals = engine.normals(trail.purpose, j, &trail.chunk, program.input_widths()[1]);
                *gap = engine
                    .run(program, [trail.state(engine, &walk, j, stores_all), &normals, &gap[0], &gap[1]]);
            }
        })?;

        let half = branches / 2;
        let add = Function::new([1, n, 1, n], |[sum, slopes, gap, slope]| {
            [sum + gap / half as f64, slopes + slope / half as f64]
        })
        .compile();
        let mean = |items: &[(usize, Trail, Gap)]| {
            let zero = [1, n].map(|rows| engine.repeated(&vec![0.0; rows], &items[0].1.chunk));
            items.iter().fold(zero, |sum, (_, _, gap)| engine.run(&add, [&sum[0], &sum[1], &gap[0], &gap[1]]))
        };
        Ok((
            items.par_chunks(branches).map(|nest| [mean(&nest[..half]), mean(&nest[half..])]).collect(),
            branches as f64 * (cost.into_inner() as f64 + 2.0 * walk.cost()),
        ))
    }

    /// (x, traits, four gaps) ↦ what is averaged over free probes, and over steered ones.
    fn judge(&self, node: usize) -> Result<Program<10, 2>> {
        let Self { context, timeline, .. } = *self;
        let (n, horizon, now) =
            (context.dimension(), context.horizon(), timeline.at(context, node as f64, 1)?);
        let [cubic, quartic] = [4, 5].map(|points| timeline.at(context, node as f64 + 0.5, points));
        let (cubic, quartic) = (cubic?, quartic?);
        let judge = Function::new([n, TRAITS, 1, n, 1, n, 1, n, 1, n], |[x, traits, gaps @ ..]| {
            let (local, goes_on) = (now.at(x), now.goes_on(x));
            // The paper's ẑ is not the gradient of its û.
            let mismatch = context.z(now.t, x, &local.u.gradient(x)) - &local.z;
            let error = |i: usize| [gaps[2 * i].clone(), context.z(now.t, x, gaps[2 * i + 1]) + &mismatch];
            // For each half, the errors of û and of ẑ.
            let ([coarse_first, coarse_second], [first, second]) = ([0, 1].map(error), [2, 3].map(error));
            let between = [&quartic, &cubic].map(|slice| slice.function.call([x]));
            let mut free = vec![1.0.into()];
            for (k, size) in [&local.u, &local.z].into_iter().enumerate() {
                let interpolation = &between[0][k] - &between[1][k];
                free.extend([size.dot(size), interpolation.dot(&interpolation)]);
                let square = first[k].dot(&second[k]);
                let on_grid = (first[k].dot(&coarse_second[k]) + second[k].dot(&coarse_first[k])) / 2.0;
                free.extend([&goes_on * &square, &goes_on * (square - on_grid)]);
            }

            // Half the difference of the halves is pure noise, which takes the noise out of the mean.
            let remainder = |sign: f64| {
                let [gap, slope] = [0, 1].map(|k| (&first[k] + sign * &second[k]) / 2.0);
                let psi = |side: f64| {
                    now.driver(
                        x,
                        &Local {
                            u: &local.u + side * &gap,
                            z: &local.z + side * &slope,
                            nonlocal: local.nonlocal.clone(),
                            continuation: 0.0.into(),
                        },
                    )
                };
                let span = horizon / (1.0 + horizon * (-&now.slopes(x, &local)[0]).max(0.0));
                let mut remainder = &goes_on * span * ((psi(1.0) + psi(-1.0)) / 2.0 - psi(0.0));
                if let Some(obstacle) = &context.equation.obstacle {
                    // What a better choice between stopping and going on would gain, at each node.
                    let margin = (&local.continuation - &obstacle.call([&now.t.into(), x])[0]).abs();
                    remainder = remainder + timeline.grid.steps as f64 / 2.0 * (gap.abs() - margin).max(0.0);
                }
                remainder
            };
            let steered = is_steered(traits);
            [
                (1.0 - &steered) * Expr::concat(&free),
                steered * Expr::concat(&[1.0.into(), remainder(1.0) - remainder(-1.0)]),
            ]
        });
        Ok(judge.compile())
    }
}

/// The mean of row `k` over the samples that row 0 marks, plus `margin` standard errors.
fn marked(moments: &Moments, k: usize, margin: f64) -> f64 {
    (moments.mean[k] + margin * moments.standard_error(k)) / moments.mean[0]
}

impl Timeline {
    /// Probes the errors with about this many paths in all.
    pub fn probe(&self, context: &Context, engine: &Engine, paths: usize) -> Result<Findings> {
        let mut nodes = TIMES
            .map(|share| {
                (self.grid.position(share * self.grid.horizon).round() as usize).min(self.grid.steps - 1)
            })
            .to_vec();
        nodes.dedup();
        let blocks = paths.div_ceil(TIMES.len() * LANES);
        // Noise falls with the branches, and only with the root of the states.
        let states = (blocks / 8).isqrt().max(2);
        let [coarse_branches, branches] = [8, 2].map(|share| 2 * (blocks / states / share).max(1));
        let prober = Prober { context, engine, timeline: self, nodes };

        let walk = Walk::judging(context, self, 1, is_steered)?;
        let visit = |chunk| {
            let mut trail = walk.begin(engine, Purpose::Probes, chunk);
            (
                prober
                    .nodes
                    .iter()
                    .map(|&node| trail.state(engine, &walk, node, false).clone())
                    .collect::<Vec<_>>(),
                trail,
            )
        };
        // The ranks share the nests, of which each chunk has one at each node.
        let (chunks, nests) = (engine.all_chunks(0..states), prober.nodes.len());
        let share = engine.team.share(chunks.len() * nests, 1);
        let trails: Vec<_> =
            chunks[share.start / nests..share.end.div_ceil(nests)].par_iter().cloned().map(visit).collect();
        let origins: Vec<_> = trails
            .iter()
            .flat_map(|(states, trail)| {
                states.iter().enumerate().map(move |(probe, x)| (probe, trail, x.clone()))
            })
            .skip(share.start % nests)
            .take(share.len())
            .collect();
        let ((coarse, coarse_work), (fine, fine_work)) =
            (prober.gaps(&origins, 1, coarse_branches)?, prober.gaps(&origins, 2, branches)?);

        let judges: Vec<_> = prober.nodes.par_iter().map(|&node| prober.judge(node)).collect();
        let judges = judges.into_iter().collect::<Result<Vec<_>>>()?;
        let verdicts: Vec<_> = (origins.par_iter().zip(coarse).zip(fine))
            .map(|(((probe, trail, x), [[a, b], [c, d]]), [[e, f], [g, h]])| {
                engine.run(&judges[*probe], [x, &trail.traits, &a, &b, &c, &d, &e, &f, &g, &h])
            })
            .collect();
        let [free, steered] = engine.moments(&verdicts, |batches| batches.each_ref());

        // Unlike `max`, `clamp` keeps a NaN.
        let root = |square: f64| square.clamp(0.0, f64::INFINITY).sqrt();
        let errors = [1, 5].map(|row| {
            let square = marked(&free, row + 2, 0.0).clamp(0.0, f64::INFINITY);
            let from_halving = marked(&free, row + 3, -0.5).max(0.0).min(square);
            // Halving the step finds three quarters of an error of second order.
            let time = marked(&free, row + 1, 0.0) + from_halving / 0.75f64.powi(2);
            let (training, sampling) = (square - from_halving, free.standard_error(row + 2) / free.mean[0]);
            Parts {
                total: root(time + training + sampling),
                time: root(time),
                training: root(training),
                sampling: root(sampling),
            }
        });
        Ok(Findings {
            size: [1, 5].map(|row| root(marked(&free, row, 0.0))),
            errors,
            remainder: marked(&steered, 1, 2.0 * steered.mean[1].signum()).abs(),
            work: 0.55 * (coarse_work + fine_work) * (prober.nodes.len() * states * LANES) as f64,
        })
    }
}
