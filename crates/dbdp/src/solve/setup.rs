//! What a solve derives from its problem before the first round.

use hilbert_expr::Function;

use super::limits::Limits;
use crate::backend::Engine;
use crate::error::Result;
use crate::problem::{Calendar, Context, Equation, Local, Regulator, Resolution, Survey, deviation, or_one};
use crate::scheme::{Coverage, EXPLORING};
use crate::settings::{Architecture, Dbdp, Method, Sizes};
use crate::train::trainer;
use crate::value::{Features, Frames, Grid, Networks};

pub(super) struct Setup {
    /// On the first round's rules of quadrature.
    pub context: Context,
    pub survey: Survey,
    pub calendar: Calendar,
    pub coverage: Coverage,
    pub features: Features,
    pub frames: Frames,
    /// The feedback that training paths follow until a round has found one.
    pub regulator: Option<Networks>,
    /// u near the state where the plant comes to rest, if it does so within an infinite horizon.
    at_rest: Option<Function<1>>,
    pub engine: Engine,
    pub limits: Limits,
}

impl Setup {
    /// It gives the first round's sizes too.
    pub fn new(mut equation: Equation, engine: Engine, settings: &Dbdp) -> Result<(Self, Sizes)> {
        Limits::check_equation(&equation)?;
        let (survey, regulator) = Survey::with_regulator(&equation)?;
        equation.is_steep = survey.is_steep(&equation);
        let mut resolution = Resolution::new(&equation, &survey, settings.accuracy())?;
        let mut calendar = Calendar::new(&equation, &survey)?;
        let context = Context::new(equation.refined(resolution.rules.fineness)?, resolution.rules.marks);
        let (equation, trainer) = (&context.equation, trainer(settings.method));
        let mut limits = Limits {
            settings: settings.clone(),
            dimension: context.dimension(),
            freedom: if equation.model.is_deterministic() {
                context.dimension()
            } else {
                context.noise_modes()
            },
            fewest_steps: calendar.switches.len() + 1,
            // Between the dates, û is then of no use to anyone.
            leaps: context.can_leap() && settings.value_tolerance.is_some(),
            least_reach: 1.0,
            order: trainer.order(&context),
        };
        let strength = if context.driver.is_controlled() && !context.has_controls() {
            survey.control_strength(equation)
        } else {
            0.0
        };
        // The non-local term is explicit in the labels, so it needs two steps for each jump.
        let for_jumps = context.jumps.as_ref().map_or(0.0, |jumps| 2.0 * jumps.rate * context.horizon());
        let first = |limits: &Limits, calendar: &Calendar, resolution| {
            let steps = Grid::first_steps(calendar, context.horizon(), trainer.evenness(&context));
            let sizes = trainer.first_sizes(limits.first(steps, strength, resolution));
            // With controls, longer steps would be unstable, and the first paths must explore.
            let (least, reach) = if context.has_controls() {
                (steps, if regulator.is_some() || context.is_quadratic() { 1.0 } else { EXPLORING })
            } else {
                (0, sizes.reach)
            };
            // Labels without noise need fewer samples, and the u of a nonlinear plant needs more units.
            let is_bent = context.has_controls() && !equation.model.has_linear_drift();
            let wider = 1 + usize::from(is_bent);
            let sizes = limits.within(Sizes {
                steps: sizes.steps.max(least).max(for_jumps as usize),
                // Units could only add errors to a quadratic u.
                width: if context.is_quadratic() && settings.method == Method::Default {
                    1
                } else {
                    wider * sizes.width
                },
                samples: sizes.samples * (1 + wider) / if equation.model.is_deterministic() { 4 } else { 2 },
                reach,
                keeps_policy: is_bent && regulator.as_ref().is_some_and(|own| own.at_rest.is_some()),
                ..sizes
            });
            if sizes.network == Architecture::Ridge {
                sizes
            } else {
                limits.with_network(sizes.network, sizes)
            }
        };
        limits.check_samples(&first(&limits, &calendar, resolution))?;

        let coverage = Coverage::new(&context, &survey, &calendar, settings.accuracy())?;
        (limits.least_reach, resolution.precision) =
            (coverage.reach(), resolution.precision.max(coverage.precision()));
        if let Some(share) = coverage.first_step() {
            calendar.shorten_start(share * context.horizon(), context.horizon());
        }
        let (mut sizes, features) = (
            first(&limits, &calendar, resolution),
            Features::choose(equation, &survey, resolution.rules.fineness)?,
        );
        sizes.substeps = survey.substeps(equation, context.horizon() / sizes.steps as f64)?;
        let frames = features.frames(equation)?;
        let at_rest = regulator.as_ref().and_then(|own| own.at_rest.as_ref()).map(Local::function);
        let radius = vec![or_one(deviation(&survey.ends)); context.dimension()];
        let networks = |own: Regulator| Networks::of(&own, context.horizon(), &frames, &radius);
        let regulator = regulator.map(networks).transpose()?;
        Ok((
            Self {
                context,
                survey,
                calendar,
                coverage,
                features,
                frames,
                regulator,
                at_rest,
                engine,
                limits,
            },
            sizes,
        ))
    }

    /// Whether the regulator can be an answer. That of an infinite horizon must not depend on t.
    pub fn has_fallback(&self) -> bool {
        self.regulator.is_some() && (self.at_rest.is_some() || !self.context.problem().is_endless)
    }

    pub fn fallback(&self) -> Option<Networks> {
        let regulator = self.regulator.as_ref().filter(|_| self.has_fallback())?;
        Some(if self.at_rest.is_some() { regulator.along_course() } else { regulator.clone() })
    }

    /// The context of a plant that comes to rest within an infinite horizon, as one whose horizon is finite.
    pub fn until_rest(&self, context: &Context) -> Option<Context> {
        let mut context = context.clone();
        (context.equation.terminal, context.equation.problem.is_endless) = (self.at_rest.clone()?, false);
        Some(context)
    }

    pub fn grid(&self, sizes: &Sizes) -> Grid {
        let evenness = trainer(self.limits.settings.method).evenness(&self.context);
        Grid::new(&self.calendar, self.context.horizon(), evenness, sizes.steps)
    }

    /// The context of a round. A ramp as narrow as its steps moves u by O(1/N²), and is still hit by enough samples.
    pub fn context(&self, sizes: &Sizes) -> Result<Context> {
        let equation = self.context.equation.refined(sizes.rules.fineness)?;
        Ok(Context::new(self.survey.with_ramps(&equation, 0.5 / sizes.steps as f64), sizes.rules.marks)
            .with_substeps(sizes.substeps))
    }
}
