//! A whole problem file.

use dbdp::{Dbdp, Kolmogorov};

use crate::document::{Blame, Section};
use crate::formulas::Formulas;
use crate::layout::Layout;
use crate::spaces::Spaces;
use crate::values::Values;
use crate::{Entry, Exact, Mistake, Result, Source, forward, settings};

/// What a problem file states, read and checked.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The equation, which is all that the solver sees of it.
    pub equation: Kolmogorov,
    /// The settings of `[solver]`.
    pub solver: Dbdp,
    /// The number of threads, if `[solver]` gives it.
    pub threads: Option<u16>,
    /// A known u(t, x), for reporting errors.
    pub exact: Option<Exact>,
}

impl Problem {
    /// A problem of the catalogue.
    pub fn named(name: &str) -> Result<Self> {
        Self::parse(&Entry::named(name)?.into(), &[])
    }

    /// Reads a problem, after applying overrides such as `space.modes=64` in order.
    pub fn parse(source: &Source, overrides: &[String]) -> Result<Self> {
        let mut file = Section::parse(source.clone())?;
        overrides.iter().try_for_each(|assignment| file.set(assignment))?;
        let file = Layout::new(file)?;
        let spaces = Spaces::read(&file)?;
        let formulas = Formulas::new(&file.table("define"), &spaces.basis, spaces.names()?)?;
        let values = Values { basis: spaces.basis, formulas: &formulas, horizon: None };
        let horizon = values.number(file.required("horizon", "1.0")?)?;
        let values = Values { horizon: Some(horizon), ..values };

        let (spde, start) = forward::read(&file, &spaces, &values)?;
        if let Some(driver) = file.get("driver").filter(|driver| driver.names().contains(&"y"))
            && spde.components.iter().any(|(component, _)| component.name == "y")
        {
            return Err(Mistake::AmbiguousY).blame(driver);
        }
        let term = |key| file.get(key).map(|item| values.term(item)).transpose();
        let equation = Kolmogorov {
            terminal: values.term(file.required("terminal", "\"integral(x^2)\"")?)?,
            driver: term("driver")?.unwrap_or_else(|| 0.0.into()),
            obstacle: term("obstacle")?,
            ..Kolmogorov::new(spde, start, horizon)
        };
        equation.check().map_err(|error| file.locate(error))?;

        let exact = file
            .get("exact")
            .map(|item| Exact::new(&equation, &values.term(item)?).blame(item))
            .transpose()?;
        let (solver, threads) = settings::read(Dbdp::default(), &file.table("solver"), &values)?;
        Ok(Self { equation, solver, threads, exact })
    }

    /// The same with assignments to `[solver]`, such as `solver.seed=3`.
    pub(crate) fn with_settings(self, assignments: &[String]) -> Result<Self> {
        let mut file = Section::parse(Source::new("command line", ""))?;
        assignments.iter().try_for_each(|assignment| file.set(assignment))?;
        let (file, basis) = (Layout::new(file)?, self.equation.spde.basis);
        let formulas = Formulas::new(&file.table("define"), &basis, Vec::new())?;
        let values = Values { basis, formulas: &formulas, horizon: Some(self.equation.horizon) };
        let (solver, threads) = settings::read(self.solver, &file.table("solver"), &values)?;
        Ok(Self { solver, threads: threads.or(self.threads), ..self })
    }
}
