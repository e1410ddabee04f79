//! The definition of a ridge network, on candle.

use candle_core::{Result, Tensor};

use super::Ridge;

/// The parts of θ. Each has a row for each input or for each unit.
pub(super) struct Weights {
    constant: Tensor,
    linear: Tensor,
    square: Tensor,
    pub outer: Tensor,
    /// w_j in row j.
    pub inner: Tensor,
    biases: Tensor,
}

/// Each unit's value, and its derivative in the pre-activation, with a column for each sample.
pub(super) struct Units {
    pub softplus: Tensor,
    pub sigmoid: Tensor,
}

impl Weights {
    /// Splits θ, which is in the order of [`Ridge::parameters`].
    pub fn new(theta: &Tensor, inputs: usize, width: usize) -> Result<Self> {
        let mut start = 0;
        let mut next = |rows: usize, columns: usize| {
            start += rows * columns;
            theta.narrow(0, start - rows * columns, rows * columns)?.reshape((rows, columns))
        };
        let (constant, linear, square) = (next(1, 1)?, next(inputs, 1)?, next(inputs, 1)?);
        let (outer, units) = (next(width, 1)?, next(width, inputs + 1)?);
        let (inner, biases) = (units.narrow(1, 0, inputs)?.contiguous()?, units.narrow(1, inputs, 1)?);
        Ok(Self { constant, linear, square, outer, inner, biases })
    }

    pub fn units(&self, g: &Tensor) -> Result<Units> {
        let p = self.inner.matmul(g)?.broadcast_add(&self.biases)?;
        let softplus = softplus(&p)?;
        Ok(Units { sigmoid: (p - &softplus)?.exp()?, softplus })
    }

    /// The values, and the gradients in g.
    pub fn forward(&self, g: &Tensor) -> Result<(Tensor, Tensor)> {
        let (Units { softplus, sigmoid }, qg) = (self.units(g)?, g.broadcast_mul(&self.square)?);
        let quadratic = (qg.broadcast_add(&self.linear)? * g)?.sum_keepdim(0)?;
        let value = (quadratic + self.outer.t()?.matmul(&softplus)?)?.broadcast_add(&self.constant)?;
        let through_units = self.inner.t()?.matmul(&sigmoid.broadcast_mul(&self.outer)?)?;
        Ok((value, (through_units + (qg * 2.0)?.broadcast_add(&self.linear)?)?))
    }
}

impl Ridge {
    /// The definition of the network, on candle: its values and its gradients in g, for the
    /// [`parameters`](Self::parameters) `theta` and one column of `g` for each sample.
    pub fn forward(&self, theta: &Tensor, g: &Tensor) -> crate::Result<(Tensor, Tensor)> {
        Ok(Weights::new(theta, self.inputs.len(), self.width())?.forward(g)?)
    }
}

/// log(1 + eᵖ), in a form that cannot overflow.
pub fn softplus(p: &Tensor) -> Result<Tensor> {
    p.relu()? + (p.abs()?.neg()?.exp()? + 1.0)?.log()?
}
