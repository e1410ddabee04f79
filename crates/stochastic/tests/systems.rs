//! Systems, rectangles and large states against closed forms.

use std::f64::consts::PI;

use hilbert::{Family, LANES, block};
use stochastic::*;

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// The last state of a path, in `f64`.
fn end(simulation: Simulation) -> Vec<f64> {
    let (paths, mut end) = (simulation.paths().unwrap(), Vec::new());
    let keep = |_, x: &[f64]| end = x[..x.len() / paths.together()].to_vec();
    paths.group(0, |step| step == paths.steps(), keep).unwrap();
    end
}

fn gap(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| (x - y).abs()).fold(0.0, f64::max)
}

fn quiet(spde: Spde) -> Spde {
    spde.diffusion(|_, _| 0.0)
}

#[test]
fn a_plate_has_the_variance_of_the_ornstein_uhlenbeck_law() {
    // 1,280 modes, so that each path is drawn by itself.
    let axes = [Basis::new(Family::Sine, 40, 2.0).unwrap(), Basis::cosine(32).unwrap()];
    let basis = Basis::product(&axes).unwrap();
    let rates = (1..=40)
        .flat_map(|i| (0..32).map(move |j| 0.02 * PI * PI * (f64::from(i * i) / 4.0 + f64::from(j * j))));
    let truth: f64 = rates.map(|rate| -(-rate).exp_m1() / rate).sum();
    let simulation = Simulation::new(&Spde::heat(&basis, 0.01), &Gaussian::at(&[0.0; 1280]), 1.0).steps(3);
    let ends = simulation.paths().unwrap().ends(400).unwrap();
    let energy = mean(ends.chunks(1280).map(|x| x.iter().map(|c| c * c).sum()));
    assert!((energy / truth - 1.0).abs() < 0.025, "{energy} is not {truth}");
}

#[test]
fn a_large_state_has_the_same_paths_alone_as_in_a_block() {
    let basis = Basis::product(&[Basis::fourier(33).unwrap(); 2]).unwrap();
    let spde =
        Spde::heat(&basis, 0.01).drift(|_, x| x - x.powi(3) * x.norm_squared().tanh()).diffusion(|_, _| 0.02);
    let start = Gaussian::at(&basis.project(|s| (2.0 * PI * s).sin()));
    let (paths, mut last) = (Simulation::new(&spde, &start, 0.5).steps(2).paths().unwrap(), Vec::new());
    paths.block::<f32>(0, |_, x| last = block::lane(x, LANES - 1)).unwrap();
    assert!(gap(&paths.ends(LANES).unwrap()[(LANES - 1) * basis.modes()..], &last) < 1e-5);
}

#[test]
fn a_stiff_coupling_in_the_drift_is_exact_in_one_step() {
    // a + ib turns 100 radians, while each mode decays at its own rate.
    let basis = Basis::product(&[Basis::sine(20).unwrap(); 2]).unwrap();
    let [a, b] = ["a", "b"].map(|name| Component::new(name, &basis));
    let (pull, push) = (-100.0 * b.state(), 100.0 * a.state());
    let equation = |drift: Term| quiet(Spde::heat(&basis, 0.01).drift(|_, _| drift));
    let spde = Spde::system([(a, equation(pull)), (b, equation(push))]).unwrap();
    let start = Gaussian::at(&[[1.0; 400], [0.0; 400]].concat());
    let decays = basis.wavenumbers().unwrap().into_iter().map(|k| (-0.01 * k * k).exp());
    let truth = [100f64.cos(), 100f64.sin()]
        .into_iter()
        .flat_map(|turn| decays.clone().map(move |decay| turn * decay));
    assert!(gap(&end(Simulation::new(&spde, &start, 1.0).steps(1)), &Vec::from_iter(truth)) < 1e-9);
}

#[test]
fn a_wave_is_the_system_of_its_position_and_its_velocity() {
    let basis = Basis::sine(6).unwrap();
    let [position, velocity] = ["position", "velocity"].map(|name| Component::new(name, &basis));
    let (x, v) = (position.state(), velocity.state());
    let force = 9.0 * x.derivative().derivative() - x.sin();
    let system =
        [(position, Spde::new(&basis).drift(|_, _| v)), (velocity, Spde::new(&basis).drift(|_, _| force))];
    let system = Spde::system(system.map(|(component, spde)| (component, quiet(spde)))).unwrap();
    let wave = quiet(Spde::wave(&basis, 3.0).drift(|_, x| -x.sin()));
    let start = Gaussian::at(&Vec::from_iter((1..=12).map(|k| 1.0 / f64::from(k))));
    let [system, wave] = [system, wave].map(|spde| end(Simulation::new(&spde, &start, 1.0).steps(40)));
    assert!(gap(&system, &wave) < 1e-6, "{system:?} {wave:?}");
}

#[test]
fn components_can_share_their_noise() {
    let [price, variance] = ["price", "variance"].map(Component::scalar);
    let (plain, shared) = (Spde::new(&price.basis), price.noise());
    let correlated = plain.clone().diffusion_operator(|_, _, w| 0.6 * shared + 0.8 * w);
    let spde = Spde::system([(price, plain), (variance, correlated)]).unwrap();
    let ends =
        Simulation::new(&spde, &Gaussian::at(&[0.0; 2]), 1.0).steps(2).paths().unwrap().ends(40_000).unwrap();
    let moments = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| mean(ends.chunks(2).map(|x| x[i] * x[j])));
    assert!(gap(&moments, &[1.0, 0.6, 1.0]) < 0.03, "{moments:?}");
}

#[test]
fn a_flow_without_viscosity_keeps_its_energy_and_its_enstrophy() {
    let basis = Basis::product(&[Basis::new(Family::Fourier, 11, 2.0 * PI).unwrap(); 2]).unwrap();
    let spde = quiet(Spde::new(&basis)).drift(|_, x| {
        let stream = (x.coefficients() / Term::wavenumber().max(0.5).powi(2)).field();
        stream.derivative_along(1) * x.derivative_along(2)
            - stream.derivative_along(2) * x.derivative_along(1)
    });
    let start = basis.project_field(|s| s[0].sin() * s[1].sin() + (2.0 * s[0] + 1.0).cos()).unwrap();
    let moved = end(Simulation::new(&spde, &Gaussian::at(&start), 2.0).steps(200));
    let invariants = |x: &[f64]| {
        let terms = x.iter().zip(basis.wavenumbers().unwrap()).skip(1);
        terms.fold([0.0; 2], |[energy, enstrophy], (x, k)| [energy + (x / k).powi(2), enstrophy + x * x])
    };
    assert!(gap(&start, &moved) > 0.5 && gap(&invariants(&start), &invariants(&moved)) < 1e-4);
}
