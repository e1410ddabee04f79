//! Paths of X^π on the time grid, beside a much finer X on the same noise.

use hilbert::{Block, block};
use stochastic::{Scheme, Stepper, Stream};

use super::approximators::{Approximators, Graphs, Pair, Snapshot};
use super::auxiliary::Auxiliary;
use super::lanes::{Lanes, add, add_all, product_of_gaps, squared_gap};
use crate::Result;

/// X takes this many second-order steps to each of X^π.
const PARTS: usize = 8;

/// One block of paths. For each, it sums the numbers whose means are the terms of Theorem 6.1.
pub(super) struct Paths {
    pub x: Block<f64>,
    pub x_pi: Block<f64>,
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

impl Paths {
    pub fn new(x: Block<f64>) -> Self {
        let [z, terminal, e_x, e_y, e_z, epsilon_v, epsilon_z] = [Lanes::ZERO; 7];
        Self { x_pi: x.clone(), x, y: Vec::new(), z, terminal, e_x, e_y, e_z, epsilon_v, epsilon_z }
    }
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
        let simpson = |k: usize| if k.is_multiple_of(PARTS) { 1 } else { 2 + 2 * (k % 2) };
        (0..).map(move |k| simpson(k) as f64 / (3 * PARTS) as f64).zip(&self.points)
    }

    fn mean_z(&self) -> Block<f64> {
        let mut mean = block::zeros(self.xi.len());
        self.weighted().for_each(|(weight, (_, pair))| add_all(&mut mean, weight, &pair.z));
        mean
    }
}

/// All that one time step needs, compiled.
pub(super) struct Step {
    t: f64,
    h: f64,
    auxiliary: Auxiliary,
    fine: Stepper,
    /// x ↦ (Y, Z) at each of the fine times.
    truth: Vec<Snapshot>,
}

impl Step {
    pub fn new(approximators: &Approximators, truth: &Graphs, i: usize) -> Result<Self> {
        let (t, h) = approximators.span(i);
        let times = (0..PARTS).map(|k| t + h * k as f64 / PARTS as f64).chain([approximators.times[i + 1]]);
        Ok(Self {
            t,
            h,
            auxiliary: Auxiliary::new(approximators, i)?,
            fine: Stepper::new(&approximators.equation.model, Scheme::SecondOrder, h / PARTS as f64)?,
            truth: times.map(|time| Snapshot::new(truth, time)).collect::<Result<_>>()?,
        })
    }

    /// Moves the paths on, and adds this step to their sums.
    pub fn advance(&self, paths: &mut Paths, inner: usize, stream: &mut Stream) -> Result<()> {
        let (Self { t, h, auxiliary, .. }, scratch) = (self, &mut Block::new());
        let (mut path, twin) =
            (self.excursion(&paths.x, stream, scratch)?, self.excursion(&paths.x, stream, scratch)?);
        let (start, own) = (&path.points[0].1, auxiliary.own.at(&paths.x_pi, scratch)?);
        paths.y.push(squared_gap(&start.u, &own.u));
        for (weight, (x, now)) in path.weighted() {
            add(&mut paths.z, h * weight, &squared_gap(&now.z, &own.z));
            add(&mut paths.e_x, h * weight, &squared_gap(x, &paths.x_pi));
            add(&mut paths.e_y, h * weight, &squared_gap(&now.u, &start.u));
            add(&mut paths.e_z, h * weight, &squared_gap(&now.z, &start.z));
        }

        // The product of two independent estimates has no bias from their noise, as a square would.
        // In the mean, ∫‖Z − Z̄‖² = ∫‖Z − Z_i‖² − h‖Z̄ − Z_i‖².
        add(&mut paths.e_z, -h, &product_of_gaps([&path.mean_z(), &start.z], [&twin.mean_z(), &start.z]));
        path.xi.extend(stream.normals(auxiliary.stepper.normals() - path.xi.len()));
        let mut estimate = || auxiliary.at(&paths.x_pi, &own.z, inner.div_ceil(4), stream);
        let (first, second) = (estimate()?, estimate()?);
        add(&mut paths.epsilon_v, 1.0, &product_of_gaps([&first.u, &own.u], [&second.u, &own.u]));
        add(&mut paths.epsilon_z, 1.0, &product_of_gaps([&first.z, &own.z], [&second.z, &own.z]));

        paths.x = path.points.swap_remove(PARTS).0;
        Ok(auxiliary.stepper.advance(*t, &mut paths.x_pi, &path.xi, scratch)?)
    }

    fn excursion(&self, x: &[Lanes], stream: &mut Stream, scratch: &mut Block<f64>) -> Result<Excursion> {
        let (mut x, first) = (x.to_vec(), self.truth[0].at(x, scratch)?);
        let mut xi = block::zeros(first.z.len());
        let mut points = vec![(x.clone(), first)];
        for (k, truth) in self.truth[1..].iter().enumerate() {
            let normals = stream.normals(self.fine.normals());
            add_all(&mut xi, (PARTS as f64).sqrt().recip(), &normals);
            self.fine.advance(self.t + self.h * k as f64 / PARTS as f64, &mut x, &normals, scratch)?;
            points.push((x.clone(), truth.at(&x, scratch)?));
        }
        Ok(Excursion { points, xi })
    }
}
