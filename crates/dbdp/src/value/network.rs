//! What a kind of network must provide, and what it is given.

use hilbert::LANES;
use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};

use super::features::Frame;
use crate::backend::{Batch, Chunk, Engine};
use crate::error::Result;
use crate::problem::{Context, Pace};
use crate::settings::{Dbdp, Sizes};

/// A kind of network: its graph, its fit and its control variate.
pub(crate) trait Network: Sized {
    /// What it is fitted to.
    type Target<'a>;

    /// Fits it at one node, from `start`. It gives nothing if a number stops being finite.
    fn fit_to(
        target: &Self::Target<'_>,
        training: &Training,
        start: Option<&Self>,
    ) -> Result<Option<Fitted<Self>>>;

    /// Its outputs at a state, when it is read at time `t` in this frame.
    fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs>;

    /// Whether its sizes suit the problem, and its features. Those of a damaged file may not.
    fn suits(&self, context: &Context, frame: &Frame) -> bool;

    /// A term of mean zero that follows the even part of its noise over a step.
    fn control_variate(&self, _passage: &Passage) -> Result<Expr> {
        Ok(0.0.into())
    }
}

/// û and ẑ at one state.
#[derive(Clone, Debug)]
pub(crate) struct Outputs {
    pub u: Expr,
    pub z: Expr,
}

impl Outputs {
    /// A function `u` of the input `x`, and the z of its gradient.
    pub fn of(context: &Context, t: f64, x: &Expr, u: Expr) -> Self {
        Self { z: context.z(t, x, &u.gradient(x)), u }
    }

    pub fn plus(&self, weight: impl Into<Expr>, other: &Self) -> Self {
        let weight = weight.into();
        Self { u: &self.u + &weight * &other.u, z: &self.z + weight * &other.z }
    }
}

/// Where the training states of a node lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Law {
    /// The mean and the scale of each coordinate.
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
    /// The scale of each reduction.
    pub reductions: Vec<f64>,
}

/// One node's training states, and all else that a fit there needs.
pub(crate) struct Training<'a> {
    pub context: &'a Context,
    pub engine: &'a Engine,
    pub settings: &'a Dbdp,
    pub sizes: &'a Sizes,
    /// The scales of the problem's own controls.
    pub pace: Option<&'a Pace>,
    pub node: usize,
    pub t: f64,
    pub frame: Frame,
    /// The blocks of states on all ranks. This rank has one batch of `states` for each of its `chunks`.
    pub blocks: usize,
    pub chunks: Vec<Chunk>,
    pub states: Vec<Batch>,
}

impl Training<'_> {
    pub fn samples(&self) -> usize {
        self.blocks * LANES
    }
}

/// A target of regression: noisy values whose derivatives in the state are labels too.
pub(crate) struct Labels<'a> {
    /// (x, normals) ↦ a label.
    pub label: Function<2>,
    /// (x, the fitted value) ↦ 1 where the fit will be used, if not everywhere. It has no mean miss there.
    pub is_used: Option<Function<2>>,
    /// The laws at T and at the next node, where the network will be read too.
    pub later: Option<[&'a Law; 2]>,
    /// The most steps of the optimiser.
    pub iterations: usize,
}

/// A trained network.
#[derive(Clone)]
pub(crate) struct Fitted<N> {
    pub network: N,
    pub law: Law,
    /// The root mean square of what it was fitted to.
    pub size: f64,
    /// The loss that training ended at, for labels scaled to about 1.
    pub loss: f64,
    pub work: f64,
}

/// One step from a state into a network's time, as its control variate sees it.
pub(crate) struct Passage<'a> {
    pub context: &'a Context,
    /// The start and the length of the step.
    pub t: f64,
    pub h: f64,
    /// The frames at its start and at its end.
    pub from: &'a Frame,
    pub to: &'a Frame,
    /// The law at its end.
    pub law: &'a Law,
    pub x: &'a Expr,
    pub normals: &'a Expr,
    /// The shift of the noise that the control is, if it is one.
    pub control: &'a Expr,
    /// The number of normals that move the state between jumps.
    pub diffusive: usize,
    /// (x, those normals) ↦ the state at the end, with no control.
    pub landing: &'a dyn Fn(&Expr, &Expr) -> Expr,
    /// The same under the problem's own controls, as they are at this sample.
    pub steered: &'a dyn Fn(&Expr, &Expr) -> Expr,
    /// (x, the state at the end) ↦ what ψ there adds to the label, beyond its terms in a·z and in y.
    pub source: &'a dyn Fn(&Expr, &Expr) -> Expr,
    /// The state at the end ↦ all that ψ there adds.
    pub driver: &'a dyn Fn(&Expr) -> Expr,
    /// What the term in y multiplies û at the end by. The variate is multiplied by it too.
    pub growth: &'a Expr,
}

impl Passage<'_> {
    /// Where the state lands under the control, without noise.
    pub fn still(&self) -> Expr {
        (self.steered)(self.x, &(self.h.sqrt() * self.control).embed(0, self.diffusive))
    }
}
