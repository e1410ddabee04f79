//! Field networks on plain lists of numbers.

use hilbert::{Block, LANES, add_lists, block};
use hilbert_expr::Function;
use rayon::prelude::*;

use super::{FieldNet, Fitting, Samples, Scaled, Scales, Sensors};
use crate::error::{Error, Result, check_finite, check_size};

/// The most passes of a fit.
const ITERATIONS: usize = 200;

/// A fit stops at this relative miss, which is near the rounding of `f32`.
const GOAL: f64 = 1e-5;

/// The mean and the variance of each column.
fn moments(rows: &[f64], width: usize) -> [Vec<f64>; 2] {
    let mean = |k: usize, f: &dyn Fn(f64) -> f64| {
        rows[k..].iter().step_by(width).map(|&value| f(value)).sum::<f64>() / (rows.len() / width) as f64
    };
    let means = Vec::from_iter((0..width).map(|k| mean(k, &|value| value)));
    let variances = (0..width).map(|k| mean(k, &|value| (value - means[k]).powi(2))).collect();
    [means, variances]
}

impl FieldNet {
    /// Fits a network with so many local units to a functional's `values` and `gradients` at some `states`, whose
    /// coefficients lie end to end. It gives the relative miss on those samples too.
    ///
    /// ```
    /// use deeponet::field::{FieldNet, Sensors};
    /// use hilbert::Basis;
    ///
    /// // Σ cos x_k, in 8 dimensions.
    /// let states: Vec<f64> = (0..8 * 256).map(|j| 1.5 * f64::from(j * j).sin()).collect();
    /// let values: Vec<f64> = states.chunks(8).map(|x| x.iter().map(|x| x.cos()).sum()).collect();
    /// let gradients: Vec<f64> = states.iter().map(|x| -x.sin()).collect();
    /// let sensors = Sensors::on(&Basis::euclidean(8)?, &[])?;
    /// let (net, miss) = FieldNet::fit(&sensors, [&states, &values, &gradients], 8)?;
    /// assert!(miss < 0.01 && (net.at(&sensors, &[0.0; 8])?[0] - 8.0).abs() < 0.05);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fit(
        sensors: &Sensors,
        [states, values, gradients]: [&[f64]; 3],
        width: usize,
    ) -> Result<(Self, f64)> {
        let (n, count) = (sensors.dimension(), values.len());
        if count < LANES {
            return Err(Error::Samples { found: count, needed: LANES });
        }
        if width == 0 {
            return Err(Error::Setting { what: "the number of units", value: 0.0, needed: "at least 1" });
        }
        for (what, list, width) in
            [("the states", states, n), ("the values", values, 1), ("the gradients", gradients, n)]
        {
            check_size(what, list.len(), count * width)?;
            check_finite(what, list, "leave out that sample")?;
        }
        let ([centre, variances], [offset, variance], [slopes, slope_variances]) =
            (moments(states, n), moments(values, 1), moments(gradients, n));
        let energy: f64 = (0..n).map(|k| variances[k] * (slopes[k].powi(2) + slope_variances[k])).sum();
        let size = Some((variance[0] + energy).sqrt()).filter(|size| size.is_normal()).unwrap_or(1.0);
        let spread = Vec::from_iter(variances.iter().map(|variance| variance.sqrt()));
        let scaled = Scaled::new(
            sensors,
            Scales { centre: &centre, spread: &spread, zoom: 1.0, offset: offset[0], size },
        );

        let program = scaled.samples().compile();
        let scale = |index: usize| {
            // The last block is filled up with samples of the one before.
            let first = (index * LANES).min(count - LANES);
            let [x, value, gradient] = [(states, n), (values, 1), (gradients, n)].map(|(list, width)| {
                let mut rows = block::zeros::<f32>(width);
                block::pack(&list[first * width..(first + LANES) * width], &mut rows);
                rows
            });
            program.run([&x, &value, &gradient], &mut Vec::new()).map(<[_]>::to_vec)
        };
        let blocks: Vec<[Block; 3]> = (0..count.div_ceil(LANES)).into_par_iter().map(scale).collect();
        let (samples, typical) = (blocks.len() * LANES, &blocks[0][0]);
        let fitting =
            Fitting { scaled: &scaled, samples, typical, width, iterations: ITERATIONS, goal: GOAL, seed: 0 };
        let (net, loss) = fitting.run(None, |pass| {
            let on = |[channels, value, gradient]: &[Block; 3]| {
                pass.on([Samples { channels, value: &value[0], gradient }].into_iter())
            };
            let sums: Vec<_> = blocks.par_iter().take(pass.blocks().unwrap_or(usize::MAX)).map(on).collect();
            sums.into_iter().reduce(add_lists).unwrap_or_default()
        });
        Ok((net, loss.sqrt()))
    }

    /// Its values at states whose coefficients lie end to end. The sensors may be on other modes than in the fit.
    pub fn at(&self, sensors: &Sensors, states: &[f64]) -> Result<Vec<f64>> {
        let n = sensors.dimension();
        self.check(sensors)?;
        check_size("the states", states.len(), states.len().next_multiple_of(n))?;
        let (program, mut values) =
            (Function::new([n], |[x]| [self.graph(sensors, x)]).compile(), vec![0.0; states.len() / n]);
        states.par_chunks(LANES * n).zip(values.par_chunks_mut(LANES)).for_each(|(states, values)| {
            let mut x = block::zeros::<f64>(n);
            block::pack(states, &mut x);
            block::unpack(program.run([&x], &mut Vec::new())[0], values);
        });
        Ok(values)
    }
}
