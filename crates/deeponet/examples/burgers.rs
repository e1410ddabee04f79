//! Learns the solution operator of Burgers' equation, u(0, ·) ↦ u(T, ·), and uses it on new grids.
//!
//! ∂u/∂t + u ∂u/∂s = ν ∂²u/∂s² on (0, 1), with u = 0 at both ends. The Cole-Hopf transform gives
//! the truth: u = −2ν θ′/θ, where θ solves the heat equation from exp(−∫u / 2ν).

use std::f64::consts::{PI, SQRT_2};

use deeponet::hilbert::{Basis, Grid, even_points};
use deeponet::{Fit, GridSample, Result, modes_for_states};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const VISCOSITY: f64 = 0.05;
const HORIZON: f64 = 0.3;

/// The sine coefficients of a random start.
fn start(rng: &mut ChaCha8Rng) -> Vec<f64> {
    (1..=8).map(|k| rng.random_range(-1.0..1.0) / f64::from(k * k)).collect()
}

/// The map from a start to the true solution at these points.
fn solver(points: &[f64]) -> Result<impl Fn(&[f64]) -> Result<Vec<f64>> + use<>> {
    let (cosines, grid) = (Basis::cosine(32)?, Grid::midpoint(1.0, 64));
    let (values, slopes) = (cosines.values_at(points)?, cosines.slopes_at(points)?);
    Ok(move |x: &[f64]| {
        let frequencies = || (1..).map(|k| PI * f64::from(k));
        let integral =
            |s: f64| x.iter().zip(frequencies()).map(|(x, w)| -SQRT_2 * x * (w * s).cos() / w).sum::<f64>();
        let theta: Vec<_> = grid.points().iter().map(|&s| (-integral(s) / (2.0 * VISCOSITY)).exp()).collect();
        let mut theta = cosines.analyse(&grid, &theta)?;
        theta[1..]
            .iter_mut()
            .zip(frequencies())
            .for_each(|(c, w)| *c *= (-VISCOSITY * w * w * HORIZON).exp());
        let pairs = slopes.apply(&theta)?.into_iter().zip(values.apply(&theta)?);
        Ok(pairs.map(|(slope, value)| -2.0 * VISCOSITY * slope / value).collect())
    })
}

/// The relative errors on held-out samples, and on grids that training did not see.
fn learn() -> Result<[f64; 2]> {
    let (mut rng, domain) = (ChaCha8Rng::seed_from_u64(1), Basis::sine(8)?);
    let points = even_points(1.0, 65);
    let (solve, measure) = (solver(&points)?, domain.values_at(&points)?);
    let sample = |x: Vec<f64>| Ok(GridSample { state: measure.apply(&x)?, image: solve(&x)? });
    let samples = (0..4000).map(|_| sample(start(&mut rng))).collect::<Result<Vec<_>>>()?;

    // The range gets the modes that the solutions need.
    let project = Basis::sine(48)?.from_even_grid(65)?;
    let images = samples.iter().map(|sample| Ok(project.apply(&sample.image)?));
    let range = Basis::sine(modes_for_states(&images.collect::<Result<Vec<_>>>()?, 1e-3)?)?;
    let (model, held_out) = Fit { steps: 12_000, ..Fit::default() }.run_on_grid(domain, range, &samples)?;

    // Trained on 65 even points. Now 23 values go in, and 200 uneven points come out.
    let grid = Grid::gauss(&[0.0, 1.0], |_| 200);
    let (solve, measure) = (solver(grid.points())?, domain.values_at(&even_points(1.0, 23))?);
    let (mut miss, mut size) = (0.0, 0.0);
    for x in (0..200).map(|_| start(&mut rng)) {
        let learned = model.apply_to_values(&measure.apply(&x)?, grid.points())?;
        for ((learned, truth), weight) in learned.iter().zip(solve(&x)?).zip(grid.weights()) {
            miss += weight * (learned - truth).powi(2);
            size += weight * truth * truth;
        }
    }
    Ok([held_out.relative, (miss / size).sqrt()])
}

fn main() -> Result<()> {
    let [held_out, new_grids] = learn()?.map(|error| 100.0 * error);
    println!("relative L² error: {held_out:.2}% on held-out samples, {new_grids:.2}% on new grids");
    Ok(())
}

#[test]
fn both_errors_are_below_one_percent() {
    assert!(learn().unwrap().iter().all(|&error| error < 0.01));
}
