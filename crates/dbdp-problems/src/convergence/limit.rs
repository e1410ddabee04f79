//! From values at doubling numbers of modes to the value of the infinite-dimensional equation.

use serde::Serialize;

/// The value of a problem at one number of modes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Level {
    /// The number of modes, on all axes and components together.
    pub modes: usize,
    /// u(0, start).
    pub value: f64,
    /// The solver's bound on its error.
    pub error: f64,
}

/// Where the values tend as the modes grow.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limit {
    /// The extrapolated value.
    pub value: f64,
    /// How far that may be off.
    pub error: f64,
    /// The changes fall as the modes of an axis to the power −order. There is none if the last is lost in the solver's errors.
    pub order: Option<f64>,
    /// The level with the most modes, whose value is within `error` of the limit too.
    #[serde(skip)]
    pub(super) finest: Level,
}

/// A change that a doubling shrinks by less than this cannot be told from one that never ends.
pub(super) const SLOWEST_RATIO: f64 = 0.85;

/// A fast early fall may give way to a slow one, so a bound counts on first order at best.
pub(super) const FASTEST_RATIO: f64 = 0.5;

/// The sum of the changes that follow one of size 1, if each is `ratio` times the one before.
pub(super) fn remainder(ratio: f64) -> f64 {
    ratio / (1.0 - ratio)
}

impl Limit {
    /// The limit of the last three levels, each with twice the modes of the one before.
    /// There is none if their changes do not shrink.
    pub fn of([first, second, last]: &[Level; 3]) -> Option<Self> {
        let (before, change) = (second.value - first.value, last.value - second.value);
        let doubt = second.error + last.error;
        let ratio = (change.abs() > doubt).then(|| change / before);
        if ratio.is_some_and(|ratio| ratio.abs() > SLOWEST_RATIO) {
            return None;
        }
        let slowest = ratio.map_or(0.0, f64::abs).max(FASTEST_RATIO);
        Some(Self {
            value: last.value + change * ratio.map_or(0.0, remainder),
            error: last.error + (change.abs() + doubt) * remainder(slowest),
            order: ratio.map(|ratio| -ratio.abs().log2()),
            finest: *last,
        })
    }

    /// The limit if no later mode changes the value.
    pub(super) fn at(finest: &Level) -> Self {
        Self { value: finest.value, error: finest.error, order: None, finest: *finest }
    }

    /// How far a level's value may be from that of the infinite-dimensional equation.
    pub fn distance(&self, level: &Level) -> f64 {
        (level.value - self.finest.value).abs() + self.error
    }
}

/// About `modes` × 2^`power`. An odd number stays odd, so that Fourier modes stay in pairs.
pub fn doubled_modes(modes: usize, power: i32) -> usize {
    let odd = if modes > 1 { modes % 2 } else { 0 };
    ((modes - odd) as f64 * 2f64.powi(power)) as usize | odd
}

#[test]
fn sums_that_converge_are_bounded_and_those_that_do_not_are_not() {
    let partial_sums = |power: f64, error: f64| {
        [16, 32, 64].map(|modes| Level {
            modes,
            value: (1..=modes).map(|k| (k as f64).powf(-power)).sum(),
            error,
        })
    };
    for (power, zeta) in [(1.5, 2.612_375), (2.0, 1.644_934), (4.0, 1.082_323)] {
        for error in [1e-6, 1e-3] {
            let limit = Limit::of(&partial_sums(power, error)).unwrap();
            assert!((limit.value - zeta).abs() <= limit.error, "{power}: {limit:?}");
        }
    }
    let order = Limit::of(&partial_sums(2.0, 1e-6)).unwrap().order.unwrap();
    assert!((order - 1.0).abs() < 0.05);
    assert!(Limit::of(&partial_sums(1.0, 1e-3)).is_none() && Limit::of(&partial_sums(0.0, 1e-3)).is_none());
    assert_eq!([-2, -1, 0, 1].map(|power| doubled_modes(33, power)), [9, 17, 33, 65]);
}
