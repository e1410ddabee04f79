//! Simulated laws against closed forms.

use hilbert::nalgebra::DMatrix;
use hilbert::{Block, LANES, block};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stochastic::*;

/// The mean of `f` over the ends of the paths, and its standard error.
fn mean(simulation: Simulation, paths: usize, f: impl Fn(&[f64]) -> f64) -> (f64, f64) {
    let ends = simulation.paths().unwrap().ends(paths).unwrap();
    let values: Vec<_> = ends.chunks(ends.len() / paths).map(f).collect();
    let mean = values.iter().sum::<f64>() / paths as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt() / paths as f64)
}

fn agrees((mean, error): (f64, f64), truth: f64) -> bool {
    (mean - truth).abs() < 4.0 * error
}

fn square(x: &[f64]) -> f64 {
    x.iter().map(|c| c * c).sum()
}

#[test]
fn streams_are_standard_normal_and_pinned() {
    let normals: Block<f64> = Stream::new(1, 2, 3, 4).normals(16_384);
    let moment = |power| {
        normals.iter().flat_map(|row| row.0).map(|x| x.powi(power)).sum::<f64>() / (16_384 * LANES) as f64
    };
    assert!(moment(1).abs() < 4e-3 && (moment(2) - 1.0).abs() < 6e-3 && (moment(4) - 3.0).abs() < 4e-2);
    assert!((normals[0][0] - 0.708_824_4).abs() < 1e-6, "{}", normals[0][0]);
    assert_ne!(normals[0], Stream::new(1, 2, 3, 5).normals(1)[0]);
}

#[test]
fn a_wiener_path_has_the_trace_as_its_rate_of_variance() {
    let basis = Basis::sine(8).unwrap();
    let rate = |power: i32| {
        let wiener = QWiener(Covariance::diagonal(&basis, |k| (0.5 / k).powi(power)).unwrap());
        let ends = (0..200)
            .map(|b| wiener.path::<f64>(&[0.5, 2.0], &mut Stream::new(0, 0, 0, b)).unwrap().remove(1));
        ends.map(|w| (0..LANES).map(|i| square(&block::lane(&w, i))).sum::<f64>()).sum::<f64>()
            / (2.0 * 200.0 * 64.0)
    };
    let trace: f64 = (1..=8).map(|k| 0.25 / f64::from(k * k)).sum();
    assert!((rate(2) / trace - 1.0).abs() < 0.03);
    assert!((rate(4) / trace - 1.0).abs() > 0.03, "Q in place of its root must fail");
}

#[test]
fn stiff_modes_get_their_exact_variance_in_one_step() {
    let (basis, start) = (Basis::sine(64).unwrap(), Gaussian::at(&[0.0; 64]));
    let rates = (1..=64).map(|k| 2.0 * (std::f64::consts::PI * f64::from(k)).powi(2));
    let truth: f64 = rates.map(|rate| -(-rate).exp_m1() / rate).sum();
    let run = |scheme| {
        mean(Simulation::new(&Spde::heat(&basis, 1.0), &start, 1.0).steps(1).scheme(scheme), 20_000, square)
    };
    assert!(agrees(run(Scheme::SecondOrder), truth) && agrees(run(Scheme::Exact), truth));
    assert!(!agrees(run(Scheme::MildEuler), truth));
}

#[test]
fn the_exact_step_of_a_wave_has_the_known_variance() {
    let (spde, omega) = (Spde::wave(&Basis::sine(1).unwrap(), 1.0), std::f64::consts::PI);
    let truth = (0.35 - (1.4 * omega).sin() / (4.0 * omega)) / (omega * omega);
    let run = |scheme, steps| {
        mean(
            Simulation::new(&spde, &Gaussian::at(&[0.0; 2]), 0.7).steps(steps).scheme(scheme),
            100_000,
            |x| x[0] * x[0],
        )
    };
    assert!(agrees(run(Scheme::Exact, 1), truth) && agrees(run(Scheme::SecondOrder, 10), truth));
    assert!(agrees(run(Scheme::SecondOrder, 1), truth) && !agrees(run(Scheme::MildEuler, 1), truth));
}

#[test]
fn noise_that_does_not_commute_is_of_second_order() {
    // dX = B₁X dβ₁ + B₂X dβ₂ has second moments that solve a linear equation.
    let b = [
        DMatrix::from_row_slice(2, 2, &[0.0, 0.8, 0.0, 0.3]),
        DMatrix::from_row_slice(2, 2, &[0.2, 0.0, -0.9, 0.0]),
    ];
    let moments = (b[0].kronecker(&b[0]) + b[1].kronecker(&b[1])).exp() * DMatrix::from_element(4, 1, 1.0);
    let spde = Spde::new(&Basis::euclidean(2).unwrap()).diffusion_operator(|_, x, w| {
        x.apply(&Operator::dense(&b[0])) * w.element(1.0) + x.apply(&Operator::dense(&b[1])) * w.element(2.0)
    });
    let run = |scheme| {
        mean(Simulation::new(&spde, &Gaussian::at(&[1.0; 2]), 1.0).steps(6).scheme(scheme), 1_000_000, square)
    };
    assert!(agrees(run(Scheme::SecondOrder), moments[0] + moments[3]));
    assert!(!agrees(run(Scheme::MildEuler), moments[0] + moments[3]));
}

#[test]
fn jumps_are_compensated_and_may_depend_on_the_state() {
    let spde = Spde::new(&Basis::euclidean(1).unwrap())
        .diffusion(|_, _| 0.0)
        .jumps(3.0, |_, x, mark| x * (0.2 + 0.1 * mark));
    let run =
        |f: fn(&[f64]) -> f64| mean(Simulation::new(&spde, &Gaussian::at(&[1.0]), 1.0).steps(4), 200_000, f);
    assert!(agrees(run(|x| x[0]), 1.0) && agrees(run(square), (3.0f64 * 0.05).exp()));
    assert!(!agrees(run(square), (3.0f64 * 0.04).exp()), "marks that are ignored must fail");
}

#[test]
fn fast_drifts_stay_stable() {
    let basis = Basis::cosine(8).unwrap();
    let quiet = Spde::heat(&basis, 0.01).diffusion(|_, _| 0.0);
    let end = |spde: Spde| {
        Simulation::new(&spde, &Gaussian::at(&basis.project(|_| 100.0)), 10.0)
            .paths()
            .unwrap()
            .ends(1)
            .unwrap()[0]
    };
    assert!((end(quiet.clone().drift(|_, x| x - x.powi(3))) - 1.0).abs() < 1e-4);
    assert!((end(quiet.drift(|_, x| 1e4 * (2.0 - x))) - 2.0).abs() < 1e-4);
}

#[test]
fn bad_simulations_are_refused() {
    let (basis, start) = (Basis::sine(32).unwrap(), Gaussian::at(&[0.0; 32]));
    let refusal = |spde: Spde, scheme| {
        Simulation::new(&spde, &start, 1.0)
            .steps(20)
            .scheme(scheme)
            .paths()
            .and_then(|paths| paths.ends(1))
            .unwrap_err()
    };
    let Error::Unstable { limit, .. } = refusal(Spde::heat(&basis, 0.02), Scheme::StrongEuler) else {
        panic!()
    };
    assert!((limit * 0.02 * (32.0 * std::f64::consts::PI).powi(2) - 2.0).abs() < 1e-9);
    assert_eq!(refusal(Spde::new(&basis).drift(|_, x| x.sin()), Scheme::Exact), Error::NotLinear);
    assert!(matches!(
        refusal(Spde::new(&basis).drift(|_, x| (x - 1.0).sqrt()), Scheme::SecondOrder),
        Error::NotFinite { .. }
    ));
    assert!(matches!(refusal(Spde::wave(&basis, 1.0), Scheme::SecondOrder), Error::Space(_)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_semigroup_law_holds(entries in prop::collection::vec(-3.0..3.0, 144), kind in 0..8usize, s in 0.0..0.5, t in 0.0..0.5) {
        let (generator, basis) = [
            (Generator::Matrix(Operator::dense(&DMatrix::from_column_slice(5, 5, &entries[..25]))), Basis::euclidean(5)),
            // Large enough to be diagonalised; the second cannot be, and the third is not normal.
            (Generator::Matrix(Operator::dense(&DMatrix::from_vec(12, 12, entries))), Basis::euclidean(12)),
            (Generator::Matrix(Operator::from_fn(12, 12, |i, j| f64::from(j == i + 1) - f64::from(j == i))), Basis::euclidean(12)),
            (Generator::Wave { speed: 0.1 }, Basis::legendre(13)),
            (Generator::Heat { diffusivity: 0.1 }, Basis::legendre(6)),
            (Generator::Heat { diffusivity: 0.1 }, Basis::sine(6)),
            (Generator::Wave { speed: 2.0 }, Basis::cosine(4)),
            (Generator::Shift { speed: -1.0 }, Basis::fourier(7)),
        ][kind].clone();
        let a = generator.operator(&basis.unwrap()).unwrap();
        let (semigroup, z) = (Semigroup::new(&a).unwrap(), a.to_matrix() * t);
        let (at, flow) = (|t| semigroup.at(t).unwrap().to_matrix(), semigroup.flow(t).unwrap());
        prop_assert!((at(s) * at(t) - at(s + t)).amax() < 1e-8);
        prop_assert!((at(t) - z.exp()).amax() < 1e-8);
        prop_assert!((&z * flow.phi_1.to_matrix() + at(0.0) - at(t)).amax() < 1e-8);
        prop_assert!((&z * flow.phi_2.to_matrix() + at(0.0) - flow.phi_1.to_matrix()).amax() < 1e-7);
    }
}

/// Paths from a point to time 1, without noise, in the Euclidean basis.
fn solved(drift: impl FnOnce(&Term, &Term) -> Term, start: &[f64], steps: usize) -> Result<Vec<f64>> {
    let spde = Spde::new(&Basis::euclidean(start.len())?).diffusion(|_, _| 0.0).drift(drift);
    Simulation::new(&spde, &Gaussian::at(start), 1.0).steps(steps).paths()?.ends(1)
}

#[test]
fn a_blow_up_is_an_error() {
    let field = Spde::heat(&Basis::cosine(4).unwrap(), 0.1).drift(|_, x| x.powi(3));
    let field = Simulation::new(&field, &Gaussian::at(&[2.0, 0.5, 0.0, 0.0]), 1.0).paths().unwrap().ends(1);
    for result in [solved(|_, x| x.powi(3), &[1.0], 100), solved(|_, x| x * x.sum(), &[1.0; 2], 100), field] {
        let error = result.unwrap_err();
        assert!(
            matches!(error, Error::NotFinite { time } if time < 0.6)
                && error.to_string().contains("blows up")
        );
    }
}

#[test]
fn taming_leaves_ordinary_drifts_alone() {
    let near = |ends: Result<Vec<f64>>, truth: f64, tolerance: f64| {
        let end = ends.unwrap()[0];
        assert!((end - truth).abs() < tolerance, "{end} for {truth}");
    };
    for start in [0.0, -0.3] {
        let truth = 2.0 * (f64::tan((start + 1.0) / 2.0) * 1f64.exp()).atan() - 1.0;
        near(solved(|_, x| (x + 1.0).sin(), &[start], 100), truth, 5e-5);
    }
    near(solved(|_, x| -(x - 1000.0).powi(3), &[1001.0], 100), 1000.0 + 3f64.powf(-0.5), 1e-3);
    // A stiff coordinate settles, and does not hold back a slow one.
    let rates = Term::list(&[1.0, 1e4]);
    let ends = solved(|_, x| rates * (x - x.powi(3)), &[0.5, 30.0], 100);
    assert!((ends.as_ref().unwrap()[1] - 1.0).abs() < 1e-4);
    near(ends, (1.0 + 3.0 * (-2f64).exp()).powf(-0.5), 5e-5);
    near(solved(|_, x| 1e4 - x.powi(3), &[0.0], 30), 1e4f64.cbrt(), 1e-3);
    // x″ = −50x³ keeps its energy, although x and x′ differ in scale.
    let (position, velocity) = (Term::list(&[1.0, 0.0]), Term::list(&[0.0, 1.0]));
    let ends =
        solved(|_, x| position * x.element(2.0) - 50.0 * velocity * x.element(1.0).powi(3), &[1.0, 0.0], 200);
    near(ends.map(|x| vec![x[0].powi(4) + x[1] * x[1] / 25.0]), 1.0, 5e-3);
}

#[test]
fn a_drift_that_steps_at_zero_has_laplaces_law() {
    let spde = Spde::new(&Basis::euclidean(1).unwrap()).drift(|_, x| 2.0 - 4.0 * x.step());
    for scheme in [Scheme::SecondOrder, Scheme::MildEuler, Scheme::StrongEuler] {
        let simulation = Simulation::new(&spde, &Gaussian::at(&[0.0]), 4.0).steps(2000).scheme(scheme);
        let size = mean(simulation, 10_000, |x| x[0].abs());
        assert!(agrees(size, 0.25) && !agrees(size, 0.27), "{scheme:?} {size:?}");
    }
}

#[test]
fn a_steep_diffusion_has_its_law() {
    // With volatility 1 below 0 and 2 above, X is a martingale of variance 2t.
    let steep = |x: &Term| 1.5 + 0.5 * (1000.0 * x).tanh();
    for modes in [1, 2, 12] {
        let spde = Spde::new(&Basis::euclidean(modes).unwrap()).diffusion(|_, x| steep(&x.element(1.0)));
        let simulation = Simulation::new(&spde, &Gaussian::at(&vec![0.0; modes]), 1.0);
        let variance = mean(simulation.clone(), 20_000, |x| x[0] * x[0]);
        assert!(agrees(mean(simulation, 20_000, |x| x[0]), 0.0), "{modes}");
        assert!(agrees(variance, 2.0) && !agrees(variance, 2.25), "{modes} {variance:?}");
    }
}

#[test]
fn a_nonlinear_diffusion_is_of_second_order() {
    // With dX = √(1 + |X|²) dW in d dimensions, 1 + E|X|² grows like exp(d t).
    for (modes, steps, paths) in [(1, 4, 400_000), (3, 8, 400_000), (12, 8, 50_000)] {
        let spde =
            Spde::new(&Basis::euclidean(modes).unwrap()).diffusion(|_, x| (1.0 + x.norm_squared()).sqrt());
        let simulation =
            Simulation::new(&spde, &Gaussian::at(&vec![0.0; modes]), 0.5 / modes as f64).steps(steps);
        let run = |scheme| mean(simulation.clone().scheme(scheme), paths, square);
        assert!(agrees(run(Scheme::SecondOrder), 0.5f64.exp_m1()), "{modes} {:?}", run(Scheme::SecondOrder));
        assert!(!agrees(run(Scheme::MildEuler), 0.5f64.exp_m1()));
    }
}

#[test]
fn a_root_diffusion_keeps_its_moments_at_the_boundary() {
    let spde = Spde::new(&Basis::euclidean(1).unwrap()).diffusion(|_, x| x.max(0.0).sqrt());
    let run = |f: fn(&[f64]) -> f64| mean(Simulation::new(&spde, &Gaussian::at(&[0.5]), 1.0), 50_000, f);
    assert!(agrees(run(|x| x[0]), 0.5) && agrees(run(square), 0.75) && !agrees(run(square), 0.85));
}

#[test]
fn a_stiff_mode_reads_its_diffusion_where_it_settles() {
    let spde =
        Spde::new(&Basis::euclidean(1).unwrap()).drift(|_, x| 1e3 * (2.0 - x)).diffusion(|_, x| x.clone());
    let variance =
        mean(Simulation::new(&spde, &Gaussian::at(&[0.0]), 1.0).steps(10), 50_000, |x| (x[0] - 2.0).powi(2));
    assert!(agrees(variance, 4.0 / 1999.0) && !agrees(variance, 4.0 / 1900.0), "{variance:?}");
}

#[test]
fn euler_steps_compensate_jumps_exactly() {
    let spde = Spde::new(&Basis::euclidean(1).unwrap())
        .diffusion(|_, _| 0.0)
        .jumps(2.0, |_, x, mark| x * mark.step());
    for scheme in [Scheme::MildEuler, Scheme::StrongEuler] {
        let simulation = Simulation::new(&spde, &Gaussian::at(&[1.0]), 1.0).steps(2).scheme(scheme);
        let level = mean(simulation, 50_000, |x| x[0]);
        assert!(agrees(level, 1.0) && !agrees(level, 1.05), "{level:?}");
    }
}

#[test]
fn jumps_have_their_law_in_stiff_modes() {
    // Under the decay rate λ, the n-th cumulant of jumps of size 1 is rate × (1 − exp(−nλt)) / nλ.
    let (rate, decays) = (3.0, [0.5, 8.0, 200.0]);
    let generator = Generator::Matrix(Operator::diagonal(&decays.map(|decay| -decay)));
    let spde = Spde::new(&Basis::euclidean(3).unwrap()).generator(generator).diffusion(|_, _| 0.0);
    let simulation =
        Simulation::new(&spde.jumps(rate, |_, _, _| 1.0), &Gaussian::at(&[0.0; 3]), 1.0).steps(4);
    for (k, decay) in decays.into_iter().enumerate() {
        let moment = |scheme, n: i32| mean(simulation.clone().scheme(scheme), 50_000, |x| x[k].powi(n));
        let cumulant = |n: i32| -rate * (-f64::from(n) * decay).exp_m1() / (f64::from(n) * decay);
        assert!(agrees(moment(Scheme::SecondOrder, 1), 0.0));
        assert!([2, 3].into_iter().all(|n| agrees(moment(Scheme::SecondOrder, n), cumulant(n))), "{decay}");
        assert!(!agrees(moment(Scheme::MildEuler, 2), cumulant(2)));
    }
}

#[test]
fn taming_keeps_the_balance_of_the_generator_and_the_drift() {
    // x′ = −10x + 138 − 4x³ comes to rest at 3, where F alone is too stiff for these steps.
    let spde =
        Spde::new(&Basis::euclidean(1).unwrap()).generator(Generator::Matrix(Operator::diagonal(&[-10.0])));
    let spde = spde.diffusion(|_, _| 0.0).drift(|_, x| 138.0 - 4.0 * x.powi(3));
    let end =
        Simulation::new(&spde, &Gaussian::at(&[0.0]), 2.0).steps(40).paths().unwrap().ends(1).unwrap()[0];
    assert!((end - 3.0).abs() < 1e-4, "{end}");
}
