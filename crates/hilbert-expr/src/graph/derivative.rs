//! Reverse-mode derivatives. A derivative is another graph, so it can be differentiated again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::{Expr, Op, ordered};
use crate::{Binary, Unary};

impl Expr {
    /// The gradient of this scalar with respect to an input.
    pub fn gradient(&self, input: &Self) -> Self {
        self.pull_back(&1.0.into(), input)
    }

    /// The adjoint of the derivative with respect to `input`, applied to `cotangent`.
    pub fn pull_back(&self, cotangent: &Self, input: &Self) -> Self {
        assert!(matches!(input.0.op, Op::Input) && cotangent.width() == self.width());
        let order = ordered(std::slice::from_ref(self));
        let mut active = FxHashSet::from_iter([input.id()]);
        for node in &order {
            if node.differentiated().any(|(_, arg)| active.contains(&arg.id())) {
                active.insert(node.id());
            }
        }
        let mut cotangents = FxHashMap::from_iter([(self.id(), cotangent.clone())]);
        for node in order.iter().rev() {
            let Some(above) = cotangents.get(&node.id()).cloned() else { continue };
            for (index, arg) in node.differentiated().filter(|(_, arg)| active.contains(&arg.id())) {
                let share = node.partial(index, &above);
                let share = if share.width() > arg.width() { share.sum() } else { share };
                cotangents.entry(arg.id()).and_modify(|total| *total = &*total + &share).or_insert(share);
            }
        }
        cotangents.remove(&input.id()).unwrap_or_else(|| Self::zeros(input.width()))
    }

    /// The derivative with respect to `input` along `tangent`.
    pub fn push_forward(&self, input: &Self, tangent: &Self) -> Self {
        // The pull-back is linear in its cotangent, so its own pull-back is the derivative.
        let cotangent = Self::input(self.width());
        self.pull_back(&cotangent, input).pull_back(tangent, &cotangent)
    }

    fn is_square(&self) -> bool {
        matches!(self.0.op, Op::Binary(Binary::Mul)) && self.0.args[0].id() == self.0.args[1].id()
    }

    /// The arguments that a derivative passes through.
    fn differentiated(&self) -> impl Iterator<Item = (usize, &Self)> {
        self.0.args.iter().enumerate().skip(usize::from(
            matches!(self.0.op, Op::Surrogate | Op::Unary(Unary::Step)) || self.is_square(),
        ))
    }

    /// The share of `above` that goes to argument `index`.
    fn partial(&self, index: usize, above: &Self) -> Self {
        let a = &self.0.args[0];
        match &self.0.op {
            // In this order a small cotangent meets the large factors one at a time.
            Op::Unary(Unary::Inverse) => -above * self * self,
            Op::Unary(f) => above * a.slope_of(*f, self),
            Op::Binary(f) => {
                let b = &self.0.args[1];
                match (f, index) {
                    (Binary::Add, _) | (Binary::Sub, 0) => above.clone(),
                    (Binary::Sub, _) => -above,
                    (Binary::Mul, _) if self.is_square() => 2.0 * above * a,
                    (Binary::Mul, _) => above * &self.0.args[1 - index],
                    (Binary::Div, 0) => above / b,
                    (Binary::Div, _) => -above * self / b,
                    (Binary::Pow, 0) => above * b * a.pow(b - 1.0),
                    (Binary::Pow, _) => above * self * a.log(),
                    (Binary::Max, 0) | (Binary::Min, 1) => above * (1.0 - (b - a).step()),
                    (Binary::Max | Binary::Min, _) => above * (b - a).step(),
                }
            }
            Op::Linear(operator) => above.apply(&operator.adjoint()),
            Op::Sum => above.repeat(a.width()),
            Op::Custom(map) => Self::node(Op::PullBack(map.clone()), &[a, above], a.width()),
            Op::PullBack(map) => {
                let size = |v: &Self| v.dot(v).sqrt();
                let step = (3e-3 * (size(a) + 1e-3) * size(above).unary(Unary::Inverse)).frozen();
                let at = |x: Self| {
                    if index == 0 { self.with_args(&[&x, &self.0.args[1]]) } else { x.map(map.clone()) }
                };
                (at(a + &step * above) - at(a - &step * above)) * (2.0 * &step).unary(Unary::Inverse)
            }
            Op::Each(each) => each.partial(&self.0.args, index, above),
            Op::Repeat | Op::Surrogate | Op::Input | Op::Constant(_) => above.clone(),
        }
    }
}
