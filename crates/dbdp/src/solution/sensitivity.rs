//! The derivative of the value in a constant of the problem.
//!
//! The estimate corrects û, so it holds in a nearby problem too. The networks are kept, and the estimate
//! is run again on the same noise.

use hilbert::LANES;

use super::record::Solution;
use crate::backend::Purpose;
use crate::error::Error;
use crate::estimate::{PathSum, Rule};
use crate::problem::{Calendar, Context, Equation, Kolmogorov, Survey};
use crate::value::{Approximation, Networks};

/// A constant moves by this share of itself to each side, or by the second if the bend of the value shows.
const NUDGES: [f64; 2] = [1e-2, 1e-3];

/// How often the time steps are halved with each of those.
const HALVINGS: [i32; 2] = [1, 3];

/// The batches of paths whose spread gives the sampling error, and Student's factor for 95% on so many.
const BATCHES: usize = 16;
const STUDENT: f64 = 2.13;

/// The paths grow until the bar is this share of the derivative: at most so many times, or until each lane of a batch has
/// drawn so many numbers.
const MOST_GROWTH: usize = 16;
const FEW_NUMBERS: usize = 1 << 15;
const AIM: f64 = 7e-3;

/// The derivative of u(0, start) in a constant.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Sensitivity {
    /// The estimate.
    pub value: f64,
    /// A 95% bound on its error.
    pub error: f64,
}

/// A difference quotient.
struct Quotient {
    value: f64,
    sampling: f64,
    /// Half of what the upper bound's differs from the lower's, under an obstacle.
    gap: f64,
}

impl Solution {
    /// The networks in a nearby problem.
    fn moved_to(&self, problem: &Kolmogorov) -> Result<(Context, Networks), Error> {
        let (own, sizes) = (self.problem(), self.sizes());
        let problem = if own.is_endless { problem.followed_to(own.horizon) } else { problem.clone() };
        let equation = Equation::new(&problem)?.refined(sizes.rules.fineness)?;
        if problem.spde.layout() != own.spde.layout()
            || problem.spde.control_layout() != own.spde.control_layout()
        {
            return Err(Error::Sensitivity { what: "the space" });
        }
        let mut networks = self.record.networks.clone();
        networks.grid.horizon = equation.problem.horizon;
        let Calendar { switches, .. } = Calendar::new(&equation, &Survey::new(&equation)?)?;
        if !switches.iter().all(|&t| networks.grid.is_switch(networks.grid.position(t))) {
            return Err(Error::Sensitivity { what: "a date, or a time at which a formula switches" });
        }
        Ok((Context::new(equation, sizes.rules.marks).with_substeps(sizes.substeps), networks))
    }

    /// The quotient between two problems whose constants are `apart`, on a grid with so many halvings.
    fn quotient(
        &self,
        problems: &[(Context, Networks); 2],
        apart: f64,
        halvings: i32,
        blocks: usize,
    ) -> Result<Quotient, Error> {
        let engine = self.engine(self.settings().seed)?.in_round(usize::from(u16::MAX));
        let bounds = |(context, networks): &(Context, Networks)| {
            let approximation = Approximation { context, networks, ..self.approximation() };
            let mut paths = PathSum::new(
                approximation,
                self.coverage()?,
                Rule::Learned { points: 2 },
                halvings,
                Purpose::Cost,
            );
            paths.draws = self.sizes().draws;
            let (value, batches) = (paths.value()?, paths.draw_in_batches(&engine, BATCHES, blocks)?);
            Ok::<_, Error>(Vec::from_iter(
                batches.into_iter().map(|[lower, regret]| [value(lower), value(lower + regret)]),
            ))
        };
        let (below, above) = (bounds(&problems[0])?, bounds(&problems[1])?);
        let slopes =
            Vec::from_iter(below.iter().zip(&above).map(|(a, b)| [0, 1].map(|k| (b[k] - a[k]) / apart)));
        let mean = |of: &dyn Fn(&[f64; 2]) -> f64| slopes.iter().map(of).sum::<f64>() / BATCHES as f64;
        let value = mean(&|[lower, upper]| (lower + upper) / 2.0);
        let variance = mean(&|[lower, upper]| ((lower + upper) / 2.0 - value).powi(2)) / (BATCHES - 1) as f64;
        Ok(Quotient {
            value,
            sampling: STUDENT * variance.sqrt(),
            gap: mean(&|[lower, upper]| (upper - lower) / 2.0).abs(),
        })
    }

    /// The derivative of the value in a constant. `problem` gives the problem for any value of that constant,
    /// and this solution is of `problem(at)`.
    ///
    /// ```
    /// use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde};
    ///
    /// // u(0, 1) = 1 + σ².
    /// let problem = |sigma: f64| {
    ///     let spde = Spde::new(&Basis::euclidean(1)?).diffusion(|_t, _x| sigma);
    ///     Ok::<_, dbdp::Error>(Kolmogorov::new(spde, Gaussian::at(&[1.0]), 1.0).terminal(|x| x.norm_squared()))
    /// };
    /// let vega = Dbdp::new().solve(&problem(0.5)?)?.sensitivity(0.5, problem)?;
    /// assert!((vega.value - 1.0).abs() < 0.01);
    /// # Ok::<(), dbdp::Error>(())
    /// ```
    pub fn sensitivity<E: From<Error>>(
        &self,
        at: f64,
        problem: impl Fn(f64) -> Result<Kolmogorov, E>,
    ) -> Result<Sensitivity, E> {
        let (estimate, driver) = (self.estimate(), &self.context.driver);
        // The corrected value of a nonlinear equation is off by the square of û's error, and its slope by the error.
        let share = if driver.is_linear() {
            0.0
        } else if driver.has_choice() {
            estimate.z.total + estimate.u.total
        } else {
            estimate.u.total
        };
        let first = (self.sizes().paths / 2).div_ceil(BATCHES * LANES);
        let mut blocks = first;
        let mut found = Sensitivity { value: f64::NAN, error: f64::INFINITY };
        for (share_of_nudge, halvings) in NUDGES.into_iter().zip(HALVINGS) {
            let nudge = share_of_nudge * if at == 0.0 { 0.1 } else { at.abs() };
            let halvings = if self.context.can_leap() { 0 } else { halvings };
            let around = |by: f64| {
                Ok::<_, E>([self.moved_to(&problem(at - by)?)?, self.moved_to(&problem(at + by)?)?])
            };
            let (near, far) = (around(nudge)?, around(2.0 * nudge)?);
            let mut fine = self.quotient(&near, 2.0 * nudge, halvings, blocks)?;
            // A derivative that is lost in its noise beside the value itself is 0 for all purposes.
            let enough = AIM * fine.value.abs().max(estimate.error.total / nudge * NUDGES[0]);
            // Twice the step and twice the nudge at once show both errors. Exact steps share their noise, so few
            // paths show that change.
            let coarse = |blocks| self.quotient(&far, 4.0 * nudge, (halvings - 1).max(0), blocks);
            let early =
                self.context.can_leap().then(|| Ok::<_, Error>((fine.value, coarse(blocks)?))).transpose()?;
            let aim = if early.is_some() { enough } else { enough / 3.0 };
            if fine.sampling > aim && blocks == first {
                let most = (MOST_GROWTH * first)
                    .max(FEW_NUMBERS / self.sizes().steps / self.context.dimension().max(LANES / 4));
                blocks = most.min((first as f64 * (fine.sampling / aim).powi(2)).ceil() as usize);
                fine = self.quotient(&near, 2.0 * nudge, halvings, blocks)?;
            }
            let (compared, coarse) = early.map_or_else(|| coarse(blocks).map(|own| (fine.value, own)), Ok)?;
            let change = (compared - coarse.value).abs();
            let rounding = self.sizes().precision.epsilon() * estimate.size.max(estimate.value.abs()) / nudge;
            let error = fine.sampling + fine.gap + change + share * fine.value.abs() + rounding;
            if error < found.error {
                found = Sensitivity { value: fine.value, error };
            }
            if change <= enough.max(2.0 * coarse.sampling) {
                break;
            }
        }
        if found.error.is_finite() {
            Ok(found)
        } else {
            Err(Error::Sensitivity { what: "whether the paths stay finite" }.into())
        }
    }
}
