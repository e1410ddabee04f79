//! Shallow networks that are fitted to a function's values and gradients together.
//!
//! A [`Ridge`] is a sum of softplus ridge functions and a diagonal quadratic. Its gradient costs no
//! more than its value, and a weighted sum of such networks is again one.
//!
//! [`Ridge::forward`] defines it on candle. Tests hold [`Ridge::graph`], and the fused kernels of
//! [`Pass::on`], to that definition and to its derivatives by autograd.

mod curvature;
mod definition;
mod fit;
mod kernel;

mod network;
mod pass;
mod preconditioner;
mod tensor;

pub use definition::softplus;
pub use fit::Fitting;
pub use network::Ridge;
pub use pass::{Pass, Samples, Sketch};

impl Pass {
    /// The sums over these blocks, by the fused kernels. Unless it is a pass for the curvature, they
    /// are half the squared misses in value and gradient, and then the derivative of that in θ.
    pub fn on<'a>(&self, blocks: impl Iterator<Item = Samples<'a>>) -> Vec<f64> {
        match &self.sketch {
            Some(sketch) => self.curvature(sketch, blocks),
            None => self.loss(blocks),
        }
    }
}
