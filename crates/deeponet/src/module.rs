//! Networks as layers of a candle model.

use candle_core::{Module, Tensor};

use crate::{DeepOnet, Error, Network};

fn in_candle(error: Error) -> candle_core::Error {
    if let Error::Candle(error) = error { error } else { candle_core::Error::wrap(error) }
}

impl Module for Network {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        Network::forward(self, x).map_err(in_candle)
    }
}

impl Module for DeepOnet {
    fn forward(&self, states: &Tensor) -> candle_core::Result<Tensor> {
        DeepOnet::forward(self, states).map_err(in_candle)
    }
}
