//! The release archive.

use std::path::PathBuf;

use anyhow::Result;

use crate::workspace::{self, command, output, root, target};

/// Packs the command and its manual for this machine, and gives the archive's path.
pub fn archive() -> Result<PathBuf> {
    let host = output(command("rustc").args(["--print", "host-tuple"]))?;
    let name = format!("dbdp-{}-{}", env!("CARGO_PKG_VERSION"), host.trim());
    let (program, stage) = (workspace::dbdp()?, tempfile::tempdir()?);
    let folder = stage.path().join(&name);
    std::fs::create_dir(&folder)?;
    let manual = ["README.md", "CHANGELOG.md", "docs"].map(|part| root().join(part));
    workspace::run(command("cp").arg("-R").arg(program).args(manual).arg(folder))?;
    let archive = target().join(format!("{name}.tar.gz"));
    workspace::run(command("tar").arg("-czf").arg(&archive).arg("-C").arg(stage.path()).arg(name))?;
    Ok(archive)
}
