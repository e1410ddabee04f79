//! States from a file, as coefficients or as values on an even grid.

use std::path::{Path, PathBuf};

use dbdp::{Basis, Spde};
use dbdp_problems::{Array, Table};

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

impl States {
    /// Their coefficients, end to end.
    pub fn read(&self, spde: &Spde) -> Result<Vec<f64>> {
        let bases = spde.layout().space().factors().to_vec();
        match (&self.coefficients, &self.values) {
            (None, Some(file)) if !bases.iter().all(Basis::is_euclidean) => from_values(file, spde, &bases),
            (coefficients, values) => {
                let file = coefficients.as_deref().or(values.as_deref()).unwrap_or(Path::new(""));
                let shape = match bases.iter().all(|basis| basis.shape() == bases[0].shape()) {
                    true if bases.len() == 1 => bases[0].shape(),
                    true => [vec![bases.len()], bases[0].shape()].concat(),
                    false => vec![spde.dimension()],
                };
                Ok(Table::read_shaped(file, &shape)?.values)
            }
        }
    }
}

fn from_values(file: &Path, spde: &Spde, bases: &[Basis]) -> Result<Vec<f64>> {
    let Array { shape, values } = Array::read(file)?;
    let Some(grids) = grids_of(&shape, bases) else {
        let names: Vec<_> = spde.layout().iter().map(|(component, _)| component.name.clone()).collect();
        return refuse(format!(
            "{}: an array of shape {shape:?} does not hold states; a row has the values of {}, at equally many \
             points on each axis. Or give the shape (states, {}points of each axis…)",
            file.display(),
            names.join(", then of "),
            if names.len() > 1 { "components, " } else { "" },
        ));
    };
    let part =
        |(basis, grid): (&Basis, Vec<usize>)| Ok((grid.iter().product(), Some(basis.from_even_mesh(&grid)?)));
    by_parts(&values, &bases.iter().zip(grids).map(part).collect::<Result<Vec<_>>>()?)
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
        _ => is_shaped.then(|| vec![grid.to_vec(); bases.len()]),
    }
}
