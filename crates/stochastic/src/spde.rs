//! The forward equation (1.2), as the user states it. It knows no time step.

use hilbert::{Basis, Covariance, Family, Operator, check_dense};
use hilbert_expr::{Component, Kind, Term, Variable};
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::error::{Error, Result, check_range, check_size};
use crate::jumps::Jumps;

/// The operator A.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generator {
    /// A = 0.
    #[default]
    None,
    /// diffusivity × Δ, with the boundary condition of the basis.
    Heat {
        /// The factor.
        diffusivity: f64,
    },
    /// ∂²x/∂t² = speed² Δx. A state is (x₁ … x_n, v₁ … v_n), and drift, noise and jumps act on v.
    Wave {
        /// The speed of the waves.
        speed: f64,
    },
    /// speed × ∂ along the first axis, which must be a Fourier one.
    Shift {
        /// The speed, towards smaller s.
        speed: f64,
    },
    /// Any square matrix, acting on coefficients.
    Matrix(Operator),
}

impl Generator {
    pub(crate) fn is_wave(&self) -> bool {
        matches!(self, Self::Wave { .. })
    }

    /// Its Galerkin matrix.
    pub fn operator(&self, basis: &Basis) -> Result<Operator> {
        let n = basis.modes();
        let scaled = |factor: f64, operator: Operator, down: usize| {
            operator.entries().into_iter().map(move |(i, j, a)| (i + down, j, factor * a))
        };
        let needs = |generator, needs| Err(Error::Generator { generator, needs });
        if !matches!(self, Self::None | Self::Matrix(_)) {
            // The semigroup is dense along Legendre axes, and would be refused only after the matrix was built.
            let polynomials = basis.axes().iter().filter(|axis| axis.family() == Family::Legendre);
            check_dense(n, 16 * polynomials.map(|axis| axis.modes()).product::<usize>())?;
        }
        let operator = match *self {
            Self::Heat { .. } if basis.is_euclidean() => {
                return needs("heat", "a basis of functions, not euclidean");
            }
            Self::Wave { .. } if basis.is_euclidean() => {
                return needs("wave", "a basis of functions, not euclidean");
            }
            Self::Shift { .. } if basis.family() != Family::Fourier => {
                return needs("shift", "the fourier basis");
            }
            Self::None => Operator::sparse(n, n, [])?,
            Self::Heat { diffusivity } => {
                check_range("the diffusivity", diffusivity, diffusivity >= 0.0, "at least 0")?;
                Operator::sparse(n, n, scaled(diffusivity, basis.laplacian()?, 0))?
            }
            Self::Wave { speed } => Operator::sparse(
                2 * n,
                2 * n,
                (0..n).map(|k| (k, n + k, 1.0)).chain(scaled(speed * speed, basis.laplacian()?, n)),
            )?,
            Self::Shift { speed } => Operator::sparse(n, n, scaled(speed, basis.derivative()?, 0))?,
            Self::Matrix(ref matrix) => {
                check_size("a column of the generator", matrix.rows(), n)?;
                check_size("a row of the generator", matrix.columns(), n)?;
                matrix.clone()
            }
        };
        operator
            .entries()
            .iter()
            .try_for_each(|entry| check_range("an entry of the generator", entry.2, true, "finite"))?;
        Ok(operator)
    }
}

/// dX = (AX + F(t, X)) dt + B(t, X) dW, and compensated jumps, projected on a basis.
///
/// Each closure runs once, on symbolic [`Term`]s. Its `x` is a field, or in the Euclidean basis
/// the sequence of coordinates. Other [`Variable`]s, such as a wave's velocity, convert to terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spde {
    /// The basis of H. In a system it is that of the formulas that name no component.
    pub basis: Basis,
    /// A. In a system it acts on the whole row, beside the generators of the components.
    pub generator: Generator,
    /// F(t, x).
    pub drift: Term,
    /// B(t, x) w, which is linear in the noise w.
    pub diffusion: Term,
    /// Q, on the leading modes of the basis. Without it, Q is the identity.
    pub noise: Option<Covariance>,
    /// The jumps.
    pub jumps: Option<Jumps>,
    /// The components of a [system](Self::system), each with its generator. A plain equation has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<(Component, Generator)>,
    /// The controls that the drift and the diffusion may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<Control>,
}

impl Spde {
    /// dX = dW, with Q the identity.
    pub fn new(basis: &Basis) -> Self {
        Self {
            basis: *basis,
            generator: Generator::None,
            drift: 0.0.into(),
            diffusion: Variable::Wk.into(),
            noise: None,
            jumps: None,
            components: Vec::new(),
            controls: Vec::new(),
        }
    }

    /// The heat equation with additive noise.
    pub fn heat(basis: &Basis, diffusivity: f64) -> Self {
        Self::new(basis).generator(Generator::Heat { diffusivity })
    }

    /// The wave equation, with additive noise on the velocity.
    pub fn wave(basis: &Basis, speed: f64) -> Self {
        Self::new(basis).generator(Generator::Wave { speed })
    }

    /// Sets A.
    pub fn generator(self, generator: Generator) -> Self {
        Self { generator, ..self }
    }

    /// Sets Q. It may have fewer modes than the basis.
    pub fn noise(self, covariance: Covariance) -> Self {
        Self { noise: Some(covariance), ..self }
    }

    /// Sets F(t, x).
    pub fn drift<R: Into<Term>>(self, drift: impl FnOnce(&Term, &Term) -> R) -> Self {
        Self { drift: drift(&Term::t(), &self.state()).into(), ..self }
    }

    /// Sets B(t, x): a scalar scales, a field multiplies point by point, and a sequence is diagonal.
    pub fn diffusion<R: Into<Term>>(self, factor: impl FnOnce(&Term, &Term) -> R) -> Self {
        let factor = factor(&Term::t(), &self.state()).into();
        let noise = if factor.kind() == Ok(Kind::Field) { Variable::W } else { Variable::Wk };
        Self { diffusion: factor * noise, ..self }
    }

    /// Sets B(t, x) by its action on the coefficients w of the noise, as in
    /// `|_t, _x, w| w.apply(&matrix)`. It must be linear in w.
    pub fn diffusion_operator(self, action: impl FnOnce(&Term, &Term, &Term) -> Term) -> Self {
        Self { diffusion: action(&Term::t(), &self.state(), &Variable::Wk.into()), ..self }
    }

    /// Adds compensated compound Poisson jumps of `size(t, x, mark)`, with standard normal marks.
    pub fn jumps<R: Into<Term>>(self, rate: f64, size: impl FnOnce(&Term, &Term, &Term) -> R) -> Self {
        let size = size(&Term::t(), &self.state(), &Variable::Mark.into()).into();
        Self { jumps: Some(Jumps { rate, size, intensity: None }), ..self }
    }
}

impl Spde {
    /// Adds a control. Without a solver to choose it, it is [idle](Self::idle).
    pub fn control(mut self, control: Control) -> Self {
        self.controls.push(control);
        self
    }

    /// The controls, as the parts of one row.
    pub fn control_layout(&self) -> hilbert_expr::Layout {
        hilbert_expr::Layout::new(self.controls.iter().map(|control| control.component.clone()))
    }

    /// The row of doing nothing: each control is 0, or the bound that is nearest to it.
    pub fn idle(&self) -> Result<Vec<f64>> {
        Ok(self.controls.iter().map(Control::idle).collect::<Result<Vec<_>>>()?.concat())
    }
}
