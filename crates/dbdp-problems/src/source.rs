//! The text of a problem, and places in it that errors point at.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Entry, Error, Mistake, Result, input};

/// The most bytes in a problem file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// The text of a problem file, and where it came from.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The TOML.
    pub text: String,
    /// The folder that the data files it names are in.
    pub folder: PathBuf,
}

impl Source {
    /// Text whose data files are in the working folder.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), folder: PathBuf::new() }
    }

    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = input::text(&input::read(path, MAX_FILE_BYTES)?).replace("\r\n", "\n");
        Ok(Self { name: path.display().to_string(), text, folder: path.parent().unwrap_or(path).into() })
    }

    /// The file at this path if there is one, or else the catalogue's problem of this name.
    pub fn find(target: &Path) -> Result<Self> {
        let is_name = target.extension().is_none() && target.components().count() == 1;
        // A folder may well be named after the problem whose solution it holds.
        if !is_name || target.is_file() {
            return Self::read(target);
        }
        Entry::named(&target.to_string_lossy()).map(Self::from)
    }
}

impl From<Entry> for Source {
    fn from(entry: Entry) -> Self {
        Self::new(entry.name, entry.text)
    }
}

/// Some bytes of a source.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn at(&self, span: Range<usize>) -> Self {
        Self { source: self.source.clone(), span }
    }

    /// The place of the bytes `part` of `content`, which is what the string here holds.
    /// Where escapes make the two differ, it is the whole string.
    pub fn within(&self, content: &str, part: Range<usize>) -> Self {
        match self.source.text[self.span.clone()].find(content).map(|offset| self.span.start + offset) {
            Some(start) => self.at(start + part.start..start + part.end),
            None => self.clone(),
        }
    }

    pub fn error(&self, mistake: impl Into<Mistake>) -> Error {
        self.error_in(None, mistake.into())
    }

    /// The same, with the key of the value that is here.
    pub fn error_in(&self, key: Option<&str>, mistake: Mistake) -> Error {
        let Source { name, text, .. } = &*self.source;
        let snippet =
            Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(self.span.clone()));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Error::Mistake { mistake: mistake.into(), key: key.map(String::from), excerpt }
    }
}
