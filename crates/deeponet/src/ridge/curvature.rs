//! The Gauss-Newton curvature of the loss, from a sketch with one row for each sample.
//!
//! A sample's row is the derivative in θ of the value plus the slope along a direction of signs.
//! Over the lanes of a block those directions are orthogonal, so the rows' Gram matrix is the
//! curvature on average.

use hilbert::dense::add_gram;
use hilbert::{Row, vectorised};

use super::{Pass, Samples, Sketch};
use crate::scratch::{inner_product, with_scratch};

impl Pass {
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
