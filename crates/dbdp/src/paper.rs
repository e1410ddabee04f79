//! The paper's way to train one time step: Algorithm 1, which minimises the loss L_i by Adam.

use deeponet::{Activation, Adam, Fused, Network, schedule};
use hilbert::{LANES, Operator};
use hilbert_expr::{Expr, Function, Unary};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stochastic::Scheme;

use crate::backward::Stage;
use crate::engine::{Batch, Purpose};
use crate::timeline::{Local, Net, Node, Slice, Timeline};
use crate::{Approximator, Result};

const LEARNING_RATE: f32 = 3e-3;

/// How many times longer the first network trains, since it starts from nothing.
const FIRST: usize = 10;

/// The radii of the clipping map, in units of the outputs' scale.
const RADII: (f64, f64) = (50.0, 100.0);

/// A DeepONet from the leading coefficients of a state to û and ẑ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PaperNet {
    pub approximator: Approximator,
    pub sizes: Vec<usize>,
    pub parameters: Vec<f32>,
    /// The network reads (x − centre) / spread, at these coefficients.
    pub inputs: Vec<usize>,
    pub centre: Vec<f64>,
    pub spread: f64,
    /// (û − offset, ẑ) is its output times `scale`.
    pub offset: f64,
    pub scale: Vec<f64>,
}

impl Approximator {
    fn activation(self) -> Activation {
        if self == Self::Silu { Activation::Silu } else { Activation::Relu }
    }
}

impl PaperNet {
    fn fused(&self) -> Result<Fused> {
        let fused = Fused::new(&Network::from_parameters(
            &self.sizes,
            &self.parameters,
            self.approximator.activation(),
        )?)?;
        Ok(if self.approximator == Approximator::Clipped {
            fused.with_clipping(RADII.0, RADII.1)?
        } else {
            fused
        })
    }

    fn encode(&self, x: &Expr) -> Expr {
        (x.select(self.inputs.iter().copied()) - Expr::constant(&self.centre)) / self.spread
    }

    /// (ẑ, û), from the network's output.
    fn decode(&self, output: &Expr) -> [Expr; 2] {
        let scaled = output * Expr::constant(&self.scale);
        [scaled.select(1..self.scale.len()), scaled.select([0]) + self.offset]
    }

    /// (ẑ, û) at a state.
    pub fn graph(&self, x: &Expr) -> Result<[Expr; 2]> {
        let layers = self.fused()?.clipped_network()?.layers()?;
        let output = layers.iter().enumerate().fold(self.encode(x), |value, (depth, (w, b))| {
            let value = match self.approximator {
                _ if depth == 0 => value,
                Approximator::Silu => &value * value.unary(Unary::Sigmoid),
                _ => value.max(0.0),
            };
            value.apply(&Operator::dense(w)) + Expr::constant(b.as_slice())
        });
        Ok(self.decode(&output))
    }
}

impl Stage<'_> {
    /// A new network, scaled to the states and to the size of u.
    fn first_network(&self, terminal: &Slice, states: &[Batch]) -> Result<PaperNet> {
        let (n, m, horizon) = (self.context.dimension(), self.context.noise_modes(), self.grid.horizon);
        let program = Function::new([n, n], |[x, direction]| {
            let local = terminal.at(x);
            [x.clone(), terminal.driver(x, &local), local.u, self.context.z(horizon, x, direction)]
        })
        .compile();
        let probe =
            |(x, chunk)| self.engine.run(&program, [x, &self.engine.normals(Purpose::Units, 0, &chunk, n)]);
        let probes: Vec<_> = states.par_iter().zip(self.chunks()).map(probe).collect();
        let [x, psi, phi, noise] = self.engine.moments(&probes, |batches| batches.each_ref());

        let mut inputs: Vec<_> = (0..n).collect();
        inputs.sort_by(|&a, &b| x.variance(b).total_cmp(&x.variance(a)));
        inputs.truncate(self.sizes.inputs);
        let positive = |scale: f64| if scale > 0.0 { scale } else { 1.0 };
        let spread = positive(x.variance(inputs[0]).sqrt());
        let size = positive(if phi.variance(0) > 0.0 {
            phi.variance(0).sqrt()
        } else {
            horizon * psi.square[0].sqrt()
        });
        let sizes = vec![inputs.len(), self.sizes.width, self.sizes.width, 1 + m];
        Ok(PaperNet {
            approximator: self.settings.approximator,
            parameters: Network::seeded(&sizes, self.settings.approximator.activation(), self.settings.seed)?
                .parameters()?,
            centre: inputs.iter().map(|&k| x.mean[k]).collect(),
            scale: [size]
                .into_iter()
                .chain(noise.square.iter().map(|variance| size / spread * variance.sqrt()))
                .collect(),
            offset: phi.mean[0],
            sizes,
            inputs,
            spread,
        })
    }

    /// The paper's node `i` and the work that it took, or nothing if training diverges.
    pub fn paper_node(
        &self,
        i: usize,
        timeline: &Timeline,
        states: Vec<Batch>,
    ) -> Result<Option<(Node, f64)>> {
        let Self { context, engine, sizes, .. } = self;
        let to = context.features.at(self.grid.time(i as f64))?.to;
        let in_frame = Function::new([context.dimension()], |[x]| [x.apply(&to)]).compile();
        let [law] = engine
            .moments(&states.par_iter().map(|x| engine.run(&in_frame, [x])).collect::<Vec<_>>(), |[y]| [y]);
        let node = |net, size, loss| Node {
            net,
            size,
            reductions: Vec::new(),
            centre: law.mean.clone(),
            scale: (0..law.mean.len()).map(|k| law.variance(k).sqrt()).collect(),
            loss,
        };
        if i == self.grid.steps {
            return Ok(law.is_finite().then(|| (node(Net::Terminal, 0.0, 0.0), 0.0)));
        }
        let later = timeline.at(context, (i + 1) as f64, 1)?;
        let (mut net, iterations) = match &later.node.net {
            Net::Paper(net) => (net.clone(), sizes.iterations),
            _ => (self.first_network(&later, &states)?, FIRST * sizes.iterations),
        };

        // L_i = E |û_{i+1}(X′) − (û − hψ(t, x, û, ẑ) + Σ ẑ_k Δβ_k)|².
        let ((t, h), batch) = (self.grid.step(i, 1), sizes.samples.div_ceil(LANES));
        let step = context.equation.model.step(Scheme::SecondOrder, h)?;
        let loss = Function::new(
            [context.dimension(), step.inputs[2].width(), net.scale.len()],
            |[x, normals, output]| {
                let ([z, u], Local { nonlocal, .. }) = (net.decode(output), later.at(x));
                let [psi] = context.equation.driver.call([&t.into(), x, &u, &z, &nonlocal]);
                let target = later.at(&step.call([&t.into(), x, normals])[0]).u;
                let miss =
                    (target - u + h * psi - h.sqrt() * z.dot(&normals.select(0..z.width()))) / net.scale[0];
                let loss = miss.square() / (batch * LANES) as f64;
                [loss.gradient(output), loss]
            },
        )
        .compile();
        let encode = Function::new([context.dimension()], |[x]| [net.encode(x)]).compile();
        let encoded = |x: Batch| [engine.run(&encode, [&x])[0].clone(), x];
        let pool: Vec<Vec<_>> = (engine.dealt(states, self.blocks() / batch, batch).into_par_iter())
            .map(|group| group.into_par_iter().map(encoded).collect())
            .collect();

        let (mut fused, mut adam, mut recent) = (net.fused()?, Adam::new(net.parameters.len()), 0.0);
        for iteration in 0..iterations {
            let (value, gradient) = engine.gradient(
                &fused,
                &loss,
                &pool[iteration % pool.len()],
                (Purpose::Adam { iteration }, i),
            );
            if !value.is_finite() {
                return Ok(None);
            }
            recent += (value - recent) / (iteration + 1).min(20) as f64;
            adam.step(fused.parameters_mut(), &gradient, schedule(LEARNING_RATE, iteration, iterations));
        }
        net.parameters = fused.parameters().to_vec();
        let work = (iterations * batch * LANES) as f64 * (loss.cost() + 3 * net.parameters.len()) as f64;
        let size = net.offset.hypot(net.scale[0]);
        Ok(net.parameters.iter().all(|p| p.is_finite()).then(|| (node(Net::Paper(net), size, recent), work)))
    }
}
