//! The error from keeping n modes: of the noise (Lemma 2.2), and of the state.

use std::f64::consts::PI;

use anyhow::Result;
use hilbert::{Basis, Covariance, Row};
use stochastic::{Scheme, Spde};

use super::Options;
use super::interval::Band;
use super::sampling::{Walk, increments, lane_mean, mean, mean_square, squared_distances};
use super::study::{Q_FOR_ITS_ROOT, Replicate, Study, Variant};

/// The modes that stand for the whole space.
const ALL: usize = 1024;
const STEPS: usize = 4;
const DIFFUSIVITY: f64 = 0.1;

pub fn studies(options: &Options) -> Vec<Study> {
    let blocks = options.pick(32, 256);
    // Σ_{k>n} k⁻² ≈ 1/n, and the heat equation damps mode k by a further k⁻².
    let integral = |modes, q| Ok(Spde::new(&Basis::sine(modes)?).diffusion(|t, _| t.sqrt()).noise(q));
    let heat = |modes, q| Ok(Spde::heat(&Basis::sine(modes)?, DIFFUSIVITY).noise(q));
    let heat_variance =
        |k: f64| -(-2.0 * DIFFUSIVITY * (PI * k).powi(2)).exp_m1() / (2.0 * DIFFUSIVITY * (PI * k).powi(2));
    let study = |name: &str, claim: &str, order, limit, experiment| Study {
        name: name.into(),
        claim: claim.into(),
        axes: ["modes", "(E sup ‖X − Xⁿ‖²)^½"],
        levels: vec![8, 16, 32, 64],
        order: Band::Near(order, 0.1),
        limit: (limit, 0.03),
        control: Q_FOR_ITS_ROOT,
        replicates: 8,
        experiment,
    };
    vec![
        study(
            "wiener-modes",
            "X = ∫Φ dW is the limit of Xⁿ = ∫Φ dWⁿ (Lemma 2.2)",
            0.5,
            "E‖X_T − X_Tⁿ‖² over Itô's isometry",
            Box::new(move |variant, modes, seed| truncate(integral, |_| 0.5, variant, modes, blocks, seed)),
        ),
        study(
            "galerkin-modes",
            "the stochastic heat equation is the limit of its projections Xⁿ",
            1.5,
            "E‖X_T − X_Tⁿ‖² over the Ornstein-Uhlenbeck law's",
            Box::new(move |variant, modes, seed| truncate(heat, heat_variance, variant, modes, blocks, seed)),
        ),
    ]
}

/// Runs `spde(n, Q)` for each n on the same noise. Mode k of X_T has the variance λ_k `response(k)`.
fn truncate(
    spde: fn(usize, Covariance) -> Result<Spde>,
    response: fn(f64) -> f64,
    variant: Variant,
    modes: &[usize],
    blocks: usize,
    seed: u64,
) -> Result<Replicate> {
    let lambda = |k: f64| 0.25 / (k * k);
    let walk = |&n: &usize| {
        let q = Covariance::diagonal(&Basis::sine(n)?, |k| variant.variance(lambda(k)))?;
        Walk::new(&spde(n, q)?, Scheme::SecondOrder, STEPS)
    };
    let (mut whole, mut walks) = (walk(&ALL)?, modes.iter().map(walk).collect::<Result<Vec<_>>>()?);
    let mut means = mean(blocks, seed, |stream| {
        let fine = increments(STEPS, ALL, stream);
        let (x, mut list, mut at_end) = (whole.path(&[0.0; ALL], &fine, stream)?, Vec::new(), 0.0);
        for (walk, &n) in walks.iter_mut().zip(modes) {
            let path = walk.path(&vec![0.0; n], &fine, stream)?;
            let gaps = x.iter().zip(&path).map(|(x, y)| squared_distances(x, y));
            list.push(lane_mean(gaps.fold(Row::ZERO, |sup, gap| Row::from_fn(|i| sup[i].max(gap[i])))));
            at_end = mean_square(&x[STEPS - 1], &path[STEPS - 1]);
        }
        Ok([list, vec![at_end]].concat())
    })?;
    let tail: f64 = (modes[modes.len() - 1] + 1..=ALL).map(|k| lambda(k as f64) * response(k as f64)).sum();
    let limit = means.remove(modes.len()) / tail;
    Ok(Replicate { errors: means.iter().map(|square| square.sqrt()).collect(), limit })
}
