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
    /// `s` or `s1`, the point of the interval, or its first coordinate.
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
    /// `s2`, the second coordinate of the point.
    S2,
    /// `s3`, the third.
    S3,
    /// The second coordinate of a kernel's second point.
    R2,
    /// The third.
    R3,
    /// `k1`, the mode's number along the first axis.
    K1,
    /// `k2`, that along the second.
    K2,
    /// `k3`, that along the third.
    K3,
    /// `wavenumber`, the square roots of the eigenvalues of −Δ.
    Wavenumber,
    /// What a [matrix](crate::Term::matrix) acts on, until it is applied.
    Operand,
    /// The row of all the controls.
    Control,
}

impl Variable {
    /// The variables that read the state.
    pub const STATE: &[Self] = &[Self::X, Self::Dx, Self::V, Self::Xk, Self::Vk];

    /// Those that any formula can name.
    pub const NAMED: [Self; 14] = {
        use Variable::*;
        [Time, Horizon, Modes, Y, Mark, Nonlocal, S, X, Dx, V, K, Xk, Vk, Zk]
    };

    /// Further names of formulas. A definition of the same name takes their place.
    pub const YIELDING: [(&str, Self); 10] = {
        use Variable::*;
        [
            ("s1", S),
            ("s2", S2),
            ("s3", S3),
            ("r1", R),
            ("r2", R2),
            ("r3", R3),
            ("k1", K1),
            ("k2", K2),
            ("k3", K3),
            ("wavenumber", Wavenumber),
        ]
    };

    /// The coordinates of the point.
    pub const POINT: [Self; 3] = [Self::S, Self::S2, Self::S3];

    /// The coordinates of a kernel's second point.
    pub const SECOND_POINT: [Self; 3] = [Self::R, Self::R2, Self::R3];

    /// Its name in formulas.
    pub fn name(self) -> &'static str {
        [
            "t",
            "T",
            "modes",
            "y",
            "mark",
            "nonlocal",
            "s",
            "r",
            "x",
            "dx",
            "v",
            "w",
            "k",
            "xk",
            "vk",
            "wk",
            "zk",
            "s2",
            "s3",
            "r2",
            "r3",
            "k1",
            "k2",
            "k3",
            "wavenumber",
            "matrix",
            "a control",
        ][self as usize]
    }

    /// Its kind.
    pub fn kind(self) -> Kind {
        match self {
            Self::Time | Self::Horizon | Self::Modes | Self::Y | Self::Mark | Self::Nonlocal => Kind::Scalar,
            Self::S | Self::R | Self::X | Self::Dx | Self::V | Self::W => Kind::Field,
            Self::S2 | Self::S3 | Self::R2 | Self::R3 => Kind::Field,
            Self::K | Self::Xk | Self::Vk | Self::Wk | Self::Zk | Self::Operand => Kind::Sequence,
            Self::K1 | Self::K2 | Self::K3 | Self::Wavenumber | Self::Control => Kind::Sequence,
        }
    }

    /// The axis, counted from 0, if it is a coordinate of either point.
    pub(crate) fn axis(self) -> Option<usize> {
        [Self::POINT, Self::SECOND_POINT].iter().find_map(|point| point.iter().position(|&own| own == self))
    }

    /// The coordinates of a point count as one variable, and so do the ways to count modes.
    pub(crate) fn bit(self) -> u32 {
        1 << match self {
            Self::S2 | Self::S3 => Self::S,
            Self::R2 | Self::R3 => Self::R,
            Self::K1 | Self::K2 | Self::K3 | Self::Wavenumber => Self::K,
            other => other,
        } as u32
    }

    /// Where it can be used, for a message about a place where it cannot.
    pub(crate) fn home(self) -> &'static str {
        match self {
            Self::Y | Self::Zk => "it belongs in the driver",
            Self::Nonlocal => "it belongs in the driver of an equation with jumps",
            Self::Mark => "it belongs in the size of a jump",
            Self::V | Self::Vk => "it needs the wave generator and a term that depends on the state",
            Self::R | Self::R2 | Self::R3 => "it belongs in a kernel",
            Self::Operand => "a matrix acts by apply(name, value)",
            Self::W | Self::Wk => "it belongs in the diffusion",
            Self::Control => "it belongs in the drift, the diffusion, the boundary or the cost",
            Self::Time | Self::Horizon => "this term cannot depend on time",
            _ => "this term cannot depend on the state",
        }
    }
}
