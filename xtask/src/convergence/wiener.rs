//! The Q-Wiener identities: Lemmas 4.3 and 2.3.

use std::f64::consts::PI;

use anyhow::Result;
use hilbert::nalgebra::DMatrix;
use hilbert::{Basis, Covariance, Operator, Row, block};
use stochastic::{QWiener, Scheme, Spde};

use super::Options;
use super::interval::{Band, extrapolate};
use super::sampling::{Walk, increments, mean, mean_square};
use super::study::{Q_FOR_ITS_ROOT, Replicate, Study, Variant};

pub fn studies(options: &Options) -> Vec<Study> {
    let blocks = options.pick(256, 2048);
    vec![
        Study {
            name: "wiener-trace".into(),
            claim: "E‖ΔW‖² = h tr Q (Lemma 4.3)".into(),
            axes: ["steps", "E‖ΔW‖²"],
            levels: vec![4, 16, 64, 256],
            order: Band::Near(1.0, 0.01),
            limit: ("E‖ΔW‖² / h tr Q", 0.02),
            control: Q_FOR_ITS_ROOT,
            replicates: 8,
            experiment: Box::new(move |variant, steps, seed| trace(variant, steps, blocks, seed)),
        },
        Study {
            name: "wiener-integral".into(),
            claim: "∫Φ dWⁿ = Σ ∫Φ Q^½ f_j dβ_j (Lemma 2.3)".into(),
            axes: ["steps", "L² distance between the two sides"],
            levels: vec![2, 4, 8, 16],
            order: Band::Near(1.0, 0.05),
            limit: ("E‖∫Φ dWⁿ‖² over Itô's isometry", 0.02),
            control: Q_FOR_ITS_ROOT,
            replicates: 8,
            experiment: Box::new(move |variant, steps, seed| integral(variant, steps, blocks, seed)),
        },
    ]
}

/// Q is the covariance of a Brownian bridge, in a basis that does not make it diagonal. Its trace
/// is 1/6, less Σ (πk)⁻² over the modes left out.
fn trace(variant: Variant, steps: &[usize], blocks: usize, seed: u64) -> Result<Replicate> {
    const MODES: usize = 64;
    let truth = 1.0 / 6.0 - 1.0 / (PI * PI * MODES as f64);
    let q = Covariance::from_kernel(&Basis::cosine(MODES)?, |s, r| s.min(r) - s * r)?;
    let matrix = q.operator()?.to_matrix();
    let wiener =
        QWiener(if variant == Variant::Right { q } else { Covariance::from_matrix(&matrix.pow(2))? });
    let errors = mean(blocks, seed, |stream| {
        steps.iter().map(|&n| Ok(mean_square(&wiener.increments(1.0 / n as f64, stream)?, &[]))).collect()
    })?;
    let rate =
        errors.iter().zip(steps).map(|(square, &n)| square * n as f64).sum::<f64>() / steps.len() as f64;
    Ok(Replicate { errors, limit: rate / truth })
}

/// Φ(t) = (1 + t) M for a dense M. The left side is the library's Euler sum. The right side is made
/// of scalar integrals on a much finer grid.
fn integral(variant: Variant, steps: &[usize], blocks: usize, seed: u64) -> Result<Replicate> {
    const FINE: usize = 128;
    let (modes, n, lambda) = (6, 4, |j: usize| 0.5 / (j + 1) as f64);
    let m = DMatrix::from_fn(modes, modes, |i, j| ((3 * i + j * j) as f64).cos());
    let spde = Spde::new(&Basis::sine(modes)?)
        .noise(Covariance::from_eigenvalues((0..n).map(|j| variant.variance(lambda(j))).collect())?)
        .diffusion_operator(|t, _, w| (1.0 + t) * w.apply(&Operator::dense(&m)));
    let columns = DMatrix::from_fn(modes, n, |i, j| m[(i, j)] * lambda(j).sqrt());
    let (isometry, columns) = (7.0 / 3.0 * columns.norm_squared(), Operator::dense(&columns));

    let walks = steps.iter().map(|&steps| Walk::new(&spde, Scheme::MildEuler, steps));
    let mut walks = walks.collect::<Result<Vec<_>>>()?;
    let means = mean(blocks, seed, |stream| {
        let (fine, mut scalars, mut right) =
            (increments(FINE, n, stream), block::zeros(n), block::zeros(modes));
        for (step, xi) in fine.iter().enumerate() {
            let weight = (1.0 + (step as f32 + 0.5) / FINE as f32) / (FINE as f32).sqrt();
            scalars.iter_mut().zip(xi).for_each(|(sum, xi)| *sum = Row::from_fn(|i| sum[i] + weight * xi[i]));
        }
        columns.apply_block(&scalars, &mut right);
        let ends = walks.iter_mut().map(|walk| walk.end(&vec![0.0; modes], &fine, stream));
        let ends = ends.collect::<Result<Vec<_>>>()?;
        Ok([&right[..], &[]]
            .iter()
            .flat_map(|other| ends.iter().map(|left| mean_square(left, other)))
            .collect())
    })?;
    let (gaps, squares) = means.split_at(steps.len());
    Ok(Replicate {
        errors: gaps.iter().map(|gap| gap.sqrt()).collect(),
        limit: extrapolate(squares, 1.0) / isometry,
    })
}
