//! Runs a tape on one sample, with consecutive coordinates in the lanes.
//!
//! A block of large states is far larger than the cache, and is wasted on fewer than 64 samples.

use std::ops::Range;

use hilbert::kernel::{flat, flat_mut};
use hilbert::{Block, LANES, Real, Row, block, vectorised};
use rustc_hash::FxHashMap;

use super::expr::Op;
use super::instruction::{Code, Instruction, Place};
use super::program::Program;
use super::run::run;
use super::strips::Strip;

/// A [`Program`] with the memory to evaluate one sample at a time.
#[derive(Clone, Debug)]
pub struct Single<T, const I: usize, const O: usize = 1> {
    lines: Vec<Line>,
    inputs: [Slot; I],
    outputs: [Slot; O],
    scratch: Block<T>,
}

/// A vector in the scratch. One number fills its row, so that it meets every lane of other vectors.
#[derive(Clone, Debug)]
struct Slot {
    rows: Range<usize>,
    width: usize,
}

#[derive(Clone, Debug)]
struct Line {
    /// The instruction on the rows of the slots.
    instruction: Instruction,
    args: Vec<Slot>,
    out: Slot,
}

impl Slot {
    fn new<T: Real>(width: usize, scratch: &mut Block<T>) -> Self {
        let start = scratch.len();
        scratch.resize(start + width.div_ceil(LANES), Row::ZERO);
        Self { rows: start..scratch.len(), width }
    }

    fn numbers<'a, T: Real>(&self, scratch: &'a [Row<T>]) -> &'a [T] {
        &flat(&scratch[self.rows.clone()])[..self.width]
    }

    fn set<T: Real>(&self, scratch: &mut [Row<T>], numbers: impl IntoIterator<Item = T>) {
        flat_mut(&mut scratch[self.rows.clone()])
            .iter_mut()
            .zip(numbers)
            .for_each(|(place, number)| *place = number);
        self.fill_up(scratch);
    }

    /// Repeats the last number in the lanes after it, where stale ones could be slow to compute with.
    fn fill_up<T: Real>(&self, scratch: &mut [Row<T>]) {
        if let ([.., last], spare) = flat_mut(&mut scratch[self.rows.clone()]).split_at_mut(self.width) {
            spare.fill(*last);
        }
    }
}

impl<const I: usize, const O: usize> Program<I, O> {
    /// The same program for one sample at a time. It pays where vectors have hundreds of coordinates.
    pub fn single<T: Real>(&self) -> Single<T, I, O> {
        let (mut scratch, mut slots) = (Block::new(), FxHashMap::default());
        let inputs = self.widths.map(|width| Slot::new(width, &mut scratch));
        let mut slot = |place: &Place| match place {
            Place::Input(input) => inputs[*input].clone(),
            Place::Rows(rows) => {
                slots.entry(rows.clone()).or_insert_with(|| Slot::new(rows.len(), &mut scratch)).clone()
            }
            Place::Constant(values) => {
                let slot = Slot::new(values.len(), &mut scratch);
                slot.set(&mut scratch, values.iter().map(|&value| T::of(value)));
                slot
            }
        };
        let line = |Instruction { code, args, out }: &Instruction| {
            let (args, out) = (Vec::from_iter(args.iter().map(&mut slot)), slot(&Place::Rows(out.clone())));
            let places = args.iter().map(|arg| Place::Rows(arg.rows.clone())).collect();
            Line {
                instruction: Instruction { code: code.clone(), args: places, out: out.rows.clone() },
                args,
                out,
            }
        };
        let lines = self.tape.iter().map(line).collect();
        let outputs = self.outputs.clone().map(|rows| slot(&Place::Rows(rows)));
        Single { lines, inputs, outputs, scratch }
    }
}

impl<T: Real, const I: usize, const O: usize> Single<T, I, O> {
    /// The outputs for one sample.
    ///
    /// # Panics
    /// If an input does not have the width that it was declared with.
    pub fn run(&mut self, inputs: [&[T]; I]) -> [&[T]; O] {
        for (slot, input) in self.inputs.iter().zip(inputs) {
            assert_eq!(input.len(), slot.width);
            slot.set(&mut self.scratch, input.iter().copied());
        }
        self.lines.iter().for_each(|line| line.run(&mut self.scratch));
        self.outputs.each_ref().map(|slot| slot.numbers(&self.scratch))
    }
}

impl Line {
    fn run<T: Real>(&self, scratch: &mut [Row<T>]) {
        let Self { instruction, args, out } = self;
        match &instruction.code {
            Code::Plain(Op::Linear(operator)) => {
                let [x, image] =
                    scratch.get_disjoint_mut([args[0].rows.clone(), out.rows.clone()]).expect("rows differ");
                operator.apply_one(&flat(x)[..args[0].width], &mut flat_mut(image)[..out.width]);
                out.fill_up(scratch);
            }
            Code::Dot | Code::Plain(Op::Sum) => {
                let total = vectorised!(self.total(scratch));
                out.set(scratch, [total]);
            }
            Code::Plain(Op::Custom(_) | Op::PullBack(_) | Op::Each(_)) => {
                let blocks: Vec<Block<T>> = args
                    .iter()
                    .map(|arg| arg.numbers(scratch).iter().map(|&a| Row::splat(a)).collect())
                    .collect();
                let args = (0..args.len()).map(Place::Input).collect();
                let (own, mut image) =
                    (Instruction { args, out: 0..out.width, ..instruction.clone() }, block::zeros(out.width));
                run(&[own], &Vec::from_iter(blocks.iter().map(Vec::as_slice)), &mut image, Strip::WHOLE);
                out.set(scratch, image.iter().map(|row| row[0]));
            }
            _ => run(std::slice::from_ref(instruction), &[], scratch, Strip::WHOLE),
        }
    }

    /// The sum over coordinates of the product of the arguments.
    #[inline(always)]
    fn total<T: Real>(&self, scratch: &[Row<T>]) -> T {
        let (width, mut sum) = (self.args.iter().map(|arg| arg.width).max().unwrap_or(0), Row::ZERO);
        for i in 0..width.div_ceil(LANES) {
            let mut product = Row::splat(T::ONE);
            for Slot { rows, .. } in &self.args {
                let factor = &scratch[(rows.start + i).min(rows.end - 1)];
                product = Row::from_fn(|lane| product[lane] * factor[lane]);
            }
            product[LANES.min(width - i * LANES)..].fill(T::ZERO);
            sum = Row::from_fn(|lane| sum[lane] + product[lane]);
        }
        sum.total()
    }
}
