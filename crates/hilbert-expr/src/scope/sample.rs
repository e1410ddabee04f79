//! The values of fields at points.

use std::cell::RefCell;
use std::sync::Arc;

use hilbert::{Basis, Mesh, Operator, Orders};
use rustc_hash::FxHashMap;

use super::{Scope, combine};
use crate::term::Form;
use crate::{Error, Expr, Kind, KindError, Result, Term, Variable};

/// One operator for each basis, mesh and derivative, so that a program transforms a state once.
pub(super) type Syntheses = RefCell<Vec<((Basis, Orders), Mesh, Operator)>>;

/// A field that is a derivative of a sum of basis functions.
pub(super) struct Series {
    pub coefficients: Expr,
    pub basis: Basis,
    pub orders: Orders,
}

/// Where a field is sampled.
#[derive(Clone, Copy)]
enum Sites<'a> {
    Mesh(&'a Mesh),
    /// Points whose coordinates lie end to end.
    Points(&'a [f64]),
}

impl Scope {
    /// The values of a field at some points, whose coordinates lie end to end.
    pub fn values(&self, term: &Term, points: &[f64]) -> Result<Expr> {
        if term.kind()? == Kind::Sequence {
            return Err(KindError::SequenceForField.into());
        }
        let values = self.sample_shared(term, Sites::Points(points), &mut FxHashMap::default())?;
        Ok(values.repeat(points.len() / self.basis.axes().len()))
    }

    /// The values of a field or a scalar at each point of a mesh.
    pub fn sample(&self, term: &Term, mesh: &Mesh) -> Result<Expr> {
        if term.kind()? == Kind::Sequence {
            return Err(KindError::SequenceForField.into());
        }
        Ok(self.sample_shared(term, Sites::Mesh(mesh), &mut FxHashMap::default())?.repeat(mesh.size()))
    }

    fn sample_shared(&self, term: &Term, sites: Sites, known: &mut FxHashMap<usize, Expr>) -> Result<Expr> {
        if let Some(values) = known.get(&term.id()) {
            return Ok(values.clone());
        }
        let args = &term.0.args;
        let values = match term.0.form {
            _ if term.0.kind != Kind::Field => self.lower(term)?,
            Form::Unary(f) => self.guarded(term, self.sample_shared(&args[0], sites, known)?).unary(f),
            Form::Binary(f) => combine(
                f,
                &self.guarded(term, self.sample_shared(&args[0], sites, known)?),
                &self.sample_shared(&args[1], sites, known)?,
            )?,
            _ => self.sample_leaf(term, sites)?,
        };
        // Values on a box are large, so those of a part that only one operation uses are not kept.
        if Arc::strong_count(&term.0) > 1 {
            known.insert(term.id(), values.clone());
        }
        Ok(values)
    }

    /// Kept apart so that the frames of the recursion stay small.
    #[inline(never)]
    fn sample_leaf(&self, term: &Term, sites: Sites) -> Result<Expr> {
        if let Some(Series { coefficients, basis, orders }) = self.series(term)? {
            return Ok(coefficients.apply(&match (sites, orders) {
                (Sites::Mesh(mesh), _) => self.synthesis(&basis, mesh, orders)?,
                (Sites::Points(points), [0, 0, 0]) => basis.values_at(points)?,
                (Sites::Points(points), [1, 0, 0]) => basis.slopes_at(points)?,
                _ => return Err(Error::Derivative),
            }));
        }
        let axes = self.basis.axes().len();
        match (&term.0.form, sites) {
            (Form::Variable(variable), _) if let Some(axis) = variable.axis() => {
                self.basis.axis(axis)?;
                match sites {
                    _ if !Variable::POINT.contains(variable) => self.variable(*variable),
                    Sites::Mesh(mesh) => Ok(Expr::constant(&mesh.coordinates(axis))),
                    Sites::Points(points) => Ok(Expr::constant(&Vec::from_iter(
                        points.chunks_exact(axes).map(|point| point[axis]),
                    ))),
                }
            }
            (Form::Measured(places), _) => {
                let (values, join) = (self.lower(&term.0.args[0])?, self.joining(places, sites)?);
                if values.width() == join.columns() { Ok(values.apply(&join)) } else { Err(Error::Measured) }
            }
            _ => Err(Error::Derivative),
        }
    }

    /// The map from values at these places to those of the straight lines between them.
    fn joining(&self, places: &[Vec<f64>], sites: Sites) -> Result<Operator> {
        let axes = self.basis.axes();
        if places.len() != axes.len() {
            return Err(Error::Domains);
        }
        let along = |a: usize, points: &[f64]| straight_lines(&places[a], points, axes[a].length());
        Ok(match sites {
            Sites::Mesh(mesh) => {
                Operator::tensor(&Vec::from_iter((0..axes.len()).map(|a| along(a, mesh.grids()[a].points()))))
            }
            Sites::Points(points) => {
                let at = |point: &[f64]| {
                    Operator::tensor(&Vec::from_iter((0..axes.len()).map(|a| along(a, &[point[a]]))))
                };
                let rows = points.chunks_exact(axes.len()).map(at).enumerate();
                let entries = rows
                    .flat_map(|(i, row)| row.entries().into_iter().map(move |(_, j, share)| (i, j, share)));
                Operator::sparse(points.len() / axes.len(), places.iter().map(Vec::len).product(), entries)?
            }
        })
    }

    /// The series that a field is, if it is one.
    pub(super) fn series(&self, term: &Term) -> Result<Option<Series>> {
        let Some(orders) = term.orders() else { return Ok(None) };
        let basis = self.home(term);
        let coefficients = match term.0.form {
            Form::Variable(field) => self.variable(field)?,
            _ if basis.is_euclidean() => return Err(Error::NoDomain),
            _ if !basis.shares_domain(&self.basis) => return Err(Error::Domains),
            _ => self.within(basis, |scope| scope.sequence(&term.0.args[0]))?,
        };
        if coefficients.width() != basis.modes() {
            return Err(Error::Length { elements: coefficients.width(), modes: basis.modes() });
        }
        Ok(Some(Series { coefficients, basis, orders }))
    }

    pub(super) fn synthesis(&self, basis: &Basis, mesh: &Mesh, orders: Orders) -> Result<Operator> {
        let (key, mut known) = ((*basis, orders), self.syntheses.borrow_mut());
        let has_points =
            |other: &Mesh| other.grids().iter().zip(mesh.grids()).all(|(a, b)| a.points() == b.points());
        if let Some((_, _, operator)) = known.iter().find(|entry| entry.0 == key && has_points(&entry.1)) {
            return Ok(operator.clone());
        }
        let operator = basis.derivatives_on(mesh, orders)?;
        known.push((key, mesh.clone(), operator.clone()));
        Ok(operator)
    }
}

/// From values at rising shares of a length to values at these points. The outermost extend to the ends.
fn straight_lines(places: &[f64], points: &[f64], length: f64) -> Operator {
    let entries = points.iter().enumerate().flat_map(|(i, s)| {
        let j = places.partition_point(|&place| place < s / length).clamp(1, places.len() - 1);
        let share = ((s / length - places[j - 1]) / (places[j] - places[j - 1])).clamp(0.0, 1.0);
        [(i, j - 1, 1.0 - share), (i, j, share)]
    });
    Operator::sparse(points.len(), places.len(), entries).expect("each point lies between two places")
}
