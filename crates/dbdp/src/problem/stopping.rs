//! The obstacle: what stopping pays, and when it is taken.

use hilbert_expr::{Expr, Function};

/// Times this close, as a share of the horizon, lie on the two sides of one switch.
const SIDE: f64 = 1e-11;

/// Times this close are the same date.
pub(crate) const SAME_DATE: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Stopping {
    /// (t, x) ↦ the obstacle.
    obstacle: Function<2>,
    dates: Option<Vec<f64>>,
    horizon: f64,
}

impl Stopping {
    pub fn new(obstacle: &Function<2>, dates: Option<Vec<f64>>, horizon: f64) -> Self {
        Self { obstacle: obstacle.clone(), dates, horizon }
    }

    /// Whether the holder may stop only on some dates.
    pub fn has_dates(&self) -> bool {
        self.dates.is_some()
    }

    /// What stopping pays, if the holder may. At a switch in t the holder takes the better side.
    pub fn payoff(&self, t: f64, x: &Expr, is_switch: bool) -> Option<Expr> {
        let at = |t: f64| self.obstacle.call([&t.into(), x])[0].clone();
        match &self.dates {
            Some(dates) => {
                dates.iter().find(|date| (*date - t).abs() <= SAME_DATE * self.horizon).map(|&date| at(date))
            }
            None if is_switch => Some(at(t - SIDE * self.horizon).max(at(t + SIDE * self.horizon))),
            None => Some(at(t)),
        }
    }

    /// 1 where the holder goes on, and 0 where the holder stops.
    pub fn goes_on(continuation: &Expr, payoff: &Expr) -> Expr {
        (continuation - payoff).step()
    }
}
