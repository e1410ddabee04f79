//! Where samples are held and programs run, and the ranks that share them. The rest of the solver
//! sees only an [`Engine`] and its [`Batch`]es.

mod batch;
mod blocks;
mod cuda;
mod engine;
mod evaluate;
mod key;
mod team;
mod tensors;
#[cfg(test)]
mod tests;

pub(crate) use batch::{Batch, Chunk, Labelled, Moments};
pub(crate) use engine::Engine;
pub(crate) use key::Purpose;
pub use team::Team;
