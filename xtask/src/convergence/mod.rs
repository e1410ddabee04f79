//! `verify-convergence`: each rate and limit that the theory predicts, measured.

mod interval;
mod jumps;
mod manufactured;
mod networks;
mod plane;
mod plot;
mod sampling;
mod solver;
mod steppers;
mod study;
mod truncation;
mod wiener;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::workspace::root;

/// Which studies to run, and how finely.
#[derive(clap::Args)]
pub struct Options {
    /// Use fewer samples and coarser levels, with the same checks
    #[arg(long)]
    quick: bool,
    /// Run only the studies whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Draw other random numbers
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// The folder for the plots and the JSON [default: target/convergence]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Options {
    fn pick<T>(&self, quick: T, full: T) -> T {
        if self.quick { quick } else { full }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let groups = [
        wiener::studies,
        truncation::studies,
        steppers::studies,
        jumps::studies,
        plane::studies,
        networks::studies,
        solver::studies,
    ];
    let mut studies: Vec<_> = groups.iter().flat_map(|studies| studies(options)).collect();
    let names: Vec<_> = studies.iter().map(|study| study.name.clone()).collect();
    studies.retain(|study| study.name.contains(&options.only));
    ensure!(!studies.is_empty(), "no study matches {:?}; the studies are {}", options.only, names.join(", "));
    let out = options.out.clone().unwrap_or_else(|| root().join("target/convergence"));
    std::fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;

    let mut reports = Vec::new();
    for study in &studies {
        let report = study.run(options.seed).with_context(|| format!("in the study {}", study.name))?;
        println!("{report}");
        plot::draw(&report, &out.join(format!("{}.svg", study.name)))?;
        reports.push(report);
    }
    std::fs::write(out.join("results.json"), serde_json::to_string_pretty(&reports)?)?;
    println!("Plots and results.json are in {}", out.display());
    let missed: Vec<_> = reports.iter().filter(|r| !r.passed).map(|r| r.study.name.as_str()).collect();
    ensure!(missed.is_empty(), "{} of {} studies missed: {}", missed.len(), reports.len(), missed.join(", "));
    println!("All {} studies passed.", reports.len());
    Ok(())
}
