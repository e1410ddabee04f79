//! The fused kernel and Adam, against candle.

use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use deeponet::candle_core::{DType, Device, Tensor, Var};
use deeponet::hilbert::{LANES, block};
use deeponet::{Activation, Adam, Error, Fused, Network, Workspace, schedule};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

pub fn tensor(x: &[f64], columns: usize) -> Tensor {
    Tensor::from_slice(x, (x.len() / columns, columns), &Device::Cpu).unwrap().to_dtype(DType::F32).unwrap()
}

pub fn numbers(tensor: &Tensor) -> Vec<f64> {
    wide(&tensor.flatten_all().unwrap().to_vec1().unwrap())
}

/// ½ Σ ‖f(x) − y‖² and its gradient, from the fused kernel.
pub fn fused_gradient(fused: &Fused, x: &[f64], y: &[f64]) -> (f64, Vec<f32>) {
    let (d, m) = (fused.sizes()[0], *fused.sizes().last().unwrap());
    fused.gradient(x.len() / (d * LANES), |k, pass| {
        let (mut input, mut miss) = (block::zeros(d), block::zeros::<f32>(m));
        block::pack(&x[k * d * LANES..][..d * LANES], &mut input);
        block::pack(&y[k * m * LANES..][..m * LANES], &mut miss);
        for (miss, output) in miss.iter_mut().zip(pass.forward(&input)) {
            (0..LANES).for_each(|i| miss[i] = output[i] - miss[i]);
        }
        pass.backward(&miss);
        miss.iter().map(|row| f64::from(row.dot(row)) / 2.0).sum()
    })
}

/// The same from candle's autograd, with `frozen` applied to the network's output.
pub fn autograd(
    network: &Network,
    frozen: impl Fn(Tensor) -> Tensor,
    x: &[f64],
    y: &[f64],
) -> (f64, Vec<f64>) {
    let variable = |tensor| Var::from_tensor(tensor).unwrap().into_inner();
    let variables: Vec<_> = network.tensors().iter().map(|(w, b)| (variable(w), variable(b))).collect();
    let network = Network::from_tensors(&variables, network.activation()).unwrap();
    let output = frozen(network.forward(&tensor(x, network.inputs())).unwrap());
    let miss = (output - tensor(y, network.outputs())).unwrap();
    let loss = (miss.sqr().unwrap().sum_all().unwrap() / 2.0).unwrap();
    let gradients = loss.backward().unwrap();
    let each = variables.iter().flat_map(|(w, b)| [w, b]);
    (numbers(&loss)[0], each.flat_map(|variable| numbers(gradients.get(variable).unwrap())).collect())
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn candle_and_the_kernel_compute_definition_5_1(sizes in vec(1..70usize, 2..6), sigma in activations(), seed: u64) {
        let (network, x) = (network(&sizes, sigma, seed), uniform(sizes[0] * LANES, seed));
        let truth: Vec<_> = x.chunks(sizes[0]).flat_map(|x| direct(&network, x)).collect();
        let (mut input, mut output) = (block::zeros(sizes[0]), vec![0.0; truth.len()]);
        block::pack(&x, &mut input);
        block::unpack(Fused::new(&network).unwrap().evaluate(&input, &mut Workspace::default()), &mut output);
        prop_assert!(gap(&output, &truth) < 1e-5 * norm(&truth));
        prop_assert!(gap(&numbers(&network.forward(&tensor(&x, sizes[0])).unwrap()), &truth) < 1e-5 * norm(&truth));
    }

    #[test]
    fn gradients_match_autograd(sizes in vec(1..70usize, 2..6), sigma in activations(), blocks in 1..6usize, seed: u64) {
        let network = network(&sizes, sigma, seed);
        let (x, y) = (uniform(sizes[0] * blocks * LANES, seed), uniform(network.outputs() * blocks * LANES, !seed));
        let (fused, (true_loss, truth)) = (Fused::new(&network).unwrap(), autograd(&network, |y| y, &x, &y));
        // The second call reuses the buffers of the first.
        for _ in 0..2 {
            let (loss, gradient) = fused_gradient(&fused, &x, &y);
            prop_assert!((loss / true_loss - 1.0).abs() < 1e-4);
            prop_assert!(gap(&wide(&gradient), &truth) < 2e-5 * norm(&truth));
        }
    }
}

#[test]
fn gradients_have_the_same_bits_on_1_2_and_8_threads() {
    let fused = Fused::new(&network(&[7, 33, 20, 5], Activation::Silu, 1)).unwrap();
    let (x, y) = (uniform(7 * 37 * LANES, 2), uniform(5 * 37 * LANES, 3));
    let [one, two, eight] = [1, 2, 8].map(|threads| on_threads(threads, || fused_gradient(&fused, &x, &y)));
    assert!(one == two && one == eight);
}

#[test]
fn one_workspace_serves_several_networks() {
    let mut shared = Workspace::default();
    for sizes in [&[3, 9, 9, 2][..], &[5, 1], &[2, 30, 4]] {
        let fused = Fused::new(&network(sizes, Activation::Tanh, 0)).unwrap();
        let input = block::repeated(&uniform(sizes[0], 0));
        assert_eq!(fused.evaluate(&input, &mut shared), fused.evaluate(&input, &mut Workspace::default()));
    }
}

#[test]
fn divergence_stays_visible() {
    let mut fused = Fused::new(&network(&[2, 4, 1], Activation::Relu, 0)).unwrap();
    fused.parameters_mut()[0] = f32::NAN;
    assert!(fused.evaluate(&block::repeated(&[1.0, 1.0]), &mut Workspace::default())[0][0].is_nan());
    assert!(matches!(fused.network(), Err(Error::NotFinite { index: 1, .. })));
}

#[test]
fn adam_follows_candles_adam() {
    let mut ours: Vec<_> = uniform(37, 0).iter().map(|&x| x as f32).collect();
    let theirs = Var::new(&ours[..], &Device::Cpu).unwrap();
    let settings = ParamsAdamW { lr: 0.02, weight_decay: 0.0, ..Default::default() };
    let (mut adam, mut reference) = (Adam::new(37), AdamW::new(vec![theirs.clone()], settings).unwrap());
    for _ in 0..50 {
        let gradient: Vec<_> = ours.iter().map(|x| x.cos()).collect();
        adam.step(&mut ours, &gradient, 0.02);
        reference.backward_step(&theirs.sin().unwrap().sum_all().unwrap()).unwrap();
    }
    assert!(gap(&wide(&ours), &numbers(&theirs)) < 1e-4);
}

#[test]
fn the_schedule_warms_up_and_decays() {
    let rates = [0, 9, 10, 55, 100, 500].map(|step| schedule(2.0, step, 100));
    assert!(gap(&wide(&rates), &[0.2, 2.0, 2.0, 1.01, 0.02, 0.02]) < 1e-6);
    assert_eq!(schedule(2.0, 0, 0), 2.0);
}
