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
        let jumping =
            if model.jumps.is_some() { model.step(Scheme::SecondOrder, h)? } else { smooth.clone() };
        let [x, normals] = [context.dimension(), jumping.inputs[2].width()].map(Expr::input);

        let local = guess.at(&x);
        let here = Local { u: local.continuation.frozen(), z: local.z.frozen(), ..local };
        let [c, a, by_nonlocal] = guess.slopes(&x, &here).map(|slope| slope.frozen());
        // A rough φ has no z to put in ψ, so the last step is fully implicit.
        let is_implicit = later.t >= context.horizon() && context.equation.problem.is_rough();
        let theta = if is_implicit { 1.0.into() } else { fitted_weight(&(h * &c)) };
        let source = |slice: &Slice, x: &Expr, local: &Local| {
            slice.driver(x, local) + &local.nonlocal - a.dot(&local.z)
        };

        // Opposite noises cancel the odd part of the noise, and the control variate most of the rest.
        let [plus, minus] = [normals.clone(), -&normals].map(|normals| {
            let end = steered(&smooth, (t, h), &x, &normals, &a);
            let local = later.at(&end);
            (1.0 - &theta) * h * source(later, &end, &local) + local.u
        });
        let (explicit, implicit) = (1.0 + (1.0 - &theta) * h * &c, 1.0 - &theta * h * &c);
        let ahead =
            (plus + minus) / 2.0 - &explicit * control_variate(&smooth, guess, later, [&x, &normals, &a])?;
        let label = (ahead + &theta * h * (source(guess, &x, &here) - &c * &here.u)) / &implicit;

        let next = steered(&jumping, (t, h), &x, &normals, &guess.control(&x));
        let mut weight = explicit / implicit * later.goes_on(&next);
        if let Some((rate, _)) = model.jumps {
            // A driver that reads `nonlocal` changes the rate at which jumps carry errors.
            weight = weight
                * (1.0 + &by_nonlocal).pow(model.jump_count(h, &normals)?)
                * (-rate * h * by_nonlocal).exp();
        }
        Ok(Self { x, normals, label, next, weight })
    }
}
