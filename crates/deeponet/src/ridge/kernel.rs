//! The fused kernel: the loss of a [`Ridge`](super::Ridge) and its gradient, block by block.

use hilbert::kernel::View;
use hilbert::{Real, Row, vectorised};

use super::{Pass, Samples};
use crate::scratch::{inner_product, lanes, with_scratch};

impl Pass {
    pub(super) fn inner(&self) -> View<'_, f32> {
        View::new(&self.theta[self.outputs()..], self.width, self.inputs + 1)
    }

    /// Half the squared misses in value and gradient, and then the derivative of that in θ.
    pub(super) fn loss<'a>(&self, blocks: impl Iterator<Item = Samples<'a>>) -> Vec<f64> {
        let (d, w) = (self.inputs + 1, self.width);
        let mut inner = vec![0.0; w * d];
        with_scratch([1 + self.outputs(), w, w, w, w, d], |[sums, softplus, sigmoid, slope, pulled, miss]| {
            sums.fill(Row::ZERO);
            for samples in blocks {
                self.inner().apply(samples.inputs, softplus);
                let value = vectorised!(self.activate(softplus, sigmoid, slope));
                self.inner().t().apply(slope, miss);
                let value_miss = vectorised!(self.compare(&samples, value, miss, sums));
                self.inner().apply(miss, pulled);
                vectorised!(self.through_units(&value_miss, softplus, sigmoid, pulled, sums));
                View::of(slope).add_times(View::of(miss).t(), &mut inner);
                View::of(pulled).add_times(View::of(samples.inputs).t(), &mut inner);
            }
            let mut totals = Vec::with_capacity(sums.len() + inner.len());
            vectorised!(for row in sums.iter() {
                totals.push(row.total().wide());
            });
            totals.extend(inner.iter().map(|sum| sum.wide()));
            totals
        })
    }

    /// Turns pre-activations into softplus, sigmoid and a × sigmoid, and returns c + Σ a softplus.
    #[inline(always)]
    pub(super) fn activate(&self, softplus: &mut [Row], sigmoid: &mut [Row], slope: &mut [Row]) -> Row {
        let mut value = Row::splat(self.theta[0]);
        for (((s, sigma), slope), &a) in
            softplus.iter_mut().zip(sigmoid).zip(slope).zip(&self.theta[1 + 2 * self.inputs..])
        {
            lanes!(i =>
                [s[i], sigma[i]] = s[i].softplus_and_sigmoid();
                slope[i] = a * sigma[i];
                value[i] = a.mul_add(s[i], value[i]);
            );
        }
        value
    }

    /// Takes the units' share of the gradient in `miss`, and leaves there the loss's derivative in
    /// that gradient. Adds to the sums for the loss, c, l and q, and returns the miss in the value.
    #[inline(always)]
    fn compare(&self, samples: &Samples, mut value: Row, miss: &mut [Row], sums: &mut [Row]) -> Row {
        let (d, coordinates) = (self.inputs, self.inputs - self.derived);
        let (linear, square) = (&self.theta[1..=d], &self.theta[1 + d..]);
        for (((miss, g), &l), &q) in miss.iter_mut().zip(samples.inputs).zip(linear).zip(square) {
            lanes!(i =>
                let half = q.mul_add(g[i], l);
                value[i] = half.mul_add(g[i], value[i]);
                miss[i] += q.mul_add(g[i], half);
            );
        }
        let value_miss = Row::from_fn(|i| value[i] - samples.value[i]);
        let mut loss = Row::from_fn(|i| value_miss[i] * value_miss[i]);
        miss[d] = Row::ZERO;
        let (derived, direct) = miss[..d].split_at_mut(self.derived);
        for (&slope, tangent) in derived.iter().zip(samples.tangents.chunks(coordinates)) {
            for (miss, tangent) in direct.iter_mut().zip(tangent) {
                lanes!(i => miss[i] = slope[i].mul_add(tangent[i], miss[i]););
            }
        }
        for (miss, label) in direct.iter_mut().zip(samples.gradient) {
            lanes!(i =>
                miss[i] -= label[i];
                loss[i] = miss[i].mul_add(miss[i], loss[i]);
            );
        }
        for (slope, tangent) in derived.iter_mut().zip(samples.tangents.chunks(coordinates)) {
            *slope = inner_product(direct, tangent);
        }

        sums[0] = Row::from_fn(|i| sums[0][i] + 0.5 * loss[i]);
        sums[1] = Row::from_fn(|i| sums[1][i] + value_miss[i]);
        let (by_linear, by_square) = sums[2..].split_at_mut(d);
        for (((by_l, by_q), miss), g) in by_linear.iter_mut().zip(by_square).zip(&*miss).zip(samples.inputs) {
            lanes!(i =>
                let share = value_miss[i].mul_add(g[i], miss[i]);
                by_l[i] += share;
                by_q[i] = (share + miss[i]).mul_add(g[i], by_q[i]);
            );
        }
        value_miss
    }

    /// Adds to the sums for a, and turns W × miss into the derivative in the pre-activations.
    #[inline(always)]
    fn through_units(
        &self,
        value_miss: &Row,
        softplus: &[Row],
        sigmoid: &[Row],
        pulled: &mut [Row],
        sums: &mut [Row],
    ) {
        let first = 1 + 2 * self.inputs;
        for ((((by_a, pulled), s), sigma), &a) in
            sums[1 + first..].iter_mut().zip(pulled).zip(softplus).zip(sigmoid).zip(&self.theta[first..])
        {
            lanes!(i =>
                by_a[i] += sigma[i].mul_add(pulled[i], value_miss[i] * s[i]);
                pulled[i] = a * sigma[i] * (1.0 - sigma[i]).mul_add(pulled[i], value_miss[i]);
            );
        }
    }
}
