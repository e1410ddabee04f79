//! Controls, and what they change in a model.

use hilbert::Basis;
use hilbert_expr::{Component, Expr, Function, Layout, Scope, Term};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::linear::{assembled, entries};
use crate::milstein::Milstein;
use crate::model::Model;
use crate::spde::Spde;
use crate::taming::Taming;
use crate::transport::Transport;

/// Up to this many controls act through one matrix, if they act in the same way at all times and states.
const FEW: usize = 64;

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
    fn idle(&self) -> Result<Vec<f64>> {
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

impl Spde {
    /// Adds a control. Without a solver to choose it, it is [idle](Self::idle).
    pub fn control(mut self, control: Control) -> Self {
        self.controls.push(control);
        self
    }

    /// The controls, as the parts of one row.
    pub fn control_layout(&self) -> Layout {
        Layout::new(self.controls.iter().map(|control| control.component.clone()))
    }

    /// The row of doing nothing: each control is 0, or the bound that is nearest to it.
    pub fn idle(&self) -> Result<Vec<f64>> {
        Ok(self.controls.iter().map(Control::idle).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// What the row of controls changes in a [`Model`].
#[derive(Clone, Debug)]
pub struct Steering {
    /// The controls of the model itself.
    pub idle: Vec<f64>,
    /// (t, x, the controls) ↦ what they add to the drift.
    pub push: Function<3>,
    /// (t, x, ξ, the controls) ↦ the noise, if they change it.
    pub diffusion: Option<Function<4>>,
    variances: Vec<f64>,
}

impl Steering {
    /// From the drift and the diffusion with the controls as their last input.
    pub(crate) fn new(idle: Vec<f64>, drift: Function<3>, diffusion: Function<4>, variances: &[f64]) -> Self {
        let (Function { inputs: [t, x, control], outputs: [force] }, still) = (&drift, Expr::constant(&idle));
        let push = if force.is_affine_in(control) {
            let linear = Function::new([idle.len()], |[change]| [force.push_forward(control, change)]);
            let is_fixed =
                idle.len() <= FEW && [t, x].iter().all(|input| !linear.outputs[0].depends_on(input));
            match control - still {
                change if is_fixed => change.apply(&assembled(x.width(), idle.len(), entries(&linear))),
                change => linear.call([&change])[0].clone(),
            }
        } else {
            force - &drift.call([t, x, &still])[0]
        };
        Self {
            push: Function { inputs: drift.inputs.clone(), outputs: [push] },
            diffusion: Some(diffusion).filter(|own| own.outputs[0].depends_on(&own.inputs[3])),
            variances: variances.to_vec(),
            idle,
        }
    }
}

impl Model {
    /// The model whose controls are held at `control` during a step. Its graphs, and those of its steps,
    /// read that graph beside their own inputs.
    pub fn under(&self, control: &Expr) -> Self {
        let (mut model, Some(steering)) = (self.clone(), &self.steering) else { return self.clone() };
        for Function { inputs: [t, x], outputs: [force] } in [&mut model.drift, &mut model.rest] {
            let [push] = steering.push.call([t, x, control]);
            if !push.is_pointwise_in(x) && self.taming == Taming::Coordinatewise {
                model.taming = Taming::Coupled;
            }
            *force = &*force + push;
        }
        if let Some(diffusion) = &steering.diffusion {
            let [t, x, xi] = &self.diffusion.inputs;
            model.diffusion.outputs = diffusion.call([t, x, xi, control]);
            model.milstein = Milstein::new(&model.diffusion, &steering.variances[..xi.width()]);
            model.transport = Transport::varying(&self.linear);
        }
        model
    }
}
