//! The places where a graph stops being flat or linear.

use super::expr::{Expr, Op, ordered};
use crate::{Binary, Unary};

/// The argument of a nonlinear operation. Each operation does what is special to it where this is near 0.
#[derive(Clone, Debug)]
pub struct Threshold {
    /// The argument, or for a maximum or a minimum the difference of the two.
    pub argument: Expr,
    /// Whether the operation is flat on one side, so that one coordinate that crosses can matter.
    pub is_one_sided: bool,
}

impl Expr {
    /// The gradient of each number that is affine in `input` and has its sine or cosine taken in it.
    pub fn frequencies(&self, input: &Self) -> Vec<Vec<f64>> {
        let of = |node: &Self| match (&node.0.op, &node.0.args[..]) {
            (Op::Unary(Unary::Sin | Unary::Cos), [angle])
                if angle.width() == 1 && angle.is_affine_in(input) =>
            {
                let gradient = angle.gradient(input);
                gradient.as_constant().filter(|_| !gradient.is_zero()).map(<[f64]>::to_vec)
            }
            _ => None,
        };
        ordered(std::slice::from_ref(self)).into_iter().filter_map(of).collect()
    }

    /// The thresholds of the operations in it that depend on `input`.
    pub fn thresholds(&self, input: &Self) -> Vec<Threshold> {
        let of = |node: &Self| {
            let (argument, is_one_sided) = match (&node.0.op, &node.0.args[..]) {
                (Op::Unary(Unary::Sin | Unary::Cos), _) => return None,
                (Op::Unary(Unary::Log | Unary::Sqrt | Unary::Inverse), [a]) => (a.clone(), false),
                (Op::Unary(_), [a]) => (a.clone(), true),
                (Op::Binary(Binary::Max | Binary::Min), [a, b]) => (a - b, true),
                (Op::Binary(Binary::Div), [_, b]) => (b.clone(), false),
                (Op::Binary(Binary::Mul), [a, b]) if a.id() == b.id() => (a.clone(), false),
                _ => return None,
            };
            argument.depends_on(input).then_some(Threshold { argument, is_one_sided })
        };
        ordered(std::slice::from_ref(self)).into_iter().filter_map(of).collect()
    }
}
