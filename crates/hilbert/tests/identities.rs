//! Identities of Hilbert space theory, on seeded random inputs.

use std::f64::consts::PI;

use hilbert::nalgebra::DMatrix;
use hilbert::{Basis, Covariance, Error, Family, Grid, Operator, Space, block, even_points};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn bases() -> impl Strategy<Value = Basis> {
    let family = prop::sample::select(vec![Family::Sine, Family::Cosine, Family::Fourier, Family::Legendre]);
    (family, 1..40usize, 0.1..20.0)
        .prop_map(|(family, modes, length)| Basis::new(family, modes, length).unwrap())
}

fn matrices(rows: usize, columns: usize) -> impl Strategy<Value = DMatrix<f64>> {
    vec(-1.0..1.0, rows * columns).prop_map(move |values| DMatrix::from_vec(rows, columns, values))
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn gap(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum::<f64>().sqrt()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn parseval(basis in bases(), x in vec(-1.0..1.0, 40)) {
        let (x, grid) = (&x[..basis.modes()], basis.gauss_grid(2, &[], 0));
        let values = basis.synthesis(&grid, false).unwrap().apply(x).unwrap();
        let integral: f64 = values.iter().zip(grid.weights()).map(|(v, w)| w * v * v).sum();
        prop_assert!((integral - dot(x, x)).abs() < 1e-10);
        prop_assert!(gap(&basis.analyse(&grid, &values).unwrap(), x) < 1e-10);
    }

    #[test]
    fn an_even_grid_gives_back_the_coefficients(basis in bases(), x in vec(-1.0..1.0, 40), extra in 0..50usize) {
        let (x, count) = (&x[..basis.modes()], 200 + extra);
        let values = basis.values_at(&even_points(basis.length(), count)).unwrap().apply(x).unwrap();
        prop_assert!(gap(&basis.from_even_grid(count).unwrap().apply(&values).unwrap(), x) < 1e-9);
    }

    #[test]
    fn slopes_are_limits_of_differences(basis in bases(), x in vec(-1.0..1.0, 40), share in 0.1..0.9) {
        let (x, s, d) = (&x[..basis.modes()], share * basis.length(), 1e-6 * basis.length());
        let ends = basis.values_at(&[s - d, s + d]).unwrap().apply(x).unwrap();
        let slope = basis.slopes_at(&[s]).unwrap().apply(x).unwrap()[0];
        prop_assert!(((ends[1] - ends[0]) / (2.0 * d) - slope).abs() < 1e-5 * (1.0 + slope.abs()));
    }

    #[test]
    fn adjoints_move_across_the_inner_product(a in matrices(5, 7), x in vec(-1.0..1.0, 7), y in vec(-1.0..1.0, 5)) {
        let dense = Operator::dense(&a);
        for operator in [Operator::sparse(5, 7, dense.entries()).unwrap(), dense] {
            let (left, right) = (dot(&operator.apply_batch(&x).unwrap(), &y), dot(&x, &operator.adjoint().apply(&y).unwrap()));
            prop_assert!((left - right).abs() < 1e-12);
        }
    }

    #[test]
    fn the_trace_is_cyclic(a in matrices(4, 6), b in matrices(6, 4)) {
        let (a, b) = (Operator::sparse(4, 6, Operator::dense(&a).entries()).unwrap(), Operator::dense(&b));
        prop_assert!((a.compose(&b).unwrap().trace().unwrap() - b.compose(&a).unwrap().trace().unwrap()).abs() < 1e-12);
        prop_assert!((a.adjoint().compose(&a).unwrap().trace().unwrap() - a.hilbert_schmidt_norm().powi(2)).abs() < 1e-12);
    }

    #[test]
    fn hilbert_schmidt_operators_are_an_ideal(a in matrices(4, 5), t in matrices(5, 6), b in matrices(6, 3)) {
        let [a, t, b] = [a, t, b].map(|matrix| Operator::dense(&matrix));
        let product = a.compose(&t).unwrap().compose(&b).unwrap();
        prop_assert!(product.hilbert_schmidt_norm() <= a.norm() * t.hilbert_schmidt_norm() * b.norm() + 1e-12);
    }

    #[test]
    fn trace_and_norm_do_not_depend_on_the_basis(t in matrices(6, 6), any in matrices(6, 6)) {
        let q = any.qr().q();
        let (turned, t) = (Operator::dense(&(q.transpose() * &t * q)), Operator::dense(&t));
        prop_assert!((turned.trace().unwrap() - t.trace().unwrap()).abs() < 1e-12);
        prop_assert!((turned.hilbert_schmidt_norm() - t.hilbert_schmidt_norm()).abs() < 1e-12);
    }

    #[test]
    fn the_root_is_an_isometry_onto_v0(a in matrices(5, 9), z in vec(-1.0..1.0, 5)) {
        let q = Covariance::from_matrix(&(&a * a.transpose())).unwrap();
        prop_assert!((q.norm_in_v0(&q.root().apply(&z).unwrap()).unwrap() - dot(&z, &z).sqrt()).abs() < 1e-9);
        prop_assert!((q.operator().unwrap().to_matrix() - &a * a.transpose()).amax() < 1e-10);
        prop_assert!((q.hilbert_schmidt_norm(&Operator::identity(5)).unwrap().powi(2) - q.trace()).abs() < 1e-10);
    }
}

#[test]
fn fast_transforms_sum_their_waves() {
    // Every radix, a count with a large prime factor, an odd count, aliased waves, and uneven points.
    let grids = [64, 96, 160, 224, 420, 1024, 2 * 499, 945].map(|count| Grid::midpoint(2.0, count));
    for grid in grids.iter().chain([&Grid::gauss(&[0.0, 0.7, 2.0], |_| 400)]) {
        for (family, derivative) in
            [Family::Sine, Family::Cosine, Family::Fourier].into_iter().flat_map(|f| [(f, false), (f, true)])
        {
            let fast = Basis::new(family, 150, 2.0).unwrap().synthesis(grid, derivative).unwrap();
            let plain = Operator::from_fn(grid.points().len(), 150, |j, k| {
                let (rate, phase) = match family {
                    Family::Sine => (PI / 2.0 * (k + 1) as f64, -PI / 2.0),
                    Family::Cosine => (PI / 2.0 * k as f64, 0.0),
                    _ => (PI * k.div_ceil(2) as f64, if k > 0 && k % 2 == 0 { -PI / 2.0 } else { 0.0 }),
                };
                let (angle, size) =
                    (rate * grid.points()[j] + phase, if rate == 0.0 { 0.5f64.sqrt() } else { 1.0 });
                size * if derivative { -rate * angle.sin() } else { angle.cos() }
            });
            assert!(2 * fast.cost() < plain.cost());
            assert!((fast.to_matrix() - plain.to_matrix()).amax() < 1e-12 * plain.to_matrix().amax());
            for (fast, plain) in [(fast.adjoint(), plain.adjoint()), (fast, plain)] {
                let x: Vec<_> = (0..fast.columns()).map(|k| ((k * k) as f64).sin()).collect();
                let (truth, mut single) = (plain.apply(&x).unwrap(), block::zeros::<f32>(fast.rows()));
                fast.apply_block(&block::repeated(&x), &mut single);
                let size = dot(&truth, &truth).sqrt();
                assert!(gap(&fast.apply(&x).unwrap(), &truth) < 1e-12 * size);
                assert!(gap(&block::lane(&single, 63), &truth) < 1e-6 * size);
            }
        }
    }
}

#[test]
fn many_modes_are_projected_exactly() {
    let x = Basis::sine(3000).unwrap().project(|s| s * (1.0 - s));
    let truth = (1..=3000).map(|k| f64::from(k % 2) * 32f64.sqrt() / (PI * f64::from(k)).powi(3));
    assert!(gap(&x, &truth.collect::<Vec<_>>()) < 1e-12);
}

#[test]
fn blocks_hold_one_vector_in_each_lane() {
    for (width, count) in [(1, 64), (5, 3), (16, 64), (37, 21), (100, 63), (40, 1)] {
        let vectors: Vec<_> = (0..width * count).map(|i| i as f64).collect();
        let (mut rows, mut back) = (block::zeros::<f32>(width), vec![0.0; width * count]);
        block::pack(&vectors, &mut rows);
        for lane in 0..64 {
            assert_eq!(block::lane(&rows, lane), vectors[lane.min(count - 1) * width..][..width]);
        }
        block::unpack(&rows, &mut back);
        assert_eq!(back, vectors);
    }
}

#[test]
fn fejers_rule_integrates_sines() {
    for j in 1..20 {
        let truth = if j % 2 == 1 { 6.0 / (PI * f64::from(j)) } else { 0.0 };
        assert!(
            (Grid::fejer(3.0, 20).integrate(|s| (PI * f64::from(j) * s / 3.0).sin()) - truth).abs() < 1e-13
        );
    }
}

#[test]
fn the_legendre_laplacian_has_the_neumann_spectrum() {
    let minus = -Basis::legendre(20).unwrap().laplacian().unwrap().to_matrix();
    let spectrum = Covariance::from_matrix(&minus).unwrap();
    for (k, value) in spectrum.eigenvalues().iter().rev().take(5).enumerate() {
        assert!((value - (PI * k as f64).powi(2)).abs() < 1e-6);
    }
}

#[test]
fn derivatives_are_projected_slopes() {
    for basis in [Basis::fourier(9).unwrap(), Basis::legendre(30).unwrap()] {
        let slope =
            basis.derivative().unwrap().apply(&basis.project(|s| (4.0 * PI * s + 1.0).sin())).unwrap();
        assert!(gap(&slope, &basis.project(|s| 4.0 * PI * (4.0 * PI * s + 1.0).cos())) < 1e-6);
    }
}

#[test]
fn galerkin_matrices_are_their_integrals() {
    for family in [Family::Sine, Family::Cosine, Family::Legendre] {
        let basis = Basis::new(family, 11, 3.0).unwrap();
        let grid = basis.gauss_grid(2, &[], 0);
        let [values, slopes] = [false, true].map(|slope| basis.synthesis(&grid, slope).unwrap().to_matrix());
        let weighted = Operator::diagonal(grid.weights()).to_matrix() * &slopes;
        assert!((basis.derivative().unwrap().to_matrix() - values.transpose() * &weighted).amax() < 1e-10);
        assert!((basis.laplacian().unwrap().to_matrix() + slopes.transpose() * &weighted).amax() < 1e-9);
    }
}

#[test]
fn brownian_motion_has_its_known_expansion() {
    let q = Covariance::from_kernel(&Basis::legendre(32).unwrap(), f64::min).unwrap();
    for (k, value) in q.eigenvalues()[..8].iter().enumerate() {
        assert!((value * (PI * (k as f64 + 0.5)).powi(2) - 1.0).abs() < 1e-5, "mode {k}");
    }
    assert!(q.looks_summable());
    assert!(!Covariance::diagonal(&Basis::sine(32).unwrap(), |k| 1.0 / k).unwrap().looks_summable());
}

#[test]
fn eigenvalues_do_not_depend_on_the_units() {
    for unit in [1e-16, 1.0, 1e14] {
        let laplacian = DMatrix::from_fn(130, 130, |i, j| unit * [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
        for (k, value) in Covariance::from_matrix(&laplacian).unwrap().eigenvalues().iter().enumerate() {
            assert!((value / unit - 2.0 - 2.0 * (PI * (k + 1) as f64 / 131.0).cos()).abs() < 1e-12);
        }
    }
}

#[test]
fn the_energy_norm_is_the_waves_energy() {
    let basis = Basis::sine(4).unwrap();
    let state = [basis.project(|s| (PI * s).sin()), basis.project(|s| 2.0 * (2.0 * PI * s).sin())].concat();
    assert!(
        (Space::energy(&basis, 3.0).unwrap().norm(&state).unwrap().powi(2) - (4.5 * PI * PI + 2.0)).abs()
            < 1e-10
    );
}

#[test]
fn bad_input_is_refused() {
    let basis = Basis::sine(8).unwrap();
    assert_eq!(Basis::sine(0), Err(Error::Modes(0)));
    assert!(matches!(Covariance::diagonal(&basis, |k| 1.0 - k / 4.0), Err(Error::Variance { mode: 5, .. })));
    assert!(matches!(Covariance::from_kernel(&basis, |s, r| (s - r).abs()), Err(Error::NotCovariance(_))));
    assert!(matches!(basis.values_at(&[1.5]), Err(Error::Point { .. })));
    assert!(matches!(Operator::identity(3).apply(&[1.0]), Err(Error::Size { .. })));
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    let (basis, grid) = (Basis::sine(8).unwrap(), Grid::midpoint(1.0, 16));
    assert!(matches!(basis.analyse(&grid, &[1.0; 15]), Err(Error::Size { found: 15, expected: 16, .. })));
    assert!(matches!(basis.analyse(&Grid::midpoint(2.0, 16), &[1.0; 16]), Err(Error::Point { .. })));
    let coordinates = Basis::euclidean(3).unwrap();
    assert!(matches!(coordinates.analyse(&grid, &[1.0; 16]), Err(Error::NoDomain(_))));
    let too_small = Covariance::from_sampled_kernel(&coordinates, |_, _| DMatrix::identity(2, 2));
    assert!(matches!(too_small, Err(Error::Size { .. })));
    assert_eq!(basis.gauss_grid(2, &[0.7, 3.0, 0.2], 0), basis.gauss_grid(2, &[0.2, 0.7], 0));
}
