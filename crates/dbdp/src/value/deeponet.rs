//! The paper's network: one DeepONet for û and ẑ, trained by Adam.

use deeponet::{Activation, Adam, Clipping, DeepOnet, Fused, schedule};
use hilbert::{Basis, LANES};
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::features::Frame;
use super::network::{Fitted, Law, Network, Outputs, Training};
use crate::backend::{Batch, Purpose};
use crate::error::Result;
use crate::problem::{Context, or_one};
use crate::settings::Approximator;

const LEARNING_RATE: f32 = 3e-3;

/// How many times longer the first network trains, since it starts from nothing.
const FIRST: usize = 10;

/// The radii of the clipping map, in units of the outputs' scale. Sound outputs stay far inside.
const RADII: [f64; 2] = [50.0, 100.0];

/// The last steps of Adam over which the reported loss is averaged.
const RECENT: usize = 20;

/// A [`DeepOnet`] from some coefficients of a state to û and ẑ, in the form in which it is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PaperNet {
    approximator: Approximator,
    sizes: Vec<usize>,
    parameters: Vec<f32>,
    /// The network reads (x − centre) / spread, at these coefficients.
    inputs: Vec<usize>,
    centre: Vec<f64>,
    spread: f64,
    /// (û − offset, ẑ) is its output times `scale`.
    offset: f64,
    scale: Vec<f64>,
}

/// The target of Adam.
pub(crate) struct Loss<'a> {
    /// The standard normal numbers that one sample needs.
    pub normals: usize,
    /// (x, normals, the network's outputs) ↦ the miss, whose mean square is the loss.
    pub miss: &'a dyn Fn(&Expr, &Expr, Outputs) -> Expr,
    /// x ↦ (about u, about ψ). They give a first network its scales.
    pub guess: Function<1, 2>,
}

fn activation(approximator: Approximator) -> Activation {
    if approximator == Approximator::Silu { Activation::Silu } else { Activation::Relu }
}

impl Law {
    /// That of the states' coordinates, for networks that read no reduction.
    pub fn of_coordinates(Training { context, engine, frame, states, .. }: &Training) -> Option<Self> {
        let in_frame = Function::new([context.dimension()], |[x]| [x.apply(&frame.to)]).compile();
        let coordinates: Vec<_> = states.par_iter().map(|x| engine.run(&in_frame, [x])).collect();
        let [moments] = engine.moments(&coordinates, |[coordinates]| [coordinates]);
        let scale = moments.variance.iter().map(|variance| variance.sqrt()).collect();
        moments.is_finite().then_some(Self { centre: moments.mean, scale, reductions: Vec::new() })
    }
}

impl PaperNet {
    /// A new network, scaled to the states and to the size of u.
    fn first(guess: &Function<1, 2>, training: &Training) -> Result<Self> {
        let Training { context, engine, settings, sizes, .. } = *training;
        let (n, horizon) = (context.dimension(), context.horizon());
        let program = Function::new([n, n], |[x, direction]| {
            let [u, psi] = guess.call([x]);
            [x.clone(), u, psi, context.z(horizon, x, direction)]
        })
        .compile();
        let probe = |(x, chunk)| engine.run(&program, [x, &engine.normals(Purpose::Units, 0, chunk, n)]);
        let probes: Vec<_> = training.states.par_iter().zip(&training.chunks).map(probe).collect();
        let [x, u, psi, noise] = engine.moments(&probes, |batches| batches.each_ref());

        let mut inputs: Vec<_> = (0..n).collect();
        inputs.sort_by(|&a, &b| x.variance[b].total_cmp(&x.variance[a]));
        inputs.truncate(sizes.inputs);
        let spread = or_one(x.variance[inputs[0]].sqrt());
        let size =
            or_one(if u.variance[0] > 0.0 { u.variance[0].sqrt() } else { horizon * psi.square(0).sqrt() });
        // With the five layers of the clipping map, one hidden layer makes the seven of Theorem 5.14.
        let hidden = vec![sizes.width; if settings.approximator == Approximator::Clipped { 1 } else { 2 }];
        let (domain, range) = (Basis::euclidean(inputs.len())?, Basis::euclidean(1 + context.noise_modes())?);
        let model =
            DeepOnet::seeded(domain, &hidden, range, activation(settings.approximator), settings.seed)?;
        let of_z = noise.squares().into_iter().map(|variance| size / spread * variance.sqrt());
        Ok(Self {
            approximator: settings.approximator,
            sizes: model.network().sizes(),
            parameters: model.network().parameters()?,
            centre: inputs.iter().map(|&k| x.mean[k]).collect(),
            scale: [size].into_iter().chain(of_z).collect(),
            offset: u.mean[0],
            inputs,
            spread,
        })
    }

    /// The DeepONet that Adam trains, before any clipping.
    fn unclipped(&self) -> Result<DeepOnet> {
        let network =
            deeponet::Network::from_parameters(&self.sizes, &self.parameters, activation(self.approximator))?;
        Ok(DeepOnet::new(Basis::euclidean(self.inputs.len())?, network, Basis::euclidean(self.scale.len())?)?)
    }

    fn radii(&self) -> Option<[f64; 2]> {
        (self.approximator == Approximator::Clipped).then_some(RADII)
    }

    fn encode(&self, x: &Expr) -> Expr {
        (x.select(self.inputs.iter().copied()) - Expr::constant(&self.centre)) / self.spread
    }

    fn decode(&self, output: &Expr) -> Outputs {
        let scaled = output * Expr::constant(&self.scale);
        Outputs { u: scaled.select([0]) + self.offset, z: scaled.select(1..self.scale.len()) }
    }
}

impl Network for PaperNet {
    type Target<'a> = Loss<'a>;

    fn fit_to(target: &Loss, training: &Training, start: Option<&Self>) -> Result<Option<Fitted<Self>>> {
        let Training { context, sizes, node, .. } = *training;
        let Some(law) = Law::of_coordinates(training) else { return Ok(None) };
        let (mut net, iterations) = match start {
            Some(net) => (net.clone(), sizes.iterations),
            None => (Self::first(&target.guess, training)?, FIRST * sizes.iterations),
        };
        let (engine, batch) = (training.engine, sizes.samples.div_ceil(LANES));
        let loss =
            Function::new([context.dimension(), target.normals, net.scale.len()], |[x, normals, output]| {
                let miss = (target.miss)(x, normals, net.decode(output)) / net.scale[0];
                let loss = miss.square() / (batch * LANES) as f64;
                [loss.gradient(output), loss]
            })
            .compile();

        // The fused kernel works in single precision.
        let encode = Function::new([context.dimension()], |[x]| [net.encode(x)]).compile();
        let encoded = |x: Batch| [engine.run(&encode, [&x])[0].clone(), x];
        let states = training.states.iter().cloned().map(Batch::single).collect();
        let pool: Vec<Vec<_>> = (engine.dealt(states, training.blocks / batch, batch).into_par_iter())
            .map(|group| group.into_par_iter().map(encoded).collect())
            .collect();

        let clipping = net.radii().map(|[inner, outer]| Clipping::new(net.scale.len(), inner, outer));
        let mut fused = Fused::of(&net.unclipped()?, clipping.transpose()?)?;
        let (mut adam, mut recent) = (Adam::new(net.parameters.len()), 0.0);
        for iteration in 0..iterations {
            let (group, purpose) = (&pool[iteration % pool.len()], Purpose::Adam { iteration });
            let (value, gradient) = engine.gradient(&fused, &loss, group, (purpose, node));
            if !value.is_finite() {
                return Ok(None);
            }
            recent += (value - recent) / (iteration + 1).min(RECENT) as f64;
            adam.step(fused.parameters_mut(), &gradient, schedule(LEARNING_RATE, iteration, iterations));
        }
        net.parameters = fused.parameters().to_vec();
        // A pass forwards and one backwards take three products with the weights.
        let work = (iterations * batch * LANES) as f64 * (loss.cost() + 3 * net.parameters.len()) as f64;
        let (size, is_finite) =
            (net.offset.hypot(net.scale[0]), net.parameters.iter().all(|p| p.is_finite()));
        Ok(is_finite.then_some(Fitted { network: net, law, size, loss: recent, work }))
    }

    fn outputs(&self, _: &Context, _: f64, _: &Frame, x: &Expr) -> Result<Outputs> {
        let model = match self.radii() {
            Some([inner, outer]) => self.unclipped()?.clipped(inner, outer, 1.0)?,
            None => self.unclipped()?,
        };
        Ok(self.decode(&model.graph(&self.encode(x))?))
    }

    fn suits(&self, context: &Context, _: &Frame) -> bool {
        self.sizes.first() == Some(&self.inputs.len())
            && self.centre.len() == self.inputs.len()
            && self.inputs.iter().all(|&input| input < context.dimension())
            && [self.sizes.last(), Some(&self.scale.len())] == [Some(&(1 + context.noise_modes())); 2]
    }
}
