//! Chooses the grid for an integrand: exact for polynomials in the state, adapted to its fixed
//! functions of `s`, and as fine as the scope asks for all else.

use hilbert::{Axis, Family, Grid, Mesh, Orders};
use rustc_hash::FxHashMap;

use super::Scope;
use super::weights::Weights;
use crate::term::{Form, MAX_DEGREE};
use crate::{Binary, Error, Kind, Partition, Result, Term, Unary, Variable};

/// What a function that is not a polynomial is first given. [`Scope::finer`] measures whether it is enough.
struct Allowance {
    degree: usize,
    extra: usize,
}

const SMOOTH: Allowance = Allowance { degree: 4, extra: 32 };

/// A rule converges slowly at a kink whose place is not known.
const KINKED: Allowance = Allowance { degree: 8, extra: 192 };

/// A mesh with several axes is refined to about this many points, and no further. A field that is
/// integrated only once, and that no rule resolves exactly, gets as many from the start.
const MOST_REFINED: f64 = (1 << 20) as f64;

/// Such a field gets this many points between two measured values.
const POINTS_FOR_A_VALUE: usize = 8;

/// The points for each half-wave among which the largest value of a field is sought.
const SEARCHED: usize = 4;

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

/// The choice of the grid along one axis.
struct Along<'a> {
    scope: &'a Scope,
    axis: usize,
    /// This axis of each basis that the integrand has functions of.
    bases: Vec<Axis>,
    /// Whether the integrand is the same at all times and states, so that its cost is paid once.
    is_constant: bool,
}

impl Scope {
    /// The mesh for integrating a field by itself, or `against` a derivative of each mode.
    pub(super) fn mesh_for(&self, term: &Term, against: Option<Orders>) -> Result<Mesh> {
        let is_exact =
            term.degree().is_some_and(|degree| degree + usize::from(against.is_some()) <= MAX_DEGREE);
        let mesh = |fineness: f64| {
            let grid =
                |axis| self.along(axis, term)?.grid(term, against.map(|orders| orders[axis]), fineness);
            Ok(Mesh::new((0..self.basis.axes().len()).map(grid).collect::<Result<Vec<_>>>()?)?)
        };
        if is_exact { mesh(1.0) } else { self.refined(mesh) }
    }

    /// The even mesh on which the largest value of a field is sought.
    pub(super) fn mesh_to_search(&self, term: &Term) -> Result<Mesh> {
        self.refined(|fineness| {
            let side = |axis| {
                let along = self.along(axis, term)?;
                let count = SEARCHED * along.bandwidth() + along.allowance(KINKED).extra;
                // An odd number has the middle, and growing by 2 more moves the other points.
                Ok(((count as f64 * fineness + 2.0 * fineness.log2()) as usize) | 1)
            };
            Ok(self.basis.even_mesh(&(0..self.basis.axes().len()).map(side).collect::<Result<Vec<_>>>()?)?)
        })
    }

    /// The mesh that is as fine as the scope asks, given that of any factor for the points on each axis.
    fn refined(&self, mesh: impl Fn(f64) -> Result<Mesh>) -> Result<Mesh> {
        let (fineness, axes) = (self.fineness as f64, self.basis.axes().len() as f64);
        if axes == 1.0 || fineness == 1.0 {
            return mesh(fineness);
        }
        let room = (MOST_REFINED / mesh(1.0)?.size() as f64).max(2.0);
        mesh(fineness.min(room).powf(1.0 / axes))
    }

    fn along(&self, axis: usize, term: &Term) -> Result<Along<'_>> {
        if term.0.homes.iter().any(|home| !home.shares_domain(&self.basis)) {
            return Err(Error::Domains);
        }
        let bases = term.0.homes.iter().chain([&self.basis]).map(|basis| basis.axes()[axis]).collect();
        Ok(Along { scope: self, axis, bases, is_constant: term.uses_only(&[Variable::S, Variable::K]) })
    }
}

impl Along<'_> {
    fn length(&self) -> f64 {
        self.bases[0].length()
    }

    fn bandwidth(&self) -> usize {
        self.bases.iter().map(Axis::bandwidth).max().unwrap_or(0)
    }

    /// Polynomials and waves need their points in different places, so each kind gets its own.
    fn gauss_points(&self, degree: usize, low: f64, high: f64) -> usize {
        let of_kind = |is_polynomial: bool| {
            let own = self.bases.iter().filter(|axis| (axis.family() == Family::Legendre) == is_polynomial);
            own.map(|axis| axis.gauss_points(degree, low, high)).max().unwrap_or(0)
        };
        of_kind(true) + of_kind(false)
    }

    /// This axis's part of an allowance. Points multiply over the axes, so several axes each get less.
    fn allowance(&self, Allowance { degree, extra }: Allowance) -> Allowance {
        match self.scope.basis.axes().len() {
            1 => Allowance { degree, extra },
            axes if self.is_constant => {
                Allowance { degree, extra: MOST_REFINED.powf(1.0 / axes as f64) as usize }
            }
            axes => Allowance { degree: degree.min(SMOOTH.degree), extra: extra / (axes * axes) },
        }
    }

    /// The grid for a field by itself, or against the modes' derivative of some order.
    fn grid(&self, term: &Term, against: Option<usize>, fineness: f64) -> Result<Grid> {
        let mut shape = self.shape(term, &mut FxHashMap::default())?;
        if let Some(order) = against {
            shape = shape.times(self.mode_shape(self.scope.basis.axes()[self.axis].family(), order));
        }
        let frequency = shape.degree * self.bandwidth() + shape.extra;
        // Doubled midpoints would keep every edge of their cells, and could agree on a jump by that alone.
        let midpoints = |count| {
            let finer = (Grid::fast_count(count) as f64 * fineness).ceil() as usize;
            Grid::fast_count(finer + fineness.log2() as usize % 2)
        };
        Ok(match shape.parity {
            Parity::Even => Grid::midpoint(self.length(), midpoints(frequency / 2 + 1)),
            Parity::Odd => Grid::fejer(self.length(), midpoints(frequency + 1)),
            Parity::Neither => {
                let weights = Weights::of_integrand(self.scope, self.axis, term, against.is_some())?;
                self.gauss_grid(&weights, shape, fineness)
            }
        })
    }

    /// One Gauss rule between switches if that resolves the weights with fewer points than their partition.
    fn gauss_grid(&self, weights: &Weights, shape: Shape, fineness: f64) -> Grid {
        let points = |ends: &[f64], for_weights: usize, low: f64, high: f64| {
            let share = (WHOLE_ALLOWANCES / (ends.len() - 1) as f64).max((high - low) / self.length());
            let extra = (shape.extra as f64 * share.min(1.0)) as usize;
            self.gauss_points(shape.degree, low, high) + extra.max(for_weights)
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
            ((fineness * points(ends, count, low, high) as f64).ceil() as usize).min(distinct)
        })
    }

    fn mode_shape(&self, family: Family, order: usize) -> Shape {
        // Periodic functions are smooth around the circle, and sines and cosines when they are mirrored.
        let is_periodic = |axis: &Axis| axis.family() == Family::Fourier;
        let parity = match (family, order % 2) {
            (Family::Fourier, _) if self.bases.iter().all(is_periodic) => Parity::Even,
            (Family::Sine, 0) | (Family::Cosine, 1) => Parity::Odd,
            (Family::Sine | Family::Cosine, _) => Parity::Even,
            _ => Parity::Neither,
        };
        Shape { degree: 1, extra: 0, parity }
    }

    fn shape(&self, term: &Term, known: &mut FxHashMap<usize, Shape>) -> Result<Shape> {
        if let Some(shape) = known.get(&term.id()) {
            return Ok(*shape);
        }
        let allowance = self.allowance(if term.0.form.is_kinked() { KINKED } else { SMOOTH });
        let mut arg = |i: usize| self.shape(&term.0.args[i], known);
        let mut shape = match term.0.form {
            _ if term.0.kind != Kind::Field => Shape::CONSTANT,
            _ if term.is_fixed() && term.0.axes & (1 << self.axis) == 0 => Shape::CONSTANT,
            _ if term.is_fixed() => Shape { parity: Parity::Neither, ..Shape::CONSTANT },
            Form::Binary(Binary::Add | Binary::Sub) => arg(0)?.plus(arg(1)?),
            Form::Binary(Binary::Mul) => arg(0)?.times(arg(1)?),
            Form::Binary(Binary::Div) if term.is_polynomial_operation() => arg(0)?.times(arg(1)?),
            Form::Binary(Binary::Div) => arg(0)?.times(arg(1)?.transformed(Parity::Neither, allowance)),
            Form::Binary(f) => match (f, self.scope.number(&term.0.args[1]), arg(0)?) {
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
            Form::Unary(Unary::Sin | Unary::Tanh | Unary::Erf | Unary::Atan) => {
                arg(0)?.transformed(Parity::Odd, allowance)
            }
            Form::Unary(Unary::Cos) => arg(0)?.transformed(Parity::Even, allowance),
            Form::Unary(_) => arg(0)?.transformed(Parity::Neither, allowance),
            Form::Measured(ref places) => {
                let (count, most) = (places.get(self.axis).map_or(0, Vec::len), self.allowance(KINKED).extra);
                let extra = if self.is_constant { self.points_for_values(count) } else { most };
                Shape { degree: 0, extra, parity: Parity::Neither }
            }
            Form::Slope(_) => return Err(Error::Derivative),
            _ => {
                let family = self.scope.home(term).axes()[self.axis].family();
                self.mode_shape(family, term.orders().map_or(0, |orders| orders[self.axis]))
            }
        };
        // A smooth function of s and t can be far narrower than its parts, as a moving bump is.
        let is_arithmetic = matches!(term.0.form, Form::Binary(Binary::Add | Binary::Sub | Binary::Mul));
        let is_moving = term.is_given() && term.degree().is_none() && !term.0.is_sampled;
        if !is_arithmetic && is_moving && !term.is_rough(&[Variable::Time]) {
            shape.extra = shape.extra.max(self.points_over_time(term).unwrap_or(0));
        }
        known.insert(term.id(), shape);
        Ok(shape)
    }

    /// The points for so many measured values along this axis, where the cost is paid once.
    fn points_for_values(&self, count: usize) -> usize {
        let most = MOST_REFINED.powf(1.0 / self.scope.basis.axes().len() as f64) as usize;
        (POINTS_FOR_A_VALUE * count).max(MAX_MOVING_POINTS).min(most.max(count))
    }

    /// The most points that a function of `s` and `t` needs, at times spread over the horizon.
    fn points_over_time(&self, term: &Term) -> Result<usize> {
        let horizon = self.scope.number(&Variable::Horizon.into())?;
        TIMES.iter().try_fold(0, |most: usize, share| {
            let then = Scope::new(&self.scope.basis)
                .with(Variable::Horizon, horizon)
                .with(Variable::Time, share * horizon);
            let weights = Weights::of_whole(&then, self.axis, term, false)?;
            let limit = (MAX_MOVING_POINTS >> (2 * (self.scope.basis.axes().len() - 1)))
                / (weights.partition.switches.len() + 1);
            Ok(most.max(
                weights.points_between_switches(counts().take_while(|&count| count < limit)).unwrap_or(limit),
            ))
        })
    }
}
