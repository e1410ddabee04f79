//! Fitting a DeepONet to samples of a map, and its error in L²(μ).

use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{Basis, Block, LANES, Row, block};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::{check_finite, check_positive};
use crate::operator::leading;
use crate::{Activation, Adam, DeepOnet, Error, Fused, Network, Pool, Result, schedule};

/// A state x drawn from μ and its image G(x), as coefficients. Either may have more modes than
/// the DeepONet uses.
pub type Sample = (Vec<f64>, Vec<f64>);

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

/// A Monte Carlo estimate of ‖G − F‖ in L²(H, μ; W), the root of the integral in Theorem 5.14.
/// It includes the modes of G(x) that the DeepONet leaves out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct L2Error {
    /// ‖G − F‖.
    pub absolute: f64,
    /// The standard error of `absolute`.
    pub standard_error: f64,
    /// ‖G − F‖ / ‖G‖.
    pub relative: f64,
}

impl Fit {
    /// Trains a DeepONet on four samples in five, and measures its error on every fifth.
    pub fn run(&self, domain: Basis, range: Basis, samples: &[Sample]) -> Result<(DeepOnet, L2Error)> {
        check_samples(samples, 2 * HOLD_OUT)?;
        check_positive("the learning rate", self.rate.into())?;
        check_positive("the number of steps", self.steps as f64)?;
        check_positive("the batch size", self.batch as f64)?;
        let training: Vec<_> = samples.chunks(HOLD_OUT).flat_map(|group| &group[1..]).collect();
        let x = Standardised::new(training.iter().map(|(x, _)| x), domain.modes());
        let y = Standardised::new(training.iter().map(|(_, y)| y), range.modes());
        let start = DeepOnet::seeded(domain, &self.hidden, range, self.activation, self.seed)?;
        let mut fused = Fused::new(start.network())?;
        rayon::scope(|_| self.train(&mut fused, &x.columns, &y.columns));

        // Folding the scales into the outer layers leaves a DeepONet of Definition 5.12.
        let mut layers = fused.network()?.layers()?;
        let (w, b) = &mut layers[0];
        *w /= x.scale;
        *b -= &*w * x.mean;
        let (w, b) = &mut layers[self.hidden.len()];
        *w *= y.scale;
        *b = &*b * y.scale + y.mean;
        let model = DeepOnet::new(domain, Network::from_layers(&layers, self.activation)?, range)?;
        let error = model.error(&samples.iter().step_by(HOLD_OUT).cloned().collect::<Vec<_>>())?;
        Ok((model, error))
    }

    fn train(&self, fused: &mut Fused, x: &DMatrix<f32>, y: &DMatrix<f32>) {
        let (mut adam, blocks) = (Adam::new(fused.parameters().len()), self.batch.div_ceil(LANES));
        let (buffers, weight) = (Pool::<[Block; 2]>::default(), 2.0 / (blocks * LANES) as f32);
        for step in 0..self.steps {
            let (_, gradient) = fused.gradient(blocks, |k, pass| {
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
                        pass.backward(miss);
                    },
                );
                0.0
            });
            adam.step(fused.parameters_mut(), &gradient, schedule(self.rate, step, self.steps));
        }
    }
}

impl DeepOnet {
    /// The error against these samples of a map.
    pub fn error(&self, samples: &[Sample]) -> Result<L2Error> {
        check_samples(samples, 2)?;
        let images = self.apply_batch(&samples.iter().map(|(x, _)| x).collect::<Vec<_>>())?;
        let squares = samples.iter().zip(images).map(|((_, y), image)| {
            let modes = y.len().max(image.len());
            leading(y, modes).zip(leading(&image, modes)).map(|(y, image)| (y - image).powi(2)).sum::<f64>()
        });
        let (squares, count) = (DVector::from_iterator(samples.len(), squares), samples.len() as f64);
        let size = samples.iter().flat_map(|(_, y)| y).map(|y| y * y).sum::<f64>() / count;
        let absolute = squares.mean().sqrt();
        let over = |top: f64, bottom: f64| if top == 0.0 { 0.0 } else { top / bottom };
        Ok(L2Error {
            absolute,
            standard_error: over((squares.variance() / (count - 1.0)).sqrt(), 2.0 * absolute),
            relative: over(absolute, size.sqrt()),
        })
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

fn check_samples(samples: &[Sample], needed: usize) -> Result<()> {
    if samples.len() < needed {
        return Err(Error::Samples { found: samples.len(), needed });
    }
    samples.iter().try_for_each(|(x, y)| {
        check_finite("a sample's state", x, "leave that sample out")?;
        check_finite("a sample's image", y, "leave that sample out")
    })
}
