//! One block of paths: X^π on the time grid, beside a much finer X on the same noise.

use hilbert::{Block, block};
use stochastic::{Scheme, Stepper, Stream};

use super::Diagnose;
use super::approximators::{Approximators, Map, Pair};
use super::auxiliary::Auxiliary;
use super::lanes::{Lanes, add, add_all, is_finite, product_of_gaps, squared_gap};
use crate::{Error, Result};

/// X takes this many second-order steps to each of X^π.
const PARTS: usize = 8;

/// What a stream is for. The numbers are far from those of the solver's streams.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Start = 600,
    Path,
    Inner,
}

impl Purpose {
    pub fn stream(self, seed: u64, step: usize, block: usize) -> Stream {
        Stream::new(seed, self as u64, step, block)
    }
}

/// For each path, the numbers whose means are the terms of Theorem 6.1.
pub(super) struct Terms {
    /// |Y − û_i|² at each step.
    pub y: Vec<Lanes>,
    pub z: Lanes,
    pub terminal: Lanes,
    pub e_x: Lanes,
    pub e_y: Lanes,
    pub e_z: Lanes,
    pub epsilon_v: Lanes,
    pub epsilon_z: Lanes,
}

pub(super) struct Sweep<'a> {
    approximators: &'a Approximators<'a>,
    /// Where Y and Z are read from.
    truth: &'a Map<'a>,
    settings: &'a Diagnose,
    auxiliary: Auxiliary<'a>,
    fine: Vec<Stepper>,
}

/// X, and (Y, Z), at each of the fine times of one step, with both ends.
struct Excursion {
    points: Vec<(Block<f64>, Pair)>,
    /// Δβ / √h over the whole step.
    xi: Block<f64>,
}

impl Excursion {
    /// Each point with its weight in Simpson's rule for the mean over the step.
    fn weighted(&self) -> impl Iterator<Item = (f64, &(Block<f64>, Pair))> {
        let weight =
            |k: usize| if k.is_multiple_of(PARTS) { 1 } else { 2 + 2 * (k % 2) } as f64 / (3 * PARTS) as f64;
        (0..).map(weight).zip(&self.points)
    }

    fn mean_z(&self) -> Block<f64> {
        let mut mean = block::zeros(self.xi.len());
        self.weighted().for_each(|(weight, (_, pair))| add_all(&mut mean, weight, &pair.z));
        mean
    }
}

impl<'a> Sweep<'a> {
    pub fn new(
        approximators: &'a Approximators<'a>,
        truth: &'a Map<'a>,
        settings: &'a Diagnose,
    ) -> Result<Self> {
        let (auxiliary, fine) =
            (Auxiliary::new(approximators)?, approximators.steppers(Scheme::SecondOrder, PARTS)?);
        Ok(Self { approximators, truth, settings, auxiliary, fine })
    }

    pub fn block(&self, index: usize) -> Result<Terms> {
        let Approximators { equation, times, map, .. } = self.approximators;
        let stream = |purpose: Purpose, step| purpose.stream(self.settings.seed, step, index);
        let mut x = equation.problem.start.sample(&mut stream(Purpose::Start, 0))?;
        let (mut x_pi, mut y, scratch) = (x.clone(), Vec::new(), &mut Block::new());
        let [mut z, mut e_x, mut e_y, mut e_z, mut epsilon_v, mut epsilon_z] = [Lanes::ZERO; 6];

        for (i, h) in self.approximators.lengths().enumerate() {
            // The product of two independent estimates has no bias from their noise, as a square would.
            let (own, inner) = (map(times[i], &x_pi)?, &mut stream(Purpose::Inner, i));
            let mut estimate = || self.auxiliary.at(i, &x_pi, &own, self.settings.inner.div_ceil(4), inner);
            let (first, second) = (estimate()?, estimate()?);
            add(&mut epsilon_v, 1.0, &product_of_gaps([&first.u, &own.u], [&second.u, &own.u]));
            add(&mut epsilon_z, 1.0, &product_of_gaps([&first.z, &own.z], [&second.z, &own.z]));

            let noise = &mut stream(Purpose::Path, i);
            let (mut path, twin) = (self.excursion(i, &x, noise)?, self.excursion(i, &x, noise)?);
            let start = &path.points[0].1;
            y.push(squared_gap(&start.u, &own.u));
            for (weight, (x, now)) in path.weighted() {
                add(&mut z, h * weight, &squared_gap(&now.z, &own.z));
                add(&mut e_x, h * weight, &squared_gap(x, &x_pi));
                add(&mut e_y, h * weight, &squared_gap(&now.u, &start.u));
                add(&mut e_z, h * weight, &squared_gap(&now.z, &start.z));
            }
            // ∫‖Z − Z̄‖² = ∫‖Z − Z_i‖² − h‖Z̄ − Z_i‖², in the mean. The twin gives Z̄ a second estimate.
            add(&mut e_z, -h, &product_of_gaps([&path.mean_z(), &start.z], [&twin.mean_z(), &start.z]));

            let coarse = &self.auxiliary.steppers[i];
            path.xi.extend(noise.normals(coarse.normals() - path.xi.len()));
            coarse.advance(times[i], &mut x_pi, &path.xi, scratch)?;
            check_state(&x_pi, times[i + 1])?;
            x = path.points.swap_remove(PARTS).0;
        }
        let [phi, phi_pi] = [x, x_pi].map(|x| self.auxiliary.terminal.run([&x], scratch)[0].to_vec());
        Ok(Terms { y, z, terminal: squared_gap(&phi, &phi_pi), e_x, e_y, e_z, epsilon_v, epsilon_z })
    }

    fn excursion(&self, i: usize, x: &[Lanes], noise: &mut Stream) -> Result<Excursion> {
        let Approximators { equation, times, .. } = self.approximators;
        let time =
            |k: usize| (times[i] + (times[i + 1] - times[i]) * k as f64 / PARTS as f64).min(times[i + 1]);
        let (mut x, scratch) = (x.to_vec(), &mut Block::new());
        let mut points = vec![(x.clone(), (self.truth)(times[i], &x)?)];
        let mut xi = block::zeros(equation.model.noise_modes());
        for k in 0..PARTS {
            let normals = noise.normals(self.fine[i].normals());
            add_all(&mut xi, (PARTS as f64).sqrt().recip(), &normals);
            self.fine[i].advance(time(k), &mut x, &normals, scratch)?;
            check_state(&x, time(k + 1))?;
            points.push((x.clone(), (self.truth)(time(k + 1), &x)?));
        }
        Ok(Excursion { points, xi })
    }
}

fn check_state(x: &[Lanes], time: f64) -> Result<()> {
    if is_finite(x) { Ok(()) } else { Err(Error::NotFinite { part: "drift or diffusion", time }) }
}
