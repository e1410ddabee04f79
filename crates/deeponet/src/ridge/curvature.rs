//! The Gauss-Newton curvature of the loss, from a sketch with one row for each sample.
//!
//! A sample's row is the derivative in θ of the value plus the slope along a direction of signs.
//! Over the lanes of a block those directions are orthogonal, so the rows' Gram matrix is the
//! curvature on average.

use hilbert::dense::add_gram;
use hilbert::{Block, LANES, Real, Row, vectorised};

use super::kernel::{Pass, Samples, inner_product, with_scratch};

/// What a pass for the curvature sums.
#[derive(Clone, Debug)]
pub struct Sketch {
    /// How many of the blocks it reads. Any will do.
    pub blocks: usize,
    /// The inputs whose weights get a full Gram matrix. The last is the row of ones.
    pub leading: Vec<usize>,
    /// The direction of each lane, in the coordinates.
    pub direction: Block,
}

impl Sketch {
    /// `ranking` lists all coordinates from the most important, and the first `count` lead.
    pub(super) fn new(derived: usize, ranking: &[usize], count: usize, blocks: usize) -> Self {
        let mut direction = vec![Row::ZERO; ranking.len()];
        for (rank, &k) in ranking.iter().enumerate() {
            // Rows of a Hadamard matrix. Those that are used again get signs that do not line up.
            let (row, flips) = (
                if rank < LANES - 1 { rank + 1 } else { 32 + rank % 32 },
                (rank as u32).wrapping_mul(0x9e37_79b9).count_ones(),
            );
            direction[k] =
                Row::from_fn(|i| if ((i & row).count_ones() + flips) % 2 == 0 { 1.0 } else { -1.0 });
        }
        let leading = (0..derived)
            .chain(ranking[..count].iter().map(|k| derived + k))
            .chain([derived + ranking.len()])
            .collect();
        Self { blocks, leading, direction }
    }
}

impl Pass {
    /// The sizes of the three sums of a pass for the curvature: the rows of two Gram matrices, and
    /// the length of a list.
    ///
    /// The first matrix is of the sketch, in the order of [`leading_parameters`](Self::leading_parameters).
    /// The second is shared by the weights (l, w) of each other input: it is the Gram matrix of
    /// (1, aσ) plus that of (1, aσ + aσ′ w·τ), for the direction τ. The list is Σ g².
    pub fn curvature_sizes(&self, sketch: &Sketch) -> [usize; 3] {
        [(2 + self.width) * sketch.leading.len() - 1 + self.width, 1 + self.width, self.inputs]
    }

    /// The result of a pass for the curvature, from its three sums end to end: of each column-major
    /// matrix only the lower triangle, which halves what threads and ranks must add.
    pub fn triangles(&self, sketch: &Sketch, sums: &[impl Real]) -> Vec<f64> {
        let [size, shared, _] = self.curvature_sizes(sketch);
        let (gram, rest) = sums.split_at(size * size);
        let (shared_gram, squares) = rest.split_at(shared * shared);
        let columns = gram.chunks(size).enumerate().chain(shared_gram.chunks(shared).enumerate());
        let mut kept = Vec::with_capacity((sums.len() + size + shared + squares.len()) / 2);
        for part in columns.map(|(j, column)| &column[j..]).chain([squares]) {
            kept.extend(part.iter().map(|sum| sum.wide()));
        }
        kept
    }

    /// The places in θ of l, q and w for each leading input, and then of c, b and a.
    pub fn leading_parameters(&self, sketch: &Sketch) -> Vec<usize> {
        let (d, first) = (self.inputs, self.outputs());
        let of_input = |&k: &usize| {
            (if k < d { vec![1 + k, 1 + d + k] } else { vec![0] })
                .into_iter()
                .chain((0..self.width).map(move |j| first + j * (d + 1) + k))
        };
        sketch.leading.iter().flat_map(of_input).chain(1 + 2 * d..first).collect()
    }

    /// The multiply-adds of this pass, if there are this many samples in all.
    pub fn cost(&self, samples: usize) -> f64 {
        let plain = (5 * self.width + 40) * (self.inputs + 10);
        match &self.sketch {
            Some(sketch) => {
                let size = self.curvature_sizes(sketch)[0];
                (sketch.blocks * LANES * (plain + size * size)) as f64 + (size as f64).powi(3)
            }
            None => samples as f64 * plain as f64,
        }
    }

    pub(super) fn curvature<'a>(
        &self,
        sketch: &Sketch,
        blocks: impl Iterator<Item = Samples<'a>>,
    ) -> Vec<f64> {
        let ([size, shared, d], w) = (self.curvature_sizes(sketch), self.width);
        let mut sums = vec![0.0; size * size + shared * shared + d];
        let (gram, rest) = sums.split_at_mut(size * size);
        let (shared_gram, squares) = rest.split_at_mut(shared * shared);
        with_scratch([size, w, shared, shared, d + 1], |[rows, sigmoid, slope, moved, tau]| {
            (slope[0], moved[0], tau[d]) = (Row::splat(1.0), Row::splat(1.0), Row::ZERO);
            tau[self.derived..d].copy_from_slice(&sketch.direction);
            for Samples { inputs: g, tangents, .. } in blocks {
                let (by_inputs, by_outer) = rows.split_at_mut(size - w);
                vectorised!(for (tau, tangent) in
                    tau[..self.derived].iter_mut().zip(tangents.chunks(d - self.derived))
                {
                    *tau = inner_product(tangent, &sketch.direction);
                });
                self.inner().apply(g, by_outer);
                self.inner().apply(tau, &mut moved[1..]);
                vectorised!({
                    self.activate(by_outer, sigmoid, &mut slope[1..]);
                    for (((by_a, sigma), slope), moved) in
                        by_outer.iter_mut().zip(&*sigmoid).zip(&slope[1..]).zip(&mut moved[1..])
                    {
                        *by_a = Row::from_fn(|i| by_a[i] + sigma[i] * moved[i]);
                        *moved = Row::from_fn(|i| slope[i] * (1.0 + (1.0 - sigma[i]) * moved[i]));
                    }
                    for (rows, &k) in by_inputs.chunks_mut(2 + w).zip(&sketch.leading) {
                        let (g, tau, skips) = (g[k], tau[k], rows.len() - w);
                        (rows[0], rows[1]) =
                            (Row::from_fn(|i| g[i] + tau[i]), Row::from_fn(|i| g[i] * (g[i] + 2.0 * tau[i])));
                        for ((row, slope), moved) in
                            rows[skips..].iter_mut().zip(&slope[1..]).zip(&moved[1..])
                        {
                            *row = Row::from_fn(|i| slope[i] * tau[i] + moved[i] * g[i]);
                        }
                    }
                    squares.iter_mut().zip(g).for_each(|(sum, g)| *sum += g.dot(g));
                });
                add_gram(rows, gram);
                add_gram(slope, shared_gram);
                add_gram(moved, shared_gram);
            }
        });
        self.triangles(sketch, &sums)
    }
}
