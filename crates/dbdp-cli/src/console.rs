//! Answers go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Console {
    /// Print the answer as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

impl Console {
    /// Prints `answer` as JSON, or else `text`.
    pub fn answer<T: Display>(self, answer: &impl Serialize, text: impl FnOnce() -> T) -> Result {
        print(|out| {
            if self.json {
                serde_json::to_writer(&mut *out, answer)?;
                writeln!(out)
            } else {
                writeln!(out, "{}", text())
            }
        })
    }
}

pub fn print(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).map_err(|error| Failure::writing("the output", error))
}

/// Writes a line to standard error. A run does not depend on anyone's reading it.
pub fn tell(line: impl Display) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}
