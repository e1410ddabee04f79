//! The errors of û and ẑ as functions, by nested Monte Carlo, with no known solution.
//!
//! From a probe state, the residuals along a controlled path add up to u − û, and their adjoint to
//! its gradient. Two independent means of that sum multiply to an unbiased square. On the grid
//! itself it finds the error of training, and on the halved grid that of the time step as well.

use std::sync::OnceLock;

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program, Unary};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::errors::Parts;
use super::remainder::Remainder;
use crate::backend::{Batch, Chunk, Engine, Moments, Purpose};
use crate::error::Result;
use crate::problem::{Context, Unknowns, or_one};
use crate::scheme::{Coverage, Policy, Step, Traits, Walk, Walkers};
use crate::value::{Approximation, Outputs};

/// The shares of the horizon at which errors are probed.
const TIMES: [f64; 5] = [0.0, 0.26, 0.52, 0.77, 0.93];

/// The same with controls, which do most of their work early, and the share of the horizon that each stands for.
const EARLY_TIMES: [(f64, f64); 5] = [(0.0, 0.02), (0.04, 0.08), (0.15, 0.18), (0.4, 0.35), (0.85, 0.37)];

/// An infinite horizon is probed over this share of its stand-in.
const SETTLING: f64 = 0.5;

/// The distance between the two states of a difference, as a share of how far the noise has still to move them.
const APART: f64 = 0.5;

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

    /// The same, unless some probes ran away. Then nothing is known of a u of this `size`.
    pub fn or_unknown(self, size: f64) -> Self {
        let unknown = |size| Measured { size, error: Parts { training: size, ..Parts::default() }.added() };
        let is_finite = |own: &Measured| (own.size + own.error.total).is_finite();
        if is_finite(&self.u) && is_finite(&self.z) && self.remainder.noise.is_finite() {
            return self;
        }
        Self {
            u: unknown(size),
            z: unknown(1.0),
            remainder: Remainder { of_u: size / 2.0, ..Remainder::default() },
            ..self
        }
    }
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
    /// The normals that say where it starts beside the nest's state.
    aside: Batch,
}

/// How the slope of u − û is found.
#[derive(Clone, Copy, PartialEq)]
enum Slopes {
    Adjoint,
    /// From pairs of paths on the same noise. Where paths part ways, at a jump of φ or between two wells, the
    /// adjoint is mostly 0 and rarely huge.
    Differences,
    /// By the adjoint, whose differences give the second derivative too.
    Both,
}

struct Prober<'a> {
    approximation: Approximation<'a>,
    coverage: &'a Coverage,
    engine: &'a Engine,
    /// Each node that is probed, with the share of the horizon that it stands for.
    nodes: Vec<(usize, f64)>,
    slopes: Slopes,
}

impl Prober<'_> {
    /// (x, normals, the gap and its slope at the next state) ↦ those at x.
    fn step_back(&self, positions: &[f64], j: usize) -> Result<Program<4, 2>> {
        let (now, later) =
            (self.approximation.at(positions[j], 2)?, self.approximation.at(positions[j + 1], 2)?);
        let draws = now.context.roughness.draws(positions.len() - 1, positions.len() - 2 - j);
        let step = Step::new(&now, &later, self.coverage, &Policy::Feedback)?.with_draws(draws);
        let ([gap, slope], next) = ([1, step.x.width()].map(Expr::input), step.next(0.0));
        let (residual, weight) =
            (&step.label - now.at(&step.x).continuation, step.weight(&next) * later.goes_on(&next).frozen());
        let carried = match self.slopes {
            Slopes::Differences => slope.clone(),
            _ => (&residual + weight.frozen() * next.dot(&slope) + &weight * &gap).gradient(&step.x),
        };
        let outputs = [residual + weight * &gap, carried];
        Ok(Function { inputs: [step.x, step.normals, gap, slope], outputs }.compile())
    }

    /// (x, normals, ±1) ↦ where a branch from this node starts, and the same with its gap and slope ↦ the gap
    /// followed by its z.
    fn ends(&self, node: usize) -> Result<(Program<3>, Function<5>)> {
        let Approximation { context, networks, frames } = self.approximation;
        let (t, n, m) = (networks.grid.time(node as f64), context.dimension(), context.noise_modes());
        let [x, normals, side] = [n, if self.slopes == Slopes::Both { n } else { m }, 1].map(Expr::input);
        let ([gap, slope], direction) = ([1, n].map(Expr::input), &side * &normals);
        let (start, z) = match self.slopes {
            Slopes::Adjoint => (x.clone(), context.z(t, &x, &slope)),
            Slopes::Differences => {
                let (time, model) = (context.inside(t), &context.equation.model);
                let noise = |x: &Expr, xi: &Expr| model.diffusion.call([&time, x, xi])[0].clone();
                // A state that reverts to its mean spreads no further than the training states have.
                let last = &networks.node(networks.grid.steps()).law;
                let rate = noise(&x, &Expr::from(1.0).repeat(m)).square().sum();
                let spread: f64 = last.scale.iter().map(|scale| scale * scale).sum();
                let step =
                    APART / 2.0 * (spread * rate.unary(Unary::Inverse)).min(context.horizon() - t).sqrt();
                (&x + &step * noise(&x, &direction), &gap * step.unary(Unary::Inverse) * direction)
            }
            Slopes::Both => {
                let (frame, step) =
                    (frames.at(t)?, APART / 2.0 * Expr::constant(&networks.node(node).law.scale));
                let (across, near) = (frame.to.adjoint(), Expr::input(n));
                let bent = slope.dot(&(&near - &x))
                    * (1.0 + 0.5 * (&direction / &step).apply(&across).dot(&(&near - &x)));
                let z = Function { outputs: [context.z(t, &near, &bent.gradient(&near))], inputs: [near] };
                (&x + (step * direction).apply(&frame.from), z.call([&x])[0].clone())
            }
        };
        let start = Function { inputs: [&x, &normals, &side].map(Expr::clone), outputs: [start] }.compile();
        Ok((
            start,
            Function { outputs: [Expr::concat(&[gap.clone(), z])], inputs: [x, normals, side, gap, slope] },
        ))
    }

    /// For each nest, two independent means of the gap followed by its z. It adds to `work` for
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
        let ends = self.nodes.iter().map(|&(node, _)| self.ends(node)).collect::<Result<Vec<_>>>()?;
        let sides = if self.slopes == Slopes::Adjoint { 1 } else { 2 };
        let (branches, side) = (sides * branches, |branch: usize, chunk: &Chunk| {
            engine.repeated(&[if branch.is_multiple_of(sides) { 1.0 } else { -1.0 }], chunk)
        });
        let branch = |nest: &Nest, branch: usize| {
            let (first_step, chunk) = (self.nodes[nest.probe].0 << halvings, &nest.walkers.chunk);
            let purpose =
                Purpose::Branch { substeps: 1 << halvings, probe: nest.probe, branch: branch / sides };
            let ([gap, slope], start) =
                ([1, n].map(|rows| engine.repeated(&vec![0.0; rows], chunk)), &ends[nest.probe].0);
            let aside = engine.normals(purpose, usize::MAX, chunk, start.input_widths()[1]);
            let [x] = engine.run(start, [&nest.x, &aside, &side(branch, chunk)]);
            Branch { first_step, walkers: nest.walkers.branch(purpose, first_step, x), gap, slope, aside }
        };
        let mut items: Vec<_> =
            nests.iter().flat_map(|nest| (0..branches).map(move |k| branch(nest, k))).collect();

        let (steps, stores_all): (Vec<_>, _) =
            ((0..positions.len() - 1).rev().collect(), walk.can_store(items.len()));
        let works: Vec<_> = steps.iter().map(|_| OnceLock::new()).collect();
        let build = |j: usize| {
            let program = self.step_back(&positions, j)?;
            _ = works[j].set(
                Engine::work_to_build(&program) + branches as f64 * paths * engine.work_to_run(&program),
            );
            Ok(program)
        };
        engine.sweep(
            &steps,
            &mut items,
            build,
            |j, program, Branch { first_step, walkers, gap, slope, .. }| {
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

        let half = (branches / 2).max(sides);
        let add =
            |(_, Function { inputs: [x, normals, side, gap, slope], outputs: [own] }): (_, Function<5>)| {
                let sum = Expr::input(own.width());
                Function { outputs: [&sum + own / half as f64], inputs: [sum, x, normals, side, gap, slope] }
                    .compile()
            };
        let adds: Vec<_> = ends.into_iter().map(add).collect();
        let mean = |nest: &Nest, branches: &[Branch]| {
            let (add, chunk) = (&adds[nest.probe], &nest.walkers.chunk);
            let zero = [engine.repeated(&vec![0.0; add.input_widths()[0]], chunk)];
            let [mean] = branches.iter().enumerate().fold(zero, |[sum], (k, own)| {
                engine.run(add, [&sum, &nest.x, &own.aside, &side(k, chunk), &own.gap, &own.slope])
            });
            mean
        };
        let halves =
            |(nest, own): (&Nest, &[Branch])| [mean(nest, &own[..half]), mean(nest, &own[branches - half..])];
        Ok(nests.par_iter().zip(items.par_chunks(branches)).map(halves).collect())
    }

    /// (x, traits, two gaps on the grid, two on the halved grid) ↦ the verdicts on free probes, and on steered ones.
    fn verdicts(&self, (node, share): (usize, f64)) -> Result<Program<6, 2>> {
        let (context, now) = (self.approximation.context, self.approximation.at(node as f64, 1)?);
        let [linear, cubic, quartic] =
            [2, 4, 5].map(|points| self.approximation.at(node as f64 + 0.5, points));
        let (n, horizon, cubic, quartic) = (context.dimension(), context.horizon(), cubic?, quartic?);
        let (m, linear) = (context.driver.zero().z.width(), linear?);
        let verdicts =
            Function::new([n, Traits::NORMALS, 1 + m, 1 + m, 1 + m, 1 + m], |[x, traits, gaps @ ..]| {
                let (here, goes_on, t) = (now.unknowns(x), now.goes_on(x), context.inside(now.t));
                // The paper's ẑ is not the gradient of its û.
                let mismatch = context.z(now.t, x, &here.y.gradient(x)) - &here.z;
                let [coarse_first, coarse_second, first, second] =
                    gaps.map(|gap| Outputs { u: gap.select([0]), z: gap.select(1..=m) + &mismatch });
                let (quartic, cubic) = (quartic.at(x), cubic.at(x));
                let between = Outputs { u: quartic.u - cubic.u, z: quartic.z - &cubic.z };
                // With a price, the error of the controls takes the place of that of z.
                let is_priced = context.equation.hamiltonian.as_ref().is_some_and(|own| own.is_priced);
                let control = |z: Expr| context.control(&t, x, &Unknowns { z, ..here.clone() });
                let in_z = |own: &Outputs| {
                    if is_priced {
                        control(&here.z + &own.z) - control(here.z.clone())
                    } else {
                        own.z.clone()
                    }
                };
                let squares = |size: &Expr, of: &dyn Fn(&Outputs) -> Expr| {
                    let error = of(&first).dot(&of(&second));
                    let on_grid =
                        (of(&first).dot(&of(&coarse_second)) + of(&second).dot(&of(&coarse_first))) / 2.0;
                    let (interpolation, halving) =
                        (of(&between).square().sum(), &goes_on * (&error - on_grid));
                    let squares =
                        Squares { size: size.dot(size), interpolation, error: &goes_on * error, halving };
                    Expr::concat(&[squares.size, squares.interpolation, squares.error, squares.halving])
                };
                let both = Expr::concat(&[
                    1.0.into(),
                    squares(&here.y, &|own| own.u.clone()),
                    squares(&if is_priced { control(here.z.clone()) } else { here.z.clone() }, &in_z),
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
                let span = &goes_on * (share * self.nodes.len() as f64 * horizon)
                    / (1.0 + horizon * (-context.driver.slopes(&t, x, &here).y).max(0.0));
                // The value's feedback is linear between the nodes, and so is off there by more than at them.
                let off_nodes = match context.has_controls() {
                    true => bend(&Outputs { u: 0.0.into(), z: 2.0 * (cubic.z - linear.at(x).z) }) / 2.0,
                    false => 0.0.into(),
                };
                let bends = Bends {
                    of_u: &span * (in_u(&sum) - in_u(&difference)),
                    of_z: &span * (in_z(&sum) - in_z(&difference) + off_nodes),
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
        is_unseen: context.has_controls(),
    }
}

/// Probes the errors with about this many paths in all.
pub(crate) fn probe(
    approximation: Approximation,
    coverage: &Coverage,
    engine: &Engine,
    paths: usize,
) -> Result<Findings> {
    let (grid, context) = (approximation.grid(), approximation.context);
    let span = grid.horizon * if context.problem().is_endless { SETTLING } else { 1.0 };
    let times =
        if context.has_controls() { EARLY_TIMES } else { TIMES.map(|time| (time, Findings::AT_START)) };
    let mut nodes = times
        .map(|(time, share)| ((grid.position(time * span).round() as usize).min(grid.steps() - 1), share))
        .to_vec();
    nodes.dedup_by(|later, earlier| {
        let is_same = later.0 == earlier.0;
        earlier.1 += if is_same { later.1 } else { 0.0 };
        is_same
    });
    let slopes = match &context.equation.hamiltonian {
        Some(own) if own.reads_curvature() => Slopes::Both,
        None if context.equation.has_jump || coverage.distant_wells().next().is_some() => Slopes::Differences,
        _ => Slopes::Adjoint,
    };
    let blocks = paths.div_ceil(TIMES.len() * LANES);
    let states = match context.equation.model.is_deterministic() {
        true => blocks.div_ceil(BRANCHING / 2),
        false => (blocks / BRANCHING).isqrt().max((blocks / 2).clamp(1, 2)),
    };
    // The grid itself only splits the error into its parts, so it gets fewer.
    let [coarse_branches, branches] = [8, 2].map(|share| {
        if context.equation.model.is_deterministic() { 1 } else { 2 * (blocks / states / share).max(1) }
    });

    let true_law = coverage.plain();
    let walk = Walk::judging(approximation, &grid.halved(0), &true_law, is_steered)?;
    let visit = |chunk| {
        let mut walkers = walk.begin(engine, Purpose::Probes, chunk);
        let states: Vec<_> =
            nodes.iter().map(|&(node, _)| walkers.state(engine, &walk, node, false).clone()).collect();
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
    let prober = Prober { approximation, coverage, engine, nodes, slopes };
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
    let [mut u, mut z] = [U, Z].map(|rows| measured(&free, rows));
    if context.is_quadratic() && approximation.networks.are_closed_forms() {
        // The fits are exact, so what shows on the grid comes from the steps too.
        for Measured { error, .. } in [&mut u, &mut z] {
            (error.time, error.training) = (error.time.hypot(error.training), 0.0);
        }
    }
    Ok(Findings { u, z, remainder, work })
}
