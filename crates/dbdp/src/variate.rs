//! The control variate: the part of û(X′) that is of second order in the noise, less its mean.
//!
//! Near a typical state the features move by Vξ + ½Dξ². The network's own curvature then gives
//! that part in closed form. Its mean is exactly zero whatever V and D are.

use std::f64::consts::PI;

use hilbert::nalgebra::DMatrix;
use hilbert::{LANES, Operator, Row};
use hilbert_expr::{Expr, Function, Unary};

use crate::Result;
use crate::timeline::{Slice, pre_activations};

/// The most modes of the noise that it covers.
const MAX_MODES: usize = 256;

fn operator(matrix: &DMatrix<f64>) -> Result<Operator> {
    let entries = matrix
        .iter()
        .enumerate()
        .filter(|(_, value)| **value != 0.0)
        .map(|(at, &value)| (at % matrix.nrows(), at / matrix.nrows(), value));
    Ok(if entries.clone().count() > matrix.len() / 4 {
        Operator::dense(matrix)
    } else {
        Operator::sparse(matrix.nrows(), matrix.ncols(), entries)?
    })
}

/// V and D of a map from ξ, by central differences.
fn differences(map: &Function<1>) -> [DMatrix<f64>; 2] {
    let (program, modes, mut scratch) = (map.compile(), map.inputs[0].width(), Vec::new());
    let [mut v, mut d] = [(); 2].map(|()| DMatrix::zeros(map.outputs[0].width(), modes));
    // Lanes 2j and 2j + 1 move one mode up and down, and the last lane moves none.
    let pairs = LANES / 2 - 1;
    for first in (0..modes).step_by(pairs) {
        let xi: Vec<_> = (0..modes)
            .map(|k| {
                Row::from_fn(|i| {
                    if i / 2 < pairs && first + i / 2 == k { 1.0 - 2.0 * (i % 2) as f64 } else { 0.0 }
                })
            })
            .collect();
        for (row, values) in program.run([&xi], &mut scratch)[0].iter().enumerate() {
            for (k, pair) in (first..modes).zip(values.chunks(2).take(pairs)) {
                let middle = values[LANES - 1];
                let above_rounding = |change: f64| {
                    if change.is_finite() && change.abs() > 1e-10 * (middle.abs() + pair[0].abs()) {
                        change
                    } else {
                        0.0
                    }
                };
                v[(row, k)] = above_rounding((pair[0] - pair[1]) / 2.0);
                d[(row, k)] = above_rounding(pair[0] + pair[1] - 2.0 * middle);
            }
        }
    }
    [v, d]
}

/// The variate for a `step` from `x` at the time of `now`.
pub(crate) fn control_variate(
    step: &Function<3>,
    now: &Slice,
    later: &Slice,
    x: &Expr,
    normals: &Expr,
) -> Result<Expr> {
    let Some(ridge) = &later.ridge else { return Ok(0.0.into()) };
    let (modes, inputs) = (now.context.noise_modes().min(MAX_MODES), ridge.inputs.len());
    let typical = Expr::constant(&later.node.centre).apply(&now.frame.from);
    let [v, d] = differences(&Function::new([modes], |[xi]| {
        [later.frame.read(
            &ridge.inputs,
            &step.call([&now.t.into(), &typical, &xi.embed(0, step.inputs[2].width())])[0],
        )]
    }));
    let w = DMatrix::from_fn(ridge.width(), inputs, |j, k| ridge.inner[j * (inputs + 1) + k]);
    let (xi, g) =
        (normals.select(0..modes), now.frame.read(&ridge.inputs, x) - Expr::constant(&ridge.centre));
    let variances =
        |m: &DMatrix<f64>| Expr::constant(&m.row_iter().map(|row| row.norm_squared()).collect::<Vec<_>>());
    let excess = |m: &DMatrix<f64>| Ok::<_, crate::Error>(xi.apply(&operator(m)?).square() - variances(m));

    // A unit that is sharp beside the noise acts through its curvature averaged over that noise.
    let moves = &w * &v;
    let blur = (1.0 + PI / 8.0 * variances(&moves)).sqrt();
    let (a, q) = (Expr::constant(&ridge.outer), Expr::constant(&ridge.square));
    let sigma = (pre_activations(ridge, &g) / &blur).unary(Unary::Sigmoid);
    let variate = (&a / (2.0 * blur) * (&sigma - sigma.square())).dot(&excess(&moves)?) + q.dot(&excess(&v)?);

    let bent: Vec<_> = (0..inputs).filter(|&k| d.row(k).amax() > 0.0).collect();
    if bent.is_empty() {
        return Ok(variate);
    }
    let [linear, q, g] = [Expr::constant(&ridge.linear), q, g].map(|all| all.select(bent.iter().copied()));
    let slopes =
        linear + 2.0 * q * g + (a * sigma).apply(&Operator::dense(&w.select_columns(&bent).transpose()));
    Ok(variate + slopes.dot(&(xi.square() - 1.0).apply(&operator(&(d.select_rows(&bent) / 2.0))?)))
}
