//! Field networks, for a u that is a sum of local contributions.

mod variate;

use deeponet::field::{FieldNet, Fitting, Samples, Scaled, Scales};
use hilbert::Block;
use hilbert_expr::Expr;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::features::Frame;
use super::labelled::Table;
use super::network::{Fitted, Network, Outputs, Passage, Training};
use super::scaling::Columns;
use crate::backend::Batch;
use crate::error::Result;
use crate::problem::Context;

/// A sum of field networks. A node has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fields(pub Vec<FieldNet>);

impl Fields {
    pub fn sum(terms: &[(f64, &Self)]) -> Self {
        Self(terms.iter().flat_map(|(weight, own)| own.0.iter().map(|net| net.times(*weight))).collect())
    }
}

impl Network for Fields {
    type Target<'a> = Table<'a>;

    fn fit_to(table: &Table, training: &Training, start: Option<&Self>) -> Result<Option<Fitted<Self>>> {
        let (Training { engine, frame, sizes, blocks, .. }, scaling) = (training, &table.scaling);
        let (sensors, law, count) = (frame.sensors()?, scaling.law(), training.samples());
        let (zoom, offset, size) = (scaling.zoom, scaling.offset, scaling.size);
        let scaled =
            Scaled::new(&sensors, Scales { centre: &law.centre, spread: &law.scale, zoom, offset, size });
        let scaler = scaled.samples().compile();
        let scale = |Columns { coordinates, value, gradient, .. }: &Columns<Batch>| {
            engine.run(&scaler, [coordinates, value, gradient]).map(Batch::single)
        };
        let batches: Vec<_> = table.columns.par_iter().map(scale).collect();
        let typical = engine.first_block(batches.first().map(|[channels, ..]| channels));
        let mut parts: [Vec<Block>; 3] = Default::default();
        for batches in batches {
            parts.iter_mut().zip(batches).for_each(|(part, batch)| part.extend(engine.on_host(batch)));
        }
        let [channels, values, gradients] = &parts;
        let samples: Vec<_> = (channels.iter().zip(values).zip(gradients))
            .map(|((channels, value), gradient)| Samples { channels, value: &value[0], gradient })
            .collect();

        let mut work = engine.work_to_run(&scaler) * count as f64;
        let fitting = Fitting {
            scaled: &scaled,
            samples: count,
            typical: &typical,
            width: sizes.width,
            iterations: table.labels.iterations,
            goal: table.goal,
            seed: training.settings.seed,
        };
        let (net, loss) = fitting.run(start.and_then(|start| start.0.first()), |pass| {
            work += pass.cost(count);
            engine.field_pass(pass, *blocks, &samples)
        });
        Ok(table.fitted(Self(vec![net]), loss, work))
    }

    fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs> {
        let sensors = frame.sensors()?;
        let channels = sensors.read(&x.apply(&frame.to));
        let values = self.0.iter().map(|net| net.head.graph(&net.reduction(&sensors, &channels)));
        Ok(Outputs::of(context, t, x, values.fold(0.0.into(), |sum: Expr, value| sum + value)))
    }

    fn suits(&self, _: &Context, frame: &Frame) -> bool {
        frame.sensors().is_ok_and(|sensors| self.0.iter().all(|net| net.check(&sensors).is_ok()))
    }

    fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        variate::control_variate(&self.0, passage)
    }
}
