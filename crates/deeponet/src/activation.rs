//! Activation functions, on tensors, graphs and blocks.

use candle_core::Tensor;
use hilbert::{LANES, Real, Row, vectorised};
use hilbert_expr::{Expr, Unary};
use serde::{Deserialize, Serialize};

/// The function σ of Definition 5.1. Each is Tauber-Wiener (Theorem 5.3) and has |σ(x)| ≤ |x|.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// max(x, 0), the paper's choice.
    Relu,
    /// x / (1 + e⁻ˣ).
    Silu,
    /// tanh x.
    Tanh,
}

impl Activation {
    pub(crate) fn on_tensor(self, x: &Tensor) -> candle_core::Result<Tensor> {
        match self {
            Self::Relu => x.relu(),
            Self::Silu => x.silu(),
            Self::Tanh => x.tanh(),
        }
    }

    pub(crate) fn on_graph(self, x: &Expr) -> Expr {
        match self {
            Self::Relu => x.max(0.0),
            Self::Silu => x * x.unary(Unary::Sigmoid),
            Self::Tanh => x.unary(Unary::Tanh),
        }
    }

    /// Replaces each row x by σ(x + bias), and writes σ′(x + bias) to `slopes`.
    pub(crate) fn on_block(self, bias: &[f32], values: &mut [Row], slopes: &mut [Row]) {
        vectorised!(match self {
            Self::Relu => each_lane(relu, bias, values, slopes),
            Self::Silu => each_lane(silu, bias, values, slopes),
            Self::Tanh => each_lane(tanh, bias, values, slopes),
        })
    }
}

#[inline(always)]
fn each_lane(sigma: impl Fn(f32) -> (f32, f32), bias: &[f32], values: &mut [Row], slopes: &mut [Row]) {
    for ((value, slope), bias) in values.iter_mut().zip(slopes).zip(bias) {
        for i in 0..LANES {
            (value[i], slope[i]) = sigma(value[i] + bias);
        }
    }
}

/// Unlike `max`, this keeps a NaN, so that divergence shows in the loss.
#[inline(always)]
fn relu(x: f32) -> (f32, f32) {
    if x <= 0.0 { (0.0, 0.0) } else { (x, 1.0) }
}

#[inline(always)]
fn silu(x: f32) -> (f32, f32) {
    let sigmoid = x.sigmoid();
    let value = x * sigmoid;
    (value, value.mul_add(1.0 - sigmoid, sigmoid))
}

#[inline(always)]
fn tanh(x: f32) -> (f32, f32) {
    let value = x.hyperbolic_tangent();
    (value, value.mul_add(-value, 1.0))
}
