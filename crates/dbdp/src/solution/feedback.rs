//! A map of a solution at one state and any time, for a loop that asks at a new time in each call.

use std::collections::BTreeMap;
use std::sync::Arc;

use hilbert_expr::Single;

use super::evaluation::{StateMap, not_finite};
use super::record::Solution;
use crate::error::{Error, Result, check_range};

/// The pieces of a time step. A straight line over one misses a thousandth of what it would over the step.
const PIECES: usize = 32;

/// The share of a step by which its first and last knots lie inside it, since formulas may switch at its ends.
const INSET: f64 = 1e-6;

/// The share of the horizon by which an integrator's rounding may leave it.
const SLACK: f64 = 1e-12;

/// The most cost of all compiled maps together, which bounds their memory to some hundred megabytes.
const MOST_KEPT: usize = 1 << 26;

/// A [`StateMap`] at every time. Compiling one takes far longer than running it on one state, so this
/// keeps those of 33 times in each step of the solution, and joins their results by straight lines.
///
/// ```
/// use dbdp::{Basis, Dbdp, Feedback, Gaussian, Kolmogorov, Solution, Spde};
///
/// let problem = Kolmogorov::new(Spde::new(&Basis::euclidean(1)?), Gaussian::at(&[1.0]), 1.0)
///     .terminal(|x| x.norm_squared())
///     .driver(|_t, _x, _y, z| -z.norm_squared() / 2.0);
/// let mut feedback = Feedback::new(Dbdp::new().solve(&problem)?, Solution::control);
///
/// // Without noise, the best control takes x from 1 to 1/3.
/// let mut x = 1.0;
/// for step in 0..1000 {
///     x += 0.001 * feedback.at(0.001 * f64::from(step), &[x])?[0];
/// }
/// assert!((x - 1.0 / 3.0).abs() < 0.01);
/// # Ok::<(), dbdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Feedback {
    solution: Arc<Solution>,
    map: fn(&Solution, f64) -> Result<StateMap>,
    times: Vec<f64>,
    /// By the step, and by the knot within it.
    compiled: BTreeMap<[usize; 2], Single<f64, 1>>,
    cost: usize,
    values: Vec<f64>,
}

impl Feedback {
    /// For a `map` such as [`Solution::control`], [`Solution::forcing`] or [`Solution::gradient`].
    pub fn new(solution: impl Into<Arc<Solution>>, map: fn(&Solution, f64) -> Result<StateMap>) -> Self {
        let solution = solution.into();
        Self {
            times: solution.times(),
            solution,
            map,
            compiled: BTreeMap::new(),
            cost: 0,
            values: Vec::new(),
        }
    }

    /// The values at one state. They do not depend on earlier calls. Once the maps around `t` are compiled,
    /// it allocates nothing, unless the solution has a field network.
    pub fn at(&mut self, t: f64, x: &[f64]) -> Result<&[f64]> {
        let (last, dimension) = (self.times.len() - 1, self.solution.context.dimension());
        let t = if self.solution.problem().is_endless { t.min(0.0) } else { t };
        let within = t.clamp(0.0, self.times[last]);
        let t = if (t - within).abs() <= SLACK * self.times[last] { within } else { t };
        check_range("the time", t, 0.0, self.times[last])?;
        if x.len() != dimension {
            return Err(Error::States { numbers: x.len(), dimension });
        }
        let step = self.times.partition_point(|&node| node <= t).min(last) - 1;
        let place = PIECES as f64 * (t - self.times[step]) / (self.times[step + 1] - self.times[step]);
        let knot = (place as usize).min(PIECES - 1);
        let mut values = std::mem::take(&mut self.values);
        values.clear();
        values.extend(self.run([step, knot], x)?);
        if place > knot as f64 {
            for (value, later) in values.iter_mut().zip(self.run([step, knot + 1], x)?) {
                *value += (place - knot as f64) * (later - *value);
            }
        }
        self.values = values;
        if self.values.iter().chain(x).all(|value| value.is_finite()) {
            Ok(&self.values)
        } else {
            Err(not_finite(x, t))
        }
    }

    fn run(&mut self, key @ [step, knot]: [usize; 2], x: &[f64]) -> Result<&[f64]> {
        if !self.compiled.contains_key(&key) {
            let share = (knot as f64 / PIECES as f64).clamp(INSET, 1.0 - INSET);
            let t = (1.0 - share) * self.times[step] + share * self.times[step + 1];
            let program = (self.map)(&self.solution, t)?.program;
            if self.cost > MOST_KEPT && self.compiled.len() > 2 {
                (self.compiled, self.cost) = (BTreeMap::new(), 0);
            }
            self.cost += program.cost();
            self.compiled.insert(key, program.single());
        }
        Ok(self.compiled.get_mut(&key).expect("it is compiled").run([x])[0])
    }
}
