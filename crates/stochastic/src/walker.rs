//! Stepping one path, in a loop of your own.

use hilbert_expr::Single;

use crate::error::{Result, check_size};
use crate::stepper::Stepper;
use crate::stream::Stream;

/// A [`Stepper`] for one state at a time, which draws its own noise or takes yours.
///
/// ```
/// use stochastic::{Basis, Scheme, Spde, Stepper, Stream, Walker};
///
/// // dX = 2 dW, with a push of your own between the steps.
/// let model = Spde::new(&Basis::euclidean(1)?).diffusion(|_t, _x| 2.0).model(1.0)?;
/// let stepper = Stepper::new(&model, Scheme::SecondOrder, 0.01)?;
/// let (mut walker, mut x) = (Walker::new(&stepper, Stream::new(7, 0, 0, 0)), [1.0]);
/// walker.advance_by(0.0, &mut x, &[0.1])?;
/// assert!((x[0] - 1.2).abs() < 1e-12);
/// for step in 1..100 {
///     x[0] -= 0.5 * x[0];
///     walker.advance(0.01 * f64::from(step), &mut x)?;
/// }
/// assert!(x[0].abs() < 1.0);
/// # Ok::<(), stochastic::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Walker {
    stepper: Stepper,
    single: Single<f64, 3>,
    stream: Stream,
    normals: Vec<f64>,
}

impl Walker {
    /// One whose random numbers come from this stream.
    pub fn new(stepper: &Stepper, stream: Stream) -> Self {
        Self {
            single: stepper.single(),
            normals: vec![0.0; stepper.normals()],
            stepper: stepper.clone(),
            stream,
        }
    }

    /// Moves the state on from time `t`.
    pub fn advance(&mut self, t: f64, x: &mut [f64]) -> Result<()> {
        self.step(t, x, &[])
    }

    /// The same under your own increments Δβ_k, which have the step's length as their variance. Jumps,
    /// and what the scheme needs of the path within the step, still come from the stream.
    pub fn advance_by(&mut self, t: f64, x: &mut [f64], increments: &[f64]) -> Result<()> {
        check_size("the list of increments", increments.len(), self.stepper.noise_modes)?;
        self.step(t, x, increments)
    }

    fn step(&mut self, t: f64, x: &mut [f64], increments: &[f64]) -> Result<()> {
        self.stepper.check_state(x.len())?;
        let (given, drawn) = self.normals.split_at_mut(increments.len());
        let deviation = self.stepper.h.sqrt();
        given.iter_mut().zip(increments).for_each(|(normal, increment)| *normal = increment / deviation);
        self.stream.fill_vector(drawn);
        let [next] = self.single.run([&[t], x, &self.normals]);
        x.copy_from_slice(next);
        Ok(())
    }
}
