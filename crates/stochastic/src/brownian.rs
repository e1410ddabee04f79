//! One Brownian path, which several schemes and step sizes can share.

use crate::error::{Error, Result, check_range};
use crate::stream::Stream;

/// The purpose of its stream, after those of a simulation.
const BROWNIAN: u64 = 3;

/// One path of the independent standard Brownian motions β_k in W = Σ √λ_k β_k f_k, on an even grid.
///
/// ```
/// use stochastic::{Basis, Brownian, Covariance, Gaussian, Scheme, Simulation, Spde};
///
/// let basis = Basis::cosine(8)?;
/// let noise = Covariance::diagonal(&basis, |k| 0.1 / (k * k))?;
/// let spde = Spde::heat(&basis, 0.01).drift(|_t, x| x - x.powi(3)).noise(noise);
/// let simulation = Simulation::new(&spde, &Gaussian::at(&basis.project(|_| 0.5)), 1.0);
///
/// // Two schemes on two grids meet the same noise, so their paths end close together.
/// let brownian = Brownian::new(8, 1.0, 256, 7)?;
/// let fine = simulation.clone().steps(256).paths()?.along(&brownian)?;
/// let coarse = simulation.steps(32).scheme(Scheme::MildEuler).paths()?.along(&brownian)?;
/// assert!((fine[256][0] - coarse[32][0]).abs() < 0.02);
/// # Ok::<(), stochastic::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Brownian {
    /// Δβ over each step of its own grid.
    increments: Vec<f64>,
    modes: usize,
    pub(crate) horizon: f64,
    pub(crate) seed: u64,
}

impl Brownian {
    /// A path of this many modes up to `horizon`. It serves every grid whose steps divide `steps`.
    pub fn new(modes: usize, horizon: f64, steps: usize, seed: u64) -> Result<Self> {
        check_range("the horizon", horizon, horizon > 0.0, "positive")?;
        let numbers = modes as f64 * steps as f64;
        check_range("modes × steps", numbers, (1.0..=1e9).contains(&numbers), "from 1 to 1e9")?;
        let (mut increments, deviation) = (vec![0.0; modes * steps], (horizon / steps as f64).sqrt());
        Stream::new(seed, BROWNIAN, 0, 0).fill_vector(&mut increments);
        increments.iter_mut().for_each(|normal| *normal *= deviation);
        Ok(Self { increments, modes, horizon, seed })
    }

    /// Δβ_k over each step of an even grid with this many steps.
    pub fn increments(&self, steps: usize) -> Result<impl Iterator<Item = Vec<f64>>> {
        let (modes, own) = (self.modes, self.increments.len() / self.modes);
        if !own.is_multiple_of(steps) {
            return Err(Error::Indivisible { steps, own });
        }
        let total = move |span: &[f64]| (0..modes).map(|k| span[k..].iter().step_by(modes).sum()).collect();
        Ok(self.increments.chunks(own / steps * modes).map(total))
    }
}
