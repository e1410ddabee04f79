//! Scouts: a search over paths of the noise for the routes that matter but that plain paths miss.
//!
//! A rare event is a path that maximises the logarithm of the payoff's size, less half its squared
//! length. A well is a control that minimises effort plus cost. Both are sought along
//! rays, and then by descent from the farthest dip on each.

mod course;
mod descent;
mod rays;

use hilbert::LANES;
use hilbert::kernel::flat;
use hilbert::nalgebra::DVectorView;
use hilbert_expr::Expr;

use self::course::{Course, Finish, Means, Path};
use self::descent::{Cost, Objective, Scout, descend, evaluate};
use self::rays::{RARE, Ray, rays};
use super::routes::{DISTANT, Route};
use crate::error::Result;
use crate::problem::{Context, Survey, Unknowns, or_one, root_mean_square};

/// The multiples of a ray at which the cost is read. They are close together at its end, where a threshold may be.
const MULTIPLES: [f64; 11] = [0.2, 0.45, 0.7, 0.9, 1.0, 1.05, 1.2, 1.5, 2.0, 3.0, 4.5];

/// A step of a descent is at most this share of the path, so that it stays in its own basin.
const STRIDE: f64 = 0.25;

/// A fall in cost below this share of a path's effort ends its descent.
const SETTLED: f64 = 2e-3;

/// What changes the value by less than this share of the accuracy is left out.
const NEGLIGIBLE: f64 = 1e-2;

/// A payoff this many times the usual one would take all of a network's accuracy.
const LEARNABLE: f64 = 100.0;

/// The most wells. Each takes its share of the training paths, and a check of its own.
const MOST_WELLS: usize = 4;

#[derive(Default)]
pub(super) struct Found {
    pub rare: Vec<Route>,
    pub wells: Vec<Route>,
    pub sign_of_cost: f64,
    pub peak: f64,
}

/// Costs are in the units of ½ ‖path‖², so each is about minus the logarithm of a weight.
enum Quest {
    /// With the payoff of the path without noise.
    Rare(f64),
    /// With the curvature of ψ in z.
    Well(f64),
}

impl Objective for Quest {
    fn cost(&self, _: usize, payoff: f64, effort: f64) -> Cost {
        match *self {
            Self::Rare(usual) => {
                let change = payoff - usual;
                Cost { value: effort / 2.0 - change.abs().ln(), by_reading: -1.0 / change, by_effort: 0.5 }
            }
            Self::Well(curvature) => {
                Cost { value: -curvature * payoff, by_reading: -curvature, by_effort: 0.0 }
            }
        }
    }

    fn stride(&self, scout: &Scout) -> [f64; 2] {
        [scout.gradient.norm(), STRIDE * scout.path.norm()]
    }

    fn worthwhile(&self, scout: &Scout) -> Option<f64> {
        (scout.path.norm() >= RARE).then(|| SETTLED * scout.path.norm_squared())
    }
}

/// The scouts that are not close to a cheaper one, from the cheapest.
fn distinct(mut scouts: Vec<Scout>, apart: impl Fn(&Path) -> f64) -> Vec<Scout> {
    scouts.retain(|scout| scout.cost.is_finite());
    scouts.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    scouts.into_iter().fold(Vec::new(), |mut kept: Vec<Scout>, scout| {
        if kept.iter().all(|other| other.path.metric_distance(&scout.path) > apart(&scout.path)) {
            kept.push(scout);
        }
        kept
    })
}

/// The rare local minima of the cost, and the lowest cost that was met anywhere.
fn explore(on: (&Course, &Finish), quest: &Quest, rays: &[Ray]) -> (Vec<Scout>, f64) {
    // The paths of a large state are too long to hold for all rays at once.
    let mut points = rays.chunks(LANES / MULTIPLES.len()).flat_map(|rays| {
        let points = rays.iter().flat_map(|ray| MULTIPLES.map(|multiple| (0, (0, multiple * &ray.path))));
        evaluate(on, quest, points.collect(), false)
    });
    let (mut starts, mut lowest) = (Vec::new(), f64::INFINITY);
    for ray in rays {
        let mut along: Vec<_> = points.by_ref().take(MULTIPLES.len()).collect();
        lowest = along.iter().map(|scout| scout.cost).fold(lowest, f64::min);
        let dip = (1..along.len()).rfind(|&j| along[j].cost < along[j - 1].cost);
        let end = MULTIPLES.iter().position(|&multiple| ray.is_aimed && multiple == 1.0);
        starts.extend(dip.or(end).map(|j| along.swap_remove(j)).filter(|scout| scout.path.norm() >= RARE));
    }
    let starts = distinct(starts, |path| STRIDE * path.norm()).into_iter().map(|scout| (0, scout.path));
    let mut scouts = descend(on, quest, starts.take(2 * LANES).collect());
    lowest = scouts.iter().map(|scout| scout.cost).fold(lowest, f64::min);
    scouts.retain(|scout| scout.path.norm() >= RARE);
    (scouts, lowest)
}

/// If the equation bends point by point: the most deviations by which the argument of any of its curves lies from
/// those of plain paths, at all points together. A route grows longer with the domain, but this does not.
fn strangeness(context: &Context, survey: &Survey) -> Option<Finish> {
    let arguments = |t: &Expr, x: &Expr| {
        let curves = context.equation.parts(t, x, 1.0).into_iter().flat_map(|(_, graph)| graph.curves());
        Vec::from_iter(curves.filter(|curve| !curve.is_parabola()).map(|curve| curve.argument))
    };
    let widths = Vec::from_iter(
        arguments(&survey.time().into(), &Expr::input(context.dimension())).iter().map(Expr::width),
    );
    widths.iter().find(|&&width| width > 1)?;
    let typical = survey.values::<f64>(|t, x| Expr::concat(&arguments(t, x)));
    let mut rest = &typical[..];
    Some(Finish::new(context, |[x, ..]| {
        let distance = |argument: Expr| {
            let values = flat(rest.split_off(..argument.width()).expect("each argument has its rows"));
            let values = DVectorView::from(values);
            ((argument - values.mean()).abs() / or_one(values.variance().sqrt())).largest()
        };
        arguments(&survey.time().into(), x)
            .into_iter()
            .map(distance)
            .fold(0.0.into(), |most: Expr, own| most.max(own))
    }))
}

/// The curvature of ψ in each mode of z, by a secant, if there is a control problem to solve. A
/// control that reads y is no function of the path alone.
fn curvatures(context: &Context, survey: &Survey, typical: f64) -> Option<Vec<f64>> {
    let driver = Some(&context.driver).filter(|driver| driver.has_choice() && !driver.control_reads_y())?;
    // A z of the size of u over the horizon.
    let step = or_one(survey.size(&context.equation)) / context.horizon().sqrt();
    let secants = survey.values::<f64>(|t, x| {
        let control = |z: f64| {
            let unknowns = Unknowns {
                y: typical.into(),
                z: Expr::from(z).repeat(context.noise_modes()),
                ..driver.zero()
            };
            driver.slopes(t, x, &unknowns).z
        };
        (control(step) - control(-step)) / (2.0 * step)
    });
    let curvatures: Vec<_> = secants.iter().map(|row| row.total() / LANES as f64).collect();
    let has = |sign: f64| curvatures.iter().any(|curvature| sign * curvature > 0.0);
    (has(1.0) != has(-1.0)).then_some(curvatures)
}

pub(super) fn search(context: &Context, survey: &Survey, accuracy: f64) -> Result<Found> {
    // There is then one well, and no tail that matters.
    if context.is_linear_quadratic {
        return Ok(Found::default());
    }
    let terminal = survey.values::<f64>(|_, x| context.terminal(x));
    let typical = Some(terminal[0].total() / LANES as f64).filter(|mean| mean.is_finite()).unwrap_or(0.0);
    let course = Course::new(context, Means::Noise, typical)?;
    let finish = Finish::new(context, |[x, amount, discount]| amount + discount * context.terminal(x));
    let still = 0.0 * course.steady(&vec![1.0; context.noise_modes()]);
    let (usual, slope) = course.run(&finish, &[(0, &still)], true).remove(0);
    let mut rays = rays(context, survey, &course);
    rays.extend(Ray::pair(&slope));
    // Equal rays are common in few dimensions.
    let is_new =
        |&j: &usize| rays[..j].iter().all(|ray| ray.path.metric_distance(&rays[j].path) > SETTLED * RARE);
    let rays: Vec<_> = (0..rays.len()).filter(is_new).map(|j| rays[j].clone()).collect();

    let curvatures = curvatures(context, survey, typical);
    let leading = curvatures.iter().flatten().copied().find(|&own| own != 0.0).unwrap_or(0.0);
    let rare = || {
        let (scouts, lowest) = explore((&course, &finish), &Quest::Rare(usual), &rays);
        let highest = -(NEGLIGIBLE * accuracy * (usual.abs() + (-lowest).exp())).ln();
        let learnable = LEARNABLE * root_mean_square(&terminal).max(usual.abs());
        // A shift of the noise covers what lies within a standard deviation or two of it.
        let scouts = distinct(scouts, |_| RARE).into_iter().filter(|scout| scout.cost < highest);
        // A control keeps away from what is dear, so that matters only if no plain path shows it.
        let scouts =
            scouts.filter(|scout| leading * (scout.reading - usual) >= 0.0 || scout.path.norm() > 2.0 * RARE);
        let route = |Scout { path, .. }| {
            // Paths along a route stray this far beyond its end.
            let beyond = (1.0 + 2.0 * RARE / path.norm()) * &path;
            course.route(&path, course.run(&finish, &[(0, &beyond)], false)[0].0.abs() < learnable)
        };
        scouts.take(2 * LANES).map(route).collect()
    };
    let wells = || -> Result<_> {
        let Some(curvatures) = &curvatures else { return Ok(Vec::new()) };
        let factors: Vec<_> =
            curvatures.iter().map(|&own| if own == 0.0 { 0.0 } else { 1.0 / own }).collect();
        let course = Course::new(context, Means::Control(&factors), typical)?;
        let (scouts, lowest) = explore((&course, &finish), &Quest::Well(leading), &rays);
        // A well's weight is about exp(−cost). The coarse course may be off by a share of its effort.
        let matters = |scout: &Scout| {
            scout.cost - STRIDE * scout.path.norm_squared() / 2.0 < lowest - (NEGLIGIBLE * accuracy).ln()
        };
        let scouts = distinct(scouts, |path| path.norm() / 2.0).into_iter().filter(matters);
        let strangeness = strangeness(context, survey);
        let route = |Scout { path, .. }| Route {
            is_familiar: strangeness
                .as_ref()
                .is_some_and(|own| course.run(own, &[(0, &path)], false)[0].0 < DISTANT),
            ..course.route(&path, true)
        };
        Ok(scouts.map(route).filter(|route| route.length >= RARE).take(MOST_WELLS).collect())
    };
    let (rare, wells) = rayon::join(rare, wells);
    let still =
        course.run(&Finish::new(context, |[x, ..]| context.terminal(x)), &[(0, &still)], false)[0].0.abs();
    let is_unseen = !context.roughness.is_smooth() && still > LEARNABLE * root_mean_square(&terminal);
    Ok(Found {
        rare,
        peak: if is_unseen { still } else { 0.0 },
        wells: wells?,
        sign_of_cost: -leading.signum(),
    })
}
