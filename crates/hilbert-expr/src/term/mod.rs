//! Typed terms: what a closure records and a formula parses to.

mod degree;
mod parse;
mod parts;
mod stored;
mod variable;

use std::sync::Arc;

use hilbert::{Basis, Family, Operator};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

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
    Unary(Unary),
    Binary(Binary),
    Integral,
    At,
    Sum,
    Mean,
    Element,
    Coefficients,
    Apply(Operator),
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
            Self::Unary(_) | Self::Binary(_) => {
                let lengths = args.iter().filter(|arg| arg.0.kind != Kind::Scalar).map(|arg| arg.0.listed);
                lengths.reduce(|a, b| Some(a?.max(b?)))?
            }
            _ => None,
        }
    }

    fn kind(&self, args: &[&Term]) -> Result<Kind> {
        use Kind::{Field, Scalar, Sequence};
        let kinds: Vec<_> = args.iter().map(|arg| arg.0.kind).collect();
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
            (Self::At, [Field | Scalar, Scalar]) | (Self::Element, [Sequence, Scalar]) => Scalar,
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
        let own = if let Form::Variable(variable) = form { variable.bit() } else { 0 };
        let kind = match form.kind(args) {
            Ok(_) if depth > MAX_DEPTH => Err(Error::TooDeep(MAX_DEPTH)),
            Ok(_) if size > MAX_SIZE => Err(Error::TooLarge(MAX_SIZE)),
            kind => kind,
        };
        Self(Arc::new(match kind {
            Ok(kind) => {
                let variables = args.iter().fold(own, |bits, arg| bits | arg.0.variables);
                Node {
                    listed: form.listed(args),
                    form,
                    args: args.iter().map(|&arg| arg.clone()).collect(),
                    kind,
                    variables,
                    depth,
                    size,
                }
            }
            Err(error) => Node {
                form: Form::Invalid(error),
                args: vec![],
                kind: Kind::Scalar,
                listed: None,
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

    /// The mode, counted from 1, as a sequence.
    pub fn k() -> Self {
        Variable::K.into()
    }

    /// The state: a field, or the sequence of its coordinates in the Euclidean basis.
    pub fn state(basis: &Basis) -> Self {
        if basis.family() == Family::Euclidean { Variable::Xk } else { Variable::X }.into()
    }

    /// The sequence with these leading elements, such as the coefficients of a known function.
    ///
    /// Zeros fill it up to the length of the sequence or operator that it meets, or else to the modes.
    pub fn list(values: &[f64]) -> Self {
        Self::new(Form::Leading(values.to_vec()), &[])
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
        self.parts().iter().any(|part| part.kink().is_some() && part.uses(variables))
    }

    /// Whether it calls a [`BlockMap`], whose code no analysis of the term can see into.
    pub fn is_opaque(&self) -> bool {
        self.parts().iter().any(|part| matches!(part.0.form, Form::Map(_)))
    }

    /// The term that changes sign where this operation jumps or bends.
    pub(crate) fn kink(&self) -> Option<Self> {
        match self.0.form {
            Form::Unary(Unary::Abs | Unary::Step) => Some(self.0.args[0].clone()),
            Form::Binary(Binary::Max | Binary::Min) => Some(&self.0.args[0] - &self.0.args[1]),
            _ => None,
        }
    }

    /// The integrals, sums and point values through which it reads time and the state alone.
    pub fn reductions(&self) -> Vec<Self> {
        let allowed = [Variable::STATE, &[Variable::Time, Variable::S, Variable::K]].concat();
        let reduces = |part: &Self| matches!(part.0.form, Form::Integral | Form::Sum | Form::Mean | Form::At);
        self.parts()
            .into_iter()
            .filter(|part| reduces(part) && part.uses(Variable::STATE) && part.uses_only(&allowed))
            .cloned()
            .collect()
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// Every distinct part, each after its arguments.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        fn visit<'a>(term: &'a Term, seen: &mut FxHashSet<usize>, parts: &mut Vec<&'a Term>) {
            if seen.insert(term.id()) {
                term.0.args.iter().for_each(|arg| visit(arg, seen, parts));
                parts.push(term);
            }
        }
        let mut parts = Vec::new();
        visit(self, &mut FxHashSet::default(), &mut parts);
        parts
    }

    /// A function of it, point by point.
    pub fn unary(&self, f: Unary) -> Self {
        Self::new(Form::Unary(f), &[self])
    }

    /// A function of it and `other`, point by point. A scalar combines with any kind.
    pub fn binary(&self, f: Binary, other: &Self) -> Self {
        Self::new(Form::Binary(f), &[self, other])
    }

    /// The integral of a field over the interval.
    pub fn integral(&self) -> Self {
        Self::new(Form::Integral, &[self])
    }

    /// The value of a field at a fixed point.
    pub fn at(&self, point: impl Into<Self>) -> Self {
        Self::new(Form::At, &[self, &point.into()])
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

    /// The derivative in `s` of the state.
    pub fn derivative(&self) -> Self {
        match self.0.form {
            Form::Variable(Variable::X) => Variable::Dx.into(),
            _ => Self::new(Form::Invalid(Error::Derivative), &[]),
        }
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
