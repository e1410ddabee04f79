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

/// A table, or what is wrong with its file.
type Parsed = std::result::Result<Table, TableFault>;

impl Table {
    /// Reads a `.npy` or CSV file, whose rows must have `columns` numbers if that is given.
    ///
    /// A single column is taken as one row, which is how NumPy saves a 1-D array, unless
    /// `columns` is 1.
    pub fn read(path: &Path, columns: Option<usize>) -> Result<Self> {
        let bytes = input::read(path, MAX_TABLE_BYTES)?;
        Self::parse(&bytes, columns).map_err(|fault| Error::Table { path: path.into(), fault })
    }

    fn parse(bytes: &[u8], columns: Option<usize>) -> Parsed {
        let mut table = match bytes {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::parse(bytes)?,
            [b'P', b'K', 3, 4, ..] => return Err(TableFault::Archive),
            _ => delimited::parse(&input::text(bytes), columns)?,
        };
        if table.values.is_empty() {
            return Err(TableFault::Empty);
        }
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
