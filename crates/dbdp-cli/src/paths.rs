//! Paths as rows of numbers, drawn a block at a time.

use dbdp::hilbert::{LANES, block, tree_sum};
use dbdp::stochastic::Paths;
use rayon::prelude::*;

use crate::failure::{Result, refuse};
use crate::grid::View;
use crate::moments::Moments;
use crate::records::{Encoding, Field, Sink};

/// The most numbers in one path. Each thread holds a block of 64 paths.
const MAX_PATH_LENGTH: usize = 1 << 21;

/// Which paths to draw, and what to keep of them.
pub struct Recording {
    paths: Paths,
    view: View,
    count: usize,
    /// The steps that are kept, rising.
    kept: Vec<usize>,
}

impl Recording {
    /// Keeps every `every`-th step of `count` paths, and the last.
    pub fn new(paths: Paths, view: View, count: usize, every: usize) -> Result<Self> {
        let (steps, mut recording) = (paths.steps(), Self { paths, view, count, kept: Vec::new() });
        let length = (steps.div_ceil(every) + 1).saturating_mul(recording.width());
        if length > MAX_PATH_LENGTH {
            return refuse(format!(
                "a path would have {length} numbers, above the limit of {MAX_PATH_LENGTH}; keep fewer with --every or --grid"
            ));
        }
        recording.kept.extend((0..steps).step_by(every).chain([steps]));
        Ok(recording)
    }

    pub fn times(&self) -> Vec<f64> {
        self.kept.iter().map(|&step| self.paths.time(step)).collect()
    }

    /// What a path has at each time.
    pub fn fields(&self) -> Vec<Field> {
        self.view.state_fields().collect()
    }

    fn width(&self) -> usize {
        self.fields().iter().map(|field| field.width()).sum()
    }

    /// The paths of one block, end to end.
    pub fn block(&self, index: usize) -> Result<Vec<f64>> {
        let (count, width, times) = (LANES.min(self.count - index * LANES), self.width(), self.kept.len());
        let mut rows = Ok(vec![0.0; count * times * width]);
        self.paths.block::<f64>(index, |step, x| {
            let (Ok(time), Ok(all)) = (self.kept.binary_search(&step), &mut rows) else { return };
            let mut states = vec![0.0; count * x.len()];
            block::unpack(x, &mut states);
            match self.view.states(states) {
                Ok(states) => {
                    for (path, state) in all.chunks_mut(times * width).zip(states.chunks(width)) {
                        path[time * width..][..width].copy_from_slice(state);
                    }
                }
                Err(error) => rows = Err(error),
            }
        })?;
        rows
    }

    pub fn moments(&self) -> Result<Moments> {
        let of_block =
            |index| self.block(index).map(|paths| Moments::of(&paths, self.kept.len() * self.width()));
        tree_sum(self.count.div_ceil(LANES), 1, |range| of_block(range.start), |a, b| Ok(a?.merge(b?)))
    }

    /// Writes a row for each path and time: the path's number, the time, and the [`fields`](Self::fields).
    pub fn write(&self, encoding: &Encoding, sink: &mut Sink) -> Result {
        let (times, width) = (self.times(), self.width());
        let encoded = |index: usize| {
            let mut bytes = Vec::new();
            for (path, number) in self.block(index)?.chunks(times.len() * width).zip(index * LANES..) {
                for (row, &t) in path.chunks(width).zip(&times) {
                    encoding.push([number as f64, t].iter().chain(row), &mut bytes);
                }
            }
            Ok(bytes)
        };
        let (blocks, threads) = (self.count.div_ceil(LANES), rayon::current_num_threads());
        for first in (0..blocks).step_by(threads) {
            let round = (first..blocks.min(first + threads)).into_par_iter().map(encoded);
            round.collect::<Result<Vec<_>>>()?.iter().try_for_each(|bytes| sink.write(bytes))?;
        }
        Ok(())
    }
}
