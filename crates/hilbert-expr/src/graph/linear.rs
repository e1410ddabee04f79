//! The linear terms of a graph, and their matrix.

use hilbert::{Entry, Operator};
use rustc_hash::FxHashMap;

use super::expr::{Expr, Op, ordered};
use crate::Binary;

impl Expr {
    /// Its terms L × `input` with a constant L, and the rest. The two add up to it.
    ///
    /// With `only_sparse`, terms that pass through a sum or through an operator that is not sparse stay
    /// in the rest, so that the first part has a [`sparse_matrix`](Self::sparse_matrix).
    pub fn split_linear(&self, input: &Self, only_sparse: bool) -> [Self; 2] {
        let mut known = FxHashMap::from_iter([(input.id(), [input.clone(), Self::zeros(input.width())])]);
        let parts = |node: &Self, known: &FxHashMap<usize, [Self; 2]>| {
            known.get(&node.id()).cloned().unwrap_or_else(|| [Self::zeros(node.width()), node.clone()])
        };
        for node in ordered(std::slice::from_ref(self)) {
            let args = &node.0.args;
            if !args.iter().any(|arg| known.contains_key(&arg.id())) {
                continue;
            }
            let is_broadcast =
                args.iter().any(|arg| known.contains_key(&arg.id()) && arg.width() != node.width());
            let split = match &node.0.op {
                Op::Linear(operator) if operator.is_sparse() || !only_sparse => {
                    parts(&args[0], &known).map(|part| part.apply(operator))
                }
                Op::Sum | Op::Repeat if !only_sparse => {
                    parts(&args[0], &known).map(|part| node.with_args(&[&part]))
                }
                _ if is_broadcast && only_sparse => continue,
                Op::Binary(f @ (Binary::Add | Binary::Sub)) => {
                    let [a, b] = [0, 1].map(|index| parts(&args[index], &known));
                    [0, 1].map(|part| a[part].binary(*f, &b[part]))
                }
                Op::Binary(Binary::Mul) if args[0].as_constant().is_some() => {
                    parts(&args[1], &known).map(|part| &args[0] * part)
                }
                _ => continue,
            };
            known.insert(node.id(), split);
        }
        parts(self, &known)
    }

    /// Its matrix, if it is made from `input` by sums, constant factors and sparse operators alone.
    pub fn sparse_matrix(&self, input: &Self) -> Option<Operator> {
        let mut known = FxHashMap::from_iter([(input.id(), Operator::identity(input.width()))]);
        for node in ordered(std::slice::from_ref(self)).into_iter().filter(|node| node.id() != input.id()) {
            let (args, rows) = (&node.0.args, node.width());
            let of = |index: usize| known.get(&args[index].id()).filter(|matrix| matrix.rows() == rows);
            let entries = match &node.0.op {
                Op::Constant(_) if node.is_zero() => Vec::new(),
                Op::Constant(_) => continue,
                Op::Linear(operator) if operator.is_sparse() => {
                    operator.compose(known.get(&args[0].id())?).ok()?.entries()
                }
                Op::Binary(Binary::Add) => [of(0)?.entries(), of(1)?.entries()].concat(),
                Op::Binary(Binary::Sub) if args[0].is_zero() => scaled(of(1)?, &[-1.0]),
                Op::Binary(Binary::Sub) => [of(0)?.entries(), scaled(of(1)?, &[-1.0])].concat(),
                Op::Binary(Binary::Mul) => scaled(of(1)?, args[0].as_constant()?),
                _ => return None,
            };
            known.insert(node.id(), Operator::sparse(rows, input.width(), merged(entries)).ok()?);
        }
        known.remove(&self.id())
    }
}

/// The entries, with each row times its factor, or all times the only one.
fn scaled(matrix: &Operator, factors: &[f64]) -> Vec<Entry> {
    matrix.entries().into_iter().map(|(i, j, a)| (i, j, factors[i.min(factors.len() - 1)] * a)).collect()
}

/// The same matrix with one entry in each place.
fn merged(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by_key(|&(i, j, _)| (i, j));
    let places = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
    places.map(|place| (place[0].0, place[0].1, place.iter().map(|entry| entry.2).sum())).collect()
}
