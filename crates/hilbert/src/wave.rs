//! Sums of sines and cosines on a midpoint grid, by fast transforms.

use std::f64::consts::PI;
use std::sync::Arc;

use rustdct::{DctNum, DctPlanner, TransformType2And3};

use crate::{LANES, Real, Row};

/// `amplitude` × sin or cos of π × `frequency` × r, for r in (0, 1).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wave {
    pub is_sine: bool,
    pub frequency: usize,
    pub amplitude: f64,
}

impl Wave {
    pub fn at(self, r: f64) -> f64 {
        let angle = PI * self.frequency as f64 * r;
        self.amplitude * if self.is_sine { angle.sin() } else { angle.cos() }
    }

    /// The derivative in s = r × `length`.
    pub fn derivative(self, length: f64) -> Self {
        let slope = self.amplitude * PI * self.frequency as f64 / length;
        Self { is_sine: !self.is_sine, amplitude: if self.is_sine { slope } else { -slope }, ..self }
    }

    /// Its index and factor in rustdct's transforms of type 3 (or 2, for the adjoint).
    fn slot(self, adjoint: bool) -> Option<(usize, f64)> {
        match (self.is_sine, self.frequency) {
            (true, 0) => None,
            (true, frequency) => Some((frequency - 1, self.amplitude)),
            // Type 3 halves the constant term.
            (false, 0) if !adjoint => Some((0, 2.0 * self.amplitude)),
            (false, frequency) => Some((frequency, self.amplitude)),
        }
    }
}

/// The map from coefficients of waves to values at midpoints. Every frequency is below `points`.
pub(crate) struct FastTransform {
    pub waves: Vec<Wave>,
    pub points: usize,
    single: Arc<dyn TransformType2And3<f32>>,
    double: Arc<dyn TransformType2And3<f64>>,
}

/// Samples transposed at a time: one cache line of `f32`.
const GROUP: usize = 16;

impl FastTransform {
    pub fn new(waves: Vec<Wave>, points: usize) -> Self {
        let (single, double) = (DctPlanner::new().plan_dct2(points), DctPlanner::new().plan_dct2(points));
        Self { waves, points, single, double }
    }

    pub fn apply<T: Real>(&self, adjoint: bool, x: &[Row<T>], out: &mut [Row<T>]) {
        if size_of::<T>() == size_of::<f32>() {
            self.run(&*self.single, adjoint, x, out);
        } else {
            self.run(&*self.double, adjoint, x, out);
        }
    }

    fn run<T: Real, U: Real + DctNum>(
        &self,
        plan: &dyn TransformType2And3<U>,
        adjoint: bool,
        x: &[Row<T>],
        out: &mut [Row<T>],
    ) {
        let mut scratch = vec![U::ZERO; plan.get_scratch_len()];
        // The padding keeps the signals of a group out of each other's cache sets.
        let stride = self.points + GROUP;
        let mut signals = vec![U::ZERO; GROUP * stride];
        let at_points: Vec<_> = (0..self.points).map(|j| (j, j, U::ONE)).collect();
        out.fill(Row::ZERO);
        for is_sine in [false, true] {
            let waves = self.waves.iter().enumerate().filter(|(_, wave)| wave.is_sine == is_sine);
            let at_waves: Vec<_> = waves
                .filter_map(|(k, wave)| wave.slot(adjoint).map(|(j, factor)| (k, j, U::of(factor))))
                .collect();
            if at_waves.is_empty() {
                continue;
            }
            let (reads, writes) = if adjoint { (&at_points, &at_waves) } else { (&at_waves, &at_points) };
            for first in (0..LANES).step_by(GROUP) {
                signals.fill(U::ZERO);
                for &(row, j, factor) in reads {
                    for (signal, value) in signals.chunks_exact_mut(stride).zip(&x[row][first..]) {
                        signal[j] = factor * U::of(value.wide());
                    }
                }
                for signal in signals.chunks_exact_mut(stride) {
                    let signal = &mut signal[..self.points];
                    match (is_sine, adjoint) {
                        (false, false) => plan.process_dct3_with_scratch(signal, &mut scratch),
                        (false, true) => plan.process_dct2_with_scratch(signal, &mut scratch),
                        (true, false) => plan.process_dst3_with_scratch(signal, &mut scratch),
                        (true, true) => plan.process_dst2_with_scratch(signal, &mut scratch),
                    }
                }
                for &(row, j, factor) in writes {
                    for (signal, value) in signals.chunks_exact(stride).zip(&mut out[row][first..]) {
                        *value += T::of((factor * signal[j]).wide());
                    }
                }
            }
        }
    }
}
