//! What a fit asks of the samples: the loss with its gradient, or the curvature.

use std::ops::Range;
use std::slice::{from_mut, from_ref};

use hilbert::dense::add_gram;
use hilbert::{Block, LANES, Real, Row, block, vectorised};

use super::kernel::Layer;
use super::{FieldNet, Scaled};
use crate::scratch::{inner_product, lanes, with_scratch};

/// The multiply-adds that one unit at one point costs in a pass, and what each input adds to that.
const COST_OF_UNIT: [usize; 2] = [48, 12];

/// One block of samples, as [`Scaled::samples`] gives them.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// Each channel at all points in turn.
    pub channels: &'a [Row],
    /// The functional's value.
    pub value: &'a Row,
    /// Its gradient in the coefficients.
    pub gradient: &'a [Row],
}

/// What a pass for the curvature reads. Each sample gives a row for its value, and one for its slope
/// over each stretch of the points. Far points hardly act on each other, so few samples give many rows.
#[derive(Clone, Debug)]
pub(super) struct Sketch {
    pub blocks: usize,
    pub stretches: usize,
    /// How random signs in the coefficients move the channels.
    pub direction: Block,
}

/// One pass over the samples, which a fit asks for. The sums of its parts add up.
///
/// θ is the head's constant, the other parameters of the local network, and the other ones of the head.
#[derive(Clone, Debug)]
pub struct Pass<'a> {
    scaled: &'a Scaled,
    local: Layer<'a>,
    head: Layer<'a>,
    /// The mean derivative of the reduction in each local parameter, which the local constant takes back.
    drift: &'a [f64],
    sketch: Option<&'a Sketch>,
    cost: usize,
}

/// The network on one block.
struct Reading {
    reduction: Row,
    value: Row,
    /// The head's first two derivatives.
    slope: Row,
    bend: Row,
}

fn product(a: &Row, b: &Row) -> Row {
    Row::from_fn(|i| a[i] * b[i])
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        scaled: &'a Scaled,
        net: &FieldNet,
        drift: &'a [f64],
        sketch: Option<&'a Sketch>,
    ) -> Self {
        let FieldNet { local, head } = net;
        let of_point = (local.width() + 1) * (COST_OF_UNIT[0] + COST_OF_UNIT[1] * local.inputs.len());
        Self {
            scaled,
            local: Layer::new(local, &scaled.given, &scaled.weights),
            head: Layer::new(head, &[], &[1.0]),
            drift,
            sketch,
            cost: of_point * scaled.weights.len(),
        }
    }

    /// The length of θ.
    pub(super) fn size(&self) -> usize {
        self.local.parameters() + self.head.parameters() - 1
    }

    /// How many of the blocks it reads, if not all. Any will do.
    pub fn blocks(&self) -> Option<usize> {
        self.sketch.map(|sketch| sketch.blocks)
    }

    /// The multiply-adds of this pass, if there are this many samples in all.
    pub fn cost(&self, samples: usize) -> f64 {
        match self.sketch {
            Some(Sketch { blocks, stretches, .. }) => {
                (blocks * LANES * (2 * self.cost + (stretches + 1) * self.size().pow(2)) + self.size().pow(3))
                    as f64
            }
            None => (samples * (self.cost + self.scaled.push.cost() + self.scaled.pull.cost())) as f64,
        }
    }

    /// It sets `gradient` to that of the reduction in the channels.
    fn read(&self, channels: &[Row], gradient: &mut [Row]) -> Reading {
        let (reduction, mut slope) = (self.local.sum(channels, gradient), Row::ZERO);
        let value = self.head.sum(from_ref(&reduction), from_mut(&mut slope));
        Reading { value, slope, bend: self.head.bend(&reduction), reduction }
    }

    /// The reduction of each sample, and its mean derivative in each local parameter.
    pub(super) fn survey(&self, channels: &[Row]) -> (Row, Vec<f64>) {
        let (mut gradient, mut rows) = (block::zeros(channels.len()), block::zeros(self.local.parameters()));
        self.local.derive(channels, (Row::splat(1.0), &gradient), 0..self.local.points(), &mut rows);
        let drift = rows.iter().map(|row| row.total().wide() / LANES as f64).collect();
        (self.local.sum(channels, &mut gradient), drift)
    }

    /// Sets the local `rows` to the derivative of α × the reduction + its slope along the tangent.
    fn derive_local(
        &self,
        channels: &[Row],
        (alpha, tangent): (Row, &[Row]),
        points: Range<usize>,
        rows: &mut [Row],
    ) {
        self.local.derive(channels, (alpha, tangent), points, rows);
        vectorised!(for (row, &drift) in rows.iter_mut().zip(self.drift) {
            lanes!(i => row[i] -= drift as f32 * alpha[i];);
        });
    }

    /// Sets the head's `rows` to the derivative of α × the value + its slope, where the reduction `moves`.
    fn derive_head(&self, reading: &Reading, alpha: Row, moves: &Row, rows: &mut [Row]) {
        let last = self.local.parameters() - 1;
        let kept = rows[last];
        self.head.derive(from_ref(&reading.reduction), (alpha, from_ref(moves)), 0..1, &mut rows[last..]);
        rows[0] = std::mem::replace(&mut rows[last], kept);
    }

    /// The sums over these blocks. Unless it is a pass for the curvature, they are half the squared
    /// misses in value and gradient, and then the derivative of that in θ.
    pub fn on<'b>(&self, blocks: impl Iterator<Item = Samples<'b>>) -> Vec<f64> {
        match self.sketch {
            Some(sketch) => self.curvature(sketch, blocks),
            None => self.loss(blocks),
        }
    }

    fn loss<'b>(&self, blocks: impl Iterator<Item = Samples<'b>>) -> Vec<f64> {
        let (Scaled { push, pull, .. }, own) = (self.scaled, self.local.parameters());
        let (mut sums, [fields], [n]) =
            (vec![0.0; 1 + self.size()], pull.input_widths(), push.input_widths());
        let sizes = [fields, n, self.size(), push.scratch_rows().max(pull.scratch_rows())];
        with_scratch(sizes, |[slopes, miss, rows, scratch]| {
            for Samples { channels, value, gradient } in blocks {
                let reading = self.read(channels, slopes);
                let [slopes] = pull.run_in([slopes], scratch);
                let value_miss = Row::from_fn(|i| reading.value[i] - value[i]);
                let moves = vectorised!({
                    for ((miss, slope), label) in miss.iter_mut().zip(slopes).zip(gradient) {
                        *miss = Row::from_fn(|i| reading.slope[i] * slope[i] - label[i]);
                    }
                    sums[0] += (value_miss.dot(&value_miss) + inner_product(miss, miss).total()).wide() / 2.0;
                    let moves = inner_product(miss, slopes);
                    miss.iter_mut().for_each(|miss| *miss = product(miss, &reading.slope));
                    moves
                });
                let alpha = Row::from_fn(|i| value_miss[i] * reading.slope[i] + reading.bend[i] * moves[i]);
                let [tangent] = push.run_in([miss], scratch);
                self.derive_local(channels, (alpha, tangent), 0..self.local.points(), &mut rows[..own]);
                self.derive_head(&reading, value_miss, &moves, rows);
                vectorised!(
                    sums[1..].iter_mut().zip(&*rows).for_each(|(sum, row)| *sum += row.total().wide())
                );
            }
        });
        sums
    }

    /// The Gram matrix of the sketch, of which only the lower triangle is set.
    fn curvature<'b>(&self, sketch: &Sketch, blocks: impl Iterator<Item = Samples<'b>>) -> Vec<f64> {
        let (own, points, fields) = (self.local.parameters(), self.local.points(), sketch.direction.len());
        let mut gram = vec![0.0; self.size().pow(2)];
        with_scratch([fields, own, self.size()], |[slopes, of_reduction, rows]| {
            for Samples { channels, .. } in blocks {
                slopes.fill(Row::ZERO);
                self.derive_local(channels, (Row::splat(1.0), slopes), 0..points, of_reduction);
                let reading = self.read(channels, slopes);
                rows.iter_mut().zip(&*of_reduction).for_each(|(row, of)| *row = product(of, &reading.slope));
                self.derive_head(&reading, Row::splat(1.0), &Row::ZERO, rows);
                add_gram(rows, &mut gram);
                for stretch in 0..sketch.stretches {
                    let range =
                        stretch * points / sketch.stretches..(stretch + 1) * points / sketch.stretches;
                    self.local.derive(
                        channels,
                        (Row::ZERO, &sketch.direction),
                        range.clone(),
                        &mut rows[..own],
                    );
                    let mut moves = Row::<f32>::ZERO;
                    vectorised!({
                        for (slopes, direction) in slopes.chunks(points).zip(sketch.direction.chunks(points))
                        {
                            let part = inner_product(&slopes[range.clone()], &direction[range.clone()]);
                            lanes!(i => moves[i] += part[i];);
                        }
                        for (row, of) in rows.iter_mut().zip(&*of_reduction) {
                            lanes!(i => row[i] = reading.slope[i] * row[i] + reading.bend[i] * moves[i] * of[i];);
                        }
                    });
                    self.derive_head(&reading, Row::ZERO, &moves, rows);
                    add_gram(rows, &mut gram);
                }
            }
        });
        gram.into_iter().map(f64::from).collect()
    }
}
