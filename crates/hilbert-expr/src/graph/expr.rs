//! Nodes, and the simplifications made while building them.

use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use hilbert::{Operator, Row};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::pointwise::arithmetic;
use crate::{Binary, Unary};

/// A map that a graph cannot express, given by code.
///
/// The default solver differentiates twice, and takes the second derivative of such a map by
/// central differences of [`pull_back`](Self::pull_back). A problem that uses one cannot be saved.
pub trait BlockMap: Debug + Send + Sync {
    /// The dimension of the image of a vector of dimension `input`.
    fn output(&self, input: usize) -> usize;
    /// Sets `out` to the image of each sample.
    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]);
    /// Sets `out` to the adjoint of the derivative at `x`, applied to `cotangent`.
    fn pull_back(&self, x: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]);
}

/// The graph of one point. Its arguments and its result hold each coordinate at all points in turn.
#[derive(Debug)]
pub struct Each {
    pub(super) points: usize,
    pub(super) inputs: Vec<Expr>,
    pub(super) output: Expr,
    /// Its program, whose type this layer does not know.
    pub(super) compiled: OnceLock<Box<dyn Any + Send + Sync>>,
    /// The derivative in each input, once it has been asked for. Sharing it lets programs share its results.
    pub(super) partials: Vec<OnceLock<Arc<Self>>>,
    /// Repeats a number at each point for every coordinate of that input.
    pub(super) spreads: Vec<OnceLock<Operator>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Input,
    Constant(Arc<[f64]>),
    Unary(Unary),
    /// An operand of width 1 is repeated to the width of the other.
    Binary(Binary),
    Linear(Operator),
    Sum,
    Repeat,
    /// The value of the first argument, with the derivative of the second.
    Surrogate,
    Custom(Arc<dyn BlockMap>),
    PullBack(Arc<dyn BlockMap>),
    Each(Arc<Each>),
}

pub(crate) struct Node {
    pub op: Op,
    pub args: Vec<Expr>,
    pub width: usize,
}

/// The gradient of a long sum is one chain of nodes, and dropping that by recursion would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut rest = std::mem::take(&mut self.args);
        while let Some(Expr(node)) = rest.pop() {
            if let Some(mut node) = Arc::into_inner(node) {
                rest.append(&mut node.args);
            }
        }
    }
}

/// A vector that depends on some inputs. Clones are cheap and share their nodes.
#[derive(Clone)]
pub struct Expr(pub(crate) Arc<Node>);

arithmetic!(Expr);

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self::constant(&[value])
    }
}

impl Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Expr({:?}, width {})", self.0.op, self.width())
    }
}

impl Expr {
    pub(crate) fn node(op: Op, args: &[&Self], width: usize) -> Self {
        Self(Arc::new(Node { op, args: args.iter().map(|&arg| arg.clone()).collect(), width }))
    }

    /// A new input, distinct from all others.
    pub fn input(width: usize) -> Self {
        Self::node(Op::Input, &[], width)
    }

    /// A constant vector.
    pub fn constant(values: &[f64]) -> Self {
        Self::node(Op::Constant(values.into()), &[], values.len())
    }

    /// The zero vector.
    pub fn zeros(width: usize) -> Self {
        Self::constant(&vec![0.0; width])
    }

    /// The dimension.
    pub fn width(&self) -> usize {
        self.0.width
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// The values, if it depends on no input.
    pub fn as_constant(&self) -> Option<&[f64]> {
        if let Op::Constant(values) = &self.0.op { Some(values) } else { None }
    }

    /// The value, if it is a constant with equal coordinates.
    fn as_uniform(&self) -> Option<f64> {
        self.as_constant().filter(|values| values.iter().all(|value| *value == values[0]))?.first().copied()
    }

    /// Whether it is the constant zero.
    pub fn is_zero(&self) -> bool {
        self.as_uniform() == Some(0.0)
    }

    /// Whether `input` is among the nodes that it is computed from.
    pub fn depends_on(&self, input: &Self) -> bool {
        ordered(std::slice::from_ref(self)).iter().any(|node| node.id() == input.id())
    }

    /// Whether each coordinate depends only on the same coordinate of `input`.
    pub fn is_pointwise_in(&self, input: &Self) -> bool {
        let mixes = |node: &Self| {
            matches!(node.0.op, Op::Linear(_) | Op::Sum | Op::Custom(_) | Op::PullBack(_) | Op::Each(_))
        };
        !ordered(std::slice::from_ref(self)).iter().any(|node| mixes(node) && node.depends_on(input))
    }

    /// A function of each coordinate.
    pub fn unary(&self, f: Unary) -> Self {
        if let Some(values) = self.as_constant() {
            return Self::constant(&values.iter().map(|&a| f.of(a)).collect::<Vec<_>>());
        }
        let stable = if f == Unary::Log { self.stable_log(8) } else { None };
        stable.unwrap_or_else(|| Self::node(Op::Unary(f), &[self], self.width()))
    }

    /// The logarithm of a positive combination of exponentials, in a form that cannot underflow.
    fn stable_log(&self, depth: usize) -> Option<Self> {
        let logs = || {
            Some((self.0.args[0].stable_log(depth.checked_sub(1)?)?, self.0.args[1].stable_log(depth - 1)?))
        };
        match &self.0.op {
            Op::Constant(values) if values.iter().all(|value| *value > 0.0) => Some(self.log()),
            Op::Unary(Unary::Exp) => Some(self.0.args[0].clone()),
            Op::Binary(Binary::Mul) => logs().map(|(a, b)| a + b),
            Op::Binary(Binary::Add) => logs().map(|(a, b)| {
                let smooth = &a + (&b - &a).unary(Unary::Softplus);
                (a.max(&b) + (-(a - b).abs()).unary(Unary::Softplus)).with_derivative_of(&smooth)
            }),
            _ => None,
        }
    }

    /// A function of matching coordinates. An operand of width 1 is repeated.
    pub fn binary(&self, f: Binary, other: &Self) -> Self {
        let width = self.width().max(other.width());
        assert!(
            [self, other].iter().all(|side| side.width() == 1 || side.width() == width),
            "{self:?} {f:?} {other:?}"
        );
        let [a, b] = [self, other].map(|side| match side.as_uniform() {
            Some(value) if side.width() > 1 => value.into(),
            _ if matches!(side.0.op, Op::Repeat) => side.0.args[0].clone(),
            _ => side.clone(),
        });
        a.simplified(f, &b)
            .unwrap_or_else(|| Self::node(Op::Binary(f), &[&a, &b], a.width().max(b.width())))
            .repeat(width)
    }

    fn simplified(&self, f: Binary, b: &Self) -> Option<Self> {
        use Binary::{Add, Div, Mul, Pow, Sub};
        Some(match (self.as_constant(), f, b.as_constant()) {
            (Some(a), _, Some(b)) => {
                let pairs = a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len()));
                Self::constant(&pairs.map(|(&a, &b)| f.of(a, b)).collect::<Vec<_>>())
            }
            (_, Add | Sub, Some([0.0])) | (_, Pow, Some([1.0])) => self.clone(),
            (Some([0.0]), Add, _) | (Some([1.0]), Mul, _) => b.clone(),
            (Some([0.0]), Mul | Div, _) => self.clone(),
            (_, Mul, Some(_)) => b * self,
            (_, Div, Some(_)) => 1.0 / b * self,
            // Constant factors stand first, so that they merge here.
            (Some(_), Mul, _) if matches!(b.0.op, Op::Binary(Mul)) && b.0.args[0].as_constant().is_some() => {
                self * &b.0.args[0] * &b.0.args[1]
            }
            (_, Pow, Some(&[exponent])) => self.power(exponent),
            (None, Add, None) => return self.sum_of_images(b),
            _ => return None,
        })
    }

    /// The operator and the vector, if this is a multiple of an image that is dear to compute.
    fn as_image(&self) -> Option<(&Operator, Self)> {
        match (&self.0.op, &self.0.args[..]) {
            (Op::Linear(operator), [x]) if !operator.is_sparse() => Some((operator, x.clone())),
            (Op::Binary(Binary::Mul), [factor, image]) if matches!(factor.as_constant(), Some([_])) => {
                image.as_image().map(|(operator, x)| (operator, factor * x))
            }
            _ => None,
        }
    }

    /// Ax + Ay as A(x + y), also at the end of a longer sum.
    fn sum_of_images(&self, other: &Self) -> Option<Self> {
        let (operator, y) = other.as_image()?;
        let joined = |term: &Self| {
            let (_, x) = term.as_image().filter(|(own, _)| own.identity_key() == operator.identity_key())?;
            Some((x + &y).apply(operator))
        };
        match (&self.0.op, &self.0.args[..]) {
            (Op::Binary(Binary::Add), [rest, last]) => Some(rest + joined(last)?),
            _ => joined(self),
        }
    }

    fn power(&self, exponent: f64) -> Self {
        match exponent {
            0.0 => 1.0.into(),
            0.5 => self.sqrt(),
            _ if exponent.fract() != 0.0 => (exponent * self.log()).exp(),
            ..0.0 => 1.0 / self.pow(-exponent),
            _ if exponent % 2.0 == 1.0 => self * self.pow(exponent - 1.0),
            _ => self.pow(exponent / 2.0).square(),
        }
    }

    /// The square of each coordinate.
    pub fn square(&self) -> Self {
        self * self
    }

    /// A scalar repeated to `width` coordinates, or else the vector itself.
    pub fn repeat(&self, width: usize) -> Self {
        assert!(self.width() == width || self.width() == 1);
        match self.as_constant() {
            _ if self.width() == width => self.clone(),
            Some(values) => Self::constant(&vec![values[0]; width]),
            None => Self::node(Op::Repeat, &[self], width),
        }
    }

    /// The sum of the coordinates.
    pub fn sum(&self) -> Self {
        match &self.0.op {
            _ if self.width() == 1 => self.clone(),
            Op::Constant(values) => values.iter().sum::<f64>().into(),
            Op::Repeat => self.width() as f64 * &self.0.args[0],
            _ => Self::node(Op::Sum, &[self], 1),
        }
    }

    /// The largest coordinate, by a tournament.
    pub fn largest(&self) -> Self {
        let (width, half) = (self.width(), self.width().div_ceil(2));
        if width == 1 {
            self.clone()
        } else {
            self.select(0..half).max(self.select(width - half..width)).largest()
        }
    }

    /// The inner product.
    pub fn dot(&self, other: &Self) -> Self {
        (self * other).sum()
    }

    /// The image under a linear operator.
    pub fn apply(&self, operator: &Operator) -> Self {
        assert_eq!(operator.columns(), self.width());
        if let Some(Ok(image)) = self.as_constant().map(|values| operator.apply(values)) {
            return Self::constant(&image);
        }
        // A choice of coordinates does not depend on what is added to the others.
        if let (Op::Binary(Binary::Add), [kept, added]) = (&self.0.op, &self.0.args[..])
            && let Op::Linear(embedding) = &added.0.op
            && kept.width() == added.width()
            && operator.annuls(embedding)
        {
            return kept.apply(operator);
        }
        match operator.as_diagonal() {
            Some(diagonal) => Self::constant(&diagonal) * self,
            None if operator.cost() == 0 => Self::zeros(operator.rows()),
            None => Self::node(Op::Linear(operator.clone()), &[self], operator.rows()),
        }
    }

    /// The coordinates with these indices.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let entries: Vec<_> = indices.into_iter().enumerate().map(|(i, j)| (i, j, 1.0)).collect();
        self.apply(
            &Operator::sparse(entries.len(), self.width(), entries).expect("indices are below the width"),
        )
    }

    /// This vector placed at `offset` among `width` zeros.
    pub fn embed(&self, offset: usize, width: usize) -> Self {
        let entries = (0..self.width()).map(|k| (offset + k, k, 1.0));
        self.apply(&Operator::sparse(width, self.width(), entries).expect("the vector fits"))
    }

    /// The vectors end to end.
    pub fn concat(parts: &[Self]) -> Self {
        let width = parts.iter().map(Self::width).sum();
        parts
            .iter()
            .fold((Self::zeros(width), 0), |(whole, offset), part| {
                (whole + part.embed(offset, width), offset + part.width())
            })
            .0
    }

    /// The same value, differentiated as if it were `other`.
    pub fn with_derivative_of(&self, other: &Self) -> Self {
        if self.as_constant().is_some() {
            self.clone()
        } else {
            Self::node(Op::Surrogate, &[self, other], self.width())
        }
    }

    /// The same value, which derivatives treat as a constant.
    pub fn frozen(&self) -> Self {
        self.with_derivative_of(&Self::from(0.0).repeat(self.width()))
    }

    /// The image under a map given by code.
    pub fn map(&self, map: Arc<dyn BlockMap>) -> Self {
        let width = map.output(self.width());
        Self::node(Op::Custom(map), &[self], width)
    }

    /// The same operation on other arguments.
    pub(crate) fn with_args(&self, args: &[&Self]) -> Self {
        match &self.0.op {
            _ if self.0.args.iter().zip(args).all(|(old, new)| old.id() == new.id()) => self.clone(),
            Op::Unary(f) => args[0].unary(*f),
            Op::Binary(f) => args[0].binary(*f, args[1]),
            Op::Linear(operator) => args[0].apply(operator),
            Op::Sum => args[0].sum(),
            Op::Repeat => args[0].repeat(self.width()),
            Op::Surrogate => args[0].with_derivative_of(args[1]),
            op => Self::node(op.clone(), args, self.width()),
        }
    }
}

/// Every node under `outputs`, each after its arguments.
pub(crate) fn ordered(outputs: &[Expr]) -> Vec<&Expr> {
    ordered_by(outputs, |node| &node.0.args)
}

/// As [`ordered`], following only the arguments that `args` gives.
pub(crate) fn ordered_by<'a>(outputs: &'a [Expr], args: impl Fn(&'a Expr) -> &'a [Expr]) -> Vec<&'a Expr> {
    let (mut order, mut seen) =
        (Vec::with_capacity(200), FxHashSet::with_capacity_and_hasher(200, FxBuildHasher));
    let mut stack: Vec<_> = outputs.iter().rev().map(|node| (node, false)).collect();
    while let Some((node, is_ready)) = stack.pop() {
        if is_ready {
            order.push(node);
        } else if seen.insert(node.id()) {
            stack.push((node, true));
            stack.extend(args(node).iter().rev().map(|arg| (arg, false)));
        }
    }
    order
}
