//! Strong and weak orders in the time step.
//!
//! An order is fitted to the change from N to 2N steps on shared noise. A wrong scheme can settle
//! at the right speed, so the limit of E‖X_T‖² is then held to its closed form.

use std::f64::consts::PI;

use anyhow::Result;
use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{Basis, Covariance, Operator};
use stochastic::hilbert_expr::Variable;
use stochastic::{Scheme, Spde, Term};

use super::Options;
use super::interval::{Band, extrapolate};
use super::sampling::{Walk, increments, mean, mean_square};
use super::study::{Q_FOR_ITS_ROOT, Replicate, Study, Variant};

const START: [f64; 2] = [0.8, -0.5];
const LAMBDA: [f64; 2] = [0.5, 0.25];
const DIFFUSIVITY: f64 = 0.02;

/// A heat equation on two sine modes, with E‖X_1‖² in closed form.
#[derive(Clone, Copy)]
enum Case {
    /// Beneš's drift 2λ_k tanh 2x_k, under which X_k is a mixture of two drifting Brownian motions.
    Additive,
    /// X_k = sinh(asinh x_k + t²/2 + √λ_k β_k): nonlinear coefficients that depend on time.
    Diagonal,
    /// dX = AX dt + Σ √λ_k B_k X dβ_k, where B₁B₂ ≠ B₂B₁. Its second moments solve a linear equation.
    Dense,
}

impl Case {
    fn name(self) -> &'static str {
        ["additive", "diagonal", "dense"][self as usize]
    }

    fn rates() -> [f64; 2] {
        [1.0, 4.0].map(|k_squared| DIFFUSIVITY * PI * PI * k_squared)
    }

    fn matrices() -> [DMatrix<f64>; 2] {
        [[0.0, 1.0, 0.5, 0.0], [0.0, -1.5, 1.5, 0.0]].map(|b| DMatrix::from_row_slice(2, 2, &b))
    }

    fn spde(self, variant: Variant) -> Result<Spde> {
        let q = Covariance::from_eigenvalues(LAMBDA.map(|lambda| variant.variance(lambda)).to_vec())?;
        let heat = Spde::heat(&Basis::sine(2)?, DIFFUSIVITY).noise(q);
        let (x, lambda) = (&Term::from(Variable::Xk), &Term::list(&LAMBDA));
        // F holds −Ax, so that the law is known while each scheme still meets A in its own way.
        let (undo_a, cosh) = (Term::list(&Self::rates()) * x, (1.0 + x * x).sqrt());
        Ok(match self {
            Self::Additive => heat.drift(|_, _| undo_a + 2.0 * lambda * (2.0 * x).tanh()),
            Self::Diagonal => heat.drift(|t, _| undo_a + lambda * x / 2.0 + t * &cosh).diffusion(|_, _| cosh),
            Self::Dense => heat.diffusion_operator(|_, _, w| {
                let [first, second] = Self::matrices().map(|b| x.apply(&Operator::dense(&b)));
                first * w.element(1.0) + second * w.element(2.0)
            }),
        })
    }

    fn second_moment(self) -> f64 {
        let modes = START.into_iter().zip(LAMBDA);
        match self {
            Self::Additive => modes.map(|(x, l)| x * x + l + 4.0 * l * (l + x * (2.0 * x).tanh())).sum(),
            Self::Diagonal => {
                modes.map(|(x, l)| ((2.0 * x.asinh() + 1.0).cosh() * (2.0 * l).exp() - 1.0) / 2.0).sum()
            }
            Self::Dense => {
                let (a, one) =
                    (-DMatrix::from_partial_diagonal(2, 2, &Self::rates()), DMatrix::identity(2, 2));
                let noise = Self::matrices().into_iter().zip(LAMBDA).map(|(b, l)| l * b.kronecker(&b));
                let generator = noise.fold(a.kronecker(&one) + one.kronecker(&a), |sum, term| sum + term);
                moment_after(&generator.exp())
            }
        }
    }
}

pub fn studies(options: &Options) -> Vec<Study> {
    let (mut studies, effort) = (Vec::new(), options.pick(1, 2));
    let fine = options.pick(vec![32, 64, 128], vec![32, 64, 128, 256]);
    // The strong order in each case, and the weak order.
    let schemes = [
        ("strong-euler", Scheme::StrongEuler, [1.0, 0.5, 0.5], 1.0),
        ("mild-euler", Scheme::MildEuler, [1.0, 0.5, 0.5], 1.0),
        ("second-order", Scheme::SecondOrder, [1.0, 1.0, 0.5], 2.0),
    ];
    for (name, scheme, strong_orders, weak_order) in schemes {
        for (case, strong_order) in
            [Case::Additive, Case::Diagonal, Case::Dense].into_iter().zip(strong_orders)
        {
            for is_strong in [true, false] {
                let (kind, order, error) = match is_strong {
                    true => ("strong", strong_order, "L² distance from X_T to that with twice the steps"),
                    false => ("weak", weak_order, "change in E‖X_T‖² when the steps double"),
                };
                // A weak error is small beside the noise on the paths, and one of order 2 soon
                // sinks into the rounding of f32 as well.
                let (levels, blocks) = match (case, is_strong) {
                    (Case::Additive | Case::Diagonal, false) if order == 2.0 => (vec![8, 16, 32], 2048),
                    (Case::Diagonal, false) => (fine.clone(), 1024),
                    _ => (fine.clone(), 320),
                };
                let experiment = move |variant, steps: &[usize], seed| {
                    let (spde, steps) =
                        (case.spde(variant)?, [steps, &[2 * steps[steps.len() - 1]]].concat());
                    let (gaps, moments) = match (case, is_strong) {
                        (Case::Dense, false) => (Vec::new(), linear_moments(&spde, scheme, &steps)?),
                        _ => refine(&spde, scheme, &steps, variant.share(effort * blocks), seed)?,
                    };
                    let changes = moments.windows(2).map(|pair| pair[0] - pair[1]).collect();
                    let limit = extrapolate(&moments, weak_order) / case.second_moment();
                    Ok(Replicate { errors: if is_strong { gaps } else { changes }, limit })
                };
                studies.push(Study {
                    name: format!("{name}-{}-{kind}", case.name()),
                    claim: format!("the {name} step has {kind} order {order} for {} noise", case.name()),
                    axes: ["steps", error],
                    levels,
                    order: Band::Near(order, 0.15 * order),
                    limit: ("E‖X_T‖² as h → 0, over its closed form", 0.03),
                    control: Q_FOR_ITS_ROOT,
                    replicates: 8,
                    experiment: Box::new(experiment),
                });
            }
        }
    }
    studies.push(exact(256 * effort));
    studies
}

/// E‖X_T‖² for each number of steps, without sampling, where a step is x ↦ M(ξ) x. It is read from
/// (E M ⊗ M)^N, and Gauss-Hermite's rule on four points is exact for that mean.
fn linear_moments(spde: &Spde, scheme: Scheme, steps: &[usize]) -> Result<Vec<f64>> {
    let half = [1.0, -1.0].map(|sign| ((3.0 - sign * 6f64.sqrt()).sqrt(), (3.0 + sign * 6f64.sqrt()) / 12.0));
    let (rule, model) = ([half, half.map(|(node, weight)| (-node, weight))].concat(), spde.model(1.0)?);
    let moment = |&steps: &usize| {
        let step = model.step(scheme, 1.0 / steps as f64)?.compile();
        let (normals, mut mean) = (step.input_widths()[2], DMatrix::zeros(4, 4));
        for index in 0..1 << (2 * normals) {
            let (xi, weights): (Vec<_>, Vec<_>) = (0..normals).map(|k| rule[index >> (2 * k) & 3]).unzip();
            let columns = [[1.0, 0.0], [0.0, 1.0]].map(|x| step.at([&[0.0], &x, &xi]).concat());
            let m = DMatrix::from_vec(2, 2, columns.concat());
            mean += weights.iter().product::<f64>() * m.kronecker(&m);
        }
        Ok(moment_after(&mean.pow(steps as u32)))
    };
    steps.iter().map(moment).collect()
}

/// E‖X‖², from the linear map that takes the start's x ⊗ x to E X ⊗ X.
fn moment_after(map: &DMatrix<f64>) -> f64 {
    let x = DVector::from_row_slice(&START);
    let moments = map * x.kronecker(&x);
    moments[0] + moments[3]
}

/// The L² distance from each level's X_T to the next one's, and each E‖X_T‖².
fn refine(
    spde: &Spde,
    scheme: Scheme,
    steps: &[usize],
    blocks: usize,
    seed: u64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let finest = steps[steps.len() - 1];
    let walks = steps.iter().map(|&steps| Walk::new(spde, scheme, steps));
    let mut walks = walks.collect::<Result<Vec<_>>>()?;
    let mut gaps = mean(blocks, seed, |stream| {
        let fine = increments(finest, START.len(), stream);
        let ends =
            walks.iter_mut().map(|walk| walk.end(&START, &fine, stream)).collect::<Result<Vec<_>>>()?;
        let gaps = ends.windows(2).map(|pair| mean_square(&pair[0], &pair[1]));
        Ok(gaps.chain(ends.iter().map(|x| mean_square(x, &[]))).collect())
    })?;
    let moments = gaps.split_off(steps.len() - 1);
    Ok((gaps.iter().map(|gap| gap.sqrt()).collect(), moments))
}

/// The exact step has no error to fall: a wave's second moment must not depend on the steps.
fn exact(blocks: usize) -> Study {
    const SPEED: f64 = 0.7;
    let experiment = move |variant: Variant, steps: &[usize], seed| {
        let q = Covariance::from_eigenvalues(LAMBDA.map(|lambda| variant.variance(lambda)).to_vec())?;
        let spde = Spde::wave(&Basis::sine(2)?, SPEED).noise(q);
        let moment = |&steps: &usize| -> Result<f64> {
            let mut walk = Walk::new(&spde, Scheme::Exact, steps)?;
            let positions = mean(blocks, seed, |stream| {
                Ok(vec![mean_square(&walk.end(&[0.0; 4], &increments(steps, 2, stream), stream)?[..2], &[])])
            })?;
            Ok(positions[0])
        };
        let errors = steps.iter().map(moment).collect::<Result<Vec<_>>>()?;
        // λ ∫ (sin ωt / ω)² dt for each mode.
        let modes = [PI * SPEED, 2.0 * PI * SPEED].into_iter().zip(LAMBDA);
        let truth: f64 =
            modes.map(|(w, lambda)| lambda * (0.5 - (2.0 * w).sin() / (4.0 * w)) / (w * w)).sum();
        Ok(Replicate { limit: errors[0] / truth, errors })
    };
    Study {
        name: "exact-wave".into(),
        claim: "the exact step gives the wave's law with any number of steps".into(),
        axes: ["steps", "E‖x_T‖² itself"],
        levels: vec![1, 4, 16],
        order: Band::Near(0.0, 0.02),
        limit: ("E‖x_T‖² after one step, over its closed form", 0.03),
        control: Q_FOR_ITS_ROOT,
        replicates: 8,
        experiment: Box::new(experiment),
    }
}
