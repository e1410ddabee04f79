//! Graphs with named inputs, which can be called on other graphs.

use rustc_hash::FxHashMap;

use super::expr::{Expr, Op, ordered};
use crate::Unary;

/// A map from `I` vectors to `O` vectors.
#[derive(Clone, Debug)]
pub struct Function<const I: usize, const O: usize = 1> {
    /// The inputs.
    pub inputs: [Expr; I],
    /// The outputs, which depend on no other input.
    pub outputs: [Expr; O],
}

impl<const I: usize, const O: usize> Function<I, O> {
    /// The function that `body` computes from new inputs of these widths.
    pub fn new(widths: [usize; I], body: impl FnOnce([&Expr; I]) -> [Expr; O]) -> Self {
        let inputs = widths.map(Expr::input);
        Self { outputs: body(inputs.each_ref()), inputs }
    }

    /// The outputs, with `args` in place of the inputs. What becomes constant is folded.
    pub fn call(&self, args: [&Expr; I]) -> [Expr; O] {
        assert!(self.inputs.iter().zip(args).all(|(input, arg)| input.width() == arg.width()));
        self.rewrite(
            self.inputs.iter().zip(args).map(|(input, arg)| (input.id(), arg.clone())).collect(),
            |new| new,
        )
    }

    fn rewrite(&self, mut new: FxHashMap<usize, Expr>, mut change: impl FnMut(Expr) -> Expr) -> [Expr; O] {
        let order = ordered(&self.outputs);
        new.reserve(order.len());
        for node in order {
            if !new.contains_key(&node.id()) {
                let args: Vec<_> = node.0.args.iter().map(|arg| &new[&arg.id()]).collect();
                let rebuilt = change(node.with_args(&args));
                new.insert(node.id(), rebuilt);
            }
        }
        self.outputs.each_ref().map(|output| new[&output.id()].clone())
    }

    /// The same function, in which each `step(a)` has the derivative of a smooth ramp whose
    /// standard deviation is `width(a)`. A pathwise derivative would otherwise miss the jump.
    pub fn with_smooth_steps(&self, mut width: impl FnMut(&Expr) -> f64) -> Self {
        let outputs = self.rewrite(FxHashMap::default(), |node| {
            let Op::Unary(Unary::Step) = node.0.op else { return node };
            let scale = width(&node.0.args[0]) * 3f64.sqrt() / std::f64::consts::PI;
            if scale > 0.0 {
                node.with_derivative_of(&(&node.0.args[0] / scale).unary(Unary::Sigmoid))
            } else {
                node
            }
        });
        Self { inputs: self.inputs.clone(), outputs }
    }
}
