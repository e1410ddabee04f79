//! Samples of a map, as coefficients or on a grid, and a DeepONet's error against them.

use hilbert::nalgebra::DVector;
use hilbert::{Basis, Family, Operator};

use crate::error::{check_finite, check_size};
use crate::operator::leading;
use crate::{DeepOnet, Error, Result};

/// A state x drawn from μ and its image G(x), as coefficients. Either may have more modes than
/// the DeepONet uses.
///
/// The coefficients count as the whole function. Values on a grid belong in a [`GridSample`],
/// because a projection of them has lost what the basis drops, and no error can then include it.
pub type Sample = (Vec<f64>, Vec<f64>);

/// A state x drawn from μ and its image G(x), as values on even grids that include both ends. The
/// two grids may differ. On several axes a grid has equal sides, and the last axis is fastest.
/// In the Euclidean basis the values are the coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct GridSample {
    /// x.
    pub state: Vec<f64>,
    /// G(x).
    pub image: Vec<f64>,
}

/// A Monte Carlo estimate of ‖G − F‖ in L²(H, μ; W), the root of the integral in Theorem 5.14.
/// It includes what the domain's basis drops of x, and what the range's drops of G(x).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct L2Error {
    /// ‖G − F‖.
    pub absolute: f64,
    /// The standard error of `absolute`.
    pub standard_error: f64,
    /// ‖G − F‖ / ‖G‖.
    pub relative: f64,
    /// The norm of what the range's basis drops of G. Training cannot bring `absolute` below it;
    /// more modes can, or a basis with other boundary conditions.
    pub dropped: f64,
}

/// The squared norms of one sample: of G(x), G(x) − F(x), and what the range drops of G(x).
struct Squares {
    image: f64,
    miss: f64,
    dropped: f64,
}

impl L2Error {
    fn of(squares: &[Squares]) -> Self {
        let count = squares.len() as f64;
        let root_mean = |part: fn(&Squares) -> f64| (squares.iter().map(part).sum::<f64>() / count).sqrt();
        let variance = DVector::from_iterator(squares.len(), squares.iter().map(|one| one.miss)).variance();
        let over = |top: f64, bottom: f64| if top == 0.0 { 0.0 } else { top / bottom };
        let absolute = root_mean(|one| one.miss);
        Self {
            absolute,
            standard_error: over((variance / (count - 1.0)).sqrt(), 2.0 * absolute),
            relative: over(absolute, root_mean(|one| one.image)),
            dropped: root_mean(|one| one.dropped),
        }
    }
}

impl DeepOnet {
    /// The error against samples that are given as coefficients.
    pub fn error(&self, samples: &[Sample]) -> Result<L2Error> {
        check_samples(samples.iter().map(|(x, y)| (x, y)), 2)?;
        let learned = self.apply_batch(&samples.iter().map(|(x, _)| x).collect::<Vec<_>>())?;
        let squares = samples.iter().zip(learned).map(|((_, y), learned)| {
            let from = |mode: usize| y.iter().skip(mode).map(|y| y * y).sum::<f64>();
            let dropped = from(learned.len());
            let kept = leading(y, learned.len()).zip(&learned).map(|(y, learned)| (y - learned).powi(2));
            Squares { image: from(0), miss: kept.sum::<f64>() + dropped, dropped }
        });
        Ok(L2Error::of(&squares.collect::<Vec<_>>()))
    }

    /// The error of [`apply_to_values`](Self::apply_to_values) against samples on a grid, by the
    /// trapezoid rule on that grid.
    pub fn error_on_grid(&self, samples: &[GridSample]) -> Result<L2Error> {
        let projected = project(self.domain(), self.range(), samples, 2)?;
        let learned = self.apply_batch(&projected.iter().map(|(x, _)| x).collect::<Vec<_>>())?;
        let (synthesis, weights) = trapezoid(self.range(), samples[0].image.len())?;
        let squares = samples.iter().zip(&projected).zip(learned).map(|((sample, (_, kept)), learned)| {
            let from = |values: &[f64]| {
                let gaps = sample.image.iter().zip(values).map(|(truth, value)| truth - value);
                gaps.zip(&weights).map(|(gap, weight)| weight * gap * gap).sum::<f64>()
            };
            Ok(Squares {
                image: from(&vec![0.0; weights.len()]),
                miss: from(&synthesis.apply(&learned)?),
                dropped: from(&synthesis.apply(kept)?),
            })
        });
        Ok(L2Error::of(&squares.collect::<Result<Vec<_>>>()?))
    }
}

/// The map from coefficients to values on an even grid, and the weight of each value in the norm.
fn trapezoid(basis: &Basis, count: usize) -> Result<(Operator, Vec<f64>)> {
    if basis.family() == Family::Euclidean {
        return Ok((Operator::identity(count), vec![1.0; count]));
    }
    let mesh = basis.even_mesh(&basis.even_shape(count)?)?;
    Ok((basis.values_on(&mesh)?, mesh.weights()))
}

/// The coefficients of samples that share their grids, of which at least `needed` must be given.
pub(crate) fn project(
    domain: &Basis,
    range: &Basis,
    samples: &[GridSample],
    needed: usize,
) -> Result<Vec<Sample>> {
    check_samples(samples.iter().map(|sample| (&sample.state, &sample.image)), needed)?;
    let first = &samples[0];
    let (encode, analyse) =
        (domain.from_even_grid(first.state.len())?, range.from_even_grid(first.image.len())?);
    let coefficients = |GridSample { state, image }: &GridSample| {
        check_size("the grid of a sample's state", state.len(), first.state.len())?;
        check_size("the grid of a sample's image", image.len(), first.image.len())?;
        Ok((encode.apply(state)?, analyse.apply(image)?))
    };
    samples.iter().map(coefficients).collect()
}

pub(crate) fn check_samples<'a>(
    mut samples: impl ExactSizeIterator<Item = (&'a Vec<f64>, &'a Vec<f64>)>,
    needed: usize,
) -> Result<()> {
    if samples.len() < needed {
        return Err(Error::Samples { found: samples.len(), needed });
    }
    samples.try_for_each(|(x, y)| {
        check_finite("a sample's state", x, "leave that sample out")?;
        check_finite("a sample's image", y, "leave that sample out")
    })
}
