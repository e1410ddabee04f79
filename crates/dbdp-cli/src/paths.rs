//! Paths as rows of numbers, drawn a block at a time.

use dbdp::hilbert::{LANES, Real, Row, block};
use dbdp::{Operator, Team, Trajectories, stochastic};

use crate::failure::{Result, refuse};
use crate::moments::Moments;
use crate::records::{Encoding, Field, Sink};
use crate::view::View;

/// The most numbers in one path. Each thread holds a block of 64 paths.
const MAX_PATH_LENGTH: usize = 1 << 21;

pub enum Paths {
    /// X alone.
    Forward(Box<stochastic::Paths>),
    /// X, Y and Z, with the basis that Z is in.
    Solved(Box<Trajectories>, Operator),
}

/// Which paths to draw, and what to keep of them.
pub struct Recording<'a> {
    paths: Paths,
    view: &'a View,
    count: usize,
    /// The steps that are kept, rising.
    kept: Vec<usize>,
}

impl<'a> Recording<'a> {
    /// Keeps every `every`-th step of `count` paths, and the last.
    pub fn new(paths: Paths, view: &'a View, count: usize, every: usize) -> Result<Self> {
        let steps = match &paths {
            Paths::Forward(paths) => paths.steps(),
            Paths::Solved(paths, _) => paths.steps(),
        };
        let mut recording = Self { paths, view, count, kept: Vec::new() };
        let length = steps.div_ceil(every).saturating_add(1).saturating_mul(recording.width());
        if length > MAX_PATH_LENGTH {
            return refuse(format!(
                "a path would have {length} numbers, above the limit of {MAX_PATH_LENGTH}; keep fewer with --every or --grid"
            ));
        }
        recording.kept.extend((0..steps).step_by(every).chain([steps]));
        Ok(recording)
    }

    pub fn times(&self) -> Vec<f64> {
        let time = |&step: &usize| match &self.paths {
            Paths::Forward(paths) => paths.time(step),
            Paths::Solved(paths, _) => paths.time(step),
        };
        self.kept.iter().map(time).collect()
    }

    /// What a path has at each time.
    pub fn fields(&self) -> Vec<Field> {
        let solved = [Field::Number("y"), Field::Vector("z", self.view.width())];
        self.view
            .state_fields()
            .chain(solved.into_iter().filter(|_| matches!(self.paths, Paths::Solved(..))))
            .collect()
    }

    fn width(&self) -> usize {
        self.fields().iter().map(|field| field.width()).sum()
    }

    /// The number of paths in one block.
    fn count_in(&self, index: usize) -> usize {
        LANES.min(self.count - index * LANES)
    }

    /// Draws one block, and calls `take(path, place, numbers)` for each run of numbers along its paths.
    fn draw(&self, index: usize, mut take: impl FnMut(usize, usize, &[f64])) -> Result {
        let (count, width, mut outcome) = (self.count_in(index), self.width(), Ok(()));
        let mut keep = |step: usize, parts: &dyn Fn() -> Result<Vec<Vec<f64>>>| {
            let Ok(time) = self.kept.binary_search(&step) else { return };
            let mut place = time * width;
            for part in parts().map_err(|failure| outcome = Err(failure)).unwrap_or_default() {
                let size = part.len() / count;
                part.chunks(size).enumerate().for_each(|(path, numbers)| take(path, place, numbers));
                place += size;
            }
        };
        match &self.paths {
            Paths::Forward(paths) => paths.block::<f64>(index, |step, x| {
                keep(step, &|| Ok(vec![self.view.states(lanes(x, count))?]));
            })?,
            Paths::Solved(paths, noise_basis) => paths.block(index, |step, x, y, z| {
                let z = || self.view.directions(noise_basis, lanes(z, count));
                keep(step, &|| Ok(vec![self.view.states(lanes(x, count))?, lanes(&[*y], count), z()?]));
            })?,
        }
        outcome
    }

    pub fn moments(&self) -> Result<Moments> {
        let (team, length) = (Team::current(), self.kept.len() * self.width());
        let share = team.share(self.count.div_ceil(LANES), 1);
        let (sums, _) = team.sum(share.len(), 1, |mut own| {
            let mut sums = vec![0.0; 2 * length];
            own.try_for_each(|index| {
                self.draw(share.start + index, |_, place, numbers| Moments::add(&mut sums, place, numbers))
            })
            .map(|()| sums)
        })?;
        Ok(Moments::new(sums, self.count))
    }

    /// Writes a row for each path and time: the path's number, the time, and the [`fields`](Self::fields).
    pub fn write(&self, encoding: &Encoding, sink: &mut Sink) -> Result {
        let (times, width) = (self.times(), self.width());
        let encoded = |index: usize| {
            let length = times.len() * width;
            let (mut paths, mut bytes) = (vec![0.0; self.count_in(index) * length], Vec::new());
            self.draw(index, |path, place, numbers| {
                paths[path * length + place..][..numbers.len()].copy_from_slice(numbers)
            })?;
            for (path, number) in paths.chunks(length).zip(index * LANES..) {
                for (row, &t) in path.chunks(width).zip(&times) {
                    encoding.push([number as f64, t].iter().chain(row), &mut bytes);
                }
            }
            Ok(bytes)
        };
        Team::current().in_order(self.count.div_ceil(LANES), encoded, |bytes| sink.write(bytes))
    }
}

/// The first `count` vectors of a block, end to end.
fn lanes<T: Real>(rows: &[Row<T>], count: usize) -> Vec<f64> {
    let mut vectors = vec![0.0; count * rows.len()];
    block::unpack(rows, &mut vectors);
    vectors
}
