//! Where a network's new units start.

use deeponet::ridge::Ridge;
use hilbert::{Block, LANES, Real, block};

use crate::backend::Labelled;
use crate::problem::or_one;
use crate::value::scaling::Scaling;

/// The mean squared cosine between a reduction's gradient and the labels' at which units follow it.
const ALIGNED: f64 = 0.2;

/// The slope of a new unit's argument: it bends within about one scale of the states.
const SHARPNESS: f64 = 2.5;

/// How much a new unit's direction and the logarithm of its sharpness vary, so that no two are alike.
const JITTER: f64 = 0.35;

/// A new unit bends at this multiple of a sample, so that the tails get units too. A copy goes further out.
const OUTWARDS: [f64; 2] = [1.3, 2.0];

/// Adds units that bend at a sample, each along a direction in which the labels change.
pub(crate) fn add_units(
    ridge: &mut Ridge,
    width: usize,
    &Scaling { reductions, zoom, .. }: &Scaling,
    Labelled { inputs, gradient, tangents, .. }: &Labelled<Block>,
    random: &Block<f64>,
) {
    let d = ridge.inputs.len();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let unit_length = |v: Vec<f64>| v.iter().map(|x| x / or_one(dot(&v, &v).sqrt())).collect::<Vec<_>>();
    let slope = |lane: usize| unit_length(block::lane(gradient, lane % LANES));
    // How well each reduction's gradient lines up with the labels.
    let alignment = |r: usize| {
        (0..LANES)
            .map(|i| {
                dot(
                    &slope(i),
                    &unit_length(block::lane(&tangents[r * (d - reductions)..][..d - reductions], i)),
                )
                .powi(2)
            })
            .sum::<f64>()
            / LANES as f64
    };
    let alignments: Vec<_> = (0..reductions).map(alignment).collect();
    let is_aligned = alignments.iter().any(|&alignment| alignment > ALIGNED);

    // Most units that are added to a trained network copy the direction of one that has proved useful,
    // further out.
    let mut proven: Vec<_> = ridge
        .units()
        .zip(&ridge.outer)
        .map(|(unit, a)| (a.abs() * dot(&unit[..d], &unit[..d]).sqrt(), unit[..d].to_vec()))
        .collect();
    proven.sort_by(|a, b| b.0.total_cmp(&a.0));
    let proven: Vec<_> = proven.into_iter().take(ridge.width() / 2).map(|(_, w)| w).collect();

    let mut steepest: Vec<_> = (0..LANES).collect();
    let steepness = |&lane: &usize| gradient.iter().map(|row| row[lane].powi(2)).sum::<f32>();
    steepest.sort_by(|a, b| steepness(b).total_cmp(&steepness(a)));

    for j in ridge.width()..width {
        let noise = block::lane(&random[j / LANES * (d + 1)..][..=d], j % LANES);
        let direction = if is_aligned && j % 2 == 0 {
            (0..d).map(|k| alignments.get(k).map_or(0.0, |alignment| alignment.powi(4) * noise[k])).collect()
        } else {
            let (first, second) = (slope(j), slope(j + 7));
            let along = unit_length(first.iter().zip(&second).map(|(a, b)| a + noise[d] * b).collect());
            (0..d)
                .map(|k| {
                    k.checked_sub(reductions)
                        .map_or(0.0, |k| along[k] + JITTER * noise[reductions + k] / (d as f64).sqrt())
                })
                .collect()
        };
        // Where labels change within a short length, a third of the units start that sharp, and there.
        let is_at_jump = zoom < 0.5 && j % 3 == 0;
        let sharpness = SHARPNESS * (JITTER * noise[d]).exp() * if is_at_jump { 1.0 } else { zoom };
        let fresh = || unit_length(direction).iter().map(|w| sharpness * w).collect();
        let (w, reach, lane): (Vec<_>, _, _) = match proven.get(j % proven.len().max(1)).filter(|_| j % 4 > 0)
        {
            _ if is_at_jump => (fresh(), 1.0, steepest[j / 3 % 4]),
            Some(w) => (w.clone(), OUTWARDS[1], j % LANES),
            None => (fresh(), OUTWARDS[0], j % LANES),
        };
        let through: Vec<_> = inputs[..d].iter().map(|row| reach * row[lane].wide()).collect();
        let bias = -dot(&w, &through);
        ridge.inner.extend(w.into_iter().chain([bias]));
        ridge.outer.push(0.0);
    }
}
