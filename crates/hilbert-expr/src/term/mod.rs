//! Typed terms: what a closure records and a formula parses to.

mod calculus;
mod component;
mod degree;
mod measured;
mod parse;
mod parts;
mod stored;
mod variable;

use std::sync::Arc;

use hilbert::{Basis, Operator, Orders};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use component::{Component, Layout};
pub(crate) use degree::MAX_DEGREE;
pub use parse::{FUNCTIONS, closest, names_in, parse};
pub use variable::{Kind, Variable};

use crate::pointwise::arithmetic;
use crate::{Binary, BlockMap, Error, KindError, Result, Unary};

/// The longest chain of operations in a term.
pub const MAX_DEPTH: usize = 600;

/// The most operations in a term, with every shared part counted each time it is used.
pub const MAX_SIZE: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    Number(f64),
    Variable(Variable),
    /// The leading elements of a sequence whose others are 0.
    Leading(Vec<f64>),
    /// A sequence of just these elements, which is what a list is in terms saved by version 0.1.
    List(Vec<f64>),
    /// The same as `Leading`, with scalar terms as the elements.
    Entries,
    Unary(Unary),
    Binary(Binary),
    Integral,
    At,
    Sum,
    Mean,
    Element,
    Coefficients,
    Apply(Operator),
    /// The largest element of a sequence, or value of a field.
    Largest,
    /// A derivative of the field whose coefficients are a sequence.
    Series(Orders),
    /// The derivative along an axis of a field that may jump.
    Slope(usize),
    /// The field that joins a sequence of values by straight lines. For each axis it has their
    /// places, as shares of the length.
    Measured(Arc<[Vec<f64>]>),
    /// The coefficients of the image of a field or sequence under a kernel.
    Kernel,
    /// One component's part of a row: of `xk`, `wk` or `zk`.
    Part(Variable, Arc<Component>),
    /// The coefficients of one state for each component, end to end.
    Stack(Arc<[Component]>),
    #[serde(skip)]
    Map(Arc<dyn BlockMap>),
    #[serde(skip)]
    Invalid(Error),
}

#[derive(Debug)]
pub(crate) struct Node {
    pub form: Form,
    pub args: Vec<Term>,
    pub kind: Kind,
    /// If it is made of lists and scalars alone, and so can have any length: its longest list.
    pub listed: Option<usize>,
    /// The bases of the components that it names, outside of any scalar.
    pub homes: Vec<Basis>,
    /// One bit for each axis whose coordinate it reads, outside of any scalar.
    pub axes: u8,
    /// Whether it is a field that no search along one axis can resolve: it has a series or measured
    /// values in it, or a kink that runs across the axes.
    pub is_sampled: bool,
    /// One bit for each [`Variable`] under this node.
    variables: u32,
    depth: usize,
    size: usize,
}

/// A scalar, a field or a sequence, in terms of time, the state and the other [`Variable`]s.
///
/// Terms have the usual arithmetic. A combination without meaning, such as a field plus a
/// sequence, gives a term that holds the error; whatever takes the term then reports it.
#[derive(Clone, Debug)]
pub struct Term(pub(crate) Arc<Node>);

arithmetic!(Term);

impl From<f64> for Term {
    fn from(value: f64) -> Self {
        Self::new(Form::Number(value), &[])
    }
}

impl From<Variable> for Term {
    fn from(variable: Variable) -> Self {
        Self::new(Form::Variable(variable), &[])
    }
}

impl Form {
    fn listed(&self, args: &[&Term]) -> Option<usize> {
        match self {
            Self::Leading(values) => Some(values.len()),
            Self::Entries => Some(args.len()),
            Self::Unary(_) | Self::Binary(_) => {
                let lengths = args.iter().filter(|arg| arg.0.kind != Kind::Scalar).map(|arg| arg.0.listed);
                lengths.reduce(|a, b| Some(a?.max(b?)))?
            }
            _ => None,
        }
    }

    fn homes(&self, args: &[&Term]) -> Vec<Basis> {
        let mut homes = Vec::new();
        match self {
            Self::Part(_, component) => homes.push(component.basis),
            Self::Stack(_) => {}
            _ => args.iter().flat_map(|arg| &arg.0.homes).for_each(|home| {
                if !homes.contains(home) {
                    homes.push(*home);
                }
            }),
        }
        homes
    }

    fn variables(&self, args: &[&Term]) -> u32 {
        let below = args.iter().fold(0, |bits, arg| bits | arg.0.variables);
        match self {
            Self::Variable(variable) | Self::Part(variable, _) => variable.bit(),
            Self::Kernel => below & !Variable::R.bit(),
            Self::Series(_) | Self::Measured(_) => below | Variable::S.bit(),
            _ => below,
        }
    }

    pub fn is_kinked(&self) -> bool {
        matches!(self, Self::Unary(Unary::Abs | Unary::Step) | Self::Binary(Binary::Max | Binary::Min))
    }

    fn kind(&self, args: &[&Term]) -> Result<Kind> {
        use Kind::{Field, Scalar, Sequence};
        let kinds: Vec<_> = args.iter().map(|arg| arg.0.kind).collect();
        let are_scalars = |kinds: &[Kind]| !kinds.is_empty() && kinds.iter().all(|&kind| kind == Scalar);
        Ok(match (self, &kinds[..]) {
            (Self::Invalid(error), _) => return Err(error.clone()),
            (Self::Number(value), []) if !value.is_finite() => {
                return Err(Error::NotFinite(*value));
            }
            (Self::Variable(variable), []) => variable.kind(),
            (Self::Unary(_), &[kind]) | (Self::Binary(_), &[kind, Scalar] | &[Scalar, kind]) => kind,
            (Self::Binary(_), &[a, b]) if a == b => a,
            (Self::Number(_), [])
            | (Self::Integral, [Field | Scalar])
            | (Self::Sum | Self::Mean, [Sequence | Scalar]) => Scalar,
            (Self::At, [Field | Scalar, position @ ..]) if are_scalars(position) => Scalar,
            (Self::Element, [Sequence, Scalar]) | (Self::Largest, [_]) => Scalar,
            (Self::Entries, entries) if are_scalars(entries) => Sequence,
            (Self::Entries, _) => return Err(KindError::Entry.into()),
            (Self::Series(orders), _) if orders.iter().any(|&order| order > MAX_DEPTH) => {
                return Err(Error::TooDeep(MAX_DEPTH));
            }
            (Self::Series(_), [Sequence | Scalar]) | (Self::Slope(0..3), [Field]) => Field,
            (Self::Series(_), [_]) => return Err(KindError::FieldForSequence.into()),
            (Self::Measured(places), [Sequence]) if measured::are_sound(places) => Field,
            (Self::Measured(_), _) => return Err(Error::Measured),
            (Self::Part(Variable::Xk | Variable::Wk | Variable::Zk | Variable::Control, _), []) => Sequence,
            (Self::Kernel, [Field | Scalar, _]) => Sequence,
            (Self::Stack(components), states) if components.len() == states.len() => Sequence,
            (Self::Leading(_) | Self::List(_), [])
            | (Self::Coefficients | Self::Apply(_) | Self::Map(_), [_]) => Sequence,
            (Self::Binary(_), [_, _]) => return Err(KindError::FieldWithSequence.into()),
            (Self::Integral, [_]) => return Err(KindError::IntegralOfSequence.into()),
            (Self::Sum | Self::Mean, [_]) => return Err(KindError::SumOfField.into()),
            (Self::At, _) => return Err(KindError::At.into()),
            (Self::Element, _) => return Err(KindError::Element.into()),
            _ => return Err(Error::Arguments(args.len())),
        })
    }
}

impl Term {
    pub(crate) fn new(form: Form, args: &[&Self]) -> Self {
        if let Some(&invalid) = args.iter().find(|arg| arg.kind().is_err()) {
            return invalid.clone();
        }
        let depth = 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0);
        let size = 1 + args.iter().map(|arg| arg.0.size).sum::<usize>();
        let kind = match form.kind(args) {
            Ok(_) if depth > MAX_DEPTH => Err(Error::TooDeep(MAX_DEPTH)),
            Ok(_) if size > MAX_SIZE => Err(Error::TooLarge(MAX_SIZE)),
            kind => kind,
        };
        Self(Arc::new(match kind {
            Ok(kind) => {
                let own = if let Form::Variable(variable) = form { variable.axis() } else { None };
                let axes = args.iter().fold(own.map_or(0, |axis| 1 << axis), |bits, arg| bits | arg.0.axes);
                let is_sampled = matches!(form, Form::Series(_) | Form::Measured(_) | Form::Slope(_))
                    || (form.is_kinked() && axes.count_ones() > 1)
                    || args.iter().any(|arg| arg.0.is_sampled);
                Node {
                    listed: form.listed(args),
                    homes: if kind == Kind::Scalar { Vec::new() } else { form.homes(args) },
                    axes: if kind == Kind::Field { axes } else { 0 },
                    is_sampled: is_sampled && kind == Kind::Field,
                    variables: form.variables(args),
                    form,
                    args: args.iter().map(|&arg| arg.clone()).collect(),
                    kind,
                    depth,
                    size,
                }
            }
            Err(error) => Node {
                form: Form::Invalid(error),
                args: vec![],
                kind: Kind::Scalar,
                listed: None,
                homes: Vec::new(),
                axes: 0,
                is_sampled: false,
                variables: 0,
                depth: 1,
                size: 1,
            },
        }))
    }

    /// The time.
    pub fn t() -> Self {
        Variable::Time.into()
    }

    /// The point of the interval, as a field.
    pub fn s() -> Self {
        Variable::S.into()
    }

    /// The coordinates `s1`, `s2` and `s3` of the point, as fields.
    pub fn point() -> [Self; 3] {
        Variable::POINT.map(Self::from)
    }

    /// The square roots of the eigenvalues of −Δ, as a sequence.
    pub fn wavenumber() -> Self {
        Variable::Wavenumber.into()
    }

    pub(crate) fn invalid(error: impl Into<Error>) -> Self {
        Self::new(Form::Invalid(error.into()), &[])
    }

    /// The mode, counted from 1, as a sequence.
    pub fn k() -> Self {
        Variable::K.into()
    }

    /// The state: a field, or the sequence of its coordinates in the Euclidean basis.
    pub fn state(basis: &Basis) -> Self {
        if basis.is_euclidean() { Variable::Xk } else { Variable::X }.into()
    }

    /// The sequence with these leading elements, such as the coefficients of a known function.
    ///
    /// Zeros fill it up to the length of the sequence or operator that it meets, or else to the modes.
    pub fn list(values: &[f64]) -> Self {
        Self::new(Form::Leading(values.to_vec()), &[])
    }

    /// A [list](Self::list) whose elements are any scalar terms.
    pub fn entries(elements: &[Self]) -> Self {
        match elements.iter().map(Self::as_number).collect::<Option<Vec<_>>>() {
            Some(numbers) => Self::list(&numbers),
            None => Self::new(Form::Entries, &Vec::from_iter(elements)),
        }
    }

    /// The sum of any number of terms. It is added in pairs, so that it stays shallow.
    pub fn total(terms: &[Self]) -> Self {
        match terms {
            [] => 0.0.into(),
            [only] => only.clone(),
            _ => Self::total(&terms[..terms.len() / 2]) + Self::total(&terms[terms.len() / 2..]),
        }
    }

    /// Its kind, or the error that it holds.
    pub fn kind(&self) -> Result<Kind> {
        if let Form::Invalid(error) = &self.0.form { Err(error.clone()) } else { Ok(self.0.kind) }
    }

    /// Whether any of these variables occurs in it.
    pub fn uses(&self, variables: &[Variable]) -> bool {
        variables.iter().any(|variable| self.0.variables & variable.bit() != 0)
    }

    /// Whether no other variables occur in it, apart from `T` and `modes`.
    pub fn uses_only(&self, variables: &[Variable]) -> bool {
        variables
            .iter()
            .chain(&[Variable::Horizon, Variable::Modes])
            .fold(self.0.variables, |bits, variable| bits & !variable.bit())
            == 0
    }

    /// Whether it can jump or bend as these variables change.
    pub fn is_rough(&self, variables: &[Variable]) -> bool {
        let bends = |part: &Self| part.0.form.is_kinked() || matches!(part.0.form, Form::Largest);
        self.parts().iter().any(|part| bends(part) && part.uses(variables))
    }

    /// Whether it calls a [`BlockMap`], whose code no analysis of the term can see into.
    pub fn is_opaque(&self) -> bool {
        self.parts().iter().any(|part| matches!(part.0.form, Form::Map(_)))
    }

    /// The integrals, sums, maxima and point values through which it reads time and the state alone.
    pub fn reductions(&self) -> Vec<Self> {
        let allowed = [Variable::STATE, &[Variable::Time, Variable::S, Variable::K]].concat();
        let reduces = |part: &Self| {
            matches!(part.0.form, Form::Integral | Form::Sum | Form::Mean | Form::At | Form::Largest)
        };
        self.parts()
            .into_iter()
            .filter(|part| reduces(part) && part.uses(Variable::STATE) && part.uses_only(&allowed))
            .cloned()
            .collect()
    }

    /// What it is the [`largest`](Self::largest) of, if it is that.
    pub fn largest_of(&self) -> Option<&Self> {
        self.0.args.first().filter(|_| matches!(self.0.form, Form::Largest))
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// Every distinct part, each after its arguments.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        self.parts_under(|_| true)
    }

    /// The same, with the arguments of only those parts that are `open`.
    pub(crate) fn parts_under(&self, open: impl Fn(&Self) -> bool) -> Vec<&Self> {
        type Found<'a> = (FxHashSet<usize>, Vec<&'a Term>);
        fn visit<'a>(term: &'a Term, open: &dyn Fn(&Term) -> bool, found: &mut Found<'a>) {
            if found.0.insert(term.id()) {
                term.0.args.iter().filter(|_| open(term)).for_each(|arg| visit(arg, open, found));
                found.1.push(term);
            }
        }
        let mut found = Found::default();
        visit(self, &open, &mut found);
        found.1
    }

    /// The same term, with what `replacement` gives in place of each variable.
    pub fn substituted(&self, replacement: impl Fn(Variable) -> Option<Self>) -> Self {
        let mut new = FxHashMap::<usize, Self>::default();
        for part in self.parts() {
            let args: Vec<_> = part.0.args.iter().map(|arg| &new[&arg.id()]).collect();
            let rebuilt = match part.0.form {
                Form::Variable(variable) => replacement(variable),
                _ if args.iter().zip(&part.0.args).all(|(new, old)| new.id() == old.id()) => None,
                _ => Some(Self::new(part.0.form.clone(), &args)),
            };
            new.insert(part.id(), rebuilt.unwrap_or_else(|| part.clone()));
        }
        new[&self.id()].clone()
    }

    /// A function of it, point by point.
    pub fn unary(&self, f: Unary) -> Self {
        Self::new(Form::Unary(f), &[self])
    }

    /// A function of it and `other`, point by point. A scalar combines with any kind.
    pub fn binary(&self, f: Binary, other: &Self) -> Self {
        Self::new(Form::Binary(f), &[self, other])
    }

    /// The integral of a field over its domain.
    pub fn integral(&self) -> Self {
        Self::new(Form::Integral, &[self])
    }

    /// The value of a field at a fixed point.
    pub fn at(&self, point: impl Into<Self>) -> Self {
        Self::new(Form::At, &[self, &point.into()])
    }

    /// The value of a field at a fixed point of a rectangle or a box.
    pub fn at_point(&self, position: &[Self]) -> Self {
        Self::new(Form::At, &Vec::from_iter([self].into_iter().chain(position)))
    }

    /// The largest element of a sequence, or the largest value of a field.
    pub fn largest(&self) -> Self {
        Self::new(Form::Largest, &[self])
    }

    /// The smallest.
    pub fn smallest(&self) -> Self {
        -(-self).largest()
    }

    /// The sum of a sequence.
    pub fn sum(&self) -> Self {
        Self::new(Form::Sum, &[self])
    }

    /// The mean of a sequence.
    pub fn mean(&self) -> Self {
        Self::new(Form::Mean, &[self])
    }

    /// Element `k` of a sequence, counted from 1.
    pub fn element(&self, k: impl Into<Self>) -> Self {
        Self::new(Form::Element, &[self, &k.into()])
    }

    /// The squared norm: ∫f² of a field, or Σa² of a sequence.
    pub fn norm_squared(&self) -> Self {
        match self.0.kind {
            Kind::Scalar => self.powi(2),
            Kind::Field => self.powi(2).integral(),
            Kind::Sequence => self.powi(2).sum(),
        }
    }

    /// The sequence of coefficients of its projection on the basis.
    pub fn coefficients(&self) -> Self {
        Self::new(Form::Coefficients, &[self])
    }

    /// The field whose coefficients are this sequence. A field stays as it is.
    pub fn field(&self) -> Self {
        if self.0.kind == Kind::Field { self.clone() } else { Self::new(Form::Series([0; 3]), &[self]) }
    }

    /// A matrix, as a term that can only be [applied](Self::applied_to).
    pub fn matrix(operator: &Operator) -> Self {
        Self::from(Variable::Operand).apply(operator)
    }

    /// This [matrix](Self::matrix), or this kernel in `s` and `r`, applied to a sequence or a field.
    ///
    /// Both act on the coefficients, a kernel by its Galerkin matrix. A field gives a field, unless
    /// the matrix is not square.
    pub fn applied_to(&self, value: &Self) -> Self {
        let (image, is_square) = match (&self.0.form, &self.0.args[..]) {
            (Form::Apply(operator), [operand])
                if matches!(operand.0.form, Form::Variable(Variable::Operand)) =>
            {
                (value.apply(operator), operator.rows() == operator.columns())
            }
            (Form::Invalid(_), _) => return self.clone(),
            _ if self.0.kind == Kind::Sequence => return Self::invalid(KindError::Apply),
            _ => (Self::new(Form::Kernel, &[self, value]), true),
        };
        if is_square && value.0.kind != Kind::Sequence { image.field() } else { image }
    }

    /// The image of its coefficients under a linear operator.
    pub fn apply(&self, operator: &Operator) -> Self {
        Self::new(Form::Apply(operator.clone()), &[self])
    }

    /// The image of its coefficients under a map given by code.
    pub fn map(&self, map: impl BlockMap + 'static) -> Self {
        Self::new(Form::Map(Arc::new(map)), &[self])
    }
}
