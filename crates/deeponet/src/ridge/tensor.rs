//! A [`Pass`] on candle, for any device. The fused kernels are faster ways to the same sums.

use candle_core::{DType, Tensor, Var};
use hilbert::LANES;
use hilbert::kernel::flat;

use super::definition::{Units, Weights};
use super::{Pass, Sketch};
use crate::Result;

/// The product of each pair of rows, summed over the samples.
fn gram(rows: &Tensor) -> candle_core::Result<Tensor> {
    rows.matmul(&rows.t()?)?.flatten_all()
}

impl Pass {
    /// The sums of [`on`](Self::on). The tensors are the four parts of [`Samples`](super::Samples),
    /// with a column for each sample. It works in `f64`, since the sums are long.
    pub fn on_tensors(&self, samples: [&Tensor; 4]) -> Result<Vec<f64>> {
        let [inputs, value, gradient, tangents] = samples;
        let wide = |tensor: &Tensor| tensor.to_dtype(DType::F64);
        let theta = Tensor::from_iter(self.theta.iter().map(|&p| f64::from(p)), inputs.device())?;
        let (inputs, tangents, coordinates) = (wide(inputs)?, wide(tangents)?, self.inputs - self.derived);
        let tangents = (0..self.derived).map(|r| tangents.narrow(0, r * coordinates, coordinates));
        let tangents = tangents.collect::<candle_core::Result<Vec<_>>>()?;
        let sums = if let Some(sketch) = &self.sketch {
            self.curvature_of_tensors(sketch, &theta, &inputs, &tangents)?
        } else {
            self.loss_of_tensors(&theta, [&inputs, &wide(value)?, &wide(gradient)?], &tangents)?
        };
        Ok(Tensor::cat(&sums, 0)?.to_vec1()?)
    }

    fn loss_of_tensors(
        &self,
        theta: &Tensor,
        samples: [&Tensor; 3],
        tangents: &[Tensor],
    ) -> Result<Vec<Tensor>> {
        let ([inputs, value, gradient], d, theta) = (samples, self.inputs, Var::from_tensor(theta)?);
        let (fitted, slopes) = Weights::new(&theta, d, self.width)?.forward(&inputs.narrow(0, 0, d)?)?;
        let mut miss = (slopes.narrow(0, self.derived, d - self.derived)? - gradient)?;
        for (r, tangent) in tangents.iter().enumerate() {
            miss = (miss + tangent.broadcast_mul(&slopes.narrow(0, r, 1)?)?)?;
        }
        let loss = (((fitted - value)?.sqr()?.sum_all()? + miss.sqr()?.sum_all()?)? / 2.0)?;
        let derivative = loss.backward()?.remove(&theta).expect("the loss depends on θ");
        Ok(vec![loss.reshape(1)?, derivative])
    }

    fn curvature_of_tensors(
        &self,
        sketch: &Sketch,
        theta: &Tensor,
        g: &Tensor,
        tangents: &[Tensor],
    ) -> Result<Vec<Tensor>> {
        let (d, samples, device) = (self.inputs, g.dim(1)?, g.device());
        let (weights, ones) = (Weights::new(theta, d, self.width)?, g.narrow(0, d, 1)?);
        let direction =
            Tensor::from_iter(flat(&sketch.direction).iter().map(|&sign| f64::from(sign)), device)?
                .reshape(((), 1, LANES))?
                .broadcast_as((d - self.derived, samples / LANES, LANES))?
                .reshape(((), samples))?;
        let along = tangents.iter().map(|tangent| (tangent * &direction)?.sum_keepdim(0));
        let tau = along.chain([Ok(direction.clone()), ones.zeros_like()]);
        let tau = Tensor::cat(&tau.collect::<candle_core::Result<Vec<_>>>()?, 0)?;

        let Units { softplus, sigmoid } = weights.units(&g.narrow(0, 0, d)?)?;
        let shift = weights.inner.matmul(&tau.narrow(0, 0, d)?)?;
        let slope = sigmoid.broadcast_mul(&weights.outer)?;
        let moved = (&slope * ((sigmoid.affine(-1.0, 1.0)? * &shift)? + 1.0)?)?;

        // The row of ones leads too, but has no square, and its weights are the biases.
        let leading = sketch.leading[..sketch.leading.len() - 1].iter().map(|&k| k as u32);
        let leading = Tensor::from_iter(leading, device)?;
        let [own, step] = [g, &tau].map(|all| all.index_select(&leading, 0)?.unsqueeze(1));
        let (own, step) = (own?, step?);
        let by_weights = (slope.broadcast_mul(&step)? + moved.broadcast_mul(&own)?)?;
        let by_linear = (&own + &step)?;
        let by_inputs =
            Tensor::cat(&[&by_linear, &((&by_linear + step)? * own)?, &by_weights], 1)?.flatten_to(1)?;
        let rows = Tensor::cat(&[&by_inputs, &ones, &moved, &(softplus + (sigmoid * shift)?)?], 0)?;
        let shared = Tensor::cat(&[Tensor::cat(&[&ones, &slope], 0)?, Tensor::cat(&[&ones, &moved], 0)?], 1)?;
        Ok(vec![gram(&rows)?, gram(&shared)?, g.narrow(0, 0, d)?.sqr()?.sum(1)?])
    }
}
