//! The time grid, and interpolation on it.
//!
//! A *position* is a node's number, or lies between two. A *clock* runs from 0 to 1, and is slower
//! than time towards T: T − t = T r (α + (1 − α) r), where r = 1 − clock.

use serde::{Deserialize, Serialize};

use crate::problem::Calendar;

/// The steps of a first round where the formulas ask for no more.
const PLAIN_STEPS: f64 = 10.0;

/// Positions this close to a node are that node.
const SNAP: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grid {
    pub horizon: f64,
    /// α: at 1 the clock is the time, and at 0 it is even in √(T − t).
    evenness: f64,
    /// The clock at each node.
    clocks: Vec<f64>,
    /// The nodes within (0, T) at which a formula switches. u is not smooth in t across them.
    switches: Vec<usize>,
}

/// The value at `x` of the broken line through points that rise in both coordinates.
fn interpolate(points: &[(f64, f64)], x: f64) -> f64 {
    let j = points.partition_point(|point| point.0 <= x).clamp(1, points.len() - 1);
    let ((x0, y0), (x1, y1)) = (points[j - 1], points[j]);
    if x1 > x0 { y0 + (y1 - y0) * (x - x0) / (x1 - x0) } else { y1 }
}

impl Grid {
    fn empty(horizon: f64, evenness: f64) -> Self {
        Self { horizon, evenness, clocks: vec![0.0], switches: Vec::new() }
    }

    pub fn even(horizon: f64, steps: usize) -> Self {
        Self { clocks: hilbert::even_points(1.0, steps + 1), ..Self::empty(horizon, 1.0) }
    }

    /// Clocks, each with the number of steps that a first round takes up to it.
    fn demand(&self, calendar: &Calendar) -> Vec<(f64, f64)> {
        let mut demand = vec![(0.0, 0.0)];
        for (t, asked) in calendar.demand.steps().chain([(self.horizon, 0.0)]) {
            let ((last, steps), clock) = (demand[demand.len() - 1], self.clock(t));
            demand.push((clock, steps + asked.max(PLAIN_STEPS * (clock - last))));
        }
        demand
    }

    /// The steps of a first round.
    pub fn first_steps(calendar: &Calendar, horizon: f64, evenness: f64) -> usize {
        let demand = Self::empty(horizon, evenness).demand(calendar);
        demand[demand.len() - 1].1.round() as usize + calendar.switches.len()
    }

    /// A grid that shares its steps as the calendar asks. It has more than `steps` only if the
    /// switches alone need more.
    pub fn new(calendar: &Calendar, horizon: f64, evenness: f64, steps: usize) -> Self {
        let mut grid = Self::empty(horizon, evenness);
        let demand = grid.demand(calendar);
        let inverse: Vec<_> = demand.iter().map(|&(clock, steps)| (steps, clock)).collect();
        let ends: Vec<_> = calendar.switches.iter().map(|&t| grid.clock(t)).chain([1.0]).collect();
        // Each stretch between switches counts one step more than its length, so that all are refined.
        let total = interpolate(&demand, 1.0) + ends.len() as f64;
        let mut from = 0.0;
        for (k, &end) in ends.iter().enumerate() {
            let (to, first) = (interpolate(&demand, end), grid.steps());
            let due = (steps as f64 * (to + (k + 1) as f64) / total).round() as usize;
            let count = due.min(steps.saturating_sub(ends.len() - 1 - k)).saturating_sub(first).max(1);
            let inner =
                (1..count).map(|j| interpolate(&inverse, from + (to - from) * j as f64 / count as f64));
            grid.clocks.extend(inner.chain([end]));
            grid.switches.extend((k + 1 < ends.len()).then_some(first + count));
            from = to;
        }
        grid
    }

    pub fn steps(&self) -> usize {
        self.clocks.len() - 1
    }

    /// Whether its parts agree, as those of a damaged file may not.
    pub fn is_valid(&self) -> bool {
        (0.0..=1.0).contains(&self.evenness)
            && (self.clocks.first(), self.clocks.last()) == (Some(&0.0), Some(&1.0))
            && self.clocks.is_sorted_by(|a, b| a < b)
            && self.switches.is_sorted_by(|a, b| a < b)
            && self.switches.iter().all(|node| (1..self.steps()).contains(node))
    }

    pub fn is_switch(&self, position: f64) -> bool {
        position.fract() == 0.0 && self.switches.binary_search(&(position as usize)).is_ok()
    }

    fn clock(&self, t: f64) -> f64 {
        let (left, alpha) = (1.0 - t / self.horizon, self.evenness);
        if left <= 0.0 {
            return 1.0;
        }
        (1.0 - 2.0 * left / (alpha + (alpha * alpha + 4.0 * (1.0 - alpha) * left).sqrt())).max(0.0)
    }

    fn clock_at(&self, position: f64) -> f64 {
        let i = (position as usize).min(self.steps() - 1);
        let share = position - i as f64;
        (1.0 - share) * self.clocks[i] + share * self.clocks[i + 1]
    }

    pub fn time(&self, position: f64) -> f64 {
        let r = 1.0 - self.clock_at(position);
        self.horizon * (1.0 - r * (self.evenness + (1.0 - self.evenness) * r))
    }

    pub fn position(&self, t: f64) -> f64 {
        let clock = self.clock(t);
        let i = self.clocks.partition_point(|&node| node <= clock).clamp(1, self.steps()) - 1;
        let position = i as f64 + (clock - self.clocks[i]) / (self.clocks[i + 1] - self.clocks[i]);
        if (position - position.round()).abs() < SNAP { position.round() } else { position }
    }

    /// The start and the length of the step between two positions.
    pub fn span(&self, from: f64, to: f64) -> (f64, f64) {
        (self.time(from), self.time(to) - self.time(from))
    }

    /// The positions of the grid with each step halved this many times. At −1, steps are joined in
    /// pairs, but never across a switch.
    pub fn halved(&self, times: i32) -> Vec<f64> {
        if times >= 0 {
            return (0..=self.steps() << times).map(|j| j as f64 / 2f64.powi(times)).collect();
        }
        let is_kept =
            |&i: &usize| i == 0 || i == self.steps() || (self.stretch(i - 1).end() - i).is_multiple_of(2);
        (0..=self.steps()).filter(is_kept).map(|i| i as f64).collect()
    }

    /// The nodes between the switches on both sides of step `i`.
    pub fn stretch(&self, i: usize) -> std::ops::RangeInclusive<usize> {
        let next = self.switches.partition_point(|&switch| switch <= i);
        let first = next.checked_sub(1).map_or(0, |last| self.switches[last]);
        first..=self.switches.get(next).copied().unwrap_or(self.steps())
    }

    /// Lagrange's weights at a position, on these nodes.
    pub fn lagrange(&self, position: f64, nodes: std::ops::Range<usize>) -> Vec<(f64, usize)> {
        let (clock, at) = (self.clock_at(position), &self.clocks);
        let factor = |i: usize, j: usize| if i == j { 1.0 } else { (clock - at[j]) / (at[i] - at[j]) };
        nodes.clone().map(|i| (nodes.clone().map(|j| factor(i, j)).product(), i)).collect()
    }

    /// The weights on the `points` nodes nearest to a position, with no switch between them.
    pub fn weights(&self, position: f64, points: usize) -> Vec<(f64, usize)> {
        if position.fract() == 0.0 {
            return vec![(1.0, position as usize)];
        }
        let (low, high) = self.stretch(position as usize).into_inner();
        let points = points.min(high - low + 1);
        let first = (position as usize + 1).saturating_sub(points / 2).clamp(low, high + 1 - points);
        self.lagrange(position, first..first + points)
    }
}
