//! The exit: where the process ends, and the chance that it does so between two states.

use hilbert_expr::{Expr, Function, Unary};
use stochastic::Model;

/// A bridge that is less likely than e to minus this to touch the barrier does not.
const REMOTE: f64 = 30.0;

#[derive(Clone, Debug)]
pub(crate) struct Barrier {
    /// (t, x) ↦ how far inside the state is, the deviation of that in unit time, and where its noise points.
    depth: Function<2, 3>,
    /// (t, x) ↦ what leaving pays.
    value: Function<2>,
}

/// A step that may end at the barrier.
pub(crate) struct Crossing {
    /// The chance that it does not.
    pub survival: Expr,
    /// If it does: about the share of the step that it takes, and what it pays.
    pub share: Expr,
    pub value: Expr,
}

impl Barrier {
    pub fn new(when: Function<2>, value: Function<2>, model: &Model) -> Self {
        let Function { inputs: [t, x], outputs: [when] } = &when;
        let z = model.z(t, x, &when.gradient(x));
        let outputs = [-when, z.dot(&z).sqrt().frozen(), model.diffusion.call([t, x, &z])[0].frozen()];
        Self { depth: Function { inputs: [t.clone(), x.clone()], outputs }, value }
    }

    /// 1 where the process goes on, and 0 where it has ended.
    pub fn is_inside(&self, t: &Expr, x: &Expr) -> Expr {
        1.0 - (-&self.depth.call([t, x])[0]).step()
    }

    pub fn value(&self, t: &Expr, x: &Expr) -> Expr {
        self.value.call([t, x])[0].clone()
    }

    /// About the time that noise takes to bring a state to the barrier.
    pub fn time_to_reach(&self, x: &Expr) -> Expr {
        let [depth, deviation, _] = self.depth.call([&0.0.into(), x]);
        (depth / deviation).square()
    }

    /// The step of length `h` from `x` to `end`, which reads the formulas at these two times. In between, the
    /// depth in units of its own noise is a Brownian bridge.
    pub fn crossing(&self, [start, finish]: [&Expr; 2], h: f64, x: &Expr, end: &Expr) -> Crossing {
        let ([first, deviation, _], [last, later, _]) =
            (self.depth.call([start, x]), self.depth.call([finish, end]));
        let (first, product) = (first.max(0.0), 2.0 * first.max(0.0) * last.max(0.0));
        let exponent =
            &product * (h * deviation * later).max(product.frozen() / REMOTE).unary(Unary::Inverse);
        let (survival, share) =
            (1.0 - (-&exponent).exp(), &first * (&first + last.abs()).unary(Unary::Inverse));
        let (t, near) = (start + &share * h, x + &share * (end - x));
        // Noise takes the state the rest of the way, unless the barrier is too far to matter.
        let [depth, deviation, direction] = self.depth.call([&t, &near]);
        let way = (0.99 * REMOTE - exponent).step() * depth * deviation.square().unary(Unary::Inverse);
        Crossing { value: self.value(&t, &(near + way * direction)), survival, share }
    }
}
