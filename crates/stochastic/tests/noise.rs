//! The covariance of one step under stiff generators, against Lyapunov's equation.

use hilbert::nalgebra::DMatrix;
use stochastic::*;

fn matrix(rows: usize, entries: &[f64]) -> DMatrix<f64> {
    DMatrix::from_row_slice(rows, entries.len() / rows, entries)
}

fn system(a: &DMatrix<f64>, b: &DMatrix<f64>) -> Spde {
    Spde::new(&Basis::euclidean(a.nrows()).unwrap())
        .generator(Generator::Matrix(Operator::dense(a)))
        .noise(Covariance::from_eigenvalues(vec![1.0; b.ncols()]).unwrap())
        .diffusion_operator(|_, _, w| {
            w.apply(&Operator::dense(&b.clone().resize_horizontally(a.nrows(), 0.0)))
        })
}

/// Each normal's column in a step from 0 that is linear in them.
fn response(spde: &Spde, scheme: Scheme, h: f64) -> DMatrix<f64> {
    let step = spde.model(1.0).unwrap().step(scheme, h).unwrap().compile();
    let [_, n, width] = step.input_widths();
    let columns = (0..width).flat_map(|k| {
        let normals: Vec<_> = (0..width).map(|j| f64::from(j == k)).collect();
        step.at([&[0.0], &vec![0.0; n], &normals]).concat()
    });
    DMatrix::from_iterator(n, width, columns)
}

/// ∫ exp(rA) dr × `right` over (0, h), from the exponential of a bordered matrix.
fn integral(a: &DMatrix<f64>, right: &DMatrix<f64>, h: f64) -> DMatrix<f64> {
    let (n, m) = right.shape();
    let mut bordered = a.clone().resize(n + m, n + m, 0.0);
    bordered.view_mut((0, n), (n, m)).copy_from(right);
    (bordered * h).exp().view((0, n), (n, m)).into()
}

/// The largest error in the covariance of a step, as a share of the two deviations.
fn error(spde: &Spde, scheme: Scheme, a: &DMatrix<f64>, b: &DMatrix<f64>, h: f64) -> f64 {
    let (n, one) = (a.nrows(), DMatrix::identity(a.nrows(), a.nrows()));
    let noise = DMatrix::from_column_slice(n * n, 1, (b * b.transpose()).as_slice());
    let truth = integral(&(a.kronecker(&one) + one.kronecker(a)), &noise, h);
    let (truth, root) = (DMatrix::from_column_slice(n, n, truth.as_slice()), response(spde, scheme, h));
    let gap = &root * root.transpose() - &truth;
    gap.map_with_location(|i, j, gap| gap / (truth[(i, i)] * truth[(j, j)]).sqrt()).amax()
}

/// Generators whose modes decay without turning, each with a diffusion.
fn damped() -> Vec<[DMatrix<f64>; 2]> {
    let velocity = matrix(2, &[0.0, 40.0]);
    vec![
        [matrix(2, &[0.0, 1.0, -1.0, -1000.0]), velocity.clone()],
        [matrix(2, &[-500.0, 300.0, 0.0, -500.0]), velocity],
        [matrix(3, &[-1.0, 9.0, 0.0, 0.0, -80.0, 0.0, 0.0, 0.0, -4e4]), DMatrix::identity(3, 3)],
    ]
}

#[test]
fn additive_noise_has_its_exact_covariance_under_any_generator() {
    let (one, all) = (matrix(2, &[0.0, 1.0]), DMatrix::identity(2, 2));
    let chain = DMatrix::from_fn(10, 10, |i, j| 200.0 * (f64::from(j == i + 1) - f64::from(j == i)));
    let others = [
        [matrix(2, &[0.0, 300.0, -300.0, 0.0]), one.clone()],
        [matrix(2, &[0.0, 1.0, -1e4, -3.0]), one],
        [matrix(2, &[-1.0, 0.0, 0.0, -900.0]), matrix(2, &[1.0, 1.0])],
        [matrix(2, &[-500.0, 499.0, 499.0, -500.0]), matrix(2, &[1.0, 0.0, 0.0, 0.1])],
        [matrix(2, &[-500.0, 499.0, 499.0, -500.0]), all],
        [chain, DMatrix::from_fn(10, 2, |i, j| ((1 + i + 3 * j) as f64).sin())],
    ];
    for [a, b] in damped().into_iter().chain(others) {
        for h in [1e-4, 0.01, 1.0] {
            let error = |scheme| error(&system(&a, &b), scheme, &a, &b, h);
            assert!(error(Scheme::SecondOrder) < 1e-4 && error(Scheme::Exact) < 1e-7, "{a} {h}");
            assert!(h < 1.0 || error(Scheme::MildEuler) > 0.1, "noise at one time must fail");
        }
    }
}

#[test]
fn a_linear_drift_and_a_factor_in_time_keep_the_covariance_exact() {
    let (a, b) = (matrix(2, &[0.0, 1.0, -1e4, -3.0]), matrix(2, &[0.0, 1.0]));
    let mut spde = system(&DMatrix::zeros(2, 2), &b).drift(|_, x| x.apply(&Operator::dense(&a)));
    spde.diffusion = (1.0 + Term::t().step()) * spde.diffusion;
    assert!(error(&spde, Scheme::SecondOrder, &a, &(2.0 * b), 1.0) < 1e-4);
}

#[test]
fn a_constant_control_through_the_first_normals_is_exact() {
    for [a, b] in damped() {
        let first = response(&system(&a, &b), Scheme::SecondOrder, 0.25).resize_horizontally(b.ncols(), 0.0);
        assert!((0.5 * first - integral(&a, &b, 0.25)).amax() < 1e-9);
    }
}

#[test]
fn noise_that_reads_the_state_keeps_the_stiff_modes() {
    for [a, b] in damped() {
        let mut spde = system(&a, &b);
        spde.diffusion = (1.0 + (Term::state(&spde.basis).sum() - 1e6).step()) * spde.diffusion;
        for h in [0.01, 1.0] {
            let error = error(&spde, Scheme::SecondOrder, &a, &b, h);
            assert!(error < 0.02, "{a} {h} {error}");
        }
    }
}

#[test]
fn further_normals_are_drawn_only_where_they_matter() {
    let step = |spde: Spde, h| spde.model(1.0).unwrap().step(Scheme::SecondOrder, h).unwrap().compile();
    let (basis, b) = (Basis::sine(16).unwrap(), matrix(2, &[1.0, 1.0]));
    assert_eq!(step(Spde::heat(&basis, 1.0), 1.0).input_widths()[2], 16);
    assert_eq!(step(Spde::new(&basis).diffusion(|_, _| Term::s()), 1.0).input_widths()[2], 16);
    let slow = system(&matrix(2, &[-1.0, 0.0, 0.0, -2.0]), &b);
    assert_eq!([1e-3, 0.1].map(|h| step(slow.clone(), h).input_widths()[2]), [1, 2]);
    let [few, many] =
        [500, 2000].map(|modes| step(Spde::wave(&Basis::sine(modes).unwrap(), 1.0), 0.1).cost());
    assert!(many < 5 * few);
}
