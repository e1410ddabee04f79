//! NumPy's `.npy` format, read a part at a time.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};

use crate::TableFault;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

/// Appends this many numbers of a file, as `f64`.
type Widen = fn(NpyFile<&[u8]>, usize, &mut Vec<f64>) -> io::Result<()>;

/// The numbers that are read from the file at a time.
const PIECE: usize = 1 << 16;

pub(super) struct Reader {
    pub shape: Vec<usize>,
    header: NpyHeader,
    bytes: Box<dyn Bytes>,
    /// Where the numbers start, and the bytes of one.
    start: u64,
    size: usize,
    widen: Widen,
}

macro_rules! widen {
    ($type:ty) => {
        |file, count, values| {
            let mut numbers = file.data::<$type>().map_err(io::Error::other)?.take(count);
            numbers.try_for_each(|number| number.map(|number| values.push(number as f64)))
        }
    };
}

impl Reader {
    pub fn new(mut bytes: Box<dyn Bytes>) -> Result<Self, TableFault> {
        let header = NpyHeader::from_reader(&mut bytes)?;
        let (start, dtype) = (bytes.stream_position()?, header.dtype());
        let unknown = || TableFault::Type { dtype: dtype.descr() };
        let DType::Plain(kind) = &dtype else { return Err(unknown()) };
        let widen: Widen = match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 8) => widen!(f64),
            (TypeChar::Float, 4) => widen!(f32),
            (TypeChar::Int, 8) => widen!(i64),
            (TypeChar::Int, 4) => widen!(i32),
            (TypeChar::Int, 2) => widen!(i16),
            (TypeChar::Int, 1) => widen!(i8),
            (TypeChar::Uint, 8) => widen!(u64),
            (TypeChar::Uint, 4) => widen!(u32),
            (TypeChar::Uint, 2) => widen!(u16),
            (TypeChar::Uint, 1) => widen!(u8),
            _ => return Err(unknown()),
        };
        let needed = header.shape().iter().fold(kind.size_field(), |all, &side| all.saturating_mul(side));
        if needed > bytes.seek(SeekFrom::End(0))? - start {
            return Err(TableFault::Damaged(io::ErrorKind::UnexpectedEof.into()));
        }
        let (shape, size) =
            (header.shape().iter().map(|&side| side as usize).collect(), kind.size_field() as usize);
        Ok(Self { shape, header, bytes, start, size, widen })
    }

    /// Appends the numbers at these places of the file.
    fn append(&mut self, places: Range<usize>, values: &mut Vec<f64>) -> io::Result<()> {
        self.bytes.seek(SeekFrom::Start(self.start + places.start as u64 * self.size as u64))?;
        let mut piece = vec![0; PIECE.min(places.len()) * self.size];
        for first in places.clone().step_by(PIECE) {
            let count = PIECE.min(places.end - first);
            self.bytes.read_exact(&mut piece[..count * self.size])?;
            (self.widen)(NpyFile::with_header(self.header.clone(), &piece[..]), count, values)?;
        }
        Ok(())
    }

    /// The numbers at these places, counted with the last axis fastest.
    pub fn read(&mut self, places: Range<usize>) -> Result<Vec<f64>, TableFault> {
        let (shape, mut values) = (self.shape.clone(), Vec::with_capacity(places.len()));
        let columns: usize = shape.iter().skip(1).product();
        if self.header.order() == Order::Fortran && columns > 1 {
            // The file has the first axis fastest, so each column of these rows is one run in it.
            let rows = places.start / columns..places.end.div_ceil(columns);
            for column in 0..columns {
                let digit =
                    |(run, rest): (usize, usize), side: &usize| (run * side + rest % side, rest / side);
                let run = shape[0] * shape[1..].iter().rev().fold((0, column), digit).0;
                self.append(run + rows.start..run + rows.end, &mut values)?;
            }
            values =
                places.clone().map(|i| values[i % columns * rows.len() + i / columns - rows.start]).collect();
        } else {
            self.append(places.clone(), &mut values)?;
        }
        match places.zip(&values).find(|(_, value)| !value.is_finite()) {
            Some((i, &value)) => Err(TableFault::NotFinite { row: i / columns, column: i % columns, value }),
            None => Ok(values),
        }
    }
}
