//! Runs stretches of pointwise operations on wide blocks a few rows at a time.
//!
//! A wide block is larger than the cache, so each operation by itself would wait for memory.

use std::ops::Range;

use super::expr::Op;
use super::instruction::{Code, Instruction, Place};

/// From this many rows, a few blocks no longer fit in the cache together.
pub(super) const WIDE: usize = 256;

/// The rows of one strip.
pub(super) const STRIP: usize = 16;

/// Instructions that all run on one strip before any runs on the next.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub tape: Vec<Instruction>,
    /// The rows of its wide blocks, or 0 if it runs whole.
    span: usize,
}

/// A tape in stretches. A value that is read only in its own stretch has the rows of one strip.
#[derive(Clone, Debug)]
pub(super) struct Stretches<const O: usize> {
    pub all: Vec<Stretch>,
    pub outputs: [Range<usize>; O],
    pub rows: usize,
}

/// The part of each block that a run works on.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    span: usize,
    first: usize,
}

impl Strip {
    pub const WHOLE: Self = Self { span: 0, first: 0 };

    /// Its part of these rows: of a wide block, of a number, or of a value that exists only strip by strip.
    #[inline(always)]
    pub fn of(self, rows: Range<usize>) -> Range<usize> {
        if self.span == 0 || rows.len() == 1 {
            return rows;
        }
        let start = rows.start + if rows.len() == self.span { self.first } else { 0 };
        start..start + STRIP.min(self.span - self.first)
    }
}

impl Stretch {
    pub fn strips(&self) -> impl Iterator<Item = Strip> {
        (0..self.span.max(1)).step_by(STRIP).map(|first| Strip { span: self.span, first })
    }
}

impl<const O: usize> Stretches<O> {
    /// Appends a stretch. Its sums build up in rows of their own, since theirs may be in use until the last strip.
    pub fn push(&mut self, mut tape: Vec<Instruction>, span: usize) {
        let copy = |from: Place, out| Instruction { code: Code::Plain(Op::Repeat), args: vec![from], out };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for Instruction { args, out, .. } in
            tape.iter_mut().filter(|own| span > 0 && !own.code.is_pointwise())
        {
            let total = self.rows..self.rows + 1;
            self.rows += 1;
            before.push(copy(Place::Constant([0.0].into()), total.clone()));
            args.resize(2, Place::Constant([1.0].into()));
            args.push(Place::Rows(total.clone()));
            after.push(copy(Place::Rows(total.clone()), std::mem::replace(out, total)));
        }
        let parts = [(before, 0), (tape, span), (after, 0)].into_iter().filter(|(tape, _)| !tape.is_empty());
        self.all.extend(parts.map(|(tape, span)| Stretch { tape, span }));
    }
}
