//! Making, saving and loading networks.

use deeponet::candle_core::{self, Device};
use deeponet::nalgebra::{DMatrix, DVector};
use deeponet::{Activation, Error, Network};

use crate::support::*;

#[test]
fn seeded_weights_are_pinned() {
    let weights = Network::seeded(&[2, 1, 1], Activation::Relu, 7).unwrap().parameters().unwrap();
    assert_eq!(weights, [0.34293696, 0.3865199, 0.0, 0.63065726, 0.0]);
}

#[test]
fn seeded_weights_have_variance_one_over_the_fan_in() {
    let (w, b) = &Network::seeded(&[100, 400], Activation::Relu, 0).unwrap().layers().unwrap()[0];
    assert!(w.mean().abs() < 2e-3 && (100.0 * w.variance() - 1.0).abs() < 0.02 && b.amax() == 0.0);
}

#[test]
fn bad_layers_are_refused() {
    let seeded = |sizes: &[usize]| Network::seeded(sizes, Activation::Relu, 0);
    assert!([&[][..], &[3], &[3, 0, 1]].iter().all(|sizes| matches!(seeded(sizes), Err(Error::Sizes(_)))));
    assert!(matches!(seeded(&[usize::MAX, 2]), Err(Error::TooLarge(..))));
    let layer =
        |rows, columns, biases, value| (DMatrix::repeat(rows, columns, value), DVector::zeros(biases));
    let build = |layers: &[_]| Network::from_layers(layers, Activation::Relu);
    assert!(matches!(build(&[]), Err(Error::Sizes(_))));
    assert!(matches!(build(&[layer(2, 3, 3, 1.0)]), Err(Error::Size { found: 3, expected: 2, .. })));
    assert!(matches!(build(&[layer(2, 3, 2, 1.0), layer(1, 4, 1, 1.0)]), Err(Error::Size { found: 4, .. })));
    assert!(matches!(build(&[layer(2, 3, 2, 1e60)]), Err(Error::NotFinite { .. })));
}

#[test]
fn a_saved_network_comes_back_and_candle_reads_it() {
    let (folder, network) = (tempfile::tempdir().unwrap(), network(&[3; 13], Activation::Tanh, 0));
    let path = folder.path().join("network.safetensors");
    std::fs::write(&path, "an older file").unwrap();
    network.save(&path).unwrap();
    let loaded = Network::load(&path).unwrap();
    assert_eq!(
        (loaded.layers().unwrap(), loaded.activation()),
        (network.layers().unwrap(), Activation::Tanh)
    );
    assert_eq!(loaded.to_bytes().unwrap(), std::fs::read(&path).unwrap());
    assert_eq!(candle_core::safetensors::load(&path, &Device::Cpu).unwrap()["12.weight"].dims(), [3, 3]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert!(matches!(Network::load(folder.path().join("absent")), Err(Error::Io { .. })));
    assert!(matches!(network.save(folder.path().join("absent/network")), Err(Error::Io { .. })));
}

#[test]
fn every_damaged_byte_and_every_cut_is_refused() {
    let bytes = network(&[2, 3, 1], Activation::Silu, 0).to_bytes().unwrap();
    for k in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[k] ^= 1;
        for damaged in [&flipped, &bytes[..k]] {
            assert!(matches!(Network::from_bytes(damaged), Err(Error::Damaged(_))), "at byte {k}");
        }
    }
}
