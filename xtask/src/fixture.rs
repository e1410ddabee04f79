//! The saved solution that `tests/` opens. Once a format is released, its fixture never changes.

use std::fs;

use anyhow::Result;
use dbdp::store::{FORMAT, Folder};
use dbdp_problems::{Entry, Problem};
use serde_json::json;

use crate::workspace::root;

pub fn write() -> Result<()> {
    let overrides = ["space.modes=3", "solver.tolerance=3e-2", "solver.steps=4"].map(String::from);
    let problem = Problem::parse(&Entry::named("two-wells")?.into(), &overrides)?;
    let solution = problem.solver.solve(&problem.equation)?;
    let path = root().join(format!("tests/fixtures/format-{FORMAT}"));
    Folder::claim(&path)?.save(&solution, None)?;
    let (time, states) = (0.3, [0.5, 0.25, 0.0, -0.2, 0.4, 0.1]);
    let at = solution.evaluate(time, &states)?;
    let point = json!({"time": time, "states": states, "u": at.u, "z": at.z});
    let expected = json!({"value": solution.value(), "error": solution.error(), "points": [point]});
    fs::write(path.join("expected.json"), format!("{expected}\n"))?;
    println!("{}", path.display());
    Ok(())
}
