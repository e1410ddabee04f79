//! Projections of rough functions and kernels, against closed forms and one-dimensional integrals.

use std::cell::Cell;
use std::f64::consts::{PI, SQRT_2};

use hilbert::{Basis, Covariance, Error, Family, Grid};

/// ∫f over (0, 1), on pieces that shrink towards both ends and are cut at 0.01.
fn graded(f: impl Fn(f64) -> f64) -> f64 {
    let towards_ends = (1..45).flat_map(|level| [0.5f64.powi(level), 1.0 - 0.5f64.powi(level)]);
    let mut ends: Vec<_> = towards_ends.chain([0.0, 0.01, 1.0]).collect();
    ends.sort_by(f64::total_cmp);
    Grid::gauss(&ends, |_| 40).integrate(f)
}

#[test]
fn rough_functions_are_projected() {
    type Case = (fn(f64) -> f64, fn(f64) -> f64);
    // Each function, and its integral against cos(ws).
    let cases: [Case; 5] = [
        (|s| f64::from(s < 0.3), |w| (0.3 * w).sin() / w),
        (|s| f64::from(s < 0.5), |w| (0.5 * w).sin() / w),
        (
            |s| 1e3 * (-(1e3 * (s - 0.3)).powi(2)).exp(),
            |w| PI.sqrt() * (0.3 * w).cos() * (-w * w / 4e6).exp(),
        ),
        (|s| (400.0 * PI * s).sin(), |w| 400.0 * PI * (1.0 - w.cos()) / ((400.0 * PI).powi(2) - w * w)),
        (|s| 1.0 / s.sqrt(), |w| Grid::gauss(&[0.0, 1.0], |_| 600).integrate(|u| 2.0 * (w * u * u).cos())),
    ];
    for (case, (f, truth)) in cases.into_iter().enumerate() {
        for modes in [4, 150] {
            for (k, ours) in Basis::cosine(modes).unwrap().project(f).iter().enumerate().skip(1) {
                assert!((ours - SQRT_2 * truth(PI * k as f64)).abs() < 1e-8, "case {case}, mode {k}");
            }
        }
    }
}

#[test]
fn a_jump_is_projected_on_many_polynomials() {
    let basis = Basis::legendre(120).unwrap();
    let exact = Grid::gauss(&[0.0, 0.01], |_| 61);
    let truth = basis.analyse(&exact, &[1.0; 61]).unwrap();
    let cut = basis.gauss_grid(1, &[0.01], 0);
    let on_cut = basis.analyse(&cut, &cut.points().iter().map(|&s| f64::from(s < 0.01)).collect::<Vec<_>>());
    for ours in [basis.project(|s| f64::from(s < 0.01)), on_cut.unwrap()] {
        assert!(ours.iter().zip(&truth).all(|(ours, truth)| (ours - truth).abs() < 1e-9));
    }
}

#[test]
fn stationary_kernels_have_the_variances_of_their_profiles() {
    let profiles: [fn(f64) -> f64; 9] = [
        |u| (-u).exp(),
        |u| (-30.0 * u).exp(),
        |u| (-1000.0 * u).exp(),
        |u| (-1e6 * u).exp(),
        |u| 1.0 + 1e-3 * (-1e4 * u).exp(),
        |u| (-(u / 0.001).powi(2)).exp(),
        |u| f64::from(u <= 0.01),
        |u| (-u.powf(0.3)).exp(),
        |u| (-500.0 * (PI * u).sin()).exp(),
    ];
    for (case, profile) in profiles.into_iter().enumerate() {
        let q = Covariance::from_kernel(&Basis::cosine(4).unwrap(), |s, r| profile((s - r).abs())).unwrap();
        let matrix = q.operator().unwrap().to_matrix();
        for k in 0..4 {
            // ∫e(r)e(r + u) dr, over the r for which both lie in the interval.
            let w = PI * k as f64;
            let overlap = |u: f64| (1.0 - u) * (w * u).cos() - if k == 0 { 0.0 } else { (w * u).sin() / w };
            let truth = 2.0 * graded(|u| profile(u) * overlap(u));
            let ours = matrix[(k, k)];
            assert!(
                (ours - truth).abs() < 1e-6 * truth + 1e-10 * q.trace(),
                "case {case}, mode {k}: {ours} vs {truth}"
            );
        }
    }
}

#[test]
fn kernels_that_are_rough_off_the_diagonal_are_resolved() {
    let basis = Basis::legendre(3).unwrap();
    let variance_of_the_mean = |kernel: fn(f64, f64) -> f64| {
        Covariance::from_kernel(&basis, kernel).unwrap().operator().unwrap().to_matrix()[(0, 0)]
    };
    let fractional = variance_of_the_mean(|s, r| (s.powf(0.3) + r.powf(0.3) - (s - r).abs().powf(0.3)) / 2.0);
    assert!((fractional - 1.0 / 2.3).abs() < 1e-7);
    assert!((variance_of_the_mean(|s, r| f64::from(s.max(r) < 0.3)) - 0.09).abs() < 1e-7);
}

#[test]
fn ordinary_kernels_need_only_the_product_rules() {
    let kernels: [fn(f64, f64) -> f64; 4] = [
        f64::min,
        |s, r| s.min(r) - s * r,
        |s, r| (-(s - r).abs() / 0.1).exp(),
        |s, r| (-((s - r) / 0.05).powi(2)).exp(),
    ];
    for family in [Family::Sine, Family::Cosine, Family::Fourier, Family::Legendre] {
        for (modes, (case, kernel)) in
            [1, 16, 120].into_iter().flat_map(|n| kernels.iter().enumerate().map(move |k| (n, k)))
        {
            let (basis, calls) = (Basis::new(family, modes, 1.0).unwrap(), Cell::new(0));
            let counted = |s, r| {
                calls.set(calls.get() + 1);
                kernel(s, r)
            };
            Covariance::from_kernel(&basis, counted).unwrap();
            assert!(calls.get() < 6 * (3 * basis.bandwidth() + 200).pow(2), "{basis:?}, case {case}");
        }
    }
}

#[test]
fn kernels_that_cannot_be_resolved_are_refused() {
    let kernels: [fn(f64, f64) -> f64; 2] = [|s, r| (1e7 * (s - r)).cos(), |s, r| 1.0 / (s - r).abs()];
    for kernel in kernels {
        assert!(matches!(
            Covariance::from_kernel(&Basis::sine(4).unwrap(), kernel),
            Err(Error::RoughKernel { .. })
        ));
    }
}
