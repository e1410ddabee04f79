//! L-BFGS from many starts at once, with one path in each lane of a block.

use deeponet::lbfgs::Memory;
use hilbert::LANES;

use super::course::{Course, Finish, Path};

/// The most evaluations of a descent.
const EVALUATIONS: usize = 60;

/// A descent ends after this many steps in a row that gain too little.
const PATIENCE: usize = 4;

/// What a step is cut to after it fails.
const RETREAT: f64 = 0.25;

/// A cost, with its derivatives in what the finish reads and in the squared length of the path.
pub(super) struct Cost {
    pub value: f64,
    pub by_reading: f64,
    pub by_effort: f64,
}

/// What a search minimises over paths.
pub(super) trait Objective: Sync {
    /// The cost of path number `lane`, from what the finish reads and its squared length.
    fn cost(&self, lane: usize, reading: f64, effort: f64) -> Cost;

    /// The length of the first step from a path, and the most that any step may have.
    fn stride(&self, scout: &Scout) -> [f64; 2];

    /// The least fall in cost that is worth another step, or nothing if the search is over.
    fn worthwhile(&self, scout: &Scout) -> Option<f64>;
}

pub(super) struct Scout {
    pub aim: usize,
    pub path: Path,
    pub reading: f64,
    /// It is infinite where anything is NaN.
    pub cost: f64,
    pub gradient: Path,
}

/// Scouts at these aims and paths, which are those of the `lanes` in turn.
pub(super) fn evaluate(
    (course, finish): (&Course, &Finish),
    objective: &impl Objective,
    starts: Vec<(usize, (usize, Path))>,
    with_gradient: bool,
) -> Vec<Scout> {
    let paths: Vec<_> = starts.iter().map(|(_, (aim, path))| (*aim, path)).collect();
    let results: Vec<_> =
        paths.chunks(LANES).flat_map(|paths| course.run(finish, paths, with_gradient)).collect();
    let scout = |((lane, (aim, path)), (reading, mut gradient)): ((usize, (usize, Path)), (f64, Path))| {
        let Cost { value, by_reading, by_effort } = objective.cost(lane, reading, path.norm_squared());
        if with_gradient {
            gradient.axpy(2.0 * by_effort, &path, by_reading);
        }
        let cost = if (value + gradient.norm_squared()).is_finite() { value } else { f64::INFINITY };
        Scout { aim, path, reading, cost, gradient }
    };
    starts.into_iter().zip(results).map(scout).collect()
}

/// One scout's state between steps.
#[derive(Default)]
struct Progress {
    memory: Memory,
    /// The inverse curvature along the last step.
    scale: Option<f64>,
    failures: i32,
    idle: usize,
}

/// Takes each start downhill.
pub(super) fn descend(
    on: (&Course, &Finish),
    objective: &impl Objective,
    starts: Vec<(usize, Path)>,
) -> Vec<Scout> {
    let mut scouts = evaluate(on, objective, starts.into_iter().enumerate().collect(), true);
    let mut progress: Vec<_> = scouts.iter().map(|_| Progress::default()).collect();
    for _ in 0..EVALUATIONS {
        let trial = |(lane, (scout, progress)): (usize, (&Scout, &Progress))| {
            let ([first, most], slope) = (objective.stride(scout), scout.gradient.norm());
            objective
                .worthwhile(scout)
                .filter(|_| scout.cost.is_finite() && slope > 0.0 && progress.idle < 2 * PATIENCE)?;
            let scale = progress.scale.unwrap_or(first / slope);
            let step = progress.memory.direction(&scout.gradient, |v| scale * v).cap_magnitude(most);
            Some((lane, (scout.aim, &scout.path + RETREAT.powi(progress.failures) * step)))
        };
        let trials: Vec<_> = scouts.iter().zip(&progress).enumerate().filter_map(trial).collect();
        let lanes: Vec<_> = trials.iter().map(|(lane, _)| *lane).collect();
        if lanes.is_empty() {
            break;
        }
        for (lane, trial) in lanes.into_iter().zip(evaluate(on, objective, trials, true)) {
            let (scout, progress) = (&mut scouts[lane], &mut progress[lane]);
            if trial.cost >= scout.cost {
                (progress.failures, progress.idle) = (progress.failures + 1, progress.idle + 1);
                continue;
            }
            let (step, change) = (&trial.path - &scout.path, &trial.gradient - &scout.gradient);
            let is_idle = objective.worthwhile(scout).is_none_or(|least| scout.cost - trial.cost < least);
            // A step that fails is cut and tried again, so it counts for less than one that gains little.
            (progress.failures, progress.idle) = (0, if is_idle { progress.idle + PATIENCE } else { 0 });
            progress.scale = Some(step.dot(&change) / change.norm_squared()).filter(|scale| *scale > 0.0);
            progress.memory.push(step, change);
            *scout = trial;
        }
    }
    scouts
}
