//! Rows of named numbers, streamed to `.npy` or CSV.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use dbdp::Team;
use dbdp::store::Replacement;
use npyz::{DType, WriteOptions, WriterBuilder};

use crate::failure::{Failure, Result, refuse};
use crate::host::Hosted;
use crate::signals;

/// The most bytes of rows that are kept in memory for a host.
const MOST_KEPT: f64 = 8e9;

#[derive(Clone)]
pub enum Field {
    Number(String),
    /// 0 or 1.
    Flag(&'static str),
    /// With its shape, which only `.npy` keeps.
    Vector(String, Vec<usize>),
}

impl Field {
    pub fn number(name: &str) -> Self {
        Self::Number(name.into())
    }

    pub fn width(&self) -> usize {
        if let Self::Vector(_, shape) = self { shape.iter().product() } else { 1 }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Number(name) | Self::Vector(name, _) => name,
            Self::Flag(name) => name,
        }
    }

    fn numpy_type(&self) -> String {
        match self {
            Self::Number(name) => format!("('{name}', '<f8')"),
            Self::Flag(name) => format!("('{name}', '|b1')"),
            Self::Vector(name, shape) => {
                format!(
                    "('{name}', '<f8', ({}))",
                    String::from_iter(shape.iter().map(|side| format!("{side},")))
                )
            }
        }
    }

    /// A name that ends in a digit is kept apart from the number after it.
    pub fn column_names(&self) -> impl Iterator<Item = String> {
        let name = self.name();
        let gap = if name.ends_with(|last: char| last.is_ascii_digit()) { "_" } else { "" };
        (1..=self.width())
            .map(move |k| if let Self::Vector(..) = self { format!("{name}{gap}{k}") } else { name.into() })
    }
}

#[derive(clap::Args)]
pub struct Destination {
    /// Write to this .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[arg(skip)]
    pub hosted: Option<Arc<Hosted>>,
}

/// How rows become bytes. Any thread can encode its own.
pub struct Encoding {
    is_npy: bool,
    /// For each number of a row, whether it is a flag.
    flags: Vec<bool>,
}

/// A file that is being written.
pub struct Sink {
    path: PathBuf,
    /// Of several ranks, only the lead has it.
    file: Option<Replacement>,
    /// Without a file, it takes the rows.
    hosted: Option<Arc<Hosted>>,
}

impl Destination {
    pub fn is_given(&self) -> bool {
        self.out.is_some() || self.hosted.as_ref().is_some_and(|hosted| hosted.host.keeps_rows)
    }

    /// Starts an array of this shape, whose elements have these fields, if a file is asked for.
    pub fn create(&self, fields: &[Field], shape: &[usize]) -> Result<Option<(Encoding, Sink)>> {
        let Some(path) = self.out.clone() else { return self.keep(fields, shape) };
        let is_npy = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => true,
            Some("csv") => false,
            _ => return refuse("the name after --out must end in .npy or .csv"),
        };
        if !Team::current().is_lead() {
            return Ok(Some((Encoding::new(fields, is_npy), Sink { path, file: None, hosted: None })));
        }
        if path.exists() && !self.overwrite {
            return refuse(format!("{} exists; choose another name, or add --overwrite", path.display()));
        }
        let draft = |file: Replacement| match self.hosted {
            // The signals are the host's.
            Some(_) => Ok(file),
            None => signals::remove_when_ended(file.draft().into()).map(|()| file),
        };
        let file = (Replacement::new(&path).and_then(draft))
            .or_else(|error| refuse(format!("cannot write {}: {error}", path.display())))?;
        let mut sink = Sink { path, file: Some(file), hosted: self.hosted.clone() };
        sink.write(&if is_npy { npy_header(fields, shape) } else { csv_header(fields) })?;
        Ok(Some((Encoding::new(fields, is_npy), sink)))
    }

    /// The same in the memory of a host that asks for that.
    fn keep(&self, fields: &[Field], shape: &[usize]) -> Result<Option<(Encoding, Sink)>> {
        let Some(hosted) = self.hosted.clone().filter(|hosted| hosted.host.keeps_rows) else {
            return Ok(None);
        };
        let width = fields.iter().map(Field::width).sum::<usize>();
        let bytes = shape.iter().fold(8.0 * width as f64, |bytes, &side| bytes * side as f64);
        if bytes > MOST_KEPT {
            return refuse(format!(
                "these rows are {:.0} GB, above the limit of {} GB in memory; keep fewer with --every or --grid, \
                 or write them with --out",
                bytes / 1e9,
                MOST_KEPT / 1e9
            ));
        }
        hosted.reply().row_type = Some(row_type(fields));
        Ok(Some((
            Encoding::new(fields, true),
            Sink { path: PathBuf::new(), file: None, hosted: Some(hosted) },
        )))
    }
}

fn row_type(fields: &[Field]) -> String {
    format!("[{}]", Vec::from_iter(fields.iter().map(Field::numpy_type)).join(", "))
}

fn npy_header(fields: &[Field], shape: &[usize]) -> Vec<u8> {
    let shape: Vec<_> = shape.iter().map(|&length| length as u64).collect();
    let header = |dtype| {
        WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(Vec::new()).write_header_only()
    };
    DType::parse(&row_type(fields)).and_then(header).expect("the fields make a valid type")
}

pub fn csv_header(fields: &[Field]) -> Vec<u8> {
    let names: Vec<_> = fields.iter().flat_map(|field| field.column_names()).collect();
    format!("{}\n", names.join(",")).into()
}

impl Encoding {
    pub fn new(fields: &[Field], is_npy: bool) -> Self {
        let flags = fields.iter().flat_map(|field| vec![matches!(field, Field::Flag(_)); field.width()]);
        Self { is_npy, flags: flags.collect() }
    }

    /// Appends one row to `bytes`.
    pub fn push<'a>(&self, row: impl IntoIterator<Item = &'a f64>, bytes: &mut Vec<u8>) {
        let mut digits = ryu::Buffer::new();
        for (i, (&value, &is_flag)) in row.into_iter().zip(&self.flags).enumerate() {
            match (self.is_npy, is_flag) {
                (true, true) => bytes.push(value as u8),
                (true, false) => bytes.extend(value.to_le_bytes()),
                (false, _) => {
                    bytes.extend(digits.format(value).trim_end_matches(".0").as_bytes());
                    bytes.push(if i + 1 == self.flags.len() { b'\n' } else { b',' });
                }
            }
        }
    }
}

impl Sink {
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        match (&mut self.file, &self.hosted) {
            (_, Some(hosted)) if hosted.is_interrupted() => return Err(Failure::Stopped),
            (Some(file), _) => {
                file.write_all(bytes).map_err(|error| Failure::writing(self.path.display(), error))?
            }
            (None, hosted) => hosted.iter().for_each(|hosted| hosted.reply().rows.extend(bytes)),
        }
        Ok(())
    }

    /// A file without a name, on the disk that this one is written to.
    pub fn spare_file(&self) -> io::Result<File> {
        let folder = self.file.as_ref().and_then(|file| file.draft().parent());
        folder.map_or_else(tempfile::tempfile, tempfile::tempfile_in)
    }

    /// Puts the file in place, and gives its name.
    pub fn finish(self) -> Result<PathBuf> {
        self.file
            .map_or(Ok(()), Replacement::commit)
            .map_err(|error| Failure::writing(self.path.display(), error))?;
        Ok(self.path)
    }
}
