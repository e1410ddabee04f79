//! Gaussian measures on H, and the Q-Wiener process.

use hilbert::{Block, Covariance, Real, Row, block};
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use crate::error::{Result, check_range, check_size};
use crate::stream::Stream;

/// The measure N(mean, C). With no spread it is a point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gaussian {
    /// The coefficients of the mean.
    pub mean: Vec<f64>,
    /// C, if it is not zero.
    pub covariance: Option<Covariance>,
}

impl Gaussian {
    /// All the mass at one state.
    pub fn at(state: &[f64]) -> Self {
        Self { mean: state.to_vec(), covariance: None }
    }

    /// The same mean, with this covariance.
    pub fn spread(self, covariance: Covariance) -> Self {
        Self { covariance: Some(covariance), ..self }
    }

    /// Checks that it is a measure on states of this dimension.
    pub fn check(&self, dimension: usize) -> Result<()> {
        check_size("the start", self.mean.len(), dimension)?;
        check_size(
            "the spread",
            self.covariance.as_ref().map_or(dimension, Covariance::dimension),
            dimension,
        )?;
        self.mean
            .iter()
            .try_for_each(|&value| check_range("a coefficient of the start", value, true, "finite"))
    }

    /// The sample that these standard normal numbers give. Call [`check`](Self::check) first.
    pub fn graph(&self, normals: &Expr) -> Expr {
        let mean = Expr::constant(&self.mean);
        self.covariance.as_ref().map_or(mean.clone(), |covariance| mean + normals.apply(&covariance.root()))
    }

    /// A block of samples.
    pub fn sample<T: Real>(&self, stream: &mut Stream) -> Result<Block<T>> {
        self.check(self.mean.len())?;
        let mut samples = block::zeros(self.mean.len());
        if let Some(covariance) = &self.covariance {
            covariance.root().apply_block(&stream.normals(self.mean.len()), &mut samples);
        }
        for (row, &mean) in samples.iter_mut().zip(&self.mean) {
            *row = Row::from_fn(|i| row[i] + T::of(mean));
        }
        Ok(samples)
    }
}

/// W = Σ √λ_k β_k f_k, for independent Brownian motions β_k: equations (2.2) and (2.3).
#[derive(Clone, Debug)]
pub struct QWiener(pub Covariance);

impl QWiener {
    /// A block of increments over a time `h`.
    pub fn increments<T: Real>(&self, h: f64, stream: &mut Stream) -> Result<Block<T>> {
        check_range("the time step", h, h >= 0.0, "at least 0")?;
        let unit = Gaussian::at(&vec![0.0; self.0.dimension()]).spread(self.0.clone()).sample::<T>(stream)?;
        Ok(unit.iter().map(|row| Row::from_fn(|i| T::of(h.sqrt()) * row[i])).collect())
    }

    /// A block of paths, at each of these rising times after 0.
    pub fn path<T: Real>(&self, times: &[f64], stream: &mut Stream) -> Result<Vec<Block<T>>> {
        let (mut path, mut now, mut w) = (Vec::new(), 0.0, block::zeros::<T>(self.0.dimension()));
        for &t in times {
            let increments = self.increments::<T>(t - now, stream)?;
            w.iter_mut().zip(increments).for_each(|(row, step)| *row = Row::from_fn(|i| row[i] + step[i]));
            now = t;
            path.push(w.clone());
        }
        Ok(path)
    }
}
