//! The control variate: the even part of each local unit's noise, less its mean.
//!
//! A fixed linear map stands for how the noise moves the channels. Their covariance at each point is
//! that map's own, so the mean is exactly zero however well it stands for the step.

use deeponet::field::{FieldNet, Sensors};
use deeponet::ridge::Ridge;
use hilbert::{Block, LANES, Operator, Row, block, vectorised};
use hilbert_expr::{Expr, Function};

use crate::error::Result;
use crate::problem::or_one;
use crate::value::network::Passage;
use crate::value::variate::{Shaken, noise_ratio};

/// Where the noise of the typical state is weaker than this share of its mean square, it says little
/// of that of others.
const WEAK: f64 = 0.02;

/// Each pair of channels, once.
fn pairs(channels: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..channels).flat_map(|a| (0..=a).map(move |b| (a, b)))
}

/// The covariance of each pair of channels at all points in turn, if standard normals give these `moves`.
fn covariances(moves: &Function<1>, sensors: &Sensors) -> Vec<f64> {
    let (program, modes, points) = (moves.compile(), moves.inputs[0].width(), sensors.points());
    let (mut sums, mut scratch) = (vec![0.0; pairs(sensors.channels()).count() * points], Vec::new());
    for first in (0..modes).step_by(LANES) {
        let units: Block<f64> = block::unit_vectors(modes, first);
        let [images] = program.run([&units], &mut scratch);
        let channels: Vec<&[Row<f64>]> = images.chunks(points).collect();
        for (sums, (a, b)) in sums.chunks_mut(points).zip(pairs(channels.len())) {
            vectorised!(for ((sum, a), b) in sums.iter_mut().zip(channels[a]).zip(channels[b]) {
                *sum += a.dot(b);
            });
        }
    }
    sums
}

/// The even part of the noise of a local network at one point.
fn at_point(local: &Ridge, inputs: &Expr, [moves, covariances]: [&Expr; 2]) -> Expr {
    let (channels, pairs) = (moves.width(), Vec::from_iter(pairs(moves.width())));
    let variances = covariances.select((0..pairs.len()).filter(|&pair| pairs[pair].0 == pairs[pair].1));
    let of_squares = (moves.square() - variances).dot(&Expr::constant(&local.square[..channels]));
    // A head has no units if its reduction does not vary.
    if local.width() == 0 {
        return of_squares;
    }
    let to_variances = Operator::from_fn(local.width(), pairs.len(), |j, pair| {
        let (a, b) = pairs[pair];
        local.weight(j, a) * local.weight(j, b) * if a == b { 1.0 } else { 2.0 }
    });
    let units = Shaken::new(
        &local.pre_activations(&(inputs - Expr::constant(&local.centre))),
        &moves.apply(&Operator::from_fn(local.width(), channels, |j, k| local.weight(j, k))),
        &covariances.apply(&to_variances),
    );
    units.even.dot(&Expr::constant(&local.outer)) + of_squares
}

pub(super) fn control_variate(nets: &[FieldNet], passage: &Passage) -> Result<Expr> {
    let Passage { context, t, h, to, law, x, normals, .. } = *passage;
    let (model, sensors, time) = (&context.between_jumps, to.sensors()?, context.inside(t + h / 2.0));
    let (m, points, halfway) = (context.noise_modes(), sensors.points(), model.semigroup.at(h / 2.0)?);
    let moved = |x: &Expr, xi: &Expr| {
        sensors.read(&(h.sqrt() * &model.diffusion.call([&time, x, xi])[0]).apply(&halfway).apply(&to.to))
    };
    let corner: Vec<_> = law.centre.iter().zip(&law.scale).map(|(centre, scale)| centre + scale).collect();
    let typical = Expr::constant(&to.from.apply(&corner)?);
    let moves = Function::new([m], |[xi]| [moved(&typical, xi)]);
    let covariances = Expr::constant(&covariances(&moves, &sensors));
    let [own] = moves.call([&normals.select(0..m)]);

    // Noise that depends on the state is as much stronger at each point as two fixed noises show.
    let ratio = (!model.is_additive()).then(|| {
        let probes =
            [1.0, -1.0].map(|sign: f64| Vec::from_iter((0..m).map(|k| sign.powi((k / 2 % 2) as i32))));
        let square = |x: &Expr| {
            let [a, b] =
                probes.each_ref().map(|probe| moved(x, &Expr::constant(probe)).select(0..points).square());
            a + b
        };
        let usual = square(&typical);
        let least = WEAK * or_one(usual.sum().as_constant().map_or(0.0, |sum| sum[0])) / points as f64;
        (square(x) / usual.max(least)).frozen()
    });

    let channels = sensors.read(&passage.still().apply(&to.to));
    let (weights, strength) = (Expr::constant(sensors.weights()), noise_ratio(passage, &typical));
    let of_net = |net: &FieldNet| {
        let local = match &ratio {
            None => sensors.at_each(&channels, [&own, &covariances], |inputs, noise| {
                at_point(&net.local, inputs, noise)
            }),
            Some(ratio) => sensors.at_each(
                &channels,
                [&own, &covariances, ratio],
                |inputs, [own, covariances, ratio]| {
                    at_point(&net.local, inputs, [&(ratio.sqrt() * own), &(ratio * covariances)])
                },
            ),
        };
        let reduction = Function::new([channels.width()], |[channels]| [net.reduction(&sensors, channels)]);
        let outputs = [reduction.outputs[0].clone(), reduction.outputs[0].gradient(&reduction.inputs[0])];
        let [reduction, gradient] = Function { inputs: reduction.inputs, outputs }.call([&channels]);
        let head = Function::new([1], |[r]| [net.head.graph(r)]);
        let [slope] =
            Function { outputs: [head.outputs[0].gradient(&head.inputs[0])], ..head }.call([&reduction]);
        // The head is a network of one channel, which the noise moves along the reduction's gradient.
        let along = (&strength * moves.outputs[0].pull_back(&gradient, &moves.inputs[0])).frozen();
        let of_head =
            at_point(&net.head, &reduction.frozen(), [&along.dot(&normals.select(0..m)), &along.dot(&along)]);
        slope.frozen() * local.dot(&weights) + of_head
    };
    Ok(nets.iter().fold(0.0.into(), |sum: Expr, net| sum + of_net(net)))
}
