//! One step of an SPDE, by each scheme.

use hilbert::{Block, LANES, Real, Row};
use hilbert_expr::{Expr, Function, Program, Single};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, check_range, check_size};
use crate::jumps::Arrivals;
use crate::landing;
use crate::model::Model;
use crate::transport::Transport;

/// A way to take one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// Exponential Runge-Kutta of weak order 2, stable for stiff generators and for drifts that
    /// grow faster than linearly.
    #[default]
    SecondOrder,
    /// X′ = S(h)(X + hF + BΔW), the Euler step of the mild form (3.2).
    MildEuler,
    /// X′ = X + h(AX + F) + BΔW, the paper's step. It needs h small beside the fastest mode.
    StrongEuler,
    /// The exact Gaussian step of an equation with constant drift and diffusion.
    Exact,
}

impl Model {
    /// The graph of (t, x, normals) ↦ the state at t + h.
    ///
    /// `normals` are independent and standard, and their number may depend on `h`. The first
    /// [`noise_modes`](Self::noise_modes) of them are Δβ_k / √h, and those of the jumps come last.
    pub fn step(&self, scheme: Scheme, h: f64) -> Result<Function<3>> {
        check_range("the time step", h, h > 0.0, "positive")?;
        match scheme {
            Scheme::SecondOrder => self.second_order_step(h),
            Scheme::Exact => self.exact_step(h),
            Scheme::MildEuler => {
                let s = self.semigroup.at(h)?;
                self.euler_step(h, |x, change| (x + change).apply(&s))
            }
            Scheme::StrongEuler => match self.semigroup.euler_limit() {
                limit if h > limit => Err(Error::Unstable { step: h, limit }),
                _ => self.euler_step(h, |x, change| x + h * x.apply(&self.generator) + change),
            },
        }
    }

    fn euler_step(&self, h: f64, finish: impl FnOnce(&Expr, Expr) -> Expr) -> Result<Function<3>> {
        let (m, arrivals) = (self.noise_modes(), self.arrivals(h)?);
        let width = m + arrivals.as_ref().map_or(0, Arrivals::width);
        Ok(Function::new([1, self.dimension(), width], |[t, x, normals]| {
            let change = h * &self.drift.call([t, x])[0]
                + h.sqrt() * &self.diffusion.call([t, x, &normals.select(0..m)])[0];
            // Every jump reads the state that the drift reads, so that their means cancel.
            let jumps = arrivals.iter().flat_map(|arrivals| arrivals.jumps(normals, m));
            [finish(x, jumps.fold(change, |change, jump| change + self.displacement(t, x, &jump)))]
        }))
    }

    fn exact_step(&self, h: f64) -> Result<Function<3>> {
        let (n, m, noise) = (self.dimension(), self.noise_modes(), &self.diffusion.outputs[0]);
        let drift = &self.drift.outputs[0];
        if drift.as_constant().is_none()
            || !self.is_additive()
            || noise.depends_on(&self.diffusion.inputs[0])
            || self.jumps.is_some()
        {
            return Err(Error::NotLinear);
        }
        let (flow, transport) =
            (self.semigroup.flow(h)?, Transport::exact(&self.semigroup, &self.diffusion)?);
        let carrier = transport.over(&self.semigroup, &flow, h, m)?;
        Ok(Function::new([1, n, m + carrier.normals()], |[t, x, normals]| {
            let plain = |xi: &Expr| h.sqrt() * &self.diffusion.call([t, x, xi])[0];
            let noise = carrier.carry(&plain(&normals.select(0..m)), t, plain, (normals, m));
            [x.apply(&flow.whole) + (h * drift).apply(&flow.phi_1) + noise]
        }))
    }
}

/// A step that reads the input `more` from further normals, if it reads it at all.
fn drawing(step: Function<3>, more: &Expr) -> Function<3> {
    if !step.outputs[0].depends_on(more) {
        return step;
    }
    let Function { inputs: [t, x, normals], outputs } = step;
    let (n, old, new) = (x.width(), normals.width(), normals.width() + more.width());
    let step = Function { inputs: [t, x, normals, more.clone()], outputs };
    Function::new([1, n, new], |[t, x, normals]| {
        step.call([t, x, &normals.select(0..old), &normals.select(old..new)])
    })
}

/// One step of a fixed length, compiled, for a loop of your own.
#[derive(Clone, Debug)]
pub struct Stepper {
    program: Program<3>,
    pub(crate) h: f64,
    pub(crate) noise_modes: usize,
}

/// 64 standard normal numbers have a mean square below this less than once in 10¹² draws.
const LEAST_VARIANCE: f64 = 0.2;

impl Stepper {
    /// The step of length `h`. It is [`Model::step`], but that with jumps it may draw more numbers:
    /// for their times where modes are stiff, and for an unbiased mean where that is not exact.
    pub fn new(model: &Model, scheme: Scheme, h: f64) -> Result<Self> {
        let step = match model.shifted_drift.clone() {
            None => model.step(scheme, h)?,
            Some(Function { inputs: [t, x, _], outputs }) => {
                let drift = Function { inputs: [t, x], outputs };
                Model { rest: drift.clone(), drift, ..model.clone() }.step(scheme, h)?
            }
        };
        let [t, _, normals] = &step.inputs;
        let jumps = if scheme == Scheme::SecondOrder { model.jumps_in(h, normals)? } else { Vec::new() };
        let (clocks, mut step) = (Expr::input(jumps.len()), step.clone());
        if !jumps.is_empty() {
            step.outputs = [&step.outputs[0] + landing::correction(model, h, t, &jumps, &clocks)?];
        }
        let shift = model.shifted_drift.as_ref().map(|drift| &drift.inputs[2]);
        let program = shift.into_iter().chain([&clocks]).fold(step, drawing).compile();
        Ok(Self { program, h, noise_modes: model.noise_modes() })
    }

    /// The standard normal numbers that one sample needs. [`Model::step`] says what the first ones mean.
    pub fn normals(&self) -> usize {
        self.program.input_widths()[2]
    }

    /// (t, x, normals) ↦ the next state, for one sample at a time.
    pub fn single<T: Real>(&self) -> Single<T, 3> {
        self.program.single()
    }

    pub(crate) fn check_state(&self, found: usize) -> Result<()> {
        check_size("the state", found, self.program.input_widths()[1])
    }

    /// Moves a block of states on from time `t`. `scratch` can start empty, and be used again.
    ///
    /// `normals` are standard, not increments: the step multiplies them by √h and by the root of Q. Random
    /// numbers that are plainly too small for that are refused. A [`Walker`](crate::Walker) takes increments.
    pub fn advance<T: Real>(
        &self,
        t: f64,
        x: &mut [Row<T>],
        normals: &[Row<T>],
        scratch: &mut Block<T>,
    ) -> Result<()> {
        self.check_state(x.len())?;
        check_size("the block of normals", normals.len(), self.normals())?;
        // Lanes that repeat a number were chosen, not drawn, so their size says nothing.
        if let Some(row) = normals.first()
            && let variance @ ..LEAST_VARIANCE = row.dot(row).wide() / LANES as f64
            && (1..LANES).all(|i| !row[..i].contains(&row[i]))
        {
            return Err(Error::NotStandard { variance, root: self.h.sqrt() });
        }
        let [next] = self.program.run([&[Row::splat(T::of(t))], x, normals], scratch);
        x.copy_from_slice(next);
        Ok(())
    }
}
