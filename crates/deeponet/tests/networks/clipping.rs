//! Lemma 5.10, in `f32` on candle, and the fused kernel's closed form of it.

use deeponet::hilbert::{Basis, LANES, block};
use deeponet::{Activation, Clipping, DeepOnet, Error, Fused, Workspace};
use proptest::prelude::*;

use crate::kernel::{autograd, fused_gradient, numbers, tensor};
use crate::support::*;

/// Vectors of each length along an axis, along the diagonal, and in sparse and dense directions.
fn probes(d: usize, lengths: &[f64], seed: u64) -> Vec<f64> {
    let dense = uniform(d, seed);
    let axis = (0..d).map(|j| if j == d / 2 { -1.0 } else { 0.0 }).collect();
    let directions = [axis, vec![1.0; d], dense.iter().map(|x| x.powi(9)).collect(), dense];
    let scaled = |x: &Vec<f64>, length: f64| x.iter().map(|c| c * length / norm(x)).collect::<Vec<_>>();
    directions.iter().flat_map(|x| lengths.iter().flat_map(move |&length| scaled(x, length))).collect()
}

fn check_both_bounds(d: usize, inner: f64, outer: f64, seed: u64) {
    let epsilon = 1e-5 * inner;
    let f = Clipping::new(d, inner, outer).unwrap().network(epsilon).unwrap();
    assert_eq!((f.depth(), f.activation()), (5, Activation::Relu));
    let apply = |x: &[f64]| numbers(&f.forward(&tensor(x, d)).unwrap());
    let inside = probes(d, &[0.0, 0.3 * inner, inner], seed);
    assert!(inside.chunks(d).zip(apply(&inside).chunks(d)).all(|(x, y)| gap(x, y) < epsilon));
    let shell = (0..=16).map(|k| inner + (outer - inner) * f64::from(k) / 8.0);
    let lengths: Vec<_> = shell.chain([1e2, 1e4, 1e6, 1e6 * (d as f64).sqrt()]).collect();
    assert!(apply(&probes(d, &lengths, seed)).chunks(d).all(|y| norm(y) < outer));
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn both_bounds_hold(d in 1..=256usize, digits in -2.0..3.0, ratio in 1.1..3.0, seed: u64) {
        check_both_bounds(d, 10f64.powf(digits), ratio * 10f64.powf(digits), seed);
    }

    #[test]
    fn the_fused_clipping_is_the_real_network(m in 1..20usize, depth in 1..=2usize, ratio in 1.2..3.0, seed: u64) {
        // One hidden layer gives the seven layers of Theorem 5.14.
        let sizes = [vec![3], vec![9; depth], vec![m]].concat();
        let (trained, x, y) = (network(&sizes, Activation::Relu, seed), uniform(3 * LANES, seed), uniform(m * LANES, 0));
        let x: Vec<_> = x.iter().map(|x| 8.0 * x.powi(3)).collect();
        // Half of the outputs leave the inner ball.
        let mut norms: Vec<_> = x.chunks(3).map(|x| norm(&direct(&trained, x))).collect();
        norms.sort_by(f64::total_cmp);
        let inner = 1.001 * norms[LANES / 2];
        let model = DeepOnet::new(Basis::sine(3).unwrap(), trained.clone(), Basis::sine(m).unwrap()).unwrap();
        let fused = Fused::of(&model, Some(Clipping::new(m, inner, ratio * inner).unwrap())).unwrap();

        let whole = model.clipped(inner, ratio * inner, 1e-3).unwrap();
        prop_assert_eq!(whole.network().depth(), 6 + depth);
        let by_radii = Fused::new(&trained).unwrap().with_clipping(inner, ratio * inner).unwrap();
        prop_assert_eq!(by_radii.clipped_network().unwrap().layers().unwrap(), whole.network().layers().unwrap());
        let (mut input, mut output) = (block::zeros(3), vec![0.0; m * LANES]);
        block::pack(&x, &mut input);
        block::unpack(fused.evaluate(&input, &mut Workspace::default()), &mut output);
        let truth = numbers(&whole.forward(&tensor(&x, 3)).unwrap());
        prop_assert!(gap(&output, &truth) < 1e-4 * norm(&truth));

        let clipping = fused.clipping().unwrap().network(1e-3).unwrap();
        let (_, truth) = autograd(&trained, |y| clipping.forward(&y).unwrap(), &x, &y);
        prop_assert!(gap(&wide(&fused_gradient(&fused, &x, &y).1), &truth) < 1e-3 * norm(&truth));
    }
}

#[test]
fn both_bounds_hold_at_the_closest_radii_that_are_accepted() {
    for d in [1, 2, 16, 256] {
        let mut ratios = (0..200).map(|k| 1.0 + 1e-7 * 1.1f64.powi(k));
        let ratio = ratios.find(|&ratio| Clipping::new(d, 0.7, 0.7 * ratio).is_ok()).unwrap();
        check_both_bounds(d, 0.7, 0.7 * ratio, 0);
    }
}

#[test]
fn clipping_does_not_hide_divergence() {
    let mut fused =
        Fused::new(&network(&[1, 2], Activation::Relu, 0)).unwrap().with_clipping(1.0, 2.0).unwrap();
    fused.parameters_mut()[0] = f32::NAN;
    assert!(fused.evaluate(&block::repeated(&[1e3]), &mut Workspace::default())[0][0].is_nan());
}

#[test]
fn impossible_clippings_are_refused() {
    for (inner, outer) in
        [(2.0, 1.0), (1.0, 1.0), (0.0, 1.0), (-1.0, 2.0), (1.0, 1.0 + 1e-7), (1.0, f64::NAN)]
    {
        assert!(matches!(Clipping::new(4, inner, outer), Err(Error::Radii { .. })));
    }
    assert!(matches!(Clipping::new(0, 1.0, 2.0), Err(Error::Sizes(_))));
    assert!(matches!(Clipping::new(4, 1.0, 2.0).unwrap().network(1e-9), Err(Error::Rounding { .. })));
    assert!(matches!(Clipping::new(2000, 1.0, 2.0).unwrap().network(1.0), Err(Error::TooLarge(..))));
}

#[test]
fn a_clipping_must_suit_its_deeponet() {
    let fused = |sigma, dimension| {
        let model = DeepOnet::seeded(Basis::sine(3)?, &[4], Basis::sine(2)?, sigma, 0)?;
        Fused::of(&model, Some(Clipping::new(dimension, 1.0, 2.0)?))
    };
    assert!(matches!(fused(Activation::Relu, 3), Err(Error::Size { found: 3, expected: 2, .. })));
    assert!(matches!(fused(Activation::Silu, 2), Err(Error::Activations(..))));
}
