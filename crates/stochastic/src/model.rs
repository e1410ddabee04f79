//! An SPDE as graphs on coefficients: its Galerkin projection.

use hilbert::{Covariance, LANES, Operator, block};
use hilbert_expr::{Expr, Function, Scope, Term, Variable};

use crate::error::{check_range, check_size};
use crate::{Error, Result, Semigroup, Spde};

/// The checked, projected form of an [`Spde`], from which steps are built.
#[derive(Clone, Debug)]
pub struct Model {
    /// A.
    pub generator: Operator,
    /// The semigroup of A.
    pub semigroup: Semigroup,
    /// (t, x) ↦ F(t, x), less the mean rate of the jumps.
    pub drift: Function<2>,
    /// (t, x, ξ) ↦ B(t, x) Σ √λ_k ξ_k f_k.
    pub diffusion: Function<3>,
    /// The rate of jumps, and (t, x, mark) ↦ their size.
    pub jumps: Option<(f64, Function<3>)>,
    /// The semigroup of A and the linear part of F, and the rest of F. An exponential step on
    /// these is stable however stiff that part is.
    pub(crate) split: (Semigroup, Function<2>),
}

impl Spde {
    /// Checks the equation, and projects it. `horizon` is the value of `T` in its terms.
    pub fn model(&self, horizon: f64) -> Result<Model> {
        check_range("the horizon", horizon, horizon > 0.0, "positive and finite")?;
        let (modes, dimension) = (self.basis.modes(), self.dimension());
        let generator = self.generator.operator(&self.basis)?;
        let (t, x) = (Expr::input(1), Expr::input(dimension));
        let scope = || self.scope(horizon, &t, &x);
        let forcing = |part, scope: Scope, term: &Term| match scope.state(term) {
            Ok(value) => Ok(value.embed(dimension - modes, dimension)),
            Err(source) => Err(Error::Term { part, source }),
        };

        let q = self.noise.clone().map_or_else(|| Covariance::diagonal(&self.basis, |_| 1.0), Ok)?;
        check_size("the noise", q.dimension(), q.dimension().clamp(1, modes))?;
        let xi = Expr::input(
            q.eigenvalues().iter().rposition(|&variance| variance > 0.0).map_or(1, |last| last + 1),
        );
        let w = xi.embed(0, q.dimension()).apply(&q.root()).embed(0, modes);
        let diffusion = Function {
            outputs: [forcing("diffusion", scope().with(Variable::Wk, w), &self.diffusion)?],
            inputs: [t.clone(), x.clone(), xi],
        };

        let (mut drift, mut jumps) = (forcing("drift", scope(), &self.drift)?, None);
        if let Some(stated) = &self.jumps {
            check_range("the rate of jumps", stated.rate, stated.rate >= 0.0, "at least 0")?;
            let mark = Expr::input(1);
            let size = Function {
                outputs: [forcing("size", scope().with(Variable::Mark, &mark), &stated.size)?],
                inputs: [t.clone(), x.clone(), mark],
            };
            for (mark, weight) in stated.marks() {
                drift = drift - stated.rate * weight * &size.call([&t, &x, &mark.into()])[0];
            }
            jumps = Some((stated.rate, size));
        }
        let (drift, semigroup) = (Function { outputs: [drift], inputs: [t, x] }, Semigroup::new(&generator)?);
        // A drift that differentiates grows stiffer with every mode, and is worth a larger dense semigroup.
        let most = if self.drift.uses(&[Variable::Dx]) { 512 } else { 128 };
        let split = split(&generator, &drift, most)?.unwrap_or_else(|| (semigroup.clone(), drift.clone()));
        Ok(Model { generator, semigroup, drift, diffusion, jumps, split })
    }
}

/// Moves the linear part of an affine drift into the generator, if it is diagonal or has at `most` so many rows.
fn split(generator: &Operator, drift: &Function<2>, most: usize) -> Result<Option<(Semigroup, Function<2>)>> {
    let ([t, x], [f]) = (&drift.inputs, &drift.outputs);
    let (n, cotangent) = (x.width(), Expr::input(x.width()));
    let adjoint = f.pull_back(&cotangent, x);
    let is_diagonal = f.is_pointwise_in(x);
    if adjoint.is_zero() || adjoint.depends_on(x) || adjoint.depends_on(t) || !(is_diagonal || n <= most) {
        return Ok(None);
    }
    let adjoint = Function { inputs: [cotangent], outputs: [adjoint] }.compile();
    let mut entries = generator.entries();
    if is_diagonal {
        entries.extend(adjoint.at([&vec![1.0; n]])[0].iter().enumerate().map(|(k, &a)| (k, k, a)));
    } else {
        let mut scratch = Vec::new();
        for first in (0..n).step_by(LANES) {
            let units = block::unit_vectors(n, first);
            for (j, column) in adjoint.run([&units], &mut scratch)[0].iter().enumerate() {
                entries.extend((first..n).zip(column.0).map(|(i, a)| (i, j, a)));
            }
        }
    }
    let rest = Function { outputs: drift.call([t, &Expr::zeros(n)]), inputs: drift.inputs.clone() };
    Ok(Some((Semigroup::new(&Operator::sparse(n, n, entries)?)?, rest)))
}

impl Model {
    /// The number of coefficients in a state.
    pub fn dimension(&self) -> usize {
        self.generator.rows()
    }

    /// The number of Brownian motions β_k: the modes of Q, up to the last that has any variance.
    pub fn noise_modes(&self) -> usize {
        self.diffusion.inputs[2].width()
    }

    /// Whether the diffusion does not depend on the state.
    pub fn is_additive(&self) -> bool {
        !self.diffusion.outputs[0].depends_on(&self.diffusion.inputs[1])
    }

    /// The same model, whose default step gives each jump of the drift a derivative. See
    /// [`Function::with_smooth_steps`]; `width` gets a graph in the inputs of [`drift`](Self::drift).
    pub fn with_smooth_drift(mut self, width: impl FnMut(&Expr) -> f64) -> Self {
        self.split.1 = self.split.1.with_smooth_steps(width);
        self
    }

    /// z_k = ⟨∇u, B(t, x) √λ_k f_k⟩, from the gradient ∇u.
    pub fn z(&self, t: &Expr, x: &Expr, gradient: &Expr) -> Expr {
        let xi = Expr::input(self.noise_modes());
        self.diffusion.call([t, x, &xi])[0].pull_back(gradient, &xi)
    }
}
