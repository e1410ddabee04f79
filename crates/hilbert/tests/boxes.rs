//! Tensor products and direct sums, on seeded random shapes.

use std::f64::consts::PI;

use hilbert::{Axis, Basis, Covariance, Error, Family, LANES, MAX_MODES, Mesh, Operator, Space, block};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn boxes() -> impl Strategy<Value = Basis> {
    let family = prop::sample::select(vec![Family::Sine, Family::Cosine, Family::Fourier, Family::Legendre]);
    let axis = (family, 1..7usize, 0.3..5.0)
        .prop_map(|(family, modes, length)| Axis::new(family, modes, length).unwrap());
    vec(axis, 2..=3).prop_map(|axes| Basis::from_axes(&axes).unwrap())
}

/// A box and one of its states.
fn states() -> impl Strategy<Value = (Basis, Vec<f64>)> {
    boxes().prop_flat_map(|basis| (Just(basis), vec(-1.0..1.0, basis.modes())))
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn gap(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| (x - y).abs()).fold(0.0, f64::max)
}

fn squared_norm(mesh: &Mesh, values: &[f64]) -> f64 {
    mesh.weights().iter().zip(values).map(|(weight, value)| weight * value * value).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn parseval((basis, x) in states()) {
        let mesh = basis.mesh(2).unwrap();
        let values = basis.values_on(&mesh).unwrap().apply(&x).unwrap();
        prop_assert!((squared_norm(&mesh, &values) - dot(&x, &x)).abs() < 1e-10);
        prop_assert!(gap(&basis.analyse_on(&mesh, &values).unwrap(), &x) < 1e-10);
    }

    #[test]
    fn the_laplacian_is_minus_the_squared_gradient((basis, x) in states()) {
        let mesh = basis.mesh(3).unwrap();
        let energy = |axis| {
            let slopes = basis.derivatives_on(&mesh, std::array::from_fn(|a| usize::from(a == axis))).unwrap();
            squared_norm(&mesh, &slopes.apply(&x).unwrap())
        };
        let energy: f64 = (0..basis.axes().len()).map(energy).sum();
        prop_assert!((dot(&x, &basis.laplacian().unwrap().apply(&x).unwrap()) + energy).abs() < 1e-10 * (1.0 + energy));
    }

    #[test]
    fn an_even_grid_of_any_shape_gives_back_the_coefficients((basis, x) in states(), sides in vec(9..14usize, 3)) {
        let shape = &sides[..basis.axes().len()];
        let values = basis.values_on(&basis.even_mesh(shape).unwrap()).unwrap().apply(&x).unwrap();
        prop_assert!(gap(&basis.from_even_mesh(shape).unwrap().apply(&values).unwrap(), &x) < 1e-9);
    }

    #[test]
    fn a_direct_sum_adds_inner_products_and_traces((first, x) in states(), (second, y) in states()) {
        let (space, row) = (Space::product(&[first, second]), [&x[..], &y].concat());
        prop_assert_eq!(Vec::from_iter(space.rows()), [0..x.len(), x.len()..row.len()]);
        prop_assert!((space.inner(&row, &row).unwrap() - dot(&x, &x) - dot(&y, &y)).abs() < 1e-10);

        let parts = [first, second].map(|basis| basis.laplacian().unwrap());
        let images = [parts[0].apply(&x).unwrap(), parts[1].apply(&y).unwrap()].concat();
        prop_assert!(gap(&Operator::direct_sum(&parts).apply(&row).unwrap(), &images) < 1e-9);

        let parts = [first, second].map(|basis| Covariance::diagonal(&basis, |k| 1.0 / k).unwrap());
        prop_assert!((Covariance::direct_sum(&parts).trace() - parts[0].trace() - parts[1].trace()).abs() < 1e-12);
    }
}

#[test]
fn fast_transforms_give_the_sum_of_products_with_the_last_axis_fastest() {
    let axes = [Basis::new(Family::Sine, 90, 2.0).unwrap(), Basis::new(Family::Fourier, 71, 3.0).unwrap()];
    let (basis, mut x) = (Basis::product(&axes).unwrap(), vec![0.0; 90 * 71]);
    (x[2 * 71 + 1], x[89 * 71 + 70]) = (1.0, -0.5);
    let truth = |s: &[f64]| {
        let wave = |k: f64| (PI * k * s[0] / 2.0).sin() * (2.0f64 / 3.0).sqrt();
        wave(3.0) * (2.0 * PI * s[1] / 3.0).cos() - 0.5 * wave(90.0) * (70.0 * PI * s[1] / 3.0).sin()
    };
    let mesh = basis.mesh(3).unwrap();
    let (transform, truth) =
        (basis.values_on(&mesh).unwrap(), Vec::from_iter(mesh.points().chunks(2).map(truth)));
    assert!(transform.cost() < 100 * mesh.size(), "a matrix for each axis would cost more");
    assert!(gap(&transform.apply(&x).unwrap(), &truth) < 1e-11);

    let mut values = block::zeros::<f64>(mesh.size());
    transform.apply_block(&block::repeated(&x), &mut values);
    assert!(gap(&block::lane(&values, LANES - 1), &truth) < 1e-11);
    assert!(gap(&basis.analyse_on(&mesh, &truth).unwrap(), &x) < 1e-11);
}

#[test]
fn a_product_of_brownian_bridges_has_the_products_of_their_eigenvalues() {
    let (basis, bridge) =
        (Basis::product(&[Basis::sine(2).unwrap(); 2]).unwrap(), |s: f64, r: f64| s.min(r) - s * r);
    let sheet =
        Covariance::from_point_kernel(&basis, |s, r| bridge(s[0], r[0]) * bridge(s[1], r[1])).unwrap();
    let scaled: Vec<_> = sheet.eigenvalues().iter().map(|value| value * PI.powi(4)).collect();
    assert!(gap(&scaled, &[1.0, 0.25, 0.25, 0.0625]) < 3e-3, "{scaled:?}");
}

#[test]
fn what_is_no_box_is_refused() {
    let (side, vector) = (Basis::sine(1 << 10).unwrap(), Basis::euclidean(2).unwrap());
    assert_eq!(Basis::product(&[side; 2]).unwrap().modes(), MAX_MODES);
    assert_eq!(Basis::product(&[side; 3]), Err(Error::Modes(1 << 30)));
    assert_eq!(Basis::product(&[Basis::sine(2).unwrap(); 4]), Err(Error::Axes(4)));
    assert!(matches!(Basis::product(&[side, vector]), Err(Error::NoDomain(_))));
}
