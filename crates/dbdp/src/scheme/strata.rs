//! Several draws of the noise that are spread evenly, as a Latin hypercube with a random shift.
//!
//! Each is standard normal by itself, so a mean over them has no bias. It loses the noise that each normal
//! number makes alone, which at a kink is most of it.

use std::f64::consts::PI;

use hilbert::LANES;
use hilbert::kernel::flat;
use hilbert_expr::{Expr, Unary};
use stochastic::Stream;

/// The multiplier of a good lattice in two dimensions, as a share of its points: 2 less the golden ratio.
const GOLDEN: f64 = 0.381_966;

/// The constant of Winitzki's approximation to the inverse of erf, which is good to 2e-3.
const WINITZKI: f64 = 0.147;

/// For each of so many draws but the first, how far each of `width` uniform numbers moves around its circle.
pub(crate) fn offsets(draws: usize, width: usize) -> Vec<Vec<f64>> {
    let is_unit = |a: &usize| (2..=*a).all(|p| !(a.is_multiple_of(p) && draws.is_multiple_of(p)));
    let golden = ((GOLDEN * draws as f64) as usize..).find(|a| *a > 0 && is_unit(a)).unwrap_or(1);
    let order = |k: usize| match k {
        0 => Vec::from_iter(0..draws),
        1 => Vec::from_iter((0..draws).map(|draw| draw * golden % draws)),
        _ => {
            let (keys, mut order) =
                (Stream::new(0, 6, 0, k).normals::<f32>(draws.div_ceil(LANES)), Vec::from_iter(0..draws));
            order[1..].sort_by(|&a, &b| flat(&keys)[a].total_cmp(&flat(&keys)[b]));
            order
        }
    };
    let orders = Vec::from_iter((0..if draws > 1 { width } else { 0 }).map(order));
    (1..draws).map(|draw| orders.iter().map(|order| order[draw] as f64 / draws as f64).collect()).collect()
}

/// The standard normal numbers whose probabilities are those of `normals`, moved by these `offsets`.
pub(crate) fn shifted(normals: &Expr, offsets: &Expr) -> Expr {
    let moved = normals.unary(Unary::NormalCdf) + offsets;
    let uniform = &moved - (&moved - 1.0).step();
    let tail = uniform.min(1.0 - &uniform).max(f64::from(f32::EPSILON) / 4.0);
    let logarithm = (4.0 * &tail * (1.0 - &tail)).log().min(0.0);
    let middle = 2.0 / (PI * WINITZKI) + &logarithm / 2.0;
    let guess = (2.0 * ((middle.square() - logarithm / WINITZKI).sqrt() - middle)).max(0.0).sqrt();
    // One step of Halley's method leaves only rounding.
    let miss = ((-&guess).unary(Unary::NormalCdf) - tail) * (2.0 * PI).sqrt() * (guess.square() / 2.0).exp();
    (2.0 * (uniform - 0.5).step() - 1.0) * (&guess + &miss / (1.0 - &guess * &miss / 2.0))
}

#[test]
fn draws_fall_in_different_strata_and_stay_normal() {
    let program = hilbert_expr::Function::new([3, 3], |[normals, offsets]| {
        [shifted(normals, offsets).unary(Unary::NormalCdf)]
    });
    let (program, normals) = (program.compile(), [-3.3, 0.2, 1.7]);
    let chances = |offsets: &[f64]| program.at([&normals, offsets])[0].clone();
    let first = chances(&[0.0; 3]);
    assert!((first[0] - 4.834_241e-4).abs() < 1e-7, "Φ(−3.3) is not {}", first[0]);
    for (k, first) in first.iter().enumerate() {
        let mut gaps =
            Vec::from_iter(offsets(12, 3).iter().map(|own| (chances(own)[k] - first).rem_euclid(1.0)));
        gaps.sort_by(f64::total_cmp);
        assert!(gaps.iter().zip(1..).all(|(gap, j)| (gap - f64::from(j) / 12.0).abs() < 1e-6), "{gaps:?}");
    }
}
