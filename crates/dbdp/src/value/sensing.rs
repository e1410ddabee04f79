//! What a field network reads: bands of each field, and the problem's own fields.

use std::ops::Range;

use deeponet::field::Sensors;
use hilbert::nalgebra::DVector;
use hilbert::{Axis, Basis, Family, Grid, LANES, Mesh, Operator, Orders, Row};
use hilbert_expr::{Expr, Function, Kind, Term};
use serde::{Deserialize, Serialize};
use stochastic::{Generator, Spde};

use crate::error::{Error, Result};
use crate::problem::{Equation, Survey};

/// The lengths over which a field is smoothed, as multiples of that over which it typically changes.
const LENGTHS: [f64; 4] = [0.5, 1.0, 2.0, 4.0];

/// The points for each mode along an axis. With fewer, a sharp unit aliases.
const OVERSAMPLING: f64 = 1.5;

/// Each given or derived field adds a weight to every unit.
const MOST_ADDED: usize = 6;

/// Such a field is left out if the others explain all but this share of its size.
const NEW: f64 = 1e-3;

/// The leading coefficients that are read of a component which has no value at the points.
const MOST_SHARED: usize = 4;

/// The choice of sensors. It is saved with the networks, and means the same on more modes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sensing {
    /// The length over which the state typically changes.
    length: f64,
    couplings: Vec<Coupling>,
    /// The numbers of the [`given_fields`] that are read.
    given: Vec<usize>,
    /// The same for the [`derived_fields`].
    #[serde(default)]
    derived: Vec<usize>,
}

/// A further channel, through which other points act on one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Coupling {
    /// The derivative along each axis, where the equation tells left from right.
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

/// The points of the equation's own space, or in Rᵈ its coordinates.
struct Points {
    mesh: Option<Mesh>,
    weights: Vec<f64>,
    /// The components that have a value at each point.
    residents: Vec<Resident>,
    /// The places in a state of the numbers that all points read of the other components.
    shared: Vec<usize>,
}

struct Resident {
    basis: Basis,
    rows: Range<usize>,
    /// From its coefficients to its values.
    values: Operator,
}

impl Points {
    fn new(spde: &Spde) -> Result<Self> {
        let (space, layout) = (&spde.basis, spde.layout());
        let (own, others): (Vec<_>, Vec<_>) =
            (layout.iter().map(|(component, rows)| (component.basis, rows)))
                .partition(|(basis, _)| basis == space || basis.shares_domain(space));
        let grid = |(a, axis): (usize, &Axis)| {
            let modes = own.iter().map(|(basis, _)| basis.axes()[a].modes()).max().unwrap_or(1);
            let count = (OVERSAMPLING * modes as f64) as usize;
            match axis.family() {
                Family::Legendre => Grid::gauss(&[0.0, axis.length()], |_| count),
                _ => Grid::midpoint(axis.length(), Grid::fast_count(count)),
            }
        };
        let mesh = (!space.is_euclidean()).then(|| Mesh::new(space.axes().iter().enumerate().map(grid)));
        let mesh = mesh.transpose()?;
        let resident = |(basis, rows): (Basis, Range<usize>)| {
            let values =
                mesh.as_ref().map_or(Ok(Operator::identity(rows.len())), |mesh| basis.values_on(mesh))?;
            Ok(Resident { basis, rows, values })
        };
        let leading = |(basis, rows): &(Basis, Range<usize>)| {
            Vec::from_iter(basis.longest_waves().into_iter().take(MOST_SHARED).map(|k| rows.start + k))
        };
        Ok(Self {
            weights: mesh.as_ref().map_or_else(|| vec![1.0; space.modes()], Mesh::weights),
            residents: own.into_iter().map(resident).collect::<Result<_>>()?,
            shared: others.iter().flat_map(leading).collect(),
            mesh,
        })
    }

    /// Each resident's part of a row, at the points.
    fn parts(&self, row: &Expr) -> Vec<Expr> {
        self.residents.iter().map(|own| row.select(own.rows.clone()).apply(&own.values)).collect()
    }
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
fn given_fields(equation: &Equation, points: &Points, t: &Expr) -> Result<Vec<Expr>> {
    let (Equation { problem, model, .. }, spde) = (equation, &equation.problem.spde);
    let scope = spde.scope(problem.horizon, t, &Expr::constant(&problem.start.mean));
    let at_points = |term: &Term| match (&points.mesh, term.kind()) {
        (Some(mesh), Ok(Kind::Field)) => scope.sample(term, mesh).ok(),
        (None, Ok(Kind::Sequence)) => scope.sequence(term).ok(),
        _ => None,
    };
    let mut fields: Vec<_> =
        problem.terms().flat_map(Term::given_parts).filter_map(|term| at_points(&term)).collect();
    let Some(mesh) = &points.mesh else {
        let variances = spde.noise.as_ref().map(|q| q.operator().map(|q| diagonal(&q))).transpose()?;
        let variance = |k: usize| variances.as_ref().map_or(1.0, |own| own.get(k).copied().unwrap_or(0.0));
        let rows = [spde.noise_indices().into_iter().map(variance).collect(), diagonal(&model.generator)];
        fields.extend(rows.iter().flat_map(|row| points.parts(&Expr::constant(row))));
        return Ok(fields);
    };
    // The distance from an end, on the scales that the channels have, and the place itself.
    let mut bounded = Vec::new();
    for (a, axis) in spde.basis.axes().iter().enumerate() {
        if points.residents.iter().any(|own| own.basis.axes()[a].family() != Family::Fourier) {
            let place = Expr::constant(&mesh.coordinates(a)) / axis.length();
            let near = (-(axis.modes() as f64) / 4.0 * place.min(1.0 - &place)).exp();
            bounded.push([near, (std::f64::consts::PI * &place).sin(), place]);
        }
    }
    fields.extend((0..3).flat_map(|kind| bounded.iter().map(move |along| along[kind].clone())));
    Ok(fields)
}

/// The fields other than the components that the formulas make of the state `x` by linear maps, such
/// as the velocity of a flow whose state is its vorticity.
fn derived_fields(equation: &Equation, points: &Points, x: &Expr) -> Vec<Expr> {
    let (problem, Some(mesh)) = (&equation.problem, &points.mesh) else { return Vec::new() };
    let scope = problem.spde.scope(problem.horizon, &problem.horizon.into(), x);
    let fields =
        problem.terms().flat_map(Term::filtered_parts).filter_map(|term| scope.sample(&term, mesh).ok());
    fields.map(|field| field.split_linear(x, false)[0].clone()).collect()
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

/// The numbers of the fields that are no combination of the `known` ones or of those before them,
/// when their `input` has each of these values.
fn independent(known: &[Expr], fields: &[Expr], input: &Expr, values: [&[f64]; 2]) -> Vec<usize> {
    let (mut kept, mut chosen) = (Vec::<DVector<f64>>::new(), Vec::new());
    for (index, field) in known.iter().chain(fields).enumerate() {
        let program = Function { inputs: [input.clone()], outputs: [field.clone()] }.compile();
        let whole = DVector::from_vec(values.map(|value| program.at([value])[0].clone()).concat());
        let rest = kept.iter().fold(whole.clone(), |rest, known| &rest - known * known.dot(&rest));
        if rest.norm() > NEW * whole.norm() && chosen.len() < MOST_ADDED {
            kept.push(rest.normalize());
            chosen.extend(index.checked_sub(known.len()));
        }
    }
    chosen
}

/// One over the root mean square wavenumber of the state's variation.
fn typical_length(spde: &Spde, points: &Points, survey: &Survey) -> Result<f64> {
    let variance = |row: &Row<f64>| row.dot(row) - row.total().powi(2) / LANES as f64;
    let (mut energy, mut slope) = (0.0, 0.0);
    // A wave's velocity is rougher than what its costs read.
    let modes = spde.noise_indices();
    let is_velocity = |rows: &Range<usize>| modes[..rows.start].contains(&modes[rows.start]);
    for Resident { basis, rows, .. } in points.residents.iter().filter(|own| !is_velocity(&own.rows)) {
        for (own, k) in survey.ends[rows.clone()].iter().map(variance).zip(basis.wavenumbers()?) {
            (energy, slope) = (energy + own, slope + own * k * k);
        }
    }
    Ok((energy / slope).sqrt().min(spde.basis.axes().iter().map(Axis::length).fold(0.0, f64::max)))
}

impl Sensing {
    pub fn choose(equation: &Equation, survey: &Survey) -> Result<Self> {
        let (problem, spde) = (&equation.problem, &equation.problem.spde);
        let (points, [t, x]) = (Points::new(spde)?, [1, equation.model.dimension()].map(Expr::input));
        let mut sensing = Self::default();
        if points.mesh.is_some() {
            sensing.length = typical_length(spde, &points, survey)?;
            let is_shifted = spde.generators().any(|generator| matches!(generator, Generator::Shift { .. }));
            let is_directed = is_shifted || problem.terms().any(Term::differentiates);
            sensing.couplings.extend(is_directed.then_some(Coupling::Slope));
        } else {
            if !linearised(equation, &x).is_pointwise_in(&x) {
                sensing.couplings.extend([Coupling::Drift, Coupling::Onward]);
            }
            sensing.couplings.extend((!spread(equation, &x).is_pointwise_in(&x)).then_some(Coupling::Noise));
        }
        let (constant, given) =
            (Expr::from(1.0).repeat(points.weights.len()), given_fields(equation, &points, &t)?);
        sensing.given =
            independent(&[constant], &given, &t, [&[0.3 * problem.horizon], &[0.9 * problem.horizon]]);
        let [first, second] = [0, 1].map(|lane| hilbert::block::lane(&survey.ends, lane));
        sensing.derived =
            independent(&points.parts(&x), &derived_fields(equation, &points, &x), &x, [&first, &second]);
        Ok(sensing)
    }

    /// A field's smooth part, and then its bands and slopes.
    fn channels(&self, own: &Resident, mesh: &Mesh, x: &Expr) -> Result<(Expr, Vec<Expr>)> {
        let (field, wavenumbers) = (x.select(own.rows.clone()), Expr::constant(&own.basis.wavenumbers()?));
        let smoothing = LENGTHS.map(|share| (-(share * self.length * &wavenumbers).square() / 2.0).exp());
        let levels: Vec<Expr> = [1.0.into()].into_iter().chain(smoothing).collect();
        let at_points = |filter: &Expr| (filter * &field).apply(&own.values);
        let mut details: Vec<_> = levels.windows(2).map(|pair| at_points(&(&pair[0] - &pair[1]))).collect();
        for axis in (0..mesh.grids().len()).filter(|_| self.couplings.contains(&Coupling::Slope)) {
            let orders: Orders = std::array::from_fn(|a| usize::from(a == axis));
            details.push(self.length * (&levels[2] * &field).apply(&own.basis.derivatives_on(mesh, orders)?));
        }
        Ok((at_points(&levels[1]), details))
    }

    pub(super) fn instruments(&self, equation: &Equation) -> Result<Instruments> {
        let points = Points::new(&equation.problem.spde)?;
        let ([t, x], mut fields, mut details) =
            ([1, equation.model.dimension()].map(Expr::input), Vec::new(), Vec::new());
        match &points.mesh {
            None => fields = points.parts(&x),
            Some(mesh) => {
                for own in &points.residents {
                    let (field, own) = self.channels(own, mesh, &x)?;
                    fields.push(field);
                    details.extend(own);
                }
            }
        }
        for coupling in &self.couplings {
            details.extend(match coupling {
                Coupling::Slope => continue,
                Coupling::Drift => points.parts(&linearised(equation, &x)),
                Coupling::Onward => points.parts(&linearised(equation, &linearised(equation, &x))),
                Coupling::Noise => points.parts(&spread(equation, &x)),
            });
        }
        let chosen = |all: Vec<Expr>, numbers: &[usize]| {
            numbers
                .iter()
                .map(|&index| all.get(index).cloned())
                .collect::<Option<Vec<_>>>()
                .ok_or(Error::Misfit)
        };
        fields.extend(chosen(derived_fields(equation, &points, &x), &self.derived)?);
        fields.extend(points.shared.iter().map(|&k| x.select([k]).repeat(points.weights.len())));
        let given = chosen(given_fields(equation, &points, &t)?, &self.given)?;
        Ok(Instruments {
            sensors: Sensors::new(&x, &fields, &details, &points.weights)?,
            given: given
                .into_iter()
                .map(|field| Function { inputs: [t.clone()], outputs: [field] })
                .collect(),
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
