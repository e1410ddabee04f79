//! The cost of plain paths at one number of modes, on noise that all numbers of modes share.
//!
//! The paths have no control, and their cost is ψ at z = 0. A control could also gain from a mode that
//! these paths ignore, such as one that holds a target, so their adjoint gives a z for the new modes.

use std::collections::HashMap;
use std::f64::consts::GOLDEN_RATIO;
use std::ops::Range;

use dbdp::hilbert::{Block, LANES, Operator, Row, block};
use dbdp::hilbert_expr::{Expr, Function, Program};
use dbdp::stochastic::Stream;
use dbdp::{Equation, Kolmogorov, Spde};

/// The even steps. Only the size of a change is wanted, so a few will do.
const STEPS: usize = 13;

/// The first step is cut at a quarter of its length this many times, because the high modes of the
/// start die quickly.
const CUTS: i32 = 4;

/// The paths of a block. Lane i + `PAIRS` repeats lane i with the opposite noise in the new modes, so
/// that what is linear in that noise cancels.
pub(super) const PAIRS: usize = LANES / 2;

/// A mode, whatever the number of modes: its component, and its place on each axis.
pub(super) type Mode = (usize, Vec<usize>);

/// One step, forward and back.
struct Step {
    /// (t, x, normals, v) ↦ the state at its end, where v says when in the step the formulas are read.
    forward: Program<4>,
    /// (t, x, normals, v, the gradient at its end, y) ↦ (the gradient at its start, the gain in it).
    adjoint: Option<Program<6, 2>>,
}

/// What some paths are worth, in each lane.
pub(super) struct Worth {
    /// The cost with no control.
    pub cost: Row<f64>,
    /// What z in the new modes adds to it, to first order.
    pub gain: Row<f64>,
}

pub(super) struct PlainPaths {
    start: Vec<f64>,
    times: Vec<f64>,
    /// The steps up to the first even one, which all later ones repeat.
    steps: Vec<Step>,
    /// x ↦ (φ, ∇φ).
    terminal: Program<1, 2>,
    /// (t, x, y, a weight in time) ↦ (y with the running cost of that time, its derivatives in y and x).
    node: Program<4, 3>,
    noise: Noise,
}

/// How the normals of a step are drawn, so that a mode gets the same ones at any number of modes.
struct Noise {
    /// From coordinates in the basis, in the order in which the levels add them, to those along the eigenvectors of Q, which change with the modes.
    rotation: Operator,
    /// The step reads this many normals for each mode of the noise, and then those of the jumps.
    per_mode: usize,
    /// The first mode that the level before lacks.
    first_new: usize,
}

impl Noise {
    fn draw(&self, width: usize, step: usize, index: usize) -> Block<f64> {
        let draw = |part: usize, rows: usize, first_opposite: usize| {
            let mut normals = Stream::new(0, part as u64, step, index).normals::<f64>(rows);
            for (k, row) in normals.iter_mut().enumerate() {
                let sign = if k < first_opposite { 1.0 } else { -1.0 };
                (0..PAIRS).for_each(|i| row[PAIRS + i] = sign * row[i]);
            }
            normals
        };
        let (modes, mut normals) = (self.rotation.rows(), block::zeros(width));
        let (of_modes, of_jumps) = normals.split_at_mut(self.per_mode * modes);
        for (part, rows) in of_modes.chunks_mut(modes).enumerate() {
            self.rotation.apply_block(&draw(part, self.rotation.columns(), self.first_new), rows);
        }
        of_jumps.copy_from_slice(&draw(self.per_mode, of_jumps.len(), usize::MAX));
        normals
    }
}

impl Step {
    /// `is_new` is 1 on the coefficients of the new modes, and 0 on the others.
    fn new(equation: &Equation, h: f64, is_new: &Expr) -> dbdp::Result<Self> {
        let step = equation.model.inset_step(h)?;
        let Function { inputs: [t, x, normals, v], outputs: [end] } = &step;
        let (gradient, y) = (Expr::input(x.width()), Expr::input(1));
        let driver = |gradient: &Expr| {
            let z = end.pull_back(gradient, normals).select(0..equation.model.noise_modes()) / h.sqrt();
            equation.driver.call([&(t + h / 2.0 * (1.0 + v)), x, &y, &z, &0.0.into()])[0].clone()
        };
        let adjoint = reads_z(equation).then(|| {
            let gain = h * (driver(&gradient) - driver(&((1.0 - is_new) * &gradient)));
            let inputs = [t, x, normals, v, &gradient, &y].map(Expr::clone);
            Function { inputs, outputs: [end.pull_back(&gradient, x), gain] }.compile()
        });
        Ok(Self { forward: step.compile(), adjoint })
    }
}

/// Controls of the problem's own read another z, whose gain is left out.
fn reads_z(equation: &Equation) -> bool {
    let Function { inputs: [_, _, _, z, _], outputs: [driver] } = &equation.driver;
    driver.depends_on(z) && equation.problem.spde.controls.is_empty()
}

/// Few paths would miss rare jumps, so these become smaller ones of the same variance, one to a path.
fn with_frequent_jumps(problem: &Kolmogorov) -> Kolmogorov {
    let mut problem = problem.clone();
    if let Some(jumps) = problem.spde.jumps.as_mut().filter(|jumps| jumps.rate * problem.horizon < 1.0) {
        jumps.size = (jumps.rate * problem.horizon).sqrt() * &jumps.size;
        jumps.rate = 1.0 / problem.horizon;
    }
    problem
}

/// (eᵃ − 1) / a.
fn mean_growth(a: &Expr) -> Expr {
    let size = a.abs() + f64::EPSILON.sqrt();
    a.max(0.0).exp() * (1.0 - (-&size).exp()) / size
}

/// The place of each of the equation's modes among those that are `known`, to which the new ones are added.
fn ranks(spde: &Spde, known: &mut Vec<Mode>) -> Vec<usize> {
    let (old, mut ranks): (HashMap<_, _>, _) = (known.iter().cloned().zip(0..).collect(), Vec::new());
    for (index, (component, rows)) in spde.noise_layout().iter().enumerate() {
        let shape = component.basis.shape();
        for k in 0..rows.len() {
            let digits =
                shape.iter().rev().scan(k, |rest, side| Some(std::mem::replace(rest, *rest / side) % side));
            let mode = (index, digits.collect());
            ranks.push(old.get(&mode).copied().unwrap_or_else(|| {
                known.push(mode);
                known.len() - 1
            }));
        }
    }
    ranks
}

impl PlainPaths {
    /// The modes that are not `known` are the new ones, and are added to them.
    pub fn new(problem: &Kolmogorov, known: &mut Vec<Mode>) -> dbdp::Result<Self> {
        // A horizon that is infinite, or 0, has a stand-in there.
        let equation = Equation::new(&with_frequent_jumps(problem))?;
        let problem = &equation.problem;
        let (n, m) = (problem.spde.dimension(), equation.model.noise_modes());
        let (old, ranks) = (known.len(), ranks(&problem.spde, known));
        let h = problem.horizon / STEPS as f64;
        let cuts = (-CUTS..0).map(|power| h * 4f64.powi(power));
        let times: Vec<_> = [0.0].into_iter().chain(cuts).chain((1..=STEPS).map(|i| i as f64 * h)).collect();
        let is_new = problem.spde.noise_indices().into_iter().map(|k| f64::from(ranks[k] >= old));
        let is_new = Expr::constant(&Vec::from_iter(is_new));
        let steps = times
            .windows(2)
            .take(CUTS as usize + 2)
            .map(|ends| Step::new(&equation, ends[1] - ends[0], &is_new));

        let gradient =
            |value: &Expr, x: &Expr| if reads_z(&equation) { value.gradient(x) } else { Expr::zeros(n) };
        let terminal = Function::new([n], |[x]| {
            let [cost] = equation.terminal.call([x]);
            [cost.clone(), gradient(&cost, x)]
        });
        let node = Function::new([1, n, 1, 1], |[t, x, y, weight]| {
            let z = Expr::zeros(equation.driver.inputs[3].width());
            let [running] = equation.driver.call([t, x, y, &z, &0.0.into()]);
            // The exponential step is stable at any rate of discount.
            let goes_on = y + weight * mean_growth(&(weight * running.gradient(y))).frozen() * running;
            let best = equation.obstacle.iter().fold(goes_on, |y, obstacle| y.max(&obstacle.call([t, x])[0]));
            [best.clone(), best.gradient(y), gradient(&best, x)]
        });

        let vectors = problem.spde.noise.as_ref().map_or_else(|| Operator::identity(m), |q| q.eigenvectors());
        let leading = Operator::sparse(m, vectors.columns(), (0..m).map(|k| (k, k, 1.0)))?;
        let order =
            Operator::sparse(vectors.rows(), known.len(), (0..vectors.rows()).map(|k| (k, ranks[k], 1.0)))?;
        let noise = Noise {
            rotation: leading.compose(&vectors.adjoint())?.compose(&order)?,
            per_mode: if equation.model.is_additive() { 1 } else { 2 },
            first_new: old,
        };
        Ok(Self {
            start: problem.start.mean.clone(),
            steps: steps.collect::<dbdp::Result<_>>()?,
            terminal: terminal.compile(),
            node: node.compile(),
            times,
            noise,
        })
    }

    fn step(&self, i: usize) -> &Step {
        &self.steps[i.min(self.steps.len() - 1)]
    }

    /// The multiply-adds of one block.
    pub fn work(&self) -> f64 {
        let Step { forward, adjoint } = self.step(usize::MAX);
        let of_step = forward.cost() + adjoint.as_ref().map_or(0, Program::cost) + self.node.cost();
        (LANES * self.times.len()) as f64 * of_step as f64
    }

    /// The time that a node stands for, as in the trapezoid rule. The start stands for none, since a
    /// cost that is finite at all later times may be infinite there.
    fn cell(&self, i: usize) -> Range<f64> {
        let end = |i: usize| match self.times.get(i + 1) {
            _ if i == 0 => 0.0,
            Some(next) => self.times[i].midpoint(*next),
            None => self.times[i],
        };
        end(i.saturating_sub(1))..end(i)
    }

    /// The block of paths with this index.
    pub fn block(&self, index: usize) -> Worth {
        // Each pair reads the formulas at its own share of every step, so that together they meet a short pulse.
        let offset = ((index + 1) as f64 * GOLDEN_RATIO).fract();
        let share = Row::from_fn(|lane| ((lane % PAIRS) as f64 + offset) / PAIRS as f64);
        let v = [Row::from_fn(|lane| 2.0 * share[lane] - 1.0)];
        let (mut scratch, time) = (Block::new(), |i: usize| [Row::splat(self.times[i])]);
        let (mut x, mut taken) = (block::repeated(&self.start), Vec::new());
        for i in 0..self.times.len() - 1 {
            let forward = &self.step(i).forward;
            let normals = self.noise.draw(forward.input_widths()[2], i, index);
            let end = forward.run([&time(i), &x, &normals, &v], &mut scratch)[0].to_vec();
            taken.push((std::mem::replace(&mut x, end), normals));
        }

        let [cost, gradient] = self.terminal.run([&x], &mut scratch);
        let (mut worth, mut gradient) = (Worth { cost: cost[0], gain: Row::ZERO }, gradient.to_vec());
        loop {
            let (i, cell) = (taken.len(), self.cell(taken.len()));
            let weight = cell.end - cell.start;
            let t = Row::from_fn(|lane| cell.start + share[lane] * weight);
            let inputs = [&[t][..], &x, &[worth.cost], &[Row::splat(weight)]];
            let [cost, discount, slopes] = self.node.run(inputs, &mut scratch);
            worth = Worth { cost: cost[0], gain: Row::from_fn(|lane| discount[0][lane] * worth.gain[lane]) };
            for (row, slope) in gradient.iter_mut().zip(slopes) {
                *row = Row::from_fn(|lane| discount[0][lane] * row[lane] + slope[lane]);
            }

            let Some((before, normals)) = taken.pop() else { return worth };
            x = before;
            if let Some(adjoint) = &self.step(i - 1).adjoint {
                let inputs = [&time(i - 1)[..], &x, &normals, &v, &gradient, &[worth.cost]];
                let [earlier, gain] = adjoint.run(inputs, &mut scratch);
                worth.gain = Row::from_fn(|lane| worth.gain[lane] + gain[0][lane]);
                gradient.copy_from_slice(earlier);
            }
        }
    }
}
