//! The trained networks, one for each node of the grid, and û at any time.

use deeponet::ridge::Ridge;
use hilbert::Operator;
use hilbert_expr::{Expr, Function, Unary};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::context::Context;
use crate::features::Frame;
use crate::grid::Grid;
use crate::paper::PaperNet;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Net {
    /// û, whose gradient gives ẑ.
    Ridge(Ridge),
    /// û and ẑ, as outputs of one DeepONet.
    Paper(PaperNet),
    /// φ itself.
    Terminal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    /// With an obstacle, this is the value of not stopping at this node.
    pub net: Net,
    /// The mean and the scale of each coordinate of the training states.
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
    /// The scale of each reduction.
    pub reductions: Vec<f64>,
    /// The root mean square of the labels.
    pub size: f64,
    /// The loss that training ended at, for labels scaled to about 1.
    pub loss: f64,
}

/// The nodes from T backwards, as far as they are trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub grid: Grid,
    pub nodes: Vec<Node>,
}

/// û at one time, as graphs.
pub(crate) struct Slice<'a> {
    pub context: &'a Context,
    pub t: f64,
    pub frame: Frame,
    /// The nearest node.
    pub node: &'a Node,
    /// The network, if it is of this kind.
    pub ridge: Option<Ridge>,
    /// x ↦ (û, ẑ, the value of not stopping now).
    pub function: Function<1, 3>,
}

/// What ψ reads at one state.
pub(crate) struct Local {
    pub u: Expr,
    pub z: Expr,
    pub nonlocal: Expr,
    pub continuation: Expr,
}

/// The pre-activations of a network's units, from its centred inputs.
pub(crate) fn pre_activations(ridge: &Ridge, g: &Expr) -> Expr {
    let d = ridge.inputs.len();
    let biases: Vec<_> = ridge.units().map(|unit| unit[d]).collect();
    g.apply(&Operator::from_fn(ridge.width(), d, |j, k| ridge.inner[j * (d + 1) + k]))
        + Expr::constant(&biases)
}

pub(crate) fn ridge_graph(ridge: &Ridge, frame: &Frame, x: &Expr) -> Expr {
    let g = frame.read(&ridge.inputs, x) - Expr::constant(&ridge.centre);
    let skips = (Expr::constant(&ridge.square) * &g + Expr::constant(&ridge.linear)).dot(&g);
    skips
        + pre_activations(ridge, &g).unary(Unary::Softplus).dot(&Expr::constant(&ridge.outer))
        + ridge.constant
}

impl Timeline {
    pub fn node(&self, i: usize) -> &Node {
        &self.nodes[self.grid.steps - i]
    }

    /// Roughly the root mean square of û.
    pub fn size(&self) -> f64 {
        (self.nodes.iter().map(|node| node.size.powi(2)).sum::<f64>() / self.nodes.len() as f64).sqrt()
    }

    /// û at a position on the grid, through this many nodes. At T it is φ itself.
    pub fn at<'a>(&'a self, context: &'a Context, position: f64, points: usize) -> Result<Slice<'a>> {
        self.blend(context, position, &self.grid.weights(position, points))
    }

    /// A weighted sum of the nodes' networks, read at the time of this position.
    pub fn blend<'a>(
        &'a self,
        context: &'a Context,
        position: f64,
        weights: &[(f64, usize)],
    ) -> Result<Slice<'a>> {
        let (t, equation) = (self.grid.time(position), &context.equation);
        let (frame, x) = (context.features.at(t)?, Expr::input(context.dimension()));
        let with_z = |u: Expr| [context.z(t, &x, &u.gradient(&x)), u];
        let ridges = weights.iter().map(|&(weight, i)| {
            if let Net::Ridge(ridge) = &self.node(i).net { Some((weight, ridge)) } else { None }
        });
        let ridge = ridges.collect::<Option<Vec<_>>>().map(|terms| Ridge::sum(&terms));
        let terminal = || with_z(equation.terminal.call([&x])[0].clone());

        let [z, continuation] = match &ridge {
            _ if t >= self.grid.horizon => terminal(),
            Some(ridge) => with_z(ridge_graph(ridge, &frame, &x)),
            None => weights.iter().try_fold(
                [Expr::zeros(context.noise_modes()), 0.0.into()],
                |[z, u], &(weight, i)| {
                    let [own_z, own_u] =
                        if let Net::Paper(net) = &self.node(i).net { net.graph(&x)? } else { terminal() };
                    Ok::<_, crate::Error>([z + weight * own_z, u + weight * own_u])
                },
            )?,
        };
        let outputs = match &equation.obstacle {
            Some(obstacle) => {
                let [stopped_z, payoff] = with_z(obstacle.call([&t.into(), &x])[0].clone());
                let goes_on = (&continuation - &payoff).step();
                [payoff.max(&continuation), &goes_on * z + (1.0 - &goes_on) * stopped_z, continuation]
            }
            None => [continuation.clone(), z, continuation],
        };
        let nearest = weights.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(self.grid.steps, |&(_, i)| i);
        Ok(Slice {
            context,
            t,
            frame,
            node: self.node(nearest),
            ridge,
            function: Function { inputs: [x], outputs },
        })
    }
}

impl Slice<'_> {
    pub fn at(&self, x: &Expr) -> Local {
        let [u, z, continuation] = self.function.call([x]);
        let Some((stated, (rate, size))) =
            self.context.equation.problem.spde.jumps.as_ref().zip(self.context.equation.model.jumps.as_ref())
        else {
            return Local { u, z, continuation, nonlocal: 0.0.into() };
        };
        let value =
            Function { inputs: self.function.inputs.clone(), outputs: [self.function.outputs[0].clone()] };
        let nonlocal = stated.marks().into_iter().fold(0.0.into(), |sum: Expr, (mark, weight)| {
            let landing = x + &size.call([&self.t.into(), x, &mark.into()])[0];
            sum + rate * weight * (&value.call([&landing])[0] - &u)
        });
        Local { u, z, continuation, nonlocal }
    }

    /// ψ at a state.
    pub fn driver(&self, x: &Expr, local: &Local) -> Expr {
        self.context.equation.driver.call([&self.t.into(), x, &local.u, &local.z, &local.nonlocal])[0].clone()
    }

    /// The derivatives of ψ in y, z and nonlocal. The second is the optimal control.
    pub fn slopes(&self, x: &Expr, local: &Local) -> [Expr; 3] {
        self.context.slopes.call([&self.t.into(), x, &local.u, &local.z, &local.nonlocal])
    }

    /// The control a = ∂ψ/∂z at a state.
    pub fn control(&self, x: &Expr) -> Expr {
        self.slopes(x, &self.at(x))[1].clone()
    }

    /// 1 where it is better to go on, and 0 where to stop.
    pub fn goes_on(&self, x: &Expr) -> Expr {
        if self.context.equation.obstacle.is_none() {
            return 1.0.into();
        }
        let [u, _, continuation] = self.function.call([x]);
        (continuation - u).step()
    }
}
