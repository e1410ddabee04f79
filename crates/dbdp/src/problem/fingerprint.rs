//! Tells problems apart, but not the roundings of one problem on two kinds of processor.

use hilbert::Covariance;
use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Equation, Kolmogorov};

/// Numbers that differ by less than this share are the same. A kernel's small eigenvalues lose some digits.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// The checksum of all but the floating-point numbers.
    shape: String,
    /// For each list of those, a sum with uneven weights, and the sum of their sizes.
    sums: Vec<[f64; 2]>,
}

fn weight(k: usize) -> f64 {
    1.0 + 0.4 * (2.4 * k as f64).sin()
}

/// What a covariance does to one vector. Its eigenvectors are no guide, since their signs are arbitrary.
fn image(covariance: &Covariance) -> Option<Vec<f64>> {
    let (root, probe) = (covariance.root(), Vec::from_iter((0..covariance.dimension()).map(weight)));
    root.apply(&root.adjoint().apply(&probe).ok()?).ok()
}

impl Fingerprint {
    /// Takes the numbers out of a tree. Those in one `list`, or in the lists within it, go together.
    fn take(&mut self, tree: &mut Value, list: &mut Vec<f64>) {
        match tree {
            Value::Number(number) if number.is_f64() => list.extend(tree.take().as_f64()),
            Value::Array(items) => items.iter_mut().for_each(|item| self.take(item, list)),
            Value::Object(fields) => fields.values_mut().for_each(|field| {
                let mut own = Vec::new();
                self.take(field, &mut own);
                let sum = own.iter().enumerate().map(|(k, number)| weight(k) * number).sum();
                self.sums
                    .extend((!own.is_empty()).then(|| [sum, own.iter().map(|number| number.abs()).sum()]));
            }),
            _ => {}
        }
    }

    fn of_tree(tree: Value) -> Self {
        let (mut tree, mut fingerprint) = (json!({ "problem": tree }), Self::default());
        fingerprint.take(&mut tree, &mut Vec::new());
        Self { shape: deeponet::files::sha256(tree.to_string().as_bytes()), ..fingerprint }
    }

    /// That of a problem, unless it has a map that is given by code.
    pub fn of(problem: &Kolmogorov) -> Option<Self> {
        let mut problem = problem.clone();
        if std::mem::take(&mut problem.is_endless) {
            problem.horizon = f64::INFINITY;
        }
        let images = [problem.spde.noise.take(), problem.start.covariance.take()]
            .map(|own| own.as_ref().and_then(image));
        Some(Self::of_tree(
            json!({ "rest": serde_json::to_value(&problem).ok()?, "noise": images[0], "spread": images[1] }),
        ))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let agree = |(a, b): (&[f64; 2], &[f64; 2])| (0..2).all(|k| (a[k] - b[k]).abs() <= ROUNDING * a[1]);
        self.shape == other.shape && self.sums.iter().zip(&other.sums).all(agree)
    }
}

impl Equation {
    /// Code cannot be written down, so a problem with a `BlockMap` is known by the values of its terms at some states.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.problem).unwrap_or_else(|| {
            let Kolmogorov { spde, start, horizon, .. } = &self.problem;
            let program = Function::new([1, self.model.dimension()], |[t, x]| {
                [Expr::concat(&Vec::from_iter(self.parts(t, x, 0.7).into_iter().map(|part| part.1)))]
            })
            .compile();
            let values = [0.1, 0.5, 0.9].map(|share: f64| {
                let moved = start.mean.iter().zip(1..).map(|(x, k)| x + (share * f64::from(7 * k)).sin());
                json!({ "values": program.at([&[share * horizon], &moved.collect::<Vec<_>>()]) })
            });
            let rate = spde.jumps.as_ref().map(|jumps| jumps.rate);
            Fingerprint::of_tree(json!([
                spde.basis,
                spde.generator,
                spde.components,
                spde.noise,
                rate,
                start,
                horizon,
                values
            ]))
        })
    }
}

#[test]
fn rounding_and_the_signs_of_eigenvectors_make_no_other_problem() {
    use hilbert::{Basis, nalgebra::DMatrix};
    let problem = |correlation: f64, start: f64| {
        let noise =
            Covariance::from_matrix(&DMatrix::from_row_slice(2, 2, &[1.0, correlation, correlation, 1.0]));
        let spde = stochastic::Spde::new(&Basis::euclidean(2).unwrap()).noise(noise.unwrap());
        Fingerprint::of(&Kolmogorov::new(spde, stochastic::Gaussian::at(&[start, 1.0]), 1.0)).unwrap()
    };
    assert!(problem(1e-13, 1e-17).agrees_with(&problem(-1e-13, -1e-17)));
    assert!(!problem(0.5, 0.0).agrees_with(&problem(-0.5, 0.0)));
    assert!(!problem(0.5, 0.0).agrees_with(&problem(0.5, 1e-6)));
}
