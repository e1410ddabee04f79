//! The errors of û and ẑ as functions, by nested Monte Carlo, with no known solution.
//!
//! From a probe state, the residuals along a controlled path add up to u − û, and their adjoint to
//! its gradient. Two independent means of that sum multiply to an unbiased square. On the grid
//! itself it finds the error of training, and on the halved grid that of the time step as well.

use std::sync::OnceLock;

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::errors::Parts;
use super::remainder::Remainder;
use crate::backend::{Batch, Engine, Moments, Purpose, or_one};
use crate::error::Result;
use crate::problem::{Context, Unknowns};
use crate::scheme::{Coverage, Policy, Step, Traits, Walk, Walkers};
use crate::value::{Approximation, Outputs};

/// The shares of the horizon at which errors are probed.
const TIMES: [f64; 5] = [0.0, 0.26, 0.52, 0.77, 0.93];

/// A nest has this many times more branches than there are blocks of nests. Noise falls with the
/// branches, and only with the root of the states.
const BRANCHING: usize = 8;

/// A root mean square, and the absolute error in L² over the times and the forward law.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub size: f64,
    pub error: Parts,
}

impl Measured {
    pub fn relative(&self) -> Parts {
        self.error.over(self.size)
    }
}

/// What the probes found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub u: Measured,
    pub z: Measured,
    pub remainder: Remainder,
    pub work: f64,
}

impl Findings {
    /// The share of the probes that are at time 0.
    pub const AT_START: f64 = 1.0 / TIMES.len() as f64;
}

/// A quarter of the probes follow the feedback from the start, since the value depends on those.
fn is_steered(traits: &Traits) -> Expr {
    (&traits.steering - 2.0 / 3.0).step()
}

/// The squares that are averaged over the probes, for û or for ẑ.
struct Squares<T> {
    size: T,
    /// Of the change from one more node in the interpolation.
    interpolation: T,
    error: T,
    /// The part of `error` that only the halved grid shows.
    halving: T,
}

impl Squares<usize> {
    /// Their rows among the verdicts, from this one on.
    const fn from(first: usize) -> Self {
        Self { size: first, interpolation: first + 1, error: first + 2, halving: first + 3 }
    }
}

/// How ψ bends over the errors at a probe.
struct Bends<T> {
    /// Over the error of û, and what that of ẑ adds, both summed over the horizon.
    of_u: T,
    of_z: T,
    /// Over the estimate of the error of ẑ with its noise, and the square of that estimate.
    noisy: T,
    square: T,
}

/// The rows of the verdicts. Row 0 is 1 for the probes that count, and only steered ones have bends.
const U: Squares<usize> = Squares::from(1);
const Z: Squares<usize> = Squares::from(5);
const BENDS: Bends<usize> = Bends { of_u: 9, of_z: 10, noisy: 11, square: 12 };

/// A block of probe states at one node.
struct Nest<'a> {
    /// The number of its node among those that are probed.
    probe: usize,
    walkers: &'a Walkers,
    x: Batch,
}

/// One set of paths from a nest, with its estimates of u − û and of the gradient of that.
struct Branch {
    first_step: usize,
    walkers: Walkers,
    gap: Batch,
    slope: Batch,
}

struct Prober<'a> {
    approximation: Approximation<'a>,
    coverage: &'a Coverage,
    engine: &'a Engine,
    nodes: Vec<usize>,
}

impl Prober<'_> {
    /// (x, normals, the gap and its slope at the next state) ↦ those at x.
    fn step_back(&self, from: f64, to: f64) -> Result<Program<4, 2>> {
        let (now, later) = (self.approximation.at(from, 2)?, self.approximation.at(to, 2)?);
        let step = Step::new(&now, &later, self.coverage, &Policy::Feedback)?;
        let ([gap, slope], next) = ([1, step.x.width()].map(Expr::input), step.next(0.0));
        let (residual, weight) =
            (&step.label - now.at(&step.x).continuation, (&step.weight * later.goes_on(&next)).frozen());
        let carried = (&residual + &weight * next.dot(&slope)).gradient(&step.x);
        let outputs = [residual + weight * &gap, carried];
        Ok(Function { inputs: [step.x, step.normals, gap, slope], outputs }.compile())
    }

    /// For each nest, two independent means of the gap followed by its slope. It adds to `work` for
    /// this many `paths` over the whole grid.
    fn gaps(
        &self,
        nests: &[Nest],
        halvings: i32,
        branches: usize,
        paths: f64,
        work: &mut f64,
    ) -> Result<Vec<[Batch; 2]>> {
        let Self { approximation, coverage, engine, .. } = *self;
        let (positions, n) = (approximation.grid().halved(halvings), approximation.context.dimension());
        let walk = Walk::judging(approximation, &positions, coverage, |_| 1.0.into())?;
        let branch = |nest: &Nest, branch: usize| {
            let (first_step, chunk) = (self.nodes[nest.probe] << halvings, &nest.walkers.chunk);
            let purpose = Purpose::Branch { substeps: 1 << halvings, probe: nest.probe, branch };
            let [gap, slope] = [1, n].map(|rows| engine.repeated(&vec![0.0; rows], chunk));
            Branch {
                first_step,
                walkers: nest.walkers.branch(purpose, first_step, nest.x.clone()),
                gap,
                slope,
            }
        };
        let mut items: Vec<_> =
            nests.iter().flat_map(|nest| (0..branches).map(move |k| branch(nest, k))).collect();

        let (steps, stores_all): (Vec<_>, _) =
            ((0..positions.len() - 1).rev().collect(), walk.can_store(items.len()));
        let works: Vec<_> = steps.iter().map(|_| OnceLock::new()).collect();
        let build = |j: usize| {
            let program = self.step_back(positions[j], positions[j + 1])?;
            _ = works[j].set(
                Engine::work_to_build(&program) + branches as f64 * paths * engine.work_to_run(&program),
            );
            Ok(program)
        };
        engine.sweep(
            &steps,
            &mut items,
            build,
            |j, program, Branch { first_step, walkers, gap, slope }| {
                if j >= *first_step {
                    let normals =
                        engine.normals(walkers.purpose, j, &walkers.chunk, program.input_widths()[1]);
                    [*gap, *slope] = engine
                        .run(program, [walkers.state(engine, &walk, j, stores_all), &normals, gap, slope]);
                }
            },
        )?;
        *work += works.iter().filter_map(OnceLock::get).sum::<f64>()
            + walk.work(engine, 2.0 * branches as f64 * paths);

        let half = branches / 2;
        let add = Function::new([1 + n, 1, n], |[sum, gap, slope]| {
            [sum + Expr::concat(&[gap.clone(), slope.clone()]) / half as f64]
        })
        .compile();
        let mean = |branches: &[Branch]| {
            let zero = [engine.repeated(&vec![0.0; 1 + n], &branches[0].walkers.chunk)];
            let [mean] =
                branches.iter().fold(zero, |[sum], own| engine.run(&add, [&sum, &own.gap, &own.slope]));
            mean
        };
        Ok(items.par_chunks(branches).map(|nest| [mean(&nest[..half]), mean(&nest[half..])]).collect())
    }

    /// (x, traits, two gaps on the grid, two on the halved grid) ↦ the verdicts on free probes, and on steered ones.
    fn verdicts(&self, node: usize) -> Result<Program<6, 2>> {
        let (context, now) = (self.approximation.context, self.approximation.at(node as f64, 1)?);
        let [cubic, quartic] = [4, 5].map(|points| self.approximation.at(node as f64 + 0.5, points));
        let (n, horizon, cubic, quartic) = (context.dimension(), context.horizon(), cubic?, quartic?);
        let verdicts =
            Function::new([n, Traits::NORMALS, 1 + n, 1 + n, 1 + n, 1 + n], |[x, traits, gaps @ ..]| {
                let (here, goes_on, t) = (now.unknowns(x), now.goes_on(x), context.inside(now.t));
                // The paper's ẑ is not the gradient of its û.
                let mismatch = context.z(now.t, x, &here.y.gradient(x)) - &here.z;
                let [coarse_first, coarse_second, first, second] = gaps.map(|gap| Outputs {
                    u: gap.select([0]),
                    z: context.z(now.t, x, &gap.select(1..=n)) + &mismatch,
                });
                let (quartic, cubic) = (quartic.at(x), cubic.at(x));
                let between = Outputs { u: quartic.u - cubic.u, z: quartic.z - cubic.z };
                let squares = |size: &Expr, of: fn(&Outputs) -> &Expr| {
                    let error = of(&first).dot(of(&second));
                    let on_grid =
                        (of(&first).dot(of(&coarse_second)) + of(&second).dot(of(&coarse_first))) / 2.0;
                    let (interpolation, halving) =
                        (of(&between).dot(of(&between)), &goes_on * (&error - on_grid));
                    let squares =
                        Squares { size: size.dot(size), interpolation, error: &goes_on * error, halving };
                    Expr::concat(&[squares.size, squares.interpolation, squares.error, squares.halving])
                };
                let both = Expr::concat(&[
                    1.0.into(),
                    squares(&here.y, |own| &own.u),
                    squares(&here.z, |own| &own.z),
                ]);

                // Half the difference of the two gaps is pure noise, which takes the noise out of the mean.
                let bend = |gap: &Outputs| {
                    let psi = |side: f64| {
                        let moved = Unknowns {
                            y: &here.y + side / 2.0 * &gap.u,
                            z: &here.z + side / 2.0 * &gap.z,
                            ..here.clone()
                        };
                        context.driver.at(&t, x, &moved)
                    };
                    (psi(1.0) + psi(-1.0)) / 2.0 - psi(0.0)
                };
                let (sum, difference) = (first.plus(1.0, &second), first.plus(-1.0, &second));
                let in_u = |gap: &Outputs| bend(&Outputs { u: gap.u.clone(), z: context.driver.zero().z });
                let in_z = |gap: &Outputs| bend(gap) - in_u(gap);
                let span =
                    &goes_on * horizon / (1.0 + horizon * (-context.driver.slopes(&t, x, &here).y).max(0.0));
                let bends = Bends {
                    of_u: &span * (in_u(&sum) - in_u(&difference)),
                    of_z: &span * (in_z(&sum) - in_z(&difference)),
                    noisy: &goes_on * bend(&Outputs { u: 0.0.into(), z: sum.z.clone() }),
                    square: &goes_on * sum.z.dot(&sum.z) / 4.0,
                };
                let steered = is_steered(&Traits::of(traits));
                [
                    (1.0 - &steered) * &both,
                    steered * Expr::concat(&[both, bends.of_u, bends.of_z, bends.noisy, bends.square]),
                ]
            });
        Ok(verdicts.compile())
    }
}

/// The mean of row `k` over the samples that row 0 marks, plus `margin` standard errors.
fn marked(moments: &Moments, k: usize, margin: f64) -> f64 {
    (moments.mean[k] + margin * moments.standard_error(k)) / moments.mean[0]
}

fn measured(verdicts: &Moments, rows: Squares<usize>) -> Measured {
    // Unlike `max`, `clamp` keeps a NaN.
    let mean = |row: usize, margin: f64| marked(verdicts, row, margin).clamp(0.0, f64::INFINITY);
    let (square, halving) = (mean(rows.error, 0.0), mean(rows.halving, -0.5).min(mean(rows.error, 0.0)));
    // Halving the step finds three quarters of an error of second order.
    let time = mean(rows.interpolation, 0.0) + halving / 0.75f64.powi(2);
    let sampling = verdicts.standard_error(rows.error) / verdicts.mean[0];
    let error = Parts {
        time: time.sqrt(),
        training: (square - halving).sqrt(),
        sampling: sampling.sqrt(),
        ..Parts::default()
    };
    Measured { size: mean(rows.size, 0.0).sqrt(), error: error.in_quadrature() }
}

fn remainder(steered: &Moments, context: &Context) -> Remainder {
    let [u, z] = [U, Z].map(|rows| measured(steered, rows));
    Remainder {
        of_u: marked(steered, BENDS.of_u, 2.0 * steered.mean[BENDS.of_u].signum()).abs(),
        of_z: marked(steered, BENDS.of_z, 0.0),
        noise: steered.standard_error(BENDS.of_z) / steered.mean[0],
        curvature: steered.mean[BENDS.noisy] / or_one(steered.mean[BENDS.square]),
        u_error: if context.driver.slopes_read_y() { u.error.total } else { 0.0 },
        u_share: u.relative().total,
        z_share: z.relative().total,
        z_size: z.size * context.horizon().sqrt(),
    }
}

/// Probes the errors with about this many paths in all.
pub(crate) fn probe(
    approximation: Approximation,
    coverage: &Coverage,
    engine: &Engine,
    paths: usize,
) -> Result<Findings> {
    let grid = approximation.grid();
    let mut nodes = TIMES
        .map(|share| (grid.position(share * grid.horizon).round() as usize).min(grid.steps() - 1))
        .to_vec();
    nodes.dedup();
    let blocks = paths.div_ceil(TIMES.len() * LANES);
    let states = (blocks / BRANCHING).isqrt().max((blocks / 2).clamp(1, 2));
    // The grid itself only splits the error into its parts, so it gets fewer.
    let [coarse_branches, branches] = [8, 2].map(|share| 2 * (blocks / states / share).max(1));

    let true_law = coverage.plain();
    let walk = Walk::judging(approximation, &grid.halved(0), &true_law, is_steered)?;
    let visit = |chunk| {
        let mut walkers = walk.begin(engine, Purpose::Probes, chunk);
        let states: Vec<_> =
            nodes.iter().map(|&node| walkers.state(engine, &walk, node, false).clone()).collect();
        (states, walkers)
    };
    // The ranks share the nests, of which each chunk has one at each node.
    let (chunks, count) = (engine.all_chunks(0..states), nodes.len());
    let share = engine.team.share(chunks.len() * count, 1);
    let visited: Vec<_> =
        chunks[share.start / count..share.end.div_ceil(count)].par_iter().cloned().map(visit).collect();
    let nests = visited.iter().flat_map(|(states, walkers)| {
        states.iter().enumerate().map(move |(probe, x)| Nest { probe, walkers, x: x.clone() })
    });
    let nests: Vec<_> = nests.skip(share.start % count).take(share.len()).collect();

    // A branch runs from its node on, which is about half the grid.
    let (paths, mut work) = ((count * states * LANES) as f64 / 2.0, walk.work(engine, 0.0));
    let prober = Prober { approximation, coverage, engine, nodes };
    let coarse = prober.gaps(&nests, 0, coarse_branches, paths, &mut work)?;
    let fine = prober.gaps(&nests, 1, branches, paths, &mut work)?;
    let programs: Vec<_> = prober.nodes.par_iter().map(|&node| prober.verdicts(node)).collect();
    let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
    let verdict = |((nest, [a, b]), [c, d]): ((&Nest, [Batch; 2]), [Batch; 2])| {
        engine.run(&programs[nest.probe], [&nest.x, &nest.walkers.traits, &a, &b, &c, &d])
    };
    let verdicts: Vec<_> = nests.par_iter().zip(coarse).zip(fine).map(verdict).collect();
    let [free, steered] = engine.moments(&verdicts, |batches| batches.each_ref());
    let remainder = if approximation.context.driver.is_linear() {
        Remainder::default()
    } else {
        remainder(&steered, approximation.context)
    };
    Ok(Findings { u: measured(&free, U), z: measured(&free, Z), remainder, work })
}
