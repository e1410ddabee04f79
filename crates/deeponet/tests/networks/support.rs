//! Seeded inputs, and a network's values straight from Definition 5.1.

use deeponet::nalgebra::DVector;
use deeponet::{Activation, Network};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

pub fn activations() -> impl Strategy<Value = Activation> {
    prop::sample::select(vec![Activation::Relu, Activation::Silu, Activation::Tanh])
}

/// Uniform on (−1, 1).
pub fn uniform(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// A seeded network whose biases are not zero.
pub fn network(sizes: &[usize], activation: Activation, seed: u64) -> Network {
    let mut layers = Network::seeded(sizes, activation, seed).unwrap().layers().unwrap();
    for (_, b) in &mut layers {
        *b = uniform(b.len(), !seed).into();
    }
    Network::from_layers(&layers, activation).unwrap()
}

/// The value at `x`, in `f64` with the standard library's functions.
pub fn direct(network: &Network, x: &[f64]) -> Vec<f64> {
    let sigma = |x: f64| match network.activation() {
        Activation::Relu => x.max(0.0),
        Activation::Silu => x / (1.0 + (-x).exp()),
        Activation::Tanh => x.tanh(),
    };
    let layers = network.layers().unwrap();
    let first = &layers[0].0 * DVector::from_column_slice(x) + &layers[0].1;
    layers[1..].iter().fold(first, |x, (w, b)| w * x.map(sigma) + b).data.into()
}

pub fn norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x * x).sum::<f64>().sqrt()
}

pub fn gap(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum::<f64>().sqrt()
}

pub fn wide(x: &[f32]) -> Vec<f64> {
    x.iter().copied().map(f64::from).collect()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
