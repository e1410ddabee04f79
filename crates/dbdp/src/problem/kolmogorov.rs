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
    /// T. If it is infinite there is no φ, and u does not depend on t.
    pub horizon: f64,
    /// φ(x).
    pub terminal: Term,
    /// ψ(t, x, y, z).
    pub driver: Term,
    /// What u may not fall below, for optimal stopping.
    pub obstacle: Option<Term>,
    /// The only times at which the obstacle applies. Without them it does at all times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exercise: Option<Vec<f64>>,
    /// Where the process ends, and what it then pays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
    /// The running cost or reward, which adds to ψ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Term>,
    /// Whether the controls make u as large as they can, and not as small.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub maximises: bool,
    /// The rate of discount, which adds −rate × y to ψ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discount: Option<Term>,
    /// Whether the horizon was infinite. A solution's own problem has this set, and as its `horizon` the
    /// time after which the cost that is left is negligible.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_endless: bool,
}

/// A barrier. Both terms are scalars of time and the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    /// The process ends as soon as this is 0 or more, in continuous time.
    pub when: Term,
    /// What it then pays.
    pub value: Term,
}

impl Kolmogorov {
    /// The equation with φ = 0 and ψ = 0.
    pub fn new(spde: Spde, start: Gaussian, horizon: f64) -> Self {
        Self {
            spde,
            start,
            horizon,
            terminal: 0.0.into(),
            driver: 0.0.into(),
            obstacle: None,
            exercise: None,
            exit: None,
            cost: None,
            maximises: false,
            discount: None,
            is_endless: false,
        }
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

    /// Sets the running cost. The [controls](Spde::control) minimise it together with φ.
    ///
    /// ```
    /// use dbdp::{Basis, Control, Dbdp, Gaussian, Kolmogorov, Spde};
    ///
    /// let push = Control::number("push");
    /// let c = push.value();
    /// let plant = Spde::new(&Basis::euclidean(1)?).drift(|_t, _x| &c + 0.0).diffusion(|_t, _x| 0.0).control(push);
    /// let problem = Kolmogorov::new(plant, Gaussian::at(&[1.0]), 1.0).cost(|_t, x| x.norm_squared() + c.powi(2));
    /// // Riccati's equation gives tanh(T).
    /// assert!((Dbdp::new().solve(&problem)?.value() - 1f64.tanh()).abs() < 2e-3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cost<R: Into<Term>>(self, cost: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { cost: Some(cost(&Term::t(), &self.spde.state()).into()), maximises: false, ..self }
    }

    /// Sets the running reward. The controls maximise it together with φ.
    pub fn reward<R: Into<Term>>(self, reward: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { maximises: true, ..self.cost(reward) }
    }

    /// Sets the rate of discount.
    pub fn discount<R: Into<Term>>(self, rate: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { discount: Some(rate(&Term::t(), &self.spde.state()).into()), ..self }
    }

    /// Lets the holder stop at any time and take `obstacle(t, x)`.
    pub fn obstacle<R: Into<Term>>(self, obstacle: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { obstacle: Some(obstacle(&Term::t(), &self.spde.state()).into()), ..self }
    }

    /// Lets the holder stop only on these dates.
    pub fn exercise(self, dates: impl IntoIterator<Item = f64>) -> Self {
        Self { exercise: Some(dates.into_iter().collect()), ..self }
    }

    /// Ends the process as soon as `when(t, x)` is 0 or more. It then pays `value(t, x)`.
    pub fn exit<R: Into<Term>, S: Into<Term>>(
        self,
        when: impl FnOnce(&Term, &Term) -> R,
        value: impl FnOnce(&Term, &Term) -> S,
    ) -> Self {
        let (t, x) = (Term::t(), self.spde.state());
        Self { exit: Some(Exit { when: when(&t, &x).into(), value: value(&t, &x).into() }), ..self }
    }

    /// 1 if the controls make u least, and −1 if they make it greatest.
    pub(crate) fn sign_of_cost(&self) -> f64 {
        if self.maximises { -1.0 } else { 1.0 }
    }

    /// The terms that are read before T: those of ψ, the obstacle and the exit.
    pub(crate) fn running_terms(&self) -> impl Iterator<Item = &Term> {
        let exit = self.exit.iter().flat_map(|exit| [&exit.when, &exit.value]);
        self.obstacle.iter().chain([&self.driver]).chain(&self.cost).chain(&self.discount).chain(exit)
    }

    /// Every term of the equation.
    pub(crate) fn terms(&self) -> impl Iterator<Item = &Term> {
        let Self { spde, terminal, driver, obstacle, cost, discount, exit, .. } = self;
        let of_jumps = spde.jumps.iter().flat_map(|jumps| [&jumps.size].into_iter().chain(&jumps.intensity));
        let exit = exit.iter().flat_map(|exit| [&exit.when, &exit.value]);
        [&spde.drift, &spde.diffusion, terminal, driver]
            .into_iter()
            .chain(obstacle)
            .chain(of_jumps)
            .chain(cost)
            .chain(discount)
            .chain(exit)
    }
}
