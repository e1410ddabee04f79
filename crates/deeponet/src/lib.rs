//! Networks and DeepONets between Hilbert spaces.

mod activation;
mod adam;
mod error;
mod file;
mod fused;
mod network;
mod pool;

pub use activation::Activation;
pub use adam::{Adam, schedule};
pub use candle_core;
pub use error::{Error, Result};
pub use fused::{Fused, Pass, Workspace};
pub use hilbert::{self, nalgebra};
pub use network::{Layer, Network};
pub use pool::Pool;
