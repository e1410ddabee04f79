//! Means over blocks of paths, and paths on nested time grids that share their noise.

use anyhow::Result;
use hilbert::{Block, LANES, Row, add_lists, block};
use stochastic::{Scheme, Spde, Stepper, Stream};

/// The mean of the list that `measure` makes from each block's stream.
pub fn mean(
    blocks: usize,
    seed: u64,
    mut measure: impl FnMut(&mut Stream) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let mut on_block = |block| measure(&mut Stream::new(seed, 0, 0, block));
    let sums = (1..blocks)
        .try_fold(on_block(0)?, |sums, block| on_block(block).map(|list| add_lists(sums, list)))?;
    Ok(sums.iter().map(|sum| sum / blocks as f64).collect())
}

/// ‖x − y‖² in each lane, where the shorter vector is padded with zeros.
pub fn squared_distances(x: &[Row], y: &[Row]) -> Row {
    (0..x.len().max(y.len())).fold(Row::ZERO, |sum, k| {
        let [x, y] = [x, y].map(|block| block.get(k).unwrap_or(&Row::ZERO));
        Row::from_fn(|i| sum[i] + (x[i] - y[i]).powi(2))
    })
}

pub fn lane_mean(row: Row) -> f64 {
    f64::from(row.total()) / LANES as f64
}

/// The mean of ‖x − y‖² over a block. With an empty `y` it is that of ‖x‖².
pub fn mean_square(x: &[Row], y: &[Row]) -> f64 {
    lane_mean(squared_distances(x, y))
}

/// A scheme on an even grid of [0, 1].
pub struct Walk {
    stepper: Stepper,
    steps: usize,
    noise_modes: usize,
    scratch: Block,
}

impl Walk {
    pub fn new(spde: &Spde, scheme: Scheme, steps: usize) -> Result<Self> {
        let model = spde.model(1.0)?;
        let stepper = Stepper::new(&model, scheme, 1.0 / steps as f64)?;
        Ok(Self { stepper, steps, noise_modes: model.noise_modes(), scratch: Block::new() })
    }

    /// The state after each step. `fine` holds the standardised increments of β on this grid or on a
    /// finer one, and `stream` gives whatever other normal numbers the scheme needs.
    pub fn path(&mut self, start: &[f64], fine: &[Block], stream: &mut Stream) -> Result<Vec<Block>> {
        let (mut x, mut normals) = (block::repeated(start), block::zeros(self.stepper.normals()));
        let steps = fine.chunks(fine.len() / self.steps).enumerate().map(|(step, fine)| {
            let (shared, own) = normals.split_at_mut(self.noise_modes);
            let weight = (fine.len() as f32).sqrt().recip();
            for (k, row) in shared.iter_mut().enumerate() {
                *row = fine.iter().fold(Row::ZERO, |sum, xi| Row::from_fn(|i| sum[i] + weight * xi[k][i]));
            }
            stream.fill(own);
            self.stepper.advance(step as f64 / self.steps as f64, &mut x, &normals, &mut self.scratch)?;
            Ok(x.clone())
        });
        steps.collect()
    }

    /// The last state of [`path`](Self::path).
    pub fn end(&mut self, start: &[f64], fine: &[Block], stream: &mut Stream) -> Result<Block> {
        Ok(self.path(start, fine, stream)?.swap_remove(self.steps - 1))
    }
}

/// Standardised increments of `modes` Brownian motions over `steps` steps.
pub fn increments(steps: usize, modes: usize, stream: &mut Stream) -> Vec<Block> {
    (0..steps).map(|_| stream.normals(modes)).collect()
}
