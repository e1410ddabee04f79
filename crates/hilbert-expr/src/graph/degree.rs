//! Where a graph is linear, as its structure shows. Derivatives cannot tell: that of a step is 0.

use rustc_hash::FxHashMap;

use super::expr::{Expr, Op, ordered};
use crate::Binary;

/// How a node depends on one input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Degree {
    Constant,
    Affine,
    Higher,
}

/// Which inputs a node reads.
#[derive(Clone, Copy)]
struct Reads {
    variable: bool,
    others: bool,
}

/// For each node under `output`, what `rule` makes of it and of its arguments' results.
fn folded<T: Copy>(output: &Expr, rule: impl Fn(&Expr, &[T]) -> T) -> FxHashMap<usize, T> {
    let mut results = FxHashMap::default();
    for node in ordered(std::slice::from_ref(output)) {
        let args: Vec<_> = node.0.args.iter().map(|arg| results[&arg.id()]).collect();
        results.insert(node.id(), rule(node, &args));
    }
    results
}

impl Expr {
    /// Whether it is M × `input` + c, where M and c may depend on other inputs.
    ///
    /// Only sums, multiples and operators keep a graph affine. Any other function of the input, such
    /// as a step or a [`BlockMap`](super::BlockMap), does not, whatever its values are.
    pub fn is_affine_in(&self, input: &Self) -> bool {
        use Degree::{Affine, Constant, Higher};
        let degrees = folded(self, |node, args| {
            let highest = args.iter().copied().max().unwrap_or(Constant);
            match (&node.0.op, args) {
                _ if node.id() == input.id() => Affine,
                (Op::Binary(Binary::Add | Binary::Sub) | Op::Linear(_) | Op::Sum | Op::Repeat, _)
                | (Op::Binary(Binary::Mul), [Constant, _])
                | (Op::Binary(Binary::Mul | Binary::Div), [_, Constant]) => highest,
                _ if highest == Constant => Constant,
                _ => Higher,
            }
        });
        degrees[&self.id()] <= Affine
    }

    /// Its mean over the scalar input `variable`, given `mean_of` for the parts that are left when
    /// sums are split and factors without the variable are taken out.
    ///
    /// In a sum of products g(variable) × f(other inputs), each part reads the variable alone.
    pub fn mean_over(&self, variable: &Self, mut mean_of: impl FnMut(&Self) -> Self) -> Self {
        let reads = folded(self, |node, args: &[Reads]| match node.0.op {
            Op::Input => Reads { variable: node.id() == variable.id(), others: node.id() != variable.id() },
            _ => Reads {
                variable: args.iter().any(|arg| arg.variable),
                others: args.iter().any(|arg| arg.others),
            },
        });
        self.weighted_mean(&1.0.into(), &reads, &mut mean_of)
    }

    /// The mean of `weight` × this, for a weight that reads only the variable.
    fn weighted_mean(
        &self,
        weight: &Self,
        reads: &FxHashMap<usize, Reads>,
        mean_of: &mut impl FnMut(&Self) -> Self,
    ) -> Self {
        let is_fixed = |node: &Self| !reads[&node.id()].variable;
        let is_weight = |node: &Self| !reads[&node.id()].others;
        if is_fixed(self) {
            return self * if weight.as_constant().is_some() { weight.clone() } else { mean_of(weight) };
        }
        if is_weight(self) {
            return mean_of(&(weight * self));
        }
        let mut mean = |node: &Self, weight: &Self| node.weighted_mean(weight, reads, mean_of);
        match (&self.0.op, &self.0.args[..]) {
            (Op::Binary(f @ (Binary::Add | Binary::Sub)), [a, b]) => {
                mean(a, weight).binary(*f, &mean(b, weight))
            }
            (Op::Binary(f @ (Binary::Mul | Binary::Div)), [a, b]) if is_fixed(b) => {
                mean(a, weight).binary(*f, b)
            }
            (Op::Binary(f @ (Binary::Mul | Binary::Div)), [a, b]) if is_weight(b) => {
                mean(a, &weight.binary(*f, b))
            }
            (Op::Binary(Binary::Mul), [a, b]) if is_fixed(a) => a * mean(b, weight),
            (Op::Binary(Binary::Mul), [a, b]) if is_weight(a) => mean(b, &(weight * a)),
            (Op::Linear(_) | Op::Sum | Op::Repeat, [a]) if weight.width() == 1 => {
                self.with_args(&[&mean(a, weight)])
            }
            _ => mean_of(&(weight * self)),
        }
    }
}
