//! A program's tape, for evaluators on other devices.

use std::ops::Range;

use hilbert::Operator;

use super::Each;
use super::expr::Op;
use super::instruction::{Code, Place};
use super::program::Program;
use crate::{Binary, Unary};

/// What a [`Line`] computes. An operand of one row is repeated to the rows of the others.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// f(a).
    Unary(Unary),
    /// f(a, b).
    Binary(Binary),
    /// a × b + c.
    MulAdd,
    /// Σ a × b over the rows, or Σ a if there is no b.
    Dot,
    /// The image of a, which is not a constant.
    Linear(&'a Operator),
    /// a itself.
    Repeat,
    /// A program at each of some points, on any number of arguments.
    Each(&'a Each),
    /// A [`BlockMap`](super::BlockMap) or its pull-back, which only [`Program::run`] can evaluate.
    Opaque,
}

/// One line of a tape.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// What it computes.
    pub operation: Operation<'a>,
    /// a, b and c, as far as it has them.
    pub args: &'a [Place],
    /// The rows of the scratch block that it sets. Only a pointwise operation may have them as an argument too.
    pub out: Range<usize>,
}

impl<const I: usize, const O: usize> Program<I, O> {
    /// The lines, in the order in which they run.
    pub fn tape(&self) -> impl Iterator<Item = Line<'_>> {
        self.tape.iter().map(|instruction| {
            let operation = match &instruction.code {
                Code::Plain(Op::Unary(f)) => Operation::Unary(*f),
                Code::Plain(Op::Binary(f)) => Operation::Binary(*f),
                Code::MulAdd => Operation::MulAdd,
                Code::Dot | Code::Plain(Op::Sum) => Operation::Dot,
                Code::Plain(Op::Linear(operator)) => Operation::Linear(operator),
                Code::Plain(Op::Repeat) => Operation::Repeat,
                Code::Plain(Op::Each(each)) => Operation::Each(each),
                Code::Plain(_) | Code::AddImage(_) => Operation::Opaque,
            };
            Line { operation, args: &instruction.args, out: instruction.out.clone() }
        })
    }

    /// The rows of the scratch block.
    pub fn scratch_rows(&self) -> usize {
        self.rows
    }

    /// The rows of the scratch block that hold each output at the end.
    pub fn output_rows(&self) -> [Range<usize>; O] {
        self.outputs.clone()
    }

    /// Equal for clones of one program, and for no others.
    pub fn identity_key(&self) -> usize {
        self.key
    }
}
