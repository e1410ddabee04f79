//! Fits a ridge network to values and gradients together.

use deeponet::ridge::{Fitting, Ridge};
use hilbert::LANES;
use rayon::prelude::*;

use super::units::add_units;
use crate::backend::{Batch, Labelled, Purpose};
use crate::value::labelled::Table;
use crate::value::network::{Fitted, Training};
use crate::value::scaling::{Columns, Scaling};

pub(super) fn regress(table: &Table, training: &Training, warm: Option<&Ridge>) -> Option<Fitted<Ridge>> {
    let (Training { engine, blocks, .. }, scaling) = (training, &table.scaling);
    let scaler = scaling.function(table.widths).compile();
    let scaled =
        |columns: &Columns<Batch>| Labelled::from(engine.run(&scaler, columns.each()).map(Batch::single));
    let samples: Vec<_> = table.columns.par_iter().map(scaled).collect();

    let (mut ridge, count) = (start(warm, scaling, training, &samples), training.samples());
    let mut work = engine.work_to_run(&scaler) * count as f64;
    let fitting = Fitting {
        samples: count,
        derived: scaling.reductions,
        iterations: table.labels.iterations,
        ranking: &scaling.ranking,
        goal: table.goal,
    };
    let loss = ridge.fit(fitting, |pass| {
        work += pass.cost(count);
        engine.pass(pass, *blocks, &samples)
    });
    table.fitted(scaling.undo(ridge), loss, work)
}

/// The network that a fit starts from, in scaled units: `warm`, with as many new units as it lacks.
fn start(warm: Option<&Ridge>, scaling: &Scaling, training: &Training, samples: &[Labelled]) -> Ridge {
    let mut ridge = scaling.apply(warm);
    if ridge.outer.iter().all(|&a| a == 0.0) {
        // Units that have never been used were placed for other labels.
        (ridge.outer, ridge.inner) = (Vec::new(), Vec::new());
    }
    let (engine, width) = (training.engine, training.sizes.width);
    if ridge.width() < width {
        let rows = width.div_ceil(LANES) * (ridge.inputs.len() + 1);
        let random = engine.stream(Purpose::Units, training.node, 0).normals(rows);
        let first =
            std::array::from_fn(|k| engine.first_block(samples.first().map(|first| first.batches()[k])));
        add_units(&mut ridge, width, scaling, &first.into(), &random);
    }
    ridge
}
