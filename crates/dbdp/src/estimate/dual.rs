//! An upper bound under an obstacle, by the duality of Rogers and of Haugh and Kogan.
//!
//! The residuals of û make up a martingale. Less that martingale, no rule for stopping gains more
//! than a holder who sees the whole path.

use hilbert_expr::{Expr, Unary};

/// What one path has shown so far. A *take* is what stopping at a point would give, less the martingale.
#[derive(Clone)]
pub(super) struct Hindsight {
    /// The sum of the residuals, as if the holder never stopped.
    residuals: Expr,
    best: Expr,
    /// The last take, and its last slope and concavity in time.
    take: Expr,
    slope: Expr,
    concavity: Expr,
}

impl Hindsight {
    pub const ROWS: usize = 5;

    pub fn from_rows(rows: &mut impl Iterator<Item = Expr>) -> Self {
        let [residuals, best, take, slope, concavity] =
            std::array::from_fn(|_| rows.next().expect("it has its rows"));
        Self { residuals, best, take, slope, concavity }
    }

    pub fn rows(self) -> [Expr; Self::ROWS] {
        [self.residuals, self.best, self.take, self.slope, self.concavity]
    }

    /// After the last of these `times`, where the obstacle is `shortfall` below û and the step from
    /// there has this `residual`. Both are weighted. Stopping at time 0 is left to the caller.
    pub fn after(&self, times: &[f64], shortfall: &Expr, residual: &Expr) -> Self {
        let (residuals, take) = (&self.residuals + residual, &self.residuals - shortfall);
        let (mut next, mut lengths) =
            (Self { residuals, take, ..self.clone() }, times.windows(2).rev().map(|pair| pair[1] - pair[0]));
        let Some(last) = lengths.next() else { return next };
        next.slope = (&next.take - &self.take) / last;
        let Some(before) = lengths.next() else { return Self { best: next.take.clone(), ..next } };
        next.concavity = 2.0 * (&self.slope - &next.slope) / (last + before);
        next.best = self.best.max(&next.take);
        if lengths.next().is_some() {
            // Takes that are concave at both ends of the step before the last may peak within it.
            let concavity = self.concavity.min(&next.concavity).max(0.0);
            let back = (before / 2.0 - &self.slope * concavity.unary(Unary::Inverse)).max(0.0).min(before);
            next.best =
                next.best.max(&self.take + &back * (concavity / 2.0 * (before - &back) - &self.slope));
        }
        next
    }

    /// After step `j`, where the holder may stop only on dates. There is a `shortfall` if this is one.
    pub fn after_date(&self, j: usize, shortfall: Option<&Expr>, residual: &Expr) -> Self {
        let best = match shortfall {
            _ if j == 0 => f64::from(f32::MIN).into(),
            Some(shortfall) => self.best.max(&self.residuals - shortfall),
            None => self.best.clone(),
        };
        Self { residuals: &self.residuals + residual, best, ..self.clone() }
    }

    /// The best take of a path that has reached T after this many steps.
    pub fn best(&self, steps: usize) -> Expr {
        if steps > 1 { self.best.max(&self.residuals) } else { self.residuals.clone() }
    }
}
