//! The default step: exponential Runge-Kutta, of weak order 2.

use hilbert_expr::{Expr, Function, Unary};

use crate::error::{Result, check_range};
use crate::jumps::{Arrivals, Jump};
use crate::model::Model;

/// The Itô correction sums over the modes of the noise in this many groups, each with random signs.
/// The sum is unbiased, and exact for up to this many modes.
const PROBES: usize = 8;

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
        let (flow, m, drift) = (self.linear.flow(h)?, self.noise_modes(), &self.rest);
        let diffusive = if self.is_additive() { m } else { 2 * m };
        let arrivals = self.arrivals(h / 2.0)?;
        let width = arrivals.as_ref().map_or(0, Arrivals::width);

        Ok(Function::new([1, self.dimension(), diffusive + 2 * width], |[t, x, normals]| {
            let inset = h / 2.0 * v.abs();
            let (early, midway, late) = (t + &inset, t + h / 2.0 * (1.0 + v), t + (h - inset));
            // Half of the jumps come before the rest of the step and half after, as in Strang splitting.
            let jump = |x: Expr, offset: usize| {
                let jumps = arrivals.iter().flat_map(|arrivals| arrivals.jumps(normals, offset));
                jumps.fold(x, |x, jump| self.displacement(&midway, &x, &jump) + x)
            };
            let x = jump(x.clone(), diffusive);
            let f = tamed(drift, h, &early, &x);
            let middle = x.apply(&flow.half) + h / 2.0 * &f;
            let noise = self.noise_term(h, &midway, &middle, normals).apply(&flow.filter);
            let predicted = x.apply(&flow.whole) + (h * &f).apply(&flow.phi_1) + noise;
            let correction = h * (tamed(drift, h, &late, &predicted) - f);
            [jump(predicted + correction.apply(&flow.phi_2), diffusive + width)]
        }))
    }

    /// Each jump that the default step of length `h` may take, in order, when these normals drive it.
    pub fn jumps_in(&self, h: f64, normals: &Expr) -> Result<Vec<Jump>> {
        let Some(arrivals) = self.arrivals(h / 2.0)? else { return Ok(Vec::new()) };
        let offsets = [2, 1].map(|halves| normals.width() - halves * arrivals.width());
        Ok(offsets.into_iter().flat_map(|offset| arrivals.jumps(normals, offset)).collect())
    }

    /// The number of jumps in the default step of length `h` that these normals drive.
    pub fn jump_count(&self, h: f64, normals: &Expr) -> Result<Expr> {
        Ok(self.jumps_in(h, normals)?.into_iter().fold(0.0.into(), |count: Expr, jump| count + jump.happens))
    }

    /// ∫ B dW over the step, from the state `x` that the drift alone reaches at its middle.
    fn noise_term(&self, h: f64, t: &Expr, x: &Expr, normals: &Expr) -> Expr {
        let (m, [_, state, input]) = (self.noise_modes(), &self.diffusion.inputs);
        let g = |x: &Expr, xi: &Expr| self.diffusion.call([t, x, xi])[0].clone();
        let xi = normals.select(0..m);
        if self.is_additive() {
            return h.sqrt() * g(x, &xi);
        }
        let (output, direction) = (&self.diffusion.outputs[0], Expr::input(x.width()));
        let derivative = Function {
            outputs: [output.push_forward(state, &direction)],
            inputs: [self.diffusion.inputs[0].clone(), state.clone(), input.clone(), direction],
        };
        // The change of B b as the state moves along B a.
        let iterated = |a: &Expr, b: &Expr| derivative.call([t, x, b, &g(x, a)])[0].clone();

        let signs = 2.0 * normals.select(m..2 * m).step() - 1.0;
        let spread = (h / 2.0).sqrt() * g(x, &signs);
        let first = h.sqrt() / 2.0 * (g(&(x + &spread), &xi) + g(&(x - &spread), &xi));
        if output.is_pointwise_in(state) && output.is_pointwise_in(input) && m == x.width() {
            return first + h / 2.0 * (iterated(&xi, &xi) - iterated(&signs, &signs));
        }
        let ito = (0..m.min(PROBES)).fold(Expr::zeros(x.width()), |sum, group| {
            let probe =
                &signs * Expr::constant(&(0..m).map(|k| f64::from(k % PROBES == group)).collect::<Vec<_>>());
            sum + iterated(&probe, &probe)
        });
        let levy_area = (iterated(&xi, &signs) - iterated(&signs, &xi)) / 2f64.sqrt();
        first + h / 2.0 * (iterated(&xi, &xi) - ito + levy_area)
    }
}

/// F, cut down where one explicit step would carry the state further than its own norm. Elsewhere
/// it changes by O(h⁴). This keeps drifts such as x − x³ stable from any state.
fn tamed(drift: &Function<2>, h: f64, t: &Expr, x: &Expr) -> Expr {
    let [f] = drift.call([t, x]);
    if !drift.outputs[0].depends_on(&drift.inputs[1]) {
        return f;
    }
    let at_origin = |t: &Expr| drift.call([t, &Expr::zeros(x.width())])[0].clone();
    let is_singular = at_origin(&0.0.into())
        .as_constant()
        .is_none_or(|values| values.iter().any(|value| !value.is_finite()));
    let anchor = if is_singular { Expr::zeros(x.width()) } else { at_origin(t) };
    let change = f - &anchor;
    let ratio = h * h * change.dot(&change) * (x.dot(x) + 1e-30).unary(Unary::Inverse);
    anchor + (1.0 / (1.0 + ratio.square()).sqrt().sqrt()).frozen() * change
}
