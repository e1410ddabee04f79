//! The finite horizon that stands for an infinite one.

use hilbert::Row;
use hilbert_expr::Function;
use stochastic::Stream;

use super::{Equation, Kolmogorov, Pace};
use crate::error::Result;

/// The times of the discount that are followed. û stands for the rest, so its error counts e⁻⁵ times.
const DISCOUNTS: f64 = 5.0;

/// Without a discount, the times in which the feedback responds that are followed at first.
const RESPONSES: f64 = 8.0;

/// A span of time that is longer than any in which a plant responds.
const AGES: f64 = 65_536.0;

/// The most steps, for the sake of a weak discount.
const MOST_STEPS: f64 = 500.0;

pub(crate) enum Horizon {
    /// The discount has made all that comes later negligible.
    Discounted(f64),
    /// A first guess at when the costs have died away.
    Guessed(f64),
}

impl Kolmogorov {
    /// The same problem up to a finite horizon, with a u that does not depend on t.
    pub(crate) fn followed_to(&self, horizon: f64) -> Self {
        Self { horizon, is_endless: true, ..self.clone() }
    }
}

impl Equation {
    /// The least rate of discount near the start.
    fn least_discount(&self) -> Result<f64> {
        let driver = super::driver::Driver::new(&self.driver);
        let rate =
            Function::new([self.model.dimension()], |[x]| [-driver.slopes(&0.0.into(), x, &driver.zero()).y]);
        let start: Vec<Row<f64>> = self.problem.start.sample(&mut Stream::new(0, 3, 1, 0))?;
        Ok(rate.compile().run([&start], &mut Vec::new())[0][0].iter().copied().fold(f64::INFINITY, f64::min))
    }

    /// Whether û at the horizon stands for all that comes later. Otherwise that counts as nothing.
    pub(crate) fn goes_on(&self) -> bool {
        self.problem.is_endless
            && self.least_discount().is_ok_and(|rate| rate * self.problem.horizon > 0.9 * DISCOUNTS)
    }
}

impl Horizon {
    pub fn of(problem: &Kolmogorov) -> Result<Self> {
        let discounted = DISCOUNTS / Equation::new(problem)?.least_discount()?.max(0.0);
        let equation = Equation::new(&problem.followed_to(discounted.min(AGES)))?;
        let pace = equation.hamiltonian.as_ref().map(|own| Pace::new(&equation, own)).transpose()?;
        Ok(match pace {
            _ if discounted.is_finite()
                && pace.as_ref().is_none_or(|pace| discounted <= 4.0 * MOST_STEPS * pace.step()) =>
            {
                Self::Discounted(discounted)
            }
            Some(pace) => Self::Guessed((RESPONSES * pace.response()).min(MOST_STEPS * pace.step())),
            None => Self::Guessed(1.0),
        })
    }
}
