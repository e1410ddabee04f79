//! The trained networks, one for each node of the grid, and û at any time.

use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};

use super::backbone::Backbone;
use super::features::{Frame, Frames};
use super::fence::Fence;
use super::grid::Grid;
use super::kinds::Net;
use super::network::{Law, Outputs};
use crate::error::Result;
use crate::problem::{Context, Jumps, Local, Regulator, Stopping, Unknowns};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    /// With an obstacle, this is the value of not stopping at this node.
    pub net: Net,
    pub law: Law,
    pub fence: Fence,
    /// The root mean square of the labels.
    pub size: f64,
    /// The loss that training ended at, for labels scaled to about 1.
    pub loss: f64,
}

/// The nodes from T backwards, as far as they are trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Networks {
    pub grid: Grid,
    pub nodes: Vec<Node>,
    /// Whether one node stands for all, because the horizon is infinite.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stationary: bool,
}

impl Networks {
    pub fn on(grid: Grid) -> Self {
        Self { grid, nodes: Vec::new(), is_stationary: false }
    }

    /// The u of a regulator, which counts as known within this `radius` of its course.
    pub fn of(
        Regulator { locals, .. }: &Regulator,
        horizon: f64,
        frames: &Frames,
        radius: &[f64],
    ) -> Result<Self> {
        let grid = Grid::even(horizon, locals.len() - 1);
        let node = |(local, i): (&Local, usize)| {
            let frame = frames.at(grid.time(i as f64))?;
            let (centre, reductions) =
                (frame.to.apply(local.state.as_slice())?, vec![1.0; frame.reductions.len()]);
            let law = Law { centre, scale: radius.to_vec(), reductions };
            let (net, fence) = (Net::Backbone(Backbone::of(local, &frame)?), Fence::open(&law));
            Ok(Node { net, law, fence, size: local.value.abs(), loss: 0.0 })
        };
        let nodes = locals.iter().zip((0..locals.len()).rev()).map(node).collect::<Result<_>>()?;
        Ok(Self { grid, nodes, is_stationary: false })
    }

    pub fn node(&self, i: usize) -> &Node {
        &self.nodes[if self.is_stationary { 0 } else { self.grid.steps() - i }]
    }

    /// The node that is nearest to a time before T. That at T holds φ, and no value of going on.
    pub fn near(&self, t: f64) -> &Node {
        self.node((self.grid.position(t).round() as usize).min(self.grid.steps() - 1))
    }

    pub fn is_complete(&self) -> bool {
        self.nodes.len() == if self.is_stationary { 1 } else { self.grid.steps() + 1 }
    }

    /// Whether every fit was found in closed form.
    pub fn are_closed_forms(&self) -> bool {
        self.nodes.iter().all(|node| matches!(node.net, Net::Backbone(_)))
    }

    /// Keeps only the node at time 0, for all times.
    pub fn make_stationary(&mut self) {
        self.nodes.drain(..self.nodes.len() - 1);
        self.is_stationary = true;
    }

    /// The u of a regulator as one that does not depend on t: that of the nearest state of its course.
    pub fn along_course(&self) -> Self {
        let stop = |node: &Node| Some((node.law.centre.clone(), node.net.backbone()?.clone()));
        let node =
            Node { net: Net::Course(self.nodes.iter().filter_map(stop).collect()), ..self.node(0).clone() };
        Self { grid: self.grid.clone(), nodes: vec![node], is_stationary: true }
    }

    /// Adds a number to û.
    pub fn shift(&mut self, by: f64) {
        self.nodes.iter_mut().for_each(|node| node.net.shift(by));
    }

    /// Whether they are whole and of this problem, as those of a damaged file may not be.
    pub fn suit(&self, context: &Context, frames: &Frames) -> bool {
        let (n, reductions) = (context.dimension(), frames.reductions());
        let Ok(frame) = frames.at(context.horizon()) else { return false };
        let suits = |Node { net, law, fence, .. }: &Node| {
            net.suits(context, &frame)
                && fence.suits(reductions + n)
                && [law.centre.len(), law.scale.len()] == [n; 2]
        };
        self.grid.is_valid()
            && self.grid.horizon == context.horizon()
            && self.is_complete()
            && self.nodes.iter().all(suits)
    }
}

/// û: networks, with the problem and the features that give them a meaning.
#[derive(Clone, Copy)]
pub(crate) struct Approximation<'a> {
    pub context: &'a Context,
    pub frames: &'a Frames,
    pub networks: &'a Networks,
}

/// û at one time, as graphs.
pub(crate) struct Snapshot<'a> {
    pub context: &'a Context,
    pub t: f64,
    pub frame: Frame,
    /// The nearest node.
    pub node: &'a Node,
    /// The networks of the nodes around it as one, if they can be merged.
    pub net: Option<Net>,
    is_switch: bool,
    /// x ↦ (û, ẑ, the value of not stopping now).
    function: Function<1, 3>,
}

/// û and ẑ at one state, and the value of not stopping there now.
pub(crate) struct Reading {
    pub u: Expr,
    pub z: Expr,
    pub continuation: Expr,
}

impl<'a> Approximation<'a> {
    pub fn grid(&self) -> &'a Grid {
        &self.networks.grid
    }

    /// û at a position on the grid, through this many nodes. At T it is φ itself.
    pub fn at(&self, position: f64, points: usize) -> Result<Snapshot<'a>> {
        self.blend(position, &self.grid().weights(position, points))
    }

    /// x ↦ the control at time `t`.
    pub fn feedback(&self, t: f64) -> Result<Function<1>> {
        let now = self.at(self.grid().position(t), 2)?;
        Ok(Function::new([self.context.dimension()], |[x]| [now.control(x)]))
    }

    /// A weighted sum of the nodes' networks, read at the time of this position.
    pub fn blend(&self, position: f64, weights: &[(f64, usize)]) -> Result<Snapshot<'a>> {
        let (Self { context, networks, .. }, grid) = (*self, self.grid());
        let (t, x) = (grid.time(position), Expr::input(context.dimension()));
        let (frame, weights) =
            (self.frames.at(t)?, if networks.is_stationary { &[(1.0, 0)] } else { weights });
        let terms: Vec<_> = weights.iter().map(|&(weight, i)| (weight, &networks.node(i).net)).collect();
        let (net, outputs) = (Net::merged(&terms), |net: &Net| net.outputs(context, t, &frame, &x));
        let mut continuation = match &net {
            _ if t >= grid.horizon && !(networks.is_stationary && context.goes_on) => {
                outputs(&Net::Terminal)?
            }
            Some(net) => outputs(net)?,
            None => {
                let zero = Outputs { u: 0.0.into(), z: context.driver.zero().z };
                terms
                    .iter()
                    .try_fold(zero, |sum, (weight, net)| outputs(net).map(|own| sum.plus(*weight, &own)))?
            }
        };
        let has_dates = context.stopping.as_ref().is_some_and(Stopping::has_dates);
        // Just before a switch, going on includes the chance to stop at it.
        let ahead = weights.iter().find(|&&(_, i)| {
            i as f64 > position && (grid.is_switch(i as f64) || i == grid.steps() && has_dates)
        });
        if let Some((stopping, &(weight, i))) = context.stopping.as_ref().zip(ahead)
            && let Some(payoff) = stopping.payoff(grid.time(i as f64), &x, true)
        {
            let gain = (payoff - outputs(&networks.node(i).net)?.u).max(0.0);
            continuation = continuation.plus(weight, &Outputs::of(context, t, &x, gain));
        }
        let nearest = weights.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(grid.steps(), |&(_, i)| i);
        let is_switch = grid.is_switch(position);
        let function = with_stopping(context, t, is_switch, x, continuation);
        Ok(Snapshot { context, t, frame, node: networks.node(nearest), net, is_switch, function })
    }
}

fn with_stopping(
    context: &Context,
    t: f64,
    is_switch: bool,
    x: Expr,
    continuation: Outputs,
) -> Function<1, 3> {
    let either = |first: Expr, own: Outputs, other: Outputs| Outputs {
        u: &first * own.u + (1.0 - &first) * other.u,
        z: &first * own.z + (1.0 - &first) * other.z,
    };
    let (mut now, mut continuation) = (continuation.clone(), continuation);
    if let Some(payoff) = context.stopping.as_ref().and_then(|stopping| stopping.payoff(t, &x, is_switch)) {
        let (goes_on, u) = (Stopping::goes_on(&now.u, &payoff), payoff.max(&now.u));
        now = Outputs { u, ..either(goes_on, now, Outputs::of(context, t, &x, payoff)) };
    }
    if let Some(barrier) = &context.equation.barrier {
        let ended = Outputs::of(context, t, &x, barrier.value(&t.into(), &x));
        [now, continuation] =
            [now, continuation].map(|own| either(barrier.is_inside(&t.into(), &x), own, ended.clone()));
    }
    Function { inputs: [x], outputs: [now.u, now.z, continuation.u] }
}

impl Snapshot<'_> {
    pub fn at(&self, x: &Expr) -> Reading {
        let [u, z, continuation] = self.function.call([x]);
        Reading { u, z, continuation }
    }

    /// The input of its graphs, and what they give there. This builds nothing.
    pub fn graphs(&self) -> (&Expr, Reading) {
        let Function { inputs: [x], outputs } = &self.function;
        let [u, z, continuation] = outputs.clone();
        (x, Reading { u, z, continuation })
    }

    /// x ↦ û.
    pub fn value(&self) -> Function<1> {
        let (x, Reading { u, .. }) = self.graphs();
        Function { inputs: [x.clone()], outputs: [u] }
    }

    /// The same time, with another value of not stopping: a graph in the input of its own.
    pub fn with_continuation(self, continuation: Expr) -> Self {
        let x = self.graphs().0.clone();
        let outputs = Outputs::of(self.context, self.t, &x, continuation);
        Self { function: with_stopping(self.context, self.t, self.is_switch, x, outputs), ..self }
    }

    /// What ψ reads at a state. The non-local term takes a fixed rule for the marks.
    pub fn unknowns(&self, x: &Expr) -> Unknowns {
        let Reading { u, z, .. } = self.at(x);
        let of_jumps = |jumps: &Jumps| jumps.terms(&self.t.into(), x, (&self.value(), &u), &0.5.into());
        Unknowns {
            nonlocal: self.context.jumps.as_ref().map_or(0.0.into(), |jumps| of_jumps(jumps).nonlocal),
            y: u,
            z,
        }
    }

    /// The feedback at a state.
    pub fn control(&self, x: &Expr) -> Expr {
        let driver = &self.context.driver;
        let unknowns = if driver.slopes_read_nonlocal() {
            self.unknowns(x)
        } else if driver.is_controlled() {
            let Reading { u, z, .. } = self.at(x);
            Unknowns { y: u, z, nonlocal: 0.0.into() }
        } else {
            driver.zero()
        };
        self.context.control(&self.context.inside(self.t), x, &unknowns)
    }

    /// The z of the noise, as a graph in its own input. With controls, ψ reads another.
    pub fn noise_z(&self) -> Expr {
        let ((x, Reading { u, z, .. }), context) = (self.graphs(), self.context);
        if !context.has_controls() {
            return z;
        }
        context.equation.model.under(&self.control(x)).z(&context.inside(self.t), x, &u.gradient(x))
    }

    /// What stopping now pays, if the holder may.
    pub fn payoff(&self, x: &Expr) -> Option<Expr> {
        self.context.stopping.as_ref().and_then(|stopping| stopping.payoff(self.t, x, self.is_switch))
    }

    /// 1 where it is better to go on, and 0 where to stop.
    pub fn goes_on(&self, x: &Expr) -> Expr {
        let holds =
            self.payoff(x).map_or(1.0.into(), |payoff| Stopping::goes_on(&self.at(x).continuation, &payoff));
        holds * self.context.is_inside(self.t, x)
    }
}
