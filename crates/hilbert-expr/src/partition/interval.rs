//! Interval arithmetic: bounds on a function and its slope over a whole piece, to rounding.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, PI, TAU};
use std::ops::{Add, Mul, Neg, Sub};

use crate::{Binary, Unary};

/// The numbers from `low` to `high`. An end is NaN where the function has no value or is not known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self { low: value, high: value }
    }
}

impl Interval {
    const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn middle(self) -> f64 {
        self.low + self.width() / 2.0
    }

    pub fn halves(self) -> [Self; 2] {
        [Self { high: self.middle(), ..self }, Self { low: self.middle(), ..self }]
    }

    /// Whether it holds numbers on both sides of a step: below 0, and from 0 up.
    pub fn straddles_zero(self) -> bool {
        self.low < 0.0 && self.high >= 0.0
    }

    pub fn abs(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low) }
    }

    fn is_nan(self) -> bool {
        self.low.is_nan() || self.high.is_nan()
    }

    fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The image under a function that never falls.
    fn rising(self, f: Unary) -> Self {
        Self { low: f.of(self.low), high: f.of(self.high) }
    }

    fn square(self) -> Self {
        self.abs() * self.abs()
    }

    fn reciprocal(self) -> Self {
        match (self.low >= 0.0, self.high <= 0.0) {
            (true, _) => Self { low: 1.0 / self.high.abs(), high: 1.0 / self.low.abs() },
            (_, true) => -(-self).reciprocal(),
            _ => Self::ALL,
        }
    }

    /// The image under the sine or the cosine, whichever `f` is.
    fn wave(self, f: Unary) -> Self {
        let crest = if f == Unary::Sin { FRAC_PI_2 } else { 0.0 };
        let passes = |phase: f64| ((self.low - phase) / TAU).ceil() <= (self.high - phase) / TAU;
        let ends = Self::from(f.of(self.low)).hull(f.of(self.high).into());
        Self {
            low: if passes(crest + PI) { -1.0 } else { ends.low },
            high: if passes(crest) { 1.0 } else { ends.high },
        }
    }
}

impl Neg for Interval {
    type Output = Self;
    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Add for Interval {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl Sub for Interval {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        // An infinite end is a limit, so 0 times it is 0.
        let times = |a: f64, b: f64| Self::from(if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
        let scaled = |a: f64| times(a, other.low).hull(times(a, other.high));
        scaled(self.low).hull(scaled(self.high))
    }
}

/// Bounds on a function over a piece. The slope leaves out the jumps of steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Enclosure {
    pub value: Interval,
    pub slope: Interval,
}

impl From<f64> for Enclosure {
    fn from(value: f64) -> Self {
        Self { value: value.into(), slope: 0.0.into() }
    }
}

impl Enclosure {
    pub fn unary(self, f: Unary) -> Self {
        let (a, one) = (self.value, Interval::from(1.0));
        let chained = |value, derivative: Interval| Self { value, slope: derivative * self.slope };
        match f {
            _ if a.is_nan() => f64::NAN.into(),
            Unary::Log | Unary::Sqrt if a.straddles_zero() => {
                Self { value: Interval { low: 0.0, ..a }.rising(f), slope: Interval::ALL }
            }
            Unary::Inverse if a.low < 0.0 && a.high > 0.0 => chained(Interval::ALL, Interval::ALL),
            Unary::Inverse => chained(a.reciprocal(), -a.reciprocal().square()),
            Unary::Sin => chained(a.wave(f), a.wave(Unary::Cos)),
            Unary::Cos => chained(a.wave(f), -a.wave(Unary::Sin)),
            Unary::Exp => chained(a.rising(f), a.rising(f)),
            Unary::Log => chained(a.rising(f), a.reciprocal()),
            Unary::Sqrt => chained(a.rising(f), (a.rising(f) + a.rising(f)).reciprocal()),
            Unary::Tanh => chained(a.rising(f), one - a.rising(f).square()),
            Unary::Erf => chained(a.rising(f), (-a.square()).rising(Unary::Exp) * FRAC_2_SQRT_PI.into()),
            Unary::NormalCdf => {
                chained(a.rising(f), (a.square() * (-0.5).into()).rising(Unary::Exp) * TAU.powf(-0.5).into())
            }
            Unary::Atan => chained(a.rising(f), (one + a.square()).reciprocal()),
            Unary::Abs => chained(a.abs(), a.rising(Unary::Step) - (-a).rising(Unary::Step)),
            Unary::Step => chained(a.rising(f), 0.0.into()),
            Unary::Softplus => chained(a.rising(f), a.rising(Unary::Sigmoid)),
            Unary::Sigmoid => chained(a.rising(f), a.rising(f) * (one - a.rising(f))),
        }
    }

    pub fn binary(self, f: Binary, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        match f {
            _ if a.is_nan() || b.is_nan() => f64::NAN.into(),
            Binary::Add => Self { value: a + b, slope: self.slope + other.slope },
            Binary::Sub => Self { value: a - b, slope: self.slope - other.slope },
            Binary::Mul => Self { value: a * b, slope: self.slope * b + a * other.slope },
            Binary::Div => self.binary(Binary::Mul, other.unary(Unary::Inverse)),
            Binary::Pow => self.unary(Unary::Log).binary(Binary::Mul, other).unary(Unary::Exp),
            Binary::Max | Binary::Min if a.low >= b.high || b.low >= a.high => {
                if (a.low >= b.high) == (f == Binary::Max) { self } else { other }
            }
            Binary::Max | Binary::Min => Self {
                value: Interval { low: f.of(a.low, b.low), high: f.of(a.high, b.high) },
                slope: self.slope.hull(other.slope),
            },
        }
    }

    /// Tighter than a product, which cannot know that its factors are one number.
    pub fn square(self) -> Self {
        if self.value.is_nan() {
            return self;
        }
        Self { value: self.value.square(), slope: (self.value + self.value) * self.slope }
    }
}
