//! Finds the jumps, kinks and spikes of a formula by what it does, and gives each jump the derivative of a ramp.
//!
//! A pathwise derivative would miss a jump, or a rise that is too steep for the samples to meet.

use hilbert::{LANES, Row, block};
use hilbert_expr::{Curve, Expr, Function};

use super::Equation;
use super::driver::Unknowns;
use super::survey::{Survey, stand_in};
use crate::problem::sizes::deviation;

/// A curve is read at this many points to a deviation of its argument, and this many deviations to each side.
const DENSITY: usize = 32;
const SIDE: usize = 5;

/// A rise is sudden if one gap between points has this share of it, among this many gaps to each side.
const SUDDEN: (f64, usize) = (0.4, 8);

/// A spike is sought among so many points, over the same range.
const FINE_POINTS: usize = 1 << 16;

/// The narrowest peak of an obstacle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spike {
    height: f64,
    /// As a share of the deviation that noise builds up over the horizon.
    width: f64,
}

impl Spike {
    /// The narrowest among even values: from four times its width, a peak stands out little more than from that.
    fn among(values: &[f64]) -> Option<Self> {
        let prominence = |gap: usize| {
            let heights =
                values.windows(2 * gap + 1).map(|around| around[gap] - around[0].max(around[2 * gap]));
            heights.fold(0.0, f64::max)
        };
        let heights = Vec::from_iter((0..FINE_POINTS.ilog2() - 1).map(|power| prominence(1 << power)));
        let rounding = rounding_in(values);
        let power = heights.windows(3).position(|own| own[0] > rounding.max(own[2] / 2.0))?;
        Some(Self {
            height: heights[power + 2],
            width: (2 << power) as f64 * (2 * SIDE) as f64 / FINE_POINTS as f64,
        })
    }

    /// What paths with so many steps may miss of it, by stepping over it.
    pub fn missed(self, steps: usize) -> f64 {
        self.height * (1.0 - self.width * (steps as f64).sqrt()).max(0.0)
    }
}

/// A function, and how its inputs follow from a time and a state.
struct Site<'a, const I: usize> {
    survey: &'a Survey,
    function: &'a Function<I>,
    inputs: &'a dyn Fn(&Expr, &Expr) -> [Expr; I],
}

/// Each coordinate of a function of one number, at so many even points around a mean.
fn read(shape: &Function<1>, (mean, deviation): (f64, f64), count: usize) -> Vec<Vec<f64>> {
    let (program, mut lines, mut scratch) =
        (shape.compile(), vec![Vec::new(); shape.outputs[0].width()], Vec::new());
    for first in (0..count).step_by(LANES) {
        let points = Row::from_fn(|i| {
            mean + deviation * SIDE as f64 * (2.0 * (first + i) as f64 / count as f64 - 1.0)
        });
        let [rows] = program.run([&[points]], &mut scratch);
        lines.iter_mut().zip(rows).for_each(|(line, row)| line.extend(row.0));
    }
    lines
}

/// The differences among such values that may be rounding alone.
fn rounding_in(values: &[f64]) -> f64 {
    1e-9 * values.iter().fold(0.0, |most, value| value.abs().max(most))
}

fn differences(values: &[f64]) -> Vec<f64> {
    values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Whether evenly spaced values go from one level to another at once. A pole comes back, and is no jump.
fn has_jump(values: &[f64], rounding: f64) -> bool {
    let (share, side) = SUDDEN;
    values.windows(2 * side + 2).any(|around| {
        let (gap, whole) = (around[side + 1] - around[side], around[2 * side + 1] - around[0]);
        let is_largest = around.windows(2).all(|pair| (pair[1] - pair[0]).abs() <= gap.abs());
        is_largest && gap.abs() > rounding && (share..=1.5).contains(&(gap / whole))
    })
}

impl<const I: usize> Site<'_, I> {
    /// The mean and the deviation of the coordinates of one of its nodes, at the surveyed states.
    fn spread(&self, node: &Expr) -> (f64, f64) {
        let own = Function { inputs: self.function.inputs.clone(), outputs: [node.clone()] };
        let values = self.survey.values::<f64>(|t, x| own.call((self.inputs)(t, x).each_ref())[0].clone());
        let mean = values.iter().map(Row::total).sum::<f64>() / (values.len() * LANES) as f64;
        (mean, deviation(&values) / (values.len() as f64).sqrt())
    }

    /// Whether a curve has a jump where the states are, and whether its slope has.
    fn breaks(&self, curve: &Curve) -> [bool; 2] {
        // A `step` is known for what it is.
        if curve.is_polynomial || curve.has_step {
            return [false; 2];
        }
        let lines = read(&curve.shape, self.spread(&curve.argument), 2 * SIDE * DENSITY);
        lines.iter().fold([false; 2], |[jumps, bends], line| {
            let rounding = rounding_in(line);
            [jumps || has_jump(line, rounding), bends || has_jump(&differences(line), rounding)]
        })
    }

    /// The function with its ramps, and whether it has any.
    fn with_ramps(&self, share: f64) -> (Function<I>, bool) {
        let (mut function, mut has_ramp) = (self.function.clone(), false);
        // From the outside in, so that the curves which are still to come stay in the graph.
        for curve in self.function.outputs[0].curves().iter().rev().filter(|curve| self.breaks(curve)[0]) {
            has_ramp = true;
            let half = 3f64.sqrt() * share * self.spread(&curve.argument).1;
            let slope = ((curve.moved(&half.into()) - curve.moved(&(-half).into())) / (2.0 * half)).frozen();
            let ramped = curve.value.with_derivative_of(&(slope * &curve.argument));
            function.outputs =
                Function { inputs: [curve.value.clone()], outputs: function.outputs }.call([&ramped]);
        }
        let function = function.with_smooth_steps(|argument| {
            let width = share * self.spread(argument).1;
            has_ramp |= width > 0.0;
            width
        });
        (function, has_ramp)
    }
}

impl Survey {
    /// Whether φ or its slope changes at once, however smooth its formula looks.
    pub fn is_steep(&self, Equation { terminal, .. }: &Equation) -> bool {
        let site = Site { survey: self, function: terminal, inputs: &|_, x| [x.clone()] };
        terminal.outputs[0].curves().iter().any(|curve| site.breaks(curve).contains(&true))
    }

    /// The narrowest peak of an obstacle that may be taken at any time, along any of its curves.
    pub fn spike(&self, Equation { problem, obstacle, .. }: &Equation) -> Option<Spike> {
        let obstacle = obstacle.as_ref().filter(|_| problem.exercise.is_none())?;
        let site = Site { survey: self, function: obstacle, inputs: &|t, x| [t.clone(), x.clone()] };
        let along = |curve: Curve| {
            let ((mean, deviation), Function { inputs, outputs: [shape] }) =
                (site.spread(&curve.argument), curve.shape);
            let outputs =
                Function { inputs: [curve.value], outputs: obstacle.outputs.clone() }.call([&shape]);
            let state = Expr::constant(&block::lane(&self.ends, 0));
            let outputs =
                Function { inputs: obstacle.inputs.clone(), outputs }.call([&self.time().into(), &state]);
            Spike::among(&read(&Function { inputs, outputs }, (mean, deviation), FINE_POINTS)[0])
        };
        let curves = obstacle.outputs[0]
            .curves()
            .into_iter()
            .filter(|curve| curve.value.width() == 1 && !curve.is_polynomial);
        curves.filter_map(along).min_by(|a, b| a.width.total_cmp(&b.width))
    }

    /// Gives each jump of φ, ψ and F the derivative of a ramp. One of this `share` of its argument's
    /// spread moves u by O(share²).
    pub fn with_ramps(&self, equation: &Equation, share: f64) -> Equation {
        let (Equation { terminal, driver, model, .. }, mut ramped) = (equation, equation.clone());
        let of_drift = Site { survey: self, function: &model.drift, inputs: &|t, x| [t.clone(), x.clone()] };
        // No noise blurs the jump that F makes in a label, so its ramp is nearly as wide as the noise of a step.
        ramped.model =
            ramped.model.with_smooth_drift(|argument| share.sqrt() / 2.0 * of_drift.spread(argument).1);
        let of_terminal = Site { survey: self, function: terminal, inputs: &|_, x| [x.clone()] };
        (ramped.terminal, ramped.has_jump) = of_terminal.with_ramps(share);
        ramped.driver = match &mut ramped.hamiltonian {
            Some(own) => {
                let inputs = |t: &Expr, x: &Expr| {
                    [t.clone(), x.clone(), stand_in(equation, t, x).y, 0.0.into(), Expr::constant(&own.idle)]
                };
                own.price = Site { survey: self, function: &own.price, inputs: &inputs }.with_ramps(share).0;
                own.driver()
            }
            None => {
                let inputs = |t: &Expr, x: &Expr| {
                    let Unknowns { y, z, nonlocal } = stand_in(equation, t, x);
                    [t.clone(), x.clone(), y, z, nonlocal]
                };
                Site { survey: self, function: driver, inputs: &inputs }.with_ramps(share).0
            }
        };
        ramped
    }
}
