//! How the costs change because the state moves, and the layers in which u itself changes fast.

use std::collections::btree_map::{BTreeMap, Entry};

use hilbert::{Block, LANES, Row, block};
use hilbert_expr::{Expr, Function, Unary, Variable};
use stochastic::{Scheme, Stepper};

use super::MOST_STEPS;
use super::demand::{BEND, Demand, SHORTEST};
use crate::error::Result;
use crate::problem::Equation;
use crate::problem::driver::{Driver, Unknowns};
use crate::problem::sizes::{deviation, root_mean_square};
use crate::problem::survey::{Survey, draw, stand_in};

/// The path without noise takes at least 2 to this power steps.
const FEWEST_HALVINGS: i32 = 4;

/// Where noise does not blur it, a step moves that path by at most one part in this many of its range.
const SHARPNESS: f64 = 512.0;

/// The most that a step may be, times the fastest rate at which ψ changes u.
const LAYER: f64 = 0.5;

/// The running cost and the payoff along the path without noise, blurred by as much noise as there
/// has been. They show a fast transient even if it is over within one ordinary step.
pub(super) fn along_path(equation: &Equation, survey: &Survey) -> Result<Demand> {
    let (problem, driver) = (&equation.problem, Driver::new(&equation.driver));
    let (horizon, start, mut scratch) = (problem.horizon, &problem.start.mean, Vec::new());
    let costs = Function::new([1, start.len()], |[t, x]| {
        let payoff = equation.obstacle.iter().flat_map(|obstacle| obstacle.call([t, x]));
        [Expr::concat(&payoff.chain([driver.at(t, x, &driver.zero())]).collect::<Vec<_>>())]
    });
    if !problem.running_terms().any(|term| term.uses(Variable::STATE)) {
        return Ok(Demand::default());
    }
    let (costs, mut model, mut steppers) = (costs.compile(), equation.model.clone(), BTreeMap::new());
    model.jumps = None;
    let means: Vec<_> = survey.ends.iter().map(|row| row.total() / LANES as f64).collect();
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let (spread, mut range) = (deviation(&survey.ends), distance(&means, start));

    let (mut t, mut x, mut halvings) = (0.0, start.clone(), FEWEST_HALVINGS);
    let (mut times, mut signals) = (Vec::new(), vec![Vec::new(); costs.output_rows()[0].len()]);
    loop {
        let blur = (t / horizon).sqrt();
        let blurred = |k: usize| Row::from_fn(|i| x[k] + blur * (survey.ends[k][i] - means[k]));
        let [values] =
            costs.run([&[Row::splat(t)], &(0..x.len()).map(blurred).collect::<Block<f64>>()], &mut scratch);
        signals.iter_mut().zip(values).for_each(|(signal, row)| signal.push(row.total()));
        times.push(t);
        if t >= (1.0 - SHORTEST) * horizon || times.len() as f64 > 4.0 * SHARPNESS {
            break;
        }
        // Each step first tries twice the length of the last.
        for power in (halvings - 1).max(FEWEST_HALVINGS).. {
            let h = horizon / 2f64.powi(power);
            if let Entry::Vacant(entry) = steppers.entry(power) {
                entry.insert(Stepper::new(&model, Scheme::SecondOrder, h)?);
            }
            let (stepper, mut next) = (&steppers[&power], block::repeated(&x));
            stepper.advance(t, &mut next, &block::zeros(stepper.normals()), &mut scratch)?;
            let next = block::lane(&next, 0);
            let is_short =
                distance(&next, &x) <= (range / SHARPNESS).max(spread * ((t + h) / horizon).sqrt());
            if (is_short && t + h <= (1.0 + SHORTEST) * horizon) || h <= 2.0 * SHORTEST * horizon {
                (t, halvings, range, x) =
                    ((t + h).min(horizon), power, range.max(distance(&next, start)), next);
                break;
            }
        }
    }
    Ok(Demand::of_signals(&times, &signals))
}

/// The time at which the mean payoff peaks, if that is too early for an ordinary grid to see.
fn early_peak(equation: &Equation) -> Result<Option<f64>> {
    let Some(obstacle) = equation.obstacle.as_ref().filter(|_| equation.problem.exercise.is_none()) else {
        return Ok(None);
    };
    let (program, horizon) = (obstacle.compile(), equation.problem.horizon);
    let halvings = (1..=-SHORTEST.log2() as i32).rev().map(|power| horizon / 2f64.powi(power));
    let (times, mut scratch) = ([0.0].into_iter().chain(halvings).collect::<Vec<_>>(), Vec::new());
    let mut payoffs = Vec::new();
    draw(equation, &times, 0, |t, x| {
        payoffs.push(program.run([&[Row::splat(t)], x], &mut scratch)[0][0]);
        Ok(())
    })?;
    // Each gain over stopping at once counts for what is left of it after three standard errors.
    let gain = |j: usize| {
        let gains = Row::from_fn(|i| payoffs[j][i] - payoffs[0][i]);
        let mean = gains.total() / LANES as f64;
        mean - 3.0 * ((gains.dot(&gains) / LANES as f64 - mean * mean).max(0.0) / LANES as f64).sqrt()
    };
    let best = (0..times.len()).rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(0);
    Ok((best > 0 && times[best] < BEND * BEND * horizon).then(|| times[best]))
}

/// Short steps where a strong discount or control makes u change fast, and where the payoff peaks early.
pub(super) fn layers(equation: &Equation, survey: &Survey) -> Result<Demand> {
    let (driver, horizon) = (Driver::new(&equation.driver), equation.problem.horizon);
    // How fast the control of these unknowns changes as it moves the state.
    let stiffness = |t: &Expr, x: &Expr, unknowns: &dyn Fn(&Expr) -> Unknowns| {
        let state = Expr::input(x.width());
        let control = driver.slopes(t, &state, &unknowns(&state)).z;
        let direction = &control * control.dot(&control).sqrt().unary(Unary::Inverse);
        let [moved] = equation.model.diffusion.call([t, &state, &direction]);
        let outputs = [control.push_forward(&state, &moved).dot(&direction)];
        Function { outputs, inputs: [state] }.call([x])[0].clone()
    };
    let rates = survey.values::<f64>(|t, x| {
        let of_running = |x: &Expr| Unknowns {
            z: equation.model.z(t, x, &driver.at(t, x, &driver.zero()).gradient(x)),
            ..driver.zero()
        };
        let discount = driver.slopes(t, x, &stand_in(equation, t, x)).y;
        let lasting = if driver.has_choice() { stiffness(t, x, &of_running) } else { 0.0.into() };
        Expr::concat(&[discount, stiffness(t, x, &|x| stand_in(equation, t, x)), lasting])
    });
    let [discount, control, lasting] = [0, 1, 2].map(|k| root_mean_square(&rates[k..=k]));
    let mut demand = vec![(horizon, LAYER / (discount + control))];
    // Under a strong discount, the value is made just after the start.
    demand.extend(driver.is_affine_in_y().then_some((0.0, LAYER / discount)));
    demand.extend(early_peak(equation)?.map(|peak| (peak, BEND * peak)));
    // Half of the paths meet a barrier in twice the time that its distance gives.
    let start = Expr::constant(&equation.problem.start.mean);
    let reach = equation
        .barrier
        .as_ref()
        .and_then(|barrier| barrier.time_to_reach(&start).as_constant().map(|time| time[0]));
    demand.extend(reach.map(|time| (0.0, (LAYER * time).max(BEND.powi(4) * horizon))));
    demand.retain(|(_, longest)| *longest < BEND * horizon);
    // A running cost keeps the feedback at the root of that rate throughout, by Riccati's equation.
    let steady = Some(LAYER / lasting.sqrt())
        .filter(|step| (1.0 / MOST_STEPS..BEND / 2.0).contains(&(step / horizon)));
    let times = steady.into_iter().flat_map(|step| {
        hilbert::even_points(horizon, (horizon / step) as usize).into_iter().map(move |t| (t, step))
    });
    Ok(Demand(demand.into_iter().chain(times).collect()))
}
