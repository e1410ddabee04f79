//! Tables of numbers, from `.npy` or CSV.

mod delimited;
mod npy;

use std::path::Path;

use crate::{Error, Result, TableFault, input};

/// The most bytes in a file of numbers.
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

impl Array {
    /// Reads a `.npy` file, or a CSV file as an array with two axes. One row or column has one axis.
    pub fn read(path: &Path) -> Result<Self> {
        let mut array = Self::read_expecting(path, None)?;
        if let [1, count] | [count, 1] = array.shape[..] {
            array.shape = vec![count];
        }
        Ok(array)
    }

    /// `columns` settles what a CSV file leaves open.
    fn read_expecting(path: &Path, columns: Option<usize>) -> Result<Self> {
        let bytes = input::read(path, MAX_TABLE_BYTES)?;
        Self::parse(&bytes, columns).map_err(|fault| Error::Table { path: path.into(), fault })
    }

    fn parse(bytes: &[u8], columns: Option<usize>) -> std::result::Result<Self, TableFault> {
        let array = match bytes {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::parse(bytes)?,
            [b'P', b'K', 3, 4, ..] => return Err(TableFault::Archive),
            _ => {
                let Table { columns, values } = delimited::parse(&input::text(bytes), columns)?;
                Self { shape: vec![values.len() / columns.max(1), columns], values }
            }
        };
        if array.values.is_empty() { Err(TableFault::Empty) } else { Ok(array) }
    }
}

impl Table {
    /// Reads a `.npy` or CSV file, whose rows must have `columns` numbers if that is given.
    ///
    /// A single column is taken as one row, which is how NumPy saves a 1-D array, unless
    /// `columns` is 1.
    pub fn read(path: &Path, columns: Option<usize>) -> Result<Self> {
        let array = Array::read_expecting(path, columns)?;
        Self::of(array, columns).map_err(|fault| Error::Table { path: path.into(), fault })
    }

    /// The same for rows that may also have this `shape`, as the last axes of the array.
    pub fn read_shaped(path: &Path, shape: &[usize]) -> Result<Self> {
        let columns = shape.iter().product();
        if let (2.., Ok(array)) = (shape.len(), Array::read(path))
            && array.shape.ends_with(shape)
        {
            return Ok(Self { columns, values: array.values });
        }
        Self::read(path, Some(columns))
    }

    fn of(Array { shape, values }: Array, columns: Option<usize>) -> Parsed {
        let mut table = match shape[..] {
            [] | [_] => Self { columns: 1, values },
            [_, columns] => Self { columns, values },
            _ => return Err(TableFault::Axes { shape: shape.iter().map(|&side| side as u64).collect() }),
        };
        let (rows, found) = (table.rows(), table.columns);
        if found == 1 && columns != Some(1) {
            table.columns = rows;
        }
        match columns {
            Some(needed) if needed != table.columns => {
                Err(TableFault::Shape { rows, columns: found, needed })
            }
            _ => Ok(table),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }
}
