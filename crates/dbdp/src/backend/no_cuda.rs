//! The queue of a build without CUDA, which can never be opened.

use candle_core::{Device, Result, Tensor};
use deeponet::ridge::Pass;
use hilbert_expr::Program;

use super::batch::Chunk;
use super::evaluate::Matrices;
use super::key::Key;
use crate::error::LaunchError;

#[derive(Debug)]
pub enum Queue {}

impl Queue {
    pub fn open() -> crate::Result<(Self, Device)> {
        Err(LaunchError::NoCuda.into())
    }

    pub fn normals(&mut self, _: Key, _: &Chunk, _: usize) -> Result<Tensor> {
        match *self {}
    }

    pub fn run<const I: usize, const O: usize>(
        &mut self,
        _: &Program<I, O>,
        _: [&Tensor; I],
        _: usize,
        _: &Matrices,
    ) -> Result<Option<Vec<Tensor>>> {
        match *self {}
    }

    pub fn flush(&mut self) -> Result<()> {
        match *self {}
    }

    pub fn pass(&mut self, _: &Pass, _: [&Tensor; 4]) -> Result<Vec<f64>> {
        match *self {}
    }
}
