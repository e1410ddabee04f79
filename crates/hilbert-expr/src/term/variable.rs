//! The kinds of value, and the variables that a term can use.

use serde::{Deserialize, Serialize};

/// What a term's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One number.
    Scalar,
    /// A function of `s`.
    Field,
    /// One number for each mode `k`.
    Sequence,
}

/// A built-in variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Variable {
    /// `t`.
    Time,
    /// `T`.
    Horizon,
    /// `modes`.
    Modes,
    /// `y`, the value of u.
    Y,
    /// `mark`, the standard normal mark of a jump.
    Mark,
    /// `nonlocal`: rate × E[u(x + size) − u(x)].
    Nonlocal,
    /// `s`, the point of the interval.
    S,
    /// The second point of a covariance kernel.
    R,
    /// `x`, the state as a field.
    X,
    /// `dx`, its derivative in `s`.
    Dx,
    /// `v`, the velocity of a wave.
    V,
    /// The noise that a diffusion acts on, as a field.
    W,
    /// `k`, the mode.
    K,
    /// `xk`, the coefficients of the state.
    Xk,
    /// `vk`, the coefficients of the velocity.
    Vk,
    /// The coefficients of the noise that a diffusion acts on.
    Wk,
    /// `zk` = ⟨∇u, B √λ_k f_k⟩, which is not the gradient.
    Zk,
}

impl Variable {
    /// The variables that read the state.
    pub const STATE: &[Self] = &[Self::X, Self::Dx, Self::V, Self::Xk, Self::Vk];

    /// Those that any formula can name.
    pub const NAMED: [Self; 14] = {
        use Variable::*;
        [Time, Horizon, Modes, Y, Mark, Nonlocal, S, X, Dx, V, K, Xk, Vk, Zk]
    };

    /// Its name in formulas.
    pub fn name(self) -> &'static str {
        [
            "t", "T", "modes", "y", "mark", "nonlocal", "s", "r", "x", "dx", "v", "w", "k", "xk", "vk", "wk",
            "zk",
        ][self as usize]
    }

    /// Its kind.
    pub fn kind(self) -> Kind {
        match self {
            Self::Time | Self::Horizon | Self::Modes | Self::Y | Self::Mark | Self::Nonlocal => Kind::Scalar,
            Self::S | Self::R | Self::X | Self::Dx | Self::V | Self::W => Kind::Field,
            Self::K | Self::Xk | Self::Vk | Self::Wk | Self::Zk => Kind::Sequence,
        }
    }

    pub(crate) fn bit(self) -> u32 {
        1 << self as u32
    }

    /// Where it can be used, for a message about a place where it cannot.
    pub(crate) fn home(self) -> &'static str {
        match self {
            Self::Y | Self::Zk => "it belongs in the driver",
            Self::Nonlocal => "it belongs in the driver of an equation with jumps",
            Self::Mark => "it belongs in the size of a jump",
            Self::V | Self::Vk => "it needs the wave generator and a term that depends on the state",
            Self::R => "it belongs in a covariance kernel",
            Self::W | Self::Wk => "it belongs in the diffusion",
            Self::Time | Self::Horizon => "this term cannot depend on time",
            _ => "this term cannot depend on the state",
        }
    }
}
