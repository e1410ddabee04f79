//! Paths as rows of numbers, drawn a group at a time.

use std::io::{self, BufWriter, Read, Seek, Write};

use dbdp::hilbert::{LANES, Real, Row, block};
use dbdp::{Operator, Team, Trajectories, stochastic};

use crate::failure::{Failure, Result, refuse};
use crate::moments::Moments;
use crate::records::{Encoding, Field, Sink};
use crate::view::View;

/// The most numbers of a group of paths that a thread holds. Longer paths are written as they are drawn.
const MOST_HELD: usize = 1 << 23;

/// The most numbers of a path whose means and deviations are kept.
const MAX_MOMENTS: usize = 1 << 25;

/// The bytes that are written at a time.
const PIECE: usize = 1 << 16;

pub enum Paths {
    /// X alone, and whether it is drawn in `f32`.
    Forward(Box<stochastic::Paths>, bool),
    /// X, Y and Z, with the basis that Z is in.
    Solved(Box<Trajectories>, Operator),
}

/// Which paths to draw, and what to keep of them.
pub struct Recording<'a> {
    pub paths: Paths,
    pub view: &'a View,
    pub count: usize,
    /// Each step that is a multiple of this is kept, and the last.
    pub every: usize,
}

impl Recording<'_> {
    fn steps(&self) -> usize {
        match &self.paths {
            Paths::Forward(paths, _) => paths.steps(),
            Paths::Solved(paths, _) => paths.steps(),
        }
    }

    /// The times that are kept.
    pub fn times(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.steps().div_ceil(self.every).saturating_add(1)).map(|kept| self.time(kept))
    }

    fn time(&self, kept: usize) -> f64 {
        let step = (kept * self.every).min(self.steps());
        match &self.paths {
            Paths::Forward(paths, _) => paths.time(step),
            Paths::Solved(paths, _) => paths.time(step),
        }
    }

    /// What a path has at each time. `y` and `z` become `Y` and `Z` if a component has their name.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields: Vec<_> = self.view.states.fields().collect();
        if matches!(self.paths, Paths::Solved(..)) {
            fields.extend(self.view.controls.fields());
            let is_taken = fields.iter().any(|field| ["y", "z"].contains(&field.name()));
            let [y, z] = if is_taken { ["Y", "Z"] } else { ["y", "z"] };
            fields.extend([Field::number(y), self.view.noises.field(z)]);
        }
        fields
    }

    fn width(&self) -> usize {
        self.fields().iter().map(Field::width).sum()
    }

    /// The numbers of one path.
    fn length(&self) -> usize {
        self.times().len().saturating_mul(self.width())
    }

    /// The paths of a full group.
    fn together(&self) -> usize {
        if let Paths::Forward(paths, _) = &self.paths { paths.together() } else { LANES }
    }

    /// The number of paths in one group.
    fn count_in(&self, index: usize) -> usize {
        self.together().min(self.count - index * self.together())
    }

    /// Draws one group, and calls `take(path, kept, row)` with each path's row at each time that is kept.
    fn draw(&self, index: usize, mut take: impl FnMut(usize, usize, &[f64]) -> Result) -> Result {
        let (count, mut outcome, mut row) = (self.count_in(index), Ok(()), Vec::new());
        let is_kept = |step: usize| step.is_multiple_of(self.every) || step == self.steps();
        let mut rows = |step: usize, parts: Vec<Vec<f64>>| {
            (0..count).try_for_each(|path| {
                row.clear();
                parts
                    .iter()
                    .for_each(|part| row.extend(&part[part.len() / count * path..][..part.len() / count]));
                take(path, step.div_ceil(self.every), &row)
            })
        };
        let mut keep = |step: usize, parts: &dyn Fn() -> Result<Vec<Vec<f64>>>| {
            if outcome.is_ok() && is_kept(step) {
                outcome = parts().and_then(|parts| rows(step, parts));
            }
        };
        let states = |x| self.view.states.show(x);
        match &self.paths {
            Paths::Forward(paths, true) => paths.group::<f32>(index, is_kept, |step, x| {
                keep(step, &|| Ok(vec![states(leading(x, count, paths.together()))?]));
            })?,
            Paths::Forward(paths, false) => paths.group::<f64>(index, is_kept, |step, x| {
                keep(step, &|| Ok(vec![states(leading(x, count, paths.together()))?]));
            })?,
            Paths::Solved(paths, noise_basis) => {
                paths.block_with_controls(index, |step, x, y, z, controls| {
                    let controls = || {
                        if controls.is_empty() {
                            Ok(Vec::new())
                        } else {
                            self.view.show_controls(lanes(controls, count))
                        }
                    };
                    let z = || self.view.directions(noise_basis, lanes(z, count));
                    keep(step, &|| {
                        Ok(vec![states(lanes(x, count))?, controls()?, lanes(&[*y], count), z()?])
                    });
                })?
            }
        }
        outcome
    }

    pub fn moments(&self) -> Result<Moments> {
        let (team, length, width) = (Team::current(), self.length(), self.width());
        if length > MAX_MOMENTS {
            return refuse(format!(
                "a path would have {length} numbers, above the limit of {MAX_MOMENTS} for means and deviations; \
                 keep fewer with --every or --grid, or save the paths with --out"
            ));
        }
        let share = team.share(self.count.div_ceil(self.together()), 1);
        let (sums, _) = team.sum(share.len(), 1, |mut own| {
            let mut sums = vec![0.0; 2 * length];
            own.try_for_each(|index| {
                self.draw(share.start + index, |_, kept, row| {
                    Moments::add(&mut sums, kept * width, row);
                    Ok(())
                })
            })
            .map(|()| sums)
        })?;
        Ok(Moments::new(sums, self.count))
    }

    /// Draws one group, and hands over the bytes of each row with the path that it belongs to.
    fn encode(
        &self,
        index: usize,
        encoding: &Encoding,
        mut take: impl FnMut(usize, &[u8]) -> Result,
    ) -> Result {
        let (first, mut bytes) = (index * self.together(), Vec::new());
        self.draw(index, |path, kept, row| {
            bytes.clear();
            encoding.push([(first + path) as f64, self.time(kept)].iter().chain(row), &mut bytes);
            take(path, &bytes)
        })
    }

    /// Writes a row for each path and time: the path's number, the time, and the [`fields`](Self::fields).
    pub fn write(&self, encoding: &Encoding, sink: &mut Sink) -> Result {
        let (team, groups) = (Team::current(), self.count.div_ceil(self.together()));
        if self.length().saturating_mul(self.count_in(0)) > MOST_HELD {
            return (0..groups)
                .filter(|_| team.is_lead())
                .try_for_each(|index| self.stream(index, encoding, sink));
        }
        let encoded = |index: usize| {
            let mut paths = vec![Vec::new(); self.count_in(index)];
            self.encode(index, encoding, |path, bytes| {
                paths[path].extend(bytes);
                Ok(())
            })?;
            Ok(paths.concat())
        };
        team.in_order(groups, encoded, |bytes| sink.write(bytes))
    }

    /// Writes a group as it is drawn. Each path but its first waits in a temporary file until its turn.
    fn stream(&self, index: usize, encoding: &Encoding, sink: &mut Sink) -> Result {
        let failed = |error| Failure::writing("a temporary file beside the output", error);
        let waiting = (1..self.count_in(index)).map(|_| sink.spare_file().map(BufWriter::new));
        let (mut waiting, mut piece) = (waiting.collect::<io::Result<Vec<_>>>().map_err(failed)?, Vec::new());
        self.encode(index, encoding, |path, bytes| match path.checked_sub(1) {
            Some(later) => waiting[later].write_all(bytes).map_err(failed),
            None => {
                piece.extend(bytes);
                if piece.len() < PIECE { Ok(()) } else { sink.write(&std::mem::take(&mut piece)) }
            }
        })?;
        sink.write(&piece)?;
        for mut file in waiting {
            file.rewind().map_err(failed)?;
            piece.resize(PIECE, 0);
            while let count @ 1.. = file.get_mut().read(&mut piece).map_err(failed)? {
                sink.write(&piece[..count])?;
            }
        }
        Ok(())
    }
}

/// The first `count` of `all` vectors that lie end to end.
fn leading<T: Real>(vectors: &[T], count: usize, all: usize) -> Vec<f64> {
    vectors[..vectors.len() / all * count].iter().map(|value| value.wide()).collect()
}

/// The first `count` vectors of a block, end to end.
fn lanes<T: Real>(rows: &[Row<T>], count: usize) -> Vec<f64> {
    let mut vectors = vec![0.0; count * rows.len()];
    block::unpack(rows, &mut vectors);
    vectors
}
