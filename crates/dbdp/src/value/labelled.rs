//! A node's states with their labels, which any kind of network can then be fitted to.

use hilbert::nalgebra::DMatrix;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::network::{Fitted, Labels, Training};
use super::scaling::{Columns, Scaling};
use crate::backend::{Batch, Engine, Moments, Purpose};

/// A fit stops at a miss of this share of what the inputs may leave out, since the misses of all nodes add up.
const GOAL: f64 = 0.15;

/// How many times the geometric mean of the misses makes a label an outlier.
const OUTLYING: f64 = 20.0;

/// The least share of the states over which a mean miss is taken out.
const LEAST_USED: f64 = 0.01;

/// (x, normals) ↦ the columns of one sample.
fn labeller(label: &Function<2>, Training { context, frame, t, pace, .. }: &Training) -> Program<2, 6> {
    let (own, kicks) = (label.inputs[1].width(), pace.map_or(0, |pace| pace.amplitude.len()));
    let [x, normals] = &[label.inputs[0].clone(), Expr::input(own + kicks)];
    let [value] = &label.call([x, &normals.select(0..own)]);
    let reductions = frame.reductions_of(x);
    let tangents: Vec<_> =
        reductions.iter().map(|reduction| frame.gradient(&reduction.gradient(x))).collect();
    let joined = |parts: &[Expr]| if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) };
    let brownian = normals.select(0..context.noise_modes());
    let (model, t) = (&context.equation.model, context.inside(*t));
    let [mut noise] = model.diffusion.call([&t, x, &brownian]);
    if let Some((pace, steering)) = pace.zip(model.steering.as_ref()) {
        // The feedback reads the gradient along the controls' push, so that counts as noise does.
        let kick = context.idle() + Expr::constant(&pace.amplitude) * normals.select(own..own + kicks);
        noise = noise + pace.response() / context.horizon().sqrt() * &steering.push.call([&t, x, &kick])[0];
    }
    let columns = Columns {
        value: value.clone(),
        reductions: joined(&reductions),
        coordinates: x.apply(&frame.to),
        gradient: frame.gradient(&value.gradient(x)),
        tangents: joined(&tangents),
        noise: noise.apply(&frame.to),
    };
    Function { inputs: [x.clone(), normals.clone()], outputs: columns.each().map(Expr::clone) }.compile()
}

#[derive(Clone)]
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
        let (Training { engine, node, .. }, labeller) = (training, labeller(&labels.label, training));
        let label = |(x, chunk)| {
            engine.run(
                &labeller,
                [x, &engine.normals(Purpose::Labels, *node, chunk, labeller.input_widths()[1])],
            )
        };
        let columns =
            training.states.par_iter().zip(&training.chunks).map(label).map(Columns::from).collect();
        let work =
            Engine::work_to_build(&labeller) + engine.work_to_run(&labeller) * training.samples() as f64;
        Self::of(labels, training, columns, labeller.output_rows().map(|rows| rows.len()), work)
    }

    fn of(
        labels: &'a Labels,
        training: &Training,
        columns: Vec<Columns<Batch>>,
        widths: [usize; 6],
        work: f64,
    ) -> Option<Self> {
        let moments = training.engine.moments(&columns, Columns::each);
        let moments = moments.iter().all(Moments::is_finite).then(|| Columns::from(moments))?;
        let (scaling, size) =
            (Scaling::new(&moments, training, labels.later), moments.value.square(0).sqrt());
        Some(Self {
            labels,
            columns,
            widths,
            scaling,
            size,
            goal: GOAL * training.sizes.neglect.sqrt(),
            work,
        })
    }

    /// (x, a label, its gradient) ↦ what a function of the state misses of those.
    fn misses(
        Training { context, frame, .. }: &Training,
        part: impl FnOnce(&Expr) -> Expr,
    ) -> Function<3, 2> {
        let n = context.dimension();
        Function::new([n, 1, n], |[x, value, gradient]| {
            let part = part(x);
            [value - &part, gradient - frame.gradient(&part.gradient(x))]
        })
    }

    /// Runs a program of (x, the label, its gradient) on every sample. It gives the work too.
    fn run<const O: usize>(&self, training: &Training, program: &Program<3, O>) -> (Vec<[Batch; O]>, f64) {
        let Training { engine, states, .. } = training;
        let run = |(x, own): (_, &Columns<Batch>)| engine.run(program, [x, &own.value, &own.gradient]);
        (
            states.par_iter().zip(&self.columns).map(run).collect(),
            Engine::work_to_build(program) + engine.work_to_run(program) * training.samples() as f64,
        )
    }

    /// The table of what a function of the state leaves of the labels, in the same units. Its work is that of
    /// taking the function out.
    pub(super) fn less(&self, training: &Training, part: impl FnOnce(&Expr) -> Expr) -> Self {
        let ((misses, work), mut table) =
            (self.run(training, &Self::misses(training, part).compile()), self.clone());
        table.scaling.offset = training.engine.moments(&misses, |[value, _]| [value])[0].mean[0];
        for (columns, [value, gradient]) in table.columns.iter_mut().zip(misses) {
            (columns.value, columns.gradient) = (value, gradient);
        }
        Self { work, ..table }
    }

    /// The same table, in which no label is much further from `model` than the others are. A step that fails at a
    /// few remote states then cannot spoil the fit.
    pub(super) fn tempered(&self, training: &Training, model: impl FnOnce(&Expr) -> Expr) -> Option<Self> {
        let Function { inputs, outputs: [value, gradient] } = Self::misses(training, model);
        let distance = (value.square() + (&gradient * Expr::constant(&self.lengths())).square().sum()).sqrt();
        let outputs = [value, gradient, (distance / self.scaling.size + f64::from(f32::MIN_POSITIVE)).log()];
        let (misses, work) = self.run(training, &Function { inputs, outputs }.compile());
        let [logs] = training.engine.moments(&misses, |[.., log]| [log]);
        let n = training.context.dimension();
        let temper = Function::new([1, n, 1, n, 1], |[label, slope, value, gradient, log]| {
            let excess = 1.0 - (logs.mean[0] + OUTLYING.ln() - log).min(0.0).exp();
            [label - &excess * value, slope - excess * gradient]
        })
        .compile();
        let mut columns = self.columns.clone();
        columns.par_iter_mut().zip(&misses).for_each(|(own, [value, gradient, log])| {
            [own.value, own.gradient] =
                training.engine.run(&temper, [&own.value, &own.gradient, value, gradient, log]);
        });
        Self::of(self.labels, training, columns, self.widths, self.work + work)
    }

    /// `rows` of (the coordinates, what `model` misses of the label, what it misses of the gradient). Misses are in
    /// the units of a fit.
    fn program<const O: usize>(
        &self,
        training: &Training,
        model: impl FnOnce(&Expr) -> Expr,
        rows: impl FnOnce([&Expr; 3]) -> [Expr; O],
    ) -> Program<3, O> {
        let Function { inputs, outputs: [value, gradient] } = Self::misses(training, model);
        let [value, gradient] =
            [value / self.scaling.size, gradient * Expr::constant(&self.lengths()) / self.scaling.size];
        Function { outputs: rows([&inputs[0].apply(&training.frame.to), &value, &gradient]), inputs }
            .compile()
    }

    /// The mean product of each pair of such [`rows`](Self::program), and the work.
    pub(super) fn gram(
        &self,
        training: &Training,
        model: impl FnOnce(&Expr) -> Expr,
        rows: impl FnOnce([&Expr; 3]) -> Expr,
    ) -> (DMatrix<f64>, f64) {
        let program = self.program(training, model, |parts| [rows(parts)]);
        let (count, (batches, work)) = (program.output_rows()[0].len(), self.run(training, &program));
        let gram = training.engine.gram(count, batches.into_iter().map(|[batch]| batch).collect());
        (gram, work + (count * count * training.samples()) as f64 / 2.0)
    }

    /// The moments of such rows, and the work.
    pub(super) fn moments<const O: usize>(
        &self,
        training: &Training,
        model: impl FnOnce(&Expr) -> Expr,
        rows: impl FnOnce([&Expr; 3]) -> [Expr; O],
    ) -> ([Moments; O], f64) {
        let (batches, work) = self.run(training, &self.program(training, model, rows));
        (training.engine.moments(&batches, |batches| batches.each_ref()), work)
    }

    /// The mean square of what `model` misses, in the units of a fit, and the work.
    pub(super) fn loss(&self, training: &Training, model: impl FnOnce(&Expr) -> Expr) -> [f64; 2] {
        let ([loss], work) =
            self.moments(training, model, |[_, value, gradient]| [value.square() + gradient.dot(gradient)]);
        [loss.mean[0], work]
    }

    /// The length along each coordinate over which a miss in the gradient counts.
    pub(super) fn lengths(&self) -> Vec<f64> {
        self.scaling.law().scale.iter().map(|scale| self.scaling.zoom * scale).collect()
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
