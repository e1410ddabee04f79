//! What the commands do with a solution or with states, for a program that holds them in memory.

use std::path::Path;

use dbdp::store::{Folder, Saved};
use dbdp::{Solution, Spde};
use dbdp_problems::Stated;
use serde_json::Value;

use crate::commands::eval::Evaluator;
use crate::commands::solve::REPORT;
use crate::failure::Result;
use crate::host::Reply;
use crate::records::Field;
use crate::summary::Summary;
use crate::view::View;
use crate::{report, states};

/// One result for many states.
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its shape at one state.
    pub shape: Vec<usize>,
    /// Whether its numbers stand for false and true.
    pub is_flag: bool,
    /// The numbers, state after state.
    pub values: Vec<f64>,
}

impl Column {
    fn new((field, values): (Field, Vec<f64>)) -> Self {
        let shape = if let Field::Vector(_, shape) = &field { shape.clone() } else { Vec::new() };
        Self { name: field.name().into(), shape, is_flag: matches!(field, Field::Flag(_)), values }
    }
}

/// What `solve` said of this solution.
pub fn summary(saved: &Saved) -> Reply {
    let summary = Summary::new(&saved.solution, Stated::of(saved).problem.exact.as_ref());
    Reply {
        json: summary.to_json(),
        text: summary.to_text(),
        shortfall: summary.shortfall(),
        ..Reply::default()
    }
}

/// Its `report.html`.
pub fn page(saved: &Saved) -> String {
    let exact = Stated::of(saved).problem.exact;
    report::page(&Summary::new(&saved.solution, exact.as_ref()), saved.origin.as_ref(), exact.as_ref())
}

/// Writes the files that `solve --out` does.
pub fn save(saved: &Saved, path: &Path, overwrite: bool) -> Result {
    let folder = Folder::claim(path)?;
    if !overwrite {
        folder.check_vacant(&[REPORT])?;
    }
    folder.save(&saved.solution, saved.origin.as_ref())?;
    Ok(folder.write(REPORT, page(saved).as_bytes())?)
}

/// What `eval` gives at these states, with the options `--gradient`, `--control` and `--grid`.
pub fn evaluate(
    solution: &Solution,
    time: f64,
    states: &[f64],
    [gradient, control]: [bool; 2],
    grid: Option<usize>,
) -> Result<Vec<Column>> {
    let view = View::new(&solution.problem().spde, grid)?;
    let columns = Evaluator::new(time, [gradient, control], solution, &view)?.at(states)?;
    Ok(columns.0.into_iter().map(Column::new).collect())
}

/// The values of states at this many even points on each axis.
pub fn values(spde: &Spde, states: &[f64], grid: usize) -> Result<Column> {
    let form = View::new(spde, Some(grid))?.states;
    Ok(Column::new((form.field("x"), form.show(states.into())?)))
}

/// Those points, under the names that `--json` gives them.
pub fn points(spde: &Spde, grid: usize) -> Result<Value> {
    Ok(View::new(spde, Some(grid))?.points().into())
}

/// The coefficients of states from an array of their values, which is read as `eval --values` reads it.
pub fn coefficients(spde: &Spde, shape: &[usize], values: &[f64]) -> Result<Vec<f64>> {
    states::Projection::new("the values", spde, shape)?.of(values)
}
