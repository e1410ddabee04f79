//! Named lists with one row for each state or time.

use dbdp::Team;
use serde::ser::{Serialize, Serializer};

use crate::failure::Result;
use crate::records::{Encoding, Field};

/// Each field with its rows, end to end. As JSON it is an object with a list for each field.
pub struct Columns(pub Vec<(Field, Vec<f64>)>);

/// About the numbers that one thread encodes at a time.
const PIECE: usize = 1 << 16;

impl Columns {
    /// Takes apart rows that have each of the fields in turn.
    pub fn from_rows(fields: &[Field], rows: &[f64]) -> Self {
        let (width, mut end) = (fields.iter().map(|field| field.width()).sum(), 0);
        let column = |field: &Field| {
            end += field.width();
            (
                field.clone(),
                rows.chunks(width).flat_map(|row| &row[end - field.width()..end]).copied().collect(),
            )
        };
        Self(fields.iter().map(column).collect())
    }

    pub fn fields(&self) -> Vec<Field> {
        self.0.iter().map(|(field, _)| field.clone()).collect()
    }

    pub fn rows(&self) -> usize {
        self.0.first().map_or(0, |(field, values)| values.len() / field.width())
    }

    pub fn write(&self, encoding: &Encoding, write: impl FnMut(&[u8]) -> Result) -> Result {
        let each = PIECE.div_ceil(self.0.iter().map(|(field, _)| field.width()).sum());
        let piece = |index: usize| {
            let mut bytes = Vec::new();
            for i in index * each..self.rows().min((index + 1) * each) {
                encoding.push(
                    self.0.iter().flat_map(|(field, values)| &values[i * field.width()..][..field.width()]),
                    &mut bytes,
                );
            }
            Ok(bytes)
        };
        Team::current().in_order(self.rows().div_ceil(each), piece, write)
    }
}

struct List<'a>(&'a Field, &'a [f64]);

impl Serialize for List<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self.0 {
            Field::Number(_) => serializer.collect_seq(self.1),
            Field::Flag(_) => serializer.collect_seq(self.1.iter().map(|&flag| flag != 0.0)),
            Field::Vector(..) => serializer.collect_seq(self.1.chunks(self.0.width())),
        }
    }
}

impl Serialize for Columns {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(field, values)| (field.name(), List(field, values))))
    }
}
