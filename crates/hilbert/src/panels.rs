//! Adaptive quadrature against a basis, for functions that are given by code.
//!
//! The interval is cut into panels, on each of which a polynomial stands for every mode. A function
//! is resolved by halving pieces of the panels, and then replaced by its projection on those
//! polynomials. That keeps its coefficients, and the halving costs the same for any number of modes.

use crate::Grid;

/// The points of the Gauss rule on a panel or a piece.
const POINTS: usize = 16;

/// The half-waves of a mode on one panel. A polynomial through [`POINTS`] points follows them to 1e-10.
const HALF_WAVES: usize = 2;

/// With fewer panels, narrow features would too often fall between all the points.
const LEAST_PANELS: usize = 32;

/// The most pieces that one function may have halved.
const MAX_HALVINGS: usize = 4096;

/// The narrowest piece, as a share of its distance from 0. Its points are still clear of its ends.
const NARROWEST: f64 = 1024.0 * f64::EPSILON;

/// How far inside its ends a piece is checked, as a share of its width. A function may be
/// infinite, or may not be defined, at an end itself.
const INSET: f64 = 1e-14;

pub(crate) struct Panels {
    ends: Vec<f64>,
    /// The Gauss points of all panels.
    pub grid: Grid,
    /// The Gauss rule on (−1, 1).
    rule: Grid,
    /// The weights of the barycentric formula for the rule's points.
    barycentric: [f64; POINTS],
}

/// When a piece is good enough: its error is at most `share` × (∫|f| + `floor`).
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    pub share: f64,
    pub floor: f64,
}

/// A function with values in Rⁿ, as the panels' grid can integrate it.
pub(crate) struct Resolved {
    /// The n numbers at each point of the grid, point after point.
    pub values: Vec<f64>,
    /// The error of the pieces that failed and could not be halved, as a share of ∫|f|.
    pub error: f64,
}

#[derive(Clone, Copy)]
struct Piece {
    panel: usize,
    low: f64,
    high: f64,
}

impl Piece {
    fn width(self) -> f64 {
        self.high - self.low
    }

    fn cut_at(self, point: f64) -> [Self; 2] {
        [Self { high: point, ..self }, Self { low: point, ..self }]
    }

    /// The point that `node` of (−1, 1) stands for.
    fn at(self, node: f64) -> f64 {
        self.low + self.width() / 2.0 * (1.0 + node)
    }
}

impl Panels {
    /// Panels for modes of up to `bandwidth` half-waves, which are evenly spaced in the variable
    /// that `place` maps from (0, 1) to the interval.
    pub fn new(bandwidth: usize, place: impl Fn(f64) -> f64) -> Self {
        let count = bandwidth.div_ceil(HALF_WAVES).max(LEAST_PANELS);
        let ends: Vec<_> = (0..=count).map(|j| place(j as f64 / count as f64)).collect();
        let rule = Grid::gauss(&[-1.0, 1.0], |_| POINTS);
        let nodes = rule.points();
        let barycentric = std::array::from_fn(|j| {
            1.0 / (0..POINTS).filter(|&i| i != j).map(|i| nodes[j] - nodes[i]).product::<f64>()
        });
        Self { grid: Grid::gauss(&ends, |_| POINTS), ends, rule, barycentric }
    }

    /// The factors that take a polynomial's values at the rule's points to its value at `node`.
    fn interpolation(&self, node: f64) -> [f64; POINTS] {
        let nodes = self.rule.points();
        let terms: [_; POINTS] = std::array::from_fn(|j| self.barycentric[j] / (node - nodes[j]));
        let sum: f64 = terms.iter().sum();
        if sum.is_finite() {
            terms.map(|term| term / sum)
        } else {
            terms.map(|term| f64::from(term.is_infinite()))
        }
    }

    /// Resolves a function that gives `width` numbers for each of some points, and may be rough at `cuts`.
    ///
    /// A piece passes if the polynomial through its Gauss points predicts the function at both
    /// its ends. So a jump, or a peak at a cut, is seen however close to an end it is.
    pub fn resolve<E>(
        &self,
        width: usize,
        cuts: &[f64],
        tolerance: Tolerance,
        mut f: impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
    ) -> Result<Resolved, E> {
        let mut level = self.pieces(cuts);
        let to_ends = [-1.0, 1.0].map(|end| self.interpolation(end));
        let mut values = vec![0.0; width * self.grid.points().len()];
        let (mut halvings, mut settled_mass, mut error) = (0, 0.0, 0.0);
        while !level.is_empty() {
            let samples = f(&level.iter().flat_map(|&piece| self.points(piece)).collect::<Vec<_>>())?;
            let samples = || samples.chunks(width * (POINTS + 2));
            let masses: Vec<_> = level.iter().zip(samples()).map(|(&piece, f)| self.mass(piece, f)).collect();
            let allowed = tolerance.share * (settled_mass + masses.iter().sum::<f64>() + tolerance.floor);
            for ((piece, f), mass) in std::mem::take(&mut level).into_iter().zip(samples()).zip(masses) {
                let miss = piece.width() * misprediction(&to_ends, f);
                if miss > allowed {
                    if piece.width() > NARROWEST * piece.high && halvings < MAX_HALVINGS {
                        halvings += 1;
                        level.extend(piece.cut_at(piece.at(0.0)));
                        continue;
                    }
                    error += miss.min(mass);
                }
                settled_mass += mass;
                self.add(piece, f, &mut values[piece.panel * POINTS * width..][..POINTS * width]);
            }
        }
        Ok(Resolved {
            values,
            error: if error > 0.0 { error / (settled_mass + tolerance.floor) } else { 0.0 },
        })
    }

    /// The panels, cut at these points too.
    fn pieces(&self, cuts: &[f64]) -> Vec<Piece> {
        let mut cuts = cuts.to_vec();
        cuts.sort_by(f64::total_cmp);
        let (mut cuts, mut pieces) = (cuts.into_iter().filter(|cut| !cut.is_nan()).peekable(), Vec::new());
        for mut rest in (0..self.ends.len() - 1).map(|panel| self.panel(panel)) {
            while let Some(cut) = cuts.next_if(|&cut| cut < rest.high) {
                if cut > rest.low {
                    let [before, after] = rest.cut_at(cut);
                    pieces.push(before);
                    rest = after;
                }
            }
            pieces.push(rest);
        }
        pieces
    }

    fn panel(&self, panel: usize) -> Piece {
        Piece { panel, low: self.ends[panel], high: self.ends[panel + 1] }
    }

    /// The Gauss points of a piece, and then its two ends.
    fn points(&self, piece: Piece) -> impl Iterator<Item = f64> {
        let inset = INSET * piece.width();
        let ends = [(piece.low + inset).next_up(), (piece.high - inset).next_down()];
        self.rule.points().iter().map(move |&node| piece.at(node)).chain(ends)
    }

    /// The integral over a piece of the largest coordinate of `f`, which holds its samples.
    fn mass(&self, piece: Piece, f: &[f64]) -> f64 {
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        let terms = f.chunks(f.len() / (POINTS + 2)).zip(self.rule.weights());
        piece.width() / 2.0 * terms.map(|(values, weight)| weight * largest(values)).sum::<f64>()
    }

    /// Adds the projection of a piece's samples `f` to the values at its panel's points.
    fn add(&self, piece: Piece, f: &[f64], values: &mut [f64]) {
        let (panel, width, weights) = (self.panel(piece.panel), values.len() / POINTS, self.rule.weights());
        if piece.width() == panel.width() {
            return values.iter_mut().zip(f).for_each(|(value, f)| *value += f);
        }
        for ((&node, weight), f) in self.rule.points().iter().zip(weights).zip(f.chunks(width)) {
            let factors = self.interpolation(2.0 * (piece.at(node) - panel.low) / panel.width() - 1.0);
            for ((values, factor), own_weight) in values.chunks_mut(width).zip(factors).zip(weights) {
                let share = factor * weight * piece.width() / (own_weight * panel.width());
                values.iter_mut().zip(f).for_each(|(value, f)| *value += share * f);
            }
        }
    }
}

/// The most by which the polynomial through a piece's samples `f` misses a finite value at an end.
fn misprediction(to_ends: &[[f64; POINTS]; 2], f: &[f64]) -> f64 {
    let width = f.len() / (POINTS + 2);
    let miss = |end: usize, i: usize| {
        let predicted: f64 =
            to_ends[end].iter().enumerate().map(|(j, factor)| factor * f[j * width + i]).sum();
        (predicted - f[(POINTS + end) * width + i]).abs()
    };
    (0..width).flat_map(|i| [miss(0, i), miss(1, i)]).filter(|miss| miss.is_finite()).fold(0.0, f64::max)
}
