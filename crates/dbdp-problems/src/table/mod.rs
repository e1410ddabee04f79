//! Tables of numbers, from `.npy` or CSV.

mod delimited;
mod labels;
mod npy;
mod numbers;
mod sheet;

use std::path::Path;

pub use self::numbers::Numbers;
use crate::{Result, TableFault};

/// The most bytes of a table that is read whole.
pub const MAX_TABLE_BYTES: u64 = 2 << 30;

/// Rows of finite numbers, all of one length.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The length of a row, at least 1.
    pub columns: usize,
    /// The rows, one after another. There is at least one.
    pub values: Vec<f64>,
}

/// Finite numbers with any number of axes, the last of them fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The numbers. There is at least one.
    pub values: Vec<f64>,
}

/// A table, or what is wrong with its file.
type Parsed = std::result::Result<Table, TableFault>;

/// What a table is read as. That settles what the labels of a CSV file leave open.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Rows of coefficients, with their number if it is known.
    Coefficients(Option<usize>),
    /// A matrix, with its side if it is square.
    Matrix(Option<usize>),
    /// Values on an even grid.
    Values,
    /// The same, or rows of a point and a value.
    Measured,
    /// Rows that start with a time.
    InTime,
}

impl Role {
    pub fn columns(self) -> Option<usize> {
        if let Self::Coefficients(columns) | Self::Matrix(columns) = self { columns } else { None }
    }
}

impl Array {
    /// Reads a `.npy` file, or a CSV file as an array with two axes. One row or column has one axis.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_as(path, Role::Values)
    }

    pub(crate) fn read_as(path: &Path, role: Role) -> Result<Self> {
        Numbers::open(path, role)?.squeezed().into_array()
    }

    pub(crate) fn squeezed(shape: Vec<usize>) -> Vec<usize> {
        if let [1, count] | [count, 1] = shape[..] { vec![count] } else { shape }
    }
}

impl Table {
    /// Reads a `.npy` or CSV file, whose rows must have `columns` numbers if that is given.
    ///
    /// A single column is taken as one row, which is how NumPy saves a 1-D array, unless
    /// `columns` is 1.
    pub fn read(path: &Path, columns: Option<usize>) -> Result<Self> {
        Self::read_as(path, columns.map_or(Role::Values, |_| Role::Coefficients(columns)))
    }

    pub(crate) fn read_as(path: &Path, role: Role) -> Result<Self> {
        let numbers = Numbers::open(path, role)?;
        let columns =
            Self::columns_of(&numbers.shape, role.columns()).map_err(|fault| numbers.error(fault))?;
        Ok(Self { columns, values: numbers.into_array()?.values })
    }

    /// The length of a row in an array of this shape, which must be the one that is `needed`.
    pub(crate) fn columns_of(
        shape: &[usize],
        needed: Option<usize>,
    ) -> std::result::Result<usize, TableFault> {
        let (rows, found) = match *shape {
            [] => (1, 1),
            [rows] => (rows, 1),
            [rows, columns] => (rows, columns),
            _ => return Err(TableFault::Axes { shape: shape.iter().map(|&side| side as u64).collect() }),
        };
        let columns = if found == 1 && needed != Some(1) { rows } else { found };
        match needed {
            Some(needed) if needed != columns => Err(TableFault::Shape { rows, columns: found, needed }),
            _ => Ok(columns),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }
}
