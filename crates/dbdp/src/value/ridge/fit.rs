//! Labels every state once, and then fits values and gradients together.

use deeponet::ridge::{Fitting, Ridge};
use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::scaling::{Columns, Scaling};
use super::units::add_units;
use crate::backend::{Batch, Engine, Labelled, Moments, Purpose};
use crate::value::network::{Fitted, Labels, Training};

/// A fit stops at a miss of this share of what the inputs may leave out, since the misses of all nodes add up.
const GOAL: f64 = 0.15;

/// The least share of the states over which a mean miss is taken out.
const LEAST_USED: f64 = 0.01;

/// (x, normals) ↦ the columns of one sample.
fn labeller(label: &Function<2>, Training { context, frame, t, .. }: &Training) -> Program<2, 6> {
    let Function { inputs: [x, normals], outputs: [value] } = label;
    let reductions = frame.reductions_of(x);
    let tangents: Vec<_> =
        reductions.iter().map(|reduction| frame.gradient(&reduction.gradient(x))).collect();
    let joined = |parts: &[Expr]| if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) };
    let brownian = normals.select(0..context.noise_modes());
    let [noise] = context.equation.model.diffusion.call([&context.inside(*t), x, &brownian]);
    let columns = Columns {
        value: value.clone(),
        reductions: joined(&reductions),
        coordinates: x.apply(&frame.to),
        gradient: frame.gradient(&value.gradient(x)),
        tangents: joined(&tangents),
        noise: noise.apply(&frame.to),
    };
    Function { inputs: label.inputs.clone(), outputs: columns.into() }.compile()
}

/// The fitted network, or nothing if a label is not finite.
pub(super) fn regress(labels: &Labels, training: &Training, warm: Option<&Ridge>) -> Option<Fitted<Ridge>> {
    let Training { engine, sizes, node, blocks, .. } = *training;
    let labeller = labeller(&labels.label, training);
    let label = |(x, chunk)| {
        engine.run(&labeller, [x, &engine.normals(Purpose::Labels, node, chunk, labeller.input_widths()[1])])
    };
    let columns: Vec<_> = training.states.par_iter().zip(&training.chunks).map(label).collect();
    let moments = engine.moments(&columns, |batches| batches.each_ref());
    if !moments.iter().all(Moments::is_finite) {
        return None;
    }
    let moments = Columns::from(moments);
    let scaling = Scaling::new(&moments, training, labels.later);
    let scaler = scaling.function(labeller.output_rows().map(|rows| rows.len())).compile();
    let scaled =
        |batches: [Batch; 6]| Labelled::from(engine.run(&scaler, batches.each_ref()).map(Batch::single));
    let samples: Vec<_> = columns.into_par_iter().map(scaled).collect();

    let (mut ridge, count) = (start(warm, &scaling, training, &samples), training.samples());
    let mut work = Engine::work_to_build(&labeller)
        + (engine.work_to_run(&labeller) + engine.work_to_run(&scaler)) * count as f64;
    let fitting = Fitting {
        samples: count,
        derived: scaling.reductions,
        iterations: labels.iterations,
        ranking: &scaling.ranking,
        goal: GOAL * sizes.neglect.sqrt(),
    };
    let loss = ridge.fit(fitting, |pass| {
        work += pass.cost(count);
        engine.pass(pass, blocks, &samples)
    });
    let mut ridge = scaling.undo(ridge);
    if let Some(is_used) = &labels.is_used {
        ridge.constant += mean_miss(&ridge, is_used, &scaling, training, &samples);
    }
    let size = moments.value.square(0).sqrt();
    loss.is_finite().then(|| Fitted { network: ridge, law: scaling.law(), size, loss, work })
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

/// The mean miss where the fit will be used. The misses elsewhere are dropped, so these must
/// balance by themselves.
fn mean_miss(
    ridge: &Ridge,
    is_used: &Function<2>,
    scaling: &Scaling,
    training: &Training,
    samples: &[Labelled],
) -> f64 {
    let Training { context, engine, frame, states, .. } = training;
    let program = Function::new([context.dimension(), 1], |[x, label]| {
        let fitted = ridge.graph(&frame.read(&ridge.inputs, x));
        let [is_used] = is_used.call([x, &fitted]);
        [&is_used * (scaling.size * label + scaling.offset - fitted), is_used]
    })
    .compile();
    let run = |(x, sample): (_, &Labelled)| engine.run(&program, [x, &engine.widened(&sample.value)]);
    let misses: Vec<_> = states.par_iter().zip(samples).map(run).collect();
    let [miss, share] = engine.moments(&misses, |batches| batches.each_ref());
    miss.mean[0] / share.mean[0].max(LEAST_USED)
}
