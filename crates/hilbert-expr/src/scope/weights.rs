//! The part of an integrand that depends on `s` alone, and the Gauss rules that resolve it along one axis.

use hilbert::{Axis, Block, Family, Grid, LANES, Row, block};
use rustc_hash::FxHashMap;

use super::Scope;
use crate::term::Form;
use crate::{Error, Expr, Function, Kind, Partition, Program, Result, Term};

/// The largest error of a partition, as a share of ∫|f|, with which an integrand is not refused.
const MAX_ERROR: f64 = 1e-6;

/// How closely one Gauss rule must repeat the integrals on the partition, as a share of their size.
const AGREEMENT: f64 = 1e-8;

/// On a rectangle or a box, an axis is searched along the lines with these shares of the next axis and
/// of the one after it. They are uneven, so that no symmetry puts them all on zeros.
const LINES: [[f64; 5]; 2] = [[0.09, 0.31, 0.52, 0.68, 0.94], [0.71, 0.11, 0.47, 0.92, 0.28]];

/// Functions of `s` that a rule must resolve: an integrand with something simple in place of the
/// state, and then its fixed parts.
pub(super) struct Weights {
    program: Program<1>,
    pub partition: Partition,
    /// How many of the last functions must also have their squares resolved. A square shows fine
    /// detail whose own integral is nearly 0.
    parts: usize,
    /// The points that every rule has beyond what the weights ask for.
    margin: usize,
}

/// A rule's integrals of one function. Each is tilted, so that no symmetry makes two rules agree.
#[derive(Clone, Copy, Default)]
struct Moments {
    plain: f64,
    absolute: f64,
    squared: f64,
}

impl Weights {
    /// Those of a field that is integrated, or projected on the basis.
    pub fn of_integrand(scope: &Scope, axis: usize, term: &Term, is_projected: bool) -> Result<Self> {
        let mut probe = Probe::new(scope, axis, StandIn::Constants);
        let whole = probe.of(term)?;
        let parts = probe.fixed_parts.iter().map(Expr::width).reduce(|a, b| a + b).unwrap_or(whole.width());
        let weights = probe.weights(&[&[whole], &probe.fixed_parts[..]].concat(), parts);
        if weights.partition.error <= MAX_ERROR {
            return Ok(weights);
        }
        // A singularity may yet be tamed, as that of x / s is where every mode is 0.
        let weights = Self::of_whole(scope, axis, term, is_projected)?;
        match weights.partition.error {
            ..=MAX_ERROR => Ok(weights),
            error => Err(Error::NotIntegrable { error, limit: MAX_ERROR }),
        }
    }

    /// Those of a field as a whole, at one simple state. A kernel is taken on its diagonal.
    pub fn of_whole(scope: &Scope, axis: usize, term: &Term, is_projected: bool) -> Result<Self> {
        let mut probe = Probe::new(scope, axis, StandIn::State);
        let whole =
            probe.of(term)? * if is_projected { probe.mode(probe.along().family(), 0) } else { 1.0.into() };
        Ok(probe.weights(std::slice::from_ref(&whole), whole.width()))
    }

    /// The ends of the range, with the switches between them.
    pub fn smooth_ends(&self) -> Vec<f64> {
        let Partition { switches, ends, .. } = &self.partition;
        [&ends[..1], switches, &ends[ends.len() - 1..]].concat()
    }

    /// The least of `counts` for which a Gauss rule of so many points between switches resolves them.
    pub fn points_between_switches(&self, mut counts: impl Iterator<Item = usize>) -> Option<usize> {
        let (truth, ends) = (self.moments(&self.partition.ends, 2 * Partition::POINTS), self.smooth_ends());
        let first_part = truth.len() - self.parts;
        let agree = |(index, (ours, truth)): (usize, (&Moments, &Moments))| {
            (ours.plain - truth.plain).abs() <= AGREEMENT * truth.absolute
                && (index < first_part || (ours.squared - truth.squared).abs() <= AGREEMENT * truth.squared)
        };
        counts
            .find(|&count| self.moments(&ends, count + self.margin).iter().zip(&truth).enumerate().all(agree))
    }

    fn moments(&self, ends: &[f64], count: usize) -> Vec<Moments> {
        let (grid, length, mut scratch) = (Grid::gauss(ends, |_| count), ends[ends.len() - 1], Block::new());
        let mut sums = vec![Moments::default(); self.program.output_rows()[0].len()];
        for (points, weights) in grid.points().chunks(LANES).zip(grid.weights().chunks(LANES)) {
            let tilted: Vec<_> = points.iter().zip(weights).map(|(s, w)| w * (s / length).exp()).collect();
            let mut row = [Row::<f64>::ZERO];
            block::pack(points, &mut row);
            for (sum, values) in sums.iter_mut().zip(self.program.run([&row], &mut scratch)[0]) {
                for (weight, value) in tilted.iter().zip(values.iter()) {
                    sum.plain += weight * value;
                    sum.absolute += weight * value.abs();
                    sum.squared += weight * value * value;
                }
            }
        }
        sums
    }
}

/// What takes the place of all that is not fixed.
#[derive(Clone, Copy, PartialEq)]
enum StandIn {
    /// A constant for each field of the state, and for each function of it that is not a polynomial.
    /// What is left is the same for every state.
    Constants,
    /// A smooth state that is 0 where every state is.
    State,
}

/// Turns a field into a function of `s` alone.
struct Probe<'a> {
    scope: &'a Scope,
    axis: usize,
    stand_in: StandIn,
    s: Expr,
    known: FxHashMap<usize, Expr>,
    /// The fixed fields that are arguments of something that is not fixed.
    fixed_parts: Vec<Expr>,
}

impl<'a> Probe<'a> {
    fn new(scope: &'a Scope, axis: usize, stand_in: StandIn) -> Self {
        Self {
            scope,
            axis,
            stand_in,
            s: Expr::input(1),
            known: FxHashMap::default(),
            fixed_parts: Vec::new(),
        }
    }

    fn along(&self) -> &Axis {
        &self.scope.basis.axes()[self.axis]
    }

    /// The coordinate along any axis, on each of the lines.
    fn coordinate(&self, axis: usize) -> Result<Expr> {
        let (length, axes) = (self.scope.basis.axis(axis)?.length(), self.scope.basis.axes().len());
        Ok(match (axis + axes - self.axis) % axes {
            0 => self.s.clone(),
            later => length * Expr::constant(&LINES[later - 1]),
        })
    }

    fn weights(&self, functions: &[Expr], parts: usize) -> Weights {
        let f = Function { inputs: [self.s.clone()], outputs: [Expr::concat(functions)] };
        Weights {
            parts,
            margin: self.along().gauss_points(0, 0.0, self.along().length()),
            program: f.compile(),
            partition: Partition::new(&f, [0.0, self.along().length()]),
        }
    }

    /// A number of its own for each `index`, from 0.5 to 1.5, so that stand-ins do not cancel.
    fn arbitrary(index: usize) -> Expr {
        (0.5 + (index as f64 + 0.3).sqrt().fract()).into()
    }

    /// What stands for a mode, or for its derivative.
    fn mode(&self, family: Family, order: usize) -> Expr {
        let share = &self.s / self.along().length();
        match (self.stand_in, family, order % 2) {
            (StandIn::State, Family::Sine, 0) | (StandIn::State, Family::Cosine, 1) => {
                &share * (1.0 - &share)
            }
            _ => 1.0.into(),
        }
    }

    fn of(&mut self, term: &Term) -> Result<Expr> {
        if let Some(known) = self.known.get(&term.id()) {
            return Ok(known.clone());
        }
        let mut args = Vec::new();
        let is_pointwise = matches!(term.0.form, Form::Unary(_) | Form::Binary(_));
        for arg in term.0.args.iter().filter(|_| term.0.kind == Kind::Field && is_pointwise) {
            args.push(self.of(arg)?);
        }
        let value = self.operation(term, &args)?;
        self.known.insert(term.id(), value.clone());
        Ok(value)
    }

    /// Kept apart so that the frames of [`of`](Self::of), which recurses deeply, stay small.
    #[inline(never)]
    fn operation(&mut self, term: &Term, args: &[Expr]) -> Result<Expr> {
        if !term.is_fixed() {
            let fixed = term.0.args.iter().zip(args).filter(|(arg, _)| arg.is_fixed_field());
            self.fixed_parts.extend(fixed.map(|(_, part)| part.clone()));
        }
        let arbitrary = Self::arbitrary(self.known.len());
        let is_kept = self.stand_in == StandIn::State || term.is_fixed() || term.is_polynomial_operation();
        Ok(match (&term.0.form, args) {
            _ if term.0.kind != Kind::Field => Some(self.scope.scalar(term)?)
                .filter(|value| value.as_constant().is_some())
                .unwrap_or(arbitrary),
            (Form::Variable(variable), _) if let Some(axis) = variable.axis() => self.coordinate(axis)?,
            _ if let Some(orders) = term.orders() => {
                arbitrary * self.mode(self.scope.home(term).axis(self.axis)?.family(), orders[self.axis])
            }
            (Form::Unary(f), [a]) if is_kept => a.unary(*f),
            (Form::Binary(f), [a, b]) if is_kept => a.binary(*f, b),
            _ => arbitrary,
        })
    }
}
