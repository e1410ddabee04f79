//! Section 5.1, against direct evaluation.

use deeponet::{Activation, Error, Network};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

fn is_composition(candidate: &Network, outer: &Network, inner: &Network, seed: u64) -> bool {
    uniform(8 * inner.inputs(), seed).chunks(inner.inputs()).all(|x| {
        let truth = direct(outer, &direct(inner, x));
        gap(&direct(candidate, x), &truth) < 1e-5 * (1.0 + norm(&truth))
    })
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn compositions_equal_direct_evaluation(
        first in vec(1..12usize, 2..5), rest in vec(1..12usize, 1..4), sigma in activations(), seed: u64,
    ) {
        let inner = network(&first, sigma, seed);
        let outer = network(&[&[inner.outputs()], &rest[..]].concat(), sigma, !seed);
        let merged = outer.compose(&inner).unwrap();
        prop_assert!(is_composition(&merged, &outer, &inner, seed));
        prop_assert_eq!(merged.depth(), inner.depth() + outer.depth() - 1);
        match outer.compose_through_identity(&inner) {
            Ok(passed) => {
                prop_assert!(is_composition(&passed, &outer, &inner, seed));
                prop_assert_eq!(passed.depth(), inner.depth() + outer.depth());
            }
            Err(error) => prop_assert!(sigma == Activation::Tanh && matches!(error, Error::NoIdentity)),
        }
    }

    #[test]
    fn a_stack_computes_each_network(
        d in 1..12usize, sizes in vec((1..12usize, 1..12usize), 1..5), sigma in activations(), seed: u64,
    ) {
        let (first, second): (Vec<_>, Vec<_>) = [(d, d)].into_iter().chain(sizes).unzip();
        let (f, g, x) = (network(&first, sigma, seed), network(&second, sigma, !seed), uniform(d, seed));
        let truth = [direct(&f, &x), direct(&g, &x)].concat();
        prop_assert!(gap(&direct(&f.stack(&g).unwrap(), &x), &truth) < 1e-12);
    }

    #[test]
    fn growth_constants_bound_the_network(
        sizes in vec(1..4usize, 2..5), sigma in activations(), p in 2.0..6.0, digits in -3.0..6.0, seed: u64,
    ) {
        let f = network(&sizes, sigma, seed);
        let x: Vec<_> = uniform(sizes[0], seed).iter().map(|x| x * 10f64.powf(digits)).collect();
        let growth = f.growth(p).unwrap();
        prop_assert!(norm(&direct(&f, &x)).powf(p) <= growth.c1 * norm(&x).powf(p) + growth.c2);
    }
}

#[test]
fn the_concatenation_of_definition_5_7_is_not_the_composition() {
    let [inner, outer] = [0, 1].map(|seed| network(&[4, 9, 4], Activation::Relu, seed));
    let layers = [inner.layers().unwrap(), outer.layers().unwrap()].concat();
    assert!(!is_composition(&Network::from_layers(&layers, Activation::Relu).unwrap(), &outer, &inner, 0));
}

#[test]
fn two_layers_have_the_papers_count_and_constants() {
    // ‖W₁‖² = 5, ‖b₁‖² = 9, ‖W₂‖² = 16 and ‖b₂‖² = 25.
    let f = Network::from_parameters(&[2, 1, 1], &[1.0, 2.0, 3.0, 4.0, 5.0], Activation::Relu).unwrap();
    let (a1, a2) = (4.0 * 16.0 * 5.0, 4.0 * 16.0 * 9.0 + 2.0 * 25.0);
    let [square, fourth] = [2.0, 4.0].map(|p| f.growth(p).unwrap());
    assert_eq!([square.c1, square.c2, fourth.c1, fourth.c2], [a1, a2, 2.0 * a1 * a1, 2.0 * a2 * a2]);
    // κ = nd + n + n + 1, below (5.2).
    assert_eq!(network(&[7, 30, 1], Activation::Relu, 0).parameter_count(), 30 * 7 + 30 + 30 + 1);
}

#[test]
fn networks_that_do_not_fit_together_are_refused() {
    let relu = |sizes: &[usize]| network(sizes, Activation::Relu, 0);
    let (f, other) = (relu(&[2, 3, 2]), network(&[2, 3, 2], Activation::Silu, 0));
    assert!(matches!(f.compose(&relu(&[2, 3])), Err(Error::Size { found: 3, expected: 2, .. })));
    assert!(matches!(f.stack(&relu(&[3, 3, 2])), Err(Error::Size { found: 3, expected: 2, .. })));
    assert!(matches!(f.stack(&relu(&[2, 2])), Err(Error::Size { found: 1, expected: 2, .. })));
    assert!(matches!(f.compose(&other), Err(Error::Activations(..))));
    assert!(matches!(f.stack(&other), Err(Error::Activations(..))));
    assert!([1.0, f64::NAN].iter().all(|&p| matches!(f.growth(p), Err(Error::Setting { .. }))));
}
