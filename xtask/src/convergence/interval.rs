//! Confidence intervals from independent replicates, and the bands that they must lie in.

use std::fmt::{self, Display};

use serde::Serialize;

/// An estimate, and the half-width of its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    pub value: f64,
    pub radius: f64,
}

impl Interval {
    /// The jackknife interval of a `statistic` of the mean of at least three equally long rows.
    /// It allows for any dependence within a row, such as levels that share their noise.
    pub fn of(rows: &[Vec<f64>], statistic: impl Fn(&[f64]) -> f64) -> Self {
        let n = rows.len() as f64;
        let sums: Vec<f64> = (0..rows[0].len()).map(|j| rows.iter().map(|row| row[j]).sum()).collect();
        let without =
            |row: &Vec<f64>| -> Vec<_> { sums.iter().zip(row).map(|(s, x)| (s - x) / (n - 1.0)).collect() };
        let values: Vec<_> = rows.iter().map(|row| statistic(&without(row))).collect();
        let centre = values.iter().sum::<f64>() / n;
        let variance = (n - 1.0) / n * values.iter().map(|value| (value - centre).powi(2)).sum::<f64>();
        // Student's 97.5% quantile, to 1% from two degrees of freedom on.
        let student = 1.96 + 2.4 / (n - 1.0) + 2.2 / (n - 1.0).powi(2) + 4.7 / (n - 1.0).powi(3);
        let mean: Vec<_> = sums.iter().map(|sum| sum / n).collect();
        Self { value: statistic(&mean), radius: student * variance.sqrt() }
    }
}

impl Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3} ± {:.3}", self.value, self.radius)
    }
}

/// The values that a prediction allows.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Band {
    /// A value, and how far from it a finite experiment may be.
    Near(f64, f64),
    /// Anything above this.
    AtLeast(f64),
}

impl Band {
    fn ends(self) -> (f64, f64) {
        match self {
            Self::Near(value, slack) => (value - slack, value + slack),
            Self::AtLeast(value) => (value, f64::INFINITY),
        }
    }

    /// Whether the whole interval is inside. A noisy measurement is neither inside nor outside.
    pub fn contains(self, Interval { value, radius }: Interval) -> bool {
        self.ends().0 <= value - radius && value + radius <= self.ends().1
    }

    /// Whether the whole interval is outside.
    pub fn excludes(self, Interval { value, radius }: Interval) -> bool {
        value + radius < self.ends().0 || self.ends().1 < value - radius
    }
}

impl Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Near(value, slack) => write!(f, "{value} ± {slack}"),
            Self::AtLeast(value) => write!(f, "at least {value}"),
        }
    }
}

/// The least-squares slope of log y against log x.
pub fn slope(x: &[f64], y: &[f64]) -> f64 {
    let centre = x.iter().map(|x| x.ln()).sum::<f64>() / x.len() as f64;
    let moment = |y: &[f64]| x.iter().zip(y).map(|(x, y)| (x.ln() - centre) * y.ln()).sum::<f64>();
    moment(y) / moment(x)
}

/// Richardson's limit of values whose error shrinks by 2^order from each to the next.
pub fn extrapolate(values: &[f64], order: f64) -> f64 {
    let [coarse, fine] = values.last_chunk().expect("there are at least two levels");
    fine + (fine - coarse) / (order.exp2() - 1.0)
}

#[cfg(test)]
mod tests {
    use stochastic::Stream;

    use super::*;

    #[test]
    fn intervals_cover_a_known_slope_95_times_in_100() {
        let x = [1.0, 2.0, 4.0];
        for replicates in [3, 4, 8] {
            let covers = |&trial: &usize| {
                let noise = Stream::new(0, 0, 0, trial).normals::<f64>(replicates);
                let row =
                    |noise: &[f64]| x.iter().zip(noise).map(|(x, e)| x * x * (1.0 + 0.05 * e)).collect();
                let rows: Vec<_> = noise.iter().map(|noise| row(&noise[..])).collect();
                !Band::Near(2.0, 0.0).excludes(Interval::of(&rows, |y| slope(&x, y)))
            };
            assert!((3760..3840).contains(&(0..4000).filter(covers).count()));
        }
    }

    #[test]
    fn a_wide_or_undefined_interval_decides_nothing() {
        for (value, radius) in [(1.0, 0.2), (1.2, 0.15), (f64::NAN, 0.0), (1.0, f64::NAN)] {
            let (band, interval) = (Band::Near(1.0, 0.1), Interval { value, radius });
            assert!(!band.contains(interval) && !band.excludes(interval));
        }
    }
}
