//! Fitting a DeepONet to samples of a map.

use std::ops::ControlFlow;

use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{Basis, Block, LANES, Row, block};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::check_positive;
use crate::operator::leading;
use crate::samples::{check_samples, project};
use crate::{
    Activation, Adam, DeepOnet, Error, Fused, GridSample, L2Error, Network, Pool, Result, Sample, schedule,
};

/// One sample in this many is kept out of training, to measure the error.
const HOLD_OUT: usize = 5;

/// How to fit a DeepONet: Adam on the mean of ‖G(x) − F(x)‖².
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The sizes of the hidden layers.
    pub hidden: Vec<usize>,
    /// σ.
    pub activation: Activation,
    /// The number of Adam steps.
    pub steps: usize,
    /// The samples in each step, rounded up to whole blocks of 64.
    pub batch: usize,
    /// The peak of the learning rate's [`schedule`].
    pub rate: f32,
    /// Sets the first weights and the batches. The result is the same on any number of threads.
    pub seed: u64,
}

/// How far a fit has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps that are done.
    pub step: usize,
    /// The mean of ‖G(x) − F(x)‖² over the last batch, as a share of the variance of G(x).
    pub loss: f64,
}

/// Is told of each step, and may end the training there.
type Observer<'a> = &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send);

impl Default for Fit {
    fn default() -> Self {
        Self {
            hidden: vec![64, 64],
            activation: Activation::Silu,
            steps: 4000,
            batch: 256,
            rate: 0.01,
            seed: 0,
        }
    }
}

impl Fit {
    /// Trains a DeepONet on four samples in five, and measures its error on the grid of every fifth.
    /// The error includes all that the two bases drop of the values.
    pub fn run_on_grid(
        &self,
        domain: Basis,
        range: Basis,
        samples: &[GridSample],
    ) -> Result<(DeepOnet, L2Error)> {
        self.on_grid(domain, range, samples, &mut |_| ControlFlow::Continue(()))
    }

    /// The same from two arrays, which have a row of values for each of `count` samples, end to end.
    /// `observer` is told of each step. If it breaks, the result is the network as it stands.
    pub fn run_on_arrays(
        &self,
        (domain, states): (Basis, &[f64]),
        (range, images): (Basis, &[f64]),
        count: usize,
        mut observer: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<(DeepOnet, L2Error)> {
        let [states, images] = [states, images].map(|values| match values.len().checked_div(count) {
            Some(points @ 1..) if points * count == values.len() => Ok(values.chunks(points)),
            _ => Err(Error::Rows { numbers: values.len(), count }),
        });
        let sample =
            |(state, image): (&[f64], &[f64])| GridSample { state: state.into(), image: image.into() };
        self.on_grid(domain, range, &Vec::from_iter(states?.zip(images?).map(sample)), &mut observer)
    }

    fn on_grid(
        &self,
        domain: Basis,
        range: Basis,
        samples: &[GridSample],
        observer: Observer,
    ) -> Result<(DeepOnet, L2Error)> {
        let model = self.model(domain, range, &project(&domain, &range, samples, 2 * HOLD_OUT)?, observer)?;
        let error = model.error_on_grid(&held_out(samples))?;
        Ok((model, error))
    }

    /// As [`run_on_grid`](Self::run_on_grid), for data that are coefficients to begin with. The error
    /// includes the coefficients beyond the modes of the two bases.
    pub fn run(&self, domain: Basis, range: Basis, samples: &[Sample]) -> Result<(DeepOnet, L2Error)> {
        check_samples(samples.iter().map(|(x, y)| (x, y)), 2 * HOLD_OUT)?;
        let model = self.model(domain, range, samples, &mut |_| ControlFlow::Continue(()))?;
        let error = model.error(&held_out(samples))?;
        Ok((model, error))
    }

    /// The DeepONet from the samples that are not held out.
    fn model(&self, domain: Basis, range: Basis, samples: &[Sample], observer: Observer) -> Result<DeepOnet> {
        check_positive("the learning rate", self.rate.into())?;
        check_positive("the number of steps", self.steps as f64)?;
        check_positive("the batch size", self.batch as f64)?;
        let training: Vec<_> = samples.chunks(HOLD_OUT).flat_map(|group| &group[1..]).collect();
        let x = Standardised::new(training.iter().map(|(x, _)| x), domain.modes());
        let y = Standardised::new(training.iter().map(|(_, y)| y), range.modes());
        let start = DeepOnet::seeded(domain, &self.hidden, range, self.activation, self.seed)?;
        let mut fused = Fused::of(&start, None)?;
        rayon::scope(|_| self.train(&mut fused, &x.columns, &y.columns, observer));

        // Folding the scales into the outer layers leaves a DeepONet of Definition 5.12.
        let mut layers = fused.network()?.layers()?;
        let (w, b) = &mut layers[0];
        *w /= x.scale;
        *b -= &*w * x.mean;
        let (w, b) = &mut layers[self.hidden.len()];
        *w *= y.scale;
        *b = &*b * y.scale + y.mean;
        DeepOnet::new(domain, Network::from_layers(&layers, self.activation)?, range)
    }

    fn train(&self, fused: &mut Fused, x: &DMatrix<f32>, y: &DMatrix<f32>, observer: Observer) {
        let (mut adam, blocks) = (Adam::new(fused.parameters().len()), self.batch.div_ceil(LANES));
        let (buffers, weight) = (Pool::<[Block; 2]>::default(), 2.0 / (blocks * LANES) as f32);
        for step in 0..self.steps {
            let (squares, gradient) = fused.gradient(blocks, |k, pass| {
                // Stream 0 made the first weights.
                let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
                rng.set_stream((1 + step * blocks + k) as u64);
                let picks: [_; LANES] = std::array::from_fn(|_| rng.random_range(0..x.ncols()));
                buffers.with(
                    || [x, y].map(|data| block::zeros(data.nrows())),
                    |[input, miss]| {
                        gather(x, &picks, input);
                        gather(y, &picks, miss);
                        for (miss, output) in miss.iter_mut().zip(pass.forward(input)) {
                            *miss = Row::from_fn(|i| weight * (output[i] - miss[i]));
                        }
                        let squares: f32 = miss.iter().map(|row| row.dot(row)).sum();
                        pass.backward(miss);
                        squares.into()
                    },
                )
            });
            adam.step(fused.parameters_mut(), &gradient, schedule(self.rate, step, self.steps));
            // Each miss was multiplied by the weight, which is 2 over the size of the batch.
            if observer(Progress { step: step + 1, loss: squares / f64::from(2.0 * weight) }).is_break() {
                return;
            }
        }
    }
}

/// States as columns, centred and divided by one scale. A scale for each mode would change the
/// norm, and spend the network on modes that hardly matter.
struct Standardised {
    columns: DMatrix<f32>,
    mean: DVector<f64>,
    scale: f64,
}

impl Standardised {
    fn new<'a>(states: impl ExactSizeIterator<Item = &'a Vec<f64>>, modes: usize) -> Self {
        let mut columns = DMatrix::from_iterator(modes, states.len(), states.flat_map(|x| leading(x, modes)));
        let mean = columns.column_mean();
        columns.column_iter_mut().for_each(|mut column| column -= &mean);
        let spread = columns.norm() / (columns.ncols() as f64).sqrt();
        let scale = if spread > 1e-12 * mean.norm() { spread } else { 1.0 };
        Self { columns: (columns / scale).cast(), mean, scale }
    }
}

fn gather(data: &DMatrix<f32>, picks: &[usize; LANES], block: &mut [Row]) {
    for (i, &pick) in picks.iter().enumerate() {
        block.iter_mut().zip(data.column(pick).as_slice()).for_each(|(row, &value)| row[i] = value);
    }
}

fn held_out<T: Clone>(samples: &[T]) -> Vec<T> {
    samples.iter().step_by(HOLD_OUT).cloned().collect()
}
