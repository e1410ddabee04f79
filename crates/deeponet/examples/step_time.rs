//! Times one Adam step of the fused kernel: two hidden tanh layers, and a squared loss.

use std::time::Instant;

use deeponet::hilbert::{LANES, Row, block};
use deeponet::{Activation, Adam, Fused, Network, Pool, Result};

fn main() -> Result<()> {
    for (batch, modes, width, steps) in [(256, 16, 32, 2000), (512, 64, 64, 500), (2048, 256, 256, 50)] {
        let mut fused =
            Fused::new(&Network::seeded(&[modes, width, width, modes + 1], Activation::Tanh, 0)?)?;
        let (mut adam, cotangents) = (Adam::new(fused.parameters().len()), Pool::default());
        let input: Vec<_> =
            (0..modes).map(|k| Row::from_fn(|i| ((k * LANES + i).pow(2) as f32).sin())).collect();
        let step = |_| {
            let start = Instant::now();
            let (_, gradient) = fused.gradient(batch / LANES, |_, pass| {
                cotangents.with(
                    || block::zeros(modes + 1),
                    |cotangent| {
                        for (miss, y) in cotangent.iter_mut().zip(pass.forward(&input)) {
                            *miss = Row::from_fn(|i| y[i] - input[0][i].abs());
                        }
                        pass.backward(cotangent);
                        cotangent.iter().map(|miss| f64::from(miss.dot(miss)) / 2.0).sum()
                    },
                )
            });
            adam.step(fused.parameters_mut(), &gradient, 1e-3);
            start.elapsed().as_secs_f64() * 1e6
        };
        let mut times: Vec<_> = rayon::scope(|_| (0..steps).map(step).collect());
        times.sort_by(f64::total_cmp);
        let (best, median) = (times[0], times[steps / 2]);
        println!("batch {batch}, {modes} modes, width {width}: median {median:.0} µs, best {best:.0} µs");
    }
    Ok(())
}
