//! Each feature of the libraries at a usual size, and at ten times that.

use std::collections::BTreeMap;

use anyhow::Result;
use dbdp::{Dbdp, Kolmogorov, Solution};
use deeponet::{Activation, DeepOnet};
use hilbert::{Basis, Covariance, Family, Grid};
use serde_json::{Value, json};
use stochastic::{Scheme, Simulation, Spde};

use super::{best_of_three, problem};

/// The rows of the table.
#[derive(Default)]
struct Table(Vec<Value>);

impl Table {
    /// Times a job whose work is its size to this `power`. `prepare` is left out of the time.
    fn add<P, T>(
        &mut self,
        what: &str,
        (size, unit, power): (usize, &str, u32),
        prepare: impl Fn(usize) -> Result<P>,
        job: impl Fn(&P) -> Result<T>,
    ) -> Result<()> {
        let time = |size| prepare(size).and_then(|input| Ok(best_of_three(|| job(&input))?.0));
        let seconds = [time(size)?, time(10 * size)?];
        self.0.push(json!({"what": what, "size": size, "unit": unit, "power": power, "seconds": seconds}));
        Ok(())
    }
}

pub fn run() -> Result<Value> {
    let mut table = Table::default();
    for part in [bases, steppers, formulas, networks, solutions] {
        part(&mut table)?;
    }
    Ok(table.0.into())
}

fn wavy(count: usize) -> Vec<f64> {
    (0..count).map(|i| (i as f64).sin() / 10.0).collect()
}

fn bases(table: &mut Table) -> Result<()> {
    use Family::{Cosine, Fourier, Legendre, Sine};
    for (family, points) in
        [(Sine, "mid"), (Cosine, "mid"), (Fourier, "mid"), (Sine, "Gauss "), (Legendre, "Gauss ")]
    {
        let transform = |modes| {
            let basis = Basis::new(family, modes, 1.0)?;
            let midpoints = Grid::midpoint(1.0, Grid::fast_count(2 * modes));
            let grid = if points == "mid" { midpoints } else { basis.gauss_grid(3, &[], 0) };
            Ok((basis.synthesis(&grid, false)?, wavy(2000 * modes)))
        };
        let what = format!("{family:?} transform of 2,000 states to {points}points");
        let size = (100, "modes", if family == Legendre { 2 } else { 1 });
        table.add(&what, size, transform, |(operator, states)| Ok(operator.apply_batch(states)?))?;
    }
    let sine = |modes| Ok(Basis::sine(modes)?);
    table.add("Projecting a function", (200, "modes", 1), sine, |basis| Ok(basis.project(f64::exp)))?;
    table.add("Diagonalising a covariance kernel", (100, "modes", 3), sine, |basis| {
        Ok(Covariance::from_kernel(basis, |s, r| (-(s - r).abs()).exp())?)
    })
}

fn steppers(table: &mut Table) -> Result<()> {
    use Scheme::{Exact, MildEuler, SecondOrder, StrongEuler};
    for (name, change, scheme, power) in [
        ("allen-cahn", None, SecondOrder, 1),
        ("allen-cahn", None, MildEuler, 1),
        ("allen-cahn", Some("dynamics.diffusivity=1e-6"), StrongEuler, 1),
        ("heat-control", None, Exact, 1),
        ("burgers", None, SecondOrder, 1),
        ("anderson", None, SecondOrder, 1),
        ("heat-jumps", None, SecondOrder, 1),
        ("wave", None, SecondOrder, 1),
        ("forward-curve", None, SecondOrder, 1),
        ("allen-cahn", Some("space.basis=legendre"), SecondOrder, 2),
    ] {
        let changed = change.map(|change| format!(" with `{change}`")).unwrap_or_default();
        let what = format!("1,000 paths of {name}{changed}, {scheme:?}");
        let paths = |Kolmogorov { spde, start, horizon, .. }: &Kolmogorov| {
            Ok(Simulation::new(spde, start, *horizon).scheme(scheme).paths()?.ends(1000)?)
        };
        table.add(&what, (45, "modes", power), |modes| problem(name, modes, change), paths)?;
    }
    Ok(())
}

fn formulas(table: &mut Table) -> Result<()> {
    let basis = Basis::sine(32)?;
    let text = |terms| {
        Ok((0..terms).map(|j| format!("sin({j} * x) * exp(-{j} * s)")).collect::<Vec<_>>().join(" + "))
    };
    table.add("Parsing a drift, and compiling its step", (20, "terms", 1), text, |text| {
        let drift = hilbert_expr::parse(text, &BTreeMap::new())?;
        Ok(Spde::heat(&basis, 1.0).drift(|_, _| drift).model(1.0)?.step(Scheme::SecondOrder, 0.1)?.compile())
    })
}

fn networks(table: &mut Table) -> Result<()> {
    let basis = Basis::sine(32)?;
    let network = DeepOnet::seeded(basis, &[64, 64], basis, Activation::Relu, 0)?;
    let states = |count| Ok(vec![wavy(32); count]);
    table.add("Applying a DeepONet", (10_000, "states", 1), states, |states| Ok(network.apply_batch(states)?))
}

fn solutions(table: &mut Table) -> Result<()> {
    let solved = |modes, steps| {
        Ok::<_, anyhow::Error>(Dbdp::new().steps(steps).budget(0.0).solve(&problem(
            "two-wells",
            modes,
            None,
        )?)?)
    };
    let saved = |solution: Solution| {
        let folder = tempfile::tempdir()?;
        solution.save(folder.path())?;
        Ok((solution, folder))
    };
    let (by_steps, size) = (|steps| saved(solved(100, steps)?), (20, "steps", 1));
    table.add("Saving a solution", size, by_steps, |(solution, _)| saved(solution.clone()))?;
    table.add("Loading it", size, by_steps, |(_, folder)| Ok(Solution::load(folder.path())?))?;
    let at_states = |modes, count| Ok((solved(modes, 10)?, wavy(count * modes)));
    let evaluate = |(solution, states): &(Solution, Vec<f64>)| Ok(solution.evaluate(0.3, states)?);
    table.add("u and z between nodes", (100_000, "states", 1), |count| at_states(32, count), evaluate)?;
    table.add("u and z at one state", (100, "modes", 1), |modes| at_states(modes, 1), evaluate)
}
