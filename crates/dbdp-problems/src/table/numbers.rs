//! A file of numbers that is open. Only the part of a `.npy` file that is asked for is in memory.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Array, MAX_TABLE_BYTES, Role, Table, delimited, npy};
use crate::{Error, Result, TableFault, input};

/// A `.npy` or CSV file, whose numbers can be read a part at a time.
pub struct Numbers {
    /// The length of each axis. A CSV file has two.
    pub shape: Vec<usize>,
    path: PathBuf,
    store: Store,
}

enum Store {
    Held(Vec<f64>),
    Npy(Box<npy::Reader>),
}

impl Numbers {
    /// Opens a file of values on a grid. One row or column has one axis.
    pub fn values(path: &Path) -> Result<Self> {
        Self::open(path, Role::Values).map(Self::squeezed)
    }

    /// Opens a file whose rows have this `shape`, as the last axes of the array or as one axis.
    pub fn rows(path: &Path, shape: &[usize]) -> Result<Self> {
        let columns = shape.iter().product();
        // A CSV file holds either one row in that shape, or rows that are flat.
        if let (2.., Ok(numbers)) = (shape.len(), Self::open(path, Role::Matrix(None)))
            && numbers.shape.ends_with(shape)
        {
            return Ok(numbers);
        }
        let numbers = Self::open(path, Role::Coefficients(Some(columns)))?;
        Table::columns_of(&numbers.shape, Some(columns)).map_err(|fault| numbers.error(fault))?;
        Ok(numbers)
    }

    pub(super) fn open(path: &Path, role: Role) -> Result<Self> {
        let error = |fault| Error::Table { path: path.into(), fault };
        // A pipe can be read only once, so it is held whole.
        let npy_file = path.is_file().then(|| File::open(path).ok()).flatten().filter(|mut file: &File| {
            let mut start = [0; npy::MAGIC.len()];
            file.read_exact(&mut start).and_then(|()| file.rewind()).is_ok() && start == npy::MAGIC
        });
        let bytes: Box<dyn npy::Bytes> = match npy_file {
            Some(file) => Box::new(file),
            None => match input::read(path, MAX_TABLE_BYTES)? {
                bytes if bytes.starts_with(npy::MAGIC) => Box::new(Cursor::new(bytes)),
                bytes if bytes.starts_with(b"PK\x03\x04") => return Err(error(TableFault::Archive)),
                bytes => {
                    let table = delimited::parse(&input::text(&bytes), role).map_err(error)?;
                    let shape = vec![table.rows(), table.columns];
                    return Ok(Self { shape, path: path.into(), store: Store::Held(table.values) });
                }
            },
        };
        match npy::Reader::new(bytes).map_err(error)? {
            reader if reader.shape.contains(&0) => Err(error(TableFault::Empty)),
            reader => {
                Ok(Self { shape: reader.shape.clone(), path: path.into(), store: Store::Npy(reader.into()) })
            }
        }
    }

    pub(super) fn squeezed(self) -> Self {
        Self { shape: Array::squeezed(self.shape), ..self }
    }

    pub(super) fn error(&self, fault: TableFault) -> Error {
        Error::Table { path: self.path.clone(), fault }
    }

    /// How many numbers it has, which is at least one.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Those of its numbers that are at these places, counted with the last axis fastest.
    pub fn read(&mut self, places: Range<usize>) -> Result<Vec<f64>> {
        let end = places.end.min(self.count());
        let places = places.start.min(end)..end;
        match &mut self.store {
            Store::Held(values) => Ok(values[places].into()),
            Store::Npy(reader) => reader.read(places).map_err(|fault| self.error(fault)),
        }
    }

    /// All of them.
    pub(super) fn into_array(mut self) -> Result<Array> {
        let values = match self.store {
            Store::Held(values) => values,
            _ if self.count() as u64 > MAX_TABLE_BYTES / 8 => {
                return Err(Error::TooLarge { path: self.path, limit: MAX_TABLE_BYTES });
            }
            _ => self.read(0..self.count())?,
        };
        Ok(Array { shape: self.shape, values })
    }
}
