//! One backward step of the equation, as a graph: the target that û is trained on and judged by.
//!
//! With a = ∂ψ/∂z and c = ∂ψ/∂y at a guess of u(t, x), the noise is shifted by a and the driver
//! becomes ψ − a·z, which leaves u unchanged (Girsanov). That driver is stationary in z and linear
//! in y near the guess, so the trapezoidal rule needs no iteration. The pathwise derivative of the
//! label in x is a label for ∇u of the same order.

use hilbert_expr::{Expr, Function, Unary};
use stochastic::Scheme;

use crate::Result;
use crate::timeline::{Local, Slice};
use crate::variate::control_variate;

/// Graphs in a state `x` and the step's `normals`.
pub(crate) struct Step {
    pub x: Expr,
    pub normals: Expr,
    /// Its mean is the value of not stopping at (t, x).
    pub label: Expr,
    /// The state at the end of the step, under the control and with jumps.
    pub next: Expr,
    /// What an error in û at `next` is multiplied by in the label.
    pub weight: Expr,
}

/// The state after a step from `t`, with the noise shifted by the control `a`.
pub(crate) fn steered(step: &Function<3>, (t, h): (f64, f64), x: &Expr, normals: &Expr, a: &Expr) -> Expr {
    let normals = normals.select(0..step.inputs[2].width());
    step.call([&t.into(), x, &(&normals + (h.sqrt() * a).embed(0, normals.width()))])[0].clone()
}

/// The implicit weight for which the θ-method solves y′ = cy exactly over a step, with z = hc.
/// It is ½ at z = 0, and tends to 1 for a stiff driver. Where y grows faster than a step can
/// follow it is cut down, so that one wild guess cannot overflow.
fn fitted_weight(z: &Expr) -> Expr {
    let is_small = (0.1 - z.abs()).step();
    let exact = &is_small * (0.5 - z / 12.0)
        + (1.0 - &is_small) * (z.unary(Unary::Inverse) - (z.exp() - 1.0).unary(Unary::Inverse));
    exact.min(0.5 / z.max(0.5))
}

impl Step {
    /// The step from the time of `guess` to that of `later`.
    pub fn new(guess: &Slice, later: &Slice) -> Result<Self> {
        let (context, t, h) = (guess.context, guess.t, later.t - guess.t);
        let model = &context.equation.model;
        let smooth = context.between_jumps.step(Scheme::SecondOrder, h)?;
        let jumping = model.jumps.as_ref().map(|_| model.step(Scheme::SecondOrder, h)).transpose()?;
        let widths = [context.dimension(), jumping.as_ref().unwrap_or(&smooth).inputs[2].width()];
        let [x, normals] = widths.map(Expr::input);

        let local = guess.at(&x);
        let here = Local { u: local.continuation.frozen(), z: local.z.frozen(), ..local };
        let [c, a, by_nonlocal] = guess.slopes(&x, &here).map(|slope| slope.frozen());
        // A rough φ has no z to put in ψ, so the last step is fully implicit.
        let is_implicit = later.t >= context.horizon() && context.equation.problem.is_rough();
        let theta = if is_implicit { 1.0.into() } else { fitted_weight(&(h * &c)) };
        let source = |slice: &Slice, x: &Expr, local: &Local| {
            slice.driver(x, local) + &local.nonlocal - a.dot(&local.z)
        };

        // Every landing is this graph with another shift, so they share what the noise does not move.
        let shift = Expr::input(context.noise_modes());
        let landing = Function { outputs: [steered(&smooth, (t, h), &x, &normals, &shift)], inputs: [shift] };
        // Opposite noises cancel the odd part of the noise, and the control variate most of the rest.
        let opposite = &a + -2.0 / h.sqrt() * normals.select(0..a.width());
        let [plus, minus] = [&a, &opposite].map(|shift| {
            let [end] = landing.call([shift]);
            let local = later.at(&end);
            (1.0 - &theta) * h * source(later, &end, &local) + local.u
        });
        let (explicit, implicit) = (1.0 + (1.0 - &theta) * h * &c, 1.0 - &theta * h * &c);
        let ahead =
            (plus + minus) / 2.0 - &explicit * control_variate(&smooth, guess, later, [&x, &normals, &a])?;
        let label = (ahead + &theta * h * (source(guess, &x, &here) - &c * &here.u)) / &implicit;

        let control = guess.control(&x);
        let next = match &jumping {
            Some(step) => steered(step, (t, h), &x, &normals, &control),
            None => landing.call([&control])[0].clone(),
        };
        let mut weight = explicit / implicit * later.goes_on(&next);
        if let Some((rate, _)) = model.jumps {
            // A driver that reads `nonlocal` changes the rate at which jumps carry errors.
            weight = weight
                * (1.0 + &by_nonlocal).pow(model.jump_count(h, &normals)?)
                * (-rate * h * by_nonlocal).exp();
        }
        Ok(Self { x, normals, label, next, weight })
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
