//! Answers go to standard output, and everything else to standard error, unless a host takes both.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use dbdp::store::Saved;
use serde::Serialize;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::host::{Host, Hosted};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Console {
    /// Print the answer as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
    #[arg(skip)]
    pub hosted: Option<Arc<Hosted>>,
}

impl Console {
    /// Prints `answer` as JSON, or else `text`.
    pub fn answer<T: Display>(&self, answer: &impl Serialize, text: impl FnOnce() -> T) -> Result {
        if let Some(hosted) = &self.hosted {
            let mut reply = hosted.reply();
            (reply.json, reply.text) = (json!(answer), text().to_string());
            return Ok(());
        }
        print(|out| {
            if self.json {
                serde_json::to_writer(&mut *out, answer)?;
                writeln!(out)
            } else {
                writeln!(out, "{}", text())
            }
        })
    }

    /// Writes a line to standard error. A run does not depend on anyone's reading it.
    pub fn tell(&self, line: impl Display) {
        match self.host() {
            Some(host) => (host.listener)(&line.to_string()),
            None => drop(io::stderr().write_all(format!("{line}\n").as_bytes())),
        }
    }

    /// The same, unless no progress is wanted.
    pub fn progress(&self, line: impl Display) {
        if !self.quiet {
            self.tell(line);
        }
    }

    pub fn host(&self) -> Option<&Host> {
        self.hosted.as_ref().map(|hosted| &hosted.host)
    }

    pub fn is_interrupted(&self) -> bool {
        self.hosted.as_ref().is_some_and(|hosted| hosted.is_interrupted())
    }

    /// Hands a solution to the host, if there is one.
    pub fn keep(&self, saved: &Arc<Saved>) {
        self.hosted.iter().for_each(|hosted| hosted.reply().solutions.push(saved.clone()));
    }
}

pub fn print(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).map_err(|error| Failure::writing("the output", error))
}
