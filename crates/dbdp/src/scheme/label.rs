//! One backward step of the equation, as a graph: the target that û is trained on and judged by.
//!
//! With a = ∂ψ/∂z and c = ∂ψ/∂y at a guess of u(t, x), the noise is shifted by a and the driver
//! becomes ψ − a·z, which leaves u unchanged (Girsanov). That driver is stationary in z and linear
//! in y near the guess, so the trapezoidal rule needs no iteration. The pathwise derivative of the
//! label in x is a label for ∇u of the same order.

use hilbert_expr::{Expr, Function, Unary};

use super::coverage::Coverage;
use super::forgetting;
use super::policy::{Policy, best_z};
use super::strata;
use super::transition::Transition;
use super::variate::control_variate;
use crate::error::Result;
use crate::problem::{Crossing, Pace, TINY, Unknowns, uneven};
use crate::value::{Reading, Snapshot};

/// The change of the control over a step, beside the move of the state, at which half its gain counts.
const STIFF: f64 = 0.5;

/// Graphs in a state `x` and the step's `normals`.
pub(crate) struct Step<'a> {
    pub transition: Transition<'a>,
    pub x: Expr,
    pub normals: Expr,
    /// Its mean is the value of not stopping at (t, x).
    pub label: Expr,
    /// The gain that the label leaves out, because the step is too long to tell how much of it is real.
    pub doubt: Expr,
    /// What an error in û at the next state is multiplied by in the label, unless the process ends first.
    growth: Expr,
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
    let moved = 1.0 + h * a.dot(a) + change.dot(noise).square() / size.max(TINY);
    (1.0 / (1.0 + (h * size / moved / STIFF.powi(2)).square())).frozen()
}

/// The same for controls of the problem's own. The `gain` counts while it is small beside the running cost
/// of holding them, so a label is never far below a true cost.
fn trust_in_controls(pace: &Pace, gain: &Expr, held: &Expr) -> Expr {
    (1.0 / (1.0 + (gain / (held.abs() + 2.0 * pace.typical)).square())).frozen()
}

/// The rate at which a linear feedback answers what the controls do to the state.
fn response(later: &Snapshot, pace: &Pace) -> f64 {
    let (context, change) =
        (later.context, Expr::constant(&pace.amplitude) * uneven(pace.amplitude.len(), 0.0));
    let (t, start) = (context.inside(later.t), Expr::constant(&context.problem().start.mean));
    let pushes = context
        .equation
        .model
        .steering
        .iter()
        .flat_map(|own| own.push.call([&t, &start, &(context.idle() + &change)]));
    let answer =
        later.control(&pushes.fold(start.clone(), |state, push| state + push)) - later.control(&start);
    (answer.dot(&answer) / change.dot(&change)).sqrt().as_constant().map_or(f64::INFINITY, |rate| rate[0])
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
        let hamiltonian = context.equation.hamiltonian.as_ref();
        let control = match policy {
            Policy::Idle if hamiltonian.is_some() => context.idle(),
            Policy::Kept([feedback, _]) => feedback.call([&x])[0].clone(),
            _ => context.control(&start, &x, &here.unknowns),
        };
        // The label of a quadratic u stays quadratic if nothing is frozen or distrusted. Stiff controls need both.
        let is_plain = context.is_quadratic()
            && coverage.pace.as_ref().is_none_or(|pace| h * response(later, pace) < STIFF);
        let settled = |own: &Expr| if is_plain { own.clone() } else { own.frozen() };
        (here.unknowns.y, here.unknowns.z) = (here.continuation.frozen(), settled(&here.unknowns.z));
        let slopes = driver.slopes(&start, &x, &here.unknowns);
        let c = slopes.y.frozen();
        // A rough φ has no z to put in ψ, so the last step is fully implicit.
        let is_implicit =
            later.t >= context.horizon() && !context.roughness.is_smooth() && driver.is_controlled();
        let theta = if is_implicit { 1.0.into() } else { fitted_weight(&(h * &c)) };
        let (explicit, implicit) = (1.0 + (1.0 - &theta) * h * &c, 1.0 - &theta * h * &c);
        let searched =
            hamiltonian.filter(|own| own.only_pushes && !is_plain && matches!(policy, Policy::Boldest));

        // What follows is a graph in the control `a`.
        let a = Expr::input(control.width());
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
                    let gain = match policy {
                        Policy::Kept([_, feedback]) => {
                            let adapted = &running + context.gain(&end, &state, &a, &there.unknowns.z);
                            let adapted = Function { inputs: [a.clone()], outputs: [adapted] };
                            (&adapted.call([&feedback.call([&state])[0]])[0] - &adapted.outputs[0]).frozen()
                        }
                        _ => source(&end, &state, &there) - &running,
                    };
                    let trust = match &coverage.pace {
                        _ if is_plain => 1.0.into(),
                        Some(pace) => trust_in_controls(pace, &gain, &running),
                        None => trust(
                            h,
                            &a,
                            &context.control(&end, &state, &there.unknowns),
                            &normals.select(0..m),
                        ),
                    };
                    let gain = if searched.is_some() { gain.frozen() } else { gain };
                    (running, doubt) = (running + &trust * &gain, (1.0 - trust) * gain);
                } else if hamiltonian.is_none() {
                    running = source(&end, &state, &there);
                }
                let mut ahead = (1.0 - &theta) * h * running + there.unknowns.y;
                if let Some(barrier) = &context.equation.barrier {
                    // A path that ends is paid then, and has run up costs only until then.
                    let Crossing { survival, share, value } = barrier.crossing([&start, &end], h, &x, &state);
                    let cost = h * (held(&start, &x, &here) - &c * &here.unknowns.y);
                    let ended = &implicit * (value * (h * &share * &c).exp() + share * &cost) - &theta * cost;
                    (ahead, doubt) = (&survival * ahead + (1.0 - &survival) * ended, survival * doubt);
                }
                [ahead, (1.0 - &theta) * h * doubt, state]
            });
        let starts = forgetting::starts(context, h, &x, [&plus_state, &minus_state]);
        let running = match starts.filter(|_| !is_implicit && context.jumps.is_none()) {
            Some([first, second]) => (held(&start, &first, &here) + held(&start, &second, &here)) / 2.0,
            None => held(&start, &x, &here),
        };
        let total = (plus + minus) / 2.0 + &theta * h * (running - &c * &here.unknowns.y);
        let outcome = Function { inputs: [a.clone()], outputs: [total, (plus_doubt + minus_doubt) / 2.0] };
        let a = match (searched, hamiltonian) {
            (Some(own), _) => {
                let rate = &outcome.outputs[0] / h;
                own.best_held([&start, &x], &here.unknowns, [&rate, &a, &control])
            }
            // The gradient follows these controls, so that it is that of their true cost.
            (None, Some(_)) => control.clone(),
            (None, None) => settled(&slopes.z),
        };
        let [total, doubt] = outcome.call([&a]);
        let variate = control_variate(
            &transition,
            [guess, later],
            policy,
            [&total, &x, &normals, &a.frozen(), &explicit],
        )?;
        let mut label = (total - variate) / &implicit;
        if let Some(barrier) = &context.equation.barrier {
            let is_inside = context.is_inside(t, &x);
            label = &is_inside * label + (1.0 - &is_inside) * barrier.value(&t.into(), &x);
        }

        // A driver that reads `nonlocal` changes the rate at which jumps carry errors.
        let growth =
            explicit / implicit * transition.jump_ratio(&normals, &(1.0 + slopes.nonlocal.frozen()))?;
        Ok(Self { transition, x, normals, label, doubt, growth, control, landing })
    }

    /// What an error in û at this next state is multiplied by in the label. A derivative follows only the chance
    /// of getting there.
    pub fn weight(&self, next: &Expr) -> Expr {
        let ([start, end], Transition { context, h, .. }) =
            (self.transition.times(&self.normals), &self.transition);
        let crossing = context
            .equation
            .barrier
            .as_ref()
            .map(|barrier| barrier.crossing([&start, &end], *h, &self.x, next));
        self.growth.frozen() * crossing.map_or(1.0.into(), |crossing| crossing.survival)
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

    /// The same step, whose label is the mean of this many draws.
    pub fn with_draws(self, draws: usize) -> Self {
        let one = Function { inputs: [self.normals.clone()], outputs: [self.label.clone()] };
        let label =
            |offsets: &Vec<f64>| one.call([&strata::shifted(&self.normals, &Expr::constant(offsets))]);
        let others = strata::offsets(draws, self.normals.width());
        let sum = others.iter().flat_map(label).fold(self.label.clone(), |sum, own| sum + own);
        Self { label: sum / draws as f64, ..self }
    }

    /// (x, normals) ↦ the label.
    pub fn labeller(self) -> Function<2> {
        Function { inputs: [self.x, self.normals], outputs: [self.label] }
    }
}
