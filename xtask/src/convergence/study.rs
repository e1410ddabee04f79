//! A prediction, the experiment that tests it, and the verdict.

use std::fmt::{self, Display};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::interval::{Band, Interval, slope};

/// The code as it is, or a deliberately wrong variant of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    Right,
    Wrong,
}

impl Variant {
    /// Its share of the sampling. Noise cannot reject a control, so a control may do with less.
    pub fn share(self, blocks: usize) -> usize {
        if self == Self::Right { blocks } else { blocks / 4 }
    }

    /// The variance that stands for the eigenvalue λ. Scaling the noise by Q instead of Q^½ squares it.
    pub fn variance(self, lambda: f64) -> f64 {
        if self == Self::Right { lambda } else { lambda * lambda }
    }
}

/// The name of the control that [`Variant::variance`] makes.
pub const Q_FOR_ITS_ROOT: &str = "Q in place of its root";

/// What one independent repetition of an experiment measures.
pub struct Replicate {
    /// The errors at each level in turn, with their signs. A level may have several. Their root mean
    /// square is taken after the replicates are averaged, which keeps the bias and drops the noise.
    pub errors: Vec<f64>,
    /// The limit that the levels approach, over its true value.
    pub limit: f64,
}

/// A claim that an error falls like a power of 1 / level, towards a known limit.
#[derive(Serialize)]
pub struct Study {
    pub name: String,
    pub claim: String,
    /// What the levels count, and what is measured at each.
    pub axes: [&'static str; 2],
    pub levels: Vec<usize>,
    pub order: Band,
    /// What [`Replicate::limit`] is, and how far from 1 it may be.
    pub limit: (&'static str, f64),
    /// What is wrong in [`Variant::Wrong`].
    pub control: &'static str,
    pub replicates: usize,
    #[serde(skip)]
    pub experiment: Experiment,
}

/// One replicate, from a variant, the levels and a seed.
pub type Experiment = Box<dyn Fn(Variant, &[usize], u64) -> Result<Replicate> + Sync>;

/// The replicates of one variant, summed up.
#[derive(Serialize)]
pub struct Measurement {
    pub errors: Vec<Interval>,
    order: Interval,
    limit: Interval,
}

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub study: &'a Study,
    pub right: Measurement,
    pub wrong: Measurement,
    pub passed: bool,
}

impl Study {
    /// It passes if both intervals of the right variant lie inside their bands, and one of the
    /// wrong variant lies outside.
    pub fn run(&self, seed: u32) -> Result<Report<'_>> {
        let (right, wrong) = (self.measure(Variant::Right, seed)?, self.measure(Variant::Wrong, seed)?);
        let holds = self.checks(&right).iter().all(|&(band, interval)| band.contains(interval));
        Ok(Report { study: self, passed: holds && self.rejects(&wrong), right, wrong })
    }

    fn measure(&self, variant: Variant, seed: u32) -> Result<Measurement> {
        let replicate = |k| (self.experiment)(variant, &self.levels, (u64::from(seed) << 32) + k as u64);
        let replicates: Vec<_> =
            (0..self.replicates).into_par_iter().map(replicate).collect::<Result<_>>()?;
        let (errors, limits): (Vec<_>, Vec<_>) =
            replicates.into_iter().map(|r| (r.errors, vec![r.limit])).unzip();
        let levels: Vec<_> = self.levels.iter().map(|&level| level as f64).collect();
        let sizes = |errors: &[f64]| -> Vec<_> {
            let size =
                |errors: &[f64]| (errors.iter().map(|e| e * e).sum::<f64>() / errors.len() as f64).sqrt();
            errors.chunks(errors.len() / levels.len()).map(size).collect()
        };
        Ok(Measurement {
            errors: (0..levels.len()).map(|j| Interval::of(&errors, |errors| sizes(errors)[j])).collect(),
            order: Interval::of(&errors, |errors| -slope(&levels, &sizes(errors))),
            limit: Interval::of(&limits, |limit| limit[0]),
        })
    }

    fn checks(&self, measured: &Measurement) -> [(Band, Interval); 2] {
        [(self.order, measured.order), (Band::Near(1.0, self.limit.1), measured.limit)]
    }

    fn rejects(&self, measured: &Measurement) -> bool {
        self.checks(measured).iter().any(|&(band, interval)| band.excludes(interval))
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { study, right, wrong, passed } = self;
        writeln!(f, "{} {}: {}", if *passed { "PASS" } else { "MISS" }, study.name, study.claim)?;
        let names = [("order", study.axes[1]), ("limit", study.limit.0)];
        for ((kind, what), (band, interval)) in names.iter().zip(study.checks(right)) {
            let (verdict, band) = (if band.contains(interval) { "ok" } else { "MISS" }, band.to_string());
            writeln!(f, "  {kind}    predicted {band:<12} measured {interval}  {verdict:<4} {what}")?;
        }
        let verdict = if study.rejects(wrong) { "rejected" } else { "NOT REJECTED" };
        writeln!(f, "  control  order {}, limit {}  {verdict}: {}", wrong.order, wrong.limit, study.control)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a study of order 1 passes, given the order and the limit of each variant.
    fn passes(right: [f64; 2], wrong: [f64; 2]) -> bool {
        let study = Study {
            name: String::new(),
            claim: String::new(),
            axes: ["", ""],
            levels: vec![2, 4, 8],
            order: Band::Near(1.0, 0.1),
            limit: ("", 0.01),
            control: "",
            replicates: 3,
            experiment: Box::new(move |variant, levels, _| {
                let [order, limit] = if variant == Variant::Right { right } else { wrong };
                Ok(Replicate { errors: levels.iter().map(|&n| (n as f64).powf(-order)).collect(), limit })
            }),
        };
        study.run(0).unwrap().passed
    }

    #[test]
    fn a_pass_needs_the_order_the_limit_and_a_rejected_control() {
        let (good, slow, biased) = ([1.0, 1.0], [0.5, 1.0], [1.0, 1.1]);
        assert!(passes(good, slow) && passes(good, biased));
        assert!(!passes(slow, biased) && !passes(biased, slow) && !passes(good, good));
    }
}
