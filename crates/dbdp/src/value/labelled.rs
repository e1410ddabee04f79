//! A node's states with their labels, which any kind of network can then be fitted to.

use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::network::{Fitted, Labels, Training};
use super::scaling::{Columns, Scaling};
use crate::backend::{Batch, Engine, Moments, Purpose};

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
    Function { inputs: label.inputs.clone(), outputs: columns.each().map(Expr::clone) }.compile()
}

pub(crate) struct Table<'a> {
    pub labels: &'a Labels<'a>,
    /// Those of each chunk of the states.
    pub(super) columns: Vec<Columns<Batch>>,
    pub(super) widths: [usize; 6],
    pub(super) scaling: Scaling,
    /// The root mean square of the labels.
    size: f64,
    /// The miss at which a fit may stop.
    pub(super) goal: f64,
    pub work: f64,
}

impl<'a> Table<'a> {
    /// Labels every state once. It gives nothing if a label is not finite.
    pub fn new(labels: &'a Labels, training: &Training) -> Option<Self> {
        let (Training { engine, sizes, node, .. }, labeller) = (training, labeller(&labels.label, training));
        let label = |(x, chunk)| {
            engine.run(
                &labeller,
                [x, &engine.normals(Purpose::Labels, *node, chunk, labeller.input_widths()[1])],
            )
        };
        let columns: Vec<_> = training.states.par_iter().zip(&training.chunks).map(label).collect();
        let moments = engine.moments(&columns, |batches| batches.each_ref());
        let moments = moments.iter().all(Moments::is_finite).then(|| Columns::from(moments))?;
        Some(Self {
            labels,
            columns: columns.into_iter().map(Columns::from).collect(),
            widths: labeller.output_rows().map(|rows| rows.len()),
            scaling: Scaling::new(&moments, training, labels.later),
            size: moments.value.square(0).sqrt(),
            goal: GOAL * sizes.neglect.sqrt(),
            work: Engine::work_to_build(&labeller)
                + engine.work_to_run(&labeller) * training.samples() as f64,
        })
    }

    /// The mean miss of a fit where it will be used. The misses elsewhere are dropped, so these must
    /// balance by themselves.
    pub(super) fn mean_miss(&self, training: &Training, fit: impl FnOnce(&Expr) -> Expr) -> f64 {
        let (Training { context, engine, states, .. }, Some(is_used)) = (training, &self.labels.is_used)
        else {
            return 0.0;
        };
        let program = Function::new([context.dimension(), 1], |[x, label]| {
            let fitted = fit(x);
            let [is_used] = is_used.call([x, &fitted]);
            [&is_used * (label - fitted), is_used]
        })
        .compile();
        let run = |(x, columns): (_, &Columns<Batch>)| engine.run(&program, [x, &columns.value]);
        let misses: Vec<_> = states.par_iter().zip(&self.columns).map(run).collect();
        let [miss, share] = engine.moments(&misses, |batches| batches.each_ref());
        miss.mean[0] / share.mean[0].max(LEAST_USED)
    }

    /// The result of a fit that took this much work, unless its loss is not finite.
    pub(super) fn fitted<N>(&self, network: N, loss: f64, work: f64) -> Option<Fitted<N>> {
        loss.is_finite().then(|| Fitted { network, law: self.scaling.law(), size: self.size, loss, work })
    }
}
