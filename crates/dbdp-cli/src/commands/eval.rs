use std::io::Write;
use std::path::{Path, PathBuf};

use dbdp::{Evaluation, Solution, Spde};
use dbdp_problems::Table;
use serde::Serialize;
use serde_json::json;

use crate::columns::Columns;
use crate::console::{self, Console};
use crate::failure::{Result, refuse};
use crate::figures::counted;
use crate::options::{Threads, finite};
use crate::records::{Destination, Encoding, Field, csv_header};
use crate::view::View;

/// Give u and z of a saved solution at your own states
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Eval {
    /// A folder that `dbdp solve --out` wrote
    #[arg(value_name = "DIR")]
    solution: PathBuf,
    /// Any time from 0 to the horizon
    #[arg(long, value_name = "T", value_parser = finite, allow_negative_numbers = true)]
    time: f64,
    #[command(flatten)]
    states: States,
    /// Also give ∇u, which is not z
    #[arg(long)]
    gradient: bool,
    /// Also give the feedback a = ∂ψ/∂z, and the forcing that it adds to the drift
    #[arg(long)]
    control: bool,
    /// Give functions by their values at N even points, and not by their coefficients
    #[arg(long, value_name = "N")]
    grid: Option<usize>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    threads: Threads,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct States {
    /// A .npy or CSV file with the coefficients of one state in each row
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    /// The same with the state's values on an even grid that includes both ends, of any size
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  dbdp eval rod --time 0.5 --coefficients states.npy --out results.npy
  dbdp eval rod --time 0 --values measured.csv --control --grid 101 --json";

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    columns: &'a Columns,
    #[serde(skip_serializing_if = "Option::is_none")]
    s: Option<&'a [f64]>,
}

impl Eval {
    pub fn run(self, console: Console) -> Result {
        self.threads.start()?;
        let solution = Solution::load(&self.solution)?;
        let spde = &solution.problem().spde;
        let view = View::new(spde, self.grid)?;
        let columns = self.evaluate(&solution, &self.states.read(spde)?, &view)?;
        let (fields, rows) = (columns.fields(), columns.rows());
        if let Some((encoding, mut sink)) = self.destination.create(&fields, &[rows])? {
            columns.write(&encoding, |bytes| sink.write(bytes))?;
            let out = sink.finish()?;
            console.answer(&json!({"states": rows, "s": view.points()}), || {
                format!("Wrote {} to {}", counted(rows, "row"), out.display())
            })
        } else if console.json {
            console.answer(&Answer { columns: &columns, s: view.points() }, String::new)
        } else {
            let print = |bytes: &[u8]| console::print(|out| out.write_all(bytes));
            print(&csv_header(&fields))?;
            columns.write(&Encoding::new(&fields, false), print)
        }
    }

    fn evaluate(&self, solution: &Solution, states: &[f64], view: &View) -> Result<Columns> {
        let Evaluation { u, z, outside, stop } = solution.evaluate(self.time, states)?;
        let (rows, strays) = (u.len(), outside.iter().filter(|&&is_outside| is_outside).count());
        if strays > 0 {
            console::tell(format_args!(
                "warning: {strays} of {rows} states are far from the training states, so their results are guesses; \
                 see `outside`, and solve with a wider `spread` to cover them"
            ));
        }
        let flag = |name, flags: Vec<bool>| (Field::Flag(name), flags.into_iter().map(f64::from).collect());
        let vector = |name, values: Vec<f64>| (Field::Vector(name, values.len() / rows), values);
        let noise_basis = solution.noise_basis()?;
        let mut columns = vec![(Field::Number("u"), u), flag("outside", outside)];
        columns.extend(solution.problem().obstacle.is_some().then(|| flag("stop", stop)));
        columns.push(vector("z", view.directions(&noise_basis, z)?));
        if self.gradient {
            columns.push(vector("gradient", view.states(solution.gradient(self.time)?.at(states)?)?));
        }
        if self.control {
            solution.check_control()?;
            columns.push(vector(
                "control",
                view.directions(&noise_basis, solution.control(self.time)?.at(states)?)?,
            ));
            columns.push(vector("forcing", view.states(solution.forcing(self.time)?.at(states)?)?));
        }
        Ok(Columns(columns))
    }
}

impl States {
    /// Their coefficients, end to end.
    fn read(&self, spde: &Spde) -> Result<Vec<f64>> {
        match (&self.coefficients, &self.values) {
            (Some(file), _) => Ok(Table::read(file, Some(spde.dimension()))?.values),
            (_, file) => from_values(file.as_deref().unwrap_or(Path::new("")), spde),
        }
    }
}

fn from_values(file: &Path, spde: &Spde) -> Result<Vec<f64>> {
    let is_euclidean = spde.basis.family() == dbdp::hilbert::Family::Euclidean;
    let Table { columns, values } = Table::read(file, is_euclidean.then(|| spde.dimension()))?;
    let parts = spde.dimension() / spde.basis.modes();
    if columns % parts != 0 {
        return refuse(format!(
            "{}: a row has {columns} numbers; give the values of x, then as many of v",
            file.display()
        ));
    }
    Ok(spde.basis.from_even_grid(columns / parts)?.apply_batch(&values)?)
}
