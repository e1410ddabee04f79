use std::io::Write;

use clap::CommandFactory;

use crate::failure::Result;
use crate::{Cli, console};

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(dbdp completions bash)")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result {
        // The generator panics if a write fails, so it gets one that cannot.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dbdp", &mut script);
        console::print(|out| out.write_all(&script))
    }
}
