//! Each term of Theorem 6.1 against its closed form.

use dbdp::diagnostics::{Approximators, Diagnose, Diagnostics, Mean};
use dbdp::stochastic::Scheme;
use dbdp::{Basis, Covariance, Error, Gaussian, Kolmogorov, Spde, Term, Variable};

const STEPS: usize = 4;
const H: f64 = 0.25;
const LAMBDA: [f64; 2] = [0.5, 0.125];

/// X = W on [0, 1], with φ = 0 and ψ = 0.
fn brownian() -> Kolmogorov {
    let q = Covariance::from_eigenvalues(LAMBDA.into()).unwrap();
    Kolmogorov::new(Spde::new(&Basis::euclidean(2).unwrap()).noise(q), Gaussian::at(&[0.0; 2]), 1.0)
}

fn x() -> Term {
    Variable::Xk.into()
}

fn remaining() -> Term {
    1.0 - Term::t()
}

fn guess(problem: &Kolmogorov, u: &Term) -> dbdp::Result<Approximators<'static>> {
    Approximators::formula(problem, u, STEPS, Scheme::MildEuler)
}

fn diagnose(problem: &Kolmogorov, exact: &Term, mistake: impl Into<Term>) -> Diagnostics {
    let settings = Diagnose { exact: Some(exact.clone()), paths: 16_384, ..Diagnose::default() };
    settings.run(&guess(problem, &(exact + mistake.into())).unwrap()).unwrap()
}

/// The estimate is within four standard errors of the truth, and sharp enough to tell it from 1.3 times that.
#[track_caller]
fn assert_is(estimate: Mean, truth: f64) {
    let agrees =
        |value: f64| (estimate.value - value).abs() < 4.0 * estimate.standard_error + 1e-3 * value.abs();
    assert!(agrees(truth) && !agrees(1.3 * truth), "{estimate:?} against {truth}");
}

fn over_steps(term: impl Fn(f64) -> f64) -> f64 {
    (0..STEPS).map(|i| term(i as f64 * H)).sum()
}

#[test]
fn a_quadratic_with_a_planted_mistake_has_the_known_terms() {
    let (trace, squares) = (LAMBDA.iter().sum::<f64>(), LAMBDA.iter().map(|l| l * l).sum::<f64>());
    let (problem, exact) =
        (brownian().terminal(|x| x.norm_squared()), x().norm_squared() + trace * remaining());
    // The mistake (1 − t)(c + b x₁) loses h (c + b x₁) in each step.
    let (c, b) = (0.3, 2.0);
    let Diagnostics { left, right, steps } =
        diagnose(&problem, &exact, remaining() * (c + b * x().element(1.0)));
    let square = |t: f64| c * c + b * b * LAMBDA[0] * t;

    let rho = [
        trace * H / 2.0,
        4.0 * squares * over_steps(|t| t * H * H / 2.0 + H.powi(3) / 6.0),
        2.0 * squares * H,
    ];
    let epsilon = [H * H * over_steps(square), over_steps(|_| H * H * b * b * LAMBDA[0])];
    let training = STEPS as f64 * epsilon[0] + epsilon[1];
    assert_is(right.e_x, rho[0]);
    assert_is(right.e_y, rho[1]);
    assert_is(right.e_z, rho[2]);
    assert_is(right.rho, rho.iter().sum());
    assert_is(right.epsilon_v, epsilon[0]);
    assert_is(right.epsilon_z, epsilon[1]);
    assert_is(right.training, training);
    assert_is(right.total, H + training + rho.iter().sum::<f64>());
    assert!(right.terminal.value < 1e-20 && (steps, right.h) == (STEPS, H));

    let (y, z) =
        ((1.0 - H).powi(2) * square(H), rho[2] + H * over_steps(|t| ((1.0 - t) * b).powi(2) * LAMBDA[0]));
    assert_is(left.unwrap().y, y);
    assert_is(left.unwrap().z, z);
    assert_is(left.unwrap().total, y + z);
}

#[test]
fn the_noise_of_nested_sampling_does_not_pass_for_training_error() {
    let problem = brownian().terminal(|x| x.element(1.0).powi(3));
    let exact = x().element(1.0).powi(3) + 3.0 * LAMBDA[0] * remaining() * x().element(1.0);
    // Here v_i = u(t_i, ·) and z_i = z(t_i, ·), so only noise is left. Four inner steps give plenty.
    let settings = Diagnose { inner: 4, ..Diagnose::default() };
    let Diagnostics { left, right, .. } = settings.run(&guess(&problem, &exact).unwrap()).unwrap();
    assert!([right.epsilon_v, right.epsilon_z].iter().all(|e| e.value.abs() < 4.0 * e.standard_error));
    assert!(left.is_none());
}

#[test]
fn z_is_compared_with_its_mean_over_the_step() {
    // Z = √λ₁ e^{1−t} is not random. Against Z_{t_i}, the term would be four times as large.
    let problem = brownian().terminal(|x| x.element(1.0)).driver(|_, _, y, _| y.clone());
    let integral = |rate: f64, t: f64| (rate * (1.0 - t)).exp() * -(-rate * H).exp_m1() / rate;
    let truth = LAMBDA[0] * over_steps(|t| integral(2.0, t) - integral(1.0, t).powi(2) / H);
    assert_is(diagnose(&problem, &(remaining().exp() * x().element(1.0)), 0.0).right.e_z, truth);
}

#[test]
fn the_terminal_error_is_eulers_strong_error() {
    let spde = Spde::new(&Basis::euclidean(1).unwrap()).diffusion(|_, x| 0.5 * x);
    let problem = Kolmogorov::new(spde, Gaussian::at(&[1.0]), 1.0).terminal(|x| x.sum());
    let truth = 0.25f64.exp() - (1.0 + 0.25 * H).powi(STEPS as i32);
    assert_is(diagnose(&problem, &x().sum(), 0.0).right.terminal, truth);
}

#[test]
fn the_auxiliary_scheme_solves_its_fixed_point_where_that_contracts() {
    let last_step = |a: f64| {
        let problem = brownian().terminal(|x| x.norm_squared()).driver(|_, _, y, z| a * y + z.sum());
        Diagnose { inner: 4096, ..Diagnose::default() }.auxiliary(
            &guess(&problem, &0.0.into())?,
            STEPS - 1,
            &[1.0, -3.0],
        )
    };
    let (z, (found_v, found_z)) =
        ([2.0 * LAMBDA[0].sqrt(), -6.0 * LAMBDA[1].sqrt()], last_step(3.0).unwrap());
    assert_is(found_v, (10.0 + H * (LAMBDA[0] + LAMBDA[1] + z[0] + z[1])) / (1.0 - 3.0 * H));
    assert_is(found_z[0], z[0]);
    assert_is(found_z[1], z[1]);
    // h is below 1, which is all that the paper asks, but 5h is not.
    assert!(matches!(last_step(-5.0), Err(Error::NoContraction { .. })));
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let approximators = guess(&brownian(), &x().sin().sum()).unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Diagnose::default().run(&approximators).unwrap())
    });
    assert_eq!(one, three);
}

#[test]
fn what_cannot_be_diagnosed_is_refused() {
    let run = |problem: Kolmogorov, u: Term| Diagnose::default().run(&guess(&problem, &u)?);
    let jumping = Kolmogorov { spde: brownian().spde.jumps(1.0, |_, _, mark| mark.clone()), ..brownian() };
    assert!(matches!(run(jumping, x().sum()), Err(Error::NotCovered { .. })));
    assert!(matches!(run(brownian().obstacle(|_, _| 0.0), x().sum()), Err(Error::NotCovered { .. })));
    assert!(matches!(run(brownian(), x()), Err(Error::Term { .. })));
    assert!(matches!(run(brownian(), x().sum().log()), Err(Error::NotFinite { .. })));
    let (approximators, settings) = (guess(&brownian(), &x().sum()).unwrap(), Diagnose::default());
    assert!(settings.auxiliary(&approximators, STEPS, &[0.0; 2]).is_err());
    assert!(settings.auxiliary(&approximators, 0, &[0.0; 3]).is_err());
    assert!(matches!(Diagnose { paths: 0, ..settings }.run(&approximators), Err(Error::Range { .. })));
}
