//! Runs a program on candle, an operation at a time. A tensor has a column for each sample.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use candle_core::{DType, Device, Result, Tensor, bail};
use deeponet::ridge::softplus;
use hilbert::Operator;
use hilbert_expr::{Binary, Line, Operation, Place, Program, Unary};

pub const OPAQUE: &str = "a map that is given by code runs only on the device `cpu`";

/// The most matrices that stay on the device.
const KEPT: usize = 256;

/// Watching an operator keeps its key from passing to another.
type Watch = std::sync::Weak<dyn Send + Sync>;

/// One of candle's messages, without the backtrace that may follow it.
pub fn cause(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// The matrices of dense operators, on a device.
#[derive(Debug)]
pub struct Matrices {
    pub device: Device,
    known: Mutex<HashMap<usize, (Watch, Tensor)>>,
}

impl Matrices {
    pub fn new(device: Device) -> Self {
        Self { device, known: Mutex::default() }
    }

    /// The operator's matrix, with a row for each of its columns.
    pub fn transposed(&self, operator: &Operator) -> Result<Tensor> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, matrix)) = known.get(&operator.identity_key()) {
            return Ok(matrix.clone());
        }
        if known.len() >= KEPT {
            known.retain(|_, (watch, _)| watch.strong_count() > 0);
        }
        let matrix = self.tensor(operator.to_matrix().as_slice())?.reshape((operator.columns(), ()))?;
        known.insert(operator.identity_key(), (operator.watch(), matrix.clone()));
        Ok(matrix)
    }

    /// The numbers, as a column.
    fn tensor(&self, numbers: &[f64]) -> Result<Tensor> {
        Tensor::from_iter(numbers.iter().map(|&number| number as f32), &self.device)?.unsqueeze(1)
    }

    fn apply(&self, operator: &Operator, x: &Tensor) -> Result<Tensor> {
        if let Some(factors) = operator.factors() {
            // Each factor takes the slowest axis and leaves it as the fastest, after the samples.
            let turn = |x: Tensor, factor: &Operator| {
                self.apply(factor, &x.reshape((factor.columns(), ()))?)?.t()?.contiguous()
            };
            return factors
                .iter()
                .try_fold(x.clone(), turn)?
                .reshape(((), operator.rows()))?
                .t()?
                .contiguous();
        }
        if !operator.is_sparse() {
            return self.transposed(operator)?.t()?.matmul(x);
        }
        let (rows, columns, factors): (Vec<_>, Vec<_>, Vec<_>) =
            operator.entries().into_iter().map(|(i, j, factor)| (i as u32, j as u32, factor)).collect();
        let terms = x
            .index_select(&Tensor::new(columns, &self.device)?, 0)?
            .broadcast_mul(&self.tensor(&factors)?)?;
        let zeros = Tensor::zeros((operator.rows(), x.dim(1)?), DType::F32, &self.device)?;
        zeros.index_add(&Tensor::new(rows, &self.device)?, &terms, 0)
    }
}

/// The program's outputs.
pub fn evaluate<const I: usize, const O: usize>(
    program: &Program<I, O>,
    inputs: [&Tensor; I],
    samples: usize,
    matrices: &Matrices,
) -> Result<Vec<Tensor>> {
    let mut scratch = HashMap::<usize, Tensor>::new();
    for Line { operation, args, out } in program.tape() {
        let args = args.iter().map(|arg| match arg {
            Place::Input(input) => Ok(inputs[*input].clone()),
            Place::Constant(values) => matrices.tensor(values),
            Place::Rows(rows) => Ok(scratch[&rows.start].clone()),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        let spread = |k: usize| args[k].broadcast_as((out.len(), samples));
        let value = match operation {
            Operation::Unary(f) => unary(f, &spread(0)?),
            Operation::Binary(f) => binary(f, &spread(0)?, &spread(1)?),
            Operation::MulAdd => (spread(0)? * spread(1)?)? + spread(2)?,
            Operation::Dot if args.len() == 1 => args[0].sum_keepdim(0),
            Operation::Dot => args[0].broadcast_mul(&args[1])?.sum_keepdim(0),
            Operation::Linear(operator) => matrices.apply(operator, &args[0]),
            Operation::Repeat => spread(0)?.contiguous(),
            Operation::Each(each) => {
                // The points become further samples.
                let columns = each.points() * samples;
                let by_point =
                    |arg: &Tensor| arg.broadcast_as((arg.dim(0)?, samples))?.reshape(((), columns));
                let input = Tensor::cat(&args.iter().map(by_point).collect::<Result<Vec<_>>>()?, 0)?;
                evaluate(each.program(), [&input], columns, matrices)?[0].reshape(((), samples))
            }
            Operation::Opaque => bail!("{OPAQUE}"),
        };
        scratch.insert(out.start, value?);
    }
    Ok(program.output_rows().iter().map(|rows| scratch[&rows.start].clone()).collect())
}

/// `a` where it is NaN, and `value` elsewhere.
fn keeping_nan(a: &Tensor, value: &Tensor) -> Result<Tensor> {
    a.ne(a)?.where_cond(a, value)
}

fn unary(f: Unary, a: &Tensor) -> Result<Tensor> {
    match f {
        Unary::Sin => a.sin(),
        Unary::Cos => a.cos(),
        Unary::Exp => a.exp(),
        Unary::Log => a.log(),
        Unary::Sqrt => a.sqrt(),
        Unary::Tanh => a.tanh(),
        Unary::Abs => a.abs(),
        Unary::Step => keeping_nan(a, &a.ge(0.0)?.to_dtype(DType::F32)?),
        Unary::Softplus => softplus(a),
        Unary::Sigmoid => (a.neg()?.exp()? + 1.0)?.recip(),
        Unary::Inverse => a.eq(0.0)?.where_cond(a, &a.recip()?),
        Unary::Erf => a.erf(),
        Unary::NormalCdf => (a * std::f64::consts::FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5),
        Unary::Atan => arctangent(a),
    }
}

/// candle has none. Three halvings of the angle leave a short series.
fn arctangent(a: &Tensor) -> Result<Tensor> {
    let halved = |a: Tensor, _| &a / ((a.sqr()? + 1.0)?.sqrt()? + 1.0)?;
    let small = (0..3).try_fold(a.clamp(-1e15, 1e15)?, halved)?;
    let series = [5.0, 3.0, 1.0].into_iter().try_fold(small.affine(0.0, 1.0 / 7.0)?, |tail, odd: f64| {
        (small.sqr()? * tail)?.affine(-1.0, 1.0 / odd)
    })?;
    keeping_nan(a, &((small * series)? * 8.0)?)
}

fn binary(f: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    match f {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Pow => power(a, b),
        Binary::Max => keeping_nan(a, &a.gt(b)?.where_cond(a, b)?),
        Binary::Min => keeping_nan(a, &a.lt(b)?.where_cond(a, b)?),
    }
}

/// aᵇ. candle's own is NaN for a negative a, also where b is whole.
fn power(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (size, parity) = (a.abs()?.pow(b)?, (b - ((b / 2.0)?.floor()? * 2.0)?)?);
    let signed = b.eq(&b.floor()?)?.where_cond(&(&size * parity.affine(-2.0, 1.0)?)?, &(a * f64::NAN)?)?;
    b.eq(0.0)?.where_cond(&b.ones_like()?, &a.lt(0.0)?.where_cond(&signed, &size)?)
}
