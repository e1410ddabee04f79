//! The functions that act on each coordinate by itself.

use hilbert::Real;
use serde::{Deserialize, Serialize};

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unary {
    /// sin a.
    Sin,
    /// cos a.
    Cos,
    /// eᵃ.
    Exp,
    /// The natural logarithm.
    Log,
    /// √a.
    Sqrt,
    /// tanh a.
    Tanh,
    /// |a|.
    Abs,
    /// 1 where a ≥ 0, and 0 elsewhere.
    Step,
    /// log(1 + eᵃ).
    Softplus,
    /// 1 / (1 + e⁻ᵃ).
    Sigmoid,
    /// 1 / a, and 0 at 0. It keeps the derivative of √max(a, 0) finite.
    Inverse,
    /// The error function.
    Erf,
    /// The probability that a standard normal number is below a.
    NormalCdf,
    /// arctan a.
    Atan,
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binary {
    /// a + b.
    Add,
    /// a − b.
    Sub,
    /// a × b.
    Mul,
    /// a / b.
    Div,
    /// aᵇ.
    Pow,
    /// The larger, or NaN if either is.
    Max,
    /// The smaller, or NaN if either is.
    Min,
}

#[inline(always)]
fn is_nan<T: Real>(a: T) -> bool {
    a.partial_cmp(&a).is_none()
}

impl Unary {
    /// The function's value.
    #[inline(always)]
    pub fn of<T: Real>(self, a: T) -> T {
        match self {
            Self::Sin => a.sine(),
            Self::Cos => a.cosine(),
            Self::Exp => a.exponential(),
            Self::Log => a.logarithm(),
            Self::Sqrt => a.root(),
            Self::Tanh => a.hyperbolic_tangent(),
            Self::Abs => a.magnitude(),
            Self::Step if is_nan(a) => a,
            Self::Step if a >= T::ZERO => T::ONE,
            Self::Step => T::ZERO,
            Self::Softplus => a.softplus(),
            Self::Sigmoid => a.sigmoid(),
            Self::Inverse if a == T::ZERO => a,
            Self::Inverse => T::ONE / a,
            Self::Erf => T::of(libm::erf(a.wide())),
            Self::NormalCdf => a.normal_cdf(),
            Self::Atan => T::of(a.wide().atan()),
        }
    }
}

impl Binary {
    /// The function's value.
    #[inline(always)]
    pub fn of<T: Real>(self, a: T, b: T) -> T {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => T::of(a.wide().powf(b.wide())),
            Self::Max if (a > b) | is_nan(a) => a,
            Self::Min if (a < b) | is_nan(a) => a,
            Self::Max | Self::Min => b,
        }
    }
}

/// Gives a symbolic type with `unary`, `binary` and `From<f64>` its operators and functions.
macro_rules! arithmetic {
    ($type:ident) => {
        arithmetic!(@operators $type: Add add, Sub sub, Mul mul, Div div);
        arithmetic!(@unary $type: Sin sin, Cos cos, Exp exp, Log log, Sqrt sqrt, Tanh tanh, Abs abs, Step step);
        arithmetic!(@unary $type: Erf erf, NormalCdf normal_cdf, Atan atan);
        arithmetic!(@binary $type: Pow pow, Max max, Min min);
        impl From<&$type> for $type {
            fn from(value: &$type) -> Self {
                value.clone()
            }
        }
        impl std::ops::Neg for &$type {
            type Output = $type;
            fn neg(self) -> $type {
                -1.0 * self
            }
        }
        impl std::ops::Neg for $type {
            type Output = $type;
            fn neg(self) -> $type {
                -1.0 * self
            }
        }
        impl $type {
            /// An integer power, point by point.
            pub fn powi(&self, exponent: i32) -> Self {
                self.pow(f64::from(exponent))
            }
            /// cosh, point by point.
            pub fn cosh(&self) -> Self {
                0.5 * (self.exp() + (-self).exp())
            }
            /// sinh, point by point. As a product it keeps its digits near 0.
            pub fn sinh(&self) -> Self {
                self.tanh() * self.cosh()
            }
            /// −1, 0 or 1, point by point.
            pub fn sign(&self) -> Self {
                self.step() - (-self).step()
            }
            /// The derivative of f at this argument, where f has the `value`. That of a step is 0.
            pub(crate) fn slope_of(&self, f: $crate::Unary, value: &Self) -> Self {
                use std::f64::consts::{FRAC_2_SQRT_PI, TAU};
                use $crate::Unary;
                match f {
                    Unary::Sin => self.cos(),
                    Unary::Cos => -self.sin(),
                    Unary::Exp => value.clone(),
                    Unary::Log => self.unary(Unary::Inverse),
                    Unary::Sqrt => 0.5 * value.unary(Unary::Inverse),
                    Unary::Tanh => 1.0 - value * value,
                    Unary::Abs => self.sign(),
                    Unary::Step => 0.0.into(),
                    Unary::Softplus => self.unary(Unary::Sigmoid),
                    Unary::Sigmoid => value - value * value,
                    Unary::Inverse => -(value * value),
                    Unary::Erf => FRAC_2_SQRT_PI * (-(self * self)).exp(),
                    Unary::NormalCdf => (-0.5 * (self * self)).exp() / TAU.sqrt(),
                    Unary::Atan => 1.0 / (1.0 + self * self),
                }
            }
        }
    };
    (@operators $type:ident: $($op:ident $method:ident),*) => {$(
        arithmetic!(@operator $type, $op, $method, impl[R: Into<$type>] R, $type);
        arithmetic!(@operator $type, $op, $method, impl[R: Into<$type>] R, &$type);
        arithmetic!(@operator $type, $op, $method, impl[] $type, f64);
        arithmetic!(@operator $type, $op, $method, impl[] &$type, f64);
    )*};
    (@operator $type:ident, $op:ident, $method:ident, impl[$($generics:tt)*] $right:ty, $left:ty) => {
        impl<$($generics)*> std::ops::$op<$right> for $left {
            type Output = $type;
            fn $method(self, other: $right) -> $type {
                $type::from(self).binary($crate::Binary::$op, &other.into())
            }
        }
    };
    (@unary $type:ident: $($op:ident $method:ident),*) => {
        impl $type {$(
            #[doc = concat!("[`Unary::", stringify!($op), "`](crate::Unary::", stringify!($op), "), point by point.")]
            pub fn $method(&self) -> Self {
                self.unary($crate::Unary::$op)
            }
        )*}
    };
    (@binary $type:ident: $($op:ident $method:ident),*) => {
        impl $type {$(
            #[doc = concat!("[`Binary::", stringify!($op), "`](crate::Binary::", stringify!($op), "), point by point.")]
            pub fn $method(&self, other: impl Into<Self>) -> Self {
                self.binary($crate::Binary::$op, &other.into())
            }
        )*}
    };
}
pub(crate) use arithmetic;
