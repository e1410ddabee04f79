//! The fused kernels: a ridge network at each of many points, and its derivatives in θ for each sample.

use std::ops::Range;

use hilbert::{Real, Row, vectorised};

use crate::ridge::Ridge;
use crate::scratch::lanes;

/// A ridge network whose inputs are centred, and the points that it is summed over.
#[derive(Clone, Debug)]
pub(super) struct Layer<'a> {
    /// In the order of [`Ridge::parameters`].
    theta: Vec<f32>,
    width: usize,
    inputs: usize,
    /// The first inputs, which differ between samples. Each has a row for every point.
    channels: usize,
    /// The others, at all points in turn.
    given: &'a [f32],
    weights: &'a [f32],
}

impl<'a> Layer<'a> {
    pub fn new(ridge: &Ridge, given: &'a [f32], weights: &'a [f32]) -> Self {
        let (theta, inputs) = (ridge.parameters().iter().map(|&p| p as f32).collect(), ridge.inputs.len());
        Self {
            theta,
            width: ridge.width(),
            inputs,
            channels: inputs - given.len() / weights.len(),
            given,
            weights,
        }
    }

    pub fn parameters(&self) -> usize {
        self.theta.len()
    }

    pub fn points(&self) -> usize {
        self.weights.len()
    }

    /// The place in θ of the first a.
    fn first_outer(&self) -> usize {
        1 + 2 * self.inputs
    }

    /// Each unit's a, and its weights followed by its bias.
    #[inline(always)]
    pub fn units(&self) -> impl Iterator<Item = (f32, &[f32])> {
        let (outer, inner) = self.theta[self.first_outer()..].split_at(self.width);
        outer.iter().copied().zip(inner.chunks(self.inputs + 1))
    }

    #[inline(always)]
    fn given_at(&self, point: usize) -> impl Iterator<Item = f32> {
        self.given.iter().skip(point).step_by(self.points()).copied()
    }

    /// `start` + Σ w_k × (row k at the point), over the channels.
    #[inline(always)]
    fn mixed(&self, start: f32, unit: &[f32], rows: &[Row]) -> Row {
        let mut sum = Row::splat(start);
        for (row, &w) in rows.iter().zip(unit) {
            lanes!(i => sum[i] = w.mul_add(row[i], sum[i]););
        }
        sum
    }

    #[inline(always)]
    fn pre_activation(&self, unit: &[f32], g: &[Row], point: usize) -> Row {
        let given = self.given_at(point).zip(&unit[self.channels..]);
        self.mixed(given.fold(unit[self.inputs], |bias, (g, w)| w.mul_add(g, bias)), unit, g)
    }

    /// The rows of one point lie far apart, and would fight over the same lines of the cache.
    #[inline(always)]
    fn gather(&self, all: &[Row], point: usize, own: &mut [Row]) {
        own.iter_mut().zip(all[point..].iter().step_by(self.points())).for_each(|(own, row)| *own = *row);
    }

    /// The weighted sum of the values. It sets `gradient` to that of the sum in the channels.
    pub fn sum(&self, channels: &[Row], gradient: &mut [Row]) -> Row {
        let (linear, square) = (&self.theta[1..], &self.theta[1 + self.inputs..]);
        let [mut g, mut slopes] = [(); 2].map(|()| vec![Row::<f32>::ZERO; self.channels]);
        let mut total = Row::<f32>::ZERO;
        vectorised!(for (point, &weight) in self.weights.iter().enumerate() {
            self.gather(channels, point, &mut g);
            let given = self.given_at(point).zip(&linear[self.channels..]).zip(&square[self.channels..]);
            let mut value = Row::splat(given.fold(self.theta[0], |sum, ((g, l), q)| sum + (l + q * g) * g));
            for (((slope, g), &l), &q) in slopes.iter_mut().zip(&g).zip(linear).zip(square) {
                lanes!(i =>
                    let half = q.mul_add(g[i], l);
                    value[i] = half.mul_add(g[i], value[i]);
                    slope[i] = q.mul_add(g[i], half);
                );
            }
            for (a, unit) in self.units() {
                let mut sigmoid = self.pre_activation(unit, &g, point);
                lanes!(i =>
                    let softplus;
                    [softplus, sigmoid[i]] = sigmoid[i].softplus_and_sigmoid();
                    value[i] = a.mul_add(softplus, value[i]);
                );
                for (slope, w) in slopes.iter_mut().zip(unit) {
                    lanes!(i => slope[i] = (a * w).mul_add(sigmoid[i], slope[i]););
                }
            }
            lanes!(i => total[i] = weight.mul_add(value[i], total[i]););
            for (out, slope) in gradient[point..].iter_mut().step_by(self.points()).zip(&slopes) {
                *out = Row::from_fn(|i| weight * slope[i]);
            }
        });
        total
    }

    /// Sets `rows` to the derivative in θ of α × the sum + its slope along `tangent`, over these points.
    pub fn derive(
        &self,
        channels: &[Row],
        (alpha, tangent): (Row, &[Row]),
        points: Range<usize>,
        rows: &mut [Row],
    ) {
        let [mut g, mut tau] = [(); 2].map(|()| vec![Row::<f32>::ZERO; self.channels]);
        rows.fill(Row::ZERO);
        let (by_quadratic, by_units) = rows.split_at_mut(self.first_outer());
        let ((by_constant, by_quadratic), (by_outer, by_inner)) =
            (by_quadratic.split_at_mut(1), by_units.split_at_mut(self.width));
        let (by_linear, by_square) = by_quadratic.split_at_mut(self.inputs);
        vectorised!(for point in points {
            let weight = self.weights[point];
            self.gather(channels, point, &mut g);
            self.gather(tangent, point, &mut tau);
            let alpha = Row::from_fn(|i| weight * alpha[i]);
            lanes!(i => by_constant[0][i] += alpha[i];);
            for (((by_l, by_q), g), tau) in by_linear.iter_mut().zip(&mut *by_square).zip(&g).zip(&mut tau) {
                lanes!(i =>
                    tau[i] *= weight;
                    let share = alpha[i].mul_add(g[i], tau[i]);
                    by_l[i] += share;
                    by_q[i] = (share + tau[i]).mul_add(g[i], by_q[i]);
                );
            }
            let of_given = by_linear[self.channels..].iter_mut().zip(&mut by_square[self.channels..]);
            for ((by_l, by_q), g) in of_given.zip(self.given_at(point)) {
                lanes!(i =>
                    by_l[i] = alpha[i].mul_add(g, by_l[i]);
                    by_q[i] = alpha[i].mul_add(g * g, by_q[i]);
                );
            }
            for (((a, unit), by_a), by_unit) in
                self.units().zip(&mut *by_outer).zip(by_inner.chunks_mut(self.inputs + 1))
            {
                let (mut slope, mut pulled) =
                    (self.pre_activation(unit, &g, point), self.mixed(0.0, unit, &tau));
                lanes!(i =>
                    let [softplus, sigmoid] = slope[i].softplus_and_sigmoid();
                    by_a[i] += sigmoid.mul_add(pulled[i], alpha[i] * softplus);
                    slope[i] = a * sigmoid;
                    pulled[i] = slope[i] * (1.0 - sigmoid).mul_add(pulled[i], alpha[i]);
                );
                let (by_channels, by_given) = by_unit.split_at_mut(self.channels);
                for ((by_w, g), tau) in by_channels.iter_mut().zip(&g).zip(&tau) {
                    lanes!(i => by_w[i] = pulled[i].mul_add(g[i], slope[i].mul_add(tau[i], by_w[i])););
                }
                for (by_w, g) in by_given.iter_mut().zip(self.given_at(point).chain([1.0])) {
                    lanes!(i => by_w[i] = pulled[i].mul_add(g, by_w[i]););
                }
            }
        });
    }

    /// The second derivative of a network of one input.
    pub fn bend(&self, input: &Row) -> Row {
        let mut bend = Row::splat(2.0 * self.theta[2]);
        vectorised!(for (a, unit) in self.units() {
            lanes!(i =>
                let sigmoid = unit[0].mul_add(input[i], unit[1]).sigmoid();
                bend[i] += a * unit[0] * unit[0] * sigmoid * (1.0 - sigmoid);
            );
        });
        bend
    }
}
