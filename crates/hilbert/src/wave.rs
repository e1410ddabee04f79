//! Sums of sines and cosines at many points, by one Fourier transform between two sparse maps.

use std::f64::consts::{PI, TAU};

use nalgebra::Complex;

use crate::fft::Fft;
use crate::kernel::flat_mut;
use crate::sparse::{self, Entry};
use crate::{Grid, LANES, Real, Row, block};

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

    /// The integral over (0, 1) of a sine times a cosine, in either order.
    pub fn overlap(self, other: Self) -> f64 {
        let (sine, cosine) = if self.is_sine { (self, other) } else { (other, self) };
        if (sine.frequency + cosine.frequency).is_multiple_of(2) {
            return 0.0;
        }
        let [a, b] = [sine, cosine].map(|wave| wave.frequency as f64);
        sine.amplitude * cosine.amplitude * 2.0 * a / (PI * (a * a - b * b))
    }

    /// The c for which the wave at r + `shift` is Re c exp(iπ × `frequency` × r).
    fn phasor(self, shift: f64) -> Complex<f64> {
        let phase = PI * (self.frequency as f64 * shift - if self.is_sine { 0.5 } else { 0.0 });
        Complex::from_polar(1.0, phase) * self.amplitude
    }
}

/// The nodes that one value is interpolated from. Each gains a digit.
const TAPS: usize = 16;

/// The weight of a node this many nodes away: the "exponential of a semicircle" of Barnett, Magland
/// and af Klinteberg (2019), for twice as many nodes as the waves need.
fn window(distance: f64) -> f64 {
    let z = 2.0 * distance / TAPS as f64;
    (2.3 * TAPS as f64 * -(z * z) / (1.0 + (1.0 - z * z).max(0.0).sqrt())).exp()
}

/// The map from coefficients of waves to values at points.
///
/// The transform gives values at even nodes around the waves' period. Midpoints are such nodes, and
/// any other point is interpolated from them, to rounding error.
pub(crate) struct FastTransform {
    fft: Fft,
    nodes: usize,
    forward: Ends,
    adjoint: Ends,
    pub cost: usize,
}

/// The sparse maps on either side of the Fourier transform.
struct Ends {
    before: Vec<Entry>,
    after: Vec<Entry>,
}

impl FastTransform {
    /// The transform for points r in [0, 1], with value j times `weight(j)`, unless a matrix would be faster.
    pub fn new(waves: &[Wave], points: &[f64], weight: impl Fn(usize) -> f64) -> Option<Self> {
        let count = points.len();
        // A wave turns `frequency / stride` times in the period, which is 2 / `stride` long.
        let stride = if waves.iter().all(|wave| wave.frequency % 2 == 0) { 2 } else { 1 };
        let is_symmetric = waves.iter().all(|wave| wave.is_sine == waves[0].is_sine);
        let are_midpoints =
            points.iter().enumerate().all(|(j, r)| (r - (j as f64 + 0.5) / count as f64).abs() < 1e-15);
        let are_nodes = are_midpoints
            && (stride == 2 || is_symmetric)
            && count.is_multiple_of(2)
            && Fft::passes(count / 2).is_some();
        let turns = waves.iter().map(|wave| wave.frequency / stride).max()?;
        let (nodes, taps) =
            if are_nodes { (count, 1) } else { (Grid::fast_count(TAPS.max(4 * turns)), TAPS) };
        let cost = 3 * nodes * (1 + Fft::passes(nodes / 2)?) + 4 * waves.len() + (2 + 2 * taps) * count;
        if cost >= waves.len() * count {
            return None;
        }

        let mut spectrum = Vec::new();
        for (column, wave) in waves.iter().enumerate() {
            let k = wave.frequency / stride;
            let c = if are_nodes {
                wave.phasor(0.5 / count as f64)
            } else {
                wave.phasor(0.0) / window_transform(TAU * k as f64 / nodes as f64)
            };
            spectrum.extend(packed(k, c, nodes).map(|(row, value)| (row, column, value)));
        }
        let mut values: Vec<Entry> = if are_nodes {
            // A period of 2 has every second midpoint, and then the mirror images of the others.
            let mirrored = if waves[0].is_sine { -1.0 } else { 1.0 };
            let node = |j: usize| match (stride, j % 2) {
                (2, _) => (j, j, 1.0),
                (_, 0) => (j, j / 2, 1.0),
                _ => (j, nodes - 1 - j / 2, mirrored),
            };
            (0..count).map(node).collect()
        } else {
            let near = |(j, r): (usize, &f64)| {
                let place = r * (stride * nodes / 2) as f64;
                let first = place.floor() + 1.0 - (TAPS / 2) as f64;
                (0..TAPS)
                    .map(move |tap| first + tap as f64)
                    .map(move |node| (j, node.rem_euclid(nodes as f64) as usize, window(place - node)))
            };
            points.iter().enumerate().flat_map(near).collect()
        };

        values.iter_mut().for_each(|(j, _, value)| *value *= weight(*j));

        let fft = Fft::new(nodes / 2)?;
        let placed = |row: usize| 2 * fft.place(row / 2) + row % 2;
        let map = |entries: &[Entry], moved: &dyn Fn(Entry) -> Entry| {
            sparse::by_row(entries.iter().copied().map(moved))
        };
        let forward = Ends {
            before: map(&spectrum, &|(i, j, value)| (placed(i), j, value)),
            after: map(&values, &|entry| entry),
        };
        // The adjoint of the transform is itself, with real and imaginary parts swapped on both sides.
        let adjoint = Ends {
            before: map(&values, &|(i, j, value)| (placed(j ^ 1), i, value)),
            after: map(&spectrum, &|(i, j, value)| (j, i ^ 1, value)),
        };
        Some(Self { fft, nodes, forward, adjoint, cost })
    }

    /// Coordinate k of `x` and of `out` is row k × `stride`.
    pub fn apply<T: Real>(&self, adjoint: bool, x: &[Row<T>], out: &mut [Row<T>], stride: usize) {
        let Ends { before, after } = if adjoint { &self.adjoint } else { &self.forward };
        block::with_spare(self.nodes, |nodes| {
            sparse::apply(before, x, nodes, [stride, 1]);
            self.fft.apply(nodes);
            sparse::apply(after, nodes, out, [1, stride]);
        });
    }

    pub fn apply_one<T: Real>(&self, adjoint: bool, x: &[T], out: &mut [T]) {
        let Ends { before, after } = if adjoint { &self.adjoint } else { &self.forward };
        block::with_spare(self.nodes.div_ceil(LANES), |spare| {
            let nodes = &mut flat_mut(spare)[..self.nodes];
            sparse::apply_one(before, x, nodes);
            self.fft.apply_one(nodes);
            sparse::apply_one(after, nodes, out);
        });
    }
}

/// The factor by which interpolation multiplies a wave that turns by `angle` from node to node.
fn window_transform(angle: f64) -> f64 {
    1.0 + 2.0 * (1..TAPS / 2).map(|j| window(j as f64) * (angle * j as f64).cos()).sum::<f64>()
}

/// The spectrum of v_m = Re c exp(2πi km / `nodes`), as rows of a transform of half the length whose
/// result is v_2p + i v_2p+1.
fn packed(k: usize, c: Complex<f64>, nodes: usize) -> impl Iterator<Item = (usize, f64)> {
    let (half, turn) = (nodes / 2, Complex::from_polar(1.0, TAU * k as f64 / nodes as f64));
    [(k % half, c, turn), ((half - k % half) % half, c.conj(), turn.conj())].into_iter().flat_map(
        |(slot, c, turn)| {
            let z = c * (1.0 + Complex::<f64>::i() * turn) / 2.0;
            [(2 * slot, z.re), (2 * slot + 1, z.im)]
        },
    )
}
