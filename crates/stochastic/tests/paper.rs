//! Statements of sections 2 and 3 of the paper that no convergence study covers.

use hilbert::nalgebra::{DVector, Dyn};
use stochastic::*;

fn ends(spde: &Spde, start: &[f64], scheme: Scheme, steps: usize) -> DVector<f64> {
    let simulation = Simulation::new(spde, &Gaussian::at(start), 1.0).scheme(scheme).steps(steps);
    simulation.paths().unwrap().ends(1024).unwrap().into()
}

/// A heat equation with a nonlinear drift and multiplicative noise, both Lipschitz.
fn lipschitz(basis: &Basis) -> Spde {
    let q = Covariance::diagonal(basis, |k| 0.1 / (k * k)).unwrap();
    Spde::heat(basis, 0.02).drift(|_, x| x.sin()).diffusion(|_, x| 1.0 + x).noise(q)
}

/// Remark 2.1, and the operator T_{x,y} below Assumptions 2.1.
#[test]
fn a_rank_one_operator_has_the_known_trace_and_norms() {
    let (x, y) = ([3.0, 4.0], [1.0, -2.0]);
    let operator = Operator::from_fn(2, 2, |i, j| x[i] * y[j]);
    let q = Covariance::from_eigenvalues(vec![1.0, 0.75]).unwrap();
    assert_eq!(operator.trace().unwrap(), -5.0);
    assert!((operator.hilbert_schmidt_norm() - 5.0 * 5f64.sqrt()).abs() < 1e-12);
    assert!((q.hilbert_schmidt_norm(&operator).unwrap() - 5.0 * 2.0).abs() < 1e-12);
}

/// Theorem 3.2.
#[test]
fn moments_grow_no_faster_than_the_start() {
    let basis = Basis::sine(8).unwrap();
    let constant = |spde: &Spde, norm: f64| {
        let start: Vec<_> = (0..8).map(|k| if k == 0 { norm } else { 0.0 }).collect();
        let ends = ends(spde, &start, Scheme::MildEuler, 32).reshape_generic(Dyn(8), Dyn(1024));
        ends.column_iter().map(|x| x.norm().powi(4)).sum::<f64>() / 1024.0 / (1.0 + norm.powi(4))
    };
    assert!([0.0, 1.0, 1e2, 1e4].iter().all(|&norm| constant(&lipschitz(&basis), norm) < 20.0));
    // A drift that grows faster than linearly has no such constant.
    assert!(constant(&lipschitz(&basis).drift(|_, x| 0.5 * x * (1.0 + x * x).log().sqrt()), 1e4) > 1e3);
}

/// Proposition 3.3.
#[test]
fn the_mild_solution_is_the_strong_one() {
    let basis = Basis::sine(8).unwrap();
    let (spde, start) = (lipschitz(&basis), basis.project(|s| 4.0 * s * (1.0 - s)));
    let gap = |steps| {
        let [mild, strong] = [Scheme::MildEuler, Scheme::StrongEuler].map(|s| ends(&spde, &start, s, steps));
        (&mild - strong).norm() / mild.norm()
    };
    assert!(gap(256) < 2e-3 && gap(256) < gap(32) / 6.0, "{} and {}", gap(32), gap(256));
}
