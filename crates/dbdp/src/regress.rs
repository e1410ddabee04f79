//! The default way to train one time step: label once, then fit values and gradients together.

use deeponet::ridge::{Fitting, Ridge};
use hilbert::LANES;
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::Result;
use crate::backward::Stage;
use crate::engine::{Batch, Moments, Purpose};
use crate::features::Frame;
use crate::scaling::Scaling;
use crate::timeline::{Net, Node, ridge_graph};
use crate::units::add_units;

impl Stage<'_> {
    /// Fits a network, from `warm`, to a label of (x, normals) at these states of node `i`.
    /// It returns the work too, or nothing if a label is not finite.
    pub fn regress(
        &self,
        i: usize,
        frame: &Frame,
        label: &Function<2>,
        states: &[Batch],
        warm: Option<&Node>,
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
        let scaling = Scaling::new(
            &moments,
            derived,
            warm.map_or(&[], |node| &node.reductions),
            context.horizon(),
            sizes,
        );
        let scaler = scaling.function(derived, widths).compile();
        let samples: Vec<_> = labels
            .into_par_iter()
            .map(|batches| engine.run(&scaler, std::array::from_fn(|k| &batches[k])))
            .collect();

        let (scale, d) = (scaling.of_inputs(&scaling.scale), scaling.inputs.len());
        let warm =
            if let Some(Node { net: Net::Ridge(ridge), .. }) = warm { ridge } else { &Ridge::default() };
        let mut ridge = warm.rebased(&scaling.inputs, &scaling.of_inputs(&scaling.centre));
        ridge.constant = if warm.inputs.is_empty() { 0.0 } else { ridge.constant - scaling.offset };
        let mut ridge = ridge.scaled(&scale, 1.0 / scaling.size);
        if ridge.outer.iter().all(|&a| a == 0.0) {
            // Units that have never been used were placed for other labels.
            (ridge.outer, ridge.inner) = (Vec::new(), Vec::new());
        }
        if ridge.width() < sizes.width {
            let random = engine.stream(Purpose::Units, i, 0).normals(sizes.width.div_ceil(LANES) * (d + 1));
            add_units(&mut ridge, sizes.width, derived, &engine.first_block(&samples), &random);
        }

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
        let mut ridge = ridge.scaled(&scale.iter().map(|s| 1.0 / s).collect::<Vec<_>>(), scaling.size);
        ridge.constant += scaling.offset;
        if let Some(obstacle) = context.equation.obstacle.as_ref().filter(|_| i < self.grid.steps) {
            // Misses where the holder stops are dropped, so those elsewhere must balance by themselves.
            let misses = Function::new([context.dimension(), 1], |[x, value]| {
                let fitted = ridge_graph(&ridge, frame, x);
                let goes_on = (&fitted - &obstacle.call([&t, x])[0]).step();
                [&goes_on * (scaling.size * value + scaling.offset - fitted), goes_on]
            })
            .compile();
            let misses: Vec<_> = states
                .par_iter()
                .zip(&samples)
                .map(|(x, [_, value, ..])| engine.run(&misses, [x, value]))
                .collect();
            let [miss, share] = engine.moments(&misses, |batches| batches.each_ref());
            ridge.constant += miss.mean[0] / share.mean[0].max(0.01);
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
}
