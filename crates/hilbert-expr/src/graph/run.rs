//! Runs a tape on one block of samples.

use hilbert::{Block, LANES, Real, Row, block, vectorised};

use super::expr::Op;
use super::program::{Code, Place, Program};
use crate::{Binary, Unary};

#[derive(Clone, Copy)]
enum Operand<'a, T> {
    Rows(&'a [Row<T>]),
    Constant(&'a [f64]),
}

impl<T: Real> Operand<'_, T> {
    fn width(self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Constant(values) => values.len(),
        }
    }

    /// Row `i`, or the only row.
    #[inline(always)]
    fn row(self, i: usize) -> Row<T> {
        match self {
            Self::Rows(rows) => rows[i.min(rows.len() - 1)],
            Self::Constant(values) => Row::splat(T::of(values[i.min(values.len() - 1)])),
        }
    }

    fn wide(self) -> Block<f64> {
        (0..self.width()).map(|i| Row(self.row(i).map(T::wide))).collect()
    }
}

impl<const I: usize, const O: usize> Program<I, O> {
    /// The outputs for one block. `scratch` grows as needed, and any number of programs can share it.
    ///
    /// # Panics
    /// If an input does not have the width that it was declared with.
    pub fn run<'a, T: Real>(&self, inputs: [&[Row<T>]; I], scratch: &'a mut Block<T>) -> [&'a [Row<T>]; O] {
        assert_eq!(inputs.map(<[_]>::len), self.widths);
        if scratch.len() < self.rows {
            scratch.resize(self.rows, Row::ZERO);
        }
        for instruction in &self.tape {
            let (below, rest) = scratch.split_at_mut(instruction.out.start);
            let (out, above) = rest.split_at_mut(instruction.out.len());
            let arg = |i: usize| match instruction.args.get(i) {
                Some(Place::Input(input)) => Operand::Rows(inputs[*input]),
                Some(Place::Constant(values)) => Operand::Constant(values),
                Some(Place::Rows(rows)) if rows.end <= below.len() => Operand::Rows(&below[rows.clone()]),
                Some(Place::Rows(rows)) => {
                    Operand::Rows(&above[rows.start - instruction.out.end..][..rows.len()])
                }
                None => Operand::Constant(&[1.0]),
            };
            execute(&instruction.code, [arg(0), arg(1), arg(2)], out);
        }
        self.outputs.clone().map(|rows| &scratch[rows])
    }

    /// The outputs at one point, in `f64`.
    pub fn at(&self, inputs: [&[f64]; I]) -> [Vec<f64>; O] {
        let inputs = inputs.map(block::repeated::<f64>);
        self.run(inputs.each_ref().map(Vec::as_slice), &mut Vec::new()).map(|output| block::lane(output, 0))
    }
}

/// Expands to one vectorised loop for each listed function.
macro_rules! each_variant {
    ($value:expr, $type:ident: $($variant:ident)*, $f:ident => $body:expr) => {
        match $value {$($type::$variant => vectorised!({
            let $f = $type::$variant;
            $body
        }),)*}
    };
}

/// Sets each row of `out` to `$lane`, an expression in the operands' numbers.
macro_rules! for_lanes {
    ($out:expr, $($operand:ident)* => $lane:expr) => {
        for (i, row) in $out.iter_mut().enumerate() {
            $(let $operand = $operand.row(i);)*
            for lane in 0..LANES {
                $(let $operand = $operand[lane];)*
                row[lane] = $lane;
            }
        }
    };
}

fn execute<T: Real>(code: &Code, [a, b, c]: [Operand<T>; 3], out: &mut [Row<T>]) {
    match (code, a) {
        (Code::Plain(Op::Unary(f)), _) => {
            each_variant!(f, Unary: Sin Cos Exp Log Sqrt Tanh Abs Step Softplus Sigmoid Inverse, f => for_lanes!(out, a => f.of(a)));
        }
        (Code::Plain(Op::Binary(f)), _) => {
            each_variant!(f, Binary: Add Sub Mul Div Pow Max Min, f => for_lanes!(out, a b => f.of(a, b)))
        }
        (Code::MulAdd, _) => vectorised!(for_lanes!(out, a b c => a * b + c)),
        (Code::Dot | Code::Plain(Op::Sum), _) => vectorised!({
            let mut sum = Row::ZERO;
            for i in 0..a.width().max(b.width()) {
                let (a, b) = (a.row(i), b.row(i));
                for lane in 0..LANES {
                    sum[lane] += a[lane] * b[lane];
                }
            }
            out[0] = sum;
        }),
        (Code::Plain(Op::Linear(operator)), Operand::Rows(x)) => operator.apply_block(x, out),
        (Code::Plain(op @ (Op::Custom(map) | Op::PullBack(map))), _) => {
            let mut wide = block::zeros(out.len());
            match op {
                Op::Custom(_) => map.evaluate(&a.wide(), &mut wide),
                _ => map.pull_back(&a.wide(), &b.wide(), &mut wide),
            }
            out.iter_mut().zip(wide).for_each(|(row, wide)| *row = Row(wide.map(T::of)));
        }
        (Code::Plain(Op::Repeat), _) => vectorised!(for_lanes!(out, a => a)),
        (Code::Plain(op), _) => unreachable!("{op:?} is folded or resolved before it reaches a tape"),
    }
}
