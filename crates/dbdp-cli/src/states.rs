//! States from a file, as coefficients or as values on an even grid.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use dbdp::{Basis, Operator, Spde};
use dbdp_problems::Numbers;

use crate::failure::{Result, refuse};
use crate::view::by_parts;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct States {
    /// A .npy or CSV file with the coefficients of one state in each row
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    /// The same with the state's values on an even grid that includes both ends, or an array of such grids
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
}

/// A file of states, which is read some rows at a time.
pub struct Rows {
    numbers: Numbers,
    /// The numbers of the file for one state.
    pub width: usize,
    projection: Option<Projection>,
}

/// From the values of states to their coefficients: for each component, its number of values and their map.
pub struct Projection(Vec<(usize, Option<Operator>)>);

impl States {
    pub fn open(&self, spde: &Spde) -> Result<Rows> {
        let bases = spde.layout().space().factors().to_vec();
        match (&self.coefficients, &self.values) {
            (None, Some(file)) if !bases.iter().all(Basis::is_euclidean) => {
                let numbers = Numbers::values(file)?;
                let projection = Projection::new(file.display(), spde, &numbers.shape)?;
                Ok(Rows {
                    numbers,
                    width: projection.0.iter().map(|part| part.0).sum(),
                    projection: Some(projection),
                })
            }
            (coefficients, values) => {
                let file = coefficients.as_deref().or(values.as_deref()).unwrap_or(Path::new(""));
                let shape = match bases.iter().all(|basis| basis.shape() == bases[0].shape()) {
                    true if bases.len() == 1 => bases[0].shape(),
                    true => [vec![bases.len()], bases[0].shape()].concat(),
                    false => vec![spde.dimension()],
                };
                Ok(Rows { numbers: Numbers::rows(file, &shape)?, width: spde.dimension(), projection: None })
            }
        }
    }
}

impl Rows {
    pub fn count(&self) -> usize {
        self.numbers.count() / self.width
    }

    /// The coefficients of up to `count` states from the `first` on, end to end.
    pub fn read(&mut self, first: usize, count: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers.read(first * self.width..(first + count) * self.width)?;
        if let Some(projection) = &self.projection { projection.of(&numbers) } else { Ok(numbers) }
    }
}

impl Projection {
    /// For an array of this shape, which messages call by this name.
    pub fn new(name: impl Display, spde: &Spde, shape: &[usize]) -> Result<Self> {
        let bases = spde.layout().space().factors().to_vec();
        let Some(grids) = grids_of(shape, &bases) else {
            let names: Vec<_> = spde.layout().iter().map(|(component, _)| component.name.clone()).collect();
            return refuse(format!(
                "{name}: an array of shape {shape:?} does not hold states; a row has the values of {}, at equally many \
                 points on each axis. Or give the shape (states, {}points of each axis…)",
                names.join(", then of "),
                if names.len() > 1 { "components, " } else { "" },
            ));
        };
        let part = |(basis, grid): (&Basis, Vec<usize>)| {
            Ok((grid.iter().product(), Some(basis.from_even_mesh(&grid)?)))
        };
        bases.iter().zip(grids).map(part).collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, values: &[f64]) -> Result<Vec<f64>> {
        by_parts(values, &self.0)
    }
}

/// The shape of each component's grid, in an array of states with this shape.
fn grids_of(shape: &[usize], bases: &[Basis]) -> Option<Vec<Vec<usize>>> {
    let (axes, columns) = (bases[0].axes().len(), *shape.last()?);
    let in_rows = |side: usize| {
        let grid =
            |basis: &Basis| if basis.is_euclidean() { basis.shape() } else { vec![side; basis.axes().len()] };
        Vec::from_iter(bases.iter().map(grid))
    };
    let width = |side: usize| in_rows(side).iter().map(|grid| grid.iter().product::<usize>()).sum::<usize>();
    let side = (1..=columns).find(|&side| width(side) >= columns).filter(|&side| width(side) == columns);

    // The last axes are a grid, after one for the components if there are several.
    let (leading, grid) = shape.split_at(shape.len().saturating_sub(axes));
    let is_shaped = grid.len() == axes
        && bases.iter().all(|basis| !basis.is_euclidean() && basis.axes().len() == axes)
        && (bases.len() == 1 || leading.last() == Some(&bases.len()));
    // A table could be either. It is rows on an interval, or if their grid would resolve the modes.
    let resolves = |side: usize| {
        axes == 1 || (shape[0] != columns && bases[0].shape().iter().all(|&modes| side >= modes))
    };
    match side {
        Some(side) if shape.len() <= 2 && (!is_shaped || resolves(side)) => Some(in_rows(side)),
        Some(side) if axes == 1 && !is_shaped => Some(in_rows(side)),
        _ => is_shaped.then(|| vec![grid.to_vec(); bases.len()]),
    }
}
