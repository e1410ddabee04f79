//! What a field network reads: bands of each field, and the problem's own fields.

use deeponet::field::Sensors;
use hilbert::{Family, Grid, LANES, Operator, Row};
use hilbert_expr::{Expr, Function, Kind, Term, Variable};
use serde::{Deserialize, Serialize};
use stochastic::Generator;

use crate::error::{Error, Result};
use crate::problem::{Equation, Survey};

/// The lengths over which a field is smoothed, as multiples of that over which it typically changes.
const LENGTHS: [f64; 4] = [0.5, 1.0, 2.0, 4.0];

/// The points for each mode along an axis. With fewer, a sharp unit aliases.
const OVERSAMPLING: f64 = 1.5;

/// Each given field adds a weight to every unit.
const MOST_GIVEN: usize = 6;

/// A given field is left out if the others explain all but this share of its size.
const NEW: f64 = 1e-3;

/// The choice of sensors. It is saved with the networks, and means the same on more modes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sensing {
    /// The length over which the state typically changes.
    length: f64,
    couplings: Vec<Coupling>,
    /// The numbers of the [`candidates`] that are read.
    given: Vec<usize>,
}

/// A further channel, through which other points act on one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Coupling {
    /// The derivative in s, where the equation tells left from right.
    Slope,
    /// The change that A and the linear part of the drift make at the start.
    Drift,
    /// The same, twice.
    Onward,
    /// The covariance of the noise, along which a control moves the state.
    Noise,
}

/// The sensors as graphs.
#[derive(Clone, Debug)]
pub(super) struct Instruments {
    sensors: Sensors,
    /// t ↦ each given field.
    given: Vec<Function<1>>,
}

/// The points, as a map from coefficients to values, and their weights.
struct Points {
    grid: Option<Grid>,
    values: Operator,
    weights: Vec<f64>,
}

impl Points {
    fn new(equation: &Equation) -> Result<Self> {
        let basis = &equation.problem.spde.basis;
        let (n, count) = (basis.modes(), (OVERSAMPLING * basis.modes() as f64) as usize);
        let grid = match basis.family() {
            Family::Euclidean => {
                return Ok(Self { grid: None, values: Operator::identity(n), weights: vec![1.0; n] });
            }
            Family::Legendre => Grid::gauss(&[0.0, basis.length()], |_| count),
            _ => Grid::midpoint(basis.length(), Grid::fast_count(count)),
        };
        Ok(Self {
            values: basis.synthesis(&grid, false)?,
            weights: grid.weights().to_vec(),
            grid: Some(grid),
        })
    }
}

fn wavenumbers(equation: &Equation) -> Result<Vec<f64>> {
    let basis = &equation.problem.spde.basis;
    let mut squares = vec![0.0; basis.modes()];
    basis
        .laplacian()?
        .entries()
        .iter()
        .filter(|entry| entry.0 == entry.1)
        .for_each(|&(k, _, rate)| squares[k] -= rate);
    Ok(squares.into_iter().map(f64::sqrt).collect())
}

/// A v + F′ v, at the start.
fn linearised(equation: &Equation, v: &Expr) -> Expr {
    let (Equation { problem, model, .. }, x) = (equation, Expr::input(v.width()));
    let [drift] = model.drift.call([&(problem.horizon / 2.0).into(), &x]);
    let change = Function::new([v.width(); 2], |[at, v]| {
        let moved = Function { outputs: [drift.push_forward(&x, v)], inputs: [x.clone()] };
        moved.call([at])
    });
    v.apply(&model.generator) + &change.call([&Expr::constant(&problem.start.mean), v])[0]
}

/// B B* v, at the start.
fn spread(equation: &Equation, v: &Expr) -> Expr {
    let Equation { problem, model, .. } = equation;
    let (t, x) = ((problem.horizon / 2.0).into(), Expr::constant(&problem.start.mean));
    model.diffusion.call([&t, &x, &model.z(&t, &x, v)])[0].clone()
}

/// Every field that may tell one point from another, as a graph in `t`.
fn candidates(equation: &Equation, points: &Points, t: &Expr) -> Result<Vec<Expr>> {
    let (Equation { problem, model, .. }, basis) = (equation, &equation.problem.spde.basis);
    let (x, n) = (Expr::constant(&problem.start.mean), basis.modes());
    let scope = problem.spde.scope(problem.horizon, t, &x);
    let at_points = |term: &Term| match (&points.grid, term.kind()) {
        (Some(grid), Ok(Kind::Field)) => scope.values(term, grid.points()).ok(),
        (None, Ok(Kind::Sequence)) => scope.sequence(term).ok(),
        _ => None,
    };
    let own = problem.terms().flat_map(Term::given_parts).filter_map(|term| at_points(&term));
    let variances = Expr::constant(&problem.spde.noise.as_ref().map_or(vec![1.0; n], |q| {
        q.operator()
            .map_or(Vec::new(), |q| diagonal(&q))
            .into_iter()
            .chain(std::iter::repeat(0.0))
            .take(n)
            .collect()
    }));
    let others = match &points.grid {
        // The distance from an end, on the scales that the channels have, and the place itself.
        Some(_) if basis.family() == Family::Fourier => Vec::new(),
        Some(grid) => {
            let place = Expr::constant(grid.points()) / basis.length();
            let near = (-(n as f64) / 4.0 * place.min(1.0 - &place)).exp();
            vec![near, (std::f64::consts::PI * &place).sin(), place]
        }
        None => vec![variances, Expr::constant(&diagonal(&model.generator)[..n])],
    };
    Ok(own.chain(others).collect())
}

fn diagonal(operator: &Operator) -> Vec<f64> {
    let mut diagonal = vec![0.0; operator.rows()];
    operator
        .entries()
        .iter()
        .filter(|entry| entry.0 == entry.1)
        .for_each(|&(k, _, value)| diagonal[k] += value);
    diagonal
}

impl Sensing {
    pub fn choose(equation: &Equation, survey: &Survey) -> Result<Self> {
        let (problem, points, t) = (&equation.problem, Points::new(equation)?, Expr::input(1));
        let mut sensing = Self::default();
        if points.grid.is_some() {
            // The root mean square wavenumber of the state's variation.
            let variance = |row: &Row<f64>| row.dot(row) - row.total().powi(2) / LANES as f64;
            let energies = survey.ends.iter().map(variance).zip(wavenumbers(equation)?);
            let (energy, slope) =
                energies.fold((0.0, 0.0), |(a, b), (energy, k)| (a + energy, b + energy * k * k));
            sensing.length = (energy / slope).sqrt().min(problem.spde.basis.length());
            let is_shifted = matches!(problem.spde.generator, Generator::Shift { .. });
            sensing.couplings.extend(
                (is_shifted || problem.terms().any(|term| term.uses(&[Variable::Dx])))
                    .then_some(Coupling::Slope),
            );
        } else {
            let v = Expr::input(equation.model.dimension());
            if !linearised(equation, &v).is_pointwise_in(&v) {
                sensing.couplings.extend([Coupling::Drift, Coupling::Onward]);
            }
            sensing.couplings.extend((!spread(equation, &v).is_pointwise_in(&v)).then_some(Coupling::Noise));
        }

        // Gram and Schmidt, from the constant field on.
        let mut kept = vec![hilbert::nalgebra::DVector::repeat(2 * points.weights.len(), 1.0).normalize()];
        for (index, field) in candidates(equation, &points, &t)?.into_iter().enumerate() {
            let program = Function { inputs: [t.clone()], outputs: [field] }.compile();
            let values = [0.3, 0.9].map(|share| program.at([&[share * problem.horizon]])[0].clone()).concat();
            let whole = hilbert::nalgebra::DVector::from_vec(values);
            let rest = kept.iter().fold(whole.clone(), |rest, known| &rest - known * known.dot(&rest));
            if rest.norm() > NEW * whole.norm() && sensing.given.len() < MOST_GIVEN {
                kept.push(rest.normalize());
                sensing.given.push(index);
            }
        }
        Ok(sensing)
    }

    pub(super) fn instruments(&self, equation: &Equation) -> Result<Instruments> {
        let (basis, points) = (&equation.problem.spde.basis, Points::new(equation)?);
        let (n, [t, x]) = (basis.modes(), [1, equation.model.dimension()].map(Expr::input));
        let parts =
            |x: &Expr| Vec::from_iter((0..x.width() / n).map(|part| x.select(part * n..(part + 1) * n)));
        let (mut fields, mut details, mut smooth) = (parts(&x), Vec::new(), parts(&x));
        if points.grid.is_some() {
            let wavenumbers = Expr::constant(&wavenumbers(equation)?);
            let [first, rest @ ..] =
                LENGTHS.map(|share| (-(share * self.length * &wavenumbers).square() / 2.0).exp());
            let levels: Vec<_> = [1.0.into(), first.clone()].into_iter().chain(rest).collect();
            for field in &fields {
                details.extend(levels.windows(2).map(|pair| (&pair[0] - &pair[1]) * field));
            }
            fields.iter_mut().for_each(|field| *field = &first * &*field);
            smooth.iter_mut().for_each(|field| *field = &levels[2] * &*field);
        }
        let at_points =
            |fields: Vec<Expr>| Vec::from_iter(fields.iter().map(|field| field.apply(&points.values)));
        let (fields, mut details) = (at_points(fields), at_points(details));
        for coupling in &self.couplings {
            details.extend(match (coupling, &points.grid) {
                (Coupling::Slope, Some(grid)) => {
                    let slopes = basis.synthesis(grid, true)?;
                    smooth.iter().map(|field| self.length * field.apply(&slopes)).collect()
                }
                (Coupling::Slope, None) => return Err(Error::Misfit),
                (Coupling::Drift, _) => at_points(parts(&linearised(equation, &x))),
                (Coupling::Onward, _) => at_points(parts(&linearised(equation, &linearised(equation, &x)))),
                (Coupling::Noise, _) => at_points(parts(&spread(equation, &x))),
            });
        }
        let candidates = candidates(equation, &points, &t)?;
        let given = |&index: &usize| {
            Some(Function { inputs: [t.clone()], outputs: [candidates.get(index)?.clone()] })
        };
        Ok(Instruments {
            sensors: Sensors::new(&x, &fields, &details, &points.weights)?,
            given: self.given.iter().map(given).collect::<Option<_>>().ok_or(Error::Misfit)?,
        })
    }
}

impl Instruments {
    pub fn at(&self, t: f64) -> Result<Sensors> {
        self.given.iter().try_fold(self.sensors.clone(), |sensors, field| {
            let [values] = field.call([&t.into()]);
            Ok(sensors.with_given(values.as_constant().unwrap_or_default())?)
        })
    }
}
