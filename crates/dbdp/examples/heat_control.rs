//! Steers a noisy heated rod towards zero: a Hamilton-Jacobi-Bellman equation on L²(0, 1).

use std::f64::consts::{PI, SQRT_2};

use dbdp::{Basis, Covariance, Dbdp, Gaussian, Kolmogorov, Spde};

fn main() -> dbdp::Result<()> {
    let space = Basis::sine(32)?;
    let rod = Spde::heat(&space, 0.02).noise(Covariance::diagonal(&space, |k| 0.25 / (k * k))?);
    let x0 = space.project(|s| SQRT_2 * (0.5 * (PI * s).sin() + 0.25 * (2.0 * PI * s).sin()));
    let start = Gaussian::at(&x0).spread(Covariance::diagonal(&space, |k| 0.09 / (k * k))?);
    let problem = Kolmogorov::new(rod, start, 1.0)
        .terminal(|x| x.norm_squared())
        .driver(|_t, x, _y, z| x.norm_squared() - z.norm_squared());

    let solution = Dbdp::new().solve(&problem)?;
    println!("optimal cost: {:.5} ± {:.5}", solution.value(), solution.error());
    println!("first mode of the control at the start: {:.4}", solution.control(0.0)?.at(&x0)?[0]);
    Ok(())
}
