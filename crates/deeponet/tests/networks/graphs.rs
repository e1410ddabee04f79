//! Each network's graph against its definition on candle, in values and in gradients.

use deeponet::candle_core::{Device, Tensor, Var};
use deeponet::hilbert::Basis;
use deeponet::hilbert_expr::{Expr, Function};
use deeponet::{Activation, DeepOnet, Error, Result};
use proptest::collection::vec;
use proptest::prelude::*;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::kernel::{numbers, tensor};
use crate::ridge;
use crate::support::*;

/// Checks f(x), and the gradient of a random combination of its coordinates.
fn check(graph: impl Fn(&Expr) -> Result<Expr>, forward: impl Fn(&Tensor) -> Result<Tensor>, x: &[f64]) {
    let input = Var::from_tensor(&tensor(x, x.len())).unwrap();
    let output = forward(&input).unwrap();
    let (truth, weights) = (numbers(&output), uniform(output.elem_count(), 5));
    let gradients = (output * tensor(&weights, weights.len())).unwrap().backward().unwrap();
    let true_gradient = numbers(gradients.get(&input).unwrap());

    let function = Function::new([x.len()], |[x]| {
        let value = graph(x).unwrap();
        [value.dot(&Expr::constant(&weights)).gradient(x), value]
    });
    let [gradient, value] = function.compile().at([x]);
    assert!(gap(&value, &truth) < 1e-5 * (1.0 + norm(&truth)), "{value:?}, not {truth:?}");
    let allowed = 1e-5 * (1.0 + norm(&true_gradient));
    assert!(gap(&gradient, &true_gradient) < allowed, "{gradient:?}, not {true_gradient:?}");
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn the_graph_of_a_network_is_candles(sizes in vec(1..20usize, 2..6), sigma in activations(), seed: u64) {
        let network = network(&sizes, sigma, seed);
        check(|x| network.graph(x), |x| network.forward(x), &uniform(sizes[0], seed));
        let too_wide = network.graph(&Expr::input(sizes[0] + 1));
        prop_assert!(matches!(too_wide, Err(Error::Size { .. })), "{too_wide:?}");
    }

    #[test]
    fn the_graph_of_a_deeponet_is_candles_for_any_length_of_state(given in 1..8usize, radius in 0.2..3.0, seed: u64) {
        let network = network(&[4, 9, 3], Activation::Relu, seed);
        let model = DeepOnet::new(Basis::sine(4).unwrap(), network, Basis::cosine(3).unwrap()).unwrap();
        for model in [model.clipped(radius, 2.0 * radius, 1e-3).unwrap(), model] {
            check(|x| model.graph(x), |x| model.forward(x), &uniform(given, seed));
        }
    }

    #[test]
    fn the_graph_of_a_ridge_network_is_candles(d in 1..12usize, width in 1..12usize, seed: u64) {
        let (ridge, x) = (ridge::network(&mut ChaCha8Rng::seed_from_u64(seed), (0..d).collect(), width), uniform(d, seed));
        let g = Var::from_vec(x.iter().zip(&ridge.centre).map(|(x, centre)| x - centre).collect(), d, &Device::Cpu).unwrap();
        let theta = Tensor::new(ridge.parameters(), &Device::Cpu).unwrap();
        let (truth, slopes) = ridge.forward(&theta, &g.unsqueeze(1).unwrap()).unwrap();
        let by_autograd = truth.backward().unwrap().remove(&g).unwrap();

        let program = Function::new([d], |[x]| [ridge.graph(x), ridge.graph(x).gradient(x)]).compile();
        let [value, gradient] = program.at([&x]);
        for (ours, theirs) in [(&value, truth), (&gradient, slopes), (&gradient, by_autograd)] {
            prop_assert!(gap(ours, &theirs.flatten_all().unwrap().to_vec1().unwrap()) < 1e-10);
        }
    }
}
