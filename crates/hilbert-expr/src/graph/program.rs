//! Compiles a graph to a flat tape: shared work once, products fused, buffers reused.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use super::Function;
use super::expr::{Op, ordered_by};
use crate::{Binary, Unary};

#[derive(Clone, Debug)]
pub(super) enum Code {
    Plain(Op),
    /// a × b + c.
    MulAdd,
    /// Σ a × b.
    Dot,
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

/// A compiled [`Function`], which evaluates blocks of samples in `f32` or `f64`.
#[derive(Clone, Debug)]
pub struct Program<const I: usize, const O: usize = 1> {
    pub(super) widths: [usize; I],
    pub(super) tape: Vec<Instruction>,
    pub(super) outputs: [std::ops::Range<usize>; O],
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

        let (mut places, mut tape, mut rows, mut cost) = (Vec::<Place>::new(), Vec::new(), 0, 0);
        let mut free = FxHashMap::<usize, Vec<usize>>::default();
        for (index, Value { code, args, width }) in values.into_iter().enumerate() {
            let place = match &code {
                Code::Plain(Op::Input) => Place::Input(index),
                Code::Plain(Op::Constant(values)) => Place::Constant(values.clone()),
                _ if uses[index] == 0 => Place::Rows(0..0),
                _ => {
                    args.iter().for_each(|&arg| uses[arg] -= 1);
                    let mut dead: Vec<_> = (args.iter().filter(|&&arg| uses[arg] == 0))
                        .filter_map(|&arg| {
                            if let Place::Rows(rows) = &places[arg] { Some(rows.clone()) } else { None }
                        })
                        .collect();
                    dead.sort_by_key(|rows| (rows.len() == width, rows.start));
                    dead.dedup();
                    // Writing over an argument keeps less in the cache.
                    let reused = dead.pop_if(|rows| rows.len() == width && code.is_pointwise());
                    let start = reused
                        .map(|rows| rows.start)
                        .or_else(|| free.entry(width).or_default().pop())
                        .unwrap_or(rows);
                    rows = rows.max(start + width);
                    let instruction = Instruction {
                        code,
                        args: args.iter().map(|&arg| places[arg].clone()).collect(),
                        out: start..start + width,
                    };
                    cost += instruction.cost();
                    tape.push(instruction);
                    dead.into_iter().for_each(|rows| free.entry(rows.len()).or_default().push(rows.start));
                    Place::Rows(start..start + width)
                }
            };
            places.push(place);
        }
        let outputs = outputs.map(|output| {
            if let Place::Rows(rows) = &places[output] {
                rows.clone()
            } else {
                unreachable!("outputs are copied")
            }
        });
        let key = COMPILED.fetch_add(1, Ordering::Relaxed);
        Self { widths: function.inputs.each_ref().map(|input| input.width()), tape, outputs, rows, key, cost }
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
