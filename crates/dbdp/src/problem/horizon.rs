//! The finite horizon that stands for an infinite one.

use hilbert::Row;
use hilbert_expr::{Expr, Function};
use stochastic::Stream;

use super::{Equation, Kolmogorov, Pace, Regulator};
use crate::error::Result;

/// The times of the discount that are followed. û stands for the rest, so its error counts e⁻⁵ times.
const DISCOUNTS: f64 = 5.0;

/// Without a discount, the times in which the feedback responds that are followed at first.
const RESPONSES: f64 = 8.0;

/// The multiples of that over which a regulator is tried.
const GUESSES: [f64; 3] = [1.0, 2.0, 4.0];

/// A span of time that is longer than any in which a plant responds.
const AGES: f64 = 65_536.0;

/// The most steps, for the sake of a weak discount.
const MOST_STEPS: f64 = 500.0;

pub(crate) enum Horizon {
    /// The discount has made all that comes later negligible.
    Discounted(f64),
    /// Without noise, the costs have died away by then under the regulator.
    Settled(f64),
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
    /// Costs have died away when less than this `share` of them is left.
    pub fn of(problem: &Kolmogorov, share: f64) -> Result<Self> {
        let discounted = DISCOUNTS / Equation::new(problem)?.least_discount()?.max(0.0);
        let equation = Equation::new(&problem.followed_to(discounted.min(AGES)))?;
        let pace = Pace::of(&equation)?;
        let start = Expr::constant(&problem.start.mean);
        let reach = equation
            .barrier
            .as_ref()
            .and_then(|barrier| barrier.time_to_reach(&start).as_constant().map(|time| time[0]));
        let reach = reach.filter(|time| time.is_normal());
        let guess = match &pace {
            Some(pace) => (RESPONSES * pace.response()).min(MOST_STEPS * pace.step()),
            None => reach.map_or(1.0, |time| RESPONSES * time),
        };
        // A discount is not worth waiting for if the costs end far sooner.
        let patience = match &pace {
            Some(pace) => 4.0 * MOST_STEPS * pace.step(),
            None if equation.barrier.is_some() => guess,
            None => f64::MAX,
        };
        for pace in pace.iter().filter(|_| equation.model.is_deterministic()) {
            for horizon in GUESSES.map(|factor| (factor * guess).min(discounted)) {
                let regulator = Regulator::new(&Equation::new(&problem.followed_to(horizon))?, pace)?;
                if let Some(settled) =
                    regulator.map(|own| settling(&own.costs, share)).filter(|&own| own < 0.75)
                {
                    return Ok(Self::Settled((settled * horizon).max(pace.response())));
                }
            }
        }
        Ok(if discounted <= patience { Self::Discounted(discounted) } else { Self::Guessed(guess) })
    }
}

/// The part of these steps after which less than a `share` of their costs is left.
fn settling(costs: &[f64], share: f64) -> f64 {
    let mut room = share * costs.iter().sum::<f64>();
    let negligible = costs.iter().rev().take_while(|&cost| {
        room -= cost;
        room > 0.0
    });
    1.0 - negligible.count() as f64 / costs.len() as f64
}
