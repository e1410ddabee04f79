//! Tells which states are far from those that a node was trained on.

use hilbert_expr::{Expr, Function};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::features::Frame;
use super::network::{Law, Training};
use crate::problem::or_one;

/// The blocks of training states that a fence is measured on.
const BLOCKS: usize = 16;

/// A fence is as wide as leaves out about one training state in this many, were they normal.
const RARITY: f64 = 100.0;

/// A feature that never varied in training has this share of a scale as its room.
const ROOM: f64 = 1e-2;

/// The bounds on each feature: the reductions, and then the coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fence {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

fn features(frame: &Frame, x: &Expr) -> Expr {
    frame.read(&Vec::from_iter(0..frame.reductions.len() + x.width()), x)
}

fn room(law: &Law) -> f64 {
    ROOM * or_one(law.scale.iter().copied().fold(0.0, f64::max))
}

impl Fence {
    /// Each side has its own width, from the fourth moment on that side, so that skewed laws fit.
    pub fn around(training: &Training, law: &Law) -> Self {
        let Training { context, engine, frame, chunks, states, .. } = training;
        let read = Function::new([context.dimension()], |[x]| [features(frame, x)]).compile();
        let first = states.par_iter().zip(chunks).filter(|(_, chunk)| chunk.start < BLOCKS);
        let values: Vec<_> = first.map(|(x, _)| engine.run(&read, [x])).collect();
        let [moments] = engine.moments(&values, |[values]| [values]);

        let scale: Vec<_> = moments.variance.iter().map(|variance| or_one(variance.sqrt())).collect();
        let sides = Function::new([scale.len()], |[values]| {
            let scaled = (values - Expr::constant(&moments.mean)) / Expr::constant(&scale);
            [scaled.min(0.0).square(), scaled.max(0.0).square()]
        })
        .compile();
        let sides: Vec<_> = values.par_iter().map(|[values]| engine.run(&sides, [values])).collect();
        let [below, above] = engine.moments(&sides, |sides| sides.each_ref());

        let (deviations, room) = ((2.0 * (RARITY * scale.len() as f64).ln()).sqrt(), room(law));
        let [low, high] = [(-1.0, below), (1.0, above)].map(|(sign, side)| {
            let bound = |k: usize| {
                // Each side of a normal law has the fourth moment 3/2.
                let width = scale[k] * (side.square(k) / 1.5).powf(0.25);
                let least = law.reductions.get(k).map_or(room, |scale| ROOM * scale);
                moments.mean[k] + sign * deviations * width.max(least)
            };
            (0..scale.len()).map(bound).collect()
        });
        Self { low, high }
    }

    /// One that bounds no single feature, and leaves the distance to the law's own scales.
    pub fn open(law: &Law) -> Self {
        let (features, far) = (law.reductions.len() + law.centre.len(), f64::from(f32::MAX).sqrt());
        Self { low: vec![-far; features], high: vec![far; features] }
    }

    pub fn suits(&self, features: usize) -> bool {
        self.low.len() == features && self.high.len() == features
    }

    /// Positive where a feature is beyond its bounds, or all coordinates are about two scales away.
    pub fn excess(&self, law: &Law, frame: &Frame, x: &Expr) -> Expr {
        let bounds = || self.low.iter().zip(&self.high);
        let middle = Expr::constant(&bounds().map(|(low, high)| low / 2.0 + high / 2.0).collect::<Vec<_>>());
        let half = Expr::constant(&bounds().map(|(low, high)| high / 2.0 - low / 2.0).collect::<Vec<_>>());
        let beyond = ((features(frame, x) - middle).abs() - half).max(0.0).sum();
        let scale: Vec<_> = law.scale.iter().map(|scale| scale.max(room(law))).collect();
        let scaled = (x.apply(&frame.to) - Expr::constant(&law.centre)) / Expr::constant(&scale);
        // The mean of χ² is its degrees of freedom. The 32 is six deviations of one coordinate.
        beyond.max(scaled.dot(&scaled) - (4 * x.width() + 32) as f64)
    }
}
