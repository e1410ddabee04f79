//! NumPy's `.npy` format.

use std::io;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};

use super::Array;
use crate::TableFault;

pub(super) fn parse(mut bytes: &[u8]) -> Result<Array, TableFault> {
    let header = NpyHeader::from_reader(&mut bytes)?;
    let shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
    if shape.iter().fold(1, |size: usize, &side| size.saturating_mul(side)) > bytes.len() {
        return Err(TableFault::Damaged(io::ErrorKind::UnexpectedEof.into()));
    }
    let (order, dtype) = (header.order(), header.dtype());
    let file = NpyFile::with_header(header, bytes);
    let kind =
        if let DType::Plain(kind) = &dtype { Some((kind.type_char(), kind.size_field())) } else { None };
    let mut values = match kind {
        Some((TypeChar::Float, 8)) => file.into_vec(),
        Some((TypeChar::Float, 4)) => widened::<f32>(file, f64::from),
        Some((TypeChar::Int, 8)) => widened(file, |value: i64| value as f64),
        Some((TypeChar::Int, 4)) => widened::<i32>(file, f64::from),
        Some((TypeChar::Int, 2)) => widened::<i16>(file, f64::from),
        Some((TypeChar::Int, 1)) => widened::<i8>(file, f64::from),
        Some((TypeChar::Uint, 8)) => widened(file, |value: u64| value as f64),
        Some((TypeChar::Uint, 4)) => widened::<u32>(file, f64::from),
        Some((TypeChar::Uint, 2)) => widened::<u16>(file, f64::from),
        Some((TypeChar::Uint, 1)) => widened::<u8>(file, f64::from),
        _ => return Err(TableFault::Type { dtype: dtype.descr() }),
    }?;
    if order == Order::Fortran {
        let place = |index: usize| {
            let digit =
                |(place, rest): (usize, usize), side: &usize| (place * side + rest % side, rest / side);
            shape.iter().rev().fold((0, index), digit).0
        };
        values = (0..values.len()).map(|index| values[place(index)]).collect();
    }
    let columns: usize = shape.iter().skip(1).product();
    match values.iter().position(|value| !value.is_finite()) {
        Some(i) => Err(TableFault::NotFinite { row: i / columns, column: i % columns, value: values[i] }),
        None => Ok(Array { shape, values }),
    }
}

fn widened<T: npyz::Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> io::Result<Vec<f64>> {
    Ok(file.into_vec()?.into_iter().map(widen).collect())
}
