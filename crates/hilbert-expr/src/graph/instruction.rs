//! What a compiled graph is made of.

use std::sync::Arc;

use hilbert::Operator;

use super::expr::Op;

#[derive(Clone, Debug)]
pub(super) enum Code {
    Plain(Op),
    /// a × b + c.
    MulAdd,
    /// Σ a × b.
    Dot,
    /// The image of a, plus b. It keeps a concatenation from passing over the whole for each part.
    AddImage(Operator),
}

impl Code {
    /// Whether each row of the result reads only that row of each argument, or its only one.
    pub fn is_pointwise(&self) -> bool {
        matches!(self, Self::MulAdd | Self::Plain(Op::Unary(_) | Op::Binary(_) | Op::Repeat))
    }
}

/// Where a value is while the tape runs.
#[derive(Clone, Debug)]
pub enum Place {
    /// The input with this number.
    Input(usize),
    /// The same numbers for every sample.
    Constant(Arc<[f64]>),
    /// Rows of the scratch block.
    Rows(std::ops::Range<usize>),
}

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub code: Code,
    pub args: Vec<Place>,
    pub out: std::ops::Range<usize>,
}
