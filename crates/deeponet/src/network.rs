//! Finite-dimensional networks on candle (Definition 5.1).

use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::Linear;
use hilbert::Operator;
use hilbert::nalgebra::{DMatrix, DVector};
use hilbert_expr::Expr;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::{check_finite, check_size, check_sizes};
use crate::{Activation, Result};

/// The affine map x ↦ Wx + b, as (W, b). W has a row for each output.
pub type Layer = (DMatrix<f64>, DVector<f64>);

/// The network A_L ∘ σ ∘ … ∘ σ ∘ A_1 of Definition 5.1, with `f32` weights on a candle device.
/// Clones share their weights.
#[derive(Clone, Debug)]
pub struct Network {
    tensors: Vec<(Tensor, Tensor)>,
    activation: Activation,
}

impl Network {
    /// A network with layer sizes l_0, …, l_L, zero biases, and uniform weights of variance
    /// 1 / l_{i−1}. One seed gives the same weights on every machine.
    pub fn seeded(sizes: &[usize], activation: Activation, seed: u64) -> Result<Self> {
        check_sizes(sizes)?;
        let (mut rng, mut parameters) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
        for l in sizes.windows(2) {
            let unit = (3.0 / l[0] as f64).sqrt() / 2f64.powi(31);
            parameters.extend((0..l[0] * l[1]).map(|_| (unit * f64::from(rng.next_u32() as i32)) as f32));
            parameters.extend((0..l[1]).map(|_| 0.0));
        }
        Self::from_parameters(sizes, &parameters, activation)
    }

    /// The network with these affine maps, from the input to the output, rounded to `f32`.
    pub fn from_layers(layers: &[Layer], activation: Activation) -> Result<Self> {
        let sizes = chained_sizes(layers.iter().map(|(w, b)| (w.shape(), b.len())))?;
        let mut parameters = Vec::new();
        for (w, b) in layers {
            parameters.extend(w.transpose().iter().chain(b).map(|&value| value as f32));
        }
        Self::from_parameters(&sizes, &parameters, activation)
    }

    /// The network whose θ ∈ R^κ is W_1 row by row, b_1, W_2, b_2 and so on.
    pub fn from_parameters(sizes: &[usize], parameters: &[f32], activation: Activation) -> Result<Self> {
        check_sizes(sizes)?;
        check_size("the list of parameters", parameters.len(), parameter_count(sizes))?;
        check_finite(
            "the parameters",
            parameters,
            "they must fit in f32, so rescale or lower the learning rate",
        )?;
        let (mut tensors, mut rest) = (Vec::new(), parameters);
        for l in sizes.windows(2) {
            let (w, b);
            (w, rest) = rest.split_at(l[0] * l[1]);
            (b, rest) = rest.split_at(l[1]);
            tensors.push((Tensor::from_slice(w, (l[1], l[0]), &Device::Cpu)?, Tensor::new(b, &Device::Cpu)?));
        }
        Ok(Self { tensors, activation })
    }

    /// The network that shares these pairs (W, b). Pass the tensors of `Var`s to train it with
    /// candle's autograd.
    pub fn from_tensors(tensors: &[(Tensor, Tensor)], activation: Activation) -> Result<Self> {
        let shapes = tensors.iter().map(|(w, b)| Ok((w.dims2()?, b.dims1()?)));
        chained_sizes(shapes.collect::<Result<Vec<_>>>()?)?;
        Self::mapped(tensors, activation, |tensor| tensor.to_dtype(DType::F32))
    }

    /// The same network on another device.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Self::mapped(&self.tensors, self.activation, |tensor| tensor.to_device(device))
    }

    fn mapped(
        tensors: &[(Tensor, Tensor)],
        activation: Activation,
        map: impl Fn(&Tensor) -> candle_core::Result<Tensor>,
    ) -> Result<Self> {
        let tensors = tensors.iter().map(|(w, b)| Ok((map(w)?, map(b)?))).collect::<Result<_>>()?;
        Ok(Self { tensors, activation })
    }

    /// The pairs (W, b), as candle holds them.
    pub fn tensors(&self) -> &[(Tensor, Tensor)] {
        &self.tensors
    }

    /// The affine maps, from the input to the output.
    pub fn layers(&self) -> Result<Vec<Layer>> {
        let layer = |(w, b): &(Tensor, Tensor)| {
            let (rows, columns) = w.dims2()?;
            let w = DMatrix::from_row_iterator(rows, columns, numbers(w)?.into_iter().map(f64::from));
            Ok((w, DVector::from_vec(numbers(b)?).cast()))
        };
        self.tensors.iter().map(layer).collect()
    }

    /// θ, in the order of [`from_parameters`](Self::from_parameters).
    pub fn parameters(&self) -> Result<Vec<f32>> {
        let parts = self.tensors.iter().flat_map(|(w, b)| [numbers(w), numbers(b)]);
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }

    /// κ = Σ (l_i l_{i−1} + l_i), of Definition 5.4.
    pub fn parameter_count(&self) -> usize {
        parameter_count(&self.sizes())
    }

    /// l_0, …, l_L.
    pub fn sizes(&self) -> Vec<usize> {
        [self.inputs()].into_iter().chain(self.tensors.iter().map(|(_, b)| b.elem_count())).collect()
    }

    /// d = l_0.
    pub fn inputs(&self) -> usize {
        self.tensors[0].0.dims()[1]
    }

    /// m = l_L.
    pub fn outputs(&self) -> usize {
        self.tensors[self.depth() - 1].1.elem_count()
    }

    /// L, the number of affine maps.
    pub fn depth(&self) -> usize {
        self.tensors.len()
    }

    /// σ.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// The outputs for an `f32` tensor with one input in each row.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        check_size("a row of the input", x.dim(D::Minus1)?, self.inputs())?;
        let mut x = x.clone();
        for (i, (w, b)) in self.tensors.iter().enumerate() {
            if i > 0 {
                x = self.activation.on_tensor(&x)?;
            }
            x = Linear::new(w.clone(), Some(b.clone())).forward(&x)?;
        }
        Ok(x)
    }

    /// The output as a graph, with the present weights as its constants.
    pub fn graph(&self, x: &Expr) -> Result<Expr> {
        check_size("the input", x.width(), self.inputs())?;
        Ok(self.layers()?.iter().enumerate().fold(x.clone(), |x, (i, (w, b))| {
            let x = if i > 0 { self.activation.on_graph(&x) } else { x };
            x.apply(&Operator::dense(w)) + Expr::constant(b.as_slice())
        }))
    }
}

pub(crate) fn parameter_count(sizes: &[usize]) -> usize {
    sizes.windows(2).map(|l| l[1] * l[0] + l[1]).sum()
}

fn numbers(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.flatten_all()?.to_vec1()?)
}

/// l_0, …, l_L, from the shape of each W and the length of each b.
fn chained_sizes(shapes: impl IntoIterator<Item = ((usize, usize), usize)>) -> Result<Vec<usize>> {
    let mut sizes = Vec::new();
    for ((rows, columns), biases) in shapes {
        check_size("a layer's bias", biases, rows)?;
        check_size("a layer's input", columns, sizes.pop().unwrap_or(columns))?;
        sizes.extend([columns, rows]);
    }
    check_sizes(&sizes)?;
    Ok(sizes)
}
