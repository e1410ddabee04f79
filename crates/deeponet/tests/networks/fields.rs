//! Field networks, against candle and against a functional with a closed form.

use candle_core::{Device, Tensor};
use deeponet::field::{FieldNet, Sensors};
use hilbert::Basis;
use hilbert_expr::Function;

/// States of the cosine basis whose coefficients fall as 1 / k.
fn states(count: usize, modes: usize, phase: f64) -> Vec<f64> {
    (0..count * modes).map(|j| (phase + (j * j) as f64).sin() / (1 + j % modes) as f64).collect()
}

/// ∫ (x² − 1)² ds and its gradient at each state, by the midpoint rule, which is exact for it.
fn energies(states: &[f64], modes: usize) -> [Vec<f64>; 2] {
    let (points, mut values, mut gradients) =
        (4 * modes, vec![0.0; states.len() / modes], vec![0.0; states.len()]);
    for j in 0..points {
        let angle = std::f64::consts::PI * (j as f64 + 0.5) / points as f64;
        let waves = Vec::from_iter(
            (0..modes).map(|k| if k == 0 { 1.0 } else { 2f64.sqrt() * (k as f64 * angle).cos() }),
        );
        for ((x, value), gradient) in states.chunks(modes).zip(&mut values).zip(gradients.chunks_mut(modes)) {
            let x: f64 = x.iter().zip(&waves).map(|(x, wave)| x * wave).sum();
            *value += (x * x - 1.0).powi(2) / points as f64;
            gradient
                .iter_mut()
                .zip(&waves)
                .for_each(|(sum, wave)| *sum += 4.0 * x * (x * x - 1.0) * wave / points as f64);
        }
    }
    [values, gradients]
}

fn fitted() -> (Sensors, FieldNet, f64) {
    let (sensors, x) = (Sensors::on(&Basis::cosine(12).unwrap(), &[0.1]).unwrap(), states(300, 12, 0.0));
    let [values, gradients] = energies(&x, 12);
    let (net, miss) = FieldNet::fit(&sensors, [&x, &values, &gradients], 12).unwrap();
    (sensors, net, miss)
}

#[test]
fn a_local_energy_is_learned_on_few_modes_and_holds_on_more() {
    let ((_, net, miss), x) = (fitted(), states(50, 40, 1.0));
    let found = net.at(&Sensors::on(&Basis::cosine(40).unwrap(), &[0.1]).unwrap(), &x).unwrap();
    let [truth, _] = energies(&x, 40);
    let error: f64 = found.iter().zip(&truth).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (error / truth.iter().map(|value| value * value).sum::<f64>()).sqrt();
    assert!(miss < 0.01 && error < 0.02, "{miss}, {error}");
}

#[test]
fn the_graph_has_the_values_of_the_definition_on_candle() {
    let ((sensors, net, _), x) = (fitted(), states(1, 12, 2.0));
    let [channels] = Function::new([12], |[x]| [sensors.read(x)]).compile().at([&x]);
    let centred =
        channels.iter().enumerate().map(|(j, value)| value - net.local.centre[j / sensors.points()]);
    let tensor = |values: &[f64]| Tensor::new(values, &Device::Cpu).unwrap();
    let inputs = tensor(&Vec::from_iter(centred)).reshape((2, sensors.points(), 1)).unwrap();
    let theta = [&net.local, &net.head].map(|part| tensor(&part.parameters()));
    let (value, _) = net.forward(theta.each_ref(), &inputs, &tensor(sensors.weights())).unwrap();
    let value = value.flatten_all().unwrap().to_vec1::<f64>().unwrap()[0];
    assert!((value - net.at(&sensors, &x).unwrap()[0]).abs() < 1e-6, "{value}");
}

#[test]
fn bad_samples_are_refused() {
    let sensors = Sensors::on(&Basis::euclidean(1).unwrap(), &[]).unwrap();
    let message = |x: &[f64], y: &[f64]| FieldNet::fit(&sensors, [x, y, y], 4).unwrap_err().to_string();
    assert!(message(&[0.0; 3], &[0.0; 3]).contains("at least 64"));
    assert!(message(&[0.0; 65], &[0.0; 64]).contains("size 64"));
    assert!(message(&[0.0; 64], &[f64::NAN; 64]).contains("NaN"));
}
