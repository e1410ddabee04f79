//! Controls and their bounds.

use hilbert::Basis;
use hilbert_expr::{Component, Scope, Term};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A number, a vector or a field that a controller may choose at each time.
///
/// ```
/// use stochastic::{Basis, Control, Spde};
///
/// let push = Control::number("push").min(-5.0).max(5.0);
/// let plant = Spde::heat(&Basis::sine(16)?, 0.2).drift(|_t, x| x + push.value()).control(push);
/// assert!(plant.model(1.0)?.steering.is_some());
/// # Ok::<(), stochastic::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    /// Its name and its kind.
    pub component: Component,
    /// The least that it may be: element by element, or point by point.
    pub min: Option<Term>,
    /// The most.
    pub max: Option<Term>,
}

impl Control {
    /// One number.
    pub fn number(name: impl Into<String>) -> Self {
        Self { component: Component::scalar(name), min: None, max: None }
    }

    /// A field, or in the Euclidean basis a vector.
    pub fn new(name: impl Into<String>, basis: &Basis) -> Self {
        Self { component: Component::new(name, basis), min: None, max: None }
    }

    /// Sets the lower bound.
    pub fn min(self, min: impl Into<Term>) -> Self {
        Self { min: Some(min.into()), ..self }
    }

    /// Sets the upper bound.
    pub fn max(self, max: impl Into<Term>) -> Self {
        Self { max: Some(max.into()), ..self }
    }

    /// What formulas read: a scalar, a sequence or a field.
    pub fn value(&self) -> Term {
        self.component.control()
    }

    /// Its bounds at each element, or at each point of a field's `mesh`. A missing one is infinite.
    pub fn bounds(&self, mesh: Option<&hilbert::Mesh>) -> Result<[Vec<f64>; 2]> {
        let (Component { name, basis, .. }, scope) = (&self.component, Scope::new(&self.component.basis));
        let read = |part, bound: &Option<Term>, missing: f64| {
            let Some(term) = bound else {
                return Ok(vec![missing; mesh.map_or(basis.modes(), hilbert::Mesh::size)]);
            };
            let values = mesh.map_or_else(|| scope.sequence(term), |mesh| scope.sample(term, mesh));
            let fixed = values
                .and_then(|own| own.as_constant().map(<[f64]>::to_vec).ok_or(hilbert_expr::Error::Varies));
            fixed.map_err(|source| Error::Term { part, source })
        };
        let [low, high] =
            [read("min", &self.min, f64::NEG_INFINITY)?, read("max", &self.max, f64::INFINITY)?];
        match low
            .iter()
            .zip(&high)
            .find(|(low, high)| low.partial_cmp(high).is_none_or(|order| order.is_gt()))
        {
            Some((&min, &max)) => Err(Error::Bounds { name: name.clone(), min, max }),
            None => Ok([low, high]),
        }
    }

    /// Refuses bounds that have no meaning, or allow no value.
    pub fn check(&self) -> Result<()> {
        self.idle().map(drop)
    }

    /// The coefficients of doing nothing: 0, or the bound that is nearest to it.
    pub(crate) fn idle(&self) -> Result<Vec<f64>> {
        let basis = &self.component.basis;
        let mesh = (!basis.is_euclidean() && self.min.as_ref().or(self.max.as_ref()).is_some())
            .then(|| basis.mesh(2))
            .transpose()?;
        let [low, high] = self.bounds(mesh.as_ref())?;
        let values: Vec<_> = low.iter().zip(&high).map(|(low, high)| low.max(0.0).min(*high)).collect();
        Ok(match mesh {
            Some(mesh) => basis.analyse_on(&mesh, &values)?,
            None => values,
        })
    }
}
