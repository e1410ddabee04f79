//! One step forward, and what its random numbers mean.

use std::f64::consts::PI;

use hilbert::Operator;
use hilbert_expr::{Expr, Function};
use stochastic::Model;

use super::coverage::Coverage;
use crate::error::Result;
use crate::problem::{Context, Inset, Jumps, Tilt};

/// Formulas are read this far inside a step, as a share of its half, so that a switch on a node is
/// seen from the step's own side.
const INSET: f64 = 1e-6;

/// The step over a span of time. Its normals are those of the forward step, then two for the shift
/// of the marks' rule if it has one, and then two for its times if those are random.
#[derive(Clone)]
pub(crate) struct Transition<'a> {
    pub context: &'a Context,
    pub t: f64,
    pub h: f64,
    /// (t, x, normals, inset) ↦ the next state, without jumps and with them.
    smooth: Function<4>,
    jumping: Option<(Function<4>, Model, Tilt)>,
    inset: Inset,
    /// The input that stands for the controls in those graphs, and what they are held at.
    controls: Option<[Expr; 2]>,
}

/// A uniform number in (0, 1), from two standard normal ones.
pub(super) fn uniform(normals: &Expr, first: usize) -> Expr {
    (-0.5 * normals.select(first..first + 2).square().sum()).exp()
}

/// Several steps of length `h` as one. Its first normals are the sums of theirs, and the others say how those are
/// shared out, so that the first still stand for the whole Brownian increment.
fn repeated(step: Function<4>, h: f64, parts: usize) -> Function<4> {
    if parts == 1 {
        return step;
    }
    let [_, n, width, _] = step.inputs.each_ref().map(Expr::width);
    Function::new([1, n, parts * width, 1], |[t, x, normals, inset]| {
        let advance = |x: Expr, j: usize| {
            let share = |i: usize| {
                let cosine = (PI * i as f64 * (j as f64 + 0.5) / parts as f64).cos();
                cosine * (if i == 0 { 1.0 } else { 2.0 } / parts as f64).sqrt()
            };
            let entries = (0..parts * width).map(|k| (k % width, k, share(k / width)));
            let own =
                normals.apply(&Operator::sparse(width, parts * width, entries).expect("the entries fit"));
            step.call([&(t + h * j as f64), &x, &own, inset])[0].clone()
        };
        [(0..parts).fold(x.clone(), advance)]
    })
}

impl<'a> Transition<'a> {
    /// The step from `t` to `t + h`, under the law of `coverage`.
    pub fn new(context: &'a Context, (t, h): (f64, f64), coverage: &Coverage) -> Result<Self> {
        let controls = context.has_controls().then(|| [Expr::input(context.idle().width()), context.idle()]);
        let parts = if context.jumps.is_some() { 1 } else { context.substeps };
        let step = |model: &Model| {
            let short = h / parts as f64;
            controls
                .as_ref()
                .map_or_else(|| model.inset_step(short), |[input, _]| model.under(input).inset_step(short))
                .map(|own| repeated(own, short, parts))
        };
        let jumping = context.jumps.as_ref().map(|jumps| {
            let tilt = coverage.tilt.unwrap_or(Tilt { rate: jumps.rate, spread: 1.0 });
            let model = tilt.apply(&context.equation.model);
            step(&model).map(|step| (step, model, tilt))
        });
        let (smooth, inset) = (step(&context.between_jumps)?, coverage.inset);
        Ok(Self { context, t, h, smooth, jumping: jumping.transpose()?, inset, controls })
    }

    /// The same step from another time.
    pub fn from(&self, t: f64) -> Self {
        Self { t, ..self.clone() }
    }

    /// The step under a control, and the shift of the noise that the control is instead, if it is one.
    pub fn under(&self, control: &Expr) -> (Self, Expr) {
        match &self.controls {
            Some([input, _]) => (
                Self { controls: Some([input.clone(), control.clone()]), ..self.clone() },
                Expr::zeros(self.context.noise_modes()),
            ),
            None => (self.clone(), control.clone()),
        }
    }

    /// The state at the end, with jumps, under a control and a further `shift` of the noise.
    pub fn steered(&self, x: &Expr, normals: &Expr, control: &Expr, shift: &Expr) -> Expr {
        let (step, own) = self.under(control);
        step.advance(self.forward(), x, normals, &(own + shift))
    }

    fn forward(&self) -> &Function<4> {
        self.jumping.as_ref().map_or(&self.smooth, |(step, ..)| step)
    }

    fn is_marked(&self) -> bool {
        self.context.jumps.as_ref().is_some_and(Jumps::is_marked)
    }

    /// The normals of the step between jumps.
    pub fn diffusive_normals(&self) -> usize {
        self.smooth.inputs[2].width()
    }

    /// All the normals that one sample needs.
    pub fn normals(&self) -> usize {
        self.forward().inputs[2].width()
            + 2 * usize::from(self.is_marked())
            + 2 * usize::from(self.inset == Inset::Random)
    }

    /// By how much of its spacing the rule for the marks is moved.
    pub fn mark_shift(&self, normals: &Expr) -> Expr {
        if self.is_marked() { uniform(normals, self.forward().inputs[2].width()) } else { 0.0.into() }
    }

    fn inset(&self, normals: &Expr) -> Expr {
        match self.inset {
            Inset::Ends => INSET.into(),
            Inset::Gauss => (1.0 - 3f64.sqrt().recip()).into(),
            Inset::Random => 2.0 * uniform(normals, self.normals() - 2) - 1.0,
        }
    }

    /// The times at which the two ends of the step read the formulas.
    pub fn times(&self, normals: &Expr) -> [Expr; 2] {
        let inside = self.h / 2.0 * self.inset(normals).abs();
        [self.t + &inside, self.t + self.h - inside]
    }

    fn advance(&self, step: &Function<4>, x: &Expr, normals: &Expr, shift: &Expr) -> Expr {
        let own = normals.select(0..step.inputs[2].width());
        let shifted = &own + (self.h.sqrt() * shift).embed(0, own.width());
        let (Function { inputs: [a, b, c, d], outputs }, t, inset) =
            (step, self.t.into(), self.inset(normals));
        let [next] = match &self.controls {
            Some([input, control]) => {
                Function { inputs: [a, b, c, d, input].map(Expr::clone), outputs: outputs.clone() }
                    .call([&t, x, &shifted, &inset, control])
            }
            None => step.call([&t, x, &shifted, &inset]),
        };
        next
    }

    /// The state at the end if no jump comes, when the Brownian motions get the drift `shift`.
    pub fn landing(&self, x: &Expr, normals: &Expr, shift: &Expr) -> Expr {
        self.advance(&self.smooth, x, normals, shift)
    }

    pub fn has_jumps(&self) -> bool {
        self.jumping.is_some()
    }

    /// The likelihood ratio of the jumps that were drawn, for `factor` times their true rate.
    pub fn jump_ratio(&self, normals: &Expr, factor: &Expr) -> Result<Expr> {
        let Some(((step, model, tilt), jumps)) = self.jumping.as_ref().zip(self.context.jumps.as_ref())
        else {
            return Ok(1.0.into());
        };
        let drawn = model.jumps_in(self.h, &normals.select(0..step.inputs[2].width()))?;
        Ok(tilt.ratio(&(jumps.rate * factor), self.h, &drawn))
    }
}
