//! The obstacle: what stopping pays, and when it is taken.

use hilbert_expr::{Expr, Function};

/// Times this close, as a share of the horizon, lie on the two sides of one switch.
const SIDE: f64 = 1e-11;

#[derive(Clone, Debug)]
pub(crate) struct Stopping {
    /// (t, x) ↦ the obstacle.
    obstacle: Function<2>,
    horizon: f64,
}

impl Stopping {
    pub fn new(obstacle: &Function<2>, horizon: f64) -> Self {
        Self { obstacle: obstacle.clone(), horizon }
    }

    /// What stopping pays. At a switch in t the holder takes the better side.
    pub fn payoff(&self, t: f64, x: &Expr, is_switch: bool) -> Expr {
        let at = |t: f64| self.obstacle.call([&t.into(), x])[0].clone();
        if is_switch { at(t - SIDE * self.horizon).max(at(t + SIDE * self.horizon)) } else { at(t) }
    }

    /// 1 where the holder goes on, and 0 where the holder stops.
    pub fn goes_on(continuation: &Expr, payoff: &Expr) -> Expr {
        (continuation - payoff).step()
    }
}
