//! Making networks from networks, and bounding them (section 5.1).
#![expect(clippy::toplevel_ref_arg, reason = "nalgebra's `stack!` expands to it")]

use hilbert::nalgebra::{self, DMatrix, DVector, stack};

use crate::error::{check_size, check_sizes};
use crate::{Activation, Error, Layer, Network, Result};

/// The bound ‖f(x)‖ᵖ ≤ c₁‖x‖ᵖ + c₂ of Lemmas 5.5 and 5.15.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    /// c₁.
    pub c1: f64,
    /// c₂.
    pub c2: f64,
}

impl Network {
    /// The constants of Lemma 5.5, for a power p ≥ 2 and any depth. For two layers they are the paper's.
    pub fn growth(&self, p: f64) -> Result<Growth> {
        if !(p >= 2.0 && p.is_finite()) {
            return Err(Error::Setting { what: "the power p", value: p, needed: "at least 2" });
        }
        // ‖Wx + b‖² ≤ 2‖W‖²‖x‖² + 2‖b‖², and σ does not lengthen a vector.
        let (c1, c2) = self.layers()?.iter().fold((1.0, 0.0), |(c1, c2), (w, b)| {
            (2.0 * w.norm_squared() * c1, 2.0 * w.norm_squared() * c2 + 2.0 * b.norm_squared())
        });
        let raised = |c: f64| (2.0 * c).powf(p / 2.0) / 2.0;
        Ok(Growth { c1: raised(c1), c2: raised(c2) })
    }

    /// self ∘ inner with L + M − 1 layers: the two affine maps that meet are merged (Lemma 5.6).
    ///
    /// Definition 5.7 concatenates the parameters instead. That puts σ between the two networks,
    /// and gives another function.
    pub fn compose(&self, inner: &Self) -> Result<Self> {
        self.joined(inner, |(v, c), (w, b)| {
            check_sizes(&[w.ncols(), v.nrows()])?;
            Ok(vec![(v * w, v * b + c)])
        })
    }

    /// self ∘ inner with L + M layers, as Lemma 5.6 and Theorem 5.14 count them. The value passes
    /// from one to the other as σ(x) − σ(−x), which is x for ReLU and SiLU but not for tanh.
    pub fn compose_through_identity(&self, inner: &Self) -> Result<Self> {
        if self.activation() == Activation::Tanh {
            return Err(Error::NoIdentity);
        }
        self.joined(inner, |(v, c), (w, b)| {
            Ok(vec![(stack![w; -w], stack![b; -b]), (stack![v, -v], c.clone())])
        })
    }

    /// self ∘ inner, with `joint(first of self, last of inner)` in place of those two layers.
    fn joined(&self, inner: &Self, joint: impl Fn(&Layer, &Layer) -> Result<Vec<Layer>>) -> Result<Self> {
        check_size("the inner network's output", inner.outputs(), self.inputs())?;
        self.check_same_activation(inner)?;
        let (before, after, last) = (inner.layers()?, self.layers()?, inner.depth() - 1);
        let layers = [&before[..last], &joint(&after[0], &before[last])?, &after[1..]].concat();
        Self::from_layers(&layers, self.activation())
    }

    /// x ↦ (self(x), other(x)), for networks of one depth (the proof of Lemma 5.9).
    pub fn stack(&self, other: &Self) -> Result<Self> {
        check_size("the second network's input", other.inputs(), self.inputs())?;
        check_size("the second network's list of layers", other.depth(), self.depth())?;
        self.check_same_activation(other)?;
        let mut sizes: Vec<_> = self.sizes().iter().zip(other.sizes()).map(|(l, k)| l + k).collect();
        sizes[0] = self.inputs();
        check_sizes(&sizes)?;
        let pairs = self.layers()?.into_iter().zip(other.layers()?).enumerate();
        let layers = pairs.map(|(i, ((w, b), (v, c)))| -> (DMatrix<f64>, DVector<f64>) {
            (if i == 0 { stack![w; v] } else { stack![w, 0; 0, v] }, stack![b; c])
        });
        Self::from_layers(&layers.collect::<Vec<_>>(), self.activation())
    }

    fn check_same_activation(&self, other: &Self) -> Result<()> {
        match (self.activation(), other.activation()) {
            (first, second) if first != second => Err(Error::Activations(first, second)),
            _ => Ok(()),
        }
    }
}
