//! The weights of a field network, its definition on candle, and its graph.

use candle_core::Tensor;
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use super::Sensors;
use crate::error::{Error, Result, check_size};
use crate::ridge::Ridge;

/// head(∫ local(the inputs at s) ds).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldNet {
    /// It reads every input of the sensors at one point.
    pub local: Ridge,
    /// It reads the learned reduction.
    pub head: Ridge,
}

impl FieldNet {
    /// Refuses sensors that have other inputs than it reads.
    pub fn check(&self, sensors: &Sensors) -> Result<()> {
        let Self { local, head } = self;
        check_size("the list of the sensors' inputs", sensors.inputs(), local.inputs.len())?;
        let is_whole = local.is_valid(sensors.inputs()) && local.width() > 0 && head.is_valid(1);
        if is_whole {
            Ok(())
        } else {
            Err(Error::Sizes(vec![local.inputs.len(), local.width(), head.width()]))
        }
    }

    /// The network times a number.
    pub fn times(&self, factor: f64) -> Self {
        Self { local: self.local.clone(), head: self.head.clone().scaled(&[1.0], factor) }
    }

    /// The learned reduction as a graph, from what the sensors [`read`](Sensors::read).
    ///
    /// # Panics
    /// If the sensors fail the [`check`](Self::check).
    pub fn reduction(&self, sensors: &Sensors, channels: &Expr) -> Expr {
        sensors
            .at_each(channels, [], |inputs, []| self.local.graph(inputs))
            .dot(&Expr::constant(sensors.weights()))
    }

    /// The value as a graph in the state.
    ///
    /// # Panics
    /// If the sensors fail the [`check`](Self::check).
    pub fn graph(&self, sensors: &Sensors, x: &Expr) -> Expr {
        self.head.graph(&self.reduction(sensors, &sensors.read(x)))
    }

    /// The definition of the network, on candle: its values, and its gradients in the inputs.
    ///
    /// `theta` has the [`parameters`](Ridge::parameters) of `local` and of `head`. `inputs` has the
    /// shape (inputs, points, samples) and is centred, and `weights` has one for each point.
    pub fn forward(
        &self,
        theta: [&Tensor; 2],
        inputs: &Tensor,
        weights: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let (_, points, samples) = inputs.dims3()?;
        let (values, slopes) = self.local.forward(theta[0], &inputs.flatten_from(1)?)?;
        let reduction = weights.unsqueeze(0)?.matmul(&values.reshape((points, samples))?)?;
        let (value, slope) = self.head.forward(theta[1], &(reduction - self.head.centre[0])?)?;
        Ok((value, slopes.reshape(inputs.shape())?.broadcast_mul(&weights.unsqueeze(1)?.matmul(&slope)?)?))
    }
}
