//! How often noise carries a bistable medium from its negative phase to its positive one.

use stochastic::{Basis, Covariance, Gaussian, Simulation, Spde};

fn main() -> stochastic::Result<()> {
    let (modes, paths) = (32, 10_000);
    let basis = Basis::cosine(modes)?;
    let noise = Covariance::diagonal(&basis, |k| 0.5 / (k * k))?;
    let medium = Spde::heat(&basis, 0.01).drift(|_t, x| x - x.powi(3)).noise(noise);
    let start = Gaussian::at(&basis.project(|_| -1.0));
    let ends = Simulation::new(&medium, &start, 2.0).paths()?.ends(paths)?;
    let switched = ends.chunks(modes).filter(|x| x[0] > 0.0).count();
    println!("{switched} of {paths} paths end with a positive mean");
    Ok(())
}
