//! Where new units start. Their outer weights are 0, so the network stays the same function.

use hilbert::{LANES, Real, Row};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::Scaled;
use crate::ridge::Ridge;

/// The slope of a new unit's argument: it bends within about one scale of its input.
const SHARPNESS: f64 = 2.5;

/// The most that it first reads of each other input, so that no two units are alike.
const JITTER: f64 = 0.5;

/// Adds local units up to this `width`. Each follows one of the fields, and bends at one of the
/// `channels`' own points. Together they are spread evenly over that field's range.
pub(super) fn add_local(
    local: &mut Ridge,
    width: usize,
    scaled: &Scaled,
    channels: &[Row],
    random: &mut ChaCha8Rng,
) {
    let (points, first) = (scaled.weights.len(), local.width());
    for j in first..width {
        let (field, share) = (j % scaled.leading, ((j - first) as f64 + 0.5) / (width - first) as f64);
        let values = hilbert::kernel::flat(&channels[field * points..][..points]);
        let (low, high) =
            values.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        let (point, lane) = (random.random_range(0..points), random.random_range(0..LANES));
        let of_channels = channels[point..].iter().step_by(points).map(|row| row[lane]);
        let mut through: Vec<_> = of_channels
            .chain(scaled.given.iter().skip(point).step_by(points).copied())
            .map(f32::wide)
            .collect();
        let mut weights: Vec<_> = through.iter().map(|_| random.random_range(-JITTER..JITTER)).collect();
        (weights[field], through[field]) = (SHARPNESS, low.wide() + share * (high - low).wide());
        let bias = -weights.iter().zip(&through).map(|(w, x)| w * x).sum::<f64>();
        local.inner.extend(weights.into_iter().chain([bias]));
        local.outer.push(0.0);
    }
}

/// Adds units to the head up to this `width`, spread over a centred reduction with this `deviation`.
pub(super) fn add_to_head(head: &mut Ridge, width: usize, deviation: f64) {
    let count = width.saturating_sub(head.width());
    for j in 0..count {
        let place = 4.0 * (j as f64 + 0.5) / count as f64 - 2.0;
        head.inner.extend([SHARPNESS / deviation, -SHARPNESS * place]);
        head.outer.push(0.0);
    }
}
