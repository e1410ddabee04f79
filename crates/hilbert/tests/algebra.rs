//! Sums, multiples and inverses agree with those of the matrices, and keep the structure.

use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{Error, Operator};

fn dense(n: usize) -> Operator {
    Operator::from_fn(n, n, |i, j| ((3 * i + 7 * j * j) as f64).sin() + if i == j { 4.0 } else { 0.0 })
}

/// Mode k is coupled only with mode n + k, at a rate that grows as in a wave.
fn wave(n: usize) -> Operator {
    let entries = (0..n).flat_map(|k| [(k, n + k, 1.0), (n + k, k, -((k + 1) as f64).powi(4))]);
    Operator::sparse(2 * n, 2 * n, entries).unwrap()
}

#[test]
fn every_kind_agrees_with_its_matrix() {
    let chain = (0..6).flat_map(|k| [(k, k, 2.0), (k, (k + 1) % 6, 0.5), (k, k, 1.0)]);
    let kinds = [
        Operator::diagonal(&[1.0, -2.0, 3.0, 0.5, 8.0, 1.5]),
        wave(3).adjoint(),
        Operator::sparse(6, 6, chain).unwrap(),
        dense(6).adjoint(),
        Operator::tensor(&[dense(2), dense(3)]).adjoint(),
    ];
    let is_near = |a: &Operator, b: DMatrix<f64>| (DMatrix::from(a) - b).amax() < 1e-12;
    let x = DVector::from_fn(6, |i, _| i as f64);
    for a in &kinds {
        assert!(is_near(&(a * 2.5), a.to_matrix() * 2.5));
        assert!(is_near(&a.inverse().unwrap().compose(a).unwrap(), DMatrix::identity(6, 6)));
        assert!(((a * &x).unwrap() - a.to_matrix() * &x).amax() < 1e-12);
        for b in &kinds {
            assert!(is_near(&a.minus(b).unwrap(), a.to_matrix() - b.to_matrix()));
        }
    }
}

#[test]
fn structure_is_kept() {
    let n = 50_000;
    assert_eq!(wave(n).inverse().unwrap().entries().len(), 2 * n);
    assert_eq!(wave(n).plus(&(wave(n) * 2.0)).unwrap().entries().len(), 2 * n);
    assert!(wave(n).minus(&wave(n)).unwrap().entries().is_empty());
    let plane = Operator::tensor(&[dense(100), dense(100)]);
    assert_eq!((plane * 3.0).inverse().unwrap().factors().map(<[_]>::len), Some(2));
}

#[test]
fn what_has_no_sum_or_inverse_is_refused() {
    assert!(matches!(Operator::projection(4, 2).inverse(), Err(Error::Singular { mode: 3 })));
    let rounded = Operator::from_fn(3, 3, |i, j| 0.1 * (3 * i + j + 1) as f64);
    assert!(matches!(rounded.inverse(), Err(Error::Singular { mode: 1 })));
    assert!(matches!(Operator::from_fn(2, 3, |_, _| 1.0).inverse(), Err(Error::Size { .. })));
    assert!(matches!(dense(2).plus(&dense(3)), Err(Error::Size { .. })));
}
