//! Making, saving and loading networks.

use std::io::Write;

use deeponet::candle_core::{self, Device};
use deeponet::files::{Replacement, drafted_name, replace, sha256};
use deeponet::nalgebra::{DMatrix, DVector};
use deeponet::{Activation, DeepOnet, Error, Network};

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

#[test]
fn a_model_that_the_first_release_saved_opens() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/networks/fixtures/release-0.1.0.safetensors");
    // It is 3 relu(x₁ − 2x₂) − relu(x₁/2 + x₂/4 + 1) + 1/8.
    assert_eq!(DeepOnet::load(path).unwrap().apply(&[4.0, 1.0]).unwrap(), [2.875]);
}

#[test]
fn a_file_is_as_it_was_until_its_replacement_is_committed() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("table.csv");
    let names = || folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    replace(&path, b"old")?;

    let mut abandoned = Replacement::new(&path)?;
    abandoned.write_all(b"half")?;
    assert_eq!(names().filter(|name| drafted_name(name.to_str().unwrap()) == Some("table.csv")).count(), 1);
    drop(abandoned);
    assert_eq!((std::fs::read(&path)?, names().count()), (b"old".into(), 1));

    replace(&path, b"new")?;
    assert_eq!((std::fs::read(&path)?, names().count()), (b"new".into(), 1));
    Ok(())
}

#[test]
fn the_checksum_is_that_of_fips_180() {
    assert_eq!(sha256(b"abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn a_dead_draft_is_removed_and_a_live_one_is_not() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let [path, dead, other] =
        ["a.csv", ".a.csv.dbdp-draft-x", ".b.csv.dbdp-draft-x"].map(|name| folder.path().join(name));
    let live = Replacement::new(&path)?;
    [&dead, &other].iter().try_for_each(|draft| std::fs::write(draft, "half"))?;
    replace(&path, b"new")?;
    assert_eq!([live.draft(), &dead, &other].map(|draft| draft.exists()), [true, false, true]);
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_link_stays_and_its_target_is_replaced() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let [link, target, circle] = ["link", "data/target", "circle"].map(|name| folder.path().join(name));
    std::fs::create_dir(folder.path().join("data"))?;
    std::os::unix::fs::symlink("data/target", &link)?;
    for contents in ["first", "second"] {
        replace(&link, contents.as_bytes())?;
        assert!(link.is_symlink() && std::fs::read_to_string(&target)? == contents);
    }
    std::os::unix::fs::symlink("circle", &circle)?;
    assert!(replace(&circle, b"").unwrap_err().to_string().contains("circle"));
    Ok(())
}
