//! Several equations as one. A plain equation is a system of one component, and a wave of two.

use hilbert::{Basis, Covariance, Operator};
use hilbert_expr::{Component, Expr, Layout, Scope, Term, Variable};

use crate::error::{Error, Result, check_size};
use crate::spde::{Generator, Spde};

impl Spde {
    /// The system in which each component follows its own equation, with its own noise.
    ///
    /// In an equation, the closures' `x` and `w` are the component's own. [`Component::state`] and
    /// [`Component::noise`] read those of any. The row of a state has the components in this order,
    /// each wave followed by its [velocity](Self::velocity_of).
    ///
    /// ```
    /// use stochastic::{Basis, Component, Spde};
    ///
    /// let basis = Basis::cosine(32)?;
    /// let [voltage, recovery] = ["voltage", "recovery"].map(|name| Component::new(name, &basis));
    /// let (v, r) = (voltage.state(), recovery.state());
    /// let nerve = Spde::system([
    ///     (voltage, Spde::heat(&basis, 0.05).drift(|_t, v| v - v.powi(3) - r)),
    ///     (recovery, Spde::new(&basis).drift(|_t, r| 0.5 * (v - r)).diffusion(|_t, _r| 0.0)),
    /// ])?;
    /// assert_eq!(nerve.model(1.0)?.dimension(), 64);
    /// # Ok::<(), stochastic::Error>(())
    /// ```
    pub fn system(equations: impl IntoIterator<Item = (Component, Self)>) -> Result<Self> {
        Self::coupled(equations.into_iter().map(|(component, spde)| {
            let own = |variable| (variable == Variable::Xk).then(|| component.part_of(variable));
            let [drift, diffusion] = [&spde.drift, &spde.diffusion].map(|term| term.substituted(own));
            (component, Self { drift, diffusion, ..spde })
        }))
    }

    /// The same, but that [`Variable::Xk`] is the whole row in every equation, as in problem files.
    pub fn coupled(equations: impl IntoIterator<Item = (Component, Self)>) -> Result<Self> {
        let equations: Vec<_> = equations.into_iter().collect();
        let bases = equations.iter().map(|(component, _)| component.basis);
        let basis = bases.min_by_key(Basis::is_euclidean).ok_or(hilbert::Error::Modes(0))?;
        let mut noises = Vec::new();
        for (component, spde) in &equations {
            if spde.basis != component.basis || spde.jumps.is_some() || !spde.components.is_empty() {
                return Err(Error::Component { name: component.name.clone() });
            }
            let q = spde.noise_covariance()?;
            let silent = Covariance::from_eigenvalues(vec![0.0; spde.basis.modes() - q.dimension()])?;
            noises.extend([q, silent]);
        }
        let stack = |term: fn(&Self) -> &Term| {
            Term::stack(equations.iter().map(|(own, spde)| (own.clone(), spde.localised(term(spde), own))))
        };
        Ok(Self {
            drift: stack(|spde| &spde.drift),
            diffusion: stack(|spde| &spde.diffusion),
            noise: Some(Covariance::direct_sum(&noises)),
            components: equations.iter().map(|(own, spde)| (own.clone(), spde.generator.clone())).collect(),
            controls: equations.iter().flat_map(|(_, spde)| spde.controls.clone()).collect(),
            ..Self::new(&basis)
        })
    }

    /// A term of this equation, once its state is that `component` of a system.
    fn localised(&self, term: &Term, component: &Component) -> Term {
        let velocity = self.generator.is_wave().then(|| Self::velocity_of(component));
        term.substituted(|variable| match variable {
            Variable::X => Some(component.state()),
            Variable::Dx => Some(component.state().derivative()),
            Variable::W => Some(component.noise()),
            Variable::Wk => Some(component.part_of(variable)),
            Variable::V => velocity.as_ref().map(Component::state),
            Variable::Vk => velocity.as_ref().map(|velocity| velocity.part_of(Variable::Xk)),
            _ => None,
        })
    }

    /// The velocity of a component that is a wave. Its name ends in `_velocity`.
    pub fn velocity_of(wave: &Component) -> Component {
        Component::new(format!("{}_velocity", wave.name), &wave.basis)
    }

    /// Each component that has an equation, with its generator and, for a wave, its velocity.
    fn equations(&self) -> Vec<(Component, &Generator, Option<Component>)> {
        if self.components.is_empty() {
            let named = |name| Component::new(name, &self.basis);
            return vec![(named("x"), &self.generator, self.generator.is_wave().then(|| named("v")))];
        }
        let velocity = |own, generator: &Generator| generator.is_wave().then(|| Self::velocity_of(own));
        self.components
            .iter()
            .map(|(own, generator)| (own.clone(), generator, velocity(own, generator)))
            .collect()
    }

    /// The components of a state. A plain equation has `x`, and a plain wave `x` and `v`.
    pub fn layout(&self) -> Layout {
        let states = self.equations().into_iter().flat_map(|(own, _, velocity)| [Some(own), velocity]);
        Layout::new(states.flatten())
    }

    /// The components of the noise, and so of z: those of a state, without velocities.
    pub fn noise_layout(&self) -> Layout {
        Layout::new(self.equations().into_iter().map(|(own, ..)| own))
    }

    /// The number of coefficients in a state.
    pub fn dimension(&self) -> usize {
        self.layout().dimension()
    }

    /// The number of coefficients in the noise, and in z.
    pub fn noise_dimension(&self) -> usize {
        self.noise_layout().dimension()
    }

    /// For each coefficient of a state, that of the noise with the same component and mode.
    pub fn noise_indices(&self) -> Vec<usize> {
        let (layout, equations) = (self.noise_layout(), self.equations());
        let copies = equations.iter().map(|(.., velocity)| 1 + usize::from(velocity.is_some()));
        layout
            .iter()
            .zip(copies)
            .flat_map(|((_, rows), copies)| std::iter::repeat_n(rows, copies).flatten())
            .collect()
    }

    /// The generator of each component.
    pub fn generators(&self) -> impl Iterator<Item = &Generator> {
        self.equations().into_iter().map(|(_, generator, _)| generator)
    }

    /// A, on the whole row.
    pub fn operator(&self) -> Result<Operator> {
        let blocks = self.equations().into_iter().map(|(own, generator, _)| generator.operator(&own.basis));
        let (own, n) = (Operator::direct_sum(&blocks.collect::<Result<Vec<_>>>()?), self.dimension());
        if self.components.is_empty() {
            return Ok(own);
        }
        let shared = self.generator.operator(&Basis::euclidean(n)?)?;
        Ok(Operator::sparse(n, n, [own.entries(), shared.entries()].concat())?)
    }

    /// Q, checked.
    pub(crate) fn noise_covariance(&self) -> Result<Covariance> {
        let modes = self.noise_dimension();
        let q = self.noise.clone().map_or_else(|| Covariance::from_eigenvalues(vec![1.0; modes]), Ok)?;
        check_size("the noise", q.dimension(), q.dimension().clamp(1, modes))?;
        Ok(q)
    }

    /// Whether Q looks trace class as the modes grow, which the paper's theory assumes.
    pub fn is_trace_class(&self) -> bool {
        self.noise_layout().iter().all(|(Component { basis, .. }, rows)| {
            let summable = |q: &Covariance| {
                let Some(mut own) = q.eigenvalues().get(rows).map(<[f64]>::to_vec) else { return true };
                if basis.axes().len() > 1 {
                    own.sort_by(|a, b| b.total_cmp(a));
                }
                Covariance::from_eigenvalues(own).is_ok_and(|own| own.looks_summable())
            };
            basis.is_euclidean() || self.noise.as_ref().is_some_and(summable)
        })
    }

    /// What closures get as the state: a field, the sequence of coordinates in the Euclidean basis,
    /// or the whole row of a system.
    pub fn state(&self) -> Term {
        if self.components.is_empty() { Term::state(&self.basis) } else { Variable::Xk.into() }
    }

    /// The scope in which terms read this time and state.
    pub fn scope(&self, horizon: f64, t: &Expr, x: &Expr) -> Scope {
        let scope = Scope::new(&self.basis).with(Variable::Time, t).with(Variable::Horizon, horizon);
        // Noise that fades as a root keeps a state positive, but a step may overshoot.
        let scope = if self.diffusion.has_bare_root() { scope.with_guarded_roots() } else { scope };
        if !self.components.is_empty() {
            return scope.with_components(Variable::Xk, x, &self.layout());
        }
        let layout = self.layout();
        let rows = layout.iter().zip([Variable::Xk, Variable::Vk]);
        rows.fold(scope, |scope, ((_, rows), variable)| scope.with(variable, x.select(rows)))
    }

    /// The same scope with the row of controls bound.
    pub fn with_controls(&self, scope: Scope, row: &Expr) -> Scope {
        if self.controls.is_empty() {
            scope
        } else {
            scope.with_components(Variable::Control, row, &self.control_layout())
        }
    }

    /// The same scope with `wk` or `zk` bound, from its leading coefficients.
    pub fn with_noise_row(&self, scope: Scope, variable: Variable, leading: &Expr) -> Scope {
        let layout = self.noise_layout();
        scope.with_components(variable, &leading.embed(0, layout.dimension()), &layout)
    }

    /// What a drift, a noise or a jump adds to the state. On a wave it acts on the velocity.
    pub fn forcing(&self, scope: &Scope, term: &Term) -> hilbert_expr::Result<Expr> {
        let row = if self.components.is_empty() {
            scope.state(term)
        } else {
            scope.row(term, &self.noise_layout())
        }?;
        let mut driven = vec![0; row.width()];
        self.noise_indices().into_iter().enumerate().for_each(|(i, j)| driven[j] = i);
        let entries = driven.into_iter().enumerate().map(|(j, i)| (i, j, 1.0));
        Ok(row.apply(&Operator::sparse(self.dimension(), row.width(), entries)?))
    }
}
