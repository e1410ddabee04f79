//! What the formulas ask of the time grid: nodes at their switches, and short steps where they change fast.

use hilbert::{LANES, Row, block};
use hilbert_expr::{Expr, Function, Partition, Program, Variable};

use super::Equation;
use super::survey::{Survey, draw};
use crate::error::{Error, Result};

/// A step is short enough for a signal when h² times its second derivative is this share of its range.
/// One period of a cosine then takes about eight steps.
const BEND: f64 = 0.2;

/// By how much of its length a step may exceed its neighbour.
const GRADING: f64 = 0.4;

/// The even times at which signals are sampled. A prime is in step with no round frequency.
const MESH: usize = 1021;

/// Formulas that ask for more steps than this are left to random times within each step.
const MOST_STEPS: f64 = 500.0;

/// The shortest step, as a share of the horizon.
const SHORTEST: f64 = 1e-7;

#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    /// The times within (0, T) at which a formula jumps or bends.
    pub switches: Vec<f64>,
    /// Rising times, each with the longest step that a first round may take there.
    longest: Vec<(f64, f64)>,
    /// Whether a grid can follow the formulas at all.
    pub is_resolved: bool,
}

/// Each output of a program of the time, at each of these times.
fn sampled(program: &Program<1>, times: &[f64]) -> Vec<Vec<f64>> {
    let (mut signals, mut scratch) = (vec![Vec::new(); program.output_rows()[0].len()], Vec::new());
    for times in times.chunks(LANES) {
        let mut t = [Row::<f64>::ZERO];
        block::pack(times, &mut t);
        let [rows] = program.run([&t], &mut scratch);
        signals.iter_mut().zip(rows).for_each(|(signal, row)| signal.extend(&row[..times.len()]));
    }
    signals
}

/// The longest step at each time that follows this signal.
fn longest_steps(times: &[f64], signal: &[f64]) -> Vec<f64> {
    let finite = || signal.iter().copied().filter(|value| value.is_finite());
    let (low, high) = (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
    if high - low <= f64::from(f32::EPSILON) * high.abs() {
        return vec![f64::INFINITY; times.len()];
    }
    let slope = |j: usize| (signal[j + 1] - signal[j]) / (times[j + 1] - times[j]);
    let bend = |j: usize| {
        let j = j.clamp(1, times.len() - 2);
        2.0 * (slope(j) - slope(j - 1)).abs() / (times[j + 1] - times[j - 1])
    };
    // A lone kink or jump is a switch or moves with the state. Shorter steps around it would not help.
    let lasting = |j: usize| bend(j.saturating_sub(1)).min(bend(j)).min(bend(j + 1));
    (0..times.len()).map(|j| (BEND * (high - low) / lasting(j)).sqrt()).collect()
}

/// The parts of the formulas that depend on nothing but the time.
fn parts_in_time(equation: &Equation) -> Result<Function<1>> {
    let (problem, t) = (&equation.problem, Expr::input(1));
    let scope = problem.spde.scope(problem.horizon, &t, &Expr::zeros(equation.model.dimension()));
    let parts = problem.terms().flat_map(|term| term.parts_in(Variable::Time));
    // Unequal weights keep the modes of a sequence from cancelling.
    let graphs = parts.map(|part| scope.scalar(&part).or_else(|_| scope.sequence(&part).map(|all| mixed(&all))));
    let graphs = graphs.collect::<hilbert_expr::Result<Vec<_>>>();
    let graphs = graphs.map_err(|source| Error::Term { part: "formulas of time", source })?;
    Ok(Function { outputs: [Expr::concat(&[graphs, vec![t.clone()]].concat())], inputs: [t] })
}

fn mixed(vector: &Expr) -> Expr {
    vector.dot(&Expr::constant(&(1..=vector.width()).map(|k| 1.0 / k as f64).collect::<Vec<_>>()))
}

/// The time at which the mean payoff peaks, if that is too early for an ordinary grid to see.
fn early_peak(equation: &Equation) -> Result<Option<f64>> {
    let Some(obstacle) = &equation.obstacle else { return Ok(None) };
    let (program, horizon) = (obstacle.compile(), equation.problem.horizon);
    let halvings = (1..=-SHORTEST.log2() as i32).rev().map(|power| horizon / 2f64.powi(power));
    let (times, mut scratch) = ([0.0].into_iter().chain(halvings).collect::<Vec<_>>(), Vec::new());
    let mut payoffs = Vec::new();
    draw(equation, &times, 0, |t, x| {
        payoffs.push(program.run([&[Row::splat(t)], x], &mut scratch)[0][0]);
        Ok(())
    })?;
    // Each gain over stopping at once counts for what is left of it after three standard errors.
    let gain = |j: usize| {
        let gains = Row::from_fn(|i| payoffs[j][i] - payoffs[0][i]);
        let mean = gains.total() / LANES as f64;
        mean - 3.0 * ((gains.dot(&gains) / LANES as f64 - mean * mean).max(0.0) / LANES as f64).sqrt()
    };
    let best = (0..times.len()).rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(0);
    Ok((best > 0 && times[best] < BEND * BEND * horizon).then(|| times[best]))
}

impl Calendar {
    pub fn new(equation: &Equation, survey: &Survey) -> Result<Self> {
        let horizon = equation.problem.horizon;
        let mut calendar = Self { switches: Vec::new(), longest: Vec::new(), is_resolved: true };
        if equation.problem.terms().any(|term| term.uses(&[Variable::Time])) {
            calendar.read_formulas(equation, survey)?;
        }
        if let Some(peak) = early_peak(equation)? {
            calendar.longest.push((peak, BEND * peak));
            let doublings = (0..).map(|power| SHORTEST * horizon * 1.2f64.powi(power));
            calendar.longest.extend(doublings.take_while(|&t| t < horizon).map(|t| (t, horizon)));
        }
        calendar.grade(horizon);
        let count = |pair: &[(f64, f64)]| (pair[1].0 - pair[0].0) / pair[0].1.max(pair[1].1);
        let steps = calendar.longest.windows(2).map(count).sum::<f64>() + calendar.switches.len() as f64;
        if steps > MOST_STEPS {
            calendar.longest.clear();
            calendar.switches.truncate(MOST_STEPS as usize);
            calendar.is_resolved = false;
        }
        Ok(calendar)
    }

    /// Finds the switches, and samples the formulas' own functions of t and each term at a typical state.
    fn read_formulas(&mut self, equation: &Equation, survey: &Survey) -> Result<()> {
        let (horizon, own) = (equation.problem.horizon, parts_in_time(equation)?);
        let Partition { switches, ends, .. } = Partition::new(&own, [0.0, horizon]);
        let inside = SHORTEST * SHORTEST.sqrt() * horizon;
        self.switches = switches.into_iter().filter(|t| (inside..horizon - inside).contains(t)).collect();
        self.switches.dedup_by(|later, earlier| *later - *earlier < inside);

        let within = |pair: &[f64]| [1.0, 3.0, 5.0, 7.0].map(|j| pair[0] + (pair[1] - pair[0]) * j / 8.0);
        let mut times: Vec<_> = ends.windows(2).flat_map(within).chain(hilbert::even_points(horizon, MESH + 1)).collect();
        times.sort_by(f64::total_cmp);
        times.dedup_by(|later, earlier| *later - *earlier < SHORTEST * horizon);
        let state = Expr::constant(&block::lane(&survey.ends, 0));
        let signals = Function::new([1], |[t]| {
            let terms = equation.parts(t, &state, 1.0).into_iter().map(|(_, term)| mixed(&term));
            [Expr::concat(&terms.chain(own.call([t])).collect::<Vec<_>>())]
        });
        self.longest = times.iter().map(|&t| (t, horizon)).collect();
        for signal in sampled(&signals.compile(), &times) {
            let steps = self.longest.iter_mut().zip(longest_steps(&times, &signal));
            steps.for_each(|((_, longest), step)| *longest = longest.min(step));
        }
        Ok(())
    }

    /// Lets steps grow only gradually, so that the tails of a pulse are followed too.
    fn grade(&mut self, horizon: f64) {
        self.longest.sort_by(|a, b| a.0.total_cmp(&b.0));
        for _ in 0..2 {
            let mut before = (0.0, f64::INFINITY);
            for (t, longest) in &mut self.longest {
                *longest = longest.min(before.1 + GRADING * (*t - before.0).abs()).max(SHORTEST * horizon);
                before = (*t, *longest);
            }
            self.longest.reverse();
        }
    }

    /// Rising times, each with the longest step that a first round may take there.
    pub fn longest(&self) -> &[(f64, f64)] {
        &self.longest
    }
}
