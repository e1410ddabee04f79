//! A terminal cost that only your own code can compute: the root y of y + y³ = x, by Newton's method.

use dbdp::hilbert::Row;
use dbdp::hilbert_expr::BlockMap;
use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde};

#[derive(Debug)]
struct Root;

fn root(x: f64) -> f64 {
    (0..30).fold(x.cbrt(), |y, _| y - (y + y.powi(3) - x) / (1.0 + 3.0 * y * y))
}

// A block has a row for each coordinate, and a row has one number for each of 64 samples.
impl BlockMap for Root {
    fn output(&self, input: usize) -> usize {
        input
    }

    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]) {
        for (x, out) in x.iter().zip(out) {
            *out = Row(x.map(root));
        }
    }

    // dy/dx = 1 / (1 + 3y²). The solver checks this against differences of `evaluate`.
    fn pull_back(&self, x: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]) {
        for ((x, cotangent), out) in x.iter().zip(cotangent).zip(out) {
            *out = Row::from_fn(|i| cotangent[i] / (1.0 + 3.0 * root(x[i]).powi(2)));
        }
    }
}

fn main() -> dbdp::Result<()> {
    let problem = Kolmogorov::new(Spde::new(&Basis::euclidean(1)?), Gaussian::at(&[2.0]), 1.0)
        .terminal(|x| x.map(Root).sum());
    let solution = Dbdp::new().solve(&problem)?;

    // The same mean over X_T ~ N(2, 1), by the trapezoid rule.
    let density = |w: f64| (-w * w / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let mean: f64 =
        (-800..=800).map(|j| 0.01 * f64::from(j)).map(|w| 0.01 * density(w) * root(2.0 + w)).sum();
    println!("solved: {:.5} ± {:.5}; by quadrature: {mean:.5}", solution.value(), solution.error());
    Ok(())
}
