//! Coordinates that only ever change in proportion to themselves, as prices do.
//!
//! They are stepped by their logarithms. So they keep their sign, and constant rates are exact.

use hilbert::{Block, LANES, Operator, Row};
use hilbert_expr::{Expr, Function};

use super::Model;
use crate::error::Result;
use crate::linear::entries;
use crate::milstein::Milstein;
use crate::semigroup::Semigroup;
use crate::stream::Stream;
use crate::taming::Taming;
use crate::transport::Transport;

/// The most coordinates that are examined.
const MOST_COORDINATES: usize = 2048;

/// The most modes of a noise that varies and is shared, since Itô's term takes them one by one.
const MOST_SHARED: usize = 16;

/// Numbers this close, as a share of their size, differ by rounding.
const ROUNDING: f64 = 1e-9;

#[derive(Debug)]
pub(crate) struct Geometric {
    /// Their places in the state, and those of the others.
    pub places: [Vec<usize>; 2],
    /// The input that stands for the state at the start of a step.
    origin: Expr,
    /// The model of the logarithms of their growth since then, beside the other coordinates. Its drift
    /// is only Itô's term.
    logarithms: Model,
}

/// The vector with these values at the geometric places, and those at the others.
fn placed([own, others]: &[Vec<usize>; 2], geometric: &Expr, rest: &Expr) -> Expr {
    let n = own.len() + others.len();
    let put = |places: &[usize], values: &Expr| match places.len() {
        0 => Expr::zeros(n),
        count => {
            let entries = places.iter().enumerate().map(|(j, &k)| (k, j, 1.0));
            values.repeat(count).apply(&Operator::sparse(n, count, entries).expect("places are in the state"))
        }
    };
    put(others, rest) + put(own, geometric)
}

fn part(x: &Expr, places: &[usize]) -> Expr {
    if places.is_empty() { 0.0.into() } else { x.select(places.iter().copied()) }
}

fn agree(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * (a.abs() + b.abs())
}

/// The coordinates among these whose drift and noise both double when they do.
fn doubling(terms: &Function<3, 2>, candidates: &[usize], t: f64) -> Vec<usize> {
    let (program, [_, n, m]) = (terms.compile(), terms.inputs.each_ref().map(Expr::width));
    let uneven = |k: usize| 1.0 + 0.4 * (2.4 * k as f64).sin();
    let (xi, mut scratch) = (Vec::from_iter((0..m).map(|k| Row::splat(uneven(k + n)))), Vec::new());
    let mut at = |doubled: &[usize]| {
        let x = Vec::from_iter(
            (0..n).map(|k| Row::from_fn(|i| uneven(k) * if doubled.get(i) == Some(&k) { 2.0 } else { 1.0 })),
        );
        program.run([&[Row::splat(t)], &x, &xi], &mut scratch).map(<[_]>::to_vec)
    };
    let [drift, noise] = at(&[]);
    let chosen = candidates.chunks(LANES).flat_map(|doubled| {
        let [more_drift, more_noise] = at(doubled);
        let doubles = |&(i, &k): &(usize, &usize)| {
            noise[k][0] != 0.0
                && agree(more_noise[k][i], 2.0 * noise[k][0])
                && agree(more_drift[k][i], 2.0 * drift[k][0])
        };
        Vec::from_iter(doubled.iter().enumerate().filter(doubles).map(|(_, &k)| k))
    });
    chosen.collect()
}

/// Whether each geometric coordinate's drift and noise are itself times what reads no such coordinate.
fn are_proportional(terms: &Function<3, 2>, places: &[Vec<usize>; 2], horizon: f64) -> bool {
    let widths = [1, places[0].len(), places[1].len().max(1), terms.inputs[2].width()];
    let inputs @ [t, own, others, xi] = &widths.map(Expr::input);
    let at =
        |own: &Expr| terms.call([t, &placed(places, own, others), xi]).map(|term| part(&term, &places[0]));
    let (whole, unit) = (at(own), at(&1.0.into()));
    // A term that does not read the coordinate may act at times that no sample has.
    if !whole.iter().all(|term| term.is_affine_in(own))
        || at(&0.0.into()).iter().any(|term| term.depends_on(t))
    {
        return false;
    }
    let outputs = [Expr::concat(&whole), Expr::concat(&unit.map(|term| own * term))];
    let mut stream = Stream::new(0, 5, 0, 0);
    let [_, own, others, xi]: [Block<f64>; 4] = widths.map(|width| stream.normals(width));
    let times = [Row::from_fn(|i| horizon * (i as f64 + 0.5) / LANES as f64)];
    let (program, mut scratch) = (Function { inputs: inputs.clone(), outputs }.compile(), Vec::new());
    let [found, expected] =
        program.run([&times, &own, &others, &xi], &mut scratch).map(hilbert::kernel::flat);
    found.iter().zip(expected).all(|(&a, &b)| agree(a, b) || a.is_nan() && b.is_nan())
}

/// The variance of each coordinate of a noise that is linear in `xi`.
fn variances(noise: &Expr, [t, y, xi]: [&Expr; 3]) -> Option<Expr> {
    let (m, of) = (xi.width(), Function { inputs: [xi.clone()], outputs: [noise.clone()] });
    if noise.is_pointwise_in(xi) && noise.width() == m {
        Some(of.call([&Expr::from(1.0).repeat(m)])[0].square())
    } else if !noise.depends_on(t) && !noise.depends_on(y) {
        let mut sums = vec![0.0; noise.width()];
        entries(&of).into_iter().for_each(|(k, _, entry)| sums[k] += entry * entry);
        Some(Expr::constant(&sums))
    } else {
        let mode = |j: usize| of.call([&Expr::from(1.0).embed(j, m)])[0].square();
        (m <= MOST_SHARED).then(|| (0..m).fold(Expr::from(0.0), |sum, j| sum + mode(j)))
    }
}

impl Geometric {
    /// Those among the `candidates`, if there are any. The modes of the noise have this `spectrum` of variances.
    pub fn of(model: &Model, candidates: &[usize], spectrum: &[f64], horizon: f64) -> Result<Option<Self>> {
        let (n, m) = (model.dimension(), model.noise_modes());
        if model.is_additive() || candidates.is_empty() || n > MOST_COORDINATES {
            return Ok(None);
        }
        let terms = Function::new([1, n, m], |[t, x, xi]| {
            [
                x.apply(&model.generator) + &model.drift.call([t, x])[0],
                model.diffusion.call([t, x, xi])[0].clone(),
            ]
        });
        let own = doubling(&terms, candidates, 0.37 * horizon);
        let places = [own.clone(), Vec::from_iter((0..n).filter(|k| own.binary_search(k).is_err()))];
        if own.is_empty() || !are_proportional(&terms, &places, horizon) {
            return Ok(None);
        }
        let mut geometric = Self { places, origin: Expr::input(n), logarithms: model.clone() };
        let inputs @ [t, y, xi] = &[1, n, m].map(Expr::input);
        let noise = geometric.rates(y, |x| model.diffusion.call([t, x, xi])[0].clone());
        let Some(variances) = variances(&part(&noise, &own), [t, y, xi]) else { return Ok(None) };
        let is_other = |k: &usize| own.binary_search(k).is_err();
        let stiff =
            model.linear.generator().entries().into_iter().filter(|(i, j, _)| is_other(i) && is_other(j));
        let logarithms = &mut geometric.logarithms;
        logarithms.rest = Function {
            inputs: [t.clone(), y.clone()],
            outputs: [placed(&geometric.places, &(-0.5 * variances), &0.0.into())],
        };
        logarithms.linear = Semigroup::new(&Operator::sparse(n, n, stiff)?)?;
        logarithms.diffusion = Function { inputs: inputs.clone(), outputs: [noise] };
        logarithms.milstein = Milstein::new(&logarithms.diffusion, &spectrum[..m]);
        logarithms.transport = Transport::new(&logarithms.linear, &logarithms.diffusion)?;
        (logarithms.jumps, logarithms.taming) = (None, Taming::Coupled);
        Ok(Some(geometric))
    }

    /// The state at which the logarithms and the other coordinates are `y`.
    fn state(&self, y: &Expr) -> Expr {
        let [own, others] = &self.places;
        placed(&self.places, &(part(&self.origin, own) * part(y, own).exp()), &part(y, others))
    }

    /// A term of the equation at `y`, which for a geometric coordinate is taken for each unit of that.
    fn rates(&self, y: &Expr, term: impl Fn(&Expr) -> Expr) -> Expr {
        let [own, others] = &self.places;
        let unit = placed(&self.places, &1.0.into(), &part(y, others));
        placed(&self.places, &part(&term(&unit), own), &part(&term(&self.state(y)), others))
    }

    /// The model of the logarithms, with the drift that `model` has now.
    pub fn logarithms(&self, model: &Model) -> Model {
        let (mut logarithms, [own, _]) = (self.logarithms.clone(), &self.places);
        let Function { inputs: [t, y], outputs: [ito] } = &self.logarithms.rest;
        let through_own =
            |x: &Expr| placed(&self.places, &part(x, own), &0.0.into()).apply(model.linear.generator());
        let drift = self.rates(y, |x| &model.rest.call([t, x])[0] + through_own(x));
        logarithms.rest.outputs = [drift + ito];
        logarithms
    }

    /// The state after a `step` of the logarithms from `x`.
    pub fn after(&self, x: &Expr, step: impl FnOnce(&Expr) -> Expr) -> Expr {
        let end = step(&placed(&self.places, &0.0.into(), &part(x, &self.places[1])));
        Function { inputs: [self.origin.clone()], outputs: [self.state(&end)] }.call([x])[0].clone()
    }
}
