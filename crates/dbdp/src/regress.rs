//! The default way to train one time step: label once, then fit values and gradients together.

use deeponet::ridge::{Fitting, Ridge, knob};
use hilbert::{Block, LANES, Real, block};
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::backward::Stage;
use crate::engine::{Batch, Moments, Purpose};
use crate::features::Frame;
use crate::timeline::{Net, Node};
use crate::{Result, Sizes};

/// The share of the horizon's noise that is added to each coordinate's variance. It gives weight to
/// stiff modes, which vary little but count in z.
const NOISE_SHARE: f64 = 0.05;

/// How the features and the value are brought to size 1.
struct Scaling {
    /// For every feature: the reductions, then the coordinates.
    centre: Vec<f64>,
    scale: Vec<f64>,
    /// The features that the network reads.
    inputs: Vec<usize>,
    /// The coordinates among those, from the most important.
    ranking: Vec<usize>,
    offset: f64,
    size: f64,
}

fn or_one(scale: f64) -> f64 {
    if scale > 1e-30 { scale } else { 1.0 }
}

impl Scaling {
    fn new(
        [value, reductions, coordinates, gradient, tangents, noise]: &[Moments; 6],
        derived: usize,
        horizon: f64,
        sizes: &Sizes,
    ) -> Self {
        let n = coordinates.mean.len();
        let spread: Vec<_> = (0..n)
            .map(|k| {
                (coordinates.variance(k) + NOISE_SHARE * horizon * noise.square[k])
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

        Self {
            centre: [&reductions.mean[..derived], &coordinates.mean].concat(),
            scale: (0..derived).map(of_reduction).chain(spread.iter().copied()).collect(),
            inputs: (0..derived).chain(order.iter().map(|k| derived + k)).collect(),
            ranking: ranked.iter().map(|k| order.partition_point(|other| other < k)).collect(),
            offset: value.mean[0],
            size: or_one((value.variance(0) + total).sqrt().max(1e-6 * value.mean[0].abs())),
        }
    }

    fn of_inputs(&self, list: &[f64]) -> Vec<f64> {
        self.inputs.iter().map(|&input| list[input]).collect()
    }

    /// (value, reductions, coordinates, gradient, tangents) ↦ what a fit reads.
    fn function(&self, derived: usize, widths: [usize; 5]) -> Function<5, 4> {
        let (n, d) = (widths[2], self.inputs.len());
        let chosen = || self.inputs[derived..].iter().map(move |input| input - derived);
        let (scale, ones) = (self.of_inputs(&self.scale), Expr::constant(&[1.0]).embed(d, d + 1));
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

/// Adds units that bend at a sample, each along a direction in which the labels change.
fn add_units(
    ridge: &mut Ridge,
    width: usize,
    derived: usize,
    [inputs, _, gradient, tangents]: &[Block; 4],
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
                dot(&slope(i), &unit_length(block::lane(&tangents[r * (d - derived)..][..d - derived], i)))
                    .powi(2)
            })
            .sum::<f64>()
            / LANES as f64
    };
    let alignments: Vec<_> = (0..derived).map(alignment).collect();
    let is_aligned = alignments.iter().any(|&alignment| alignment > 0.2);

    // Most units that are added to a trained network copy the direction of one that has proved useful,
    // further out.
    let mut proven: Vec<_> = ridge
        .units()
        .zip(&ridge.outer)
        .map(|(unit, a)| (a.abs() * dot(&unit[..d], &unit[..d]).sqrt(), unit[..d].to_vec()))
        .collect();
    proven.sort_by(|a, b| b.0.total_cmp(&a.0));
    let proven: Vec<_> = proven.into_iter().take(ridge.width() / 2).map(|(_, w)| w).collect();

    for j in ridge.width()..width {
        let noise = block::lane(&random[j / LANES * (d + 1)..][..=d], j % LANES);
        let direction = if is_aligned && j % 2 == 0 {
            (0..d).map(|k| alignments.get(k).map_or(0.0, |alignment| alignment.powi(4) * noise[k])).collect()
        } else {
            let (first, second) = (slope(j), slope(j + 7));
            let along = unit_length(first.iter().zip(&second).map(|(a, b)| a + noise[d] * b).collect());
            (0..d)
                .map(|k| {
                    k.checked_sub(derived)
                        .map_or(0.0, |k| along[k] + 0.3 * noise[derived + k] / (d as f64).sqrt())
                })
                .collect()
        };
        let sharpness = knob("SHARP", 2.5) * (0.4 * noise[d]).exp();
        let (w, reach): (Vec<_>, _) = match proven.get(j % proven.len().max(1)).filter(|_| j % 4 > 0) {
            Some(w) => (w.clone(), knob("THR2", 2.0)),
            None => (unit_length(direction).iter().map(|w| sharpness * w).collect(), knob("THR", 1.3)),
        };
        let through: Vec<_> = inputs[..d].iter().map(|row| reach * row[j % LANES].wide()).collect();
        let bias = -dot(&w, &through);
        ridge.inner.extend(w.into_iter().chain([bias]));
        ridge.outer.push(0.0);
    }
}

impl Stage<'_> {
    /// Fits a network, from `warm`, to a label of (x, normals) at these states of node `i`.
    /// It returns the work too, or nothing if a label is not finite.
    pub fn regress(
        &self,
        i: usize,
        frame: &Frame,
        label: &Function<2>,
        states: &[Batch],
        warm: &Ridge,
        iterations: usize,
    ) -> Result<Option<(Node, f64)>> {
        let Self { context, engine, sizes, .. } = self;
        let (Function { inputs: [x, normals], outputs: [value] }, derived) = (label, frame.reductions.len());
        let reductions: Vec<_> =
            frame.reductions.iter().map(|reduction| reduction.call([x])[0].clone()).collect();
        let tangents: Vec<_> =
            reductions.iter().map(|reduction| frame.gradient(&reduction.gradient(x))).collect();
        let joined = |parts: &[Expr]| if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) };
        let [noise] = context.equation.model.diffusion.call([
            &self.grid.time(i as f64).into(),
            x,
            &normals.select(0..context.noise_modes()),
        ]);
        let outputs = [
            value.clone(),
            joined(&reductions),
            x.apply(&frame.to),
            frame.gradient(&value.gradient(x)),
            joined(&tangents),
            noise.apply(&frame.to),
        ];
        let widths = std::array::from_fn(|k| outputs[k].width());
        let program = Function { inputs: label.inputs.clone(), outputs }.compile();

        let labels: Vec<_> = states
            .par_iter()
            .zip(self.chunks())
            .map(|(x, chunk)| {
                engine.run(&program, [x, &engine.normals(Purpose::Labels, i, &chunk, normals.width())])
            })
            .collect();
        let moments = engine.moments(&labels, |batches| batches.each_ref());
        if !moments.iter().all(Moments::is_finite) {
            return Ok(None);
        }
        let scaling = Scaling::new(&moments, derived, context.horizon(), sizes);
        let scaler = scaling.function(derived, widths).compile();
        let samples: Vec<_> = labels
            .into_par_iter()
            .map(|batches| engine.run(&scaler, std::array::from_fn(|k| &batches[k])))
            .collect();

        let (scale, d) = (scaling.of_inputs(&scaling.scale), scaling.inputs.len());
        let mut ridge = warm.rebased(&scaling.inputs, &scaling.of_inputs(&scaling.centre));
        ridge.constant = if warm.inputs.is_empty() { 0.0 } else { ridge.constant - scaling.offset };
        let mut ridge = ridge.scaled(&scale, 1.0 / scaling.size);
        if ridge.outer.iter().all(|&a| a == 0.0) {
            // Units that have never been used were placed for other labels.
            (ridge.outer, ridge.inner) = (Vec::new(), Vec::new());
        }
        if ridge.width() < sizes.width {
            let random = engine.stream(Purpose::Units, i, 0).normals(sizes.width.div_ceil(LANES) * (d + 1));
            add_units(&mut ridge, sizes.width, derived, &engine.first_block(&samples), &random);
        }

        let (count, mut work) =
            (self.blocks() * LANES, ((program.cost() + scaler.cost()) * self.blocks() * LANES) as f64);
        let loss = ridge.fit(
            Fitting {
                samples: count,
                derived,
                iterations,
                ranking: &scaling.ranking,
                goal: knob("GOAL", 0.05) * self.settings.tolerance,
            },
            |pass| {
                work += pass.cost(count);
                engine.pass(pass, self.blocks(), &samples)
            },
        );
        if knob("TRACE", 0.0) > 1.0 {
            eprintln!(
                "  node {i} d {d} loss {:.2e} size {:.2e} amax {:.2} work {work:.0} prog {}",
                loss.sqrt(),
                scaling.size,
                ridge.outer.iter().fold(0.0f64, |m, a| m.max(a.abs())),
                program.cost()
            );
        }
        let mut ridge = ridge.scaled(&scale.iter().map(|s| 1.0 / s).collect::<Vec<_>>(), scaling.size);
        ridge.constant += scaling.offset;
        let node = Node {
            net: Net::Ridge(ridge),
            centre: scaling.centre[derived..].to_vec(),
            scale: scaling.scale[derived..].to_vec(),
            size: moments[0].square[0].sqrt(),
            loss,
        };
        Ok(loss.is_finite().then_some((node, work)))
    }
}
