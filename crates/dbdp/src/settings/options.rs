//! What the user can ask of the solver.

use serde::{Deserialize, Serialize};

use crate::error::{Result, check_range};

pub(crate) const DEFAULT_TOLERANCE: f64 = 3e-3;

/// How one time step is trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Second-order labels for the value and the gradient, fitted by a quasi-Newton method.
    #[default]
    Default,
    /// Algorithm 1: the loss L_i, minimised by Adam.
    Paper,
}

/// The networks that [`Method::Paper`] trains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approximator {
    /// A DeepONet with two hidden SiLU layers.
    #[default]
    Silu,
    /// The same with ReLU, as in the paper.
    Relu,
    /// The seven-layer clipped ReLU DeepONet of Theorem 5.14.
    Clipped,
}

/// The networks that [`Method::Default`] trains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Architecture {
    /// A shallow network of the equation's own reductions and the state's coordinates.
    #[default]
    Ridge,
    /// A network whose weights are shared along the field, or among the coordinates. Where there are
    /// samples enough, a ridge network stands beside it.
    Field,
}

/// Where the work is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Device {
    /// The processor, on the threads of the current rayon pool.
    #[default]
    Cpu,
    /// The first NVIDIA GPU. It needs the `cuda` feature.
    Cuda,
    /// The GPU's way of working, on candle's CPU device. It is slow, and serves to check that way.
    #[cfg(test)]
    CandleCpu,
    /// The same with the GPU's kernels, compiled for the processor.
    #[cfg(test)]
    HostKernels,
}

/// The solver and its settings. What is `None` it chooses and refines; the rest stays fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dbdp {
    /// The relative L² error in u to aim for. z may have ten times as much, and the bar on the
    /// value half as much of u's root mean square.
    pub tolerance: f64,
    /// If it is set, only the value matters: the solve ends when its bar is at most this share of it.
    pub value_tolerance: Option<f64>,
    /// The seed of every random number.
    pub seed: u64,
    /// How one time step is trained.
    pub method: Method,
    /// The networks of [`Method::Paper`].
    pub approximator: Approximator,
    /// The networks of [`Method::Default`].
    pub network: Option<Architecture>,
    /// The number of time steps.
    pub steps: Option<usize>,
    /// The training states for each time step; in [`Method::Paper`], for each step of Adam.
    pub samples: Option<usize>,
    /// The units in a hidden layer.
    pub width: Option<usize>,
    /// The steps of the optimiser for each time step.
    pub iterations: Option<usize>,
    /// The most coefficients of a state that the networks read.
    pub inputs: Option<usize>,
    /// The most counted work to do, in units of up to a second on two cores. By default it is 60
    /// at the default tolerance, and more at tighter ones. It does not depend on the clock.
    pub budget: Option<f64>,
    /// Seconds after which to stop refining. A run that this cuts short is not repeatable.
    pub max_time: Option<f64>,
    /// Where the work is done.
    pub device: Device,
}

impl Default for Dbdp {
    fn default() -> Self {
        Self {
            tolerance: DEFAULT_TOLERANCE,
            value_tolerance: None,
            seed: 0,
            method: Method::default(),
            approximator: Approximator::default(),
            network: None,
            steps: None,
            samples: None,
            width: None,
            iterations: None,
            inputs: None,
            budget: None,
            max_time: None,
            device: Device::default(),
        }
    }
}

macro_rules! setters {
    ($($name:ident: $type:ty),*) => {$(
        #[doc = concat!("Sets [`", stringify!($name), "`](#structfield.", stringify!($name), ").")]
        pub fn $name(self, $name: $type) -> Self {
            Self { $name: $name.into(), ..self }
        }
    )*};
}

impl Dbdp {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(tolerance: f64, seed: u64, method: Method, approximator: Approximator, steps: usize, samples: usize, width: usize);
    setters!(network: Architecture);
    setters!(iterations: usize, inputs: usize, value_tolerance: f64, budget: f64, max_time: f64, device: Device);

    /// The relative accuracy that is aimed for, in the value or else in u.
    pub(crate) fn accuracy(&self) -> f64 {
        self.value_tolerance.unwrap_or(self.tolerance)
    }

    /// Checks that each setting is within its range.
    pub fn check(&self) -> Result<()> {
        check_range("tolerance", self.tolerance, 1e-6, 1.0)?;
        self.value_tolerance.map_or(Ok(()), |share| check_range("value-tolerance", share, 1e-7, 1.0))?;
        let counts = [
            ("steps", self.steps, 1e4),
            ("samples", self.samples, 1e8),
            ("width", self.width, 2048.0),
            ("iterations", self.iterations, 1e7),
            ("inputs", self.inputs, 4096.0),
        ];
        for (name, count, most) in counts {
            count.map_or(Ok(()), |count| check_range(name, count as f64, 1.0, most))?;
        }
        [("budget", self.budget), ("max-time", self.max_time)]
            .iter()
            .try_for_each(|(name, limit)| limit.map_or(Ok(()), |limit| check_range(name, limit, 0.0, 1e9)))
    }
}
