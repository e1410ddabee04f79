use dbdp_problems::{CATALOGUE, Entry};
use serde_json::json;

use crate::console::Console;
use crate::failure::Result;

/// List the problems of the catalogue, with their known values
#[derive(clap::Args)]
pub struct List;

impl List {
    pub fn run(self, console: &Console) -> Result {
        let describe =
            |entry: &Entry| json!({"name": entry.name, "summary": entry.summary(), "answer": entry.answer()});
        let line = |entry: &Entry| {
            let value = entry.answer().map(|answer| answer.value.to_string()).unwrap_or_default();
            format!("\n{:17}{value:>11}  {}", entry.name, entry.summary())
        };
        console.answer(&json!({"problems": CATALOGUE.iter().map(describe).collect::<Vec<_>>()}), || {
            format!("{:17}u(0, start){}", "name", CATALOGUE.iter().map(line).collect::<String>())
        })
    }
}

/// Print a catalogue problem's file, as a start for your own
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbdp show heat-control > rod.toml")]
pub struct Show {
    /// A name from `dbdp list`
    name: String,
}

impl Show {
    pub fn run(self, console: &Console) -> Result {
        let Entry { name, text } = Entry::named(&self.name)?;
        console.answer(&json!({"name": name, "text": text}), || text.trim_end())
    }
}
