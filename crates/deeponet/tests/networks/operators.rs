//! Section 5.2: modes, DeepONets and fitting.

use std::f64::consts::PI;

use deeponet::hilbert::{Basis, Covariance, even_points};
use deeponet::nalgebra::{self, dmatrix};
use deeponet::{
    Activation, DeepOnet, Error, Fit, GridSample, Network, Sample, modes_for_measure, modes_for_states,
};

use crate::kernel::{numbers, tensor};
use crate::support::*;

fn sine(modes: usize) -> Basis {
    Basis::sine(modes).unwrap()
}

fn model() -> DeepOnet {
    DeepOnet::new(sine(3), network(&[3, 8, 4], Activation::Relu, 0), Basis::cosine(4).unwrap()).unwrap()
}

/// x uniform on 100 + [−1, 1]², and G(x) = 1000 (x₁x₂, sin x₁, 0.1) after removing the offset.
fn samples() -> Vec<Sample> {
    let sample =
        |x: &[f64]| (vec![100.0 + x[0], 100.0 + x[1]], vec![1e3 * x[0] * x[1], 1e3 * x[0].sin(), 1e2]);
    uniform(2000, 0).chunks(2).map(sample).collect()
}

#[test]
fn states_need_the_modes_that_their_tails_say() {
    // With x_k = a 2⁻ᵏ, ‖x − P_k x‖ = a 2⁻ᵏ / √3.
    let states = [1.0, 8.0, 2.0].map(|a| (1..50).map(|k| a * 0.5f64.powi(k)).collect::<Vec<_>>());
    let needed = |epsilon: f64| modes_for_states(&states, epsilon / 3f64.sqrt()).unwrap();
    assert_eq!([needed(8.01), needed(1.01), needed(0.99), needed(1.01 / 1024.0)], [0, 3, 4, 13]);
    assert!(matches!(modes_for_states(&states, 0.0), Err(Error::Setting { .. })));
    assert!(matches!(modes_for_states(&[[f64::NAN]], 1.0), Err(Error::NotFinite { .. })));
}

#[test]
fn a_measure_needs_the_modes_that_its_moments_say() {
    // The Brownian bridge leaves Σ_{j>k} (πj)⁻² ≈ 1 / (π²(k + ½)), which is 0.05² at k = 40.03.
    let bridge = Covariance::diagonal(&sine(16_000), |k| (PI * k).powi(-2)).unwrap();
    assert_eq!(modes_for_measure(&vec![0.0; 16_000], &bridge, 0.0502).unwrap(), 40);
    // The second mode holds 3 + 1², whatever the eigenvalues are.
    let coupled = Covariance::from_matrix(&dmatrix![2.0, 1.5; 1.5, 3.0]).unwrap();
    assert_eq!(
        [1.99, 2.01].map(|epsilon| modes_for_measure(&[0.0, 1.0], &coupled, epsilon).unwrap()),
        [2, 1]
    );
}

#[test]
fn a_deeponet_encodes_applies_and_decodes() {
    let (model, x) = (model(), uniform(5, 0));
    let truth = direct(model.network(), &x[..3]);
    assert!(gap(&model.apply(&x).unwrap(), &truth) < 1e-6);
    assert!(gap(&numbers(&model.forward(&tensor(&x, 5)).unwrap()), &truth) < 1e-6);
    let padded = direct(model.network(), &[x[0], 0.0, 0.0]);
    assert!(gap(&model.apply(&x[..1]).unwrap(), &padded) < 1e-6);
    assert!(gap(&numbers(&model.forward(&tensor(&x[..1], 1)).unwrap()), &padded) < 1e-6);

    let values: Vec<_> = even_points(1.0, 12).iter().map(|s| x[0] * 2f64.sqrt() * (PI * s).sin()).collect();
    let at_zero = padded[0] + 2f64.sqrt() * padded[1..].iter().sum::<f64>();
    assert!(gap(&model.apply_to_values(&values, &[0.0]).unwrap(), &[at_zero]) < 1e-5);
    let growth = model.growth(3.0).unwrap();
    assert!(norm(&truth).powi(3) <= growth.c1 * norm(&x).powi(3) + growth.c2);
}

#[test]
fn the_deeponet_of_theorem_5_14_has_seven_layers_and_is_bounded() {
    let (model, near, far) = (model(), [0.1, 0.2, 0.3], [1e6, -1e6, 1e6]);
    let clipped = model.clipped(3.0, 6.0, 1e-5).unwrap();
    assert_eq!(clipped.network().depth(), 7);
    assert!(gap(&clipped.apply(&near).unwrap(), &model.apply(&near).unwrap()) < 1e-5);
    assert!(norm(&model.apply(&far).unwrap()) > 1e4 && norm(&clipped.apply(&far).unwrap()) < 6.0);
}

#[test]
fn a_saved_deeponet_keeps_its_bases() {
    let (folder, model) = (tempfile::tempdir().unwrap(), model());
    let path = folder.path().join("model.safetensors");
    model.save(&path).unwrap();
    let loaded = DeepOnet::load(&path).unwrap();
    assert_eq!((loaded.domain(), loaded.range()), (model.domain(), model.range()));
    assert_eq!(loaded.apply(&[1.0]).unwrap(), model.apply(&[1.0]).unwrap());
    model.network().save(&path).unwrap();
    assert!(matches!(DeepOnet::load(&path), Err(Error::Damaged(_))));
}

#[test]
fn the_error_of_the_zero_map_is_the_norm() {
    let zero = Network::from_parameters(&[1, 1], &[0.0, 0.0], Activation::Relu).unwrap();
    let samples: Vec<_> = uniform(10_000, 0).iter().map(|&x| (vec![x], vec![0.0, x])).collect();
    let error = DeepOnet::new(sine(1), zero, sine(1)).unwrap().error(&samples).unwrap();
    // E x² = 1/3 and Var x² = 4/45, so the root has the standard error (1/15)^½ / 100.
    assert!((error.absolute - 3f64.powf(-0.5)).abs() < 3.0 * error.standard_error);
    assert!(
        (100.0 * error.standard_error * 15f64.sqrt() - 1.0).abs() < 0.03
            && (error.relative - 1.0).abs() < 1e-12
    );
}

#[test]
fn a_fit_reaches_the_floor_of_its_modes_at_any_scale_and_offset() {
    let fit = Fit { hidden: vec![24, 24], steps: 1500, ..Fit::default() };
    let (model, error) = fit.run(sine(2), sine(3), &samples()).unwrap();
    assert!(error.relative < 0.01, "{error:?}");
    assert!(gap(&model.apply(&[100.5, 99.5]).unwrap(), &[-250.0, 1e3 * 0.5f64.sin(), 100.0]) < 10.0);
    let (_, cut) = fit.run(sine(2), sine(2), &samples()).unwrap();
    assert!((100.0..100.5).contains(&cut.absolute) && (cut.dropped - 100.0).abs() < 1e-9, "{cut:?}");
}

/// x = a + b cos(3πs) for uniform a and b, at 17 points, and its constant `image(a, b)` at 201.
fn on_grids(image: impl Fn(f64, f64) -> f64) -> Vec<GridSample> {
    let sample = |ab: &[f64]| GridSample {
        state: even_points(1.0, 17).iter().map(|s| ab[0] + ab[1] * (3.0 * PI * s).cos()).collect(),
        image: vec![image(ab[0], ab[1]); 201],
    };
    uniform(4000, 0).chunks(2).map(sample).collect()
}

#[test]
fn the_error_on_a_grid_includes_what_the_range_drops() {
    // Eight sines hold Σ 8 / (πk)², over odd k, of the square of a constant.
    let dropped = (1.0 - [1.0, 3.0, 5.0, 7.0].map(|k| 8.0 / (PI * k).powi(2)).iter().sum::<f64>()).sqrt();
    let (fit, samples) = (Fit { hidden: vec![], steps: 1000, ..Fit::default() }, on_grids(|a, _| a));
    let run = |range| fit.run_on_grid(Basis::cosine(4).unwrap(), range, &samples).unwrap().1;
    let (sines, cosines) = (run(sine(8)), run(Basis::cosine(8).unwrap()));
    assert!((sines.relative / dropped - 1.0).abs() < 0.01, "{sines:?}, not {dropped}");
    assert!((0.99..=1.0).contains(&(sines.dropped / sines.absolute)), "{sines:?}");
    assert!(cosines.relative < 0.02 && cosines.dropped < 1e-12, "{cosines:?}");
}

#[test]
fn the_error_on_a_grid_includes_what_the_domain_drops() {
    // Three cosines do not see b, which makes half of the image's square.
    let (fit, samples) = (Fit { hidden: vec![], steps: 1000, ..Fit::default() }, on_grids(|a, b| a + b));
    let run = |modes| fit.run_on_grid(Basis::cosine(modes).unwrap(), Basis::legendre(2).unwrap(), &samples);
    let (blind, seeing) = (run(3).unwrap().1, run(4).unwrap().1);
    assert!((blind.absolute - 3f64.powf(-0.5)).abs() < 3.0 * blind.standard_error, "{blind:?}");
    assert!(seeing.relative < 0.02, "{seeing:?}");
}

#[test]
fn coordinates_are_their_own_grid_and_samples_share_their_grids() {
    let plane = Basis::euclidean(2).unwrap();
    let euclidean = DeepOnet::new(plane, network(&[2, 3, 2], Activation::Tanh, 0), plane).unwrap();
    let pairs: Vec<Sample> = uniform(40, 0).chunks(4).map(|x| (x[..2].into(), x[2..].into())).collect();
    let mut samples: Vec<_> =
        pairs.iter().cloned().map(|(state, image)| GridSample { state, image }).collect();
    assert_eq!(euclidean.error_on_grid(&samples).unwrap(), euclidean.error(&pairs).unwrap());
    samples[3].image.push(0.0);
    assert!(matches!(model().error_on_grid(&samples), Err(Error::Size { found: 3, expected: 2, .. })));
    assert!(matches!(model().error_on_grid(&[]), Err(Error::Samples { found: 0, .. })));
}

#[test]
fn the_reported_error_is_held_out() {
    let noise: Vec<_> = uniform(9 * 100, 0).chunks(9).map(|x| (x[..8].to_vec(), vec![x[8]])).collect();
    let (model, held_out) = Fit { steps: 500, ..Fit::default() }.run(sine(8), sine(1), &noise).unwrap();
    assert!(held_out.relative > 0.9 && model.error(&noise[1..5]).unwrap().relative < 0.1);
}

#[test]
fn a_fit_has_the_same_bits_on_any_number_of_threads() {
    let fit = Fit { steps: 20, batch: 1000, ..Fit::default() };
    let run = || fit.run(sine(2), sine(3), &samples()).unwrap().0.network().to_bytes().unwrap();
    assert_eq!(on_threads(1, run), on_threads(3, run));
}

#[test]
fn bad_samples_and_settings_are_refused() {
    let (quick, mut samples) = (Fit { steps: 20, ..Fit::default() }, samples());
    let run = |fit: &Fit, samples: &[Sample]| fit.run(sine(2), sine(3), samples);
    assert!(matches!(run(&quick, &samples[..9]), Err(Error::Samples { found: 9, .. })));
    assert!(matches!(run(&Fit { batch: 0, ..quick.clone() }, &samples), Err(Error::Setting { .. })));
    assert!(matches!(run(&Fit { rate: 1e30, ..quick.clone() }, &samples), Err(Error::NotFinite { .. })));
    samples[7].1[2] = f64::INFINITY;
    assert!(matches!(run(&quick, &samples), Err(Error::NotFinite { index: 3, .. })));
    assert!(matches!(model().apply(&[f64::NAN]), Err(Error::NotFinite { .. })));
    assert!(matches!(DeepOnet::new(sine(2), model().network().clone(), sine(4)), Err(Error::Size { .. })));
}

#[test]
fn arrays_fit_as_their_rows_do_and_the_observer_sees_and_ends_the_training() {
    use std::ops::ControlFlow::{Break, Continue};

    let (basis, fit) = (Basis::euclidean(2).unwrap(), Fit { hidden: vec![8], steps: 200, ..Fit::default() });
    let states = uniform(400, 0);
    let images: Vec<_> = states.iter().map(|x| 100.0 * x.sin()).collect();
    let (mut losses, arrays) = (Vec::new(), [(basis, &states[..]), (basis, &images[..])]);
    let watched = fit.run_on_arrays(arrays[0], arrays[1], 200, |progress| {
        losses.push(progress.loss);
        Continue(())
    });
    let rows = states.chunks(2).zip(images.chunks(2));
    let rows: Vec<_> = rows.map(|(x, y)| GridSample { state: x.into(), image: y.into() }).collect();
    let error = watched.unwrap().1;
    assert_eq!(error, fit.run_on_grid(basis, basis, &rows).unwrap().1);
    assert!((0.5..2.0).contains(&(losses[199].sqrt() / error.relative)), "{} {error:?}", losses[199]);

    let stopped = fit.run_on_arrays(arrays[0], arrays[1], 200, |_| Break(())).unwrap().1;
    assert!(stopped.relative > 5.0 * error.relative);
    assert!(matches!(fit.run_on_arrays(arrays[0], arrays[1], 7, |_| Break(())), Err(Error::Rows { .. })));
}

#[test]
fn a_deeponet_is_a_layer_of_a_candle_model() {
    use deeponet::candle_core::{Device, Module, Tensor};

    let x = Tensor::new(&[[0.5f32, -1.0, 2.0]], &Device::Cpu).unwrap();
    let layers = candle_nn::seq().add(model()).add_fn(Tensor::sqr);
    let squares = model().forward(&x).unwrap().sqr().unwrap();
    assert_eq!(layers.forward(&x).unwrap().to_vec2::<f32>().unwrap(), squares.to_vec2::<f32>().unwrap());
    assert!(squares.apply(model().network()).unwrap_err().to_string().contains("size 4"));
}
