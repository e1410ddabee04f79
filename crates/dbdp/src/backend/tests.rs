//! The tensors against the fused blocks, on the same noise.

use std::sync::Arc;

use deeponet::ridge::{Pass, Sketch};
use deeponet::{Activation, Fused, Network};
use hilbert::{Operator, Row};
use hilbert_expr::{Binary, BlockMap, Expr, Function, Unary};

use stochastic::Stream;

use super::*;
use crate::{Architecture, Basis, Dbdp, Device, Gaussian, Kolmogorov, Method, Solution, Spde};

const BLOCKS: usize = 5;

fn devices() -> impl Iterator<Item = Device> {
    // The fibres that stand in for a GPU's threads need glibc.
    let has_fibres = cfg!(all(target_os = "linux", target_env = "gnu"));
    let others = [(has_fibres, Device::HostKernels), (cfg!(feature = "cuda"), Device::Cuda)];
    [Device::CandleCpu]
        .into_iter()
        .chain(others.into_iter().filter_map(|(has, device)| has.then_some(device)))
}

/// Checks that `work` gives the same numbers on each device, to this share of their length.
fn assert_agree(name: &str, tolerance: f64, work: impl Fn(&Engine) -> Vec<f64>) {
    let on = |device| {
        let engine = Engine::new(device, 7).unwrap().in_round(3);
        engine.checked(Ok(work(&engine))).unwrap()
    };
    let fused = on(Device::Cpu);
    let length =
        |numbers: &mut dyn Iterator<Item = f64>| numbers.filter(|x| !x.is_nan()).fold(0.0, f64::hypot);
    let size = length(&mut fused.iter().copied());
    assert!(size > 0.0 && size.is_finite(), "{name} has length {size}");
    for device in devices() {
        let other = on(device);
        assert!(
            fused.iter().map(|x| x.is_nan()).eq(other.iter().map(|x| x.is_nan())),
            "{name} on {device:?}"
        );
        let gap = length(&mut fused.iter().zip(&other).map(|(a, b)| a - b));
        assert!(gap <= tolerance * size, "{name} on {device:?} is off by {:e}", gap / size);
    }
}

/// The outputs of a function of normal numbers, for each chunk.
fn drawn<const O: usize>(engine: &Engine, blocks: usize, function: &Function<1, O>) -> Vec<[Batch; O]> {
    let (program, rows) = (function.compile(), function.inputs[0].width());
    let run = |chunk| engine.run(&program, [&engine.normals(Purpose::Labels, usize::MAX, &chunk, rows)]);
    engine.chunks(2..2 + blocks).into_iter().map(run).collect()
}

/// The first block, and the moments of all.
fn summary(engine: &Engine, items: &[[Batch; 1]]) -> Vec<f64> {
    let (block, [moments]) =
        (engine.first_block(Some(&items[0][0])), engine.moments(items, |[batch]| [batch]));
    hilbert::kernel::flat(&block)
        .iter()
        .map(|&x| f64::from(x))
        .chain(moments.squares())
        .chain(moments.mean)
        .collect()
}

fn assert_same_values(name: &str, rows: usize, body: impl Fn(&Expr) -> Expr) {
    let function = Function::new([rows], |[x]| [body(x)]);
    assert_agree(name, 2e-5, |engine| summary(engine, &drawn(engine, BLOCKS, &function)));
}

fn wavy(count: usize) -> Vec<f64> {
    (0..count).map(|k| (1.0 + 2.3 * k as f64).sin()).collect()
}

#[test]
fn normals_agree_across_chunks() {
    let function = Function::new([3], |[x]| [x.clone()]);
    assert_agree("normals", 1e-6, |engine| summary(engine, &drawn(engine, tensors::CHUNK + 3, &function)));
}

#[test]
fn pointwise_functions_agree_also_where_they_are_nan() {
    use {Binary::*, Unary::*};
    // The rows hold normal numbers, zeros, negative numbers, and some NaN.
    let mixed = |x: &Expr| Expr::concat(&[x.clone(), x.step(), -1.0 - x.abs(), x.sqrt()]);
    for f in [Sin, Cos, Exp, Sqrt, Tanh, Abs, Step, Softplus, Sigmoid, Erf, NormalCdf, Atan] {
        assert_same_values(&format!("{f:?}"), 2, |x| mixed(x).unary(f));
    }
    assert_same_values("Log", 2, |x| (mixed(x) + 0.5).max(1e-1).log() + x.sum().log().step());
    assert_same_values("Inverse", 2, |x| (x.step() * (2.0 + x.sin())).unary(Inverse));
    for f in [Add, Sub, Mul, Div, Max, Min] {
        assert_same_values(&format!("{f:?}"), 2, |x| mixed(x).binary(f, &(1.0 + x.select([0]).sqrt())));
    }
    let exponents = Expr::constant(&[2.0, 3.0, 0.0, 1.5, -1.0, 0.5, 2.0, 0.0]);
    assert_same_values("Pow", 2, |x| mixed(x).pow(&exponents));
}

#[test]
fn sums_and_operators_agree_at_each_size_that_the_gpu_treats_apart() {
    for (rows, columns) in [(1, 1), (3, 70), (300, 5), (40, 1100), (800, 700)] {
        let dense = Operator::from_fn(rows, columns, |i, j| ((i + 3 * j) as f64).cos());
        let entries = (0..2 * columns).map(|k| (2 * k % rows, k % columns, 1.0 + k as f64 / columns as f64));
        let sparse = Operator::sparse(rows, columns, entries).unwrap();
        assert_same_values(&format!("{rows} × {columns}"), columns, |x| {
            let image = (x.apply(&dense) + x.apply(&sparse)) / (columns as f64).sqrt();
            let back = image.sin().apply(&dense.adjoint()) * Expr::constant(&wavy(columns)) + x;
            Expr::concat(&[back, x.dot(&x.tanh()), image.sum().repeat(3)])
        });
    }
}

#[test]
fn tensor_products_agree() {
    let dense =
        |rows, columns| Operator::from_fn(rows, columns, |i, j| ((i + 3 * j) as f64).cos() / columns as f64);
    for factors in
        [[dense(3, 2), Operator::identity(4), dense(2, 5)], [dense(20, 9), dense(15, 10), dense(12, 11)]]
    {
        let product = Operator::tensor(&factors);
        assert_same_values(&format!("{product:?}"), product.columns(), |x| {
            x.apply(&product).sin().apply(&product.adjoint())
        });
    }
}

#[test]
fn chains_of_runs_agree() {
    let step = Function::new([2, 2], |[x, noise]| [x.sin() + noise]).compile();
    assert_agree("a chain", 1e-5, |engine| {
        let mut items: Vec<_> = (engine.chunks(0..3).into_iter().chain(engine.chunks(3..4)))
            .map(|chunk| ([engine.repeated(&[1.0, -2.0], &chunk)], chunk))
            .collect();
        let advance = |j, _: &(), ([x], chunk): &mut ([Batch; 1], Chunk)| {
            [*x] = engine.run(&step, [x, &engine.normals(Purpose::Training, j, chunk, 2)]);
        };
        engine.sweep(&Vec::from_iter(0..20), &mut items, |_| Ok(()), advance).unwrap();
        summary(engine, &items.into_iter().map(|(x, _)| x).collect::<Vec<_>>())
    });
}

#[test]
fn passes_of_a_fit_agree() {
    for (inputs, derived, width, blocks) in
        [(1, 0, 1, tensors::CHUNK + 9), (7, 2, 5, 150), (270, 1, 20, 2), (900, 1, 3, 1)]
    {
        let coordinates = inputs - derived;
        let samples = Function::new([inputs], |[x]| {
            let rest = x.select(derived..inputs);
            let tangents: Vec<_> = (0..derived.max(1)).map(|r| (&rest + r as f64).sin() / 4.0).collect();
            let gradient = rest.cos() * Expr::constant(&wavy(coordinates));
            [Expr::concat(&[x.clone(), 1.0.into()]), x.sin().sum(), gradient, Expr::concat(&tangents)]
        });
        let theta = wavy(1 + 2 * inputs + width * (inputs + 2));
        let theta: Vec<_> = theta.iter().map(|p| (p / (inputs as f64).sqrt()) as f32).collect();
        let sketch = Sketch {
            blocks: blocks.div_ceil(7),
            leading: (0..inputs).rev().take(3).chain([inputs]).collect(),
            direction: Stream::new(0, 0, 0, 0).normals(coordinates),
        };
        for sketch in [None, Some(sketch)] {
            let name = format!("a pass with {inputs} inputs, and a sketch: {}", sketch.is_some());
            let pass = Pass { theta: theta.clone(), inputs, derived, width, sketch };
            assert_agree(&name, 1e-5, |engine| {
                let samples: Vec<_> =
                    drawn(engine, blocks, &samples).into_iter().map(Labelled::from).collect();
                engine.pass(&pass, blocks, &samples)
            });
        }
    }
}

#[test]
fn gradients_of_a_deep_network_agree() {
    let loss = Function::new([3, 2, 2], |[x, normals, output]| {
        let loss = (output - normals - x.sum()).square().sum();
        [loss.gradient(output), loss]
    })
    .compile();
    let plain = Fused::new(&Network::seeded(&[3, 24, 2], Activation::Relu, 1).unwrap()).unwrap();
    for network in [plain.clone(), plain.with_clipping(0.5, 2.0).unwrap()] {
        assert_agree("a gradient", 1e-4, |engine| {
            let states = drawn(engine, 6, &Function::new([3], |[x]| [x.clone()]));
            let group = engine.dealt(states.into_iter().flatten().collect(), 3, 2).remove(1);
            let group: Vec<_> = group.into_iter().map(|x| [x.clone(), x]).collect();
            let (value, gradient) =
                engine.gradient(&network, &loss, &group, (Purpose::Adam { iteration: 4 }, 1));
            gradient.into_iter().map(f64::from).chain([value]).collect()
        });
    }
}

fn steering() -> Kolmogorov {
    Kolmogorov::new(Spde::new(&Basis::euclidean(2).unwrap()), Gaussian::at(&[0.5, 0.0]), 1.0)
        .terminal(|x| (1.0 + x.norm_squared()).log())
        .driver(|_, _, _, z| -z.norm_squared() / 2.0)
}

/// Checks that a small solve agrees with the fused one, and that its solution opens on the processor.
fn assert_solves_alike(problem: &Kolmogorov, settings: Dbdp, devices: &[Device]) {
    let settings = settings.steps(2).samples(256).width(4).iterations(2).budget(0.0);
    let solve = |device| settings.clone().device(device).solve(problem).unwrap();
    let fused = solve(Device::Cpu);
    for &device in devices {
        let (solution, folder) = (solve(device), tempfile::tempdir().unwrap());
        let (ours, theirs) = (*solution.estimate(), *fused.estimate());
        assert!((ours.value - theirs.value).abs() < 1e-4, "{ours:?} on {device:?}, not {theirs:?}");
        assert!((ours.z.total / theirs.z.total - 1.0).abs() < 1e-2, "{ours:?} on {device:?}, not {theirs:?}");
        assert!(device != Device::Cuda || *solve(device).estimate() == ours);

        solution.save(folder.path()).unwrap();
        let (opened, state) = (Solution::load(folder.path()).unwrap(), wavy(problem.start.mean.len()));
        let [ours, theirs] = [opened, fused.clone()].map(|any| any.evaluate(0.5, &state).unwrap().z[0]);
        assert!((ours - theirs).abs() < 1e-3, "{ours:?} on {device:?}, not {theirs:?}");
    }
}

#[test]
fn whole_solves_agree_repeat_and_open_on_the_processor() {
    let quick = Vec::from_iter(devices().filter(|&device| device != Device::HostKernels));
    for method in [Method::Default, Method::Paper] {
        assert_solves_alike(&steering(), Dbdp::new().method(method), &quick);
    }
}

#[test]
#[ignore = "it takes a minute; .ci/run calls it"]
fn whole_solves_agree_through_the_kernels() {
    let devices = Vec::from_iter(devices());
    let plane =
        Spde::heat(&Basis::product(&[Basis::sine(2).unwrap(), Basis::cosine(2).unwrap()]).unwrap(), 0.1);
    let patches = Kolmogorov::new(plane.drift(|_, x| x - x.powi(3)), Gaussian::at(&wavy(4)), 0.5)
        .terminal(|x| x.norm_squared());
    let stopped = steering().driver(|_, _, y, _| -y).obstacle(|_, x| (1.0 + x.norm_squared()).log());
    for (problem, settings) in [
        (steering(), Dbdp::new()),
        (steering(), Dbdp::new().method(Method::Paper)),
        (steering().terminal(|x| x.norm_squared()), Dbdp::new()),
        (stopped, Dbdp::new()),
        (patches, Dbdp::new().network(Architecture::Field)),
    ] {
        assert_solves_alike(&problem, settings, &devices);
    }
}

#[derive(Debug)]
struct Opaque;

impl BlockMap for Opaque {
    fn output(&self, input: usize) -> usize {
        input
    }

    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]) {
        out.copy_from_slice(x);
    }

    fn pull_back(&self, _: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]) {
        out.copy_from_slice(cotangent);
    }
}

#[test]
fn a_failure_of_the_device_is_reported_in_place_of_its_nan() {
    for device in devices() {
        let engine = Engine::new(device, 0).unwrap();
        let lost = drawn(&engine, 1, &Function::new([2], |[x]| [x.map(Arc::new(Opaque))]));
        assert!(summary(&engine, &lost).iter().all(|x| x.is_nan()));
        assert!(engine.checked(Ok(())).unwrap_err().to_string().contains("only on the device `cpu`"));
    }
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_build_without_cuda_refuses_a_gpu() {
    let error = Dbdp::new().device(Device::Cuda).solve(&steering()).unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("--features cuda"), "{error}");
}
