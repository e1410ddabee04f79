//! The plant without noise: its courses, and Riccati's equation along each.

use hilbert::dense::{Cholesky, product, symmetric_eigen};
use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{Block, LANES, Operator, Row, block};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use stochastic::Scheme;

use crate::error::Result;
use crate::problem::hamiltonian::Hamiltonian;
use crate::problem::{Equation, Pace};

/// The most short steps, and the most of those times the cube of the state's and the controls' coefficients.
const MOST_STEPS: usize = 4000;
const MOST_WORK: f64 = 1e9;

/// It ends after this many passes, or when one lowers the cost by less than this share.
const PASSES: usize = 40;
pub(super) const SETTLED: f64 = 1e-3;

/// The price of changing the controls by their amplitude, in typical running costs: the least, and the most.
pub(super) const CAUTION: [f64; 2] = [1e-3, 1e4];

/// The steps that are linearised at once.
const TOGETHER: usize = 16;

/// u near one state of the course.
#[derive(Clone, Debug)]
pub(crate) struct Local {
    pub state: DVector<f64>,
    pub value: f64,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

impl Local {
    pub fn function(&self) -> Function<1> {
        Function::new([self.state.len()], |[x]| {
            let off = x - Expr::constant(self.state.as_slice());
            let slope = Expr::constant(self.gradient.as_slice())
                + off.apply(&Operator::dense(&(&self.hessian / 2.0)));
            [slope.dot(&off) + self.value]
        })
    }
}

/// The state at each short step and at T, and the controls in between.
#[derive(Clone)]
pub(super) struct Course {
    states: Vec<DVector<f64>>,
    controls: Vec<DVector<f64>>,
    pub costs: Vec<f64>,
    pub total: f64,
}

impl Course {
    /// Towards T a course lets go, since nothing after T counts. This one stays as it is at step `j`, until 2T.
    pub fn held_from(&self, j: usize) -> Self {
        let steps = 2 * self.controls.len();
        let held =
            |all: &[DVector<f64>], count: usize| Vec::from_iter((0..count).map(|i| all[i.min(j)].clone()));
        Self { states: held(&self.states, steps + 1), controls: held(&self.controls, steps), ..self.clone() }
    }
}

/// What one pass backwards finds: for each short step, a change of the controls and their gain on the state.
pub(super) struct Plan {
    changes: Vec<(DVector<f64>, DMatrix<f64>)>,
    pub locals: Vec<Local>,
    pub rates: Vec<f64>,
}

/// Runs a program whose last input is a direction. Each output gives a matrix, with a column for each unit vector.
fn matrices<const I: usize, const O: usize>(program: &Program<I, O>, at: &[&[f64]]) -> [DMatrix<f64>; O] {
    let (columns, mut scratch) = (program.input_widths()[I - 1], Vec::new());
    let mut inputs: Vec<Block> = at.iter().map(|own| block::repeated(own)).collect();
    let mut matrices = program.output_rows().map(|rows| DMatrix::zeros(rows.len(), columns));
    for first in (0..columns).step_by(LANES) {
        inputs.truncate(I - 1);
        inputs.push((0..columns).map(|k| Row::from_fn(|i| f32::from(k == first + i))).collect());
        let outputs = program.run(std::array::from_fn(|i| &inputs[i][..]), &mut scratch);
        for (matrix, rows) in matrices.iter_mut().zip(outputs) {
            let entries = first * rows.len()..columns.min(first + LANES) * rows.len();
            block::unpack(rows, &mut matrix.as_mut_slice()[entries]);
        }
    }
    matrices
}

/// The problem without noise, as a sum of costs to be made least.
pub(super) struct Plant {
    pub start: DVector<f64>,
    idle: DVector<f64>,
    /// The short steps, and their length.
    pub steps: usize,
    h: f64,
    /// The short steps from one of the regulator's times to the next.
    pub stride: usize,
    /// (t, x, controls) ↦ the next state, the controls within their bounds, the step's cost and its discount.
    step: Program<3, 4>,
    /// (t, the state and the controls, a direction) ↦ the next state and the controls, and their derivative;
    /// the gradient of the step's cost in those, and its derivative; that cost; and the discount.
    linearised: Program<3, 6>,
    /// (x, a direction) ↦ φ, its gradient, and the derivative of that.
    terminal: Program<2, 3>,
    /// (controls, a direction) ↦ those within their bounds, and the derivative.
    bounded: Program<2, 2>,
    /// The curvature in each control at a caution of 1.
    damping: DVector<f64>,
}

impl Plant {
    /// The plant on `fineness` times the forward steps, unless it is too large for dense matrices or its controls do
    /// more than push.
    pub fn of(equation: &Equation, pace: &Pace, fineness: usize) -> Result<Option<Self>> {
        let (problem, n) = (&equation.problem, equation.model.dimension());
        let stride = fineness * pace.substeps();
        let steps = ((problem.horizon / pace.step()).ceil() as usize).saturating_mul(stride);
        let is_small =
            steps <= MOST_STEPS && steps as f64 * ((n + pace.amplitude.len()) as f64).powi(3) <= MOST_WORK;
        let suits = |own: &&Hamiltonian| {
            own.only_pushes && is_small && problem.obstacle.is_none() && problem.exit.is_none()
        };
        equation
            .hamiltonian
            .as_ref()
            .filter(suits)
            .map(|own| Self::new(equation, own, pace, [steps, stride]))
            .transpose()
    }

    fn new(equation: &Equation, own: &Hamiltonian, pace: &Pace, [steps, stride]: [usize; 2]) -> Result<Self> {
        let (n, p, h) = (equation.model.dimension(), own.idle.len(), equation.problem.horizon / steps as f64);
        let (sign, control) = (equation.problem.sign_of_cost(), Expr::input(p));
        let mut model = equation.model.under(&control);
        model.jumps = None;
        let Function { inputs: [t, x, normals], outputs } = model.step(Scheme::SecondOrder, h)?;
        let still = Expr::zeros(normals.width());
        let advance = Function { inputs: [t, x, normals, control], outputs };
        let advance = |t: &Expr, x: &Expr, control: &Expr| advance.call([t, x, &still, control])[0].clone();
        // The cost is read at the end of a step, where stiff modes have forgotten their start.
        let price = Function::new([1, n + p, 1], |[t, both, y]| {
            let [price] =
                own.price.call([&(t + h / 2.0), &both.select(0..n), y, &0.0.into(), &both.select(n..n + p)]);
            [h * price]
        });
        let (Function { inputs: [_, both, y], outputs: [cost] }, along) = (&price, Expr::input(n + p));
        let gradient = sign * cost.gradient(both);
        let outputs = [sign * cost, cost.gradient(y).exp(), gradient.push_forward(both, &along), gradient];
        let price = Function { inputs: [&price.inputs[0], both, y, &along].map(Expr::clone), outputs };
        Ok(Self {
            start: DVector::from_column_slice(&equation.problem.start.mean),
            idle: DVector::from_column_slice(&own.idle),
            steps,
            h,
            stride,
            step: Function::new([1, n, p], |[t, x, control]| {
                let [control] = own.bounded.call([control]);
                let next = advance(t, x, &control);
                let both = Expr::concat(&[next.clone(), control.clone()]);
                let [cost, discount, ..] = price.call([t, &both, &0.0.into(), &Expr::zeros(n + p)]);
                [next, control, cost, discount]
            })
            .compile(),
            linearised: Function::new([1, n + p, n + p], |[t, both, along]| {
                let control = both.select(n..n + p);
                let next = Expr::concat(&[advance(t, &both.select(0..n), &control), control]);
                let [cost, discount, bend, gradient] = price.call([t, &next, &0.0.into(), along]);
                [next.clone(), next.push_forward(both, along), gradient, bend, cost, discount]
            })
            .compile(),
            terminal: Function::new([n, n], |[x, along]| {
                let phi = sign * &equation.terminal.call([x])[0];
                let gradient = phi.gradient(x);
                [phi, gradient.clone(), gradient.push_forward(x, along)]
            })
            .compile(),
            bounded: Function::new([p, p], |[control, along]| {
                let [within] = own.bounded.call([control]);
                [within.clone(), within.push_forward(control, along)]
            })
            .compile(),
            damping: DVector::from_fn(p, |k, _| h * pace.typical / pace.amplitude[k].powi(2)),
        })
    }

    /// The state nearest to the start at which the costs are least, if they are quadratic.
    pub fn target(&self) -> DVector<f64> {
        let (idle, steps) = (&self.idle, self.steps);
        let (n, both) = (self.start.len(), [self.start.as_slice(), idle.as_slice()].concat());
        let [next, _, gradient, hessian, ..] =
            matrices(&self.linearised, &[&[self.h * steps as f64 / 2.0], &both]);
        let next = DVector::from_column_slice(&next.as_slice()[..n]);
        let [_, last_gradient, last_hessian] = matrices(&self.terminal, &[next.as_slice()]);
        let Some((values, axes)) =
            symmetric_eigen(&(steps as f64 * hessian.view((0, 0), (n, n)) + last_hessian))
        else {
            return self.start.clone();
        };
        let slope = axes.tr_mul(&(steps as f64 * gradient.view((0, 0), (n, 1)) + last_gradient.column(0)));
        let least = f64::EPSILON.sqrt() * values.iter().copied().fold(0.0, f64::max);
        next - axes * DVector::from_fn(n, |k, _| if values[k] > least { slope[k] / values[k] } else { 0.0 })
    }

    /// A course that goes from the start to a state within about this time, which the plant need not be able to follow.
    pub fn towards(&self, state: &DVector<f64>, time: f64) -> Course {
        let at = |j: usize| state.lerp(&self.start, (-self.h * (j + 1) as f64 / time).exp());
        Course {
            states: (0..=self.steps).map(at).collect(),
            controls: vec![self.idle.clone(); self.steps],
            costs: Vec::new(),
            total: f64::MAX,
        }
    }

    /// Follows a plan, with a share of its changes in each lane. It gives all the costs, and the first lane's course.
    pub fn follow(&self, old: &Course, plan: Option<&Plan>, shares: Row<f64>) -> (Row<f64>, Course) {
        let (mut x, mut scratch) = (block::repeated::<f64>(self.start.as_slice()), Vec::new());
        let (mut totals, mut weights) = (Row::splat(0.0), Row::splat(1.0));
        let mut new =
            Course { states: vec![self.start.clone()], controls: Vec::new(), costs: Vec::new(), total: 0.0 };
        for (j, (state, control)) in old.states.iter().zip(&old.controls).enumerate() {
            let mut controls = block::repeated::<f64>(control.as_slice());
            if let Some((change, gain)) = plan.map(|plan| &plan.changes[j]) {
                let off =
                    Vec::from_iter(x.iter().zip(state).map(|(x, state)| Row::from_fn(|i| x[i] - state)));
                Operator::dense(gain).apply_block(&off, &mut controls);
                for (k, row) in controls.iter_mut().enumerate() {
                    *row = Row::from_fn(|i| row[i] + control[k] + shares[i] * change[k]);
                }
            }
            let [next, controls, cost, discount] =
                self.step.run([&[Row::splat(self.h * j as f64)], &x, &controls], &mut scratch);
            new.costs.push(cost[0][0]);
            totals = Row::from_fn(|i| totals[i] + weights[i] * cost[0][i]);
            weights = Row::from_fn(|i| weights[i] * discount[0][i]);
            new.controls.push(block::lane(controls, 0).into());
            new.states.push(block::lane(next, 0).into());
            x = next.to_vec();
        }
        let [phi, ..] = self.terminal.run([&x, &x], &mut scratch);
        totals = Row::from_fn(|i| {
            Some(totals[i] + weights[i] * phi[0][i]).filter(|own| own.is_finite()).unwrap_or(f64::MAX)
        });
        (totals, Course { total: totals[0], ..new })
    }

    /// The cheapest of many shares of a plan.
    pub fn best(&self, old: &Course, plan: &Plan) -> Course {
        let shares = Row::from_fn(|i| (-(i as f64) / 4.0).exp2());
        let (totals, whole) = self.follow(old, Some(plan), shares);
        match (0..LANES).min_by(|&a, &b| totals[a].total_cmp(&totals[b])) {
            Some(0) | None => whole,
            Some(lane) => self.follow(old, Some(plan), Row::splat(shares[lane])).1,
        }
    }

    /// A course that is locally the cheapest, from this one, and the last plan.
    pub fn descend(&self, mut course: Course) -> Option<(Course, Plan)> {
        let (mut caution, mut found) = (CAUTION[0], None);
        for _ in 0..PASSES {
            let plan = self.plan(&course, caution);
            let better =
                plan.as_ref().map(|plan| self.best(&course, plan)).filter(|own| own.total <= course.total);
            let is_settled =
                better.as_ref().is_some_and(|own| course.total - own.total <= SETTLED * own.total.abs());
            found = plan.or(found);
            (course, caution) = match better {
                Some(better) => (better, (caution / 10.0).max(CAUTION[0])),
                None => (course, 30.0 * caution),
            };
            if is_settled || caution > CAUTION[1] {
                break;
            }
        }
        found.filter(|_| course.total < f64::MAX).map(|plan| (course, plan))
    }

    /// The change and the gain that make a quadratic least, but for the controls that a bound stops.
    fn choose(
        &self,
        control: &DVector<f64>,
        slope: &DMatrix<f64>,
        curvature: DMatrix<f64>,
    ) -> Option<DMatrix<f64>> {
        let free = -Cholesky::new(curvature.clone())?.solve(slope.clone());
        let [within, inside] = matrices(&self.bounded, &[(control + free.column(0)).as_slice()]);
        let stopped = DMatrix::identity(inside.nrows(), inside.ncols()) - &inside;
        let mut fixed = DMatrix::zeros(slope.nrows(), slope.ncols());
        fixed.set_column(0, &(&stopped * (within.column(0) - control)));
        let reduced = product(&inside, &product(&curvature, &inside)) + curvature.diagonal().max() * stopped;
        let rest = Cholesky::new(reduced)?.solve(product(&inside, &(slope + product(&curvature, &fixed))));
        Some(fixed - product(&inside, &rest))
    }

    /// Riccati's equation along a course, unless it has no solution at this caution.
    pub fn plan(&self, course: &Course, caution: f64) -> Option<Plan> {
        let (steps, n, p) = (course.controls.len(), course.states[0].len(), self.damping.len());
        let [phi, gradient, hessian] = matrices(&self.terminal, &[course.states[steps].as_slice()]);
        let mut local = Local {
            state: course.states[steps].clone(),
            value: phi[0],
            gradient: gradient.column(0).into(),
            hessian,
        };
        let mut plan = Plan { changes: Vec::new(), locals: vec![local.clone()], rates: Vec::new() };
        let linearise = |&j: &usize| {
            let both = [course.states[j].as_slice(), course.controls[j].as_slice()].concat();
            (j, matrices(&self.linearised, &[&[self.h * j as f64], &both]))
        };
        let backwards = Vec::from_iter((0..steps).rev());
        let linearised =
            backwards.chunks(TOGETHER).flat_map(|own| own.par_iter().map(linearise).collect::<Vec<_>>());
        for (j, [next, derivative, gradient, mut hessian, cost, discount]) in linearised {
            let (mut gradient, price) =
                (gradient.column(0).into_owned(), hessian.view((n, n), (p, p)).into_owned());
            // A first course stays at one state, which the plant does not.
            let ahead = &local.gradient + &local.hessian * (next.view((0, 0), (n, 1)) - &local.state);
            gradient.rows_mut(0, n).axpy(discount[0], &ahead, 1.0);
            hessian
                .view_mut((0, 0), (n, n))
                .zip_apply(&local.hessian, |own, later| *own += discount[0] * later);
            let gradient = derivative.tr_mul(&gradient);
            let hessian = product(&derivative.transpose(), &product(&hessian, &derivative));

            let curvature = hessian.view((n, n), (p, p)).into_owned();
            let mut slope = hessian.view((n, 0), (p, n)).into_owned().insert_column(0, 0.0);
            slope.set_column(0, &gradient.rows(n, p));
            let damped = &curvature + DMatrix::from_diagonal(&(caution * &self.damping));
            let chosen = self.choose(&course.controls[j], &slope, damped)?;
            let (change, gain) = (chosen.column(0).into_owned(), chosen.columns(1, n).into_owned());
            // The state and the controls, as they move with the state.
            let mut both = DMatrix::identity(n + p, n);
            both.rows_mut(n, p).copy_from(&gain);
            let bend = product(&both.transpose(), &product(&hessian, &both));
            let gradient = both.tr_mul(&(gradient + hessian.columns(n, p) * &change));
            let value = cost[0] + discount[0] * local.value;
            local = Local {
                state: course.states[j].clone(),
                value,
                gradient,
                hessian: (&bend + bend.transpose()) / 2.0,
            };
            if j % self.stride == 0 {
                plan.locals.push(local.clone());
                plan.rates.push(stiffening(&price, &curvature) / self.h);
            }
            plan.changes.push((change, gain));
        }
        plan.changes.reverse();
        local.hessian.iter().all(|entry| entry.is_finite()).then_some(plan)
    }
}

/// The largest share by which what comes later raises the curvature of the controls' price.
fn stiffening(price: &DMatrix<f64>, curvature: &DMatrix<f64>) -> f64 {
    let scale = price.diagonal().map(|own| if own > 0.0 { own.sqrt().recip() } else { 0.0 });
    let added = (curvature - price).component_mul(&(&scale * scale.transpose()));
    symmetric_eigen(&added).map_or(0.0, |(values, _)| values.into_iter().fold(0.0, f64::max))
}
