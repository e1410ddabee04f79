//! Carries out the rounds that the plan asks for.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::audition::{self, audition, has_local_terms};
use super::checkpoint::{Answer, Checkpoint, Event};
use super::forecast::{Judged, Work};
use super::limits::{UNIT, check_size};
use super::plan::{self, CHEAP, Decision, End, Round};
use super::setup::Setup;
use super::warm;
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::estimate::{Allowance, Estimate, Findings, Judge, level, probe};
use crate::problem::{Context, Equation, Kolmogorov};
use crate::settings::{Dbdp, Method, Sizes};
use crate::solution::{Outcome, Record, Solution};
use crate::train::{Backward, Pass, join};
use crate::value::{Approximation, Networks};

/// Where a solve starts, and what may end it early.
#[derive(Clone, Debug, Default)]
pub struct RunOptions<'a> {
    /// A checkpoint to go on from.
    pub resume: Option<Checkpoint>,
    /// Without one, a solution to start from, as in [`Dbdp::solve_from`].
    pub from: Option<&'a Solution>,
    /// Once this is set, the solve ends with its best answer so far, or with [`Error::Stopped`] if it has none.
    pub interrupt: Option<&'a AtomicBool>,
}

/// Who is told of a solve's progress.
pub(super) type Observer<'a> = &'a mut (dyn FnMut(Event) -> ControlFlow<()> + Send);

/// Solves a problem whose horizon is finite. The time limit counts from `began`.
pub(super) fn solve(
    settings: &Dbdp,
    problem: &Kolmogorov,
    RunOptions { resume, from, interrupt }: RunOptions,
    began: Instant,
    observer: Observer,
) -> Result<Solution> {
    let (equation, engine) = (Equation::new(problem)?, Engine::new(settings.device, settings.seed)?);
    check_size(&equation)?;
    let (team, fingerprint) = (engine.team, equation.fingerprint());
    team.check_same(&(&fingerprint, settings))?;
    let (resume, from) = team.leads((resume, from.map(|earlier| earlier.record.clone())))?;
    let observer = move |event: Event| {
        let gives_up = matches!(event, Event::Trained { checkpoint: Checkpoint { best: None, .. }, .. })
            && interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed));
        if team.any(observer(event).is_break() || gives_up) { Err(Error::Stopped) } else { Ok(()) }
    };
    // Inside the pool, the many short parallel loops need not wake a worker each.
    rayon::scope(|_| {
        let (setup, sizes) = Setup::new(equation, engine, settings)?;
        let mut fresh = Checkpoint {
            problem: fingerprint,
            settings: settings.clone(),
            rounds: Vec::new(),
            sizes,
            networks: Networks::on(setup.grid(&sizes)),
            work: Work::default(),
            best: None,
            policy: None,
            terminal: None,
            is_cast: settings.network.is_some() || settings.method != Method::Default,
            guide: None,
        };
        if let Some(earlier) = &from {
            let kept =
                fresh.start_from(earlier, (&setup.context, &setup.features, &setup.frames), &setup.limits);
            fresh.networks = kept.unwrap_or_else(|| Networks::on(setup.grid(&fresh.sizes)));
        }
        let state = resume.map(|checkpoint| checkpoint.in_place_of(&fresh)).transpose()?.unwrap_or(fresh);
        Run { setup: &setup, state, observer, began, interrupt }.solve()
    })
}

struct Run<'a, O> {
    setup: &'a Setup,
    state: Checkpoint,
    observer: O,
    began: Instant,
    interrupt: Option<&'a AtomicBool>,
}

impl<O: FnMut(Event) -> Result<()>> Run<'_, O> {
    fn solve(mut self) -> Result<Solution> {
        let (setup, mut failure) = (self.setup, None);
        let outcome = loop {
            let end = match setup.engine.checked(self.round()) {
                Ok(Some(end)) => end,
                Ok(None) => break Outcome::OutOfTime,
                Err(error @ Error::Diverged { .. }) => {
                    self.check_equation()?;
                    let best = self.state.best.as_ref().filter(|_| setup.context.has_controls());
                    (failure, self.state.policy) = (Some(error), best.map(|best| best.networks.clone()));
                    End::Diverged
                }
                Err(error) => return Err(error),
            };
            let Checkpoint { sizes, work, .. } = self.state;
            self.state.rounds.push(Round { sizes, work, end });
            match plan::decide(&self.state.rounds, &setup.limits) {
                Decision::Stop(outcome) => break outcome,
                Decision::Refine(_) if self.is_late() && self.state.best.is_some() => {
                    break Outcome::OutOfTime;
                }
                Decision::Refine(_) if plan::failures(&self.state.rounds) > 1 && setup.has_fallback() => {
                    break Outcome::Stalled;
                }
                Decision::Refine(sizes) => {
                    let has_failed =
                        end == End::Diverged || matches!(end, End::Judged(Judged { is_worse: true, .. }));
                    self.begin(Sizes {
                        keeps_policy: sizes.keeps_policy || has_failed && setup.context.has_controls(),
                        ..sizes
                    });
                }
            }
            if let Some(error) = failure.as_ref().filter(|_| end == End::Diverged) {
                (self.observer)(Event::Retrying(error))?;
            }
        };
        if outcome != Outcome::Reached {
            self.try_regulator()?;
        }
        let Some(mut best) = self.state.best.take() else {
            return Err(failure.expect("a solve without an answer has diverged"));
        };
        if outcome != Outcome::Reached {
            self.check_growth(&best)?;
            self.sharpen(&mut best)?;
        }
        let outcome =
            match [best.estimate.excess(self.settings()), best.excess].map(|excess| excess.worst() <= 1.0) {
                [true, _] => Outcome::Reached,
                [_, true] => Outcome::TooRare,
                _ if outcome == Outcome::OutOfTime && self.is_interrupted() => Outcome::Interrupted,
                _ => outcome,
            };
        let record = Record {
            problem: setup.context.problem().clone(),
            settings: self.settings().clone(),
            sizes: best.sizes,
            estimate: best.estimate,
            outcome,
            rounds: self.state.rounds.len(),
            work: plan::spent(&self.state.rounds) / UNIT,
            features: setup.features.clone(),
            networks: best.networks,
            tends_to_terminal: true,
            ramps: Vec::new(),
            is_steep: setup.context.equation.is_steep,
        };
        Solution::new(record, &setup.context.equation, setup.frames.clone(), Some(setup.coverage.clone()))
    }

    fn settings(&self) -> &Dbdp {
        &self.setup.limits.settings
    }

    /// After the first divergence: ends the solve if the equation itself is at fault.
    fn check_equation(&self) -> Result<()> {
        let is_first = self.state.rounds.iter().all(|round| round.end != End::Diverged);
        if is_first && self.state.best.is_none() {
            self.setup.survey.find_fault(&self.setup.context.equation)
        } else {
            Ok(())
        }
    }

    /// Long steps can give a finite answer where u is infinite, and then the bar is as large as the value.
    fn check_growth(&self, Answer { estimate, .. }: &Answer) -> Result<()> {
        let is_void = estimate.error.total > estimate.value.abs() / 2.0;
        if is_void { self.setup.survey.check_growth(&self.setup.context.equation) } else { Ok(()) }
    }

    fn begin(&mut self, sizes: Sizes) {
        let state = &mut self.state;
        // When only the estimate was too noisy, the networks stand.
        if !(sizes.trains_as(&state.sizes)
            && matches!(
                state.rounds.last(),
                Some(Round { end: End::Judged(Judged { is_improving: false, .. }), .. })
            ))
        {
            state.networks = Networks::on(self.setup.grid(&sizes));
        }
        if plan::useful(&state.rounds) < state.rounds.len()
            && matches!(state.rounds.last(), Some(Round { end: End::Judged(_), .. }))
        {
            // The fit of φ may be in a poor local minimum.
            state.terminal = None;
        }
        (state.sizes, state.work, state.guide) = (sizes, Work::default(), None);
    }

    fn is_late(&self) -> bool {
        let is_past = |seconds| self.setup.engine.team.any(self.began.elapsed().as_secs_f64() > seconds);
        self.settings().max_time.is_some_and(is_past) || self.is_interrupted()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| self.setup.engine.team.any(flag.load(Ordering::Relaxed)))
    }

    /// The engine of the round that is under way.
    fn engine(&self, sizes: &Sizes) -> Engine {
        self.setup.engine.in_round(self.state.rounds.len()).in_precision(sizes.precision)
    }

    /// Before new networks are trained: takes up a field network if that is far the better. A small problem
    /// first gets a round with a ridge network, which is often enough and costs less than finding out.
    fn cast(&mut self) -> Result<()> {
        let (Setup { context, frames, coverage, limits, .. }, sizes) = (self.setup, self.state.sizes);
        let is_due = self.state.rounds.last().map_or(limits.is_large(), Round::blames_networks);
        if self.state.is_cast || !is_due || !self.state.networks.nodes.is_empty() || !has_local_terms(context)
        {
            return Ok(());
        }
        let (context, engine) = (&self.setup.context(&sizes)?, &self.engine(&sizes));
        let pass = Pass {
            context,
            frames,
            coverage,
            engine,
            settings: &limits.settings,
            sizes: &sizes,
            draws: audition::DRAWS,
            guide: None,
            policy: None,
        };
        let ((field, work), state) = (audition(pass, &self.state.networks.grid, limits)?, &mut self.state);
        (state.is_cast, state.work.training) = (true, work);
        if let Some(sizes) = field {
            (state.sizes, state.terminal) = (sizes, None);
        }
        Ok(())
    }

    /// Trains what is left of this round, and estimates its error. It gives nothing if time runs out.
    fn round(&mut self) -> Result<Option<End>> {
        self.cast()?;
        let (setup, sizes) = (self.setup, self.state.sizes);
        let (context, engine, settings) =
            (setup.context(&sizes)?, self.engine(&sizes), &setup.limits.settings);
        let (frames, coverage) = (&setup.frames, &setup.coverage);
        if !self.state.networks.is_complete() {
            let (guide, policy) = (self.state.guide.clone(), self.state.policy.clone());
            let pass = Pass {
                context: &context,
                frames,
                coverage,
                engine: &engine,
                settings,
                sizes: &sizes,
                draws: 1,
                guide: guide.as_ref(),
                policy: policy.as_ref().or(setup.regulator.as_ref()),
            };
            if let ControlFlow::Break(end) = self.train(pass)? {
                return Ok(end);
            }
        }
        let networks = self.state.networks.clone();
        let findings = probe(
            Approximation { context: &context, frames, networks: &networks },
            coverage,
            &engine,
            sizes.probes,
        )?;
        self.state.work.probes = findings.work;
        let spent = plan::spent(&self.state.rounds) + self.state.work.total();
        let allowance = Allowance::new(self.state.work.total() / 4.0, CHEAP.max(4.0 * spent));
        let answer = self.judge(&context, networks, sizes, findings, allowance)?;

        let (&Answer { estimate, sizes, excess, .. }, state) = (&answer, &mut self.state);
        // With controls, the value is the cost of the feedback. Only a clear change in that outweighs the bars.
        let gain = state.best.as_ref().filter(|_| context.has_controls()).map(|best| {
            let doubt = |own: &Estimate| own.error.time + own.error.sampling + own.allowed(settings);
            coverage.sign_of_cost * (best.estimate.cost - estimate.cost)
                / (doubt(&estimate) + doubt(&best.estimate))
        });
        let is_gain = context.has_controls() && gain.is_none_or(|gain| gain > 1.0);
        let is_worse = gain.is_some_and(|gain| gain < -1.0);
        // The regulator keeps paths close together. It gives way only where its states may be at fault.
        let blames_states =
            sizes.keeps_policy || excess.most(|parts| parts.training) > excess.most(|parts| parts.time);
        let is_improving =
            is_gain && blames_states && (gain.is_some() || sizes.keeps_policy || setup.regulator.is_none());
        let (noise, z) = (estimate.noise / settings.tolerance, estimate.z.total);
        let judged = Judged { excess, noise, z, is_improving, is_worse };
        let round = Round { sizes, work: state.work, end: End::Judged(judged) };
        state.sizes = sizes;
        if !is_worse && (blames_states || setup.regulator.is_none()) {
            state.policy = (judged.z < 1.0 || context.has_controls()).then(|| answer.networks.clone());
        }
        let since = state.rounds.iter().rposition(Round::is_improving).unwrap_or(0);
        let is_sharpest = state.rounds[since..].iter().all(|earlier| round.score() < earlier.score());
        if judged.excess.worst() <= 1.0 || is_gain || (is_sharpest && !is_worse) {
            state.best = Some(answer);
        }
        Ok(Some(round.end))
    }

    /// Trains the nodes that are left, unless the round ends before that.
    fn train(&mut self, pass: Pass) -> Result<ControlFlow<Option<End>>> {
        let until_rest = self.setup.until_rest(pass.context);
        let own = Pass { context: until_rest.as_ref().unwrap_or(pass.context), ..pass };
        let mut backward = Backward::new(own, &self.state.networks.grid)?;
        while !self.state.networks.is_complete() {
            let (is_late, state) = (self.is_late(), &mut self.state);
            if is_late && state.best.is_some() {
                return Ok(ControlFlow::Break(None));
            }
            state.work.training += backward.train(&mut state.networks, state.terminal.as_ref())?;
            if pass.guide.is_some_and(|guide| warm::misleads(guide, &state.networks)) {
                state.networks.nodes.pop();
                state.guide = None;
                return self.train(Pass { guide: None, ..pass });
            }
            if let [terminal] = &state.networks.nodes[..] {
                // An error in the first fit stays in all the others. A rough φ is never fitted well, nor the ridge between wells.
                let before = state.terminal.replace(terminal.clone()).map(|before| before.loss);
                let can_widen =
                    pass.context.roughness.is_smooth() && pass.coverage.wells.is_empty() && !is_late;
                if can_widen && plan::is_too_narrow(terminal.loss, before, pass.sizes, &self.setup.limits) {
                    return Ok(ControlFlow::Break(Some(End::Narrow)));
                }
            }
            let (round, nodes) = (state.rounds.len(), state.networks.nodes.len());
            let loss = state.networks.nodes[nodes - 1].loss;
            if state.networks.is_complete() && pass.context.problem().is_endless {
                if until_rest.is_some() {
                    state.work.training += join(pass, &mut state.networks)?;
                }
                state.networks.make_stationary();
                let (gap, work) =
                    level(pass.approximation(&state.networks), pass.coverage, pass.engine, pass.sizes.paths)?;
                state.networks.shift(gap);
                state.work.training += work;
            }
            (self.observer)(Event::Trained { round, sizes: pass.sizes, nodes, loss, checkpoint: state })?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The value and its bar, within this allowance and the budget.
    fn judge(
        &mut self,
        context: &Context,
        networks: Networks,
        sizes: Sizes,
        findings: Findings,
        allowance: Allowance,
    ) -> Result<Answer> {
        let (Setup { frames, coverage, limits, .. }, engine) = (self.setup, self.engine(&sizes));
        let left = limits.budget() - plan::spent(&self.state.rounds) - self.state.work.total();
        let approximation = Approximation { context, frames, networks: &networks };
        let judge = Judge {
            approximation,
            coverage,
            engine: &engine,
            settings: &limits.settings,
            sizes: &sizes,
            findings: &findings,
        };
        let verdict = judge.run(|| allowance.at_most(if self.is_late() { 0.0 } else { left }))?;
        self.state.work.value = verdict.work;
        (self.observer)(Event::Estimated { round: self.state.rounds.len(), estimate: &verdict.estimate })?;
        Ok(Answer {
            networks,
            sizes: Sizes { paths: verdict.paths, draws: verdict.draws, ..sizes },
            findings,
            estimate: verdict.estimate,
            excess: verdict.excess,
        })
    }

    /// Where training has done no better than the regulator that it began with, that is the answer.
    fn try_regulator(&mut self) -> Result<()> {
        let Setup { frames, coverage, .. } = self.setup;
        let Some(networks) = &self.setup.fallback() else { return Ok(()) };
        let first = self.state.rounds.first().map_or(self.state.sizes, |round| round.sizes);
        let sizes = Sizes { steps: networks.grid.steps(), ..first };
        let (context, engine) = (&self.setup.context(&sizes)?, self.engine(&sizes));
        self.state.work = Work::default();
        let findings = probe(Approximation { context, frames, networks }, coverage, &engine, sizes.probes)?;
        let findings = findings.or_unknown(networks.node(0).size);
        let answer = self.judge(context, networks.clone(), sizes, findings, Allowance::new(CHEAP, CHEAP));
        let at_most = |Answer { estimate: Estimate { cost, error, .. }, .. }: &Answer| {
            coverage.sign_of_cost * cost + error.time + error.sampling
        };
        match answer {
            Ok(own) if self.state.best.as_ref().is_none_or(|best| at_most(&own) < at_most(best)) => {
                self.state.best = Some(own)
            }
            Ok(_) | Err(Error::Diverged { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// When training has ended short of the tolerance, the bar may still narrow with more paths and finer grids.
    fn sharpen(&mut self, best: &mut Answer) -> Result<()> {
        let (error, spent) = (best.estimate.error, plan::spent(&self.state.rounds));
        let can_narrow = error.total > best.estimate.allowed(self.settings())
            && error.time + error.sampling > error.total / 2.0;
        if !can_narrow || spent >= self.setup.limits.budget() || self.is_late() {
            return Ok(());
        }
        let (context, work) = (self.setup.context(&best.sizes)?, CHEAP.max(spent / 2.0));
        self.state.work = Work::default();
        match self.judge(
            &context,
            best.networks.clone(),
            best.sizes,
            best.findings,
            Allowance::new(work, work),
        ) {
            // It has more paths, so it stands even if they show the bar to be wider.
            Ok(answer) => *best = answer,
            Err(Error::Diverged { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
