//! Brings the channels and the labels to size 1, in which units a fit works.

use hilbert::{Block, LANES, Real, Row};
use hilbert_expr::{Expr, Function, Program};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{FieldNet, Sensors};
use crate::ridge::Ridge;

/// A channel's unit is at least this share of the largest, so that one of mere rounding stays small.
const LEAST_UNIT: f64 = 1e-6;

/// Where the states and the labels of a fit lie.
#[derive(Clone, Copy, Debug)]
pub struct Scales<'a> {
    /// The mean of each coefficient.
    pub centre: &'a [f64],
    /// Its spread. A miss in the gradient counts by what it adds up to over that distance.
    pub spread: &'a [f64],
    /// The share of that distance which counts, if the labels are steep.
    pub zoom: f64,
    /// The mean of the values.
    pub offset: f64,
    /// How much they vary.
    pub size: f64,
}

/// Sensors in the units of a fit.
#[derive(Clone, Debug)]
pub struct Scaled {
    /// The centre and the unit of each input.
    centre: Vec<f64>,
    units: Vec<f64>,
    offset: f64,
    size: f64,
    /// What the weights are multiplied by, so that weights of size 1 give a reduction of size 1.
    gain: f64,
    samples: Function<3, 3>,
    /// From a move of the scaled coefficients to that of the channels, and its adjoint.
    pub(super) push: Program<1>,
    pub(super) pull: Program<1>,
    pub(super) leading: usize,
    pub(super) given: Vec<f32>,
    pub(super) weights: Vec<f32>,
}

/// A block of random signs, which is always the same.
pub(super) fn signs<T: Real>(rows: usize) -> Block<T> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    (0..rows).map(|_| Row::from_fn(|_| if random.random() { T::ONE } else { -T::ONE })).collect()
}

/// The mean and the deviation of some numbers.
fn moments(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

impl Scaled {
    /// The units for states and labels of these scales.
    ///
    /// # Panics
    /// If the scales are not of the sensors' dimension.
    pub fn new(sensors: &Sensors, Scales { centre, spread, zoom, offset, size }: Scales) -> Self {
        let (n, points) = (sensors.dimension(), sensors.points());
        let typical = Function::new([n], |[signs]| {
            [sensors.read(&(Expr::constant(centre) + Expr::constant(spread) * signs))]
        });
        let mut scratch = Vec::new();
        let [typical] = typical.compile().run([&signs::<f64>(n)], &mut scratch);
        let channels: Vec<_> = hilbert::kernel::flat(typical).chunks(points * LANES).map(moments).collect();
        let least =
            LEAST_UNIT * channels.iter().map(|&(_, unit)| unit).fold(f64::MIN_POSITIVE.sqrt(), f64::max);
        let channels = channels.into_iter().map(|(centre, unit)| (centre, unit.max(least)));
        let given = sensors.given.chunks(points).map(moments);
        let (centre, units): (Vec<_>, Vec<_>) =
            channels.chain(given.map(|(centre, unit)| (centre, if unit > 0.0 { unit } else { 1.0 }))).unzip();

        let at_points = |list: &[f64]| list.iter().flat_map(|&value| vec![value; points]).collect::<Vec<_>>();
        let ([centres, scales], fields) =
            ([&centre, &units].map(|list| at_points(list)), sensors.channels() * points);
        let (unit, distance) = (Expr::constant(&scales[..fields]), zoom * Expr::constant(spread));
        let push = Function::new([n], |[moves]| [sensors.read(&(&distance * moves)) / &unit]);
        let pull = Function::new([fields], |[slopes]| [push.outputs[0].pull_back(slopes, &push.inputs[0])]);
        let samples = Function::new([n, 1, n], |[x, value, gradient]| {
            let channels = (sensors.read(x) - Expr::constant(&centres[..fields])) / &unit;
            [channels, (value - offset) / size, gradient * (&distance / size)]
        });
        // A mean over the points varies as one over the root of the number of coefficients that matter.
        let widest = spread.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let power = |power: i32| spread.iter().map(|spread| (spread / widest).powi(power)).sum::<f64>();
        let gain = (power(2).powi(2) / power(4)).max(1.0).sqrt() / sensors.weights.iter().sum::<f64>();
        let given = sensors.given.iter().zip(&centres[fields..]).zip(&scales[fields..]);
        Self {
            given: given.map(|((value, centre), unit)| ((value - centre) / unit) as f32).collect(),
            weights: sensors.weights.iter().map(|weight| (gain * weight) as f32).collect(),
            leading: sensors.leading,
            push: push.compile(),
            pull: pull.compile(),
            centre,
            units,
            offset,
            size,
            gain,
            samples,
        }
    }

    /// (x, a value, its gradient) ↦ the parts of [`Samples`](super::Samples).
    pub fn samples(&self) -> &Function<3, 3> {
        &self.samples
    }

    /// A network in these units. Without one, it is 0 and its head passes the reduction on.
    pub(super) fn apply(&self, net: Option<&FieldNet>) -> FieldNet {
        let inputs = Vec::from_iter(0..self.units.len());
        let Some(FieldNet { local, head }) = net else {
            let head = Ridge { linear: vec![1.0], ..Ridge::default().rebased(&[0], &[0.0]) };
            return FieldNet { local: Ridge::default().rebased(&inputs, &self.centre), head };
        };
        let head = Ridge { constant: head.constant - self.offset, ..head.rebased(&[0], &[0.0]) };
        FieldNet {
            local: local.rebased(&inputs, &self.centre).scaled(&self.units, 1.0 / (self.size * self.gain)),
            head: head.scaled(&[self.size], 1.0 / self.size),
        }
    }

    /// A scaled network in the units of the labels.
    pub(super) fn undo(&self, FieldNet { local, head }: FieldNet) -> FieldNet {
        let (inverses, head) = (
            Vec::from_iter(self.units.iter().map(|unit| 1.0 / unit)),
            head.scaled(&[1.0 / self.size], self.size),
        );
        FieldNet {
            local: local.scaled(&inverses, self.size * self.gain),
            head: Ridge { constant: head.constant + self.offset, ..head },
        }
    }
}
