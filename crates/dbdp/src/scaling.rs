//! Brings a node's features and labels to size 1, and chooses the coordinates that its network reads.

use hilbert_expr::{Expr, Function};

use crate::Sizes;
use crate::context::Context;
use crate::engine::Moments;
use crate::timeline::Node;

/// The share of the horizon's noise that is added to each coordinate's variance. It gives weight to
/// stiff modes, which vary little but count in z.
const NOISE_SHARE: f64 = 0.05;

/// How the features and the value are brought to size 1.
pub(crate) struct Scaling {
    /// For every feature: the reductions, then the coordinates.
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
    /// The features that the network reads.
    pub inputs: Vec<usize>,
    /// The coordinates among those, from the most important.
    pub ranking: Vec<usize>,
    pub offset: f64,
    pub size: f64,
    /// The share of each scale that the network takes as its unit of length.
    pub zoom: f64,
}

/// A scale that can be divided by.
pub(crate) fn or_one(scale: f64) -> f64 {
    if scale > 1e-30 { scale } else { 1.0 }
}

impl Scaling {
    pub fn new(
        [value, reductions, coordinates, gradient, tangents, noise]: &[Moments; 6],
        derived: usize,
        later: &[Node],
        context: &Context,
        sizes: &Sizes,
    ) -> Self {
        let n = coordinates.mean.len();
        let spread: Vec<_> = (0..n)
            .map(|k| {
                (coordinates.variance(k) + NOISE_SHARE * context.horizon() * noise.square[k])
                    .sqrt()
                    .max(1e-4 * coordinates.mean[k].abs())
            })
            .collect();
        let floor = 1e-5 * or_one(spread.iter().copied().fold(0.0, f64::max));
        let spread: Vec<_> = spread.iter().map(|s| s.max(floor)).collect();
        let energy = |squares: &[f64]| -> Vec<f64> {
            squares.iter().zip(&spread).map(|(square, s)| square * s * s).collect()
        };
        let of_reduction = |r: usize| {
            or_one(
                reductions
                    .variance(r)
                    .max(energy(&tangents.square[r * n..]).iter().sum())
                    .sqrt()
                    .max(1e-4 * reductions.mean[r].abs()),
            )
        };

        // A network is also read at later times, where a reduction that decays fast is far larger. One
        // that has died away since T must fade from the inputs, or its weights would overflow.
        let share = |node: Option<&Node>, share: f64, r: usize| {
            node.and_then(|node| node.reductions.get(r)).map_or(0.0, |scale| share * scale)
        };
        let least = |r: usize| share(later.last(), 0.8, r).max(share(later.first(), 1e-4, r));

        // Leave out the coordinates along which u changes least.
        let energies = energy(&gradient.square);
        let (total, mut order): (f64, Vec<_>) = (energies.iter().sum(), (0..n).collect());
        order.sort_by(|&a, &b| energies[b].total_cmp(&energies[a]));
        let mut left_out = 0.0;
        let negligible = order.iter().rev().take_while(|&&k| {
            left_out += energies[k];
            left_out <= sizes.neglect * total
        });
        order.truncate((n - negligible.count()).clamp(1, sizes.inputs));
        let ranked = order.clone();
        order.sort_unstable();

        // Near a jump of φ, a few noisy gradient labels would outweigh all the values.
        let is_rough = context.equation.problem.is_rough() && total > 0.0;
        let zoom = if is_rough { (3.0 * value.variance(0) / total).clamp(1e-3, 1.0) } else { 1.0 };
        Self {
            zoom,
            centre: [&reductions.mean[..derived], &coordinates.mean].concat(),
            scale: (0..derived)
                .map(|r| of_reduction(r).max(least(r)))
                .chain(spread.iter().copied())
                .collect(),
            inputs: (0..derived).chain(order.iter().map(|k| derived + k)).collect(),
            ranking: ranked.iter().map(|k| order.partition_point(|other| other < k)).collect(),
            offset: value.mean[0],
            size: or_one((value.variance(0) + zoom * zoom * total).sqrt().max(1e-6 * value.mean[0].abs())),
        }
    }

    pub fn of_inputs(&self, list: &[f64]) -> Vec<f64> {
        self.inputs.iter().map(|&input| list[input]).collect()
    }

    /// The unit of length of each input.
    pub fn units(&self) -> Vec<f64> {
        self.of_inputs(&self.scale).iter().map(|scale| self.zoom * scale).collect()
    }

    /// (value, reductions, coordinates, gradient, tangents) ↦ what a fit reads.
    pub fn function(&self, derived: usize, widths: [usize; 5]) -> Function<5, 4> {
        let (n, d) = (widths[2], self.inputs.len());
        let chosen = || self.inputs[derived..].iter().map(move |input| input - derived);
        let (scale, ones) = (self.units(), Expr::constant(&[1.0]).embed(d, d + 1));
        Function::new(widths, |[value, reductions, coordinates, gradient, tangents]| {
            let mut features = coordinates.select(chosen()).embed(derived, d);
            let mut scaled_tangents = tangents.clone();
            if derived > 0 {
                features = features + reductions.embed(0, d);
                let factors: Vec<_> = scale[..derived]
                    .iter()
                    .flat_map(|own| scale[derived..].iter().map(move |s| s / own))
                    .collect();
                scaled_tangents = tangents
                    .select((0..derived).flat_map(|r| chosen().map(move |k| r * n + k)))
                    * Expr::constant(&factors);
            }
            let inputs = (features - Expr::constant(&self.of_inputs(&self.centre))) / Expr::constant(&scale);
            [
                inputs.embed(0, d + 1) + ones,
                (value - self.offset) / self.size,
                gradient.select(chosen()) * (Expr::constant(&scale[derived..]) / self.size),
                scaled_tangents,
            ]
        })
    }
}
