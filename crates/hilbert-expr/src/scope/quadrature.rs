//! Chooses the grid for an integrand: exact for polynomials in the state, adapted to its fixed
//! functions of `s`, and as fine as the scope asks for all else.

use hilbert::{Family, Grid};
use rustc_hash::FxHashMap;

use super::Scope;
use super::weights::Weights;
use crate::term::{Form, MAX_DEGREE};
use crate::{Binary, Kind, Partition, Result, Term, Unary, Variable};

/// What a function that is not a polynomial is first given. [`Scope::finer`] measures whether it is enough.
struct Allowance {
    degree: usize,
    extra: usize,
}

const SMOOTH: Allowance = Allowance { degree: 4, extra: 32 };

/// A rule converges slowly at a kink whose place is not known.
const KINKED: Allowance = Allowance { degree: 8, extra: 192 };

/// Up to this many pieces each get the whole allowance of extra points. More pieces share them.
const WHOLE_ALLOWANCES: f64 = 8.0;

/// The shares of the horizon at which a moving function is examined. They are uneven, so that no
/// period meets them all at one phase.
const TIMES: [f64; 6] = [0.0, 0.17, 0.38, 0.59, 0.83, 1.0];

/// The most points that a moving function is first given.
const MAX_MOVING_POINTS: usize = 1024;

/// Whether a field extends to a smooth periodic function, and with which symmetry.
#[derive(Clone, Copy, PartialEq)]
enum Parity {
    Even,
    Odd,
    Neither,
}

/// What a grid must resolve: `degree` factors from the basis, and `extra` points for the rest.
#[derive(Clone, Copy)]
struct Shape {
    degree: usize,
    extra: usize,
    parity: Parity,
}

impl Shape {
    const CONSTANT: Self = Self { degree: 0, extra: 0, parity: Parity::Even };

    fn plus(self, other: Self) -> Self {
        let parity = if self.parity == other.parity { self.parity } else { Parity::Neither };
        Self { degree: self.degree.max(other.degree), extra: self.extra.max(other.extra), parity }
    }

    fn times(self, other: Self) -> Self {
        let parity = match (self.parity, other.parity) {
            (Parity::Neither, _) | (_, Parity::Neither) => Parity::Neither,
            (a, b) if a == b => Parity::Even,
            _ => Parity::Odd,
        };
        Self {
            degree: (self.degree + other.degree).min(MAX_DEGREE),
            extra: self.extra.max(other.extra),
            parity,
        }
    }

    /// A function of it that is not a polynomial, and has the symmetry `of_odd` on an odd argument.
    fn transformed(self, of_odd: Parity, allowance: Allowance) -> Self {
        let parity = if self.parity == Parity::Odd { of_odd } else { self.parity };
        let degree = if self.degree == 0 { 0 } else { self.degree.max(allowance.degree) };
        Self { degree, extra: self.extra.max(allowance.extra), parity }
    }
}

/// The Gauss points that are tried for a fixed function.
fn counts() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(4), |count| Some(2 * count))
}

impl Scope {
    /// The grid for integrating a field, or for projecting it on the basis.
    pub(super) fn grid_for(&self, term: &Term, is_projected: bool) -> Result<Grid> {
        let mut shape = self.shape(term, &mut FxHashMap::default())?;
        if is_projected {
            shape = shape.times(self.mode_shape(false));
        }
        let (length, frequency) = (self.basis.length(), shape.degree * self.basis.bandwidth() + shape.extra);
        let is_exact = term.degree().is_some_and(|degree| degree + usize::from(is_projected) <= MAX_DEGREE);
        let fineness = if is_exact { 1 } else { self.fineness };
        // Doubled midpoints would keep every edge of their cells, and could agree on a jump by that alone.
        let midpoints =
            |count| Grid::fast_count(Grid::fast_count(count) * fineness + fineness.ilog2() as usize % 2);
        Ok(match shape.parity {
            Parity::Even => Grid::midpoint(length, midpoints(frequency / 2 + 1)),
            Parity::Odd => Grid::fejer(length, midpoints(frequency + 1)),
            Parity::Neither => {
                self.gauss_grid(&Weights::of_integrand(self, term, is_projected)?, shape, fineness)
            }
        })
    }

    /// One Gauss rule between switches if that resolves the weights with fewer points than their partition.
    fn gauss_grid(&self, weights: &Weights, shape: Shape, fineness: usize) -> Grid {
        let points = |ends: &[f64], for_weights: usize, low: f64, high: f64| {
            let share = (WHOLE_ALLOWANCES / (ends.len() - 1) as f64).max((high - low) / self.basis.length());
            let extra = (shape.extra as f64 * share.min(1.0)) as usize;
            self.basis.gauss_points(shape.degree, low, high) + extra.max(for_weights)
        };
        let total = |ends: &[f64], count| {
            ends.windows(2).map(|piece| points(ends, count, piece[0], piece[1])).sum::<usize>()
        };
        let (smooth, adapted) = (weights.smooth_ends(), &weights.partition.ends);
        let most = total(adapted, Partition::POINTS);
        let (ends, count) = weights
            .points_between_switches(counts().take_while(|&count| total(&smooth, count) <= most))
            .map_or((adapted, Partition::POINTS), |count| (&smooth, count));
        Grid::gauss_by_piece(ends, |low, high| {
            // More points than this would round to an end of the piece, where a weight may be infinite.
            let distinct = ((high - low) / (2.0 * f64::EPSILON * high)).sqrt() as usize;
            (fineness * points(ends, count, low, high)).min(distinct)
        })
    }

    fn mode_shape(&self, derivative: bool) -> Shape {
        let parity = match (self.basis.family(), derivative) {
            (Family::Sine, false) | (Family::Cosine, true) => Parity::Odd,
            (Family::Sine | Family::Cosine | Family::Fourier, _) => Parity::Even,
            _ => Parity::Neither,
        };
        Shape { degree: 1, extra: 0, parity }
    }

    fn shape(&self, term: &Term, known: &mut FxHashMap<usize, Shape>) -> Result<Shape> {
        if let Some(shape) = known.get(&term.id()) {
            return Ok(*shape);
        }
        let allowance = if term.kink().is_some() { KINKED } else { SMOOTH };
        let mut arg = |i: usize| self.shape(&term.0.args[i], known);
        let mut shape = match term.0.form {
            _ if term.0.kind != Kind::Field => Shape::CONSTANT,
            _ if term.is_fixed() => Shape { parity: Parity::Neither, ..Shape::CONSTANT },
            Form::Binary(Binary::Add | Binary::Sub) => arg(0)?.plus(arg(1)?),
            Form::Binary(Binary::Mul) => arg(0)?.times(arg(1)?),
            Form::Binary(Binary::Div) if term.is_polynomial_operation() => arg(0)?.times(arg(1)?),
            Form::Binary(Binary::Div) => arg(0)?.times(arg(1)?.transformed(Parity::Neither, SMOOTH)),
            Form::Binary(f) => match (f, self.number(&term.0.args[1]), arg(0)?) {
                (Binary::Pow, Ok(power), base) if power >= 0.0 && power.fract() == 0.0 => {
                    let factors = if power > MAX_DEGREE as f64 {
                        MAX_DEGREE + (power % 2.0) as usize
                    } else {
                        power as usize
                    };
                    (0..factors).fold(Shape::CONSTANT, |product, _| product.times(base))
                }
                (_, _, first) => first.plus(arg(1)?).transformed(Parity::Neither, allowance),
            },
            Form::Unary(Unary::Sin | Unary::Tanh) => arg(0)?.transformed(Parity::Odd, SMOOTH),
            Form::Unary(Unary::Cos) => arg(0)?.transformed(Parity::Even, SMOOTH),
            Form::Unary(_) => arg(0)?.transformed(Parity::Neither, allowance),
            _ => self.mode_shape(matches!(term.0.form, Form::Variable(Variable::Dx))),
        };
        // A smooth function of s and t can be far narrower than its parts, as a moving bump is.
        let is_arithmetic = matches!(term.0.form, Form::Binary(Binary::Add | Binary::Sub | Binary::Mul));
        let is_moving = term.is_given() && term.degree().is_none();
        if !is_arithmetic && is_moving && !term.is_rough(&[Variable::Time]) {
            shape.extra = shape.extra.max(self.points_over_time(term).unwrap_or(0));
        }
        known.insert(term.id(), shape);
        Ok(shape)
    }

    /// The most points that a function of `s` and `t` needs, at times spread over the horizon.
    fn points_over_time(&self, term: &Term) -> Result<usize> {
        let horizon = self.number(&Variable::Horizon.into())?;
        TIMES.iter().try_fold(0, |most: usize, share| {
            let then = Scope::new(&self.basis)
                .with(Variable::Horizon, horizon)
                .with(Variable::Time, share * horizon);
            let weights = Weights::of_whole(&then, term, false)?;
            let limit = MAX_MOVING_POINTS / (weights.partition.switches.len() + 1);
            Ok(most.max(
                weights.points_between_switches(counts().take_while(|&count| count < limit)).unwrap_or(limit),
            ))
        })
    }
}
