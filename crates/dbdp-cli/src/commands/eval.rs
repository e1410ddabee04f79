use std::cell::Cell;
use std::io::Write;
use std::path::PathBuf;

use dbdp::hilbert::LANES;
use dbdp::{Evaluation, Operator, Solution, StateMap};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::columns::Columns;
use crate::console::{self, Console};
use crate::failure::{Failure, Result, refuse};
use crate::figures::counted;
use crate::options::{Threads, finite};
use crate::records::{Destination, Encoding, Field, csv_header};
use crate::states::States;
use crate::view::View;

/// Give u and z of a saved solution at your own states
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Eval {
    /// A folder that `dbdp solve --out` wrote
    #[arg(value_name = "DIR")]
    solution: PathBuf,
    /// Any time from 0 to the horizon; an infinite horizon needs none
    #[arg(long, value_name = "T", value_parser = finite, allow_negative_numbers = true)]
    time: Option<f64>,
    #[command(flatten)]
    states: States,
    /// Also give ∇u, which is not z
    #[arg(long)]
    gradient: bool,
    /// Also give each control, or the feedback a = ∂ψ/∂z, and the forcing that it adds to the drift
    #[arg(long)]
    control: bool,
    /// Give functions by their values at N even points on each axis, and not by their coefficients
    #[arg(long, value_name = "N")]
    grid: Option<usize>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    threads: Threads,
}

const EXAMPLES: &str = "\
Examples:
  dbdp eval rod --time 0.5 --coefficients states.npy --out results.npy
  dbdp eval rod --time 0 --values measured.csv --control --grid 101 --json";

/// About the numbers in one vector of a slab of results.
const SLAB: usize = 1 << 19;

/// A thread gets more states than that, up to this many numbers, so that it has several blocks.
const MOST_FOR_A_THREAD: usize = 1 << 23;

/// JSON has a list for each result, so all of them are in memory at once. This bounds the numbers of one.
const MOST_AS_JSON: usize = 1 << 26;

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    columns: &'a Columns,
    #[serde(flatten)]
    points: Map<String, Value>,
}

impl Eval {
    pub fn run(self, console: &Console) -> Result {
        self.threads.start()?;
        let solution = Solution::load(&self.solution)?;
        let spde = &solution.problem().spde;
        let (view, mut states) = (View::new(spde, self.grid)?, self.states.open(spde)?);
        let Some(time) = self.time.or(solution.problem().is_endless.then_some(0.0)) else {
            return refuse(format!("give --time, from 0 to {}", solution.problem().horizon));
        };
        let evaluator = Evaluator::new(time, [self.gradient, self.control], &solution, &view)?;
        // The states and their results may be larger than the memory, so they pass a slab at a time.
        let (rows, widest) = (states.count(), spde.dimension().max(view.states.width()).max(states.width));
        let least = (MOST_FOR_A_THREAD / widest).clamp(LANES, 512);
        let slab = (SLAB / widest).max(least * rayon::current_num_threads());
        let is_whole = console.json && !self.destination.is_given();
        if is_whole && rows.saturating_mul(widest) > MOST_AS_JSON {
            return refuse(format!(
                "{rows} rows of {widest} numbers are above the limit of {MOST_AS_JSON} for --json; write them with --out"
            ));
        }
        let slab = if is_whole { rows } else { slab };
        let mut slabs = (0..rows).step_by(slab).map(|first| evaluator.at(&states.read(first, slab)?));
        let first = slabs.next().expect("a table has a row")?;
        let fields = first.fields();
        let write_all = |encoding: &Encoding, write: &mut dyn FnMut(&[u8]) -> Result| {
            first.write(encoding, &mut *write)?;
            slabs.into_iter().try_for_each(|columns| columns?.write(encoding, &mut *write))
        };
        if let Some((encoding, mut sink)) = self.destination.create(&fields, &[rows])? {
            write_all(&encoding, &mut |bytes| sink.write(bytes))?;
            let out = sink.finish()?;
            console.answer(&view.with_points(json!({"states": rows})), || {
                format!("Wrote {} to {}", counted(rows, "row"), out.display())
            })?;
        } else if is_whole {
            console.answer(&Answer { columns: &first, points: view.points() }, String::new)?;
        } else {
            let mut print = |bytes: &[u8]| console::print(|out| out.write_all(bytes));
            print(&csv_header(&fields))?;
            write_all(&Encoding::new(&fields, false), &mut print)?;
        }
        if let strays @ 1.. = evaluator.strays.get() {
            console.tell(format_args!(
                "warning: {strays} of {rows} states are far from the training states, so their results are guesses; \
                 see `outside`, and solve with a wider `spread` to cover them"
            ));
        }
        Ok(())
    }
}

/// What was asked for, ready for any states.
pub struct Evaluator<'a> {
    solution: &'a Solution,
    time: f64,
    view: &'a View,
    noise_basis: Operator,
    /// Each further vector, and whether it is in the coordinates of the noise.
    maps: Vec<(&'static str, StateMap, bool)>,
    /// The problem's own controls.
    controls: Option<StateMap>,
    /// How many states were outside so far.
    strays: Cell<usize>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        time: f64,
        [gradient, control]: [bool; 2],
        solution: &'a Solution,
        view: &'a View,
    ) -> Result<Self> {
        let (mut maps, mut controls) = (Vec::new(), None);
        if gradient {
            maps.push(("gradient", solution.gradient(time)?, false));
        }
        if control {
            solution.check_control()?;
            match solution.control(time)? {
                shift if view.controls.0.is_empty() => maps.push(("control", shift, true)),
                own => controls = Some(own),
            }
            maps.push(("forcing", solution.forcing(time)?, false));
        }
        Ok(Self {
            solution,
            time,
            view,
            noise_basis: solution.noise_basis()?,
            maps,
            controls,
            strays: Cell::new(0),
        })
    }

    pub fn at(&self, states: &[f64]) -> Result<Columns> {
        let Evaluation { u, z, outside, stop } = self.solution.evaluate(self.time, states)?;
        self.strays.update(|strays| strays + outside.iter().filter(|&&is_outside| is_outside).count());
        let flag = |name, flags: Vec<bool>| (Field::Flag(name), flags.into_iter().map(f64::from).collect());
        let vector = |name, values, is_direction| {
            let (View { states, noises, .. }, name) = (self.view, &self.view.name(name));
            Ok::<_, Failure>(if is_direction {
                (noises.field(name), self.view.directions(&self.noise_basis, values)?)
            } else {
                (states.field(name), states.show(values)?)
            })
        };
        let mut columns = vec![(Field::number(&self.view.name("u")), u), flag("outside", outside)];
        columns.extend(self.solution.problem().obstacle.is_some().then(|| flag("stop", stop)));
        columns.push(vector("z", z, true)?);
        if let Some(controls) = &self.controls {
            let fields = Vec::from_iter(self.view.controls.fields());
            columns.extend(Columns::from_rows(&fields, &self.view.show_controls(controls.at(states)?)?).0);
        }
        for (name, map, is_direction) in &self.maps {
            columns.push(vector(name, map.at(states)?, *is_direction)?);
        }
        Ok(Columns(columns))
    }
}
