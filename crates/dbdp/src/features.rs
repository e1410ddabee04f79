//! What the default networks read: the equation's own reductions, and then coordinates of the state.
//!
//! The reductions are the integrals, sums and point values through which φ, ψ and the obstacle
//! read the state. Those of φ are taken of S(T − t)x, where the state is heading.

use hilbert::Operator;
use hilbert_expr::{Expr, Function, Term, Variable};
use stochastic::{Generator, Semigroup};

use crate::{Equation, Error, Result};

const MAX_REDUCTIONS: usize = 6;

#[derive(Clone, Debug)]
pub(crate) struct Features {
    horizon: f64,
    semigroup: Semigroup,
    /// The semigroup of −A, where A generates a group. Coordinates then move with the flow, in
    /// which u changes slowly.
    backwards: Option<Semigroup>,
    /// Each reduction of the state, and whether it is taken where the state is heading.
    reductions: Vec<(Function<1>, bool)>,
}

/// The features at one time.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// From a state to its coordinates.
    pub to: Operator,
    /// From coordinates to the state.
    pub from: Operator,
    pub reductions: Vec<Function<1>>,
}

impl Features {
    pub fn new(equation: &Equation) -> Result<Self> {
        let Equation { problem, model, .. } = equation;
        let (horizon, n, entries) = (problem.horizon, model.dimension(), model.generator.entries());
        let is_group = matches!(problem.spde.generator, Generator::Wave { .. } | Generator::Shift { .. });
        let backwards = is_group
            .then(|| Semigroup::new(&Operator::sparse(n, n, entries.iter().map(|&(i, j, a)| (i, j, -a)))?))
            .transpose()?;

        let (mut reductions, mut seen) = (Vec::new(), Vec::new());
        let probe: Vec<_> = (1..=n).map(|k| (1.0 + (1.7 * k as f64).sin().abs()) / k as f64).collect();
        let terms = [
            ("terminal", Some(&problem.terminal), true),
            ("obstacle", problem.obstacle.as_ref(), false),
            ("driver", Some(&problem.driver), false),
        ];
        for (part, term, is_terminal) in terms {
            for reduction in term.map(Term::reductions).unwrap_or_default().iter().take(8 * MAX_REDUCTIONS) {
                // A network is also read at its neighbours' times. A reduction that moves with t
                // would there leave the surface of features that the network was trained on.
                if !is_terminal && reduction.uses(&[Variable::Time]) {
                    continue;
                }
                let x = Expr::input(n);
                let scope = problem.spde.scope(horizon, &horizon.into(), &x);
                let function = Function {
                    outputs: [scope.scalar(reduction).map_err(|source| Error::Term { part, source })?],
                    inputs: [x],
                };
                let is_carried = is_terminal && !entries.is_empty();
                // Formulas often repeat a reduction, and equal ones agree at any state.
                let signature = (function.compile().at([&probe])[0][0].to_bits(), is_carried);
                if !seen.contains(&signature) && reductions.len() < MAX_REDUCTIONS {
                    seen.push(signature);
                    reductions.push((function, is_carried));
                }
            }
        }
        Ok(Self { horizon, semigroup: model.semigroup.clone(), backwards, reductions })
    }

    /// The number of reductions.
    pub fn derived(&self) -> usize {
        self.reductions.len()
    }

    pub fn at(&self, t: f64) -> Result<Frame> {
        let left = (self.horizon - t).max(0.0);
        let heading = self.semigroup.at(left)?;
        let n = heading.rows();
        let at_time = |(reduction, is_carried): &(Function<1>, bool)| {
            Function::new([n], |[x]| {
                reduction.call([&if *is_carried { x.apply(&heading) } else { x.clone() }])
            })
        };
        let reductions = self.reductions.iter().map(at_time).collect();
        Ok(match &self.backwards {
            Some(backwards) => Frame { to: heading, from: backwards.at(left)?, reductions },
            None => Frame { to: Operator::identity(n), from: Operator::identity(n), reductions },
        })
    }
}

impl Frame {
    /// Each reduction of a state.
    pub fn reductions_of(&self, x: &Expr) -> Vec<Expr> {
        self.reductions.iter().map(|reduction| reduction.call([x])[0].clone()).collect()
    }

    /// These features of a state. Every network reads all the reductions.
    pub fn read(&self, inputs: &[usize], x: &Expr) -> Expr {
        let derived = self.reductions.len();
        let entries = inputs.iter().enumerate().skip(derived).map(|(row, input)| (row, input - derived, 1.0));
        let choice =
            Operator::sparse(inputs.len(), x.width(), entries).expect("a network's inputs are features");
        let coordinates = x.apply(&self.to).apply(&choice);
        if derived == 0 {
            coordinates
        } else {
            coordinates + Expr::concat(&self.reductions_of(x)).embed(0, inputs.len())
        }
    }

    /// A gradient in the state, as a gradient in the coordinates.
    pub fn gradient(&self, gradient: &Expr) -> Expr {
        gradient.apply(&self.from.adjoint())
    }
}
