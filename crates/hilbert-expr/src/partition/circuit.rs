//! A function of one number as a list of scalar operations, to evaluate on points or on intervals.

use rustc_hash::FxHashMap;

use super::interval::{Enclosure, Interval};
use crate::{Binary, Operation, Place, Program, Unary};

/// A matrix with more entries than this is too dear to bound on every piece, and is only sampled.
const MAX_ENTRIES: usize = 1 << 18;

/// One number, computed from earlier gates.
#[derive(Clone, Debug)]
enum Gate {
    Input,
    /// NaN also stands for a number that only the program can compute.
    Constant(f64),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The sum of these gates, each times its factor.
    Combination(Vec<(usize, f64)>),
}

impl Gate {
    fn args(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Input | Self::Constant(_) => vec![],
            Self::Unary(_, a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Combination(terms) => terms.iter_mut().map(|(a, _)| a).collect(),
        }
    }
}

pub(super) struct Circuit {
    gates: Vec<Gate>,
}

/// What changes sign where a gate jumps or bends.
pub(super) struct Trigger {
    /// The gate that jumps or bends.
    pub gate: usize,
    /// The gates that it is computed from.
    pub sources: Vec<usize>,
    /// Its last gate is the number whose sign matters.
    pub circuit: Circuit,
}

impl Circuit {
    pub fn new(program: &Program<1>) -> Self {
        let mut circuit = Self { gates: vec![Gate::Input] };
        let mut scratch = vec![0; program.scratch_rows()];
        for line in program.tape() {
            let gates_of = |place: &Place| match place {
                Place::Input(_) => vec![0],
                Place::Constant(values) => values.iter().map(|&a| circuit.push(Gate::Constant(a))).collect(),
                Place::Rows(rows) => scratch[rows.clone()].to_vec(),
            };
            let args: Vec<_> = line.args.iter().map(gates_of).collect();
            let gates = circuit.push_operation(line.operation, &args, line.out.len());
            scratch[line.out].copy_from_slice(&gates);
        }
        circuit
    }

    fn push(&mut self, gate: Gate) -> usize {
        self.gates.push(gate);
        self.gates.len() - 1
    }

    /// Adds a line of a tape, and gives the gate of each of its `rows`.
    fn push_operation(&mut self, operation: Operation, args: &[Vec<usize>], rows: usize) -> Vec<usize> {
        let arg = |index: usize, row: usize| args[index][row.min(args[index].len() - 1)];
        let product = |row: usize| Gate::Binary(Binary::Mul, arg(0, row), arg(1, row));
        let gates: Vec<_> = match operation {
            Operation::Repeat => return (0..rows).map(|row| arg(0, row)).collect(),
            Operation::Unary(f) => (0..rows).map(|row| Gate::Unary(f, arg(0, row))).collect(),
            Operation::Binary(f) => (0..rows).map(|row| Gate::Binary(f, arg(0, row), arg(1, row))).collect(),
            Operation::MulAdd => {
                (0..rows).map(|row| Gate::Binary(Binary::Add, self.push(product(row)), arg(2, row))).collect()
            }
            Operation::Dot => {
                let count = args.iter().map(Vec::len).max().unwrap_or(0);
                let term = |row| (if args.len() == 1 { arg(0, row) } else { self.push(product(row)) }, 1.0);
                vec![Gate::Combination((0..count).map(term).collect())]
            }
            Operation::Linear(map) if map.is_sparse() || map.rows() * map.columns() <= MAX_ENTRIES => {
                let mut sums = vec![Vec::new(); rows];
                map.entries().into_iter().for_each(|(i, j, factor)| sums[i].push((args[0][j], factor)));
                sums.into_iter().map(Gate::Combination).collect()
            }
            Operation::Linear(_) | Operation::Each(_) | Operation::Opaque => {
                vec![Gate::Constant(f64::NAN); rows]
            }
        };
        gates.into_iter().map(|gate| self.push(gate)).collect()
    }

    pub fn gate_count(&self) -> usize {
        self.gates.len()
    }

    /// The value of the last gate at a point.
    pub fn at(&self, point: f64) -> f64 {
        let mut values: Vec<f64> = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            values.push(match *gate {
                Gate::Input => point,
                Gate::Constant(value) => value,
                Gate::Unary(f, a) => f.of(values[a]),
                Gate::Binary(f, a, b) => f.of(values[a], values[b]),
                Gate::Combination(ref terms) => terms.iter().map(|&(a, factor)| factor * values[a]).sum(),
            });
        }
        values[values.len() - 1]
    }

    /// Bounds on every gate over a piece.
    pub fn enclose(&self, piece: Interval) -> Vec<Enclosure> {
        let mut bounds: Vec<Enclosure> = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            bounds.push(match *gate {
                Gate::Input => Enclosure { value: piece, slope: 1.0.into() },
                Gate::Constant(value) => value.into(),
                Gate::Unary(f, a) => bounds[a].unary(f),
                Gate::Binary(Binary::Mul, a, b) if a == b => bounds[a].square(),
                Gate::Binary(f, a, b) => bounds[a].binary(f, bounds[b]),
                Gate::Combination(ref terms) => terms.iter().fold(0.0.into(), |sum, &(a, factor)| {
                    sum.binary(Binary::Add, bounds[a].binary(Binary::Mul, factor.into()))
                }),
            });
        }
        bounds
    }

    /// The trigger of each step, abs, max and min, after those that it is computed from.
    pub fn triggers(&self) -> impl Iterator<Item = Trigger> {
        self.gates.iter().enumerate().filter_map(|(index, gate)| match *gate {
            Gate::Unary(Unary::Step | Unary::Abs, a) => Some(self.trigger(index, &[(a, 1.0)])),
            Gate::Binary(Binary::Max | Binary::Min, a, b) => {
                Some(self.trigger(index, &[(a, 1.0), (b, -1.0)]))
            }
            _ => None,
        })
    }

    fn trigger(&self, gate: usize, terms: &[(usize, f64)]) -> Trigger {
        let mut needed = FxHashMap::default();
        let mut waiting: Vec<_> = terms.iter().map(|&(a, _)| a).collect();
        while let Some(index) = waiting.pop() {
            needed.entry(index).or_insert_with(|| {
                let mut source = self.gates[index].clone();
                waiting.extend(source.args().into_iter().map(|a| *a));
                source
            });
        }
        let mut needed: Vec<_> = needed.into_iter().collect();
        needed.sort_by_key(|(index, _)| *index);
        let (sources, mut gates): (Vec<_>, Vec<_>) = needed.into_iter().unzip();
        gates.push(Gate::Combination(terms.to_vec()));
        for arg in gates.iter_mut().flat_map(Gate::args) {
            *arg = sources.partition_point(|source| source < arg);
        }
        Trigger { gate, sources, circuit: Self { gates } }
    }
}
