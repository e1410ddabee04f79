//! Quadrature rules on (0, length).

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::num::NonZeroUsize;

use gauss_quad::GaussLegendre;

/// Points and weights that integrate over (0, length).
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    points: Vec<f64>,
    weights: Vec<f64>,
}

impl Grid {
    /// The midpoint rule. It is exact for cos(πjs / length) with j < 2 × `count`.
    pub fn midpoint(length: f64, count: usize) -> Self {
        let step = length / count as f64;
        Self { points: (0..count).map(|j| (j as f64 + 0.5) * step).collect(), weights: vec![step; count] }
    }

    /// The trapezoid rule on `count` even points that include both ends.
    pub fn trapezoid(length: f64, count: usize) -> Self {
        let step = length / (count.max(2) - 1) as f64;
        let weight = |j: usize| if j == 0 || j + 1 == count { step / 2.0 } else { step };
        Self { points: even_points(length, count), weights: (0..count).map(weight).collect() }
    }

    /// These points, each with its weight.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (points, weights) = pairs.into_iter().unzip();
        Self { points, weights }
    }

    /// The next count of midpoints, at most a quarter larger, for which transforms are fastest.
    pub fn fast_count(count: usize) -> usize {
        count.next_multiple_of((count.next_power_of_two() / 8).max(2))
    }

    /// Fejér's rule on the midpoints. It is exact for sin(πjs / length) with j < `count`.
    pub fn fejer(length: f64, count: usize) -> Self {
        let mut weights: Vec<_> = (1..=count)
            .map(|j| if j % 2 == 1 && j < count { 4.0 * length / (PI * (j * count) as f64) } else { 0.0 })
            .collect();
        rustdct::DctPlanner::new().plan_dst3(count).process_dst3(&mut weights);
        Self { weights, ..Self::midpoint(length, count) }
    }

    /// Gauss-Legendre rules between consecutive `cuts`, with `count(share)` points on a piece
    /// that has that share of the whole length. Cut where the integrand jumps or bends.
    pub fn gauss(cuts: &[f64], count: impl Fn(f64) -> usize) -> Self {
        Self::gauss_by_piece(cuts, |low, high| count((high - low) / (cuts[cuts.len() - 1] - cuts[0])))
    }

    /// As [`gauss`](Self::gauss), with `count(low, high)` points on the piece from `low` to `high`.
    pub fn gauss_by_piece(cuts: &[f64], count: impl Fn(f64, f64) -> usize) -> Self {
        let (mut points, mut weights, mut rules) = (Vec::new(), Vec::new(), BTreeMap::new());
        for piece in cuts.windows(2) {
            let half = (piece[1] - piece[0]) / 2.0;
            let count = NonZeroUsize::new(count(piece[0], piece[1])).unwrap_or(NonZeroUsize::MIN);
            for &(node, weight) in
                rules.entry(count).or_insert_with(|| GaussLegendre::new(count)).as_node_weight_pairs()
            {
                points.push(piece[0] + half * (1.0 + node));
                weights.push(half * weight);
            }
        }
        Self { points, weights }
    }

    /// The points.
    pub fn points(&self) -> &[f64] {
        &self.points
    }

    /// The weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The rule's value for the integral of `f`.
    pub fn integrate(&self, f: impl Fn(f64) -> f64) -> f64 {
        self.points.iter().zip(&self.weights).map(|(&s, weight)| weight * f(s)).sum()
    }
}

/// `count` evenly spaced points from 0 to `length`, both included.
pub fn even_points(length: f64, count: usize) -> Vec<f64> {
    (0..count).map(|j| length * (j as f64 / (count.max(2) - 1) as f64)).collect()
}
