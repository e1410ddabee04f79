//! DeepONets between Hilbert spaces (Definition 5.12).

use std::path::Path;

use candle_core::{D, Tensor};
use hilbert::Basis;
use hilbert_expr::Expr;

use crate::error::{check_finite, check_size};
use crate::{Activation, Clipping, Growth, Network, Result, weights};

/// The map Ê_{W,m} ∘ f^θ ∘ E_{H,d} from H to W: take d coefficients, apply a network, and read
/// its m outputs as coefficients.
///
/// A state may have any number of coefficients. Those beyond d are ignored, and missing ones are zero.
#[derive(Clone, Debug)]
pub struct DeepOnet {
    domain: Basis,
    network: Network,
    range: Basis,
}

impl DeepOnet {
    /// The DeepONet of this network, on the d modes of `domain` and the m modes of `range`.
    pub fn new(domain: Basis, network: Network, range: Basis) -> Result<Self> {
        check_size("the network's input", network.inputs(), domain.modes())?;
        check_size("the network's output", network.outputs(), range.modes())?;
        Ok(Self { domain, network, range })
    }

    /// A DeepONet with these hidden layers and the weights of [`Network::seeded`].
    pub fn seeded(
        domain: Basis,
        hidden: &[usize],
        range: Basis,
        sigma: Activation,
        seed: u64,
    ) -> Result<Self> {
        let sizes = [&[domain.modes()], hidden, &[range.modes()]].concat();
        Self::new(domain, Network::seeded(&sizes, sigma, seed)?, range)
    }

    /// e_1, …, e_d.
    pub fn domain(&self) -> &Basis {
        &self.domain
    }

    /// f^θ.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// g_1, …, g_m.
    pub fn range(&self) -> &Basis {
        &self.range
    }

    /// The images of an `f32` tensor with one state in each row, on the network's device.
    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let d = self.domain.modes();
        let given = states.dim(D::Minus1)?.min(d);
        let encoded = states.narrow(D::Minus1, 0, given)?.pad_with_zeros(D::Minus1, 0, d - given)?;
        self.network.forward(&encoded.contiguous()?)
    }

    /// The image of a state, as a graph.
    pub fn graph(&self, state: &Expr) -> Result<Expr> {
        let d = self.domain.modes();
        self.network.graph(&state.select(0..state.width().min(d)).embed(0, d))
    }

    /// The coefficients of the image of each state.
    pub fn apply_batch(&self, states: &[impl AsRef<[f64]>]) -> Result<Vec<Vec<f64>>> {
        let (d, mut images) = (self.domain.modes(), Vec::new());
        for states in states.chunks(1024) {
            let mut rows = Vec::new();
            for x in states {
                let x: Vec<_> = leading(x.as_ref(), d).map(|c| c as f32).collect();
                check_finite("a state", &x, "give coefficients that fit in f32")?;
                rows.extend(x);
            }
            let rows = Tensor::from_vec(rows, (states.len(), d), self.network.tensors()[0].0.device())?;
            let rows = self.network.forward(&rows)?.to_vec2::<f32>()?;
            images.extend(rows.iter().map(|row| row.iter().copied().map(f64::from).collect()));
        }
        Ok(images)
    }

    /// The coefficients of the image of one state.
    pub fn apply(&self, state: &[f64]) -> Result<Vec<f64>> {
        Ok(self.apply_batch(&[state])?.concat())
    }

    /// The image, at any `points`, of the function with these `values` on an even grid that
    /// includes both ends. Neither grid need be one that training saw.
    pub fn apply_to_values(&self, values: &[f64], points: &[f64]) -> Result<Vec<f64>> {
        let state = self.domain.from_even_grid(values.len())?.apply(values)?;
        Ok(self.range.values_at(points)?.apply(&self.apply(&state)?)?)
    }

    /// The constants of Lemma 5.15. They are the network's, as neither E nor Ê lengthens a vector.
    pub fn growth(&self, p: f64) -> Result<Growth> {
        self.network.growth(p)
    }

    /// This ReLU DeepONet followed by the [`Clipping`] network for R₁, R₂ and ε, which adds five
    /// layers. From one hidden layer, that is the seven-layer DeepONet of Theorem 5.14.
    pub fn clipped(&self, inner: f64, outer: f64, epsilon: f64) -> Result<Self> {
        let clipping = Clipping::new(self.range.modes(), inner, outer)?.network(epsilon)?;
        Self::new(self.domain, clipping.compose_through_identity(&self.network)?, self.range)
    }

    /// The weights and both bases, as the contents of a safetensors file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        weights::encode(&self.network, &(self.domain, self.range))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, onto the CPU.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (network, (domain, range)) = weights::decode(bytes)?;
        Self::new(domain, network, range)
    }

    /// Writes those bytes to a file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        weights::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&weights::read(path.as_ref())?)
    }
}

/// The first `count` coefficients of a state, with zeros after its end.
pub(crate) fn leading(state: &[f64], count: usize) -> impl Iterator<Item = f64> {
    state.iter().copied().chain(std::iter::repeat(0.0)).take(count)
}
