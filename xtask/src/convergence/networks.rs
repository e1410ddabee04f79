//! Theorem 5.14: the seven-layer clipped DeepONet approximates a map in L²(μ).
//!
//! Under μ, x_k = ξ_k / k for standard normal ξ_k. The map is G(x)_k = sin(ξ_k + ξ_{k−1}) / k², with
//! ξ_0 = 0. Its first d modes depend on those of x, so the best error with d modes is the tail of G.

use anyhow::Result;
use deeponet::{Activation, Clipping, DeepOnet, Fit, Network, Sample};
use hilbert::{Basis, LANES, block};
use stochastic::Stream;

use super::Options;
use super::interval::Band;
use super::study::{Replicate, Study, Variant};

const ALL: usize = 64;
/// ‖G‖² ≤ Σ k⁻⁴ < 1.1.
const RADII: (f64, f64) = (1.1, 2.2);
const EPSILON: f64 = 1e-5;

pub fn studies(options: &Options) -> Vec<Study> {
    let steps = options.pick(1500, 6000);
    let study = |name: &str, claim: &str, axes, levels, order, experiment| Study {
        name: name.into(),
        claim: claim.into(),
        axes,
        levels,
        order,
        limit: ("the last error over the floor of its modes", 0.1),
        control: "the concatenation of Definition 5.7",
        replicates: 4,
        experiment,
    };
    vec![
        study(
            "deeponet-width",
            "the error falls with the width to the floor that 3 modes set (Theorem 5.14, which has no rate)",
            ["width", "squared error above the floor's"],
            vec![4, 8, 16, 32, 64],
            Band::AtLeast(0.5),
            Box::new(move |variant, widths, seed| {
                let errors = widths.iter().map(|&width| error(variant, 3, width, steps, seed));
                let errors = errors.collect::<Result<Vec<_>>>()?;
                let (error, _) = errors[errors.len() - 1];
                Ok(Replicate {
                    errors: errors.iter().map(|(_, excess)| *excess).collect(),
                    limit: error / floor(3),
                })
            }),
        ),
        study(
            "deeponet-modes",
            "at width 96 the error falls with the modes as the floor does, like d^−3/2 in the end",
            ["modes", "error in L²(μ)"],
            options.pick(vec![2, 3, 4], vec![2, 3, 4, 6]),
            Band::AtLeast(1.0),
            Box::new(move |variant, modes, seed| {
                let errors = modes.iter().map(|&d| Ok(error(variant, d, 96, 3 * steps, seed)?.0));
                let (errors, last) = (errors.collect::<Result<Vec<_>>>()?, modes.len() - 1);
                Ok(Replicate { limit: errors[last] / floor(modes[last]), errors })
            }),
        ),
    ]
}

/// The norm of the modes of G beyond `d`. For a normal Y of variance 2, E sin² Y = (1 − e⁻⁴) / 2.
fn floor(d: usize) -> f64 {
    (d + 1..=ALL).map(|k| -(-4f64).exp_m1() / 2.0 / (k as f64).powi(4)).sum::<f64>().sqrt()
}

fn samples(blocks: usize, stream: &mut Stream) -> Vec<Sample> {
    let sample = |xi: Vec<f64>| {
        let before = [0.0].iter().chain(&xi);
        xi.iter()
            .zip(before)
            .zip(1..)
            .map(|((xi, before), k)| (xi / f64::from(k), (xi + before).sin() / f64::from(k * k)))
            .unzip()
    };
    let blocks = (0..blocks).map(|_| stream.normals::<f64>(ALL));
    blocks.flat_map(|xi| (0..LANES).map(move |lane| sample(block::lane(&xi, lane)))).collect()
}

/// The error of a fitted, clipped DeepONet on new samples, and its square on the first `d` modes alone.
fn error(variant: Variant, d: usize, width: usize, steps: usize, seed: u64) -> Result<(f64, f64)> {
    let (basis, mut stream) = (Basis::sine(d)?, Stream::new(seed, 0, 0, 0));
    let fit = Fit { hidden: vec![width], activation: Activation::Relu, steps, batch: 128, rate: 0.03, seed };
    let (fitted, _) = fit.run(basis, basis, &samples(128, &mut stream))?;
    let model = match variant {
        Variant::Right => fitted.clipped(RADII.0, RADII.1, EPSILON)?,
        Variant::Wrong => {
            let clipping = Clipping::new(d, RADII.0, RADII.1)?.network(EPSILON)?;
            let layers = [fitted.network().layers()?, clipping.layers()?].concat();
            DeepOnet::new(basis, Network::from_layers(&layers, Activation::Relu)?, basis)?
        }
    };
    let mut fresh = samples(64, &mut stream);
    let whole = model.error(&fresh)?.absolute;
    fresh.iter_mut().for_each(|(_, y)| y.truncate(d));
    Ok((whole, model.error(&fresh)?.absolute.powi(2)))
}
