//! A whole problem file.

use dbdp::{Dbdp, Exit, Kolmogorov};

use crate::controls::Controls;
use crate::document::{Blame, Item, Section};
use crate::formulas::Formulas;
use crate::layout::Layout;
use crate::spaces::Spaces;
use crate::values::Values;
use crate::{Entry, Exact, Mistake, Result, Source, forward, settings};

/// The most dates of exercise.
const MOST_DATES: f64 = 10_000.0;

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
        let mut names = spaces.names()?;
        let controls = Controls::read(
            &file,
            &spaces.basis,
            &Vec::from_iter(names.iter().map(|(name, _)| name.as_str())),
        )?;
        names.extend(controls.components().map(|own| (own.name.clone(), own.control())));
        let formulas = Formulas::new(&file.table("define"), &spaces.basis, names)?;
        let values = Values { basis: spaces.basis, formulas: &formulas, horizon: None };
        let horizon = file.required("horizon", "1.0")?;
        let is_endless = horizon.literal() == Some(f64::INFINITY) || horizon.one_of(&[("inf", ())]).is_ok();
        let horizon = if is_endless { f64::INFINITY } else { values.number(horizon)? };
        let values = Values { horizon: (!is_endless).then_some(horizon), ..values };

        let (spde, start) = forward::read(&file, &spaces, controls.bounded(&values)?, &values)?;
        if let Some(driver) = file.get("driver").filter(|driver| driver.names().contains(&"y"))
            && spde.components.iter().any(|(component, _)| component.name == "y")
        {
            return Err(Mistake::AmbiguousY).blame(driver);
        }
        let term = |key| file.get(key).map(|item| values.term(item)).transpose();
        let (cost, reward) = (term("cost")?, term("reward")?);
        if cost.is_some() {
            file.unused(&["reward"], "a problem without a cost; write one of the two")?;
        } else if reward.is_none() && !spde.controls.is_empty() {
            // Which of the two it is says whether u is made least or largest.
            file.required("cost", "\"push^2\", or 0; `reward` maximises instead")?;
        }
        if file.get("obstacle").is_none() {
            file.unused(&["exercise"], "an obstacle")?;
        }
        let equation = Kolmogorov {
            terminal: match is_endless || cost.is_some() || reward.is_some() {
                true => term("terminal")?.unwrap_or_else(|| 0.0.into()),
                false => values.term(file.required("terminal", "\"integral(x^2)\"")?)?,
            },
            maximises: reward.is_some(),
            cost: cost.or(reward),
            discount: term("discount")?,
            driver: term("driver")?.unwrap_or_else(|| 0.0.into()),
            obstacle: term("obstacle")?,
            exercise: file.get("exercise").map(|item| dates(item, &values)).transpose()?,
            exit: match file.get("when").or(file.get("value")) {
                Some(_) => Some(Exit {
                    when: values.term(file.required("when", "\"90 - xk[1]\"")?)?,
                    value: values.term(file.required("value", "0")?)?,
                }),
                None => None,
            },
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

/// A list of times, or `{ every = … }`, which starts at 0.
fn dates(item: &Item, values: &Values) -> Result<Vec<f64>> {
    let Some((_, every)) = item.form(&["every"])? else { return values.numbers(item.entries()) };
    let (gap, horizon) = (values.number(every)?, values.horizon.unwrap_or(0.0));
    if !(gap > 0.0 && horizon / gap <= MOST_DATES) {
        let range = format!("positive, and give at most {MOST_DATES} dates");
        return Err(dbdp::Error::Range { name: "the time between dates", value: gap, range }).blame(every);
    }
    // The last date is T itself if only rounding parts them.
    Ok((0..=(horizon / gap * (1.0 + 1e-10)) as usize).map(|j| (gap * j as f64).min(horizon)).collect())
}
