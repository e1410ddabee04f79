//! Holds the pull-back of each [`BlockMap`] to differences of its values.

use hilbert::{Block, LANES, Row, block};

use super::expr::{BlockMap, Op, ordered};
use super::function::Function;
use crate::{Error, Result};

/// The steps of the differences, as shares of a coordinate's size. One of them must agree: a long one
/// suits a map that rounds coarsely, and a short one suits a map that bends sharply.
const STEPS: [f64; 8] = [1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10];

/// How far each sample is moved first, as such a share, since a start often lies exactly on a kink.
const NUDGE: f64 = 1e-4;

/// The share of a slope by which the pull-back may differ from a difference.
const TOLERANCE: f64 = 1e-3;

/// So many samples of a block may disagree, since they may still lie at a kink.
const EXCUSED: usize = 2;

impl<const I: usize, const O: usize> Function<I, O> {
    /// Checks the `pull_back` of each [`BlockMap`] in the graph against central differences of its
    /// `evaluate`, at the arguments that it gets for this block of inputs.
    ///
    /// # Panics
    /// If the graph has a map, and an input does not have the width that it was declared with.
    pub fn check_pull_backs(&self, inputs: [&[Row<f64>]; I]) -> Result<()> {
        for node in ordered(&self.outputs) {
            if let Op::Custom(map) = &node.0.op {
                let argument = Function { inputs: self.inputs.clone(), outputs: [node.0.args[0].clone()] };
                check(map.as_ref(), argument.compile().run(inputs, &mut Block::new())[0], node.width())?;
            }
        }
        Ok(())
    }
}

/// Numbers between −1 and 1 that follow no pattern of a map's. Each `seed` gives others.
fn scattered(rows: usize, seed: usize) -> Block<f64> {
    let number = |index: usize| ((index * index) as f64 * (seed as f64).sqrt()).sin();
    (0..rows).map(|k| Row::from_fn(|lane| number(1 + k * LANES + lane))).collect()
}

/// A scattered direction for each sample, with each coordinate in its own units.
fn directions(x: &[Row<f64>], seed: usize) -> Block<f64> {
    let scaled = |(x, row): (&Row<f64>, Row<f64>)| {
        let size = x.iter().filter(|x| x.is_finite()).map(|x| x.abs()).sum::<f64>() / LANES as f64;
        Row(row.map(|share| share * if size > 0.0 { size } else { 1.0 }))
    };
    x.iter().zip(scattered(x.len(), seed)).map(scaled).collect()
}

fn moved(x: &[Row<f64>], step: f64, direction: &[Row<f64>]) -> Block<f64> {
    x.iter().zip(direction).map(|(x, v)| Row::from_fn(|lane| x[lane] + step * v[lane])).collect()
}

/// For each sample, the sum of `f` over the products of matching coordinates.
fn paired(a: &[Row<f64>], b: &[Row<f64>], f: impl Fn(f64) -> f64) -> Row<f64> {
    Row::from_fn(|lane| a.iter().zip(b).map(|(a, b)| f(a[lane] * b[lane])).sum())
}

fn check(map: &dyn BlockMap, x: &[Row<f64>], width: usize) -> Result<()> {
    let x = moved(x, NUDGE, &directions(x, 2));
    let (direction, cotangent) = (directions(&x, 3), scattered(width, 5));
    let image = |step: f64| {
        let mut out = block::zeros(width);
        map.evaluate(&moved(&x, step, &direction), &mut out);
        out
    };
    let mut gradient = block::zeros(x.len());
    map.pull_back(&x, &cotangent, &mut gradient);
    let claimed = paired(&gradient, &direction, |term| term);
    let squares = paired(&gradient, &direction, |term| term * term);
    let rounding = paired(&image(0.0), &cotangent, |term| 4.0 * f64::EPSILON * term.abs() / STEPS[0]);
    let differences = STEPS.map(|step| {
        paired(&moved(&image(step), -1.0, &image(-step)), &cotangent, |term| term / (2.0 * step))
    });

    let is_wrong = |&lane: &usize| {
        let allowed = TOLERANCE * squares[lane].sqrt() + rounding[lane];
        let measured = || differences.iter().map(|row| row[lane]).filter(|slope| slope.is_finite());
        measured().count() > 0 && !measured().any(|slope| (slope - claimed[lane]).abs() <= allowed)
    };
    let wrong: Vec<_> = (0..LANES).filter(is_wrong).collect();
    if wrong.len() <= EXCUSED {
        return Ok(());
    }
    Err(Error::PullBack {
        map: format!("{map:?}").chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect(),
        samples: wrong.len(),
        claimed: claimed[wrong[0]],
        measured: differences[STEPS.len() / 2][wrong[0]],
    })
}
