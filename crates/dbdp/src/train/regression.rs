//! The default method: second-order labels for the value and the gradient, fitted by regression.

use hilbert::LANES;
use hilbert_expr::{Expr, Function};

use super::trainer::{Pass, Trainer, node_of};
use crate::error::Result;
use crate::problem::{Context, Stopping};
use crate::scheme::{Policy, Step};
use crate::settings::{Architecture, Sizes};
use crate::value::{Fitted, Labels, Net, Networks, Node, Training, regress};

/// How many times the iterations a fit gets at T. An error there would stay in every later network.
const CARE: f64 = 6.0;

/// The share of the extra care that each node passes on, while units turn to where u bends.
const FADING: f64 = 0.6;

/// A fit of φ that keeps more than this share of the last round's loss may be in a poor local minimum.
const STUCK: f64 = 0.3;

/// The share of the iterations that a fit gets if it starts from a guide.
const REFIT: f64 = 0.3;

pub(super) struct Regression;

/// The iterations of a fit that gets this much `care`, or that starts from a guide and only has to adjust it.
fn iterations(pass: Pass, care: f64) -> usize {
    ((pass.sizes.iterations as f64 * if pass.guide.is_some() { REFIT } else { care }) as usize).max(1)
}

/// The `better` of two fits, with the work of both.
fn with_work_of(better: Fitted<Net>, other: &Fitted<Net>) -> Fitted<Net> {
    Fitted { work: better.work + other.work, ..better }
}

impl Trainer for Regression {
    fn first_sizes(&self, sizes: Sizes) -> Sizes {
        sizes
    }

    fn evenness(&self, context: &Context) -> f64 {
        context.roughness.evenness()
    }

    fn order(&self, context: &Context) -> f64 {
        context.roughness.order()
    }

    fn blocks(&self, sizes: &Sizes, _: usize) -> usize {
        sizes.samples.div_ceil(LANES)
    }

    /// Labels use φ itself. Its network starts the next fit, and gives the last step its control variate.
    fn terminal(
        &self,
        pass: Pass,
        training: &Training,
        before: Option<&Node>,
    ) -> Result<Option<Fitted<Net>>> {
        let context = pass.context;
        let label =
            Function::new([context.dimension(), context.noise_modes()], |[x, _]| [context.terminal(x)]);
        let iterations = iterations(pass, CARE);
        let labels = Labels { label, is_used: None, later: before.map(|node| [&node.law; 2]), iterations };
        let Some(warm) = regress(&labels, training, before.map(|node| &node.net), true)? else {
            return Ok(None);
        };
        let is_stuck = before.is_some_and(|before| warm.loss > STUCK * before.loss)
            && warm.loss.sqrt() > pass.settings.accuracy()
            && pass.guide.is_none()
            && context.roughness.is_smooth();
        Ok(Some(match if is_stuck { regress(&labels, training, None, true)? } else { None } {
            Some(fresh) if fresh.loss < warm.loss => with_work_of(fresh, &warm),
            Some(fresh) => with_work_of(warm, &fresh),
            None => warm,
        }))
    }

    fn node(&self, pass: Pass, training: &Training, later: &mut Networks) -> Result<Option<Fitted<Net>>> {
        let (context, i, steps) = (pass.context, training.node, later.grid.steps());
        let novelty = FADING.powi((steps - 1 - i) as i32);
        let iterations = iterations(pass, 1.0 + (CARE - 2.0) * novelty);
        let is_before_date = context.problem().exercise.is_some() && later.grid.is_switch((i + 1) as f64);
        let draws =
            context.roughness.draws(steps, if is_before_date { 0 } else { steps - 1 - i }).max(pass.draws);
        let policy = match pass.policy().filter(|_| pass.sizes.keeps_policy) {
            Some(earlier) => Policy::Kept([
                earlier.feedback(training.t)?,
                earlier.feedback(later.grid.time((i + 1) as f64))?,
            ]),
            None => Policy::Boldest,
        };
        // u changes its shape soon after T. It may stop being a sum of local terms at any time.
        let is_quarter =
            pass.sizes.network == Architecture::Field && (steps - i).is_multiple_of(steps.div_ceil(4));
        let may_grow = is_quarter || (steps - i).is_power_of_two();
        let train = |networks: &Networks, guess: &[(f64, usize)]| {
            let approximation = pass.approximation(networks);
            let (guess, next) = (approximation.blend(i as f64, guess)?, approximation.at((i + 1) as f64, 1)?);
            let [x, fitted] = [context.dimension(), 1].map(Expr::input);
            let goes_on = guess.payoff(&x).map(|payoff| [Stopping::goes_on(&fitted, &payoff)]);
            let [at_end, last] = [0, networks.nodes.len() - 1].map(|j| &networks.nodes[j]);
            let labels = Labels {
                label: Step::new(&guess, &next, pass.coverage, &policy)?.with_draws(draws).labeller(),
                is_used: goes_on.map(|outputs| Function { inputs: [x, fitted], outputs }),
                later: Some([&at_end.law, &last.law]),
                iterations,
            };
            let last = pass.guide.map_or(last, |guide| guide.near(training.t));
            regress(&labels, training, Some(&last.net), may_grow)
        };

        // An error in the problem's own controls counts only squared, so those of the next node will do.
        if context.has_controls() && context.jumps.is_none() && !context.driver.slopes_read_y() {
            return train(later, &[(1.0, i + 1)]);
        }
        // The guess must be good to O(h²). It is extrapolated from two nodes between which u is
        // smooth, or else comes from a first attempt.
        let smooth_until =
            (*later.grid.stretch(i).end()).min(steps - usize::from(!context.roughness.is_smooth()));
        if i + 2 <= smooth_until {
            return train(later, &later.grid.lagrange(i as f64, i + 1..i + 3));
        }
        let first = train(later, &[(1.0, i + 1)])?;
        let needs_guess = context.jumps.is_some() || !context.driver.is_linear();
        let Some(first) = first.clone().filter(|_| needs_guess) else { return Ok(first) };
        later.nodes.push(node_of(first.clone(), training));
        let second = train(later, &[(1.0, i)]);
        later.nodes.pop();
        Ok(second?.map(|second| with_work_of(second, &first)))
    }
}
