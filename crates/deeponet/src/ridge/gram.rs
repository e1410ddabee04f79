//! The curvature of the loss, which preconditions the fit.
//!
//! In c, l, q and a the network is linear, and the curvature is an exact Gram matrix. In the units
//! it is a Kronecker product with the identity, which holds on average for whitened inputs.

use hilbert::kernel::View;
use hilbert::nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use hilbert::{Real, Row, vectorised};

use super::kernel::{Pass, Samples, inner_product, with_scratch};

impl Pass {
    /// The shapes of the matrices that a pass for the curvature sums, each stored row by row.
    ///
    /// With Φ = (1, g, g², softplus) they are ΦΦᵀ, σ(g, 1)ᵀ, σσᵀ, σ′σ′ᵀ and, for each derived input
    /// r in turn, (1, 2g_r, σ) times the derivative of Φ along (½ T T_r, T_r), for the tangents T.
    pub fn curvature_shapes(&self) -> [[usize; 2]; 5] {
        let (b, w) = (self.outputs(), self.width);
        [[b, b], [w, self.inputs + 1], [w, w], [w, w], [self.derived * (2 + w), b]]
    }

    pub(super) fn curvature<'a>(&self, blocks: impl Iterator<Item = Samples<'a>>) -> Vec<f64> {
        let (d, w, b) = (self.inputs, self.width, self.outputs());
        let mut sums = self.curvature_shapes().map(|[rows, columns]| vec![0.0; rows * columns]);
        let [values, with_inputs, slopes, bends, crossed] = &mut sums;
        let add =
            |left: &[Row], right: &[Row], sum: &mut [f32]| View::of(left).add_times(View::of(right).t(), sum);
        with_scratch([b, 2 + w, w, d + 1], |[basis, along_input, bend, direction]| {
            for Samples { inputs: g, tangents, .. } in blocks {
                let (skips, units) = basis.split_at_mut(1 + 2 * d);
                let sigmoid = &mut along_input[2..];
                self.inner().apply(g, units);
                vectorised!({
                    self.activate(units, sigmoid, bend);
                    bend.iter_mut()
                        .zip(&*sigmoid)
                        .for_each(|(bend, sigma)| *bend = Row::from_fn(|i| sigma[i] * (1.0 - sigma[i])));
                    fill_skips(1.0, &g[..d], &g[..d], 1.0, skips);
                });
                add(basis, basis, values);
                add(sigmoid, g, with_inputs);
                add(sigmoid, sigmoid, slopes);
                add(bend, bend, bends);

                let tangents = tangents.chunks(d - self.derived).take(self.derived);
                for ((r, tangent), sum) in tangents.clone().enumerate().zip(crossed.chunks_mut((2 + w) * b)) {
                    let (skips, units) = basis.split_at_mut(1 + 2 * d);
                    vectorised!(for (row, other) in direction.iter_mut().zip(tangents.clone()) {
                        let product = inner_product(tangent, other);
                        *row = Row::from_fn(|i| 0.5 * product[i]);
                    });
                    direction[self.derived..d].copy_from_slice(tangent);
                    direction[d] = Row::ZERO;
                    self.inner().apply(direction, units);
                    vectorised!({
                        units
                            .iter_mut()
                            .zip(&along_input[2..])
                            .for_each(|(unit, sigma)| *unit = Row::from_fn(|i| unit[i] * sigma[i]));
                        fill_skips(0.0, &direction[..d], g, 2.0, skips);
                    });
                    (along_input[0], along_input[1]) = (Row::splat(1.0), Row::from_fn(|i| 2.0 * g[r][i]));
                    add(along_input, basis, sum);
                }
            }
        });
        sums.concat().into_iter().map(Real::wide).collect()
    }
}

/// Sets `skips` to (first, v, factor × v × g).
#[inline(always)]
fn fill_skips(first: f32, v: &[Row], g: &[Row], factor: f32, skips: &mut [Row]) {
    skips[0] = Row::splat(first);
    skips[1..=v.len()].copy_from_slice(v);
    for ((row, v), g) in skips[1 + v.len()..].iter_mut().zip(v).zip(g) {
        *row = Row::from_fn(|i| factor * v[i] * g[i]);
    }
}

/// Factors of the curvature in the outputs and in the units.
pub(super) struct Preconditioner {
    outputs: Cholesky<f64, Dyn>,
    units: DMatrix<f64>,
}

impl Preconditioner {
    /// From the means of a pass for the curvature, and the weight `decay` of each output.
    pub fn new(pass: &Pass, means: &[f64], decay: &[f64]) -> Option<Self> {
        let (d, w, first_unit) = (pass.inputs, pass.width, 1 + 2 * pass.inputs);
        let mut rest = means;
        let [mut gram, with_inputs, slopes, bends, crossed] =
            pass.curvature_shapes().map(|[rows, columns]| {
                DMatrix::from_row_slice(rows, columns, rest.split_off(..rows * columns).unwrap_or_default())
            });
        let inner = DMatrix::from_fn(w, d + 1, |j, k| pass.theta[pass.outputs() + j * (d + 1) + k].wide());
        let (direct, all) = (inner.columns(pass.derived, d - pass.derived), inner.columns(0, d));

        // Half of the gradients' Gram matrix, which is then added to its transpose.
        let mut half = DMatrix::zeros(gram.nrows(), gram.ncols());
        half.view_mut((first_unit, first_unit), (w, w))
            .copy_from(&(slopes.component_mul(&(direct * direct.transpose())) / 2.0));
        for k in pass.derived..d {
            let (l, q) = (1 + k, 1 + d + k);
            (half[(l, l)], half[(l, q)], half[(q, q)]) = (0.5, 2.0 * gram[(0, l)], 2.0 * gram[(0, q)]);
            for j in 0..w {
                half[(first_unit + j, l)] = inner[(j, k)] * with_inputs[(j, d)];
                half[(first_unit + j, q)] = 2.0 * inner[(j, k)] * with_inputs[(j, k)];
            }
        }
        for r in 0..pass.derived {
            let rows = [(1 + r, 1.0), (1 + d + r, 1.0)]
                .into_iter()
                .chain((0..w).map(|j| (first_unit + j, inner[(j, r)])));
            for (i, (row, factor)) in rows.enumerate() {
                half.row_mut(row).zip_apply(&crossed.row(r * (2 + w) + i), |sum, term| *sum += factor * term);
            }
        }
        gram += &half + half.transpose();
        // The sums were made in f32, so directions flatter than this are not known.
        let outputs = [1e-6, 1e-4, 1e-2].iter().find_map(|damping| {
            let mut damped = gram.clone();
            decay
                .iter()
                .enumerate()
                .for_each(|(i, decay)| damped[(i, i)] += damping * (gram[(i, i)] + 1e-3) + decay);
            damped.cholesky()
        })?;

        let a = DVector::from_fn(w, |j, _| pass.theta[first_unit + j].wide());
        let units = (2.0 * slopes + bends.component_mul(&(all * all.transpose())))
            .component_mul(&(&a * a.transpose()));
        let damping = crate::ridge::fit::knob("UD", 1e-3) * units.diagonal().mean() + 1e-9;
        Some(Self { outputs, units: (units + DMatrix::identity(w, w) * damping).cholesky()?.inverse() })
    }

    /// Multiplies by the inverse curvature, with the units' part scaled by `units`.
    pub fn apply(&self, v: &DVector<f64>, units: f64) -> DVector<f64> {
        let (b, w) = (self.outputs.l_dirty().nrows(), self.units.nrows());
        let inner =
            DMatrix::from_column_slice((v.len() - b) / w, w, &v.as_slice()[b..]) * &self.units * units;
        DVector::from_iterator(v.len(), self.outputs.solve(&v.rows(0, b)).iter().chain(inner.iter()).copied())
    }
}
