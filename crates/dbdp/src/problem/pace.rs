//! The scales of a problem with controls, which come from short trials near its start.
//!
//! The uncontrolled law says little here: an unstable plant leaves it, and a noiseless one has none.

use hilbert::{Block, LANES, Row, block};
use hilbert_expr::{Expr, Function, Program};
use stochastic::{Scheme, Stream};

use super::Equation;
use super::hamiltonian::Hamiltonian;
use crate::error::Result;
use crate::problem::sizes::root_mean_square;
use crate::settings::MOST_SUBSTEPS;

/// The steps within the time in which a control changes the costs by as much as it costs itself.
const STEPS_TO_RESPOND: f64 = 4.0;

/// A first round's steps are shorter than that by this factor.
const CAUTION: f64 = 1.5;

/// Two half steps may differ from a whole one by this share of the move.
const LOCAL_ERROR: f64 = 0.03;

/// The shortest span that is tried is the longest over 2 to this power.
const HALVINGS: i32 = 24;

/// An unpriced control counts as if it cost this share of a typical running cost.
const LEAST_PRICE: f64 = 0.25;

#[derive(Clone, Debug)]
pub(crate) struct Pace {
    /// The longest steps that the feedback allows, that the plant allows at the start, and that φ allows.
    pub of_feedback: f64,
    pub of_plant: f64,
    pub of_terminal: f64,
    /// For each coefficient of the controls, the size at which they cost about as much as the state does.
    pub amplitude: Vec<f64>,
    /// The controls that are constant along each vector or field, at that price.
    pub uniform: Vec<f64>,
    /// A typical running cost, with φ spread over the horizon.
    pub typical: f64,
}

/// (x, controls) ↦ the price at its dearest time, and φ.
struct Costs(Program<2, 2>);

impl Costs {
    fn at(&self, x: &[Row<f64>], controls: &[Row<f64>]) -> [Row<f64>; 2] {
        self.0.run([x, controls], &mut Vec::new()).map(|rows| rows[0])
    }
}

fn mean(row: Row<f64>) -> f64 {
    row.iter().map(|value| value.abs()).sum::<f64>() / LANES as f64
}

fn moved(from: &[f64], sign: f64, by: &[Row<f64>]) -> Block<f64> {
    from.iter().zip(by).map(|(from, by)| Row::from_fn(|i| from + sign * by[i])).collect()
}

fn distance(a: &[Row<f64>], b: &[Row<f64>]) -> f64 {
    root_mean_square(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| Row::from_fn(|i| a[i] - b[i]))))
}

/// Whether a step from `x` is short enough, by where it ends as a whole and in two halves.
pub(super) fn is_followed(x: &[Row<f64>], whole: &[Row<f64>], halves: &[Row<f64>]) -> bool {
    distance(whole, halves) <= LOCAL_ERROR * distance(halves, x)
}

struct Trials<'a> {
    equation: &'a Equation,
    idle: &'a [f64],
    costs: Costs,
    /// What φ is divided by.
    horizon: f64,
}

impl Trials<'_> {
    /// The state after some steps of length `h` with the controls held, and with noise if there is a stream.
    fn run(
        &self,
        h: f64,
        steps: usize,
        x: &[Row<f64>],
        controls: &[Row<f64>],
        mut noise: Option<Stream>,
    ) -> Result<Block<f64>> {
        let control = Expr::input(controls.len());
        let mut model = self.equation.model.under(&control);
        model.jumps = None;
        let Function { inputs: [t, state, normals], outputs } = model.step(Scheme::SecondOrder, h)?;
        let (width, mut scratch) = (normals.width(), Vec::new());
        let program = Function { inputs: [t, state, normals, control], outputs }.compile();
        Ok((0..steps).fold(x.to_vec(), |x, j| {
            let normals = noise.as_mut().map_or_else(|| block::zeros(width), |stream| stream.normals(width));
            program.run([&[Row::splat(h * j as f64)], &x, &normals, controls], &mut scratch)[0].to_vec()
        }))
    }

    fn typical(&self, x: &[Row<f64>]) -> f64 {
        let [running, terminal] = self.costs.at(x, &block::repeated(self.idle));
        Some(mean(running)).filter(|own| own.is_finite()).unwrap_or(0.0) + mean(terminal) / self.horizon
    }

    /// What controls cost on top of doing nothing, when they move to both sides.
    fn price(&self, x: &[Row<f64>], change: &[Row<f64>]) -> Row<f64> {
        let [low, middle, high] =
            [-1.0, 0.0, 1.0].map(|sign| self.costs.at(x, &moved(self.idle, sign, change))[0]);
        Row::from_fn(|i| (low[i] + high[i]) / 2.0 - middle[i])
    }

    /// The amplitudes, and the uniform controls, whose price is about `typical`.
    fn amplitudes(&self, x: &[Row<f64>], typical: f64) -> Result<[Vec<f64>; 2]> {
        let spde = &self.equation.problem.spde;
        let (mut amplitude, mut uniform) = (vec![0.0; self.idle.len()], vec![0.0; self.idle.len()]);
        let signs = Stream::new(0, 3, 0, 0).normals::<f64>(self.idle.len());
        for (control, (component, rows)) in spde.controls.iter().zip(spde.control_layout().iter()) {
            let basis = &component.basis;
            let mesh = (!basis.is_euclidean()).then(|| basis.mesh(2)).transpose()?;
            let one = mesh
                .as_ref()
                .map_or(Ok(vec![1.0; rows.len()]), |mesh| basis.analyse_on(mesh, &vec![1.0; mesh.size()]))?;
            let length = (one.iter().map(|own| own * own).sum::<f64>() / rows.len() as f64).sqrt();
            let [low, high] = control.bounds(mesh.as_ref())?;
            let most =
                length * low.iter().zip(&high).map(|(low, high)| (high - low) / 2.0).fold(0.0, f64::max);
            let price = |size: f64| {
                let own = |k: usize| {
                    Row::from_fn(|i| if rows.contains(&k) { size.copysign(signs[k][i]) } else { 0.0 })
                };
                mean(self.price(x, &Vec::from_iter((0..signs.len()).map(own))))
            };
            // A price that has no value on both sides of idle, such as a logarithm, gives no scale.
            let exponents = Vec::from_iter(-160..160);
            let size = match exponents.partition_point(|&j| price((f64::from(j) / 4.0).exp2()) <= typical) {
                0 | 320 => {
                    if most.is_finite() {
                        most
                    } else {
                        1.0
                    }
                }
                j => (f64::from(exponents[j]) / 4.0).exp2().min(most),
            };
            amplitude[rows.clone()].fill(size);
            uniform[rows].iter_mut().zip(one).for_each(|(uniform, one)| *uniform = size * one / length);
        }
        Ok([amplitude, uniform])
    }
}

impl Pace {
    /// That of a problem with controls.
    pub fn of(equation: &Equation) -> Result<Option<Self>> {
        equation.hamiltonian.as_ref().map(|own| Self::new(equation, own)).transpose()
    }

    fn new(equation: &Equation, Hamiltonian { idle, price, .. }: &Hamiltonian) -> Result<Self> {
        let (problem, n) = (&equation.problem, equation.model.dimension());
        let costs = Function::new([n, idle.len()], |[x, controls]| {
            let at = |share: f64| {
                price.call([&(share * problem.horizon).into(), x, &0.0.into(), &0.0.into(), controls])[0]
                    .clone()
            };
            [(at(0.13) + at(0.47) + at(0.91)) / 3.0, equation.terminal.call([x])[0].clone()]
        });
        let trials = Trials { equation, idle, costs: Costs(costs.compile()), horizon: problem.horizon };
        let (start, still) =
            (problem.start.sample::<f64>(&mut Stream::new(0, 3, 1, 0))?, block::repeated(idle));
        let signs = Stream::new(0, 3, 2, 0).normals::<f64>(idle.len());
        let mut found: Option<Self> = None;
        let [mut of_feedback, mut of_plant, mut of_terminal] = [None; 3];
        // From long spans to short ones, until each is short enough.
        for span in (0..=2 * HALVINGS).map(|j| problem.horizon / (f64::from(j) / 2.0).exp2()) {
            let (steps, h) = (STEPS_TO_RESPOND as usize, span / STEPS_TO_RESPOND);
            let noisy = trials.run(h, steps, &start, &still, Some(Stream::new(0, 3, 3, 0)))?;
            // What an unstable plant does in a long span is not typical.
            let (at_start, later) = (trials.typical(&start), trials.typical(&noisy));
            let typical = super::sizes::or_one(if at_start > 0.0 {
                later.min(4.0 * at_start).max(at_start)
            } else {
                later
            });
            let x = if at_start > 0.0 || !later.is_finite() { &start } else { &noisy };
            let [amplitude, uniform] = trials.amplitudes(x, typical)?;
            // Half of the trials are uniform, since a field responds most to long waves.
            let change = |k: usize| {
                Row::from_fn(|i| if i % 2 == 0 { uniform[k] } else { amplitude[k].copysign(signs[k][i]) })
            };
            let change = Vec::from_iter((0..idle.len()).map(change));
            if of_plant.is_none() {
                let pushed = moved(idle, 0.5, &change);
                let (whole, halves) =
                    (trials.run(h, 1, x, &pushed, None)?, trials.run(h / 2.0, 2, x, &pushed, None)?);
                of_plant = is_followed(x, &whole, &halves).then_some(h);
            }
            let mut ends = Vec::new();
            for sign in [-1.0, 0.0, 1.0] {
                ends.push(
                    trials.costs.at(&trials.run(h, steps, x, &moved(idle, sign, &change), None)?, &still),
                );
            }
            let price = trials.price(x, &change);
            // The mean of a square that grows from 0 is a third of its end.
            let is_mild = |k: usize, weight: f64| {
                let effect =
                    |i: usize| weight * ((ends[0][k][i] + ends[2][k][i]) / 2.0 - ends[1][k][i]).abs();
                let ratios = Row::from_fn(|i| effect(i) / price[i].abs().max(LEAST_PRICE * typical));
                [0, 1]
                    .iter()
                    .all(|&first| ratios.iter().skip(first).step_by(2).sum::<f64>() <= (LANES / 2) as f64)
            };
            let is_undefined = !mean(trials.costs.at(x, &still)[0]).is_finite();
            // A long span can look mild by chance, or because the plant saturates. So all shorter ones must be mild too.
            of_feedback = (is_undefined || is_mild(0, 1.0 / 3.0)).then(|| of_feedback.unwrap_or(h));
            of_terminal = is_mild(1, 1.0 / span).then(|| of_terminal.unwrap_or(h));
            let [feedback, plant, terminal] =
                [of_feedback, of_plant, of_terminal].map(|own| own.unwrap_or(h));
            let pace = Self {
                of_feedback: feedback,
                of_plant: plant,
                of_terminal: terminal,
                amplitude,
                uniform,
                typical,
            };
            // The amplitudes are those of the time in which the feedback responds.
            found = Some(match found.filter(|_| feedback > h) {
                Some(earlier) => Self { of_plant: plant, of_terminal: terminal, ..earlier },
                None => pace,
            });
            if of_feedback.and(of_plant).and(of_terminal).is_some() {
                break;
            }
        }
        Ok(found.expect("a span was tried"))
    }

    /// Makes the steps short enough for a feedback that pulls at this rate, and a running cost of this size typical.
    pub fn follow(&mut self, rate: f64, cost: f64) {
        (self.of_feedback, self.typical) = (self.of_feedback.min(1.0 / rate), self.typical.max(cost));
    }

    /// The longest step of a first round.
    pub fn step(&self) -> f64 {
        (self.of_feedback / CAUTION).min(MOST_SUBSTEPS as f64 / 2.0 * self.of_plant)
    }

    /// The forward steps that it takes.
    pub fn substeps(&self) -> usize {
        (self.step() / self.of_plant / 2.0).ceil().max(1.0) as usize
    }

    /// The time in which the feedback responds. A weak control may act no slower than the plant moves.
    pub fn response(&self) -> f64 {
        STEPS_TO_RESPOND * CAUTION * self.step()
    }
}
