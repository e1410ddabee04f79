//! Errors, and what a tolerance allows of them.

use serde::{Deserialize, Serialize};

use crate::settings::Dbdp;

/// How many times the tolerance the relative error of z may be.
const FOR_Z: f64 = 10.0;

/// An error, and where it comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    /// All of it.
    pub total: f64,
    /// From the time step, and from interpolating between the nodes.
    pub time: f64,
    /// From the networks: their width, samples and iterations.
    pub training: f64,
    /// From the finite number of paths that the estimate itself uses.
    pub sampling: f64,
    /// From the rules for integrals in s and for means over a jump's mark. It is measured for the value.
    pub quadrature: f64,
    /// From the precision of the numbers. It is measured for the value.
    pub rounding: f64,
}

impl Parts {
    pub(crate) fn over(self, size: f64) -> Self {
        let Self { total, time, training, sampling, quadrature, rounding } = self;
        let [total, time, training, sampling, quadrature, rounding] =
            [total, time, training, sampling, quadrature, rounding]
                .map(|part| if part == 0.0 { 0.0 } else { (part / size).min(f64::MAX.sqrt()) });
        Self { total, time, training, sampling, quadrature, rounding }
    }

    /// The same parts, with their sum as the total.
    pub(crate) fn added(self) -> Self {
        Self { total: self.time + self.training + self.sampling + self.quadrature + self.rounding, ..self }
    }

    /// The same parts, with the root of the sum of their squares as the total.
    pub(crate) fn in_quadrature(self) -> Self {
        Self { total: self.time.hypot(self.training).hypot(self.sampling), ..self }
    }
}

/// What the solver found out about its own solution. None of it uses a known answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// u(0, start).
    pub value: f64,
    /// A 95% bound on the absolute error of `value`. Its parts add up.
    pub error: Parts,
    /// The relative L² error of û, over time and the forward law. The squares of its parts add up.
    pub u: Parts,
    /// The same for ẑ.
    pub z: Parts,
    /// The root mean square of u.
    pub size: f64,
    /// The standard deviation of the residuals along one path, as a share of `size`.
    pub noise: f64,
    /// The value before it is corrected for the error of the feedback: what following that costs.
    #[serde(default)]
    pub(crate) cost: f64,
}

/// Each error as a multiple of what the settings allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excess {
    pub value: Parts,
    pub u: Parts,
    pub z: Parts,
}

impl Excess {
    /// The tolerance is reached when this is at most 1.
    pub fn worst(&self) -> f64 {
        self.most(|parts| parts.total)
    }

    /// The largest that one part is in any of the errors.
    pub fn most(&self, part: fn(&Parts) -> f64) -> f64 {
        part(&self.value).max(part(&self.u)).max(part(&self.z))
    }
}

impl Estimate {
    /// The widest bar that the settings allow.
    pub(crate) fn allowed(&self, settings: &Dbdp) -> f64 {
        settings
            .value_tolerance
            .map_or(settings.tolerance / 2.0 * self.size, |share| share * self.value.abs())
    }

    pub(crate) fn excess(&self, settings: &Dbdp) -> Excess {
        let value = self.error.over(self.allowed(settings));
        match settings.value_tolerance {
            Some(_) => Excess { value, ..Excess::default() },
            None => Excess {
                value,
                u: self.u.over(settings.tolerance),
                z: self.z.over(FOR_Z * settings.tolerance),
            },
        }
    }
}
