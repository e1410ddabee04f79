use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};

use dbdp::{Evaluation, Operator, Solution, Spde, StateMap};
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
    /// The same with the state's values on an even grid that includes both ends
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  dbdp eval rod --time 0.5 --coefficients states.npy --out results.npy
  dbdp eval rod --time 0 --values measured.csv --control --grid 101 --json";

/// About the numbers in one vector of a slab of results.
const SLAB: usize = 1 << 19;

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
        let (view, states) = (View::new(spde, self.grid)?, self.states.read(spde)?);
        let (rows, evaluator) = (states.len() / spde.dimension(), Evaluator::new(&self, &solution, &view)?);
        // Results can be many times larger than the states, so they are written a slab at a time.
        let slab = (SLAB / spde.dimension().max(view.width())).max(512 * rayon::current_num_threads());
        let is_whole = console.json && !self.destination.is_given();
        let mut slabs = states
            .chunks(if is_whole { states.len() } else { slab * spde.dimension() })
            .map(|x| evaluator.at(x));
        let first = slabs.next().expect("a table has a row")?;
        let fields = first.fields();
        let write_all = |encoding: &Encoding, write: &mut dyn FnMut(&[u8]) -> Result| {
            first.write(encoding, &mut *write)?;
            slabs.into_iter().try_for_each(|columns| columns?.write(encoding, &mut *write))
        };
        if let Some((encoding, mut sink)) = self.destination.create(&fields, &[rows])? {
            write_all(&encoding, &mut |bytes| sink.write(bytes))?;
            let out = sink.finish()?;
            console.answer(&json!({"states": rows, "s": view.points()}), || {
                format!("Wrote {} to {}", counted(rows, "row"), out.display())
            })?;
        } else if is_whole {
            console.answer(&Answer { columns: &first, s: view.points() }, String::new)?;
        } else {
            let mut print = |bytes: &[u8]| console::print(|out| out.write_all(bytes));
            print(&csv_header(&fields))?;
            write_all(&Encoding::new(&fields, false), &mut print)?;
        }
        if let strays @ 1.. = evaluator.strays.get() {
            console::tell(format_args!(
                "warning: {strays} of {rows} states are far from the training states, so their results are guesses; \
                 see `outside`, and solve with a wider `spread` to cover them"
            ));
        }
        Ok(())
    }
}

/// What was asked for, ready for any states.
struct Evaluator<'a> {
    solution: &'a Solution,
    time: f64,
    view: &'a View,
    noise_basis: Operator,
    /// Each further vector, and whether it is in the coordinates of the noise.
    maps: Vec<(&'static str, StateMap, bool)>,
    /// How many states were outside so far.
    strays: Cell<usize>,
}

impl<'a> Evaluator<'a> {
    fn new(
        &Eval { time, gradient, control, .. }: &Eval,
        solution: &'a Solution,
        view: &'a View,
    ) -> Result<Self> {
        let mut maps = Vec::new();
        if gradient {
            maps.push(("gradient", solution.gradient(time)?, false));
        }
        if control {
            solution.check_control()?;
            maps.extend([
                ("control", solution.control(time)?, true),
                ("forcing", solution.forcing(time)?, false),
            ]);
        }
        Ok(Self { solution, time, view, noise_basis: solution.noise_basis()?, maps, strays: Cell::new(0) })
    }

    fn at(&self, states: &[f64]) -> Result<Columns> {
        let Evaluation { u, z, outside, stop } = self.solution.evaluate(self.time, states)?;
        self.strays.update(|strays| strays + outside.iter().filter(|&&is_outside| is_outside).count());
        let rows = u.len();
        let flag = |name, flags: Vec<bool>| (Field::Flag(name), flags.into_iter().map(f64::from).collect());
        let vector = |name, values, is_direction| {
            let shown = if is_direction {
                self.view.directions(&self.noise_basis, values)
            } else {
                self.view.states(values)
            };
            shown.map(|values| (Field::Vector(name, values.len() / rows), values))
        };
        let mut columns = vec![(Field::Number("u"), u), flag("outside", outside)];
        columns.extend(self.solution.problem().obstacle.is_some().then(|| flag("stop", stop)));
        columns.push(vector("z", z, true)?);
        for (name, map, is_direction) in &self.maps {
            columns.push(vector(name, map.at(states)?, *is_direction)?);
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
