//! The equation as the user states it.

use hilbert_expr::{Term, Variable};
use serde::{Deserialize, Serialize};
use stochastic::{Gaussian, Spde};

/// ∂u/∂t + Lu + ψ(t, x, u, z) = 0 with u(T, x) = φ(x), where L generates an [`Spde`].
///
/// Each closure runs once, on symbolic [`Term`]s, and needs no derivative.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kolmogorov {
    /// The forward equation.
    pub spde: Spde,
    /// Its law at time 0. u is learned over this whole cloud, and the value is u at its mean.
    pub start: Gaussian,
    /// T.
    pub horizon: f64,
    /// φ(x).
    pub terminal: Term,
    /// ψ(t, x, y, z).
    pub driver: Term,
    /// What u may not fall below, for optimal stopping.
    pub obstacle: Option<Term>,
}

impl Kolmogorov {
    /// The equation with φ = 0 and ψ = 0.
    pub fn new(spde: Spde, start: Gaussian, horizon: f64) -> Self {
        Self { spde, start, horizon, terminal: 0.0.into(), driver: 0.0.into(), obstacle: None }
    }

    /// Sets φ(x).
    pub fn terminal<R: Into<Term>>(self, terminal: impl FnOnce(&Term) -> R) -> Self {
        Self { terminal: terminal(&self.spde.state()).into(), ..self }
    }

    /// Sets ψ(t, x, y, z). Here y is u, and z is the sequence z_k = ⟨∇u, B √λ_k f_k⟩, which is not
    /// the gradient. With jumps, ψ may also use [`Variable::Nonlocal`].
    pub fn driver<R: Into<Term>>(self, driver: impl FnOnce(&Term, &Term, &Term, &Term) -> R) -> Self {
        Self {
            driver: driver(&Term::t(), &self.spde.state(), &Variable::Y.into(), &Variable::Zk.into()).into(),
            ..self
        }
    }

    /// Lets the holder stop at any time and take `obstacle(t, x)`.
    pub fn obstacle<R: Into<Term>>(self, obstacle: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { obstacle: Some(obstacle(&Term::t(), &self.spde.state()).into()), ..self }
    }

    /// Every term of the equation.
    pub(crate) fn terms(&self) -> impl Iterator<Item = &Term> {
        let Self { spde, terminal, driver, obstacle, .. } = self;
        let size = spde.jumps.as_ref().map(|jumps| &jumps.size);
        [&spde.drift, &spde.diffusion, terminal, driver].into_iter().chain(obstacle).chain(size)
    }
}
