//! A look at the equation on one block of plain paths, before or without any network.

use hilbert::kernel::flat;
use hilbert::{Block, LANES, Real, Row, block};
use hilbert_expr::{Expr, Function};
use stochastic::{Scheme, Stepper, Stream};

use super::Equation;
use super::driver::{Driver, Unknowns};
use super::jumps::{Jumps, Tilt};
use super::pace::{Pace, is_followed};
use super::regulator::Regulator;
use super::sizes::root_mean_square;
use crate::error::{Error, Result};
use crate::settings::MOST_SUBSTEPS;

/// The steps of the survey's paths. It needs only the rough size of things.
const STEPS: usize = 8;

/// The steps and the blocks of paths on which the cause of a failure is sought.
const INQUEST: usize = 32;

/// Typical states, with φ standing in for u.
pub(crate) struct Survey {
    /// The states at T.
    pub ends: Block<f64>,
    /// With controls, the `ends` are the states after the time in which the feedback responds.
    pub pace: Option<Pace>,
    horizon: f64,
}

/// Draws block `index` of paths over these times, in the same way for every seed, and visits each state.
pub(super) fn draw(
    equation: &Equation,
    times: &[f64],
    index: usize,
    mut visit: impl FnMut(f64, &[Row<f64>]) -> Result<()>,
) -> Result<()> {
    let (mut stream, mut scratch) = (Stream::new(0, 0, 0, index), Vec::new());
    let (mut x, mut known) = (equation.problem.start.sample(&mut stream)?, None::<(f64, Stepper)>);
    visit(0.0, &x)?;
    for pair in times.windows(2) {
        let h = pair[1] - pair[0];
        let (h, stepper) = match known.take().filter(|(known, _)| (known / h - 1.0).abs() < 1e-9) {
            Some(known) => known,
            None => (h, Stepper::new(&equation.model, Scheme::SecondOrder, h)?),
        };
        stepper.advance(pair[0], &mut x, &stream.normals(stepper.normals()), &mut scratch)?;
        visit(pair[1], &x)?;
        known = Some((h, stepper));
    }
    Ok(())
}

/// φ and its z, which stand in for u.
pub(super) fn stand_in(equation: &Equation, t: &Expr, x: &Expr) -> Unknowns {
    let Function { inputs: [own], outputs: [phi] } = &equation.terminal;
    let time = Expr::input(1);
    let outputs = [phi.clone(), equation.z(&time, own, &phi.gradient(own))];
    let [y, z] = Function { inputs: [time, own.clone()], outputs }.call([t, x]);
    Unknowns { y, z, nonlocal: 0.0.into() }
}

/// The terms that make up u: φ, the obstacle, and ψ over the horizon.
pub(super) fn amounts(equation: &Equation, t: &Expr, x: &Expr) -> Expr {
    let typical = stand_in(equation, t, x);
    let running = equation.problem.horizon * Driver::new(&equation.driver).at(t, x, &typical);
    let payoff = equation.obstacle.iter().flat_map(|obstacle| obstacle.call([t, x]));
    Expr::concat(&[typical.y, running].into_iter().chain(payoff).collect::<Vec<_>>())
}

impl Survey {
    /// Draws the paths, and checks the derivatives that the user wrote by hand.
    pub fn new(equation: &Equation) -> Result<Self> {
        Self::at_pace(equation, Pace::of(equation)?)
    }

    /// The same after the search for a regulator, whose feedback may ask for shorter steps.
    pub fn with_regulator(equation: &Equation) -> Result<(Self, Option<Regulator>)> {
        let mut pace = Pace::of(equation)?;
        let regulator = pace.as_ref().map_or(Ok(None), |pace| Regulator::new(equation, pace))?;
        if let Some((pace, regulator)) = pace.as_mut().zip(regulator.as_ref()) {
            // Its course may lead to a well whose costs are far from those at the start.
            let phi = equation.terminal.compile();
            let [first, last] = [&equation.problem.start.mean[..], regulator.locals[0].state.as_slice()]
                .map(|x| phi.at([x])[0][0]);
            let cost = (last - first).abs() + regulator.costs.iter().sum::<f64>();
            pace.follow(regulator.rate, cost / equation.problem.horizon);
        }
        Ok((Self::at_pace(equation, pace)?, regulator))
    }

    fn at_pace(equation: &Equation, pace: Option<Pace>) -> Result<Self> {
        let (horizon, mut ends) = (equation.problem.horizon, Vec::new());
        // The graph of a step holds every jump that it may take.
        let for_jumps =
            equation.model.jumps.as_ref().map_or(0.0, |(rate, _)| (rate * horizon / STEPS as f64).min(1e4));
        let span = pace.as_ref().map_or(horizon, |pace| pace.response().min(STEPS as f64 * pace.of_plant));
        draw(equation, &hilbert::even_points(span, STEPS.max(for_jumps as usize) + 1), 0, |_, x| {
            // Steps this long may overflow where shorter ones do not.
            if flat(x).iter().all(|value| value.is_finite()) {
                ends = x.to_vec();
            }
            Ok(())
        })?;
        if equation.problem.terms().any(hilbert_expr::Term::is_opaque) {
            let [t, x] = [1, ends.len()].map(Expr::input);
            for (part, graph) in equation.parts(&t, &x, 1.0) {
                Function { inputs: [t.clone(), x.clone()], outputs: [graph] }
                    .check_pull_backs([&[Row::splat(horizon)], &ends])
                    .map_err(|source| Error::Term { part, source })?;
            }
        }
        Ok(Self { ends, pace, horizon })
    }

    /// The time at which terms are read: late, but not at T, where a formula may be singular.
    pub fn time(&self) -> f64 {
        self.horizon * (1.0 - 0.5 / STEPS as f64)
    }

    /// The values of a graph in (t, x) at the states at T, computed in numbers of type `T`.
    pub fn values<T: Real>(&self, graph: impl FnOnce(&Expr, &Expr) -> Expr) -> Block<f64> {
        let program = Function::new([self.ends.len()], |[x]| [graph(&self.time().into(), x)]).compile();
        let x: Block<T> = self.ends.iter().map(|row| Row(row.map(T::of))).collect();
        program.run([&x], &mut Vec::new())[0].iter().map(|row| Row(row.map(T::wide))).collect()
    }

    /// About the size of u.
    pub fn size(&self, equation: &Equation) -> f64 {
        root_mean_square(&self.values::<f64>(|t, x| amounts(equation, t, x)))
    }

    /// The forward steps between nodes that are `h` apart. A fast drift needs more of them, but no more networks.
    pub fn substeps(&self, Equation { model, .. }: &Equation, h: f64) -> Result<usize> {
        if let Some(pace) = &self.pace {
            return Ok(pace.substeps());
        }
        // Opposite noises cancel what lies between the nodes only if they are additive.
        if model.has_linear_drift() || !model.is_additive() || model.jumps.is_some() {
            return Ok(1);
        }
        let after = |mut x: Block<f64>, steps: usize, h: f64, mut noise: Option<Stream>| {
            let stepper = Stepper::new(model, Scheme::SecondOrder, h)?;
            for j in 0..steps {
                let normals = noise
                    .as_mut()
                    .map_or_else(|| block::zeros(stepper.normals()), |own| own.normals(stepper.normals()));
                stepper.advance(self.horizon / 2.0 + h * j as f64, &mut x, &normals, &mut Vec::new())?;
            }
            Ok::<_, Error>(x)
        };
        let mut parts = 1;
        while parts < MOST_SUBSTEPS {
            // The value is measured on steps that are half as long. They spread further than the survey's tamed ones.
            let short = h / (2 * parts) as f64;
            let x = after(self.ends.clone(), 2 * parts, short, Some(Stream::new(0, 7, 0, 0)))?;
            if is_followed(&x, &after(x.clone(), 1, short, None)?, &after(x.clone(), 2, short / 2.0, None)?) {
                break;
            }
            parts *= 2;
        }
        Ok(parts)
    }

    /// The law for the jumps of paths. It reaches the mark whose jumps add most to the mean change of φ.
    pub fn tilt(&self, equation: &Equation) -> Option<Tilt> {
        let (jumps, phi) =
            (Jumps::of(&equation.model, 1)?, |x: &Expr| equation.terminal.call([x])[0].clone());
        let program = Function::new([self.ends.len(), 1], |[x, mark]| {
            let landing = x + jumps.size(&self.horizon.into(), x, mark);
            [(phi(&landing) - phi(x)).abs() * (-0.5 * mark.square()).exp()]
        })
        .compile();
        let (mut scratch, marks) = (Vec::new(), (-24..=24).map(|j| f64::from(j) / 4.0));
        let weighed = marks
            .map(|mark| (program.run([&self.ends, &[Row::splat(mark)]], &mut scratch)[0][0].total(), mark));
        let (_, leading) = weighed.fold((0.0, 0.0), |best, next| if next.0 > best.0 { next } else { best });
        Some(Tilt::new(&jumps, self.horizon, leading))
    }

    /// About how far the control moves the state over the horizon, as a multiple of what noise does.
    pub fn control_strength(&self, equation: &Equation) -> f64 {
        let driver = Driver::new(&equation.driver);
        let control = self.values::<f64>(|t, x| {
            let (typical, running) = (stand_in(equation, t, x), driver.at(t, x, &driver.zero()));
            let control_at = |z: Expr| driver.slopes(t, x, &Unknowns { z, ..typical.clone() }).z;
            // A running cost adds to z until the cost of the control matches it.
            let added = self.horizon / 4.0 * equation.model.z(t, x, &running.gradient(x));
            let price = control_at(added.clone()).dot(&added).abs() + f64::MIN_POSITIVE;
            control_at(&typical.z + (running.abs() / price).sqrt().min(1.0) * added)
        });
        self.horizon.sqrt() * root_mean_square(&control)
    }

    /// After a failure: the fault of the equation itself, if it has one.
    pub fn find_fault(&self, equation: &Equation) -> Result<()> {
        // Without its controls a plant may well blow up.
        if equation.hamiltonian.is_some() {
            return Ok(());
        }
        check_finite(equation)?;
        self.check_growth(equation)
    }

    /// Follows y′ = −ψ(t, x, y, 0) back from φ at each state. If most of these overflow at a rate
    /// of growth that keeps rising, u is infinite.
    pub fn check_growth(&self, equation: &Equation) -> Result<()> {
        const PARTS: usize = 4096;
        let (driver, h) = (Driver::new(&equation.driver), self.horizon / PARTS as f64);
        if driver.is_affine_in_y() {
            return Ok(());
        }
        let step = Function::new([1, self.ends.len(), 1], |[t, x, y]| {
            let unknowns = Unknowns { y: y.clone(), ..driver.zero() };
            let decay = driver.slopes(t, x, &unknowns).y.min(0.0);
            [y + h * driver.at(t, x, &unknowns) / (1.0 - h * decay)]
        })
        .compile();
        let (mut y, mut scratch) =
            (self.values::<f64>(|_, x| equation.terminal.call([x])[0].clone()), Vec::new());
        for time in (0..PARTS).rev().map(|j| h * j as f64) {
            let next = step.run([&[Row::splat(time)], &self.ends, &y], &mut scratch)[0][0];
            y[0] = Row::from_fn(|i| if y[0][i].is_infinite() { y[0][i] } else { next[i] });
            if y[0].iter().filter(|y| y.is_infinite()).count() > LANES / 2 {
                return Err(Error::Infinite { time });
            }
        }
        Ok(())
    }
}

/// Names the term that is NaN or infinite on the forward law, if there is one.
fn check_finite(equation: &Equation) -> Result<()> {
    let (horizon, driver) = (equation.problem.horizon, Driver::new(&equation.driver));
    let program = Function::new([1, equation.model.dimension()], |[t, x]| {
        let typical = stand_in(equation, t, x);
        let obstacle =
            equation.obstacle.as_ref().map_or(0.0.into(), |obstacle| obstacle.call([t, x])[0].clone());
        [&typical.y + typical.z.sum(), obstacle, driver.at(t, x, &typical)]
    })
    .compile();
    let (times, mut scratch) = (hilbert::even_points(horizon, INQUEST + 1), Vec::new());
    let is_finite = |block: &[Row<f64>]| flat(block).iter().all(|value| value.is_finite());
    (0..INQUEST).try_for_each(|index| {
        draw(equation, &times, index, |time, x| {
            if !is_finite(x) {
                return Err(stochastic::Error::NotFinite { time }.into());
            }
            let part = match program.run([&[Row::splat(time)], x], &mut scratch).map(is_finite) {
                [false, ..] if time == horizon => "terminal",
                [_, false, _] => "obstacle",
                [true, _, false] => "driver",
                _ => return Ok(()),
            };
            Err(Error::NotFinite { part, time })
        })
    })
}
