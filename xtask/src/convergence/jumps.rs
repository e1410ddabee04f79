//! The weak order with jumps whose rate depends on time and the state.
//!
//! The rate times the mean square of a jump is 2 + 2t at any state, so E X² solves a linear equation.

use anyhow::Result;
use hilbert::Basis;
use stochastic::{Gaussian, Scheme, Spde};

use super::Options;
use super::interval::{Band, extrapolate};
use super::sampling::{Walk, increments, mean, mean_square};
use super::study::{Replicate, Study, Variant};

/// The rate at which X² decays.
const DECAY: f64 = 4.0;

fn spde(variant: Variant) -> Result<Spde> {
    let plain = Spde::new(&Basis::euclidean(1)?).drift(|_, x| -DECAY / 2.0 * x).diffusion(|_, _| 0.0);
    let jumping = plain.jumps(4.0, |_, x, mark| mark.sin() * (1.0 + x.norm_squared().tanh()).sqrt());
    Ok(match variant {
        Variant::Right => jumping.jump_rate(&Gaussian::at(&[0.0]), 1.0, |t, x| {
            (2.0 + 2.0 * t) / (1.0 + x.norm_squared().tanh())
        })?,
        Variant::Wrong => jumping,
    })
}

pub fn studies(options: &Options) -> Vec<Study> {
    let (blocks, fading) = (options.pick(8192, 32_768), (-DECAY).exp());
    // E sin² of the mark, times ∫ (2 + 2t) exp(−DECAY (1 − t)) dt.
    let truth =
        (1.0 - (-2f64).exp()) / 2.0 * ((4.0 - 2.0 * fading) / DECAY - 2.0 * (1.0 - fading) / DECAY.powi(2));
    let experiment = move |variant: Variant, steps: &[usize], seed| {
        let moment = |&steps: &usize| {
            let mut walk = Walk::new(&spde(variant)?, Scheme::SecondOrder, steps)?;
            let square = mean(variant.share(blocks), seed, |stream| {
                Ok(vec![mean_square(&walk.end(&[0.0], &increments(steps, 1, stream), stream)?, &[])])
            })?;
            Ok(square[0])
        };
        let moments = steps.iter().map(moment).collect::<Result<Vec<_>>>()?;
        let errors = moments.iter().map(|moment| moment - truth).collect();
        Ok(Replicate { errors, limit: extrapolate(&moments, 2.0) / truth })
    };
    vec![Study {
        name: "second-order-jumps-weak".into(),
        claim: "the second-order step has weak order 2 with jumps whose rate depends on time and the state"
            .into(),
        axes: ["steps", "error of E‖X_T‖²"],
        levels: vec![2, 3, 6],
        order: Band::Near(2.0, 0.3),
        limit: ("E‖X_T‖² as h → 0, over its closed form", 0.03),
        control: "a constant rate of 4",
        replicates: 8,
        experiment: Box::new(experiment),
    }]
}
