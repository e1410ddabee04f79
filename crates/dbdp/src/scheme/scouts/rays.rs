//! Directions in which to look: towards each place where a formula stops being flat, and at random.

use hilbert::{LANES, block};
use hilbert_expr::{Expr, Function, Threshold};
use stochastic::Stream;

use super::course::{Course, Finish, Path};
use super::descent::{Cost, Objective, Scout, descend, evaluate};
use crate::problem::{Context, Survey, or_one, root_mean_square};

/// A path shorter than this many standard deviations is one that plain paths take often enough.
/// A quadratic payoff has its route at √2.
pub(super) const RARE: f64 = 1.5;

/// The length of a ray that has no target. The search along it goes several times as far.
const USUAL_LENGTH: f64 = 4.0;

/// The most thresholds that are sought, from two sides each.
const MOST_TARGETS: usize = 2 * LANES;

/// The random rays.
const RANDOM_RAYS: usize = 16;

/// The price of the logarithm of a path's effort, beside its squared miss. Paths then end within a
/// few percent of their target, by about the shortest way.
const THRIFT: f64 = 0.02;

/// The distances to where all the thresholds of one part of the equation are above 0, below it, or
/// crossed. A product of steps is flat until all of them are met.
fn corners(context: &Context, survey: &Survey, x: &Expr, part: usize) -> Vec<Expr> {
    let arguments = |t: &Expr, x: &Expr| -> Vec<Expr> {
        let thresholds = context.equation.parts(t, x, 1.0).swap_remove(part).1.thresholds(x).into_iter();
        thresholds
            .filter(|own| own.is_one_sided && own.argument.width() == 1)
            .map(|own| own.argument)
            .collect()
    };
    let own = arguments(&survey.time().into(), x);
    if own.len() < 2 {
        return Vec::new();
    }
    let typical = survey.values::<f64>(|t, x| Expr::concat(&arguments(t, x)));
    let scales: Vec<_> = typical.iter().map(|row| or_one(root_mean_square(&[*row]))).collect();
    let crossed: Vec<_> = typical.iter().map(|row| -row.total().signum()).collect();
    let scaled = Expr::concat(&own) / Expr::constant(&scales);
    let distance = |sides: Expr| (THRIFT.sqrt() - sides * &scaled).max(0.0).square().sum().sqrt();
    [1.0.into(), (-1.0).into(), Expr::constant(&crossed)].map(distance).into()
}

/// The numbers whose zeros are sought: the corners, and each threshold or the norm of a vector of them
/// and some of its entries.
fn targets(context: &Context, survey: &Survey, x: &Expr) -> Vec<Expr> {
    let parts = context.equation.parts(&survey.time().into(), x, 1.0);
    let thresholds: Vec<_> = parts.iter().flat_map(|(_, graph)| graph.thresholds(x)).collect();
    let whole = |Threshold { argument, .. }: &Threshold| match argument.width() {
        1 => argument.clone(),
        _ => argument.dot(argument).sqrt(),
    };
    let entries =
        thresholds.iter().filter(|own| own.is_one_sided && own.argument.width() > 1).flat_map(|own| {
            // The entries of a state are apart, but neighbouring values of a field move together.
            let (width, most) = (own.argument.width(), context.dimension().min(MOST_TARGETS));
            (0..width).step_by(width.div_ceil(most)).map(|k| own.argument.select([k]))
        });
    let corners = (0..parts.len()).flat_map(|k| corners(context, survey, x, k));
    corners.chain(thresholds.iter().map(whole)).chain(entries).take(MOST_TARGETS).collect()
}

/// Brings each lane's target to 0, from the size that it starts with.
struct Seek(Vec<f64>);

impl Objective for Seek {
    fn cost(&self, lane: usize, reading: f64, effort: f64) -> Cost {
        let size = self.0.get(lane).copied().unwrap_or(1.0);
        Cost {
            value: (reading / size).powi(2) + THRIFT * effort.ln_1p(),
            by_reading: 2.0 * reading / (size * size),
            by_effort: THRIFT / (1.0 + effort),
        }
    }

    fn stride(&self, scout: &Scout) -> [f64; 2] {
        // Newton's step for the zero of a linear target.
        [2.0 * scout.cost / scout.gradient.norm(), f64::INFINITY]
    }

    fn worthwhile(&self, _: &Scout) -> Option<f64> {
        Some(THRIFT / 4.0)
    }
}

/// A direction, and whether its end is at a threshold.
#[derive(Clone)]
pub(super) struct Ray {
    pub path: Path,
    pub is_aimed: bool,
}

impl Ray {
    /// The two rays along a direction, unless it is zero or not finite.
    pub fn pair(direction: &Path) -> impl Iterator<Item = Self> + use<> {
        let path = USUAL_LENGTH * direction.normalize();
        [-&path, path]
            .into_iter()
            .filter(|path| path.norm().is_finite())
            .map(|path| Self { path, is_aimed: false })
    }
}

/// Steady pushes in random directions, mostly in the strong modes of the noise, in opposite pairs.
fn random_paths(context: &Context, course: &Course, count: usize) -> Vec<Path> {
    let (m, noise) = (context.noise_modes(), context.problem().spde.noise.as_ref());
    let path = |j: usize| {
        let mut vector = block::lane(&Stream::new(0, 1, 0, j / 2 / LANES).normals::<f64>(m), j / 2 % LANES);
        let deviations = noise.iter().flat_map(|noise| noise.eigenvalues()).map(|variance| variance.sqrt());
        vector.iter_mut().zip(deviations).for_each(|(value, deviation)| *value *= deviation);
        course.steady(&vector) * if j.is_multiple_of(2) { 1.0 } else { -1.0 }
    };
    (0..count).map(path).collect()
}

/// Rays for a course whose pushes are noise.
pub(super) fn rays(context: &Context, survey: &Survey, course: &Course) -> Vec<Ray> {
    // Pairs of random rays grow fourfold in turn, since a strong control goes far beyond the noise.
    let random = random_paths(context, course, RANDOM_RAYS).into_iter().enumerate();
    let length = |j: usize| USUAL_LENGTH * [1.0, 1.0, 4.0, 16.0][j / 2 % 4];
    let mut rays: Vec<_> = random.map(|(j, path)| Ray { path: length(j) * path, is_aimed: false }).collect();

    let x = Expr::input(context.dimension());
    let targets = targets(context, survey, &x);
    if targets.is_empty() {
        return rays;
    }
    let (count, targets) = (targets.len(), Function { inputs: [x], outputs: [Expr::concat(&targets)] });
    let finish = Finish::new(context, |[x, ..]| Expr::concat(&targets.call([x])));
    let starts =
        random_paths(context, course, 2 * count).into_iter().enumerate().map(|(j, path)| (j, (j / 2, path)));
    let (mut far, mut sizes) = (Vec::new(), Vec::new());
    for scout in evaluate((course, &finish), &Seek(Vec::new()), starts.collect(), true) {
        let slope = (&scout.gradient - THRIFT * &scout.path) / (2.0 * scout.reading);
        // Newton's step, and twice that, which reaches a double zero.
        let newton = scout.reading / slope.norm_squared() * &slope;
        let along = &slope * (slope.dot(&scout.path) / slope.norm_squared());
        if (&along - &newton).norm().max((&along - 2.0 * &newton).norm()) < RARE {
            // Plain paths cross this threshold, but what lies well beyond it may still be rare.
            rays.extend(Ray::pair(&slope));
        } else if scout.cost.is_finite() {
            sizes.push(scout.reading.abs());
            far.push((scout.aim, scout.path));
        }
    }
    let reached = descend((course, &finish), &Seek(sizes), far);
    rays.extend(reached.into_iter().map(|scout| Ray { path: scout.path, is_aimed: true }));
    rays
}
