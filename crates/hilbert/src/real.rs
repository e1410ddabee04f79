//! The two number types, with elementary functions that vectorise.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::SimdFloatElement;

/// `f32` or `f64`.
///
/// In `f64` the functions are the standard library's. In `f32` they are branch-free polynomials,
/// good to a few units in the last place, so that loops over them vectorise.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The nearest number of this type.
    fn of(value: f64) -> Self;
    /// The same number as an `f64`.
    fn wide(self) -> f64;
    /// eˣ.
    fn exponential(self) -> Self;
    /// The natural logarithm.
    fn logarithm(self) -> Self;
    /// sin x.
    fn sine(self) -> Self;
    /// cos x.
    fn cosine(self) -> Self;
    /// tanh x.
    fn hyperbolic_tangent(self) -> Self;
    /// √x.
    fn root(self) -> Self;
    /// |x|.
    fn magnitude(self) -> Self;
    /// The probability that a standard normal number is below x.
    fn normal_cdf(self) -> Self;
    /// log(1 + eˣ).
    fn softplus(self) -> Self;
    /// 1 / (1 + e⁻ˣ).
    #[inline(always)]
    fn sigmoid(self) -> Self {
        Self::ONE / (Self::ONE + (-self).exponential())
    }
    /// The softplus and its derivative, the sigmoid, for the cost of one.
    #[inline(always)]
    fn softplus_and_sigmoid(self) -> [Self; 2] {
        [self.softplus(), self.sigmoid()]
    }
    /// Whichever of two values has this type.
    #[doc(hidden)]
    fn pick<'a>(single: &'a [f32], double: &'a [f64]) -> &'a [Self];
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    fn of(value: f64) -> Self {
        value
    }
    fn wide(self) -> f64 {
        self
    }
    fn exponential(self) -> Self {
        self.exp()
    }
    fn logarithm(self) -> Self {
        self.ln()
    }
    fn sine(self) -> Self {
        self.sin()
    }
    fn cosine(self) -> Self {
        self.cos()
    }
    fn hyperbolic_tangent(self) -> Self {
        self.tanh()
    }
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
    fn normal_cdf(self) -> Self {
        libm::erfc(-self / std::f64::consts::SQRT_2) / 2.0
    }
    fn softplus(self) -> Self {
        self.softplus_and_sigmoid()[0]
    }
    fn softplus_and_sigmoid(self) -> [Self; 2] {
        let tail = (-self.abs()).exp();
        let sum = 1.0 + tail;
        // `ln_1p` is far slower than `ln`. The last term puts back what the sum rounded away.
        [self.max(0.0) + sum.ln() + (tail - (sum - 1.0)) / sum, if self < 0.0 { tail } else { 1.0 } / sum]
    }
    fn pick<'a>(_: &'a [f32], double: &'a [f64]) -> &'a [Self] {
        double
    }
}

/// Adding this rounds to an integer, which is then in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// A least-squares fit of x² / 2 + log(Φ(−x) / t) in t = 1 / (1 + x / √8), up to x = 14.
const NORMAL_TAIL: [f32; 10] = [
    0.144_930_21,
    -0.680_827_2,
    1.156_733_8,
    -0.696_251_87,
    -0.080_280_43,
    0.001_267_586_5,
    0.034_602_8,
    0.386_640_4,
    0.998_632_8,
    -1.958_595_2,
];

#[inline(always)]
fn horner<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, &c| sum.mul_add(x, c))
}

/// eˣ for x in [−87, 88].
#[inline(always)]
fn exp_in_range(x: f32) -> f32 {
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-0.693_359_4, x));
    let series = horner(r, [1.0 / 718.0, 1.0 / 119.4, 1.0 / 24.0, 0.166_665_4, 0.5, 1.0, 1.0]);
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// 2 artanh(s) = log((1 + s) / (1 − s)), for |s| ≤ 1/3.
#[inline(always)]
fn twice_artanh(s: f32) -> f32 {
    s * horner(s * s, [0.195, 0.219_5, 2.0 / 7.0, 0.4, 2.0 / 3.0, 2.0])
}

/// sin(x + π·`turns`), for `turns` of 0 or ½.
#[inline(always)]
fn shifted_sine(x: f32, turns: f32) -> f32 {
    let shifted = x.mul_add(FRAC_1_PI, turns) + ROUNDER;
    let n = (shifted - ROUNDER) - turns;
    let r = n.mul_add(8.742_278e-8, n.mul_add(-std::f32::consts::PI, x)).clamp(-1.6, 1.6);
    let terms = [-1.0 / 40_560_000.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    f32::from_bits((r * horner(r * r, terms)).to_bits() ^ (shifted.to_bits() << 31))
}

impl Real for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        f64::from(self)
    }
    #[inline(always)]
    fn exponential(self) -> Self {
        let inside = exp_in_range(self);
        let above = if self < 88.0 { inside } else { self * f32::INFINITY };
        if self < -86.0 { 0.0 } else { above }
    }
    #[inline(always)]
    fn logarithm(self) -> Self {
        let power = (self.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
        let mantissa = f32::from_bits(self.to_bits().wrapping_sub((power << 23) as u32));
        let inside = (power as f32).mul_add(LN_2, twice_artanh((mantissa - 1.0) / (mantissa + 1.0)));
        let edge = if self < 0.0 { f32::NAN } else { (self - 1.0) * f32::INFINITY };
        if (f32::MIN_POSITIVE..f32::INFINITY).contains(&self) { inside } else { edge }
    }
    #[inline(always)]
    fn sine(self) -> Self {
        shifted_sine(self, 0.0)
    }
    #[inline(always)]
    fn cosine(self) -> Self {
        shifted_sine(self, 0.5)
    }
    #[inline(always)]
    fn hyperbolic_tangent(self) -> Self {
        let small = self * horner(self * self, [62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
        let large = 1.0 - 2.0 / (1.0 + (2.0 * self).exponential());
        if self.abs() < 0.3 { small } else { large }
    }
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
    #[inline(always)]
    fn normal_cdf(self) -> Self {
        let t = 1.0 / self.abs().mul_add(FRAC_1_SQRT_2 / 2.0, 1.0);
        let tail = t * self.mul_add(-0.5 * self, horner(t, NORMAL_TAIL)).exponential();
        if self > 0.0 { 1.0 - tail } else { tail }
    }
    #[inline(always)]
    fn softplus(self) -> Self {
        self.softplus_and_sigmoid()[0]
    }
    #[inline(always)]
    fn sigmoid(self) -> Self {
        self.softplus_and_sigmoid()[1]
    }
    #[inline(always)]
    fn softplus_and_sigmoid(self) -> [Self; 2] {
        // The cap keeps later products away from subnormal numbers, which are slow.
        let tail = exp_in_range(-if self.abs() < 24.0 { self.abs() } else { 24.0 });
        let above = if self >= 0.0 { 1.0 } else { self };
        let (ramp, top) = if self < 0.0 { (0.0, tail) } else { (self, above) };
        [ramp + twice_artanh(tail / (2.0 + tail)), top / (1.0 + tail)]
    }
    fn pick<'a>(single: &'a [f32], _: &'a [f64]) -> &'a [Self] {
        single
    }
}

#[cfg(test)]
mod tests {
    use super::Real;

    #[test]
    fn single_precision_functions_match_the_standard_library() {
        type Pair = (&'static str, fn(f32) -> f32, fn(f64) -> f64, f64);
        let pairs: [Pair; 7] = [
            ("exp", Real::exponential, f64::exp, 0.0),
            ("log", |x| x.abs().logarithm(), |x| x.abs().ln(), 0.0),
            ("sin", Real::sine, f64::sin, 1.0),
            ("cos", Real::cosine, f64::cos, 1.0),
            ("tanh", Real::hyperbolic_tangent, f64::tanh, 0.0),
            ("softplus", Real::softplus, |x| x.exp().ln_1p(), 1e-3),
            ("sigmoid", Real::sigmoid, |x| 1.0 / (1.0 + (-x).exp()), 1e-3),
        ];
        for (name, ours, truth, floor) in pairs {
            for x in (-8000..8000).map(|i| (i as f32 + 0.37) / 100.0) {
                let (ours, truth) = (ours(x).wide(), truth(x.wide()));
                assert!(
                    (ours - truth).abs() <= 6e-7 * truth.abs().max(floor),
                    "{name}({x}): {ours}, not {truth}"
                );
            }
        }
    }

    #[test]
    fn the_normal_law_keeps_its_digits_in_the_tail() {
        for x in (-1200..1200).map(|i| i as f32 / 100.0) {
            let (ours, truth) = (x.normal_cdf().wide(), x.wide().normal_cdf());
            assert!((ours / truth - 1.0).abs() <= 1e-7 * (8.0 + x * x).wide(), "Φ({x}): {ours}, not {truth}");
        }
        assert!(f32::NAN.normal_cdf().is_nan());
        assert_eq!([f32::NEG_INFINITY, f32::INFINITY].map(Real::normal_cdf), [0.0, 1.0]);
    }

    #[test]
    fn bad_arguments_stay_visible() {
        let all: [fn(f32) -> f32; 7] = [
            Real::exponential,
            Real::logarithm,
            Real::sine,
            Real::cosine,
            Real::hyperbolic_tangent,
            Real::softplus,
            Real::sigmoid,
        ];
        assert!(all.iter().all(|f| f(f32::NAN).is_nan()));
        assert!((-1f32).logarithm().is_nan());
        assert_eq!((0f32.logarithm(), f32::INFINITY.logarithm()), (f32::NEG_INFINITY, f32::INFINITY));
        assert_eq!((100f32.exponential(), (-200f32).exponential()), (f32::INFINITY, 0.0));
    }
}
