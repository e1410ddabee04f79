//! Turns terms into graphs: the Galerkin projection of what the user wrote.

mod covariance;
mod galerkin;
mod quadrature;
mod weights;

use std::cell::RefCell;

use hilbert::{Basis, Family, Grid, Operator};
use rustc_hash::FxHashMap;

use crate::term::Form;
use crate::{Binary, Error, Expr, Kind, KindError, Result, Term, Variable};

/// A basis, and the graph that stands for each variable that terms may use.
///
/// Bind the coefficient variables, such as [`Variable::Xk`]; their fields follow.
pub struct Scope {
    basis: Basis,
    fineness: usize,
    bound: Vec<(Variable, Expr)>,
    /// Each entry keeps its term alive, so that no other takes its address.
    lowered: RefCell<FxHashMap<usize, (Term, Expr)>>,
    syntheses: RefCell<Vec<(Grid, bool, Operator)>>,
}

/// Where a field is sampled.
#[derive(Clone, Copy)]
enum Sites<'a> {
    Grid(&'a Grid),
    Points(&'a [f64]),
}

impl Sites<'_> {
    fn points(&self) -> &[f64] {
        match self {
            Self::Grid(grid) => grid.points(),
            Self::Points(points) => points,
        }
    }
}

impl Scope {
    /// [`finer`](Self::finer) goes no further than this.
    pub const MAX_FINENESS: usize = 4096;

    /// A scope in which only `modes`, `k` and `s` have a meaning.
    pub fn new(basis: &Basis) -> Self {
        let k: Vec<_> = (1..=basis.modes()).map(|k| k as f64).collect();
        let bound = vec![(Variable::Modes, (basis.modes() as f64).into()), (Variable::K, Expr::constant(&k))];
        Self { basis: *basis, fineness: 1, bound, lowered: RefCell::default(), syntheses: RefCell::default() }
    }

    /// The same scope with one more variable bound.
    pub fn with(mut self, variable: Variable, value: impl Into<Expr>) -> Self {
        self.bound.insert(0, (variable, value.into()));
        self.lowered.get_mut().clear();
        self
    }

    /// The same scope with about `fineness` times the points in every rule that is not exact.
    ///
    /// The rules for 1, 2, 4, … do not share their nodes, so the change from one to the next
    /// measures the error. [`Term::needs_quadrature`] tells whether a term has such a rule.
    pub fn finer(mut self, fineness: usize) -> Self {
        self.fineness = fineness.clamp(1, Self::MAX_FINENESS);
        self.lowered.get_mut().clear();
        self
    }

    fn variable(&self, variable: Variable) -> Result<Expr> {
        let source = match variable {
            Variable::X | Variable::Dx => Variable::Xk,
            Variable::V => Variable::Vk,
            Variable::W => Variable::Wk,
            other => other,
        };
        match self.bound.iter().find(|(name, _)| *name == source) {
            Some((_, value)) => Ok(value.clone()),
            None => Err(Error::Unbound { name: variable.name(), home: variable.home() }),
        }
    }

    /// The graph of a scalar term.
    pub fn scalar(&self, term: &Term) -> Result<Expr> {
        match term.kind()? {
            Kind::Scalar => self.lower(term),
            Kind::Field => Err(KindError::FieldForScalar.into()),
            Kind::Sequence => Err(KindError::SequenceForScalar.into()),
        }
    }

    /// The value of a scalar term that depends on nothing but constants.
    pub fn number(&self, term: &Term) -> Result<f64> {
        match self.scalar(term)?.as_constant() {
            Some(values) => Ok(values[0]),
            None => Err(Error::Varies),
        }
    }

    /// One number for each mode. A scalar is repeated.
    pub fn sequence(&self, term: &Term) -> Result<Expr> {
        if term.kind()? == Kind::Field {
            return Err(KindError::FieldForSequence.into());
        }
        let (values, modes) = (self.lower(term)?, self.basis.modes());
        if values.width() != modes && term.0.kind == Kind::Sequence {
            return Err(Error::Length { elements: values.width(), modes });
        }
        Ok(values.repeat(modes))
    }

    /// The coefficients of a state: a field is projected, a sequence is taken as it is, and a
    /// scalar is the constant function (in the Euclidean basis, every coordinate).
    pub fn state(&self, term: &Term) -> Result<Expr> {
        match (term.kind()?, self.basis.family()) {
            (Kind::Sequence, _) | (Kind::Scalar, Family::Euclidean) => self.sequence(term),
            _ => self.needs_domain().and_then(|()| self.project(term)),
        }
    }

    /// The values of a field at some points.
    pub fn values(&self, term: &Term, points: &[f64]) -> Result<Expr> {
        if term.kind()? == Kind::Sequence {
            return Err(KindError::SequenceForField.into());
        }
        self.sample(term, Sites::Points(points))
    }

    fn needs_domain(&self) -> Result<()> {
        match self.basis.family() {
            Family::Euclidean => Err(Error::NoDomain),
            _ => Ok(()),
        }
    }

    /// A scalar or a sequence.
    fn lower(&self, term: &Term) -> Result<Expr> {
        if let Some((_, known)) = self.lowered.borrow().get(&term.id()) {
            return Ok(known.clone());
        }
        let args = &term.0.args;
        let value = match &term.0.form {
            _ if let Some(listed) = term.0.listed => self.filled(term, listed.max(self.basis.modes()))?,
            Form::Unary(f) => self.lower(&args[0])?.unary(*f),
            Form::Binary(f) if args.iter().any(|arg| arg.0.listed.is_some()) => {
                self.with_list(*f, &args[0], &args[1])?
            }
            Form::Binary(f) => combine(*f, &self.lower(&args[0])?, &self.lower(&args[1])?)?,
            _ => self.lower_leaf(term)?,
        };
        self.lowered.borrow_mut().insert(term.id(), (term.clone(), value.clone()));
        Ok(value)
    }

    /// A term of lists and scalars, with each list filled up to `length` by zeros.
    fn filled(&self, term: &Term, length: usize) -> Result<Expr> {
        let arg = |index: usize| self.filled(&term.0.args[index], length);
        match &term.0.form {
            _ if term.0.listed.is_none() => self.lower(term),
            Form::Unary(f) => Ok(arg(0)?.unary(*f)),
            Form::Binary(f) => Ok(arg(0)?.binary(*f, &arg(1)?)),
            Form::Leading(values) if values.len() > length => Err(Error::Lengths(values.len(), length)),
            Form::Leading(values) if !values.is_empty() => Ok(Expr::constant(values).embed(0, length)),
            _ => Err(Error::EmptyList),
        }
    }

    /// f(a, b), where one is made of lists and takes the length of the other.
    #[inline(never)]
    fn with_list(&self, f: Binary, a: &Term, b: &Term) -> Result<Expr> {
        let (list, other) = if a.0.listed.is_some() { (a, b) } else { (b, a) };
        let (length, modes) = (self.lower(other)?.width(), self.basis.modes());
        // The one number that a map or an operator gives is a factor for a longer list.
        let is_factor = length == 1 && modes > 1 && list.0.listed > Some(1);
        let length = if is_factor { self.lower(list)?.width() } else { length };
        combine(f, &self.filled(a, length)?, &self.filled(b, length)?)
    }

    /// Kept apart so that the frames of [`lower`](Self::lower), which recurses deeply, stay small.
    #[inline(never)]
    fn lower_leaf(&self, term: &Term) -> Result<Expr> {
        let args = &term.0.args;
        let elements =
            || if args[0].0.kind == Kind::Scalar { self.sequence(&args[0]) } else { self.lower(&args[0]) };
        let coefficients = |length: Option<usize>| match length {
            _ if args[0].0.kind != Kind::Sequence => self.state(&args[0]),
            Some(length) => self.filled(&args[0], length),
            None => self.lower(&args[0]),
        };
        Ok(match &term.0.form {
            Form::Number(value) => (*value).into(),
            Form::Variable(variable) => self.variable(*variable)?,
            Form::List(values) if values.is_empty() => return Err(Error::EmptyList),
            Form::List(values) => Expr::constant(values),
            Form::Integral => self.needs_domain().and_then(|()| self.integrate(&args[0]))?,
            Form::At => {
                self.needs_domain().and_then(|()| self.values(&args[0], &[self.number(&args[1])?]))?
            }
            Form::Sum => elements()?.sum(),
            Form::Mean => elements().map(|values| values.sum() / values.width() as f64)?,
            Form::Element => {
                let (values, k) = (elements()?, self.number(&args[1])?);
                if k.fract() != 0.0 || !(1.0..=values.width() as f64).contains(&k) {
                    return Err(Error::Element { index: k, elements: values.width() });
                }
                values.select([k as usize - 1])
            }
            Form::Coefficients => self.state(&args[0])?,
            Form::Apply(operator) => match coefficients(Some(operator.columns()))? {
                x if x.width() == operator.columns() && operator.rows() > 0 => x.apply(operator),
                x => {
                    return Err(Error::Operator {
                        rows: operator.rows(),
                        columns: operator.columns(),
                        coefficients: x.width(),
                    });
                }
            },
            Form::Map(map) => coefficients(None)?.map(map.clone()),
            Form::Leading(_) | Form::Unary(_) | Form::Binary(_) | Form::Invalid(_) => {
                return term.kind().and_then(|_| self.lower(term));
            }
        })
    }

    /// The values of a field or a scalar at each site.
    fn sample(&self, term: &Term, sites: Sites) -> Result<Expr> {
        Ok(self.sample_shared(term, sites, &mut FxHashMap::default())?.repeat(sites.points().len()))
    }

    fn sample_shared(&self, term: &Term, sites: Sites, known: &mut FxHashMap<usize, Expr>) -> Result<Expr> {
        if let Some(values) = known.get(&term.id()) {
            return Ok(values.clone());
        }
        let args = &term.0.args;
        let values = match term.0.form {
            Form::Unary(f) if term.0.kind == Kind::Field => {
                self.sample_shared(&args[0], sites, known)?.unary(f)
            }
            Form::Binary(f) if term.0.kind == Kind::Field => combine(
                f,
                &self.sample_shared(&args[0], sites, known)?,
                &self.sample_shared(&args[1], sites, known)?,
            )?,
            Form::Variable(Variable::S) => Expr::constant(sites.points()),
            Form::Variable(field @ (Variable::X | Variable::Dx | Variable::V | Variable::W)) => {
                self.variable(field)?.apply(&self.synthesis(sites, field == Variable::Dx)?)
            }
            _ => self.lower(term)?,
        };
        known.insert(term.id(), values.clone());
        Ok(values)
    }

    /// One operator for each grid, so that a program transforms a state once.
    fn synthesis(&self, sites: Sites, derivative: bool) -> Result<Operator> {
        let grid = match sites {
            Sites::Points(points) if derivative => return Ok(self.basis.slopes_at(points)?),
            Sites::Points(points) => return Ok(self.basis.values_at(points)?),
            Sites::Grid(grid) => grid,
        };
        let mut known = self.syntheses.borrow_mut();
        if let Some((_, _, operator)) =
            known.iter().find(|entry| entry.0.points() == grid.points() && entry.1 == derivative)
        {
            return Ok(operator.clone());
        }
        let operator = self.basis.synthesis(grid, derivative)?;
        known.push((grid.clone(), derivative, operator.clone()));
        Ok(operator)
    }

    /// The coefficients of `x`, `v` or the noise.
    fn coefficients_of(&self, term: &Term) -> Option<Result<Expr>> {
        if let Form::Variable(field @ (Variable::X | Variable::V | Variable::W)) = term.0.form {
            Some(self.variable(field))
        } else {
            None
        }
    }
}

fn combine(f: Binary, a: &Expr, b: &Expr) -> Result<Expr> {
    if a.width() == b.width() || a.width().min(b.width()) == 1 {
        Ok(a.binary(f, b))
    } else {
        Err(Error::Lengths(a.width(), b.width()))
    }
}
