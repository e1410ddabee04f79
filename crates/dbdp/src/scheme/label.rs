//! One backward step of the equation, as a graph: the target that û is trained on and judged by.
//!
//! With a = ∂ψ/∂z and c = ∂ψ/∂y at a guess of u(t, x), the noise is shifted by a and the driver
//! becomes ψ − a·z, which leaves u unchanged (Girsanov). That driver is stationary in z and linear
//! in y near the guess, so the trapezoidal rule needs no iteration. The pathwise derivative of the
//! label in x is a label for ∇u of the same order.

use hilbert_expr::{Expr, Function, Unary};

use super::coverage::Coverage;
use super::transition::Transition;
use crate::error::Result;
use crate::problem::{Context, Pace, Unknowns};
use crate::value::{Passage, Reading, Snapshot};

/// The change of the control over a step, beside the move of the state, at which half its gain counts.
const STIFF: f64 = 0.5;

/// A state that leaves late for a well must go this many times as fast as its route does.
const BOLDNESS: f64 = 3.0;

/// What decides the control.
#[derive(Clone, Debug)]
pub(crate) enum Policy {
    /// ẑ.
    Feedback,
    /// ẑ, or another z that does better over this step: 0, or ẑ from a little way towards a distant well.
    Boldest,
    /// This value of z. The label is then the cost of one step under the control that it gives.
    Given(Vec<f64>),
    /// Nothing is done.
    Idle,
}

impl Policy {
    /// The z that it has in place of ẑ.
    fn z(&self) -> Option<Expr> {
        match self {
            Self::Feedback | Self::Boldest => None,
            Self::Given(z) => Some(Expr::constant(z)),
            Self::Idle => Some(0.0.into()),
        }
    }
}

/// Graphs in a state `x` and the step's `normals`.
pub(crate) struct Step<'a> {
    pub transition: Transition<'a>,
    pub x: Expr,
    pub normals: Expr,
    /// Its mean is the value of not stopping at (t, x).
    pub label: Expr,
    /// The gain that the label leaves out, because the step is too long to tell how much of it is real.
    pub doubt: Expr,
    /// What an error in û at the next state is multiplied by in the label.
    pub weight: Expr,
    pub control: Expr,
    /// (a shift of the noise, the control) ↦ the state at the end without jumps. Landings share what the
    /// noise does not move.
    landing: Function<2>,
}

/// The implicit weight for which the θ-method solves y′ = cy exactly over a step, with z = hc.
/// It is ½ at z = 0, and tends to 1 for a stiff driver. Where y grows faster than a step can
/// follow it is cut down, so that one wild guess cannot overflow.
fn fitted_weight(z: &Expr) -> Expr {
    // Below 0.1 the closed form loses more to rounding than the series to truncation.
    let is_small = (0.1 - z.abs()).step();
    let exact = &is_small * (0.5 - z / 12.0)
        + (1.0 - &is_small) * (z.unary(Unary::Inverse) - (z.exp() - 1.0).unary(Unary::Inverse));
    exact.min(0.5 / z.max(0.5))
}

/// How far to count on the gain from adapting the control `a` within a step, at whose end the feedback
/// is `later`. It is 1 − O(h⁴) where u is smooth. Where the feedback changes by as much as the state
/// moves it falls to 0, and the label is the true cost of holding `a`, which cannot feed on errors of û.
fn trust(h: f64, a: &Expr, later: &Expr, noise: &Expr) -> Expr {
    // The move is that along the change, in standard deviations of the noise.
    let change = later - a;
    let size = change.dot(&change);
    let moved = 1.0 + h * a.dot(a) + change.dot(noise).square() * size.unary(Unary::Inverse);
    (1.0 / (1.0 + (h * size / moved / STIFF.powi(2)).square())).frozen()
}

/// The same for controls of the problem's own. The `gain` counts while it is small beside the running cost
/// of holding them, so a label is never far below a true cost.
fn trust_in_controls(pace: &Pace, gain: &Expr, held: &Expr) -> Expr {
    (1.0 / (1.0 + (gain / (held.abs() + STIFF.powi(2) * pace.typical)).square())).frozen()
}

/// Where the derivative of ψ at the start of a step is taken, if A is diagonal and stiff. `end` is the
/// mean state at the end.
///
/// A stiff mode forgets its start long before the trapezoidal rule does. The rule's value is right for it, but
/// its gradient is h / 2 where the truth is 1 / 2λ. This is exact for a quadratic cost.
fn forgetting(context: &Context, h: f64, x: &Expr, end: &Expr) -> Option<Expr> {
    let rates = context
        .equation
        .model
        .generator
        .as_diagonal()
        .filter(|rates| rates.iter().any(|rate| rate * h < -STIFF))?;
    // What the start must weigh, for the rule to integrate a decay by e^z exactly.
    let weight = |z: f64| 2.0 * z.exp_m1() / z - z.exp();
    let towards_end = |share: &dyn Fn(f64) -> f64| {
        let factor =
            |rate: &f64| Some(rate * h).filter(|&z| z < -1e-4).map_or(0.0, |z| (share(z) - 1.0) / z.exp_m1());
        x + Expr::constant(&Vec::from_iter(rates.iter().map(factor))) * (end - x)
    };
    Some(towards_end(&|z| weight(2.0 * z) / weight(z)).with_derivative_of(&towards_end(&weight)))
}

/// What one end of a step reads at a state.
#[derive(Clone)]
struct End {
    unknowns: Unknowns,
    continuation: Expr,
    /// What the jumps add to the equation, apart from ψ.
    of_jumps: Expr,
}

impl End {
    fn new(snapshot: &Snapshot, t: &Expr, x: &Expr, policy: &Policy, mark_shift: &Expr) -> Self {
        let Reading { u, z, continuation } = snapshot.at(x);
        let z = policy.z().unwrap_or_else(|| z.clone()).repeat(z.width());
        let Some(jumps) = &snapshot.context.jumps else {
            return Self {
                unknowns: Unknowns { y: u, z, nonlocal: 0.0.into() },
                continuation,
                of_jumps: 0.0.into(),
            };
        };
        let value = snapshot.value();
        let terms = jumps.terms(t, x, (&value, &u), mark_shift);
        // The last term has mean 0 if the drift's compensator is exact, and mends it if not. It also
        // cancels the part of the rule's noise that is linear in the jump.
        let [gradient] =
            Function { outputs: [value.outputs[0].gradient(&value.inputs[0])], ..value }.call([x]);
        let of_jumps = &terms.nonlocal + gradient.dot(&terms.imbalance).frozen();
        Self { unknowns: Unknowns { y: u, z, nonlocal: terms.nonlocal }, continuation, of_jumps }
    }
}

impl<'a> Step<'a> {
    /// The step from the time of `guess` to that of `later`.
    pub fn new(guess: &Snapshot<'a>, later: &Snapshot, coverage: &Coverage, policy: &Policy) -> Result<Self> {
        let (context, t, h) = (guess.context, guess.t, later.t - guess.t);
        let (driver, transition) = (&context.driver, Transition::new(context, (t, h), coverage)?);
        let [x, normals] = [context.dimension(), transition.normals()].map(Expr::input);
        let ([start, end], mark_shift) = (transition.times(&normals), transition.mark_shift(&normals));

        let mut here = End::new(guess, &start, &x, policy, &(&mark_shift - 0.25));
        if let Policy::Boldest = policy {
            here.unknowns.z = best_z(&transition, later, coverage, &x, &here.unknowns);
        }
        let (hamiltonian, is_idle) = (context.equation.hamiltonian.as_ref(), matches!(policy, Policy::Idle));
        let control = if is_idle && hamiltonian.is_some() {
            context.idle()
        } else {
            context.control(&start, &x, &here.unknowns)
        };
        (here.unknowns.y, here.unknowns.z) = (here.continuation.frozen(), here.unknowns.z.frozen());
        let slopes = driver.slopes(&start, &x, &here.unknowns);
        // The gradient follows the problem's own controls, so that it is that of their true cost. An error in
        // them then counts only squared, which keeps long steps stable.
        let (c, a) =
            (slopes.y.frozen(), if hamiltonian.is_some() { control.clone() } else { slopes.z.frozen() });
        // A rough φ has no z to put in ψ, so the last step is fully implicit.
        let is_implicit = later.t >= context.horizon() && !context.roughness.is_smooth();
        let theta = if is_implicit { 1.0.into() } else { fitted_weight(&(h * &c)) };
        let source = |t: &Expr, x: &Expr, End { unknowns, of_jumps, .. }: &End| {
            driver.at(t, x, unknowns) + of_jumps - context.gain(t, x, &a, &unknowns.z)
        };
        // The same if the control is held.
        let held = |t: &Expr, x: &Expr, end: &End| match hamiltonian {
            Some(own) => {
                &own.price.call([t, x, &end.unknowns.y, &end.unknowns.nonlocal, &a])[0] + &end.of_jumps
            }
            None => source(
                t,
                x,
                &End {
                    unknowns: Unknowns { z: here.unknowns.z.clone(), ..end.unknowns.clone() },
                    ..end.clone()
                },
            ),
        };

        // Opposite noises cancel the odd part of the noise, and the control variate most of the rest.
        // The further normals of noise that depends on the state must not turn: they multiply the others.
        let m = context.noise_modes();
        let turned = if context.equation.model.is_additive() { transition.diffusive_normals() } else { m };
        let landing = Function::new([turned, a.width()], |[shift, control]| {
            [transition.under(control).0.landing(&x, &normals, shift)]
        });
        let (forwards, backwards) =
            (transition.under(&a).1.embed(0, turned), -2.0 / h.sqrt() * normals.select(0..turned));
        let [[plus, plus_doubt, plus_state], [minus, minus_doubt, minus_state]] =
            [(forwards.clone(), 0.0), (forwards + backwards, -0.5)].map(|(shift, offset)| {
                let [state] = landing.call([&shift, &a]);
                let there = End::new(later, &end, &state, policy, &(&mark_shift + offset));
                let mut running = held(&end, &state, &there);
                let mut doubt = Expr::from(0.0);
                if driver.has_choice() && policy.z().is_none() {
                    let gain = source(&end, &state, &there) - &running;
                    let trust = match &coverage.pace {
                        Some(pace) => trust_in_controls(pace, &gain, &running),
                        None => trust(
                            h,
                            &a,
                            &context.control(&end, &state, &there.unknowns),
                            &normals.select(0..m),
                        ),
                    };
                    (running, doubt) = (running + &trust * &gain, (1.0 - trust) * gain);
                } else if hamiltonian.is_none() {
                    running = source(&end, &state, &there);
                }
                [(1.0 - &theta) * h * running + there.unknowns.y, (1.0 - &theta) * h * doubt, state]
            });
        let (explicit, implicit) = (1.0 + (1.0 - &theta) * h * &c, 1.0 - &theta * h * &c);
        let variate =
            control_variate(&transition, [guess, later], policy, [&x, &normals, &a.frozen(), &explicit])?;
        let ahead = (plus + minus) / 2.0 - &explicit * variate;
        let mut running = held(&start, &x, &here);
        if let Some(settled) = forgetting(context, h, &x, &((plus_state + minus_state) / 2.0))
            .filter(|_| !is_implicit && context.jumps.is_none())
        {
            running = running.with_derivative_of(&held(&start, &settled, &here));
        }
        let label = (ahead + &theta * h * (running - &c * &here.unknowns.y)) / &implicit;

        // A driver that reads `nonlocal` changes the rate at which jumps carry errors.
        let weight =
            explicit / implicit * transition.jump_ratio(&normals, &(1.0 + slopes.nonlocal.frozen()))?;
        Ok(Self {
            transition,
            x,
            normals,
            label,
            doubt: (plus_doubt + minus_doubt) / 2.0,
            weight,
            control,
            landing,
        })
    }

    /// The state at the end of the step, under the control and a further `shift` of the noise.
    pub fn next(&self, shift: impl Into<Expr>) -> Expr {
        if self.transition.has_jumps() {
            return self.transition.steered(&self.x, &self.normals, &self.control, &shift.into());
        }
        let shift = self.transition.under(&self.control).1 + shift.into();
        let [next] = self.landing.call([&shift.embed(0, self.landing.inputs[0].width()), &self.control]);
        next
    }

    /// (x, the normals of this many draws) ↦ the mean of their labels.
    pub fn mean_label(self, draws: usize) -> Function<2> {
        let (width, x) = (self.normals.width(), self.x.clone());
        let one = Function { inputs: [self.x, self.normals], outputs: [self.label] };
        if draws == 1 {
            return one;
        }
        let normals = Expr::input(draws * width);
        let labels =
            (0..draws).flat_map(|draw| one.call([&x, &normals.select(draw * width..(draw + 1) * width)]));
        let mean = labels.fold(Expr::from(0.0), |sum, label| sum + label) / draws as f64;
        Function { inputs: [x, normals], outputs: [mean] }
    }
}

/// The z that does best over one step without noise, among that of the guess and its rivals.
///
/// Between two wells u has a kink, and a feedback on one side knows nothing of the other. With the
/// rivals the kink moves at its true speed, and a wild guess does no worse than no control.
fn best_z(
    transition: &Transition,
    later: &Snapshot,
    coverage: &Coverage,
    x: &Expr,
    guess: &Unknowns,
) -> Expr {
    let (driver, t, still) = (&later.context.driver, transition.t.into(), Expr::zeros(transition.normals()));
    // The cost of one step, and ẑ at its end.
    let attempt = |z: &Expr| {
        let unknowns = Unknowns { z: z.clone(), ..guess.clone() };
        let a = driver.slopes(&t, x, &unknowns).z;
        let end = later.at(&transition.landing(x, &still, &a));
        (coverage.sign_of_cost * (end.u + transition.h * (driver.at(&t, x, &unknowns) - a.dot(z))), end.z)
    };
    let rivals: Vec<_> = coverage
        .distant_wells()
        .map(|well| attempt(&(BOLDNESS * Expr::constant(well.strongest()))).1)
        .collect();
    if rivals.is_empty() {
        return guess.z.clone();
    }
    let first = (attempt(&guess.z).0, guess.z.clone());
    let best = rivals.into_iter().chain([driver.zero().z]).fold(first, |(lowest, best), z| {
        let cost = attempt(&z).0;
        (cost.min(&lowest), &best + (1.0 - (&cost - lowest).step()) * (z - &best))
    });
    best.1
}

/// The variate of the network at the end of the step.
fn control_variate(
    transition: &Transition,
    [guess, later]: [&Snapshot; 2],
    policy: &Policy,
    [x, normals, control, growth]: [&Expr; 4],
) -> Result<Expr> {
    let Some(net) = later.net.as_ref().filter(|_| !guess.context.equation.model.is_deterministic()) else {
        return Ok(0.0.into());
    };
    let (context, &Transition { t, h, .. }) = (guess.context, transition);
    let landing =
        |x: &Expr, xi: &Expr| transition.landing(x, &xi.embed(0, transition.normals()), &0.0.into());
    let (steered, shift) = transition.under(control);
    let steered = |x: &Expr, xi: &Expr| steered.landing(x, &xi.embed(0, transition.normals()), &0.0.into());
    let [_, time] = transition.times(&Expr::zeros(transition.normals()));
    let source = |x: &Expr, end: &Expr| {
        let mut unknowns = later.unknowns(end);
        let steering = match policy.z() {
            None => context.gain(&time, end, &guess.control(x), &unknowns.z),
            Some(z) => {
                unknowns.z = z.repeat(unknowns.z.width());
                0.0.into()
            }
        };
        let growth = context.driver.slopes(&time, end, &unknowns).y * &unknowns.y;
        h / 2.0 * (context.driver.at(&time, end, &unknowns) - steering - growth)
    };
    let (from, to, law) = (&guess.frame, &later.frame, &later.node.law);
    net.control_variate(&Passage {
        context,
        t,
        h,
        from,
        to,
        law,
        x,
        normals,
        control: &shift,
        diffusive: transition.diffusive_normals(),
        landing: &landing,
        steered: &steered,
        source: &source,
        driver: &|end| h / 2.0 * context.driver.at(&time, end, &later.unknowns(end)),
        growth,
    })
}
