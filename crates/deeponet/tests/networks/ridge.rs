//! Ridge networks: the fused kernel against candle's autograd, and fits against known functions.

use deeponet::candle_core::{Device, Tensor, Var};
use deeponet::hilbert::kernel::flat;
use deeponet::hilbert::{Block, LANES, Row};
use deeponet::ridge::{Fitting, Pass, Ridge, Samples, Sketch};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{gap, norm};

fn random(rng: &mut ChaCha8Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-1.5..1.5)).collect()
}

fn rows(rng: &mut ChaCha8Rng, count: usize) -> Block {
    (0..count).map(|_| Row::from_fn(|_| rng.random_range(-1.7..1.7))).collect()
}

pub fn network(rng: &mut ChaCha8Rng, inputs: Vec<usize>, width: usize) -> Ridge {
    let d = inputs.len();
    let [centre, linear, square, outer, inner] =
        [d, d, d, width, width * (d + 1)].map(|count| random(rng, count));
    Ridge { inputs, centre, constant: 0.3, linear, square, outer, inner }
}

fn tensor(block: &[Row]) -> Tensor {
    Tensor::from_iter(flat(block).iter().map(|&x| f64::from(x)), &Device::Cpu)
        .unwrap()
        .reshape((block.len(), LANES))
        .unwrap()
}

fn value(ridge: &Ridge, features: &[f64]) -> f64 {
    let g = Tensor::from_iter(
        ridge.inputs.iter().zip(&ridge.centre).map(|(&k, centre)| features[k] - centre),
        &Device::Cpu,
    )
    .unwrap();
    let theta = Tensor::new(ridge.parameters(), &Device::Cpu).unwrap();
    ridge.forward(&theta, &g.unsqueeze(1).unwrap()).unwrap().0.sum_all().unwrap().to_scalar().unwrap()
}

#[test]
fn the_fused_loss_and_gradient_are_those_of_autograd() -> deeponet::Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for (d, width) in [(2, 1), (5, 7), (19, 13)] {
        let ridge = network(rng, (0..d).collect(), width);
        let [mut inputs, label, gradient, tangents] = [d, 1, d - 1, d - 1].map(|count| rows(rng, count));
        let theta = Var::new(ridge.parameters(), &Device::Cpu)?;
        let (fitted, slopes) = ridge.forward(&theta, &tensor(&inputs))?;
        let slopes =
            (slopes.narrow(0, 1, d - 1)? + tensor(&tangents).broadcast_mul(&slopes.narrow(0, 0, 1)?)?)?;
        let loss = (((fitted - tensor(&label))?.sqr()?.sum_all()?
            + (slopes - tensor(&gradient))?.sqr()?.sum_all()?)?
            / 2.0)?;
        let truth =
            [vec![loss.to_scalar::<f64>()?], loss.backward()?.get(&theta).unwrap().to_vec1()?].concat();

        inputs.push(Row::splat(1.0));
        let pass = Pass {
            theta: ridge.parameters().iter().map(|&p| p as f32).collect(),
            inputs: d,
            derived: 1,
            width,
            sketch: None,
        };
        let fused = pass.on([Samples {
            inputs: &inputs,
            value: &label[0],
            gradient: &gradient,
            tangents: &tangents,
        }]
        .into_iter());
        assert_eq!(fused.len(), truth.len());
        assert!(
            fused.iter().zip(&truth).all(|(a, b)| (a - b).abs() < 2e-5 * truth[0]),
            "{d} inputs, {width} units"
        );
    }
    Ok(())
}

#[test]
fn the_sketch_of_the_curvature_is_that_of_autograd() -> deeponet::Result<()> {
    let (rng, d, width) = (&mut ChaCha8Rng::seed_from_u64(4), 4, 3);
    let ridge = network(rng, (0..d).collect(), width);
    let [mut inputs, direction, tangents] = [d, d - 1, d - 1].map(|count| rows(rng, count));

    // A sample's row is the derivative in θ of its value plus its slope along its direction.
    let theta = Var::new(ridge.parameters(), &Device::Cpu)?;
    let (fitted, slopes) = ridge.forward(&theta, &tensor(&inputs))?;
    let along =
        Tensor::cat(&[(tensor(&tangents) * tensor(&direction))?.sum_keepdim(0)?, tensor(&direction)], 0)?;
    let sketched = (fitted + (slopes * along)?.sum_keepdim(0)?)?;
    let row = |i| Ok(sketched.narrow(1, i, 1)?.backward()?.get(&theta).unwrap().to_vec1()?);
    let by_theta = (0..LANES).map(row).collect::<deeponet::Result<Vec<Vec<f64>>>>()?;

    inputs.push(Row::splat(1.0));
    let sketch = Sketch { blocks: 1, leading: vec![0, 3, 1, d], direction };
    let theta = ridge.parameters().iter().map(|&p| p as f32).collect();
    let pass = Pass { theta, inputs: d, derived: 1, width, sketch: Some(sketch.clone()) };
    let places = pass.leading_parameters(&sketch);
    let pairs = places.iter().enumerate().flat_map(|(j, &a)| places[j..].iter().map(move |&b| (a, b)));
    let truth: Vec<f64> = pairs.map(|(a, b)| by_theta.iter().map(|row| row[a] * row[b]).sum()).collect();

    let fused = pass
        .on([Samples { inputs: &inputs, value: &Row::ZERO, gradient: &[], tangents: &tangents }].into_iter());
    let (g, tangents) = (tensor(&inputs), tensor(&tangents));
    let on_candle = pass.triangles(&sketch, &pass.on_tensors([&g, &g, &g, &tangents])?);
    assert!(gap(&on_candle[..truth.len()], &truth) < 1e-5 * norm(&truth));
    assert!(gap(&fused, &on_candle) < 1e-5 * norm(&on_candle));
    Ok(())
}

#[test]
fn a_weighted_sum_of_networks_is_one_network() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let (a, b, x) = (network(rng, vec![0, 2, 3], 4), network(rng, vec![1, 2, 5], 3), random(rng, 6));
    assert!(
        (value(&Ridge::sum(&[(2.0, &a), (-0.5, &b)]), &x) - (2.0 * value(&a, &x) - 0.5 * value(&b, &x)))
            .abs()
            < 1e-12
    );
}

#[test]
fn a_fit_learns_a_function_between_its_samples() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let label = |g: Block| {
        let (phase, ones) = (Row::from_fn(|i| g[0][i] - 0.5 * g[1][i]), Row::splat(1.0));
        let gradient = [1.0, -0.5].map(|w| Row::from_fn(|i| w * phase[i].cos()));
        ([g[0], g[1], ones], Row(phase.map(f32::sin)), gradient)
    };
    let blocks: Vec<_> = (0..16).map(|_| label(rows(rng, 2))).collect();
    let mut ridge = Ridge { centre: vec![0.0; 2], ..network(rng, vec![0, 1], 8) };
    let miss = |ridge: &Ridge| (value(ridge, &[0.8, -0.6]) - 1.1f64.sin()).abs();
    assert!(miss(&ridge) > 0.1);

    let fitting = Fitting { samples: 16 * LANES, derived: 0, ranking: &[0, 1], iterations: 200, goal: 1e-4 };
    ridge.fit(fitting, |pass| {
        pass.on(blocks.iter().map(|(inputs, value, gradient)| Samples {
            inputs,
            value,
            gradient,
            tangents: &[],
        }))
    });
    assert!(miss(&ridge) < 2e-3, "{}", miss(&ridge));
}
