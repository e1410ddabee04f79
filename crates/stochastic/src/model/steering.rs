//! What controls change in a model.

use hilbert_expr::{Expr, Function};

use super::Model;
use crate::linear::{assembled, entries};
use crate::milstein::Milstein;
use crate::taming::Taming;
use crate::transport::Transport;

/// Up to this many controls act through one matrix, if they act in the same way at all times and states.
const FEW: usize = 64;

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
