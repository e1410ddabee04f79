//! Where a training path goes in one step, beyond the true law.

use hilbert_expr::Expr;

use super::coverage::Coverage;
use super::routes::{Mixture, Route};
use super::transition::{Transition, uniform};
use crate::problem::{Context, Pace, Unknowns};

/// The share of the training paths that follow routes of one kind.
const ON_ROUTES: f64 = 1.0 / 3.0;

/// The spread of the factor on a training path's route, so that some fall short and some go beyond.
const VIGOUR: f64 = 0.25;

/// The share of their amplitude that controls are shaken by, at first.
const SHAKE: f64 = 0.3;

/// A path stays where it is rather than go where costs are this many times the typical ones.
const LOST: f64 = 6.0;

/// The numbers that a path keeps throughout, which say what kind of path it is.
pub(crate) struct Traits {
    /// Standard normal numbers.
    pub steering: Expr,
    pub(super) size: Expr,
    pub(super) delay: Expr,
    vigour: Expr,
    /// A uniform number.
    pub route: Expr,
}

impl Traits {
    /// The standard normal numbers that they are made from.
    pub const NORMALS: usize = 6;

    pub fn of(normals: &Expr) -> Self {
        let [steering, size, delay, vigour] = [0, 1, 2, 3].map(|k| normals.select([k]));
        Self { steering, size, delay, vigour, route: uniform(normals, 4) }
    }
}

/// A training path at the start of a step.
pub(super) struct Path<'a> {
    pub context: &'a Context,
    pub coverage: &'a Coverage,
    pub transition: &'a Transition<'a>,
    pub x: &'a Expr,
    pub traits: &'a Traits,
    /// The control of the last round, if there is one.
    pub feedback: Option<Expr>,
}

impl Path<'_> {
    /// The next state, where the control is a shift of the noise. A quarter of the paths follow the feedback
    /// throughout, a quarter never, and the rest from a random time on: that is where errors travel. Until then,
    /// some follow the scouts' routes.
    pub fn along_routes(&self, normals: &Expr) -> Expr {
        let Self { context, coverage, transition, x, traits, .. } = *self;
        let (span, m, driver) = ((transition.t, transition.h), context.noise_modes(), &context.driver);
        let along = |routes: &[Route], choice: &Expr| {
            let learnable = routes.iter().filter(|route| route.is_learnable);
            (1.0 + VIGOUR * &traits.vigour)
                * Mixture::new(learnable, ON_ROUTES, span, m).vector(choice, &0.0.into())
        };
        let control = |z: Expr| driver.slopes(&span.0.into(), x, &Unknowns { z, ..driver.zero() }).z;
        let to_well = match along(&coverage.wells, &(1.0 - &traits.route)) {
            z if z.is_zero() => z,
            z => control(z) - control(driver.zero().z),
        };
        // The normal law has its quartiles at about ± 2/3.
        let is_steered = (span.0 / context.horizon() - 0.5 - 0.75 * &traits.steering).step();
        let steered = match &self.feedback {
            Some(feedback) => &is_steered * feedback + (1.0 - &is_steered) * to_well,
            None => to_well,
        };
        transition.steered(x, normals, &steered, &along(&coverage.rare, &traits.route))
    }

    /// The next state, where the problem has controls of its own. They follow the feedback, and are shaken by up
    /// to this `share` of their amplitude, with the last of the plain `normals`.
    pub fn shaken(&self, pace: &Pace, share: f64, inflated: &Expr, normals: &Expr) -> Expr {
        let Self { context, transition, x, traits, .. } = *self;
        let (own, t) = (normals.select(transition.normals()..normals.width()), context.inside(transition.t));
        // Within the time of a response, the quick part moves the state about as far as the lasting one.
        let quick = (pace.response() / transition.h).sqrt() * Expr::constant(&pace.amplitude) * own;
        let lasting = &traits.vigour * Expr::constant(&pace.uniform);
        let size = SHAKE * share * (0.5 + 0.4 * &traits.steering).max(0.0).min(1.2);
        let hamiltonian = context.equation.hamiltonian.as_ref().expect("only controls have a pace");
        let control = self.feedback.clone().unwrap_or_else(|| context.idle()) + size * (quick + lasting);
        let next = transition.steered(x, inflated, &hamiltonian.allowed(&control), &0.0.into());

        let costs = |x: &Expr| {
            let [price] = hamiltonian.price.call([&t, x, &0.0.into(), &0.0.into(), &hamiltonian.modest]);
            [price, context.terminal(x) / context.horizon()]
        };
        let excess = |x: &Expr| {
            let ([running, terminal], [first, last]) =
                (costs(x), costs(&Expr::constant(&context.problem().start.mean)));
            (running - first).abs() + (terminal - last).abs()
        };
        x + (excess(x).max(LOST * pace.typical) - excess(&next)).step() * (&next - x)
    }
}
