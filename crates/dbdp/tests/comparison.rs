//! The comparison principle: u rises with φ and with ψ.

use dbdp::{Basis, Covariance, Dbdp, Gaussian, Kolmogorov, Solution, Spde};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A nonlinear SPDE, and a Lipschitz φ and ψ that are raised by non-negative bumps of these heights.
fn solve([a, b, c]: [f64; 3], [terminal, driver]: [f64; 2], seed: u64) -> Solution {
    let basis = Basis::sine(3).unwrap();
    let q = Covariance::diagonal(&basis, |k| 0.25 / (k * k)).unwrap();
    let spde = Spde::heat(&basis, 0.02).drift(|_, x| a * x.sin()).noise(q.clone());
    let problem = Kolmogorov::new(spde, Gaussian::at(&[0.3, 0.0, 0.0]).spread(q), 1.0)
        .terminal(|x| x.integral().cos() + terminal / (1.0 + x.norm_squared()))
        .driver(|_, x, y, z| b * y.sin() + c * z.sum().tanh() + driver * x.at(0.5).tanh().powi(2));
    Dbdp::new().tolerance(1e-2).seed(seed).solve(&problem).unwrap()
}

/// Whether the first is below the second at the start, beyond their error bars, and on a cloud of states.
fn is_below(low: &Solution, high: &Solution) -> bool {
    let states: Vec<_> = (0..60).map(|j| 0.6 * f64::from(j * j).sin() / f64::from(1 + j % 3)).collect();
    let is_below_at = |t: f64| {
        let [low, high] = [low, high].map(|solution| solution.evaluate(t, &states).unwrap().u);
        low.iter().zip(high).all(|(low, high)| *low < high)
    };
    low.value() + low.error() < high.value() - high.error() && [0.0, 0.3, 0.6].into_iter().all(is_below_at)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn larger_data_give_a_larger_solution(shape in [-1.0..1.0, -1.0..1.0, -1.0..1.0], height in 0.3..1.0, seed: u64) {
        let plain = solve(shape, [0.0, 0.0], seed);
        prop_assert!(is_below(&plain, &solve(shape, [height, 0.0], !seed)));
        prop_assert!(is_below(&plain, &solve(shape, [0.0, height], !seed)));
        // The same check rejects a bump of the wrong sign.
        prop_assert!(!is_below(&plain, &solve(shape, [0.0, -height], !seed)));
    }
}
