//! Jumps as a term of the driver, and the law that paths draw them from.

use std::f64::consts::TAU;

use hilbert_expr::{Expr, Function};
use stochastic::Model;

/// The marks of a rule span this many standard deviations on each side. The rest has mass 4e-11.
const WIDEST_MARK: f64 = 6.6;

/// The fewest jumps that a path is to have on average, so that û is trained and judged where they land.
const FEWEST_JUMPS: f64 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Jumps {
    /// The rate, or its bound if it varies.
    pub rate: f64,
    /// (t, x) ↦ a rate that varies.
    intensity: Option<Function<2>>,
    /// (t, x, mark) ↦ the size.
    size: Function<3>,
    /// (t, x) ↦ the mean size that the drift takes out.
    mean: Function<2>,
    marks: usize,
}

/// Means over a jump from one state, times the rate.
pub(crate) struct JumpTerms {
    /// Of u(x + size) − u(x).
    pub nonlocal: Expr,
    /// What the drift takes out for the jumps, less the mean size by the same rule as `nonlocal`.
    pub imbalance: Expr,
}

impl Jumps {
    pub fn of(model: &Model, marks: usize) -> Option<Self> {
        let ((rate, size), mean) = model.jumps.clone().zip(model.jump_mean.clone())?;
        Some(Self { rate, intensity: model.intensity.clone(), size, mean, marks })
    }

    /// Whether the size reads its mark.
    pub fn is_marked(&self) -> bool {
        self.size.outputs[0].depends_on(&self.size.inputs[2])
    }

    pub fn size(&self, t: &Expr, x: &Expr, mark: &Expr) -> Expr {
        let [size] = self.size.call([t, x, mark]);
        size
    }

    /// Marks and weights: the trapezoidal rule, moved by `shift` of its spacing. For a uniform shift
    /// it has no bias, whatever the integrand is, and for a smooth one hardly any noise.
    fn rule(&self, shift: &Expr) -> Vec<(Expr, Expr)> {
        if !self.is_marked() {
            return vec![(0.0.into(), 1.0.into())];
        }
        let spacing = 2.0 * WIDEST_MARK / self.marks as f64;
        let marks = (0..self.marks).map(|j| spacing * shift + (spacing * j as f64 - WIDEST_MARK));
        marks.map(|mark| (mark.clone(), spacing / TAU.sqrt() * (-0.5 * mark.square()).exp())).collect()
    }

    /// The terms for the function `u`, whose value at `x` is `value`.
    pub fn terms(&self, t: &Expr, x: &Expr, (u, value): (&Function<1>, &Expr), shift: &Expr) -> JumpTerms {
        let (mut change, [mut imbalance]) = (Expr::from(0.0), self.mean.call([t, x]));
        for (mark, weight) in self.rule(shift) {
            let size = self.size(t, x, &mark);
            change = change + &weight * (&u.call([&(x + &size)])[0] - value);
            imbalance = imbalance - weight * size;
        }
        let rate = self.intensity.as_ref().map_or(self.rate.into(), |rate| rate.call([t, x])[0].clone());
        JumpTerms { nonlocal: &rate * change, imbalance: rate * imbalance }
    }
}

/// A law with more and larger jumps than the true one. Paths that follow it carry a likelihood ratio.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tilt {
    pub rate: f64,
    /// The standard deviation of the marks.
    pub spread: f64,
}

impl Tilt {
    /// A tilt that multiplies the variance of a path by less than about e. Where jumps are few it can
    /// be stronger, and brings the mark that matters most within two standard deviations.
    pub fn new(jumps: &Jumps, horizon: f64, leading_mark: f64) -> Self {
        let rate = jumps.rate.max(FEWEST_JUMPS / horizon);
        let mild = 1.0 + 0.5 / (1.0 + rate * horizon).sqrt();
        let spread = (leading_mark.abs() / 2.0).min(mild + 1.0 / (rate * horizon)).max(mild);
        Self { rate, spread: if jumps.is_marked() { spread } else { 1.0 } }
    }

    /// The model that jumps by this law, with the drift of the true one.
    pub fn apply(self, model: &Model) -> Model {
        let mut tilted = model.clone();
        // Thinning keeps the same share of the jumps.
        for (intensity, (bound, _)) in tilted.intensity.iter_mut().zip(&model.jumps) {
            intensity.outputs = [self.rate / bound.max(f64::MIN_POSITIVE) * &intensity.outputs[0]];
        }
        tilted.jumps = model.jumps.as_ref().map(|(_, size)| {
            let [t, x, mark] = &size.inputs;
            (self.rate, Function { outputs: size.call([t, x, &(self.spread * mark)]), ..size.clone() })
        });
        tilted
    }

    /// The likelihood ratio of a step of length `h`, for a true `rate`, whose jumps under this law
    /// are `drawn`.
    pub fn ratio(self, rate: &Expr, h: f64, drawn: &[stochastic::Jump]) -> Expr {
        drawn.iter().fold((h * (self.rate - rate)).exp(), |ratio, jump| {
            let of_mark = self.spread * ((1.0 - self.spread.powi(2)) / 2.0 * jump.mark.square()).exp();
            ratio * (1.0 + &jump.happens * (rate / self.rate * of_mark - 1.0))
        })
    }
}
