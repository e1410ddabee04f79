//! Rounds of training and estimating, until the tolerance is reached or the budget is spent.

use std::ops::ControlFlow;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::backward::{Backward, Stage};
use crate::context::Context;
use crate::engine::Engine;
use crate::solution::Record;
use crate::timeline::{Node, Timeline};
use crate::{Dbdp, Equation, Error, Estimate, Kolmogorov, Method, Outcome, Result, Sizes, Solution, survey};

/// The counted work in one unit of the budget: up to a second on two cores.
const UNIT: f64 = 5e10;

/// How often a divergence is retried with safer sizes.
const RETRIES: usize = 5;

/// How many rounds in a row may fail to help.
const PATIENCE: usize = 3;

/// The width up to which a poor fit of a smooth φ is mended at once, before the rest is trained.
const WIDEST_FIRST: usize = 128;

/// What a solve reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// One more node of a round is trained. A round has `sizes.steps` + 1 of them.
    Trained {
        /// The round, counted from 0.
        round: usize,
        /// Its sizes.
        sizes: &'a Sizes,
        /// How many of its nodes are trained.
        nodes: usize,
        /// The loss at this node.
        loss: f64,
        /// Everything needed to go on from here.
        checkpoint: &'a Checkpoint,
    },
    /// A round's errors are estimated.
    Estimated {
        /// The round.
        round: usize,
        /// Its estimate.
        estimate: &'a Estimate,
    },
    /// A round diverged, and is tried again with safer sizes.
    Retrying(&'a Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub timeline: Timeline,
    pub sizes: Sizes,
    pub estimate: Estimate,
}

/// A solve that is under way. Resuming from it gives the same bits as an unbroken solve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(crate) problem: Kolmogorov,
    pub(crate) settings: Dbdp,
    pub(crate) sizes: Sizes,
    pub(crate) timeline: Timeline,
    pub(crate) best: Option<Round>,
    /// The last round's networks, which steer the training paths.
    pub(crate) coarser: Option<Timeline>,
    /// The last fit of φ, which starts the next.
    pub(crate) first: Option<Node>,
    round: usize,
    failures: usize,
    stalls: usize,
    /// The work so far, and that of training this round.
    work: [f64; 2],
}

impl Dbdp {
    /// Solves the problem, on the threads of the current rayon pool.
    pub fn solve(&self, problem: &Kolmogorov) -> Result<Solution> {
        self.solve_with(problem, None, |_| ControlFlow::Continue(()))
    }

    /// The same, from a checkpoint if there is one, and telling `observer` of its progress. If
    /// that breaks, the result is [`Error::Stopped`]. In a [`Team`](crate::Team), only the lead's
    /// checkpoint is read, and any rank can stop all.
    pub fn solve_with(
        &self,
        problem: &Kolmogorov,
        resume: Option<Checkpoint>,
        mut observer: impl FnMut(Event) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        self.check()?;
        let (equation, engine) = (Equation::new(problem)?, Engine::new(self.device, self.seed)?);
        let sizes = Sizes::first(self, &equation)?;
        let team = engine.team;
        team.check_same(&(problem, self))?;
        let observer = move |event: Event| {
            if team.any(observer(event).is_break()) { Err(Error::Stopped) } else { Ok(()) }
        };
        let state = match team.leads(resume)? {
            Some(checkpoint) => checkpoint.checked(self, problem)?,
            None => {
                let timeline = Timeline { grid: sizes.grid(self, &equation), nodes: Vec::new() };
                Checkpoint {
                    problem: problem.clone(),
                    settings: self.clone(),
                    sizes,
                    timeline,
                    best: None,
                    coarser: None,
                    first: None,
                    round: 0,
                    failures: 0,
                    stalls: 0,
                    work: [0.0; 2],
                }
            }
        };
        // Inside the pool, the many short parallel loops need not wake a worker each.
        rayon::scope(|_| {
            Run { settings: self, equation, engine, state, observer, began: Instant::now() }.solve()
        })
    }

    fn budget_in_work(&self) -> f64 {
        UNIT * self.budget.unwrap_or(60.0 * (3e-3 / self.tolerance).clamp(1.0, 30.0))
    }
}

impl Checkpoint {
    fn checked(self, settings: &Dbdp, problem: &Kolmogorov) -> Result<Self> {
        if serde_json::to_string(&self.problem).ok() != serde_json::to_string(problem).ok() {
            return Err(Error::Refused("the checkpoint is of a different problem; resume with the problem that it was started with, or start afresh".into()));
        }
        if self.settings != (Dbdp { max_time: self.settings.max_time, ..settings.clone() }) {
            return Err(Error::Refused("the checkpoint has different settings; resume with the settings that it was started with, or start afresh".into()));
        }
        Ok(self)
    }
}

/// Whether a fit of φ shows the networks to be too small. A rough φ is never fitted well.
fn is_poor(first: &Node, settings: &Dbdp, equation: &Equation) -> bool {
    first.loss.sqrt() > (4.0 * settings.tolerance).max(0.012) && !equation.problem.is_rough()
}

/// How a round ends.
enum End {
    /// With its estimate, and the work of making that.
    Estimated(Estimate, f64),
    /// At its first node, with the sizes to try instead.
    TooNarrow(Sizes),
    Late,
}

struct Run<'a, O> {
    settings: &'a Dbdp,
    equation: Equation,
    engine: Engine,
    state: Checkpoint,
    observer: O,
    began: Instant,
}

impl<O: FnMut(Event) -> Result<()>> Run<'_, O> {
    fn solve(mut self) -> Result<Solution> {
        let outcome = loop {
            let end = self.round();
            let next = match self.engine.checked(end) {
                Ok(End::Estimated(estimate, work)) => self.after_estimate(estimate, work),
                Ok(End::TooNarrow(sizes)) => ControlFlow::Continue(sizes),
                Ok(End::Late) => ControlFlow::Break(Outcome::OutOfTime),
                Err(error @ Error::Diverged { .. }) => self.after_divergence(error)?,
                Err(error) => return Err(error),
            };
            match next {
                ControlFlow::Break(outcome) => break outcome,
                ControlFlow::Continue(sizes) => self.begin(sizes),
            }
        };
        let Checkpoint { problem, best, work, round, .. } = self.state;
        let Round { timeline, sizes, estimate } =
            best.expect("a solve ends without an error only after a round");
        let context = Context::new(&self.equation, sizes.steps)?;
        Ok(Solution {
            record: Record {
                problem,
                settings: self.settings.clone(),
                sizes,
                estimate,
                outcome,
                rounds: round + 1,
                work: work[0] / UNIT,
                timeline,
            },
            context,
        })
    }

    fn begin(&mut self, sizes: Sizes) {
        let state = &mut self.state;
        // When only the estimate was too noisy, the networks stand.
        if !(sizes.trains_as(&state.sizes) && state.failures == 0 && state.round > 0) {
            (state.timeline, state.work[1]) =
                (Timeline { grid: sizes.grid(self.settings, &self.equation), nodes: Vec::new() }, 0.0);
        }
        (state.sizes, state.round) = (sizes, state.round + 1);
    }

    fn is_late(&self) -> bool {
        self.settings
            .max_time
            .is_some_and(|seconds| self.engine.team.any(self.began.elapsed().as_secs_f64() > seconds))
    }

    /// Trains what is left of this round, and estimates its error, unless time runs out.
    fn round(&mut self) -> Result<End> {
        let Checkpoint { mut sizes, round, .. } = self.state;
        let (context, engine) = (Context::new(&self.equation, sizes.steps)?, self.engine.in_round(round));
        if self.state.timeline.nodes.len() <= sizes.steps {
            let grid = self.state.timeline.grid;
            let stage = Stage { context: &context, engine: &engine, settings: self.settings, sizes, grid };
            if let Some(end) = self.train(&stage)? {
                return Ok(end);
            }
        }
        let [done, training] = self.state.work;
        let allowance =
            || [training / 2.0, if self.is_late() { 0.0 } else { self.settings.budget_in_work() - done }];

        let (estimate, work) = Estimate::new(
            &context,
            &engine,
            &self.state.timeline,
            &mut sizes,
            self.settings.tolerance,
            allowance,
        )?;
        self.state.sizes = sizes;
        (self.observer)(Event::Estimated { round, estimate: &estimate })?;
        Ok(End::Estimated(estimate, work))
    }

    /// Trains the nodes that are left, unless the round ends before that.
    fn train(&mut self, stage: &Stage) -> Result<Option<End>> {
        let (settings, sizes) = (self.settings, stage.sizes);
        let policy = self.state.coarser.as_ref().filter(|_| settings.method == Method::Default);
        let mut backward = Backward::new(stage, policy)?;
        while self.state.timeline.nodes.len() <= sizes.steps {
            let is_late = self.is_late();
            if is_late && self.state.best.is_some() {
                return Ok(Some(End::Late));
            }
            let state = &mut self.state;
            let work = backward.train(&mut state.timeline, state.first.as_ref())?;
            state.work = state.work.map(|done| done + work);
            if let [first] = &state.timeline.nodes[..] {
                // An error in the first fit stays in all the others.
                let has_gained =
                    state.first.replace(first.clone()).is_none_or(|before| first.loss < 0.6 * before.loss);
                let wider = sizes.wider(settings, &self.equation);
                let can_widen = !is_late && (sizes.width + 1..=WIDEST_FIRST).contains(&wider.width);
                if is_poor(first, settings, &self.equation) && has_gained && can_widen {
                    return Ok(Some(End::TooNarrow(wider)));
                }
            }
            let (round, nodes) = (state.round, state.timeline.nodes.len());
            let loss = state.timeline.nodes[nodes - 1].loss;
            (self.observer)(Event::Trained { round, sizes: &sizes, nodes, loss, checkpoint: state })?;
        }
        Ok(None)
    }

    fn after_estimate(&mut self, estimate: Estimate, work: f64) -> ControlFlow<Outcome, Sizes> {
        let (settings, is_late, state) = (self.settings, self.is_late(), &mut self.state);
        let (worst, best) = (
            estimate.worst(settings.tolerance),
            state.best.as_ref().map_or(f64::INFINITY, |best| best.estimate.worst(settings.tolerance)),
        );
        // Far from the answer an estimate says little, and so does a round that fails to improve it.
        state.stalls =
            if worst < 0.9 * best || best * settings.tolerance > 0.1 { 0 } else { state.stalls + 1 };
        if state.stalls > 0 {
            // The fit of φ may be in a poor local minimum.
            state.first = None;
        }
        if worst < best {
            state.best = Some(Round { timeline: state.timeline.clone(), sizes: state.sizes, estimate });
        }
        (state.work[0], state.failures) = (state.work[0] + work, 0);
        state.coarser = (estimate.z.total < 1.0).then(|| state.timeline.clone());
        if worst <= 1.0 {
            return ControlFlow::Break(Outcome::Reached);
        } else if is_late {
            return ControlFlow::Break(Outcome::OutOfTime);
        }
        let refined = |boldness: f64| state.sizes.refined(settings, &self.equation, &estimate, boldness);
        let bold = refined(1.0);
        let only_sampling_is_left =
            estimate.excess(settings.tolerance).iter().all(|parts| parts.time.max(parts.training) <= 1.0);
        // Estimates are noisy, so new networks get twice the patience while they are cheap.
        let is_cheap = state.work[0] < 10.0 * UNIT && !bold.trains_as(&state.sizes);
        if state.stalls >= PATIENCE * (1 + usize::from(is_cheap))
            || (state.round > 0 && bold.trains_as(&state.sizes) && !only_sampling_is_left)
        {
            return ControlFlow::Break(Outcome::Stalled);
        }
        let is_affordable = |sizes: &Sizes| {
            state.work[0] + sizes.work(&state.sizes, [state.work[1], work]) <= settings.budget_in_work()
        };
        [1.0, 0.8, 0.6, 0.4, 0.25]
            .map(refined)
            .into_iter()
            .find(is_affordable)
            .map_or(ControlFlow::Break(Outcome::OutOfBudget), ControlFlow::Continue)
    }

    fn after_divergence(&mut self, error: Error) -> Result<ControlFlow<Outcome, Sizes>> {
        survey::check_finite(&self.equation)?;
        let (settings, is_late, state) = (self.settings, self.is_late(), &mut self.state);
        (state.failures, state.coarser) = (state.failures + 1, None);
        // Then the networks are to blame and not the equation, and any answer with its bar is of use.
        let is_narrow =
            state.timeline.nodes.first().is_some_and(|first| is_poor(first, settings, &self.equation));
        if is_narrow && state.best.is_none() && state.failures <= 2 && settings.steps.is_none() {
            // Errors cannot feed on themselves in two steps, or else in one.
            return Ok(ControlFlow::Continue(Sizes { steps: 3 - state.failures, ..state.sizes }));
        }
        if state.failures > RETRIES
            || state.work[0] + 2.0 * state.work[1] > settings.budget_in_work()
            || is_late
        {
            let is_usable = state.best.as_ref().is_some_and(|best| is_narrow || best.estimate.u.total < 0.1);
            return if is_usable { Ok(ControlFlow::Break(Outcome::Stalled)) } else { Err(error) };
        }
        (self.observer)(Event::Retrying(&error))?;
        Ok(ControlFlow::Continue(state.sizes.safer(settings, &self.equation, state.failures)))
    }
}
