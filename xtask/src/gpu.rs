//! Every check that needs a GPU.

use anyhow::Result;

use crate::python::Script;
use crate::workspace::{self, command, target};

/// Holds the kernels to the processor's results, and then runs `bench/gpu.py`.
pub fn run(script: &Script) -> Result<()> {
    // One choice of packages means one build of candle, and its own folder spares the usual one.
    let build = "--release -p dbdp -p dbdp-problems -p dbdp-cli --features dbdp-cli/cuda";
    let folder = target().join("cuda");
    for task in ["test --lib backend::", "build --bin dbdp --example warm_time"] {
        workspace::run(
            command("cargo").args(task.split(' ')).args(build.split(' ')).env("CARGO_TARGET_DIR", &folder),
        )?;
    }
    let programs = [("DBDP", "release/dbdp"), ("WARM_TIME", "release/examples/warm_time")];
    workspace::run(
        script.command("gpu", &["jax[cuda13]"])?.envs(programs.map(|(name, path)| (name, folder.join(path)))),
    )
}
