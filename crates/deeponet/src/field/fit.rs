//! Fits a field network to values and gradients, on all its samples at once.

use std::ops::Range;

use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{LANES, Real, Row};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::pass::Sketch;
use super::scaling::signs;
use super::units::{add_local, add_to_head};
use super::{FieldNet, Pass, Scaled};
use crate::search::{Effort, Misses, damped, minimise, share_of_damping};

/// The rows of a sketch for each parameter.
const ROWS: usize = 16;

/// The fewest points in a stretch of a sketch. The channels at nearer ones go together.
const SHORTEST_STRETCH: usize = 16;

/// The local units for each unit of the head.
const UNITS_PER_HEAD: usize = 6;

/// How to fit.
#[derive(Clone, Copy, Debug)]
pub struct Fitting<'a> {
    /// The units that the samples are in.
    pub scaled: &'a Scaled,
    /// The number of samples, which fill whole blocks.
    pub samples: usize,
    /// The [`channels`](super::Samples::channels) of any one block.
    pub typical: &'a [Row],
    /// The number of local units.
    pub width: usize,
    /// The most passes for the gradient.
    pub iterations: usize,
    /// A root mean square miss that is small enough to stop at.
    pub goal: f64,
    /// The seed of the new units.
    pub seed: u64,
}

/// The passes of a fit, and who sums them.
struct Passes<'a, F> {
    total: &'a mut F,
    scaled: &'a Scaled,
    samples: usize,
    start: &'a FieldNet,
    drift: &'a [f64],
    sketch: &'a Sketch,
}

impl FieldNet {
    /// θ, as a [`Pass`] has it.
    fn parameters(&self) -> Vec<f64> {
        [&[self.head.constant], &self.local.parameters()[1..], &self.head.parameters()[1..]].concat()
    }

    /// The network with this θ. Its local constant takes back the `drift` of the reduction, so that the
    /// head stays where the samples are.
    fn with_parameters(&self, theta: &[f64], drift: &[f64]) -> Self {
        let (mut net, before) = (self.clone(), self.local.parameters());
        let (own, rest) = theta.split_at(before.len());
        let moved: f64 =
            own.iter().zip(&before).zip(drift).skip(1).map(|((new, old), drift)| (new - old) * drift).sum();
        net.local.set_parameters(&[&[before[0] - moved / drift[0]], &own[1..]].concat());
        net.head.set_parameters(&[&own[..1], rest].concat());
        net
    }
}

impl<F: FnMut(&Pass) -> Vec<f64>> Passes<'_, F> {
    fn sums(&mut self, theta: &DVector<f64>, sketch: Option<&Sketch>) -> Vec<f64> {
        let net = self.start.with_parameters(theta.as_slice(), self.drift);
        (self.total)(&Pass::new(self.scaled, &net, self.drift, sketch))
    }
}

impl<F: FnMut(&Pass) -> Vec<f64>> Misses for Passes<'_, F> {
    /// The Gram matrix, and each row's share of the damping.
    type Curvature = (DMatrix<f64>, Vec<f64>);

    fn outer(&self) -> Range<usize> {
        let first = 1 + 2 * self.start.local.inputs.len();
        first..first + self.start.local.width()
    }

    fn means(&mut self, theta: &DVector<f64>) -> DVector<f64> {
        DVector::from_vec(self.sums(theta, None)) / self.samples as f64
    }

    fn curvature(&mut self, theta: &DVector<f64>) -> Self::Curvature {
        let (size, unit) = (theta.len(), self.start.local.inputs.len() + 1);
        let gram = DMatrix::from_vec(size, size, self.sums(theta, Some(self.sketch)));
        let (mut shares, inner) = (vec![1.0; size], self.outer().end..self.drift.len());
        for (shares, weights) in
            shares[inner.clone()].chunks_mut(unit).zip(theta.as_slice()[inner].chunks(unit))
        {
            shares.fill(share_of_damping(&weights[..unit - 1]));
        }
        (gram / (self.sketch.blocks * LANES) as f64, shares)
    }

    fn inverse(
        (gram, shares): &Self::Curvature,
        damping: f64,
    ) -> Option<impl Fn(&DVector<f64>) -> DVector<f64>> {
        let factor = damped(gram, shares, damping)?;
        Some(move |v: &DVector<f64>| {
            factor.solve(DMatrix::from_column_slice(v.len(), 1, v.as_slice())).column(0).into()
        })
    }
}

impl Fitting<'_> {
    fn sketch(&self, parameters: usize) -> Sketch {
        let (Scaled { push, weights, .. }, rows) = (self.scaled, ROWS * parameters);
        let stretches = rows.div_ceil(LANES).min(weights.len() / SHORTEST_STRETCH).max(1);
        // Two blocks keep two threads busy.
        let blocks = rows.div_ceil(stretches * LANES).max(2).min(self.samples / LANES);
        let direction = push.run([&signs(push.input_widths()[0])], &mut Vec::new())[0].to_vec();
        Sketch { blocks, stretches: stretches.min(rows.div_ceil(blocks * LANES)), direction }
    }

    /// Centres the reduction, gives the head its units if the reduction varies, and descends.
    fn descend(&self, net: &mut FieldNet, total: &mut impl FnMut(&Pass) -> Vec<f64>) -> f64 {
        let Self { scaled, samples, iterations, goal, .. } = *self;
        let (reductions, drift) = Pass::new(scaled, net, &[], None).survey(self.typical);
        let mean = reductions.total().wide() / LANES as f64;
        let variance = reductions.iter().map(|r| (r.wide() - mean).powi(2)).sum::<f64>() / LANES as f64;
        (net.head, net.local.constant) =
            (net.head.rebased(&[0], &[mean]), net.local.constant - mean / drift[0]);
        net.head.centre[0] = 0.0;
        if variance > goal * goal {
            add_to_head(&mut net.head, self.width / UNITS_PER_HEAD, variance.sqrt());
        }

        let theta = net.parameters();
        let sketch = self.sketch(theta.len());
        let [curvature, plain] =
            [Some(&sketch), None].map(|sketch| Pass::new(scaled, net, &[], sketch).cost(samples));
        let passes = Passes { total, scaled, samples, start: net, drift: &drift, sketch: &sketch };
        let (theta, loss) =
            minimise(passes, theta, Effort { samples, iterations, goal, curvature: curvature / plain });
        *net = net.with_parameters(&theta, &drift);
        loss
    }

    /// The network that minimises the mean of the squared misses in value and gradient, and that mean,
    /// which is not finite if a label is not. It goes on from `start`, which must suit the sensors.
    ///
    /// `total(pass)` must sum [`Pass::on`] over the samples. It may use many threads or machines.
    pub fn run(&self, start: Option<&FieldNet>, mut total: impl FnMut(&Pass) -> Vec<f64>) -> (FieldNet, f64) {
        let (mut net, mut random) = (self.scaled.apply(start), ChaCha8Rng::seed_from_u64(self.seed));
        add_local(&mut net.local, self.width, self.scaled, self.typical, &mut random);
        if start.is_none() {
            // The head's units can be placed only when there is a reduction.
            self.descend(&mut net, &mut total);
        }
        let loss = self.descend(&mut net, &mut total);
        (self.scaled.undo(net), loss)
    }
}
