//! The backward equation (1.3), along paths.

use dbdp::hilbert::LANES;
use dbdp::stochastic::Simulation;
use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde};

/// Theorem 2.4, Lemma 3.4 and Proposition 3.5: Y₀ = φ(X_T) + ∫ψ ds − ∫Z dβ on each path, not only
/// in the mean. Here X = β, so the increments can be read from the path.
#[test]
fn the_solution_solves_the_backward_equation_on_each_path() {
    const STEPS: usize = 1000;
    let (spde, start) = (Spde::new(&Basis::euclidean(1).unwrap()), Gaussian::at(&[0.3]));
    let problem = Kolmogorov::new(spde.clone(), start.clone(), 1.0)
        .terminal(|x| x.sum().sin())
        .driver(|_, x, y, z| x.sum().cos() - y.tanh() + z.sum().sin() / 2.0);
    let solution = Dbdp::new().solve(&problem).unwrap();

    let (paths, mut x) = (Simulation::new(&spde, &start, 1.0).steps(STEPS).paths().unwrap(), Vec::new());
    paths.block::<f64>(0, |_, state| x.push(state[0])).unwrap();
    let [mut drift, mut martingale] = [[0.0; LANES]; 2];
    for (step, pair) in x.windows(2).enumerate() {
        let at = solution.evaluate(paths.time(step), &pair[0][..]).unwrap();
        for i in 0..LANES {
            drift[i] += (pair[0][i].cos() - at.u[i].tanh() + at.z[i].sin() / 2.0) / STEPS as f64;
            martingale[i] += at.z[i] * (pair[1][i] - pair[0][i]);
        }
    }
    let miss = |share_of_z: f64| {
        let on_path = |i: usize| x[STEPS][i].sin() + drift[i] - share_of_z * martingale[i] - solution.value();
        ((0..LANES).map(|i| on_path(i).powi(2)).sum::<f64>() / LANES as f64).sqrt()
    };
    assert!(miss(1.0) < 0.03 && miss(0.9) > 0.03, "{} and {}", miss(1.0), miss(0.9));
}
