//! Jumps whose rate depends on time and the state.

use hilbert::{LANES, Row};
use hilbert_expr::{Term, Variable};

use crate::error::{Result, check_range};
use crate::gaussian::Gaussian;
use crate::spde::Spde;
use crate::stepper::{Scheme, Stepper};
use crate::stream::Stream;

/// The steps of the paths on which the rate is read, and the times at which it is read within each.
const STEPS: usize = 64;
const READINGS: usize = 16;

/// The bound is this many times the largest rate that was met: without the state, and with it.
const MARGINS: [f64; 2] = [1.01, 2.0];

/// How often the paths are drawn again under a higher bound, since more jumps may raise the rate.
const ROUNDS: usize = 6;

impl Spde {
    /// Makes the rate of the [jumps](Self::jumps) `rate(t, x)`. Its bound is twice the largest value on 64
    /// paths from `start` to `horizon`. Set [`Jumps::rate`](crate::Jumps::rate) afterwards for another.
    pub fn jump_rate<R: Into<Term>>(
        mut self,
        start: &Gaussian,
        horizon: f64,
        rate: impl FnOnce(&Term, &Term) -> R,
    ) -> Result<Self> {
        let rate = rate(&Term::t(), &self.state()).into();
        let (margin, mut bound) = (MARGINS[usize::from(rate.uses(Variable::STATE))], 0.0);
        for _ in 0..ROUNDS {
            let Some(jumps) = &mut self.jumps else { break };
            (jumps.rate, jumps.intensity) = (bound, Some(rate.clone()));
            let largest = self.largest_rate(start, horizon)?;
            if margin.sqrt() * largest <= bound {
                break;
            }
            bound = margin * largest;
            check_range("the rate of jumps", bound, true, "finite")?;
        }
        Ok(self)
    }

    fn largest_rate(&self, start: &Gaussian, horizon: f64) -> Result<f64> {
        let model = self.model(horizon)?;
        let steps =
            STEPS.max(self.jumps.as_ref().map_or(0.0, |jumps| jumps.rate * horizon).min(1e4) as usize);
        let (h, mut stream, mut scratch) = (horizon / steps as f64, Stream::new(0, 5, 1, 0), Vec::new());
        let (stepper, rate) = (
            Stepper::new(&model, Scheme::SecondOrder, h)?,
            model.intensity.as_ref().map(|rate| rate.compile()),
        );
        let (mut x, mut largest) = (start.sample::<f64>(&mut stream)?, 0.0f64);
        for t in (0..steps).map(|step| h * step as f64) {
            let times = [Row::from_fn(|i| t + h * (i % (READINGS + 1)) as f64 / READINGS as f64)];
            let rates =
                rate.as_ref().map_or([0.0; LANES], |rate| rate.run([&times, &x], &mut scratch)[0][0].0);
            largest = rates.into_iter().fold(largest, f64::max);
            stepper.advance(t, &mut x, &stream.normals(stepper.normals()), &mut scratch)?;
        }
        Ok(largest)
    }
}
