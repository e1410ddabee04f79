//! What the networks read: the equation's own reductions, and then coordinates of the state.
//!
//! The reductions are the integrals, sums and point values through which φ, ψ and the obstacle
//! read the state. Those of φ are taken of S(T − t)x, where the state is heading.

use std::sync::{Arc, OnceLock};

use deeponet::field::Sensors;
use hilbert::{Operator, Row};
use hilbert_expr::{Expr, Function, Kind, Term, Variable};
use serde::{Deserialize, Serialize};
use stochastic::{Generator, Semigroup};

use super::sensing::{Instruments, Sensing};
use crate::error::{Error, Result};
use crate::problem::{Equation, Survey, deviation, or_one};

/// Each reduction adds a row of gradients to every sample.
const MOST_REDUCTIONS: usize = 6;

/// The deviation of a price's logarithm from which on that is a feature too.
const WIDE: f64 = 0.5;

/// Any of the elements near the largest may overtake it. The features see those within these shares of its deviation.
const SOFTNESS: [f64; 4] = [0.25, 0.5, 0.125, 1.0];

/// A semigroup is unstable if it grows by this factor within the horizon.
const UNSTABLE: f64 = 2.0;

/// The choice of features. It is saved with the networks, so that they keep their meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Features {
    reductions: Vec<Reduction>,
    /// Whether the coordinates are those of S(T − t)x. Under a group, u changes slowly in them.
    follow_flow: bool,
    /// That of the rules of quadrature in the reductions.
    fineness: usize,
    /// What field networks read. A solution without them may lack it.
    #[serde(default)]
    sensing: Sensing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reduction {
    /// It is read at t = T.
    term: Term,
    /// Whether it is taken of S(T − t)x.
    is_carried: bool,
}

impl Reduction {
    /// For the largest element of a sequence, a smooth one in which those within about this `range` of it count.
    fn softened(&self, range: f64) -> Option<Self> {
        let others = ((self.term.largest_of()? - &self.term) / range).exp().sum();
        Some(Self { term: &self.term + range * others.log(), ..*self })
    }
}

/// The features as graphs.
#[derive(Clone, Debug)]
pub(crate) struct Frames {
    horizon: f64,
    semigroup: Semigroup,
    /// The semigroup of −A, if the coordinates follow the flow.
    backwards: Option<Semigroup>,
    /// Each reduction, and whether it is carried.
    reductions: Vec<(Function<1>, bool)>,
    instruments: Arc<Lazy>,
}

/// The features at one time.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// From a state to its coordinates.
    pub to: Operator,
    /// From coordinates to the state.
    pub from: Operator,
    pub reductions: Vec<Function<1>>,
    t: f64,
    instruments: Arc<Lazy>,
}

/// The sensors, which are built when a field network first reads them.
#[derive(Debug)]
struct Lazy {
    sensing: Sensing,
    equation: Equation,
    built: OnceLock<Result<Instruments>>,
}

fn lowered(equation: &Equation, term: &Term, fineness: usize) -> Result<Function<1>> {
    let (problem, x) = (&equation.problem, Expr::input(equation.model.dimension()));
    let scope = problem.spde.scope(problem.horizon, &problem.horizon.into(), &x).finer(fineness);
    let value = scope.scalar(term).map_err(|source| Error::Term { part: "features", source })?;
    Ok(Function { outputs: [value], inputs: [x] })
}

/// The logarithm of each price that spreads so far that its own scale suits only its largest values.
fn logarithms(equation: &Equation, survey: &Survey) -> Vec<Reduction> {
    let (places, start) = (equation.model.geometric_coordinates(), &equation.problem.start.mean);
    let is_wide = |&&k: &&usize| {
        let logs = Row::from_fn(|i| (survey.ends[k][i] / start[k]).ln());
        deviation(&[logs]) > WIDE
    };
    let logarithm = |&k: &usize| {
        let price = Term::from(Variable::Xk).element((k + 1) as f64) / start[k];
        Reduction { term: price.max(f64::from(f32::EPSILON)).log(), is_carried: false }
    };
    places.iter().filter(|_| places.len() <= MOST_REDUCTIONS).filter(is_wide).map(logarithm).collect()
}

impl Features {
    pub fn choose(equation: &Equation, survey: &Survey, fineness: usize) -> Result<Self> {
        let Equation { problem, model, .. } = equation;
        let of = |term: &Term, is_carried| {
            term.reductions().into_iter().map(move |term| Reduction { term, is_carried })
        };
        // A network is also read at its neighbours' times. A reduction that moves with t would there
        // leave the surface of features that the network was trained on.
        let running = problem.running_terms().flat_map(|term| of(term, false));
        // A controlled state does not head where an unstable generator would take it.
        let is_held =
            equation.hamiltonian.is_some() && model.semigroup.at(problem.horizon)?.norm() > UNSTABLE;
        let candidates = of(&problem.terminal, !(is_held || model.generator.entries().is_empty()))
            .chain(running.filter(|reduction| !reduction.term.uses(&[Variable::Time])))
            .chain(logarithms(equation, survey));

        let probe: Vec<_> = (1..=model.dimension()).map(|k| (2.0 + (k as f64).sin()) / k as f64).collect();
        let (mut reductions, mut seen) = (Vec::new(), Vec::new());
        for reduction in candidates.take(MOST_REDUCTIONS * MOST_REDUCTIONS) {
            // Formulas often repeat a reduction, and equal ones agree at any state.
            let [value] = lowered(equation, &reduction.term, fineness)?.compile().at([&probe]);
            let signature = (value[0].to_bits(), reduction.is_carried);
            if !seen.contains(&signature) && reductions.len() < MOST_REDUCTIONS {
                seen.push(signature);
                reductions.push(reduction);
            }
        }
        let largest = reductions
            .iter()
            .find(|own| own.term.largest_of().is_some_and(|of| of.kind() == Ok(Kind::Sequence)));
        if let Some(largest) = largest.cloned() {
            let function = lowered(equation, &largest.term, fineness)?;
            let spread = or_one(deviation(&survey.values::<f64>(|_, x| function.call([x])[0].clone())));
            reductions.extend(SOFTNESS.iter().filter_map(|share| largest.softened(share * spread)));
            reductions.truncate(MOST_REDUCTIONS);
        }
        let mut moving = problem.spde.generators().filter(|own| !matches!(own, Generator::None)).peekable();
        let follow_flow = !problem.is_endless
            && moving.peek().is_some()
            && moving.all(|own| matches!(own, Generator::Wave { .. } | Generator::Shift { .. }));
        Ok(Self { reductions, follow_flow, fineness, sensing: Sensing::choose(equation, survey)? })
    }

    pub fn fineness(&self) -> usize {
        self.fineness
    }

    pub fn frames(&self, equation: &Equation) -> Result<Frames> {
        let (model, n) = (&equation.model, equation.model.dimension());
        let negated = || model.generator.entries().into_iter().map(|(i, j, a)| (i, j, -a));
        let backwards = self.follow_flow.then(|| Semigroup::new(&Operator::sparse(n, n, negated())?));
        let graph = |own: &Reduction| Ok((lowered(equation, &own.term, self.fineness)?, own.is_carried));
        Ok(Frames {
            horizon: equation.problem.horizon,
            semigroup: model.semigroup.clone(),
            backwards: backwards.transpose()?,
            reductions: self.reductions.iter().map(graph).collect::<Result<_>>()?,
            instruments: Arc::new(Lazy {
                sensing: self.sensing.clone(),
                equation: equation.clone(),
                built: OnceLock::new(),
            }),
        })
    }
}

impl Frames {
    /// The number of reductions.
    pub fn reductions(&self) -> usize {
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
        let (to, from) = match &self.backwards {
            Some(backwards) => (heading, backwards.at(left)?),
            None => (Operator::identity(n), Operator::identity(n)),
        };
        Ok(Frame { to, from, reductions, t, instruments: self.instruments.clone() })
    }
}

impl Frame {
    /// What a field network reads of the coordinates.
    pub fn sensors(&self) -> Result<Sensors> {
        let Lazy { sensing, equation, built } = &*self.instruments;
        built.get_or_init(|| sensing.instruments(equation)).as_ref().map_err(Error::clone)?.at(self.t)
    }

    /// Each reduction of a state.
    pub fn reductions_of(&self, x: &Expr) -> Vec<Expr> {
        self.reductions.iter().map(|reduction| reduction.call([x])[0].clone()).collect()
    }

    /// These features of a state. Every network reads all the reductions.
    pub fn read(&self, inputs: &[usize], x: &Expr) -> Expr {
        let reductions = self.reductions.len();
        let entries =
            inputs.iter().enumerate().skip(reductions).map(|(row, input)| (row, input - reductions, 1.0));
        let choice =
            Operator::sparse(inputs.len(), x.width(), entries).expect("a network's inputs are features");
        let coordinates = x.apply(&self.to).apply(&choice);
        if reductions == 0 {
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
