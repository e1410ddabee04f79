//! The best course of the plant without noise, and the linear regulator that holds it to that course.
//!
//! This is Li and Todorov's iterative LQR, with the bounds of Tassa, Mansard and Todorov. An unstable plant
//! leaves the states that matter, so the first training paths follow this feedback.

mod dips;
mod plant;

use hilbert::Row;
use hilbert::nalgebra::DVector;
use rayon::prelude::*;

pub(crate) use self::plant::Local;
use self::plant::{CAUTION, Course, Plan, Plant, SETTLED};
use super::{Equation, Pace};
use crate::error::Result;

/// A nonlinear plant has several local optima. Searches start from doing nothing, and from courses that reach the
/// target in these shares of the time in which the feedback responds. If the first two agree, they are enough.
const APPROACHES: [Option<f64>; 5] = [None, Some(0.25), Some(0.0), Some(0.5), Some(1.0)];

/// A plant is at rest if its running cost is below this share of the mean one.
const CALM: f64 = 0.1;

#[derive(Clone, Debug)]
pub(crate) struct Regulator {
    /// At even times, from T back to 0.
    pub locals: Vec<Local>,
    /// u near the state where the course comes to rest, if it does so within an infinite horizon and stays there.
    pub at_rest: Option<Local>,
    /// The size of the cost in each short step.
    pub costs: Vec<f64>,
    /// The rate at which the feedback pulls the state back, over most of the horizon.
    pub rate: f64,
}

impl Regulator {
    fn of(Plan { locals, mut rates, .. }: Plan, at_rest: Option<Local>, costs: Vec<f64>, sign: f64) -> Self {
        let signed = |Local { state, value, gradient, hessian }| Local {
            state,
            value: sign * value,
            gradient: sign * gradient,
            hessian: sign * hessian,
        };
        rates.sort_by(f64::total_cmp);
        Self {
            locals: locals.into_iter().map(signed).collect(),
            at_rest: at_rest.map(signed),
            costs,
            rate: rates[rates.len() * 3 / 4],
        }
    }

    /// The textbook one: that of the plant as it is linearised at the state where the costs are least.
    pub fn linear(equation: &Equation, pace: &Pace) -> Result<Option<Self>> {
        // Its gains are of first order in the step, so it takes the shortest that fit.
        let plant =
            [16, 4, 1].into_iter().find_map(|fineness| Plant::of(equation, pace, fineness).transpose());
        let plan = plant.transpose()?.and_then(|plant| plant.plan(&plant.towards(&plant.target(), 0.0), 0.0));
        Ok(plan.map(|plan| Self::of(plan, None, Vec::new(), equation.problem.sign_of_cost())))
    }

    /// It gives nothing if the problem is too large for dense matrices, or has no such course.
    pub fn new(equation: &Equation, pace: &Pace) -> Result<Option<Self>> {
        let Some(plant) = Plant::of(equation, pace, 1)? else { return Ok(None) };
        let (problem, steps, target) = (&equation.problem, plant.steps, plant.target());
        let tracking =
            |course: Course| plant.plan(&course, CAUTION[0]).map(|plan| plant.best(&course, &plan));
        let search = |approach: &Option<f64>| match approach {
            None => plant.descend(plant.follow(&plant.towards(&plant.start, 0.0), None, Row::splat(0.0)).1),
            Some(share) => plant.descend(tracking(plant.towards(&target, share * pace.response()))?),
        };
        let mut found: Vec<_> = APPROACHES[..2].par_iter().filter_map(search).collect();
        if !matches!(&found[..], [(a, _), (b, _)] if (a.total - b.total).abs() <= 10.0 * SETTLED * a.total.abs())
        {
            found.par_extend(APPROACHES[2..].par_iter().filter_map(search));
        }
        let from_dip = |dip: &DVector<f64>| plant.descend(tracking(plant.towards(dip, 0.0))?);
        found.par_extend(dips::beyond_ridges(equation, pace).par_iter().filter_map(from_dip));
        let best = found.into_iter().min_by(|a, b| a.0.total.total_cmp(&b.0.total));
        let Some((course, mut plan)) = best else { return Ok(None) };

        let costs = Vec::from_iter(course.costs.iter().map(|cost| cost.abs()));
        let is_calm = costs[steps * 3 / 4] * steps as f64 <= CALM * costs.iter().sum::<f64>();
        let rests = problem.is_endless && equation.model.is_deterministic() && is_calm;
        let mut at_rest = None;
        if let Some(held) = rests.then(|| plant.plan(&course.held_from(steps * 3 / 4), CAUTION[0])).flatten()
        {
            plan = held;
            plan.locals.drain(..steps / plant.stride);
            at_rest = plan.locals.first().cloned();
        }
        Ok(Some(Self::of(plan, at_rest, costs, problem.sign_of_cost())))
    }
}
