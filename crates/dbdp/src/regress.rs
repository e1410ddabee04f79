//! The default way to train one time step: label once, then fit values and gradients together.

use deeponet::ridge::{Fitting, Ridge};
use hilbert::LANES;
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::backward::Stage;
use crate::engine::{Batch, Moments, Purpose};
use crate::features::Frame;
use crate::scaling::Scaling;
use crate::timeline::{Net, Node, ridge_graph};
use crate::units::add_units;
use crate::{Result, Sizes};

impl Stage<'_> {
    /// Fits a network to a label of (x, normals) at these states of node `i`, from the last of the `later` nodes.
    /// It returns the work too, or nothing if a label is not finite.
    pub fn regress(
        &self,
        i: usize,
        frame: &Frame,
        label: &Function<2>,
        states: &[Batch],
        later: &[Node],
        iterations: usize,
    ) -> Result<Option<(Node, f64)>> {
        let Self { context, engine, sizes, .. } = self;
        let (Function { inputs: [x, normals], outputs: [value] }, derived) = (label, frame.reductions.len());
        let reductions = frame.reductions_of(x);
        let tangents: Vec<_> =
            reductions.iter().map(|reduction| frame.gradient(&reduction.gradient(x))).collect();
        let joined = |parts: &[Expr]| if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) };
        let t = self.grid.time(i as f64).into();
        let [noise] =
            context.equation.model.diffusion.call([&t, x, &normals.select(0..context.noise_modes())]);
        let outputs = [
            value.clone(),
            joined(&reductions),
            x.apply(&frame.to),
            frame.gradient(&value.gradient(x)),
            joined(&tangents),
            noise.apply(&frame.to),
        ];
        let widths = std::array::from_fn(|k| outputs[k].width());
        let program = Function { inputs: label.inputs.clone(), outputs }.compile();

        let labels: Vec<_> = states
            .par_iter()
            .zip(self.chunks())
            .map(|(x, chunk)| {
                engine.run(&program, [x, &engine.normals(Purpose::Labels, i, &chunk, normals.width())])
            })
            .collect();
        let moments = engine.moments(&labels, |batches| batches.each_ref());
        if !moments.iter().all(Moments::is_finite) {
            return Ok(None);
        }
        let scaling = Scaling::new(&moments, derived, later, context, sizes);
        let scaler = scaling.function(derived, widths).compile();
        let samples: Vec<_> = labels
            .into_par_iter()
            .map(|batches| engine.run(&scaler, std::array::from_fn(|k| &batches[k])))
            .collect();

        let mut ridge = self.start(i, later.last(), &scaling, derived, &samples);
        let (count, mut work) =
            (self.blocks() * LANES, ((program.cost() + scaler.cost()) * self.blocks() * LANES) as f64);
        let loss = ridge.fit(
            Fitting {
                samples: count,
                derived,
                iterations,
                ranking: &scaling.ranking,
                goal: 0.05 * self.settings.tolerance,
            },
            |pass| {
                work += pass.cost(count);
                engine.pass(pass, self.blocks(), &samples)
            },
        );
        let inverses: Vec<_> = scaling.units().iter().map(|scale| 1.0 / scale).collect();
        let mut ridge = ridge.scaled(&inverses, scaling.size);
        ridge.constant += scaling.offset;
        if let Some(obstacle) = context.equation.obstacle.as_ref().filter(|_| i < self.grid.steps) {
            let misses = Function::new([context.dimension(), 1], |[x, value]| {
                let fitted = ridge_graph(&ridge, frame, x);
                let goes_on = (&fitted - &obstacle.call([&t, x])[0]).step();
                [scaling.size * value + scaling.offset - fitted, goes_on]
            });
            ridge.constant += self.mean_miss(misses, states, &samples);
        }
        let node = Node {
            net: Net::Ridge(ridge),
            centre: scaling.centre[derived..].to_vec(),
            scale: scaling.scale[derived..].to_vec(),
            reductions: scaling.scale[..derived].to_vec(),
            size: moments[0].square[0].sqrt(),
            loss,
        };
        Ok(loss.is_finite().then_some((node, work)))
    }

    /// The network that a fit starts from, in scaled units: `warm`, with as many new units as it lacks.
    fn start(
        &self,
        i: usize,
        warm: Option<&Node>,
        scaling: &Scaling,
        derived: usize,
        samples: &[[Batch; 4]],
    ) -> Ridge {
        let warm =
            if let Some(Node { net: Net::Ridge(ridge), .. }) = warm { ridge } else { &Ridge::default() };
        let mut ridge = warm.rebased(&scaling.inputs, &scaling.of_inputs(&scaling.centre));
        ridge.constant = if warm.inputs.is_empty() { 0.0 } else { ridge.constant - scaling.offset };
        let mut ridge = ridge.scaled(&scaling.units(), 1.0 / scaling.size);
        if ridge.outer.iter().all(|&a| a == 0.0) {
            // Units that have never been used were placed for other labels.
            (ridge.outer, ridge.inner) = (Vec::new(), Vec::new());
        }
        let Self { engine, sizes: Sizes { width, .. }, .. } = *self;
        if ridge.width() < width {
            let rows = width.div_ceil(LANES) * (scaling.inputs.len() + 1);
            let random = engine.stream(Purpose::Units, i, 0).normals(rows);
            add_units(&mut ridge, width, derived, scaling.zoom, &engine.first_block(samples), &random);
        }
        ridge
    }

    /// The mean miss where the holder goes on, from (x, value) ↦ (the miss, 1 there). Misses where
    /// the holder stops are dropped, so these must balance by themselves.
    fn mean_miss(&self, misses: Function<2, 2>, states: &[Batch], samples: &[[Batch; 4]]) -> f64 {
        let Function { inputs, outputs: [miss, goes_on] } = misses;
        let program = Function { inputs, outputs: [&goes_on * miss, goes_on] }.compile();
        let run = |(x, [_, value, ..]): (_, &[Batch; 4])| self.engine.run(&program, [x, value]);
        let misses: Vec<_> = states.par_iter().zip(samples).map(run).collect();
        let [miss, share] = self.engine.moments(&misses, |batches| batches.each_ref());
        miss.mean[0] / share.mean[0].max(0.01)
    }
}
