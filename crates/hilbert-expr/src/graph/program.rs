//! Compiles a graph to a flat tape: shared work once, products fused, buffers reused.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use super::Function;
use super::expr::{Op, ordered_by};
use super::instruction::{Code, Instruction, Place};
use super::strips::{STRIP, Stretches, WIDE};
use crate::{Binary, Unary};

/// A compiled [`Function`], which evaluates blocks of samples in `f32` or `f64`.
#[derive(Clone, Debug)]
pub struct Program<const I: usize, const O: usize = 1> {
    pub(super) widths: [usize; I],
    pub(super) tape: Vec<Instruction>,
    /// The same work as the processor does it, if it has wide blocks.
    pub(super) stretches: Option<Stretches<O>>,
    pub(super) outputs: [Range<usize>; O],
    pub(super) rows: usize,
    pub(super) key: usize,
    cost: usize,
}

static COMPILED: AtomicUsize = AtomicUsize::new(0);

struct Value {
    code: Code,
    args: Vec<usize>,
    width: usize,
}

impl Value {
    /// The rows that it can take a strip at a time, or 0.
    fn span(&self, values: &[Self]) -> usize {
        let is_sum = matches!(self.code, Code::Dot | Code::Plain(Op::Sum));
        let rows = self.args.iter().map(|&arg| values[arg].width).fold(self.width, usize::max);
        if rows >= WIDE && (is_sum || self.code.is_pointwise()) { rows } else { 0 }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Constant(Vec<u64>),
    Unary(Unary),
    Binary(Binary),
    Sum,
    Repeat(usize),
    /// An operator or a node that is equal only to itself.
    Address(usize),
}

impl<const I: usize, const O: usize> Function<I, O> {
    /// The function, ready to run on blocks.
    pub fn compile(&self) -> Program<I, O> {
        Program::new(self)
    }
}

impl<const I: usize, const O: usize> Program<I, O> {
    fn new(function: &Function<I, O>) -> Self {
        let (mut values, outputs) = distinct_values(function);
        let mut uses = vec![0; values.len()];
        values.iter().flat_map(|value| &value.args).chain(&outputs).for_each(|&arg| uses[arg] += 1);
        fuse(&mut values, &mut uses);

        let order: Vec<_> = (0..values.len()).filter(|&index| uses[index] > 0).collect();
        let (tape, rows, places) = allocate(&values, &order, uses.clone(), |index| values[index].width);
        let is_wide = values.iter().any(|value| value.width >= WIDE);
        let stretches = is_wide.then(|| in_stretches(values, uses, outputs));
        Self {
            widths: function.inputs.each_ref().map(|input| input.width()),
            outputs: outputs.map(|output| rows_of(&places[output])),
            rows: stretches.as_ref().map_or(rows, |stretches| rows.max(stretches.rows)),
            key: COMPILED.fetch_add(1, Ordering::Relaxed),
            cost: tape.iter().map(Instruction::cost).sum(),
            tape,
            stretches,
        }
    }

    /// The work for one sample, in units of one multiply-add of a matrix product.
    pub fn cost(&self) -> usize {
        self.cost
    }

    /// The widths of the inputs.
    pub fn input_widths(&self) -> [usize; I] {
        self.widths
    }
}

impl Instruction {
    fn cost(&self) -> usize {
        let rows = self
            .args
            .iter()
            .map(|arg| if let Place::Rows(rows) = arg { rows.len() } else { 1 })
            .fold(self.out.len(), usize::max);
        16 + match &self.code {
            Code::Plain(Op::Linear(operator)) => operator.cost() + 4 * rows,
            Code::Plain(Op::Unary(Unary::Abs | Unary::Step)) => 4 * rows,
            Code::Plain(Op::Unary(_)) => 16 * rows,
            Code::Plain(Op::Binary(Binary::Pow) | Op::Custom(_) | Op::PullBack(_)) => 1000 * rows,
            Code::Plain(Op::Each(each)) => each.points() * each.program().cost() + 4 * rows,
            _ => 4 * rows,
        }
    }
}

/// The inputs, then each distinct computation once, and which of them are the outputs.
fn distinct_values<const I: usize, const O: usize>(function: &Function<I, O>) -> (Vec<Value>, [usize; O]) {
    let mut values: Vec<_> = function
        .inputs
        .iter()
        .map(|input| Value { code: Code::Plain(Op::Input), args: vec![], width: input.width() })
        .collect();
    let mut index: FxHashMap<_, _> =
        function.inputs.iter().enumerate().map(|(i, input)| (input.id(), i)).collect();
    let mut known = FxHashMap::default();
    for node in ordered_by(&function.outputs, |node| {
        if matches!(node.0.op, Op::Surrogate) { &node.0.args[..1] } else { &node.0.args }
    }) {
        let key = match &node.0.op {
            Op::Input => {
                assert!(
                    index.contains_key(&node.id()),
                    "the graph has an input that the function does not list"
                );
                continue;
            }
            Op::Surrogate => {
                index.insert(node.id(), index[&node.0.args[0].id()]);
                continue;
            }
            Op::Constant(values) => Key::Constant(values.iter().map(|value| value.to_bits()).collect()),
            Op::Unary(f) => Key::Unary(*f),
            Op::Binary(f) => Key::Binary(*f),
            Op::Linear(operator) => Key::Address(operator.identity_key()),
            Op::Each(each) => Key::Address(Arc::as_ptr(each) as usize),
            Op::Sum => Key::Sum,
            Op::Repeat => Key::Repeat(node.width()),
            Op::Custom(_) | Op::PullBack(_) => Key::Address(node.id()),
        };
        let args: Vec<_> = node.0.args.iter().map(|arg| index[&arg.id()]).collect();
        let found = *known.entry((key, args.clone())).or_insert_with(|| {
            values.push(Value { code: Code::Plain(node.0.op.clone()), args, width: node.width() });
            values.len() - 1
        });
        index.insert(node.id(), found);
    }
    let outputs = function.outputs.each_ref().map(|output| {
        let found = index[&output.id()];
        if !values[found].args.is_empty() {
            return found;
        }
        values.push(Value { code: Code::Plain(Op::Repeat), args: vec![found], width: output.width() });
        values.len() - 1
    });
    (values, outputs)
}

/// Merges a product into the sum that is its only use, which saves a pass over memory.
fn fuse(values: &mut [Value], uses: &mut [usize]) {
    for i in 0..values.len() {
        let code = match values[i].code {
            Code::Plain(Op::Binary(Binary::Add)) => Code::MulAdd,
            Code::Plain(Op::Sum) => Code::Dot,
            _ => continue,
        };
        let is_lone_product =
            |&arg: &usize| uses[arg] == 1 && matches!(values[arg].code, Code::Plain(Op::Binary(Binary::Mul)));
        if let Some(position) = values[i].args.iter().rposition(is_lone_product) {
            let product = values[i].args.remove(position);
            values[i].args = [&values[product].args[..], &values[i].args].concat();
            (values[i].code, uses[product]) = (code, 0);
        }
    }
}

/// Merges an embedding of a narrower vector into the wide sum that is its only use.
fn fuse_images(values: &mut [Value], uses: &mut [usize]) {
    for i in 0..values.len() {
        let Value { code: Code::Plain(Op::Binary(Binary::Add)), ref args, width: width @ WIDE.. } = values[i]
        else {
            continue;
        };
        let embedding = |[image, rest]: [usize; 2]| match &values[image].code {
            Code::Plain(Op::Linear(map))
                if uses[image] == 1 && map.is_sparse() && map.columns() < width && map.rows() == width =>
            {
                Some((map.clone(), image, rest))
            }
            _ => None,
        };
        if let Some((map, image, rest)) =
            embedding([args[1], args[0]]).or_else(|| embedding([args[0], args[1]]))
        {
            values[i] = Value { code: Code::AddImage(map), args: vec![values[image].args[0], rest], width };
            uses[image] = 0;
        }
    }
}

fn rows_of(output: &Place) -> Range<usize> {
    let Place::Rows(rows) = output else { unreachable!("outputs are copied") };
    rows.clone()
}

/// The tape that computes these values in order, its rows of scratch, and the place of each value.
fn allocate(
    values: &[Value],
    order: &[usize],
    mut uses: Vec<usize>,
    size: impl Fn(usize) -> usize,
) -> (Vec<Instruction>, usize, Vec<Place>) {
    let (mut places, mut tape, mut rows) = (vec![Place::Rows(0..0); values.len()], Vec::new(), 0);
    let mut free = FxHashMap::<usize, Vec<usize>>::default();
    for &index in order {
        let (Value { code, args, .. }, width) = (&values[index], size(index));
        places[index] = match code {
            Code::Plain(Op::Input) => Place::Input(index),
            Code::Plain(Op::Constant(values)) => Place::Constant(values.clone()),
            _ => {
                args.iter().for_each(|&arg| uses[arg] -= 1);
                let mut dead: Vec<_> = (args.iter().filter(|&&arg| uses[arg] == 0))
                    .filter_map(
                        |&arg| if let Place::Rows(rows) = &places[arg] { Some(rows.clone()) } else { None },
                    )
                    .collect();
                dead.sort_by_key(|rows| (rows.len() == width, rows.start));
                dead.dedup();
                // Writing over an argument keeps less in the cache.
                let is_in_place = code.is_pointwise() || matches!(code, Code::AddImage(_));
                let reused = dead.pop_if(|rows| rows.len() == width && is_in_place);
                let start = reused
                    .map(|rows| rows.start)
                    .or_else(|| free.entry(width).or_default().pop())
                    .unwrap_or(rows);
                rows = rows.max(start + width);
                let args = args.iter().map(|&arg| places[arg].clone()).collect();
                tape.push(Instruction { code: code.clone(), args, out: start..start + width });
                dead.into_iter().for_each(|rows| free.entry(rows.len()).or_default().push(rows.start));
                Place::Rows(start..start + width)
            }
        };
    }
    (tape, rows, places)
}

/// For each value, its stage and its [span](Value::span). Wide pointwise operations come together in
/// the stages between those that need whole blocks or finished sums.
fn stages(values: &[Value], order: &[usize]) -> Vec<(usize, usize)> {
    let spans: Vec<_> = values.iter().map(|value| value.span(values)).collect();
    let wait = |arg: usize, user: usize| {
        usize::from(spans[arg] > 0 && !(spans[user] > 0 && values[arg].code.is_pointwise()))
    };
    let mut stages = vec![0; values.len()];
    for &index in order {
        stages[index] =
            values[index].args.iter().map(|&arg| stages[arg] + wait(arg, index)).max().unwrap_or(0);
    }
    // What is no narrower than its arguments is put off until it is needed, so that it need not be stored.
    let mut latest = vec![stages.iter().copied().max().unwrap_or(0); values.len()];
    for &index in order.iter().rev() {
        let Value { args, width, .. } = &values[index];
        if args.iter().all(|&arg| values[arg].width <= *width) {
            stages[index] = latest[index];
        }
        args.iter().for_each(|&arg| latest[arg] = latest[arg].min(stages[index] - wait(arg, index)));
    }
    stages.into_iter().zip(spans).collect()
}

fn in_stretches<const O: usize>(
    mut values: Vec<Value>,
    mut uses: Vec<usize>,
    outputs: [usize; O],
) -> Stretches<O> {
    fuse_images(&mut values, &mut uses);
    let (values, mut order) = (&values, Vec::from_iter((0..values.len()).filter(|&index| uses[index] > 0)));
    let stages = stages(values, &order);
    order.sort_by_key(|&index| stages[index]);
    let mut is_passing: Vec<_> =
        values.iter().zip(&stages).map(|(value, &(_, span))| span > 0 && value.code.is_pointwise()).collect();
    outputs.iter().for_each(|&output| is_passing[output] = false);
    for &index in &order {
        values[index].args.iter().for_each(|&arg| is_passing[arg] &= stages[arg] == stages[index]);
    }
    let size = |index: usize| if is_passing[index] { STRIP } else { values[index].width };
    let (tape, rows, places) = allocate(values, &order, uses, size);

    let mut stretches =
        Stretches { all: Vec::new(), outputs: outputs.map(|output| rows_of(&places[output])), rows };
    let mut tape = tape.into_iter();
    order.retain(|&index| matches!(places[index], Place::Rows(_)));
    for own in order.chunk_by(|&a, &b| stages[a] == stages[b]) {
        stretches.push(tape.by_ref().take(own.len()).collect(), stages[own[0]].1);
    }
    stretches
}
