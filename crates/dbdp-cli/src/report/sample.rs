//! The one block of paths that the report's pictures are drawn from.

use dbdp::Solution;
use dbdp::hilbert::{Family, LANES, block};

use crate::failure::Result;
use crate::view::View;

/// The paths that are shown.
pub const SHOWN: usize = 3;

const POINTS: usize = 65;

pub struct Sample {
    pub times: Vec<f64>,
    /// Where functions are sampled. The Euclidean basis has coordinates instead.
    pub points: Option<Vec<f64>>,
    pub paths: [Path; SHOWN],
    /// At each time, the mean and the standard deviation of each coefficient over the whole block.
    pub law: Vec<Vec<(f64, f64)>>,
}

/// x and z have one row of values for each time.
#[derive(Default)]
pub struct Path {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub z: Vec<f64>,
}

impl Sample {
    pub fn draw(solution: &Solution, is_controlled: bool) -> Result<Self> {
        // A rough solution is quick to find, and its report should be as quick.
        let (spde, steps) = (&solution.problem().spde, 4 * (solution.sizes().steps / 2).clamp(3, 16));
        let (trajectories, modes) = (solution.trajectories(steps, 0, is_controlled)?, spde.basis.modes());
        let (mut paths, mut law) = (<[Path; SHOWN]>::default(), Vec::new());
        trajectories.block(0, |_, x, y, z| {
            for (lane, path) in paths.iter_mut().enumerate() {
                path.x.extend(block::lane(&x[..modes], lane));
                path.y.push(y[lane].into());
                path.z.extend(block::lane(z, lane));
            }
            law.push(x.iter().map(|row| mean_and_deviation(&row.map(f64::from))).collect());
        })?;
        let view = View::new(spde, (spde.basis.family() != Family::Euclidean).then_some(POINTS))?;
        let noise_basis = solution.noise_basis()?;
        for Path { x, z, .. } in &mut paths {
            (*x, *z) = (view.states(std::mem::take(x))?, view.directions(&noise_basis, std::mem::take(z))?);
        }
        let points = view.points().map(<[f64]>::to_vec);
        Ok(Self { times: (0..=steps).map(|step| trajectories.time(step)).collect(), points, paths, law })
    }

    /// The steps at the start, in the middle and near the end.
    pub fn marked_steps(&self) -> [usize; 3] {
        [0, 2, 3].map(|quarters| quarters * (self.times.len() - 1) / 4)
    }
}

fn mean_and_deviation(values: &[f64; LANES]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / LANES as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / LANES as f64).sqrt())
}
