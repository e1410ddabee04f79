//! The driver of a problem that is stated with controls.
//!
//! The controls c change the generator by z · moves(c). Here z is what that change reads of u: G*∇u if
//! they enter the drift as Gc, and else ∇u; and rows of ∇²u if they change the noise. Then
//! ψ(z) = price(c) + z · moves(c) at the best c, and the rest of the solver treats z as in any other problem.

use hilbert_expr::{Expr, Function};
use stochastic::{Model, Steering};

use super::choice::{Choice, uneven};
use super::sizes::TINY;
use super::{Kolmogorov, Unknowns};
use crate::error::{Error, Result};

/// The most coefficients whose noise the controls may change. Each costs a row of ∇²û.
const MOST_TOUCHED: usize = 32;

/// A size of a control at which its price shows how it grows.
const REMOTE: f64 = 100.0;

/// How z is read off u.
#[derive(Clone, Debug)]
struct Signal {
    /// (t, x, ∇u) ↦ the part for the drift.
    of_gradient: Function<3>,
    /// The rows of ∇²u that follow it.
    touched: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Hamiltonian {
    pub idle: Vec<f64>,
    /// (t, x, y, nonlocal, c) ↦ ψ, without what c does through the state.
    pub price: Function<5>,
    /// (t, x, c) ↦ what multiplies z.
    pub moves: Function<3>,
    /// (t, x, y, z, nonlocal) ↦ the best c.
    pub best: Function<5>,
    /// Whether the best c changes gradually with z. Otherwise it jumps between its bounds.
    pub is_priced: bool,
    /// Whether the controls enter the drift linearly, and nothing else of the dynamics.
    pub only_pushes: bool,
    /// Controls within their bounds, where any price has a value.
    pub modest: Expr,
    /// What brings any controls within their bounds.
    pub bounded: Function<1>,
    signals: Vec<Signal>,
}

/// The coefficients whose noise the controls change at a typical state.
fn touched(diffusion: &Function<4>, t: &Expr, x: &Expr, idle: &[f64]) -> Vec<usize> {
    let noise = uneven(diffusion.inputs[2].width(), 0.0);
    let [first, second] = [0.0, 2.0].map(|phase| {
        diffusion.call([t, x, &noise, &(Expr::constant(idle) + 0.1 * uneven(idle.len(), phase))])[0].clone()
    });
    let change = first - second;
    (0..x.width()).filter(|&k| change.as_constant().is_none_or(|change| change[k] != 0.0)).collect()
}

impl Hamiltonian {
    pub fn new(problem: &Kolmogorov, model: &Model, steering: &Steering, price: Function<5>) -> Result<Self> {
        let (Function { inputs: [t, x, y, nonlocal, control], .. }, Steering { idle, push, diffusion, .. }) =
            (&price, steering);
        let (n, still) = (model.dimension(), Expr::constant(idle));
        let start = Expr::constant(&problem.start.mean);
        let (time, state) =
            (Expr::from(0.47 * problem.horizon), &start + 0.01 * (start.abs() + 0.1) * uneven(n, 1.0));

        let ([push], gradient) = (push.call([t, x, control]), Expr::input(n));
        let only_pushes = push.is_affine_in(control) && diffusion.is_none();
        let (signal, moves) = match push.is_affine_in(control) {
            true => (push.pull_back(&gradient, control), control - &still),
            false => (gradient.clone(), push),
        };
        let (mut moves, rows) =
            (vec![moves], diffusion.as_ref().map_or(Vec::new(), |own| touched(own, &time, &state, idle)));
        if rows.len() > MOST_TOUCHED {
            return Err(Error::Touched { coefficients: rows.len(), most: MOST_TOUCHED });
        }
        // The trace of ½ BB*∇²u has each pair of a touched and another coefficient twice.
        let shares =
            Expr::constant(&Vec::from_iter((0..n).map(|k| if rows.contains(&k) { 0.5 } else { 1.0 })));
        for &row in &rows {
            let covariances = |control: &Expr| {
                let model = model.under(control);
                model.diffusion.call([t, x, &model.z(t, x, &Expr::from(1.0).embed(row, n))])[0].clone()
            };
            moves.push(&shares * (covariances(control) - covariances(&still)));
        }
        let moves = Expr::concat(&moves);

        let z = Expr::input(moves.width());
        let inputs = [t, x, y, &z, nonlocal].map(Expr::clone);
        let sign = problem.sign_of_cost();
        let typical = |graph: &Expr| {
            let own = Function { inputs: inputs.clone(), outputs: [graph.clone()] };
            own.call([&time, &state, &1.0.into(), &(sign * uneven(z.width(), 0.5)), &0.0.into()])[0].clone()
        };
        let objective =
            Function { inputs: [control.clone()], outputs: [sign * (&price.outputs[0] + z.dot(&moves))] };
        let choice = Choice { objective, controls: &problem.spde.controls, idle, typical: &typical };
        let (is_priced, (modest, bounded)) = (choice.is_priced()?, choice.bounds()?);
        for (own, (component, rows)) in problem.spde.controls.iter().zip(problem.spde.control_layout().iter())
        {
            let slope = choice.objective.outputs[0].gradient(control).select(rows.clone());
            let along = uneven(rows.len(), 0.0).embed(rows.start, idle.len());
            let bend = slope.push_forward(control, &along).dot(&along.select(rows));
            let at = |change: Expr| typical(&choice.at(&bend, &(&still + change)));
            let bends_down =
                |side: f64| at(side * REMOTE * &along).as_constant().is_some_and(|bend| bend[0] < 0.0);
            let mut open =
                [(-1.0, &own.min), (1.0, &own.max)].into_iter().filter(|(_, bound)| bound.is_none());
            let is_straight = at(0.1.into()).is_zero() && !slope.is_zero();
            if open.any(|(side, _)| is_straight || bends_down(side)) {
                return Err(Error::Free { name: component.name.clone() });
            }
        }
        Ok(Self {
            best: Function { outputs: [choice.best()?], inputs: inputs.clone() },
            moves: Function { inputs: [t, x, control].map(Expr::clone), outputs: [moves] },
            signals: vec![Signal {
                of_gradient: Function { inputs: [t.clone(), x.clone(), gradient], outputs: [signal] },
                touched: rows,
            }],
            idle: idle.clone(),
            modest,
            bounded,
            is_priced,
            only_pushes,
            price,
        })
    }

    /// (t, x, y, z, nonlocal) ↦ ψ. The best c is stationary, so derivatives need not follow it.
    pub fn driver(&self) -> Function<5> {
        let (inputs @ [t, x, y, z, nonlocal], control) = (&self.best.inputs, self.best.outputs[0].frozen());
        let ([price], [moves]) =
            (self.price.call([t, x, y, nonlocal, &control]), self.moves.call([t, x, &control]));
        Function { inputs: inputs.clone(), outputs: [price + z.dot(&moves)] }
    }

    /// The controls that are best if they are held for a step. `rate` is that step's cost for each unit of time, as
    /// a graph in the input `held`. They are stationary, so a label needs no derivative of them, nor of ẑ.
    pub fn best_held(&self, [t, x]: [&Expr; 2], at: &Unknowns, [rate, held, guess]: [&Expr; 3]) -> Expr {
        let [price] = self.price.call([t, x, &at.y, &at.nonlocal, held]);
        let z = (rate - price).gradient(held);
        let reply =
            Function { inputs: [held.clone()], outputs: self.best.call([t, x, &at.y, &z, &at.nonlocal]) };
        let [first] = reply.call([guess]);
        let change = &first - guess;
        // Replies overshoot where the step is long. Aitken's rule gives their limit.
        let [second] = reply.call([&first]);
        let overshoot = ((first - second).dot(&change) / change.dot(&change).max(TINY)).max(0.0);
        (guess + change / (1.0 + overshoot)).frozen()
    }

    /// z, from ∇u as a graph in the input `x`.
    pub fn z(&self, t: &Expr, x: &Expr, gradient: &Expr) -> Expr {
        let read = |Signal { of_gradient, touched }: &Signal| {
            let rows =
                touched.iter().map(|&row| gradient.pull_back(&Expr::from(1.0).embed(row, x.width()), x));
            Vec::from_iter(of_gradient.call([t, x, gradient]).into_iter().chain(rows))
        };
        Expr::concat(&Vec::from_iter(self.signals.iter().flat_map(read)))
    }

    /// Shaken controls. They may pass their bounds only if they just push the state.
    pub fn allowed(&self, control: &Expr) -> Expr {
        if self.only_pushes { control.clone() } else { self.bounded.call([control])[0].clone() }
    }

    pub fn reads_curvature(&self) -> bool {
        self.signals.iter().any(|signal| !signal.touched.is_empty())
    }

    /// The same plant and price, but with the choice that `other` makes from the same u.
    pub fn steered_by(mut self, other: &Self) -> Self {
        let ([t, x, y, own, nonlocal], theirs) = (self.best.inputs.clone(), other.best.inputs[3].width());
        let z = Expr::input(own.width() + theirs);
        let outputs = other.best.call([&t, &x, &y, &z.select(own.width()..z.width()), &nonlocal]);
        self.moves.outputs = [self.moves.outputs[0].embed(0, z.width())];
        self.signals.extend(other.signals.iter().cloned());
        Self { best: Function { inputs: [t, x, y, z, nonlocal], outputs }, ..self }
    }
}
