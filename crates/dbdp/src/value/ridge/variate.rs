//! The control variate: the part of û(X′) that is of second order in the noise, less its mean.
//!
//! Near a typical state the features move by Vξ + ½Dξ². The network's own curvature then gives
//! that part in closed form. Its mean is exactly zero whatever V and D are.

use deeponet::ridge::Ridge;
use hilbert::nalgebra::DMatrix;
use hilbert::{LANES, Operator, Row, block};
use hilbert_expr::{Expr, Function, Program};

use stochastic::Scheme;

use crate::error::Result;
use crate::value::network::{Law, Passage};
use crate::value::variate::{Shaken, noise_ratio, operator};

/// The most modes of the noise that it covers. Its matrices have a column for each.
const MOST_MODES: usize = 256;

/// The most modes times coefficients for which the curvature of ψ is found. Each mode runs the whole network.
const CURVATURE_WORK: usize = 1 << 16;

/// Lanes 2j and 2j + 1 move one mode up and down, and the last lane moves none.
const PAIRS: usize = LANES / 2 - 1;

/// The share of Σ λ² that may lie in the modes that it leaves out.
const LEFT_OUT: f64 = 1e-5;

/// A Hessian counts as diagonal if its row sums give its diagonal to within this share.
const NEARLY_DIAGONAL: f64 = 0.2;

/// The modes of the noise that it covers, from the strongest: those that the network reads, and all
/// but a trace of Σ λ².
fn covered_modes(Passage { context, to, .. }: &Passage, ridge: &Ridge) -> Vec<usize> {
    let (spde, mut ranked) = (&context.problem().spde, Vec::from_iter(0..context.noise_modes()));
    if let Some(variances) = spde.noise.as_ref().map(|noise| noise.eigenvalues()) {
        ranked.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        let (reductions, modes) = (to.reductions.len(), spde.noise_indices());
        let mut is_read = vec![false; spde.noise_dimension()];
        ridge.inputs[reductions..].iter().for_each(|input| is_read[modes[input - reductions]] = true);
        let mut room = LEFT_OUT * variances.iter().map(|variance| variance * variance).sum::<f64>();
        let negligible = ranked.iter().rev().take_while(|&&k| {
            room -= variances[k].powi(2);
            room > 0.0 && !is_read[k]
        });
        ranked.truncate(ranked.len() - negligible.count());
    }
    ranked.truncate(MOST_MODES);
    ranked
}

/// V and D of a map from (x, ξ) at one state, by central differences.
fn differences(map: &Program<2>, rows: usize, state: &[f64]) -> [DMatrix<f64>; 2] {
    let (x, modes, mut scratch) = (block::repeated(state), map.input_widths()[1], Vec::new());
    let [mut v, mut d] = [(); 2].map(|()| DMatrix::zeros(rows, modes));
    for first in (0..modes).step_by(PAIRS) {
        let moved = |k: usize, i: usize| {
            if i / 2 < PAIRS && first + i / 2 == k { 1.0 - 2.0 * (i % 2) as f64 } else { 0.0 }
        };
        let xi: Vec<_> = (0..modes).map(|k| Row::from_fn(|i| moved(k, i))).collect();
        for (row, values) in map.run([&x, &xi], &mut scratch)[0].iter().enumerate() {
            for (k, pair) in (first..modes).zip(values.chunks(2).take(PAIRS)) {
                let middle = values[LANES - 1];
                let is_real = |change: &f64| {
                    change.is_finite() && change.abs() > 1e-10 * (middle.abs() + pair[0].abs())
                };
                let changes = [(pair[0] - pair[1]) / 2.0, pair[0] + pair[1] - 2.0 * middle];
                [v[(row, k)], d[(row, k)]] =
                    changes.map(|change| Some(change).filter(is_real).unwrap_or(0.0));
            }
        }
    }
    [v, d]
}

/// The curvature in each mode of the noise of what ψ adds to the label. It is kept as far as a
/// central state and an outer one agree, as they do where ψ is quadratic.
fn driver_curvature(end: &Function<2>, passage: &Passage, states: [&[f64]; 2]) -> Vec<f64> {
    let [n, modes] = end.inputs.each_ref().map(Expr::width);
    let strongest = modes.min((CURVATURE_WORK / n).max(PAIRS));
    let source = |[x, xi]: [&Expr; 2]| [(passage.source)(x, &end.call([x, &xi.embed(0, modes)])[0])];
    let program = Function::new([n, strongest], source).compile();
    let [[_, central], [_, outer]] = states.map(|state| differences(&program, 1, state));
    let kept = central.iter().zip(&outer).map(|(&a, &b)| b.clamp(a.min(0.0), a.max(0.0)));
    kept.chain(std::iter::repeat(0.0)).take(modes).collect()
}

/// How noise moves the reductions from each sample's own state, by a cheap step.
struct Landing {
    /// The features where the state lands without noise.
    features: Expr,
    /// Each reduction's gradient in ξ.
    slopes: Vec<Expr>,
    /// Each reduction's Hessian in ξ, times a vector of ones.
    bends: Vec<Expr>,
}

impl Landing {
    fn new(
        step: &dyn Fn(&Expr, &Expr) -> Expr,
        passage: &Passage,
        inputs: &[usize],
        [x, shift]: [&Expr; 2],
        covered: &[usize],
    ) -> Self {
        let xi = Expr::input(passage.diffusive);
        let (end, shift) = (step(x, &xi), &shift.embed(0, xi.width()));
        let at_shift =
            |value: Expr| Function { inputs: [xi.clone()], outputs: [value] }.call([shift])[0].clone();
        let slopes: Vec<_> =
            passage.to.reductions_of(&end).iter().map(|reduction| reduction.gradient(&xi)).collect();
        Self {
            features: at_shift(passage.to.read(inputs, &end)),
            bends: slopes
                .iter()
                .map(|slope| at_shift(slope.sum().gradient(&xi)).select(covered.iter().copied()))
                .collect(),
            slopes: slopes.into_iter().map(|slope| at_shift(slope).select(covered.iter().copied())).collect(),
        }
    }

    /// The part of `rows` ξ that comes through the coordinates, scaled by `ratio`, plus the part that
    /// comes through the reductions with the weights `w`. The second result is its variance.
    fn moves(&self, rows: &DMatrix<f64>, w: &DMatrix<f64>, ratio: &Expr, xi: &Expr) -> Result<[Expr; 2]> {
        let through = operator(rows)?;
        let variances = Expr::constant(&rows.row_iter().map(|row| row.norm_squared()).collect::<Vec<_>>());
        let (mut value, mut variance) = (ratio * xi.apply(&through), ratio.square() * variances);
        let column = |r: usize| Expr::constant(w.column(r).as_slice());
        for (r, slope) in self.slopes.iter().enumerate().take(w.ncols()) {
            value = value + column(r) * slope.dot(xi);
            variance = variance + 2.0 * column(r) * (ratio * slope).apply(&through);
            for (s, other) in self.slopes[..=r].iter().enumerate() {
                variance =
                    variance + (if s == r { 1.0 } else { 2.0 }) * column(r) * column(s) * slope.dot(other);
            }
        }
        Ok([value, variance])
    }
}

pub(super) fn control_variate(ridge: &Ridge, passage: &Passage) -> Result<Expr> {
    let Passage { context, h, from, to, law: Law { centre, scale, .. }, x, normals, control, .. } = *passage;
    let (m, inputs, reductions) = (context.noise_modes(), ridge.inputs.len(), to.reductions.len());
    // Under additive noise, any normals after the Brownian ones carry the rest of the stiff modes' variance.
    let model = &context.between_jumps;
    let further = m..if model.is_additive() { passage.diffusive.min(m + MOST_MODES) } else { m };
    let covered: Vec<_> = covered_modes(passage, ridge).into_iter().chain(further).collect();
    let (modes, entries) = (covered.len(), covered.iter().enumerate().map(|(j, &k)| (k, j, 1.0)));
    let placed = Operator::sparse(passage.diffusive, modes, entries)?;
    let corner: Vec<_> = centre.iter().zip(scale).map(|(centre, scale)| centre + scale).collect();
    let (typical, corner) = (from.from.apply(centre)?, from.from.apply(&corner)?);

    let end = Function::new([x.width(), modes], |[x, xi]| [(passage.landing)(x, &xi.apply(&placed))]);
    let features =
        Function { inputs: end.inputs.clone(), outputs: [to.read(&ridge.inputs, &end.outputs[0])] };
    let [mut v, mut d] = differences(&features.compile(), inputs, &typical);
    v.rows_mut(0, reductions).fill(0.0);

    // An affine step is cheap itself, and unlike Euler's it keeps the noise of stiff modes.
    let is_affine = model.is_additive() && model.has_linear_drift();
    let euler = (!is_affine).then(|| model.step(Scheme::MildEuler, h)).transpose()?;
    let cheap = |x: &Expr, xi: &Expr| match &euler {
        Some(step) => step.call([&context.inside(passage.t), x, &xi.select(0..m)])[0].clone(),
        None => (passage.landing)(x, xi),
    };
    let land = |x: &Expr, shift: &Expr| Landing::new(&cheap, passage, &ridge.inputs, [x, shift], &covered);
    let own = if context.has_controls() { passage.steered } else { &cheap };
    let landing = Landing::new(own, passage, &ridge.inputs, [x, &(h.sqrt() * control)], &covered);
    let ratio = noise_ratio(passage, &Expr::constant(&typical));
    let (xi, g) =
        (normals.select(covered.iter().copied()), &landing.features - Expr::constant(&ridge.centre));
    let w = DMatrix::from_fn(ridge.width(), inputs, |j, k| ridge.weight(j, k));

    let [moved, variance] = landing.moves(&(&w * &v), &w, &ratio, &xi)?;
    let (a, q) = (Expr::constant(&ridge.outer), Expr::constant(&ridge.square));
    let Shaken { sigmoid: sigma, even } = Shaken::new(&ridge.pre_activations(&g), &moved, &variance);
    let mut variate = a.dot(&even);

    let [moved, variance] = landing.moves(&v, &DMatrix::zeros(0, 0), &ratio, &xi)?;
    variate = variate + q.dot(&(moved.square() - variance));
    for (q, slope) in ridge.square.iter().zip(&landing.slopes) {
        variate = variate + *q * (slope.dot(&xi).square() - slope.dot(slope));
    }
    let excess = (xi.square() - 1.0) / 2.0;
    variate = variate
        + ratio.square() * excess.dot(&Expr::constant(&driver_curvature(&end, passage, [&typical, &corner])));

    // What is left is û's slope in each feature that bends, times that bend.
    let slopes = |features: &[usize]| {
        let [linear, q, g] =
            [&Expr::constant(&ridge.linear), &q, &g].map(|all| all.select(features.iter().copied()));
        linear + 2.0 * q * g + (&a * &sigma).apply(&Operator::dense(&w.select_columns(features).transpose()))
    };
    if landing.bends.iter().any(|bend| bend.as_constant().is_none()) {
        // Where a reduction's Hessian is diagonal, its row sums give it at each sample's own state.
        for (r, sums) in land(&Expr::constant(&typical), &Expr::zeros(m)).bends.iter().enumerate() {
            let gap = sums
                .as_constant()
                .map_or(f64::NAN, |sums| (DMatrix::from_row_slice(1, modes, sums) - d.row(r)).norm());
            if gap <= NEARLY_DIAGONAL * d.row(r).norm() {
                variate = variate + slopes(&[r]) * excess.dot(&landing.bends[r]);
                d.row_mut(r).fill(0.0);
            }
        }
    }
    let bent: Vec<_> = (0..inputs).filter(|&k| d.row(k).amax() > 0.0).collect();
    if bent.is_empty() {
        return Ok(variate);
    }
    let is_reduction = Expr::constant(&bent.iter().map(|&k| f64::from(k < reductions)).collect::<Vec<_>>());
    let growth = &ratio * (1.0 + is_reduction * (&ratio - 1.0));
    Ok(variate + (growth * slopes(&bent)).dot(&excess.apply(&operator(&d.select_rows(&bent))?)))
}
