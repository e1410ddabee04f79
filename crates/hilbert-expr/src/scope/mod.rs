//! Turns terms into graphs: the Galerkin projection of what the user wrote.

mod galerkin;
mod kernel;
mod quadrature;
mod sample;
mod weights;

use std::cell::RefCell;
use std::rc::Rc;

use hilbert::{Basis, Grid, Mesh};
use rustc_hash::FxHashMap;

use self::sample::Syntheses;
use crate::term::Form;
use crate::{Binary, Component, Error, Expr, Kind, KindError, Layout, Result, Term, Variable};

/// A basis, and the graph that stands for each variable that terms may use.
///
/// Bind the coefficient variables, such as [`Variable::Xk`]; their fields follow. A part of a term that
/// names components is read in their basis, and any other in the basis of what it meets.
pub struct Scope {
    basis: Basis,
    fineness: usize,
    guards_roots: bool,
    bound: Vec<(Variable, Expr)>,
    /// The part of a bound row that each component has.
    parts: Vec<(Variable, Component, Expr)>,
    /// Each entry keeps its term alive, so that no other takes its address.
    lowered: RefCell<FxHashMap<usize, (Term, Expr)>>,
    syntheses: Rc<Syntheses>,
}

impl Scope {
    /// [`finer`](Self::finer) goes no further than this.
    pub const MAX_FINENESS: usize = 4096;

    /// A scope in which only `modes`, `k` and `s` have a meaning.
    pub fn new(basis: &Basis) -> Self {
        let (lowered, syntheses) = Default::default();
        Self {
            basis: *basis,
            fineness: 1,
            guards_roots: false,
            bound: Vec::new(),
            parts: Vec::new(),
            lowered,
            syntheses,
        }
    }

    /// The same scope with a row of coefficients bound, and each component's part of it.
    pub fn with_components(mut self, variable: Variable, row: &Expr, layout: &Layout) -> Self {
        self.parts
            .extend(layout.iter().map(|(component, rows)| (variable, component.clone(), row.select(rows))));
        self.with(variable, row)
    }

    /// The same variables, in another basis.
    fn on(&self, basis: Basis) -> Self {
        let (bound, parts, syntheses) = (self.bound.clone(), self.parts.clone(), self.syntheses.clone());
        Self { basis, bound, parts, lowered: RefCell::default(), syntheses, ..*self }
    }

    /// The basis in which a field or a sequence is read: that of the components that it names. Of
    /// several it is this scope's if that is among them, and else the first.
    fn home(&self, term: &Term) -> Basis {
        term.0.homes.first().filter(|_| !term.0.homes.contains(&self.basis)).copied().unwrap_or(self.basis)
    }

    /// What `read` gives in the scope of a basis.
    fn within<T>(&self, basis: Basis, read: impl FnOnce(&Self) -> T) -> T {
        if basis == self.basis { read(self) } else { read(&self.on(basis)) }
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

    /// The same scope, in which a root or a fractional power of a negative number is 0.
    pub fn with_guarded_roots(mut self) -> Self {
        self.guards_roots = true;
        self.lowered.get_mut().clear();
        self
    }

    /// The value of a term's first argument, as its operation reads it.
    fn guarded(&self, term: &Term, argument: Expr) -> Expr {
        if self.guards_roots && term.is_root() { argument.max(0.0) } else { argument }
    }

    fn variable(&self, variable: Variable) -> Result<Expr> {
        let source = match variable {
            Variable::X | Variable::Dx => Variable::Xk,
            Variable::V => Variable::Vk,
            Variable::W => Variable::Wk,
            other => other,
        };
        let unbound = |home| Err(Error::Unbound { name: variable.name(), home });
        if source != variable && self.parts.iter().any(|part| part.0 == Variable::Xk) {
            return unbound("this is a system, so name one of its components");
        }
        if let Some((_, value)) = self.bound.iter().find(|(name, _)| *name == source) {
            return Ok(value.clone());
        }
        Ok(Expr::constant(&match variable {
            Variable::Modes => vec![self.basis.modes() as f64],
            Variable::K => (1..=self.basis.modes()).map(|k| k as f64).collect(),
            Variable::K1 => self.basis.indices(0)?,
            Variable::K2 => self.basis.indices(1)?,
            Variable::K3 => self.basis.indices(2)?,
            Variable::Wavenumber => self.basis.wavenumbers()?,
            _ => return unbound(variable.home()),
        }))
    }

    fn part(&self, variable: Variable, component: &Component) -> Result<Expr> {
        if self.variable(variable).is_err() {
            let name = match variable {
                Variable::Xk => "a component",
                Variable::Wk => "w",
                Variable::Control => variable.name(),
                _ => "z",
            };
            return Err(Error::Unbound { name, home: variable.home() });
        }
        let found = self.parts.iter().find(|part| part.0 == variable && part.1 == *component);
        found.map(|part| part.2.clone()).ok_or_else(|| Error::NoComponent(component.name.clone()))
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
        match (term.kind()?, self.basis.is_euclidean()) {
            (Kind::Sequence, _) | (Kind::Scalar, true) => self.sequence(term),
            _ => self.needs_domain().and_then(|()| self.project(term)),
        }
    }

    /// The coefficients of a state for each of these components, end to end. A sequence is the whole
    /// row, and a field or a scalar is the state of every component.
    pub fn row(&self, term: &Term, layout: &Layout) -> Result<Expr> {
        if term.kind()? != Kind::Sequence {
            return self
                .lower(&Term::stack(layout.iter().map(|(component, _)| (component.clone(), term.clone()))));
        }
        match self.filled(term, layout.dimension())? {
            row if row.width() == layout.dimension() => Ok(row),
            row => Err(Error::Length { elements: row.width(), modes: layout.dimension() }),
        }
    }

    /// The graph of a scalar, or of a sequence of any length.
    pub fn elements(&self, term: &Term) -> Result<Expr> {
        if term.kind()? == Kind::Field {
            return Err(KindError::FieldForSequence.into());
        }
        self.within(self.home(term), |scope| scope.lower(term))
    }

    fn needs_domain(&self) -> Result<()> {
        if self.basis.is_euclidean() { Err(Error::NoDomain) } else { Ok(()) }
    }

    /// A scalar or a sequence.
    fn lower(&self, term: &Term) -> Result<Expr> {
        if let Some((_, known)) = self.lowered.borrow().get(&term.id()) {
            return Ok(known.clone());
        }
        let args = &term.0.args;
        let value = match &term.0.form {
            _ if let Some(listed) = term.0.listed => self.filled(term, listed.max(self.basis.modes()))?,
            Form::Unary(f) => self.guarded(term, self.lower(&args[0])?).unary(*f),
            Form::Binary(f) if args.iter().any(|arg| arg.0.listed.is_some()) => {
                self.with_list(*f, &args[0], &args[1])?
            }
            Form::Binary(f) => {
                combine(*f, &self.guarded(term, self.lower(&args[0])?), &self.lower(&args[1])?)?
            }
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
            Form::Entries if term.0.args.len() > length => Err(Error::Lengths(term.0.args.len(), length)),
            Form::Entries => {
                let entries = term.0.args.iter().map(|entry| self.lower(entry));
                Ok(Expr::concat(&entries.collect::<Result<Vec<_>>>()?).embed(0, length))
            }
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
        let operand = match term.0.form {
            Form::Stack(_) => None,
            Form::Kernel => args.last(),
            _ => args.first(),
        };
        if let Some(home) = operand.map(|operand| self.home(operand)).filter(|home| *home != self.basis) {
            return self.on(home).lower(term);
        }
        let elements = || match args[0].0.kind {
            Kind::Scalar if !args[0].names_a_number() => self.sequence(&args[0]),
            _ => self.lower(&args[0]),
        };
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
            Form::At => self.needs_domain().and_then(|()| self.at(&args[0], &args[1..]))?,
            Form::Largest if args[0].0.kind == Kind::Field => self
                .needs_domain()
                .and_then(|()| self.sample(&args[0], &self.mesh_to_search(&args[0])?))?
                .largest(),
            Form::Largest => self.lower(&args[0])?.largest(),
            Form::Part(variable, component) => self.part(*variable, component)?,
            Form::Stack(components) => self.stack(components, args)?,
            Form::Kernel => self.state(&args[1])?.apply(&self.integral_operator(&args[0])?),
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
            Form::Series(_) | Form::Slope(_) | Form::Measured(_) => {
                return Err(KindError::FieldForScalar.into());
            }
            Form::Leading(_) | Form::Entries | Form::Unary(_) | Form::Binary(_) | Form::Invalid(_) => {
                return term.kind().and_then(|_| self.lower(term));
            }
        })
    }

    fn at(&self, term: &Term, position: &[Term]) -> Result<Expr> {
        let (found, axes) = (position.len(), self.basis.axes().len());
        if found != axes {
            return Err(Error::Position { found, axes });
        }
        let grids = position.iter().map(|place| Ok(Grid::from_pairs([(self.number(place)?, 1.0)])));
        self.sample(term, &Mesh::new(grids.collect::<Result<Vec<_>>>()?)?)
    }

    fn stack(&self, components: &[Component], states: &[Term]) -> Result<Expr> {
        let own = |(component, state): (&Component, &Term)| {
            let within =
                |source| Error::InComponent { name: component.name.clone(), source: Box::new(source) };
            self.within(component.basis, |scope| scope.state(state)).map_err(within)
        };
        Ok(Expr::concat(&components.iter().zip(states).map(own).collect::<Result<Vec<_>>>()?))
    }
}

fn combine(f: Binary, a: &Expr, b: &Expr) -> Result<Expr> {
    if a.width() == b.width() || a.width().min(b.width()) == 1 {
        Ok(a.binary(f, b))
    } else {
        Err(Error::Lengths(a.width(), b.width()))
    }
}
