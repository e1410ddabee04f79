//! A nonlinear equation on a square: the stochastic Navier-Stokes equations, in their vorticity.

use std::f64::consts::TAU;

use anyhow::Result;
use hilbert::{Basis, Covariance, Family, Grid};
use stochastic::{Scheme, Spde, Term};

use super::Options;
use super::interval::Band;
use super::sampling::{Walk, increments, mean, mean_square};
use super::study::{Q_FOR_ITS_ROOT, Replicate, Study, Variant};

const MODES: usize = 7;
const VISCOSITY: f64 = 0.05;

pub fn studies(options: &Options) -> Vec<Study> {
    let blocks = options.pick(4, 32);
    vec![Study {
        name: "navier-stokes".into(),
        claim: "the default step has strong order 1 for a stirred flow on a square".into(),
        axes: ["steps", "(E‖X_T − X_T with twice the steps‖²)^½"],
        levels: vec![32, 64, 128],
        order: Band::Near(1.0, 0.15),
        limit: ("E‖X_T‖² and what viscosity took, over the start's and what the noise put in", 0.03),
        control: Q_FOR_ITS_ROOT,
        replicates: 8,
        experiment: Box::new(move |variant, levels, seed| stir(variant, levels, variant.share(blocks), seed)),
    }]
}

/// Convection keeps ‖X‖², so Itô's formula gives E‖X_T‖² + 2ν ∫ E‖∇X‖² dt = ‖X₀‖² + T tr Q.
fn stir(variant: Variant, levels: &[usize], blocks: usize, seed: u64) -> Result<Replicate> {
    let basis = Basis::product(&[Basis::new(Family::Fourier, MODES, TAU)?; 2])?;
    let wavenumbers = basis.wavenumbers()?;
    let lambdas: Vec<_> = wavenumbers.iter().map(|&k| if k > 0.0 { 0.6 / k } else { 0.0 }).collect();
    let noise =
        Covariance::from_eigenvalues(lambdas.iter().map(|&lambda| variant.variance(lambda)).collect())?;
    let spde = Spde::heat(&basis, VISCOSITY).noise(noise).drift(|_, x| {
        let stream = (x.coefficients() / Term::wavenumber().max(1.0).powi(2)).field();
        stream.derivative_along(1) * x.derivative_along(2)
            - stream.derivative_along(2) * x.derivative_along(1)
    });
    let start = basis.project_field(|s| s[0].sin() * s[1].sin() + 0.5 * (2.0 * s[0] + 1.0).cos())?;

    let finest = 2 * levels[levels.len() - 1];
    let walks = levels.iter().chain([&finest]).map(|&steps| Walk::new(&spde, Scheme::SecondOrder, steps));
    let (mut walks, times) = (walks.collect::<Result<Vec<_>>>()?, Grid::trapezoid(1.0, finest + 1));
    let dissipation = |squares: &dyn Fn(usize) -> f64| {
        2.0 * VISCOSITY * wavenumbers.iter().enumerate().map(|(j, k)| k * k * squares(j)).sum::<f64>()
    };
    let mut means = mean(blocks, seed, |stream| {
        let fine = increments(finest, basis.modes(), stream);
        let paths =
            walks.iter_mut().map(|walk| walk.path(&start, &fine, stream)).collect::<Result<Vec<_>>>()?;
        let ends: Vec<_> = paths.iter().map(|path| &path[path.len() - 1]).collect();
        let later = paths[levels.len()].iter().map(|x| dissipation(&|j| mean_square(&x[j..=j], &[])));
        let rates = [dissipation(&|j| start[j].powi(2))].into_iter().chain(later);
        let taken: f64 = rates.zip(times.weights()).map(|(rate, weight)| rate * weight).sum();
        let changes = ends.windows(2).map(|pair| mean_square(pair[0], pair[1]));
        Ok(changes.chain([mean_square(ends[levels.len()], &[]) + taken]).collect())
    })?;
    let given = start.iter().map(|x| x * x).sum::<f64>() + lambdas.iter().sum::<f64>();
    let limit = means.remove(levels.len()) / given;
    Ok(Replicate { errors: means.iter().map(|square| square.sqrt()).collect(), limit })
}
