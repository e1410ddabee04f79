//! The default step: exponential Runge-Kutta, of weak order 2.

use hilbert_expr::{Expr, Function};

use crate::error::{Result, check_range};
use crate::jumps::{Arrivals, Jump};
use crate::milstein::Increment;
use crate::model::Model;
use crate::taming::Stages;

/// The inset of the plain step. It puts a switch in t that lies on a node on its right side, even in `f32`.
const INSET: f64 = 1e-4;

impl Model {
    /// The graph of (t, x, normals, v) ↦ the state at t + h by the default step, for v in (−1, 1).
    ///
    /// The drift is read |v| h / 2 inside each end of the step, and the diffusion and the size of
    /// the jumps v h / 2 after its middle. With v uniform, forcing in t has no bias however fast it is.
    pub fn inset_step(&self, h: f64) -> Result<Function<4>> {
        let v = Expr::input(1);
        let Function { inputs: [t, x, normals], outputs } = self.step_with_inset(h, &v)?;
        Ok(Function { inputs: [t, x, normals, v], outputs })
    }

    /// (t, x, normals) ↦ the state at t + h.
    pub(crate) fn second_order_step(&self, h: f64) -> Result<Function<3>> {
        self.step_with_inset(h, &INSET.into())
    }

    fn step_with_inset(&self, h: f64, v: &Expr) -> Result<Function<3>> {
        check_range("the time step", h, h > 0.0, "positive")?;
        let logarithms = self.geometric.as_ref().map(|geometric| geometric.logarithms(self));
        let (model, m) = (logarithms.as_ref().unwrap_or(self), self.noise_modes());
        let flow = model.linear.flow(h)?;
        let half_flow = if model.is_additive() { None } else { Some(model.linear.flow(h / 2.0)?) };
        let carrier = model.transport.over(&model.linear, &flow, h, m)?;
        let arrivals = self.arrivals(h / 2.0)?;
        let for_increment = m + model.milstein.signs();
        let (for_noise, for_half) =
            (for_increment + carrier.normals(), arrivals.as_ref().map_or(0, Arrivals::width));

        Ok(Function::new([1, self.dimension(), for_noise + 2 * for_half], |[t, x, normals]| {
            let (inset, midway) = (h / 2.0 * v.abs(), t + h / 2.0 * (1.0 + v));
            let stages =
                Stages { drift: &model.rest, flow: &flow, h, early: t + &inset, late: t + (h - inset) };
            // Half of the jumps come before the rest of the step and half after, as in Strang splitting.
            let jump = |x: Expr, offset: usize| {
                let jumps = arrivals.iter().flat_map(|arrivals| arrivals.jumps(normals, offset));
                jumps.fold(x, |x, jump| self.displacement(&midway, &x, &jump) + x)
            };
            let between_jumps = |x: &Expr| {
                model.taming.step(&stages, x, |f| {
                    // The diffusion reads the state that the drift alone reaches midway.
                    let middle = half_flow
                        .as_ref()
                        .map_or(x.clone(), |half| x.apply(&flow.half) + (h / 2.0 * f).apply(&half.phi_1));
                    let filter = model.linear.is_diagonal().then_some(&flow.filter);
                    let at = Increment { diffusion: &model.diffusion, t: &midway, x: &middle, h, filter };
                    let increment = model.milstein.increment(&at, normals);
                    carrier.carry(&increment, &midway, |xi| at.plain(xi), (normals, for_increment))
                })
            };
            let x = jump(x.clone(), for_noise);
            let end =
                self.geometric.as_ref().map_or_else(|| between_jumps(&x), |own| own.after(&x, between_jumps));
            [jump(end, for_noise + for_half)]
        }))
    }

    /// Each jump that the default step of length `h` may take, in order, when these normals drive it.
    pub fn jumps_in(&self, h: f64, normals: &Expr) -> Result<Vec<Jump>> {
        let Some(arrivals) = self.arrivals(h / 2.0)? else { return Ok(Vec::new()) };
        let offsets = [2, 1].map(|halves| normals.width() - halves * arrivals.width());
        Ok(offsets.into_iter().flat_map(|offset| arrivals.jumps(normals, offset)).collect())
    }
}
