//! Chooses the grid for an integrand: exact for polynomials in the state, and cut at every jump
//! or kink of a fixed function.

use hilbert::{Family, Grid, even_points};
use rustc_hash::FxHashMap;

use crate::galerkin::is_given;
use crate::scope::{Scope, Sites};
use crate::term::{Form, MAX_DEGREE};
use crate::{Binary, Kind, Result, Term, Unary, Variable};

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
    fn transformed(self, of_odd: Parity, is_rough: bool) -> Self {
        let parity = if self.parity == Parity::Odd { of_odd } else { self.parity };
        let degree = if self.degree == 0 { 0 } else { self.degree.max(if is_rough { 8 } else { 4 }) };
        Self { degree, extra: self.extra.max(if is_rough { 192 } else { 32 }), parity }
    }
}

impl Scope {
    /// The grid for integrating a field, or for projecting it on the basis.
    pub(crate) fn grid_for(&self, term: &Term, is_projected: bool) -> Result<Grid> {
        let cuts = self.cuts(term)?;
        let mut shape = self.shape(term, &cuts, &mut FxHashMap::default())?;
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
            Parity::Neither => self.basis.gauss_grid(shape.degree * fineness, &cuts, shape.extra * fineness),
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

    fn shape(&self, term: &Term, cuts: &[f64], known: &mut FxHashMap<usize, Shape>) -> Result<Shape> {
        if let Some(shape) = known.get(&term.id()) {
            return Ok(*shape);
        }
        let mut arg = |i: usize| self.shape(&term.0.args[i], cuts, known);
        let mut shape = match term.0.form {
            _ if term.0.kind != Kind::Field => Shape::CONSTANT,
            _ if term.is_fixed() => {
                Shape { degree: 0, extra: self.points_for_data(term, cuts)?, parity: Parity::Neither }
            }
            Form::Binary(Binary::Add | Binary::Sub) => arg(0)?.plus(arg(1)?),
            Form::Binary(Binary::Mul) => arg(0)?.times(arg(1)?),
            Form::Binary(Binary::Div) if term.0.args[1].0.kind == Kind::Scalar => arg(0)?,
            Form::Binary(Binary::Div) => arg(0)?.times(arg(1)?.transformed(Parity::Neither, false)),
            Form::Binary(f) => match (f, self.number(&term.0.args[1]), arg(0)?) {
                (Binary::Pow, Ok(power), base) if power >= 0.0 && power.fract() == 0.0 => {
                    let factors = if power > MAX_DEGREE as f64 {
                        MAX_DEGREE + (power % 2.0) as usize
                    } else {
                        power as usize
                    };
                    (0..factors).fold(Shape::CONSTANT, |product, _| product.times(base))
                }
                (_, _, first) => first.plus(arg(1)?).transformed(Parity::Neither, f != Binary::Pow),
            },
            Form::Unary(Unary::Sin | Unary::Tanh) => arg(0)?.transformed(Parity::Odd, false),
            Form::Unary(Unary::Cos) => arg(0)?.transformed(Parity::Even, false),
            Form::Unary(_) => arg(0)?.transformed(Parity::Neither, term.kink().is_some()),
            _ => self.mode_shape(matches!(term.0.form, Form::Variable(Variable::Dx))),
        };
        // A smooth function of s and t can be far narrower than its parts, as a moving bump is.
        let is_arithmetic = matches!(term.0.form, Form::Binary(Binary::Add | Binary::Sub | Binary::Mul));
        let is_moving = term.0.kind == Kind::Field && is_given(term) && !term.is_fixed();
        if is_moving && !is_arithmetic && !term.is_rough(&[Variable::Time]) {
            shape.extra = shape.extra.max(self.points_over_time(term, cuts).unwrap_or(0));
        }
        known.insert(term.id(), shape);
        Ok(shape)
    }

    fn data(&self, term: &Term, points: &[f64]) -> Result<Vec<f64>> {
        Ok(self
            .sample(term, Sites::Points(points))?
            .as_constant()
            .map_or_else(|| vec![0.0; points.len()], <[f64]>::to_vec))
    }

    /// The Gauss points that a fixed function needs on each piece between the cuts.
    fn points_for_data(&self, term: &Term, cuts: &[f64]) -> Result<usize> {
        let moments = |extra: usize| -> Result<[f64; 2]> {
            let grid = self.basis.gauss_grid(0, cuts, extra);
            let (values, tilt) = (self.data(term, grid.points())?, |s: f64| (s / self.basis.length()).exp());
            let terms = values.iter().zip(grid.weights()).zip(grid.points());
            Ok(terms.fold([0.0; 2], |[first, second], ((f, w), &s)| {
                [first + w * f * tilt(s), second + w * f * f * tilt(s)]
            }))
        };
        // Comparing with the finest grid, not the next, finds a narrow bump that coarse grids all miss.
        let most = (1024 / (cuts.len() + 1)).max(8);
        let [first, second] = moments(2 * most)?;
        for extra in (2..).map(|power| 1 << power).take_while(|&extra| extra < most) {
            let [coarse_first, coarse_second] = moments(extra)?;
            if (coarse_first - first).abs() <= 1e-8 * (second * self.basis.length()).sqrt()
                && (coarse_second - second).abs() <= 1e-8 * second
            {
                return Ok(extra);
            }
        }
        Ok(most)
    }

    /// The most that a function of `s` and `t` needs, at times spread over the horizon.
    fn points_over_time(&self, term: &Term, cuts: &[f64]) -> Result<usize> {
        let horizon = self.number(&Variable::Horizon.into())?;
        [0.0, 0.17, 0.38, 0.59, 0.83, 1.0].iter().try_fold(0, |most: usize, share| {
            let then = Scope::new(&self.basis)
                .with(Variable::Horizon, horizon)
                .with(Variable::Time, share * horizon);
            Ok(most.max(then.points_for_data(term, cuts)?))
        })
    }

    /// The points inside the interval where a fixed function in the term jumps or bends.
    fn cuts(&self, term: &Term) -> Result<Vec<f64>> {
        let length = self.basis.length();
        let mut cuts = Vec::new();
        for kink in term
            .parts()
            .iter()
            .filter(|part| part.0.kind == Kind::Field && part.is_fixed())
            .filter_map(|part| part.kink())
        {
            let scan = even_points(length, 8193);
            let is_up: Vec<_> = self.data(&kink, &scan)?.iter().map(|value| *value >= 0.0).collect();
            let changes: Vec<_> = (0..scan.len() - 1).filter(|&j| is_up[j] != is_up[j + 1]).collect();
            let (mut lows, mut width): (Vec<_>, _) = (changes.iter().map(|&j| scan[j]).collect(), scan[1]);
            while width > 1e-15 * length && !lows.is_empty() {
                width /= 2.0;
                let middles = self.data(&kink, &lows.iter().map(|low| low + width).collect::<Vec<_>>())?;
                for ((low, middle), &j) in lows.iter_mut().zip(middles).zip(&changes) {
                    *low += if (middle >= 0.0) == is_up[j] { width } else { 0.0 };
                }
            }
            cuts.extend(lows);
        }
        cuts.retain(|cut| (1e-12..1.0 - 1e-12).contains(&(cut / length)));
        cuts.sort_by(f64::total_cmp);
        cuts.dedup_by(|a, b| (*a - *b).abs() < 1e-12 * length);
        Ok(cuts)
    }
}
