//! The time grid, which is finer towards T, and interpolation on it.

use serde::{Deserialize, Serialize};

/// Node i of N is at T − t = T r (α + (1 − α) r), where r = 1 − i/N.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grid {
    pub horizon: f64,
    pub steps: usize,
    /// α: 1 is an even grid, and 0 one that is even in √(T − t).
    pub evenness: f64,
}

impl Grid {
    /// The time at a position, which is a node's number or lies between two.
    pub fn time(&self, position: f64) -> f64 {
        let r = 1.0 - position / self.steps as f64;
        self.horizon * (1.0 - r * (self.evenness + (1.0 - self.evenness) * r))
    }

    pub fn position(&self, t: f64) -> f64 {
        let (left, alpha) = (1.0 - t / self.horizon, self.evenness);
        let r = if left > 0.0 {
            2.0 * left / (alpha + (alpha * alpha + 4.0 * (1.0 - alpha) * left).sqrt())
        } else {
            0.0
        };
        (self.steps as f64 * (1.0 - r)).max(0.0)
    }

    /// The start and the length of step `j`, when each step is cut into `substeps`.
    pub fn step(&self, j: usize, substeps: usize) -> (f64, f64) {
        let [t, end] = [j, j + 1].map(|j| self.time(j as f64 / substeps as f64));
        (t, end - t)
    }

    /// Lagrange's weights on the `points` nodes nearest to a position.
    pub fn weights(&self, position: f64, points: usize) -> Vec<(f64, usize)> {
        if (position - position.round()).abs() < 1e-9 {
            return vec![(1.0, position.round() as usize)];
        }
        let points = points.min(self.steps + 1);
        let first = (position as usize + 1).saturating_sub(points / 2).min(self.steps + 1 - points);
        let nodes = first..first + points;
        let weight = |i: usize| {
            nodes.clone().filter(|&j| j != i).map(|j| (position - j as f64) / (i as f64 - j as f64)).product()
        };
        nodes.clone().map(|i| (weight(i), i)).collect()
    }
}
