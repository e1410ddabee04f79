//! The whole solver: Theorem 6.1 for the paper's method, and second order for the default.

use anyhow::{Result, ensure};
use dbdp::diagnostics::{Approximators, Diagnose};
use dbdp::{Approximator, Dbdp, Method};

use super::Options;
use super::interval::{Band, extrapolate};
use super::manufactured::Family;
use super::study::{Replicate, Study, Variant};

const FLIPPED_DRIVER: &str = "the driver's sign flipped";
const LIMIT: &str = "E û(0, X₀) as h → 0, over E u(0, X₀)";

/// Nε^v + ε^z counts as being of order h once it is below this many h.
const TRAINED: f64 = 0.1;

pub fn studies(options: &Options) -> Vec<Study> {
    let samples = options.pick(1024, 8192);
    let default = |kind: &str, is_nonlinear| Study {
        name: format!("default-method-{kind}"),
        claim: format!("the default method is of second order in h on a {kind} SPDE"),
        axes: ["steps", "L² norm of the bias of û(0, ·)"],
        levels: options.pick(vec![4, 8, 16], vec![4, 8, 16, 32]),
        order: Band::Near(2.0, 0.3),
        limit: (LIMIT, 0.005),
        control: FLIPPED_DRIVER,
        replicates: options.pick(8, 12),
        experiment: Box::new(move |variant, steps, seed| {
            second_order(is_nonlinear, samples, variant, steps, seed)
        }),
    };
    let paper = Study {
        name: "paper-method".into(),
        claim: format!(
            "with clipped DeepONets trained until Nε^v + ε^z ≤ {TRAINED} h, the left side of Theorem 6.1 falls like h"
        ),
        axes: ["steps", "left side of (6.1)"],
        levels: options.pick(vec![4, 8, 16], vec![8, 16, 32]),
        order: Band::Near(1.0, 0.2),
        limit: (LIMIT, 0.05),
        control: FLIPPED_DRIVER,
        replicates: 4,
        experiment: Box::new(theorem),
    };
    vec![paper, default("linear", false), default("nonlinear", true)]
}

/// With every size fixed and no budget, the solver trains once and does not refine.
fn fixed(seed: u64) -> Dbdp {
    Dbdp::new().seed(seed).budget(0.0)
}

fn theorem(variant: Variant, steps: &[usize], seed: u64) -> Result<Replicate> {
    let equation = Family { noise: 0.7, frequency: 0.0, is_nonlinear: false }.equation(variant)?;
    let diagnose = Diagnose { exact: Some(equation.u.clone()), paths: 2048, inner: 16, seed };
    let settings =
        fixed(seed).method(Method::Paper).approximator(Approximator::Clipped).width(32).samples(256);
    // Coarse grids are cheap. Trained only just enough, they would make the slope too steep.
    let mut iterations = if variant == Variant::Wrong { 100 } else { 800 };
    let (mut errors, mut ratios) = (Vec::new(), Vec::new());
    for &steps in steps {
        loop {
            let solution = settings.clone().steps(steps).iterations(iterations).solve(&equation.problem)?;
            let report = diagnose.run(&Approximators::of(&solution)?)?;
            let training = report.right.training.value / report.right.h;
            // No amount of training brings the control any closer.
            if training <= TRAINED || variant == Variant::Wrong {
                errors.extend(report.left.map(|left| left.total.value));
                ratios.push(equation.at_start(&solution)?.1);
                break;
            }
            ensure!(
                iterations < 10_000,
                "Nε^v + ε^z is still {training:.2} h after {iterations} iterations in each of {steps} steps"
            );
            iterations *= 2;
        }
    }
    Ok(Replicate { errors, limit: extrapolate(&ratios, 1.0) })
}

fn second_order(
    is_nonlinear: bool,
    samples: usize,
    variant: Variant,
    steps: &[usize],
    seed: u64,
) -> Result<Replicate> {
    // A u that turns quickly, under little noise, puts the time step's error well above training's.
    let equation = Family { noise: 0.3, frequency: 2.0, is_nonlinear }.equation(variant)?;
    let settings = fixed(seed).samples(variant.share(samples)).width(24).iterations(30);
    let level = |&steps: &usize| equation.at_start(&settings.clone().steps(steps).solve(&equation.problem)?);
    let (errors, ratios): (Vec<_>, Vec<_>) = steps.iter().map(level).collect::<Result<_>>()?;
    Ok(Replicate { errors: errors.concat(), limit: extrapolate(&ratios, 2.0) })
}
