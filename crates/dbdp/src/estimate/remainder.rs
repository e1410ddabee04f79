//! What the linearisation behind the value leaves out: the bend of ψ over the errors of û and ẑ.

use serde::{Deserialize, Serialize};

use crate::problem::or_one;

/// What the probes that follow the feedback found.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Remainder {
    /// A bound on the part that the error of û alone makes.
    pub of_u: f64,
    /// The rest, with its sign, and its standard error.
    pub of_z: f64,
    pub noise: f64,
    /// The bend of ψ for each unit of ∫ ‖z − ẑ‖² dt, with its sign.
    pub curvature: f64,
    /// The error of û, if the slopes of ψ read y.
    pub u_error: f64,
    /// The relative error of û, the relative error of ẑ, and (∫ ‖ẑ‖² dt)^½.
    pub u_share: f64,
    pub z_share: f64,
    pub z_size: f64,
    /// Whether the noise does not show the error of the control, as with controls of the problem's own.
    pub is_unseen: bool,
}

/// What to add to the value, and a bound on the error that is left.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Correction {
    pub shift: f64,
    pub bound: f64,
}

impl Remainder {
    /// The θ for which ψ is about θ ‖z‖² / 2.
    pub(super) fn steepness(&self) -> f64 {
        if self.is_unseen { 0.0 } else { 2.0 * self.curvature }
    }

    /// The correction, when the residuals along one path have this standard `deviation`, and an
    /// exponential moment of 1 + `swell`.
    ///
    /// By Itô's isometry its square is at least ∫ ‖z − ẑ‖² dt. That bounds the remainder too, at all
    /// times and with no derivative, so it is the sharper where u has kinks. The probes are the
    /// sharper where labels are noisy.
    pub(super) fn correction(&self, deviation: f64, swell: f64) -> Correction {
        let by_probes = Correction { shift: self.of_z, bound: self.of_z.abs() + 2.0 * self.noise };
        let by_paths = self.curvature * deviation * deviation;
        let Correction { shift, bound } = if by_paths.abs() < by_probes.bound && !self.is_unseen {
            Correction { shift: by_paths, bound: by_paths.abs() }
        } else {
            by_probes
        };
        // For a quadratic ψ, Cole and Hopf give the whole remainder. It is far above its first term where
        // a few paths find what the feedback does not.
        let tail = (swell.ln_1p() / or_one(self.steepness().abs()) - by_paths.abs()).max(0.0);
        // This stands for all that is beyond second order, which matters only to a poor û.
        let z_share = self.z_share.min(deviation / or_one(self.z_size));
        let beyond = self.u_error * (self.u_share + z_share).min(1.0) + deviation * z_share.min(1.0);
        // The shift is the first term of a series in this number, and counts only while that is small.
        let smallness = if self.is_unseen { self.z_share } else { (self.curvature * shift).abs() };
        let trusted = shift / (1.0 + smallness);
        Correction { shift: trusted, bound: bound + (shift - trusted).abs() + self.of_u + beyond + tail }
    }
}
