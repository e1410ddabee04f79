//! How the formulas themselves change with t.

use hilbert::{LANES, Row, block};
use hilbert_expr::{Expr, Function, Partition, Program, Variable};

use super::demand::{Demand, SHORTEST, towards_ends};
use crate::error::{Error, Result};
use crate::problem::Equation;

/// The even times at which signals are sampled. A prime is in step with no round frequency.
const MESH: usize = 1021;

#[derive(Default)]
pub(super) struct Formulas {
    /// The times within (0, T) at which one jumps or bends.
    pub switches: Vec<f64>,
    pub demand: Demand,
    /// Whether one is infinite at some time.
    pub is_singular: bool,
}

/// Each output of a program of the time, at each of these times.
fn sampled(program: &Program<1>, times: &[f64]) -> Vec<Vec<f64>> {
    let (mut signals, mut scratch) = (vec![Vec::new(); program.output_rows()[0].len()], Vec::new());
    for times in times.chunks(LANES) {
        let mut t = [Row::<f64>::ZERO];
        block::pack(times, &mut t);
        let [rows] = program.run([&t], &mut scratch);
        signals.iter_mut().zip(rows).for_each(|(signal, row)| signal.extend(&row[..times.len()]));
    }
    signals
}

/// The parts of the formulas that depend on nothing but the time.
fn parts_in_time(equation: &Equation) -> Result<Function<1>> {
    let (problem, t) = (&equation.problem, Expr::input(1));
    let scope = problem.spde.scope(problem.horizon, &t, &Expr::zeros(equation.model.dimension()));
    let parts = problem.terms().flat_map(|term| term.parts_in(Variable::Time));
    // Unequal weights keep the modes of a sequence from cancelling.
    let graphs = parts.map(|part| scope.elements(&part).map(|all| mixed(&all)));
    let graphs = graphs.collect::<hilbert_expr::Result<Vec<_>>>();
    let graphs = graphs.map_err(|source| Error::Term { part: "formulas of time", source })?;
    Ok(Function { outputs: [Expr::concat(&[graphs, vec![t.clone()]].concat())], inputs: [t] })
}

fn mixed(vector: &Expr) -> Expr {
    vector.dot(&Expr::constant(&(1..=vector.width()).map(|k| 1.0 / k as f64).collect::<Vec<_>>()))
}

impl Formulas {
    /// Finds the switches, and samples the formulas' own functions of t and each term at a typical `state`.
    pub fn read(equation: &Equation, state: &[f64]) -> Result<Self> {
        if !equation.problem.terms().any(|term| term.uses(&[Variable::Time])) {
            return Ok(Self::default());
        }
        let (horizon, own) = (equation.problem.horizon, parts_in_time(equation)?);
        let Partition { mut switches, ends, .. } = Partition::new(&own, [0.0, horizon]);
        let apart = SHORTEST * SHORTEST.sqrt() * horizon;
        switches.retain(|t| (apart..horizon - apart).contains(t));
        switches.dedup_by(|later, earlier| *later - *earlier < apart);

        let within = |pair: &[f64]| [1.0, 3.0, 5.0, 7.0].map(|j| pair[0] + (pair[1] - pair[0]) * j / 8.0);
        let mesh = hilbert::even_points(horizon, MESH + 1).into_iter().chain(towards_ends(horizon));
        let mut times: Vec<_> = ends.windows(2).flat_map(within).chain(mesh).collect();
        times.sort_by(f64::total_cmp);
        times.dedup_by(|later, earlier| *later - *earlier < SHORTEST * horizon / 4.0);
        let signals = Function::new([1], |[t]| {
            let terms =
                equation.parts(t, &Expr::constant(state), 1.0).into_iter().map(|(_, term)| mixed(&term));
            [Expr::concat(&terms.chain(own.call([t])).collect::<Vec<_>>())]
        })
        .compile();
        let at_ends = sampled(&signals, &[&[0.0, horizon][..], &switches].concat());
        let is_singular = at_ends.iter().flatten().any(|value| !value.is_finite());
        Ok(Self { switches, demand: Demand::of_signals(&times, &sampled(&signals, &times)), is_singular })
    }
}
