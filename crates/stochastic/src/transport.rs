//! How the semigroup carries the noise of a step to its end, so that stiff modes keep their variance.

use hilbert::nalgebra::DMatrix;
use hilbert::{Grid, Operator, block, check_dense};
use hilbert_expr::{Expr, Function};

use crate::error::Result;
use crate::linear::entries;
use crate::residual::{Coupled, Residual};
use crate::semigroup::{Flow, Semigroup, mean_exponential};
use crate::stream::Stream;

/// The default step draws no numbers for a residual below this share of a mode's variance.
const RESIDUAL_TOLERANCE: f64 = 1e-4;

/// The most modes at which noise that couples them is worth a dense covariance for each step length.
const DENSE_MODES: usize = 512;

/// While no variance decays by more than e^−½ over a step, noise at its middle is right to 1%.
pub(crate) const MILD: f64 = 0.5;

/// Noise at several times gives each decaying mode its variance to this share.
const RULE_TOLERANCE: f64 = 1e-3;

/// The most such times.
const MAX_TIMES: usize = 32;

/// The way that suits a generator and a diffusion.
#[derive(Clone, Debug)]
pub(crate) enum Transport {
    /// By [`Flow::filter`], which is exact for a symmetric A that commutes with the noise.
    Filter,
    /// By φ₁(hA) and a residual, which is exact for any A where B is `strength`(t) times a constant.
    Residual { residual: Residual, strength: Function<1> },
    /// From several times in the step, chosen to suit the fastest rate of `decay`.
    Times { decay: f64 },
}

/// A [`Transport`] for one step length.
pub(crate) enum Carrier<'a> {
    Filter(Operator),
    Residual {
        phi_1: Operator,
        root: Operator,
        strength: &'a Function<1>,
    },
    /// The share of the step that each time stands for, and the semigroup from there to the end.
    Times {
        parts: Vec<(f64, Operator)>,
        noise_modes: usize,
    },
}

impl Transport {
    /// That of the default step.
    pub fn new(semigroup: &Semigroup, diffusion: &Function<3>) -> Result<Self> {
        Self::within(semigroup, diffusion, RESIDUAL_TOLERANCE, DENSE_MODES)
    }

    /// That of a diffusion which differs from path to path.
    pub fn varying(semigroup: &Semigroup) -> Self {
        if semigroup.is_symmetric() { Self::Filter } else { Self::Times { decay: semigroup.fastest_decay() } }
    }

    /// One that is exact to rounding for a constant diffusion, whatever it costs.
    pub fn exact(semigroup: &Semigroup, diffusion: &Function<3>) -> Result<Self> {
        Self::within(semigroup, diffusion, 0.0, usize::MAX)
    }

    fn within(semigroup: &Semigroup, diffusion: &Function<3>, tolerance: f64, most: usize) -> Result<Self> {
        let ([_, x, xi], [noise], n) = (&diffusion.inputs, &diffusion.outputs, diffusion.inputs[1].width());
        let times = || Self::Times { decay: semigroup.fastest_decay() };
        if noise.depends_on(x) {
            return Ok(Self::varying(semigroup));
        }
        if noise.is_zero() || semigroup.is_diagonal() && noise.is_pointwise_in(xi) && xi.width() == n {
            return Ok(Self::Filter);
        }
        let Some((strength, b)) = separated(diffusion) else { return Ok(times()) };
        let covariance = Function::new([n], |[v]| b.call([&b.outputs[0].pull_back(v, xi)]));
        let groups: Vec<_> = match diagonal_of(&covariance) {
            Some(_) if semigroup.is_diagonal() => return Ok(Self::Filter),
            Some(variances) => (semigroup.blocks())
                .map(|(modes, generator)| {
                    let variances: Vec<_> = modes.iter().map(|&mode| variances[mode]).collect();
                    Coupled { modes, generator, noise: DMatrix::from_diagonal(&variances.into()) }
                })
                .collect(),
            None if n > most => return Ok(times()),
            None => {
                check_dense(n, 16 * n)?;
                let noise = Operator::sparse(n, n, entries(&covariance))?.to_matrix();
                vec![Coupled { modes: (0..n).collect(), generator: semigroup.generator().to_matrix(), noise }]
            }
        };
        if groups.iter().all(Coupled::commutes) {
            return Ok(Self::Filter);
        }
        Ok(Self::Residual { residual: Residual::new(groups, tolerance), strength })
    }

    /// That over a step of length `h`, which has this `flow`.
    pub fn over(
        &self,
        semigroup: &Semigroup,
        flow: &Flow,
        h: f64,
        noise_modes: usize,
    ) -> Result<Carrier<'_>> {
        Ok(match self {
            Self::Residual { residual, strength } => {
                Carrier::Residual { phi_1: flow.phi_1.clone(), root: residual.root(h), strength }
            }
            Self::Times { decay } if 2.0 * decay * h > MILD => {
                let parts =
                    rule(2.0 * decay * h).into_iter().map(|(r, share)| Ok((share, semigroup.at(r * h)?)));
                Carrier::Times { parts: parts.collect::<Result<_>>()?, noise_modes }
            }
            _ => Carrier::Filter(flow.filter.clone()),
        })
    }
}

impl Carrier<'_> {
    /// The standard normal numbers that it needs, beside those of the increment.
    pub fn normals(&self) -> usize {
        match self {
            Self::Filter(_) => 0,
            Self::Residual { root, .. } => root.columns(),
            Self::Times { parts, noise_modes } => parts.len() * noise_modes,
        }
    }

    /// The noise at the end of the step, from its `increment` ∫ B dβ and `normals` from `offset` on.
    /// The diffusion is read at time `t`, and `plain` maps ξ to √h Bξ.
    pub fn carry(
        &self,
        increment: &Expr,
        t: &Expr,
        plain: impl Fn(&Expr) -> Expr,
        (normals, offset): (&Expr, usize),
    ) -> Expr {
        let own = |start: usize, count: usize| normals.select(offset + start..offset + start + count);
        match self {
            Self::Filter(filter) => increment.apply(filter),
            Self::Residual { phi_1, root, .. } if root.columns() == 0 => increment.apply(phi_1),
            Self::Residual { phi_1, root, strength } => {
                &strength.call([t])[0] * own(0, root.columns()).apply(root) + increment.apply(phi_1)
            }
            Self::Times { parts, noise_modes } => {
                // Independent increments for the parts, conditioned to add up to the whole.
                let free: Vec<_> = (parts.iter().enumerate())
                    .map(|(i, (share, _))| share.sqrt() * plain(&own(i * noise_modes, *noise_modes)))
                    .collect();
                let gap = free.iter().fold(increment.clone(), |gap, part| gap - part);
                let carried =
                    parts.iter().zip(free).map(|((share, s), part)| (part + *share * &gap).apply(s));
                carried.fold(0.0.into(), |sum: Expr, part| sum + part)
            }
        }
    }
}

/// An additive diffusion as a scalar function of t and a constant map of ξ, if it is their product.
fn separated(diffusion: &Function<3>) -> Option<(Function<1>, Function<1>)> {
    let ([t, _, xi], [noise], mut factors) = (&diffusion.inputs, &diffusion.outputs, Vec::new());
    let constant = noise.mean_over(t, |factor| {
        factors.push(factor.clone());
        Expr::from(1.0).repeat(factor.width())
    });
    let is_common = || noise.mean_over(t, |factor| Expr::zeros(factor.width())).is_zero();
    let strength = match &factors[..] {
        [] => 1.0.into(),
        [factor] if factor.width() == 1 && !factor.depends_on(xi) && is_common() => factor.clone(),
        _ => return None,
    };
    Some((
        Function { inputs: [t.clone()], outputs: [strength] },
        Function { inputs: [xi.clone()], outputs: [constant] },
    ))
}

/// The diagonal of a linear map, if a random vector shows nothing else beyond rounding.
fn diagonal_of(map: &Function<1>) -> Option<Vec<f64>> {
    let (n, program) = (map.inputs[0].width(), map.compile());
    let probe = block::lane(&Stream::new(0, 0, 0, 0).normals::<f64>(n), 0);
    let ([diagonal], [image]) = (program.at([&vec![1.0; n]]), program.at([&probe]));
    let rounding = 1e-12 * diagonal.iter().copied().fold(0.0, f64::max);
    (0..n).all(|k| (image[k] - diagonal[k] * probe[k]).abs() <= rounding).then_some(diagonal)
}

/// The fewest points r in (0, 1) and weights that integrate exp(−μr) for every μ up to `stiffness`.
/// They are Gauss's, in the logarithm of 1 + stiffness × r.
pub(crate) fn rule(stiffness: f64) -> Vec<(f64, f64)> {
    let with_points = |count: usize| -> Vec<_> {
        let grid = Grid::gauss(&[0.0, stiffness.ln_1p()], |_| count);
        let total = grid.integrate(f64::exp);
        grid.points()
            .iter()
            .zip(grid.weights())
            .map(|(u, w)| (u.exp_m1() / stiffness, w * u.exp() / total))
            .collect()
    };
    let is_accurate = |rule: &Vec<(f64, f64)>| {
        let rates = std::iter::successors(Some(stiffness), |rate| Some(rate / 1.5));
        rates.take_while(|&rate| rate > MILD / 2.0 && rate.is_finite()).all(|rate| {
            let sum: f64 = rule.iter().map(|(r, weight)| weight * (-rate * r).exp()).sum();
            (sum / mean_exponential(-rate) - 1.0).abs() <= RULE_TOLERANCE
        })
    };
    (2..MAX_TIMES).map(with_points).find(is_accurate).unwrap_or_else(|| with_points(MAX_TIMES))
}
