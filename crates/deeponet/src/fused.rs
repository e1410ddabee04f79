//! The fused CPU kernel: a network's values and gradients on blocks that stay in cache.

use std::ops::Range;

use candle_core::{IndexOp, Tensor, Var};
use hilbert::kernel::{View, flat, flat_mut};
use hilbert::{Block, Row, tree_sum, vectorised};

use crate::error::check_size;
use crate::network::parameter_count;
use crate::{Activation, Clipping, DeepOnet, Error, Network, Pool, Result};

/// A copy of a [`Network`] that is fast to evaluate and to train on the CPU.
///
/// It works on [blocks](hilbert::block) of 64 samples. As in [`hilbert::kernel`], a block with the
/// wrong number of rows is a mistake in the calling code, and panics.
///
/// ```
/// use deeponet::hilbert::Row;
/// use deeponet::{Activation, Adam, Fused, Network, schedule};
///
/// // Fit x² on 128 points of [−1, 1].
/// let mut fused = Fused::new(&Network::seeded(&[1, 16, 1], Activation::Silu, 0)?)?;
/// let (mut adam, mut error) = (Adam::new(fused.parameters().len()), f64::NAN);
/// for step in 0..500 {
///     let (loss, gradient) = fused.gradient(2, |block, pass| {
///         let x = Row::from_fn(|i| (64 * block + i) as f32 / 64.0 - 1.0);
///         let y = pass.forward(&[x])[0];
///         let miss = Row::from_fn(|i| y[i] - x[i] * x[i]);
///         pass.backward(&[Row::from_fn(|i| 2.0 * miss[i] / 128.0)]);
///         f64::from(miss.dot(&miss)) / 128.0
///     });
///     adam.step(fused.parameters_mut(), &gradient, schedule(0.05, step, 500));
///     error = loss.sqrt();
/// }
/// assert!(error < 0.02);
/// # Ok::<(), deeponet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fused {
    sizes: Vec<usize>,
    activation: Activation,
    parameters: Vec<f32>,
    clipping: Option<Clipping>,
    workspaces: Pool<Workspace>,
    gradients: Pool<Vec<f32>>,
}

/// One thread's buffers for [`Fused::evaluate`]. It takes the sizes of whichever network uses it.
#[derive(Clone, Debug, Default)]
pub struct Workspace {
    /// What each affine map is given, and then the output.
    values: Vec<Block>,
    /// The output after clipping.
    clipped: Block,
    /// σ′ in each hidden layer.
    slopes: Vec<Block>,
    /// The cotangents after and before the layer being differentiated.
    cotangents: [Block; 2],
}

/// One block's way through the network and back, in [`Fused::gradient`].
#[derive(Debug)]
pub struct Pass<'a> {
    fused: &'a Fused,
    workspace: &'a mut Workspace,
    gradient: &'a mut [f32],
}

impl Fused {
    /// Copies the network's weights.
    pub fn new(network: &Network) -> Result<Self> {
        Ok(Self {
            sizes: network.sizes(),
            activation: network.activation(),
            parameters: network.parameters()?,
            clipping: None,
            workspaces: Pool::default(),
            gradients: Pool::default(),
        })
    }

    /// Copies the weights of a DeepONet, to train it. With a clipping map, values and gradients are
    /// those of [`DeepOnet::clipped`] for the same radii, whose five last layers stay fixed.
    pub fn of(model: &DeepOnet, clipping: Option<Clipping>) -> Result<Self> {
        let network = model.network();
        if let Some(clipping) = clipping {
            check_size("the clipping map", clipping.dimension(), network.outputs())?;
            if network.activation() != Activation::Relu {
                return Err(Error::Activations(Activation::Relu, network.activation()));
            }
        }
        Ok(Self { clipping, ..Self::new(network)? })
    }

    /// Follows the network by the fixed [`Clipping`] map for these radii, as Theorem 5.14 does.
    /// Values and gradients are those of [`clipped_network`](Self::clipped_network), at almost no
    /// cost while the outputs stay in the inner ball.
    pub fn with_clipping(self, inner_radius: f64, outer_radius: f64) -> Result<Self> {
        let clipping = Clipping::new(self.sizes[self.depth()], inner_radius, outer_radius)?;
        Ok(Self { clipping: Some(clipping), ..self })
    }

    /// The clipping map, if there is one.
    pub fn clipping(&self) -> Option<Clipping> {
        self.clipping
    }

    /// The ReLU [`network`](Self::network) followed by the five layers of its clipping map, if it has one.
    pub fn clipped_network(&self) -> Result<Network> {
        match self.clipping {
            Some(clipping) => clipping.weights()?.compose_through_identity(&self.network()?),
            None => self.network(),
        }
    }

    /// The network with the present weights, without the clipping map. It is an error if training
    /// has made a weight NaN or infinite.
    pub fn network(&self) -> Result<Network> {
        Network::from_parameters(&self.sizes, &self.parameters, self.activation)
    }

    /// l_0, …, l_L.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// θ: W_1 row by row, b_1, W_2, b_2 and so on. Gradients have the same order.
    pub fn parameters(&self) -> &[f32] {
        &self.parameters
    }

    /// θ, for an optimiser to change.
    pub fn parameters_mut(&mut self) -> &mut [f32] {
        &mut self.parameters
    }

    fn depth(&self) -> usize {
        self.sizes.len() - 1
    }

    /// Where the weights and the biases of affine map `i` lie in θ.
    fn places(&self, i: usize) -> (Range<usize>, Range<usize>) {
        let (start, end) = (parameter_count(&self.sizes[..=i]), parameter_count(&self.sizes[..=i + 1]));
        (start..end - self.sizes[i + 1], end - self.sizes[i + 1]..end)
    }

    fn layer(&self, i: usize) -> (View<'_, f32>, &[f32]) {
        let (w, b) = self.places(i);
        (View::new(&self.parameters[w], self.sizes[i + 1], self.sizes[i]), &self.parameters[b])
    }

    /// The outputs for one block of inputs.
    ///
    /// # Panics
    /// If `input` does not have l_0 rows.
    pub fn evaluate<'a>(&self, input: &[Row], workspace: &'a mut Workspace) -> &'a [Row] {
        assert_eq!(input.len(), self.sizes[0], "the input needs one row for each input of the network");
        let Workspace { values, slopes, clipped, .. } = workspace;
        resize(values, &self.sizes);
        resize(slopes, &self.sizes[1..self.depth()]);
        values[0].copy_from_slice(input);
        for i in 0..self.depth() {
            let ((w, b), (before, after)) = (self.layer(i), values.split_at_mut(i + 1));
            w.apply(&before[i], &mut after[0]);
            match slopes.get_mut(i) {
                Some(slopes) => self.activation.on_block(b, &mut after[0], slopes),
                None => vectorised!(add_bias(b, &mut after[0])),
            }
        }
        let Some(clipping) = &self.clipping else { return &values[self.depth()] };
        clipping.on_block(&values[self.depth()], clipped);
        clipped
    }

    /// The sum of `task(block, pass)` over `0..blocks`, and its gradient in θ, on all threads.
    ///
    /// A task makes its block of inputs, calls [`Pass::forward`], hands the derivative of its loss
    /// in the outputs to [`Pass::backward`], and returns the loss. It can keep its own buffers in a
    /// [`Pool`]. The result has the same bits on any number of threads.
    ///
    /// Run a loop of small steps inside `rayon::scope` or `ThreadPool::install`. From outside the
    /// pool, each call has to wake a worker and wait to be woken.
    pub fn gradient(&self, blocks: usize, task: impl Fn(usize, &mut Pass) -> f64 + Sync) -> (f64, Vec<f32>) {
        let leaf = |blocks: Range<usize>| {
            let mut gradient = self.gradients.take().unwrap_or_default();
            gradient.clear();
            gradient.resize(self.parameters.len(), 0.0);
            let loss = self.workspaces.with(Workspace::default, |workspace| {
                let mut pass = Pass { fused: self, workspace, gradient: &mut gradient };
                blocks.map(|block| task(block, &mut pass)).sum::<f64>()
            });
            (loss, gradient)
        };
        // Each leaf clears and adds a whole gradient. The root balances that against idle threads.
        tree_sum(blocks, blocks.isqrt(), leaf, |(first, mut sum), (second, term)| {
            vectorised!(sum.iter_mut().zip(&term).for_each(|(sum, term)| *sum += term));
            self.gradients.give(term);
            (first + second, sum)
        })
    }

    /// A loss and its gradient in θ by candle's autograd, on the device of `input`, which has a
    /// column for each sample. `loss` maps the outputs to the loss and its derivative in them.
    pub fn gradient_on_tensors(
        &self,
        input: &Tensor,
        loss: impl FnOnce(&Tensor) -> Result<(f64, Tensor)>,
    ) -> Result<(f64, Vec<f32>)> {
        let theta = Var::new(&self.parameters[..], input.device())?;
        let layer = |i: usize| {
            let (w, b) = self.places(i);
            Ok((theta.i(w)?.reshape((self.sizes[i + 1], ()))?, theta.i(b)?))
        };
        let layers = (0..self.depth()).map(layer).collect::<Result<Vec<_>>>()?;
        let mut output = Network::from_tensors(&layers, self.activation)?.forward(&input.t()?)?;
        if let Some(clipping) = self.clipping {
            output = clipping.weights()?.to_device(input.device())?.forward(&output)?;
        }
        let output = output.t()?.contiguous()?;
        let (value, cotangent) = loss(&output.detach())?;
        let gradient = (output * cotangent)?.sum_all()?.backward()?.remove(&theta);
        Ok((value, gradient.expect("the outputs depend on θ").to_vec1()?))
    }
}

impl Pass<'_> {
    /// The outputs for one block of inputs.
    ///
    /// # Panics
    /// If `input` does not have l_0 rows.
    pub fn forward(&mut self, input: &[Row]) -> &[Row] {
        self.fused.evaluate(input, self.workspace)
    }

    /// Adds the gradient in θ of Σ cotangent · output, over the samples of the last `forward`.
    ///
    /// # Panics
    /// If `cotangent` does not have l_L rows. Call [`forward`](Self::forward) first.
    pub fn backward(&mut self, cotangent: &[Row]) {
        let Workspace { values, slopes, cotangents: [after, before], .. } = self.workspace;
        assert_eq!(Some(cotangent.len()), values.last().map(Vec::len), "the cotangent must match the output");
        let widest = self.fused.sizes.iter().fold(0, |most, &size| size.max(most));
        after.resize(widest, Row::ZERO);
        before.resize(widest, Row::ZERO);
        after[..cotangent.len()].copy_from_slice(cotangent);
        if let Some(clipping) = &self.fused.clipping {
            clipping.pull_back(&values[self.fused.depth()], &mut after[..cotangent.len()]);
        }
        for i in (0..self.fused.depth()).rev() {
            let ((w, b), delta) = (self.fused.places(i), &after[..self.fused.sizes[i + 1]]);
            View::of(delta).add_times(View::of(&values[i]).t(), &mut self.gradient[w]);
            vectorised!(add_totals(delta, &mut self.gradient[b]));
            if i > 0 {
                let pulled = &mut before[..self.fused.sizes[i]];
                self.fused.layer(i).0.t().apply(delta, pulled);
                vectorised!(multiply(flat(&slopes[i - 1]), flat_mut(pulled)));
                std::mem::swap(after, before);
            }
        }
    }
}

fn resize(blocks: &mut Vec<Block>, sizes: &[usize]) {
    blocks.resize(sizes.len(), Block::new());
    blocks.iter_mut().zip(sizes).for_each(|(block, &size)| block.resize(size, Row::ZERO));
}

#[inline(always)]
fn add_bias(bias: &[f32], block: &mut [Row]) {
    for (row, bias) in block.iter_mut().zip(bias) {
        *row = Row::from_fn(|i| row[i] + bias);
    }
}

#[inline(always)]
fn add_totals(block: &[Row], sums: &mut [f32]) {
    for (sum, row) in sums.iter_mut().zip(block) {
        *sum += row.total();
    }
}

#[inline(always)]
fn multiply(factors: &[f32], values: &mut [f32]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}
