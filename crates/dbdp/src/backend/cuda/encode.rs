//! Programs as the words that `kernels/tape.cuh` reads.

use candle_core::{Result, bail};
use hilbert::Operator;
use hilbert_expr::{Binary, Line, Operation, Place, Program, Unary};

/// The codes are numbered in this order.
const UNARY: [Unary; 14] = {
    use Unary::*;
    [Sin, Cos, Exp, Log, Sqrt, Tanh, Abs, Step, Softplus, Sigmoid, Inverse, Erf, NormalCdf, Atan]
};
const BINARY: [Binary; 7] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Pow, Max, Min]
};
const MUL_ADD: usize = UNARY.len() + BINARY.len();
const DOT: usize = MUL_ADD + 1;
const REPEAT: usize = MUL_ADD + 2;
const SPARSE: usize = MUL_ADD + 3;
const DENSE: usize = MUL_ADD + 4;

const IS_CONSTANT: usize = 1 << 31;
const IS_REPEATED: usize = 1 << 30;

const LINE_WORDS: usize = 8;

/// Matrices with more entries stay on the device, since later programs are likely to use them too.
const LARGEST_INLINE: usize = 1 << 15;

/// The two words of an address.
pub fn split(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// Where each input lies in the scratch, after the program's own rows, and the rows in all.
pub fn input_rows<const I: usize, const O: usize>(program: &Program<I, O>) -> ([usize; I], usize) {
    let mut end = program.scratch_rows();
    let starts = program.input_widths().map(|width| {
        end += width;
        end - width
    });
    (starts, end)
}

/// The lines and then their numbers. `resident` gives the address of a matrix, column by column.
pub fn encode<const I: usize, const O: usize>(
    program: &Program<I, O>,
    mut resident: impl FnMut(&Operator) -> Result<u64>,
) -> Result<Vec<u32>> {
    let (mut words, (inputs, _)) = (vec![0; LINE_WORDS * program.tape().count()], input_rows(program));
    for (index, Line { operation, args, out }) in program.tape().enumerate() {
        let mut operand = |place: Option<&Place>| {
            let (start, rows) = match place {
                Some(Place::Input(input)) => (inputs[*input], program.input_widths()[*input]),
                Some(Place::Rows(rows)) => (rows.start, rows.len()),
                Some(Place::Constant(values)) => (IS_CONSTANT | push(&mut words, values), values.len()),
                None => (IS_CONSTANT | push(&mut words, &[1.0]), 1),
            };
            (if rows == 1 { start | IS_REPEATED } else { start }, rows)
        };
        let [(a, a_rows), (b, b_rows), (c, _)] = [0, 1, 2].map(|k| operand(args.get(k)));
        let (code, b, c, address) = match operation {
            Operation::Unary(f) => (code_among(&UNARY, f)?, b, c, 0),
            Operation::Binary(f) => (UNARY.len() + code_among(&BINARY, f)?, b, c, 0),
            Operation::MulAdd => (MUL_ADD, b, c, 0),
            Operation::Dot => (DOT, b, a_rows.max(b_rows), 0),
            Operation::Repeat => (REPEAT, b, c, 0),
            Operation::Linear(map) if map.is_sparse() => (SPARSE, push_sparse(&mut words, map), 0, 0),
            Operation::Linear(map) if map.rows() * map.columns() > LARGEST_INLINE => {
                (DENSE, 0, map.columns(), resident(map)?)
            }
            Operation::Linear(map) => (DENSE, push(&mut words, map.to_matrix().as_slice()), map.columns(), 0),
            Operation::Opaque => bail!("{}", crate::backend::evaluate::OPAQUE),
            Operation::Each(_) => bail!("no kernel runs a program at each point"),
        };
        let (line, entries) = words[LINE_WORDS * index..][..LINE_WORDS].split_at_mut(LINE_WORDS - 2);
        line.copy_from_slice(&[code, out.start, out.len(), a, b, c].map(|field| field as u32));
        entries.copy_from_slice(&split(address));
    }
    Ok(words)
}

fn code_among<F: PartialEq + std::fmt::Debug>(known: &[F], f: F) -> Result<usize> {
    let Some(code) = known.iter().position(|known| *known == f) else { bail!("no kernel computes {f:?}") };
    Ok(code)
}

/// Appends the numbers, and returns their place.
fn push(words: &mut Vec<u32>, numbers: &[f64]) -> usize {
    words.extend(numbers.iter().map(|&number| (number as f32).to_bits()));
    words.len() - numbers.len()
}

/// Appends the pairs of column and number, and then where each row's pairs start. It returns the
/// place of the latter.
fn push_sparse(words: &mut Vec<u32>, operator: &Operator) -> usize {
    let mut starts = Vec::with_capacity(operator.rows() + 1);
    for (row, column, number) in operator.entries() {
        starts.resize(row + 1, words.len() as u32);
        words.extend([column as u32, (number as f32).to_bits()]);
    }
    starts.resize(operator.rows() + 1, words.len() as u32);
    words.extend(&starts);
    words.len() - starts.len()
}
