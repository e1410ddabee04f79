//! Runs a tape on one block of samples.

use std::cell::Cell;

use hilbert::kernel::Source;
use hilbert::{Block, Real, Row, block, vectorised};

use super::expr::Op;
use super::instruction::{Code, Instruction, Place};
use super::program::Program;
use super::strips::Strip;
use crate::{Binary, Unary};

/// Up to this many rows of scratch, one point is evaluated as a whole block. That needs no preparation.
const MOST_ROWS_FOR_A_POINT: usize = 1024;

impl<const I: usize, const O: usize> Program<I, O> {
    /// The outputs for one block. `scratch` grows as needed, and any number of programs can share it.
    ///
    /// # Panics
    /// If an input does not have the width that it was declared with.
    pub fn run<'a, T: Real>(&self, inputs: [&[Row<T>]; I], scratch: &'a mut Block<T>) -> [&'a [Row<T>]; O] {
        let rows = self.stretches.as_ref().map_or(self.rows, |stretches| stretches.rows);
        if scratch.len() < rows {
            scratch.resize(rows, Row::ZERO);
        }
        self.run_in(inputs, scratch)
    }

    /// The same, in a `scratch` that has at least [`scratch_rows`](Self::scratch_rows).
    pub fn run_in<'a, T: Real>(
        &self,
        inputs: [&[Row<T>]; I],
        scratch: &'a mut [Row<T>],
    ) -> [&'a [Row<T>]; O] {
        assert_eq!(inputs.map(<[_]>::len), self.widths);
        let Some(stretches) = &self.stretches else {
            run(&self.tape, &inputs, scratch, Strip::WHOLE);
            return self.outputs.clone().map(|rows| &scratch[rows]);
        };
        for stretch in &stretches.all {
            stretch.strips().for_each(|strip| run(&stretch.tape, &inputs, scratch, strip));
        }
        stretches.outputs.clone().map(|rows| &scratch[rows])
    }

    /// The outputs at one point, in `f64`.
    pub fn at(&self, inputs: [&[f64]; I]) -> [Vec<f64>; O] {
        if self.rows > MOST_ROWS_FOR_A_POINT {
            return self.single().run(inputs).map(<[f64]>::to_vec);
        }
        let inputs = inputs.map(block::repeated::<f64>);
        self.run(inputs.each_ref().map(Vec::as_slice), &mut Vec::new()).map(|output| block::lane(output, 0))
    }
}

/// Both versions are compiled here, once, for all the crates above.
#[used]
static COMPILED: (Run<f32>, Run<f64>) = (run, run);
type Run<T> = fn(&[Instruction], &[&[Row<T>]], &mut [Row<T>], Strip);

#[inline(never)]
pub(super) fn run<'a, T: Real>(
    tape: &'a [Instruction],
    inputs: &[&[Row<T>]],
    scratch: &mut [Row<T>],
    strip: Strip,
) {
    for Instruction { code, args, out } in tape {
        if let Code::Plain(Op::Linear(operator)) | Code::AddImage(operator) = code {
            if let Some(rest) = args.get(1).filter(|rest| !matches!(rest, Place::Rows(rows) if rows == out)) {
                let copy =
                    Instruction { code: Code::Plain(Op::Repeat), args: vec![rest.clone()], out: out.clone() };
                run(&[copy], inputs, scratch, Strip::WHOLE);
            }
            let (x, out) = match &args[0] {
                Place::Input(input) => (inputs[*input], &mut scratch[out.clone()]),
                Place::Rows(rows) => {
                    let [x, out] =
                        scratch.get_disjoint_mut([rows.clone(), out.clone()]).expect("rows differ");
                    (&*x, out)
                }
                Place::Constant(_) => unreachable!("the image of a constant is folded"),
            };
            if args.len() > 1 {
                operator.add_block(x, out)
            } else {
                operator.apply_block(x, out)
            }
            continue;
        }
        let cells = Cell::from_mut(&mut *scratch).as_slice_of_cells();
        let operand = |arg: &'a Place| match arg {
            Place::Input(input) => {
                Operand::Rows(Source::fixed(&inputs[*input][strip.of(0..inputs[*input].len())]))
            }
            Place::Constant(values) => Operand::Constant(&values[strip.of(0..values.len())]),
            Place::Rows(rows) => Operand::Rows(Source::changing(&cells[strip.of(rows.clone())])),
        };
        if let Code::Plain(Op::Each(each)) = code {
            each.run(&args.iter().map(operand).collect::<Vec<_>>(), &cells[out.clone()]);
            continue;
        }
        let mut operands = [Operand::Constant(&[1.0]); 3];
        operands.iter_mut().zip(args).for_each(|(slot, arg)| *slot = operand(arg));
        execute(code, operands, &cells[strip.of(out.clone())]);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a, T> {
    Rows(Source<'a, T>),
    Constant(&'a [f64]),
}

impl<T: Real> Operand<'_, T> {
    fn width(self) -> usize {
        match self {
            Self::Rows(rows) => rows.width(),
            Self::Constant(values) => values.len(),
        }
    }

    fn wide(self) -> Block<f64> {
        match self {
            Self::Rows(rows) => (0..rows.width()).map(|i| Row(rows.row(i).map(T::wide))).collect(),
            Self::Constant(values) => block::repeated(values),
        }
    }
}

/// Expands to one copy of the body for each listed function.
macro_rules! each_variant {
    ($value:expr, $type:ident: $($variant:ident)*, $f:ident => $body:expr) => {
        match $value {$($type::$variant => {
            const $f: $type = $type::$variant;
            $body
        })*}
    };
}

/// Expands to one vectorised copy of the body for each kind of each operand, in which `a(i)` is a row.
/// Choosing the kind inside the loop would send every row through the stack.
macro_rules! each_kind {
    (=> $body:expr) => { vectorised!($body) };
    ($a:ident $($rest:ident)* => $body:expr) => {
        match $a {
            Operand::Rows(rows) => {
                let $a = move |i| rows.row(i);
                each_kind!($($rest)* => $body)
            }
            Operand::Constant(values) => {
                let $a = move |i: usize| Row::splat(T::of(values[i.min(values.len() - 1)]));
                each_kind!($($rest)* => $body)
            }
        }
    };
}

/// Sets each row of `out` to `$lane`, an expression in the operands' numbers.
macro_rules! for_lanes {
    ($out:expr, $($operand:ident)* => $lane:expr) => {
        each_kind!($($operand)* => for (i, out) in $out.iter().enumerate() {
            $(let $operand = $operand(i);)*
            out.set(Row::from_fn(#[inline(always)] |lane| {
                $(let $operand = $operand[lane];)*
                $lane
            }));
        })
    };
}

impl<T: Real> Operand<'_, T> {
    /// Copies every `stride`-th row from `first` on.
    pub fn gather(self, first: usize, stride: usize, rows: &mut [Row<T>]) {
        let from = self;
        each_kind!(from => for (i, row) in rows.iter_mut().enumerate() {
            *row = from(first + i * stride);
        })
    }
}

#[inline(always)]
fn execute<T: Real>(code: &Code, [a, b, c]: [Operand<T>; 3], out: &[Cell<Row<T>>]) {
    match code {
        Code::Plain(Op::Unary(f)) => {
            each_variant!(f, Unary: Sin Cos Exp Log Sqrt Tanh Abs Step Softplus Sigmoid Inverse Erf NormalCdf Atan, F => for_lanes!(out, a => F.of(a)));
        }
        Code::Plain(Op::Binary(f)) => {
            each_variant!(f, Binary: Add Sub Mul Div Pow Max Min, F => for_lanes!(out, a b => F.of(a, b)))
        }
        Code::MulAdd => for_lanes!(out, a b c => a * b + c),
        Code::Dot | Code::Plain(Op::Sum) => {
            // A strip is summed by itself, so that a long tail of small terms is not lost to rounding.
            let (rows, before) =
                (a.width().max(b.width()), if let Operand::Rows(c) = c { Some(c) } else { None });
            each_kind!(a b => {
                let mut sum = Row::<T>::ZERO;
                for i in 0..rows {
                    let (a, b) = (a(i), b(i));
                    sum = Row::from_fn(|lane| sum[lane] + a[lane] * b[lane]);
                }
                let before = before.map_or(Row::ZERO, |sum| sum.row(0));
                out[0].set(Row::from_fn(|lane| before[lane] + sum[lane]));
            })
        }
        Code::Plain(op @ (Op::Custom(map) | Op::PullBack(map))) => {
            let mut wide = block::zeros(out.len());
            match op {
                Op::Custom(_) => map.evaluate(&a.wide(), &mut wide),
                _ => map.pull_back(&a.wide(), &b.wide(), &mut wide),
            }
            out.iter().zip(wide).for_each(|(row, wide)| row.set(Row(wide.map(T::of))));
        }
        Code::Plain(Op::Repeat) => for_lanes!(out, a => a),
        code => unreachable!("{code:?} is folded or resolved before it reaches an evaluator"),
    }
}
