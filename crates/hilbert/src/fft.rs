//! The discrete Fourier transform of every sample of a block at once.
//!
//! FFT libraries vectorise along one signal. Across samples no butterfly needs a shuffle, and no
//! block needs transposing.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};
use nalgebra::Complex;
use rustdct::rustfft::{self, FftPlanner};

use crate::{LANES, Real, Row};

/// The real and the imaginary part of one number of each sample.
type Pair<T> = [Row<T>; 2];

/// So many numbers stay in the first cache, and go through all their passes together.
const CACHED: usize = 64;

/// z_p ↦ Σ_k z_k exp(2πi kp / length), in place, by decimation in time.
pub(crate) struct Fft {
    passes: Vec<Pass>,
    /// For one vector: the place of each z_k, and a transform that vectorises along it.
    along_one: OnceLock<(Vec<usize>, Arc<dyn rustfft::Fft<f64>>)>,
}

/// Joins `radix` transforms into one of length `span`.
struct Pass {
    radix: usize,
    span: usize,
    /// exp(2πi j / span), for each j.
    roots: Vec<Complex<f64>>,
}

/// The radices of a length, from the first pass to the last.
fn radices(mut length: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    for radix in [7, 5, 3, 8, 4, 2] {
        while length > 1 && length.is_multiple_of(radix) {
            radices.push(radix);
            length /= radix;
        }
    }
    (length == 1).then_some(radices)
}

impl Fft {
    /// The number of passes over the data, if the length has no prime factor above 7.
    pub fn passes(length: usize) -> Option<usize> {
        radices(length).map(|radices| radices.len())
    }

    /// The transform, if the length has no prime factor above 7.
    pub fn new(length: usize) -> Option<Self> {
        let mut span = 1;
        let pass = |radix| {
            span *= radix;
            let roots = (0..span).map(|j| Complex::from_polar(1.0, TAU * j as f64 / span as f64)).collect();
            Pass { radix, span, roots }
        };
        Some(Self { passes: radices(length)?.into_iter().map(pass).collect(), along_one: OnceLock::new() })
    }

    /// Where z_k must be before the transform: at k with its digits reversed. The result is in order.
    pub fn place(&self, mut k: usize) -> usize {
        let digit = |pass: &Pass| {
            let place = k % pass.radix * (pass.span / pass.radix);
            k /= pass.radix;
            place
        };
        self.passes.iter().rev().map(digit).sum()
    }

    /// Transforms a block whose rows are real and imaginary parts in turn.
    pub fn apply<T: Real>(&self, block: &mut [Row<T>]) {
        depth_first(&self.passes, block.as_chunks_mut().0);
    }

    /// The same for one vector.
    pub fn apply_one(&self, vector: &mut [f64]) {
        thread_local! {
            static SCRATCH: RefCell<Vec<Complex<f64>>> = const { RefCell::new(Vec::new()) };
        }
        let (pairs, _) = vector.as_chunks_mut();
        let (places, transform) = self.along_one.get_or_init(|| {
            (
                (0..pairs.len()).map(|k| self.place(k)).collect(),
                FftPlanner::new().plan_fft_inverse(pairs.len()),
            )
        });
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.clear();
            scratch.extend(places.iter().map(|&place| Complex::new(pairs[place][0], pairs[place][1])));
            scratch.resize(pairs.len() + transform.get_inplace_scratch_len(), Complex::ZERO);
            let (numbers, rest) = scratch.split_at_mut(pairs.len());
            transform.process_with_scratch(numbers, rest);
            pairs.iter_mut().zip(numbers).for_each(|(pair, z)| *pair = [z.re, z.im]);
        });
    }
}

#[inline(never)]
fn depth_first<T: Real>(mut passes: &[Pass], data: &mut [Pair<T>]) {
    if let ([earlier @ .., last], true) = (passes, data.len() > CACHED) {
        data.chunks_mut(last.span / last.radix).for_each(|part| depth_first(earlier, part));
        passes = std::slice::from_ref(last);
    }
    dispatch!(Level::new(), simd => for pass in passes {
        match pass.radix {
            2 => pass.run::<T, _, 2>(simd, data),
            3 => pass.run::<T, _, 3>(simd, data),
            4 => pass.run::<T, _, 4>(simd, data),
            5 => pass.run::<T, _, 5>(simd, data),
            7 => pass.run::<T, _, 7>(simd, data),
            _ => pass.run::<T, _, 8>(simd, data),
        }
    });
}

impl Pass {
    #[inline(always)]
    fn run<T: Real, S: Simd, const R: usize>(&self, simd: S, data: &mut [Pair<T>]) {
        let (part, width) = (self.span / R, T::Native::<S>::LEN);
        let root = |j: usize| [self.roots[j].re, self.roots[j].im].map(T::of);
        let unit: [_; R] = std::array::from_fn(|q| root(q * part));
        for j in 0..part {
            let twiddles: [_; R] = std::array::from_fn(|q| root(q * j));
            for group in data.chunks_exact_mut(self.span) {
                let mut parts = group.chunks_exact_mut(part);
                let pairs: [_; R] = std::array::from_fn(|_| &mut parts.next().expect("R parts")[j]);
                for lane in (0..LANES).step_by(width) {
                    let mut z = [[T::Native::<S>::splat(simd, T::ZERO); 2]; R];
                    for q in 0..R {
                        z[q][0] = SimdBase::from_slice(simd, &pairs[q][0][lane..][..width]);
                        z[q][1] = SimdBase::from_slice(simd, &pairs[q][1][lane..][..width]);
                    }
                    if j > 0 {
                        for q in 1..R {
                            z[q] = times(z[q], twiddles[q]);
                        }
                    }
                    butterfly(&mut z, &unit);
                    for q in 0..R {
                        z[q][0].store_slice(&mut pairs[q][0][lane..][..width]);
                        z[q][1].store_slice(&mut pairs[q][1][lane..][..width]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn times<S: Simd, V: SimdFloat<S>>([x, y]: [V; 2], [cos, sin]: [V::Element; 2]) -> [V; 2] {
    [x.mul_sub(cos, y * sin), y.mul_add(cos, x * sin)]
}

/// a + b and a − b.
#[inline(always)]
fn fork<S: Simd, V: SimdFloat<S>>(a: [V; 2], b: [V; 2]) -> [[V; 2]; 2] {
    [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]]
}

/// a + ib and a − ib.
#[inline(always)]
fn turned_fork<S: Simd, V: SimdFloat<S>>(a: [V; 2], b: [V; 2]) -> [[V; 2]; 2] {
    [[a[0] - b[1], a[1] + b[0]], [a[0] + b[1], a[1] - b[0]]]
}

#[inline(always)]
fn four<S: Simd, V: SimdFloat<S>>([a, b, c, d]: [[V; 2]; 4]) -> [[V; 2]; 4] {
    let ([even_sum, even_gap], [odd_sum, odd_gap]) = (fork(a, c), fork(b, d));
    let ([z0, z2], [z1, z3]) = (fork(even_sum, odd_sum), turned_fork(even_gap, odd_gap));
    [z0, z1, z2, z3]
}

/// The transform of length `R`, whose roots of unity are `unit`.
#[inline(always)]
fn butterfly<S: Simd, V: SimdFloat<S>, const R: usize>(z: &mut [[V; 2]; R], unit: &[[V::Element; 2]; R]) {
    let x = *z;
    match R {
        2 => z.copy_from_slice(&fork(x[0], x[1])),
        4 => z.copy_from_slice(&four([x[0], x[1], x[2], x[3]])),
        8 => {
            let (even, odd) = (four([x[0], x[2], x[4], x[6]]), four([x[1], x[3], x[5], x[7]]));
            [z[0], z[4]] = fork(even[0], odd[0]);
            [z[1], z[5]] = fork(even[1], times(odd[1], unit[1]));
            [z[2], z[6]] = turned_fork(even[2], odd[2]);
            [z[3], z[7]] = fork(even[3], times(odd[3], unit[3]));
        }
        _ => {
            // Terms q and R − q share a cosine, and have opposite sines.
            for k in 1..R.div_ceil(2) {
                let (mut cosines, mut sines) = (x[0], [V::splat(x[0][0].token(), Default::default()); 2]);
                for q in 1..R.div_ceil(2) {
                    let ([sum, gap], [cos, sin]) = (fork(x[q], x[R - q]), unit[k * q % R]);
                    cosines = [sum[0].mul_add(cos, cosines[0]), sum[1].mul_add(cos, cosines[1])];
                    sines = [gap[0].mul_add(sin, sines[0]), gap[1].mul_add(sin, sines[1])];
                }
                [z[k], z[R - k]] = turned_fork(cosines, sines);
                z[0] = fork(z[0], fork(x[k], x[R - k])[0])[0];
            }
        }
    }
}
