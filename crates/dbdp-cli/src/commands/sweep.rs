use std::path::{Path, PathBuf};
use std::sync::Arc;

use dbdp::RunOptions;
use dbdp::deeponet::files::replace;
use dbdp::store::{Folder, Saved};
use dbdp_problems::{Stated, Variation};
use serde_json::{Value, json};

use super::solve::{Start, train};
use crate::console::Console;
use crate::failure::{Failure, Result, refuse};
use crate::options::{Settings, Target};
use crate::report;
use crate::summary::Summary;

/// Solve for each value of one key, starting each time from the last solution
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sweep {
    #[command(flatten)]
    target: Target,
    /// The key and its values: KEY=A,B,C or KEY=FROM:TO:COUNT
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Variation,
    #[command(flatten)]
    start: Start,
    /// Save sweep.csv, the plot sweep.svg and each solution in this folder; or only the one .csv or .svg file
    #[arg(long, value_name = "DIR|FILE")]
    out: Option<PathBuf>,
    /// Replace what is there
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[command(flatten)]
    settings: Settings,
}

const EXAMPLES: &str = "\
Examples:
  dbdp sweep hjb-100 --vary define.lambda=1,10,40
  dbdp sweep rod.toml --vary dynamics.diffusivity=0.01:0.1:10 --out rods";

/// Where the table, the plot and the solutions go.
#[derive(Default)]
struct Outputs {
    table: Option<PathBuf>,
    plot: Option<PathBuf>,
    folder: Option<PathBuf>,
}

impl Sweep {
    pub fn run(self, console: &Console) -> Result {
        let (base, saved) = self.target.load(&self.settings, console)?;
        let read = |assignment: String| base.with(&[assignment], &[]);
        // A mistake in the last value must not wait for the other solves. Problems can be large, so none is kept.
        self.vary.assignments().try_for_each(|assignment| read(assignment).map(drop))?;
        let (mut last, outputs) = (self.start.solution(console)?.or(saved), self.outputs()?);
        let (mut rows, mut shortfalls) = (Vec::new(), Vec::new());
        for (assignment, value) in self.vary.assignments().zip(&self.vary.values) {
            console.progress(format_args!("Solving with {assignment}"));
            let (mut row, shortfall) = match solve(&read(assignment.clone())?, last.as_deref(), console) {
                Ok((saved, row, shortfall)) => {
                    outputs.save(rows.len(), self.vary.values.len(), &saved)?;
                    console.keep(&saved);
                    last = Some(saved);
                    (row, shortfall)
                }
                Err(Failure::Stopped) if !rows.is_empty() => break,
                Err(Failure::Run(why)) => {
                    (json!({"value": null, "error": null, "outcome": "failed"}), Some(why))
                }
                Err(failure) => return Err(failure),
            };
            row[&self.vary.key] = serde_json::from_str(value).unwrap_or_else(|_| json!(value));
            rows.push(row);
            shortfalls.extend(shortfall.map(|why| format!("with {assignment}, {why}")));
            outputs.write(&self.vary.key, &rows)?;
            if console.is_interrupted() {
                break;
            }
        }
        if rows.len() < self.vary.values.len() {
            shortfalls.push(format!(
                "the sweep was interrupted after {} of its {} values",
                rows.len(),
                self.vary.values.len()
            ));
        }
        console.answer(&json!({"key": self.vary.key, "rows": rows}), || table(&self.vary.key, &rows))?;
        if shortfalls.is_empty() { Ok(()) } else { Err(Failure::Inaccurate(shortfalls.join("\n"))) }
    }

    /// Refuses what cannot be written, before any solve.
    fn outputs(&self) -> Result<Outputs> {
        let Some(out) = self.out.clone() else { return Ok(Outputs::default()) };
        let outputs = match out.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Outputs { table: Some(out), ..Outputs::default() },
            Some("svg") => Outputs { plot: Some(out), ..Outputs::default() },
            _ => {
                Folder::claim(&out).map_err(|error| Failure::Input(error.to_string()))?;
                Outputs {
                    table: Some(out.join("sweep.csv")),
                    plot: Some(out.join("sweep.svg")),
                    folder: Some(out),
                }
            }
        };
        let count = self.vary.values.len();
        let folders = (0..count).filter_map(|index| outputs.folder_of(index, count));
        let mut paths = outputs.table.iter().chain(&outputs.plot).cloned().chain(folders);
        if let Some(path) = paths.find(|path| path.exists()).filter(|_| !self.overwrite) {
            return refuse(format!("{} exists; choose another name, or add --overwrite", path.display()));
        }
        for path in outputs.table.iter().chain(&outputs.plot) {
            dbdp::store::Replacement::new(path)
                .or_else(|error| refuse(format!("cannot write {}: {error}", path.display())))?;
        }
        Ok(outputs)
    }
}

/// A solution, its row, and why it is short of its tolerance.
fn solve(
    stated: &Stated,
    last: Option<&Saved>,
    console: &Console,
) -> Result<(Arc<Saved>, Value, Option<String>)> {
    let options = RunOptions { from: last.map(|last| &last.solution), ..RunOptions::default() };
    let solution = train(&stated.problem, options, None, console)?;
    let summary = Summary::new(&solution, stated.problem.exact.as_ref());
    let (row, shortfall) = (summary.to_json(), summary.shortfall());
    Ok((Arc::new(Saved { solution, origin: stated.origin() }), row, shortfall))
}

impl Outputs {
    /// That of one solution. They are numbered from 1, and sort in that order.
    fn folder_of(&self, index: usize, count: usize) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{:01$}", index + 1, count.to_string().len())))
    }

    fn save(&self, index: usize, count: usize, Saved { solution, origin }: &Saved) -> Result {
        let save = |path: PathBuf| Folder::claim(&path)?.save(solution, origin.as_ref());
        Ok(self.folder_of(index, count).map_or(Ok(()), save)?)
    }

    /// Writes the rows so far, so that an interruption loses none.
    fn write(&self, key: &str, rows: &[Value]) -> Result {
        let write = |path: &Path, text: String| {
            replace(path, text.as_bytes()).map_err(|error| Failure::writing(path.display(), error))
        };
        self.table.iter().try_for_each(|path| write(path, table(key, rows) + "\n"))?;
        self.plot.iter().try_for_each(|path| write(path, plot(key, rows)?))
    }
}

/// The rows as CSV.
fn table(key: &str, rows: &[Value]) -> String {
    let cell = |value: &Value| match value.as_str().map_or_else(|| value.to_string(), String::from) {
        _ if value.is_null() => String::new(),
        text if text.contains([',', '"', '\n']) => format!("\"{}\"", text.replace('"', "\"\"")),
        text => text,
    };
    let line = |row: &Value| {
        let [u, z] = ["u", "z"].map(|name| &row["errors"][name]["total"]);
        format!("\n{}", [&row[key], &row["value"], &row["error"], u, z, &row["outcome"]].map(cell).join(","))
    };
    format!(
        "{},value,error,u_error,z_error,outcome{}",
        cell(&json!(key)),
        String::from_iter(rows.iter().map(line))
    )
}

/// The value with its bar, against the key, or against the row's number if the key is no number.
fn plot(key: &str, rows: &[Value]) -> Result<String> {
    let keys: Option<Vec<_>> = rows.iter().map(|row| row[key].as_f64()).collect();
    let axis = if keys.is_some() { key.into() } else { format!("{key}, by its place in the list") };
    let keys = keys.unwrap_or_else(|| (1..=rows.len()).map(|place| place as f64).collect());
    let point = |(x, row): (f64, &Value)| Some([x, row["value"].as_f64()?, row["error"].as_f64()?]);
    report::bars(&axis, keys.into_iter().zip(rows).filter_map(point).collect())
}
