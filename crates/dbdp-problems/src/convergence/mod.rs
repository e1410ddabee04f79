//! How far the value of a problem file is from that of the infinite-dimensional equation.
//!
//! The values at doubling numbers of modes give a limit, but cannot show what lies beyond the last of
//! them. The formulas can, so the file is also read at many more modes, where only plain paths are drawn.

mod limit;
mod paths;
mod tail;

use dbdp::stochastic::Generator;
use dbdp::{Basis, Component, Spde};
pub use limit::{Level, Limit, doubled_modes};
pub use tail::Cause;

use self::tail::Tail;
use crate::{Error, Problem, Source};

/// The most modes that are solved without being asked for. A solve at these takes seconds.
const MOST_SOLVED: usize = 1025;

/// The most modes at which plain paths are drawn. Their adjoint keeps a block for each time.
const MOST_READ: usize = 1 << 16;

/// Plain paths leave out the control, and so tell the size of a change only to within about this factor.
const LATITUDE: f64 = 2.0;

/// The values of a problem file at doubling numbers of modes, and where they tend.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convergence {
    /// Each level that was solved, from the coarsest.
    pub levels: Vec<Level>,
    /// The level with the file's own modes.
    pub own: Level,
    /// The most modes at which the file was solved or read.
    pub reach: usize,
    /// The value of the infinite-dimensional equation, or why there seems to be none.
    pub limit: Result<Limit, NoLimit>,
}

/// Why the values seem to have no limit.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NoLimit {
    /// The formulas put as much in each doubling of the modes as in the one before.
    #[error(
        "the value is not converging: the doubling to {modes} modes changes it by about {change:.1e}, \
         and the changes are not shrinking. {}", cause.remedy()
    )]
    Tail {
        /// The most modes that were read.
        modes: usize,
        /// What the last doubling does to the cost of plain paths.
        change: f64,
        /// The part of the problem that most of it comes from.
        cause: Cause,
    },
    /// The changes between the solved levels do not shrink, and the formulas do not show why.
    #[error(
        "the value is not converging: doubling the modes changes it about as much each time, up to {modes}; \
         try more doublings or a tighter tolerance"
    )]
    Levels {
        /// The most modes that were solved.
        modes: usize,
    },
}

impl Cause {
    fn remedy(self) -> &'static str {
        match self {
            Self::Noise => {
                "The noise is too rough for these costs; let `noise` or `diffusion` fall faster in k"
            }
            Self::Jumps => "The jumps are too rough for these costs; give them a smoother `size`",
            Self::Start => "The start is too rough for these costs; give a smoother `state` or `velocity`",
            Self::Drift => "The drift is too rough for these costs; give a smoother `drift`",
            Self::Costs => {
                "The costs grow with the modes; let the weights and targets in `terminal`, `driver` and `obstacle` fall faster in k"
            }
        }
    }
}

impl Convergence {
    /// Solves at a quarter and a half of the file's modes, at its own, and at `doublings` doublings of
    /// them. It goes further while the levels and the formulas disagree on what lies beyond the last level.
    ///
    /// `overrides` are those of [`Problem::parse`], and `solve` gives the value of one level.
    pub fn of<E: From<Error>>(
        source: &Source,
        overrides: &[String],
        doublings: u16,
        mut solve: impl FnMut(&Problem) -> Result<Level, E>,
    ) -> Result<Self, E> {
        let stated = Problem::parse(source, overrides)?;
        let spde = &stated.equation.spde;
        let modes = |power| doubled(spde, power).1;
        let read = |power, more: &[String]| {
            Problem::parse(source, &[overrides, more, &doubled(spde, power).0].concat())
        };
        let fewest = spde.basis.shape().into_iter().min().unwrap_or(1);
        // A file may have no meaning on fewer modes than its own, as when it names xk[8].
        let coarser = [-1, -2].into_iter().take_while(|power| fewest >> -power >= 2);
        let mut problems: Vec<_> = coarser.map_while(|power| read(power, &[]).ok()).collect();
        problems.reverse();
        let own = problems.len();
        let mut power = i32::from(doublings).max(2 - own as i32);
        (0..=power).try_for_each(|power| read(power, &[]).map(|problem| problems.push(problem)))?;
        let mut levels = problems.iter().map(&mut solve).collect::<Result<Vec<_>, E>>()?;

        let beside = beside_the_value(&stated);
        let far = (power - 2..)
            .take_while(|&power| modes(power) <= MOST_READ)
            .map_while(|power| Some(read(power, &beside).ok()?.equation));
        let tail = Tail::of(far, modes(power));
        let limit = loop {
            let limit = limit_of(&levels, &tail);
            let Ok(seen) = limit else { break limit };
            let is_open = needs_more(&seen, &tail, stated.solver.tolerance)
                && modes(power + 1) <= MOST_SOLVED.min(tail.reach());
            let finer = is_open.then(|| read(power + 1, &[]).ok()).flatten();
            // A level that was not asked for must not cost the answer if it fails.
            match finer.and_then(|problem| solve(&problem).ok()) {
                Some(level) => levels.push(level),
                None => break Ok(widened(seen, &tail)),
            }
            power += 1;
        };
        Ok(Self { own: levels[own], reach: tail.reach().max(modes(power)), levels, limit })
    }

    /// How far the value at the file's own modes may be from the limit.
    pub fn error(&self) -> Option<f64> {
        self.limit.ok().map(|limit| limit.distance(&self.own))
    }
}

/// The overrides that double the modes of every axis `power` times, and the modes that there are then.
/// Vectors and numbers beside a system's fields keep their size.
fn doubled(spde: &Spde, power: i32) -> (Vec<String>, usize) {
    let shape =
        |basis: &Basis| Vec::from_iter(basis.shape().into_iter().map(|modes| doubled_modes(modes, power)));
    let (mut overrides, mut modes) = (vec![format!("space.modes={:?}", shape(&spde.basis))], 0);
    for (Component { name, basis, is_scalar }, rows) in spde.noise_layout().iter() {
        let grows = !is_scalar && (!basis.is_euclidean() || *basis == spde.basis);
        let own = if grows { shape(basis) } else { vec![rows.len()] };
        modes = own.iter().fold(1, |all: usize, &along| all.saturating_mul(along)).saturating_add(modes);
        if !is_scalar && !spde.components.is_empty() {
            overrides.push(format!("components.\"{name}\".modes={own:?}"));
        }
    }
    (overrides, modes)
}

/// Overrides of what is dear to read at many modes and cannot change the value, which is u at the
/// mean of the start.
fn beside_the_value(problem: &Problem) -> Vec<String> {
    let (spde, mut overrides) = (&problem.equation.spde, vec!["equation.exact=0".into()]);
    for ((Component { name, .. }, _), generator) in spde.noise_layout().iter().zip(spde.generators()) {
        let table =
            if spde.components.is_empty() { "start".into() } else { format!("components.\"{name}\"") };
        overrides.push(format!("{table}.spread=0"));
        overrides.extend(
            matches!(generator, Generator::Wave { .. }).then(|| format!("{table}.velocity_spread=0")),
        );
    }
    overrides
}

/// The limit as the solved levels show it, unless the formulas show that there is none.
fn limit_of(levels: &[Level], tail: &Tail) -> Result<Limit, NoLimit> {
    if let Some(change) = tail.unending() {
        return Err(NoLimit::Tail { modes: change.modes, change: change.size, cause: tail.cause(change) });
    }
    let levels @ [_, second, last] = levels.last_chunk().expect("at least three levels are solved");
    // A change that the formulas account for says nothing of those to come, however large it is.
    let expected = tail.change(last.modes).filter(|_| tail.reach() > last.modes);
    let is_expected = expected
        .is_some_and(|change| (last.value - second.value).abs() <= LATITUDE * (change.size + change.error));
    Limit::of(levels).or(is_expected.then(|| Limit::at(last))).ok_or(NoLimit::Levels { modes: last.modes })
}

/// Whether the levels and the formulas disagree on what the later modes hold, by more than the
/// `tolerance`, and a few more levels would settle it.
fn needs_more(seen: &Limit, tail: &Tail, tolerance: f64) -> bool {
    let exceeds = |size: f64, other: f64| size > LATITUDE * other.max(tolerance * seen.value.abs());
    let (finest, unseen) = (seen.finest, tail.beyond(seen.finest.modes));
    let is_too_small = exceeds(unseen, seen.error) && unseen > LATITUDE * tail.beyond(MOST_SOLVED);
    let is_too_large = exceeds((seen.value - finest.value).abs(), unseen);
    is_too_small || is_too_large
}

/// The limit with room for what the formulas put in the later modes. Only plain paths vouch for the
/// part that the levels do not show, so that part gets their [`LATITUDE`].
fn widened(seen: Limit, tail: &Tail) -> Limit {
    let unshown = seen.finest.error + tail.beyond(seen.finest.modes) - seen.error;
    Limit { error: seen.error + LATITUDE * unshown.max(0.0), ..seen }
}
