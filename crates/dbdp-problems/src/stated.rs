//! A problem with the text that states it, so that it can be changed, and saved with a solution.

use std::path::Path;

use dbdp::store::{Origin, Saved};
use serde_json::{Value, json};

use crate::document::Section;
use crate::layout::Layout;
use crate::{Error, Exact, Problem, Result, Source};

/// A problem, and what it was read from.
#[derive(Clone, Debug)]
pub struct Stated {
    /// The problem.
    pub problem: Problem,
    /// Its text, unless it comes from a solution that was stated in Rust.
    pub source: Option<Source>,
    /// The assignments that are laid over the text, such as `space.modes=64`.
    pub overrides: Vec<String>,
    /// Those to `[solver]` that came as options. They win over the others.
    pub options: Vec<String>,
}

/// Assignments to `[solver]`, from the fields of an object that are not null.
pub fn solver_assignments(settings: &Value) -> Vec<String> {
    let given = settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| format!("solver.{key}={value}")).collect()
}

impl Stated {
    /// Reads a problem.
    pub fn new(source: Source, overrides: Vec<String>, options: Vec<String>) -> Result<Self> {
        let problem = Problem::parse(&source, &[&overrides[..], &options].concat())?;
        Ok(Self { problem, source: Some(source), overrides, options })
    }

    /// The problem of a saved solution, with its settings. It reads no file.
    pub fn of(Saved { solution, origin }: &Saved) -> Self {
        let (equation, solver) = (solution.problem().clone(), solution.settings().clone());
        let exact = origin.as_ref().and_then(|origin| Exact::new(&equation, origin.exact.as_ref()?).ok());
        let source = origin.as_ref().map(|Origin { name, lines, .. }| Source {
            folder: Path::new(name).parent().unwrap_or(Path::new("")).into(),
            ..Source::new(name, lines.join("\n"))
        });
        Self {
            options: solver_assignments(&json!(solver)),
            overrides: origin.iter().flat_map(|origin| origin.overrides.clone()).collect(),
            problem: Problem { equation, solver, threads: None, exact },
            source,
        }
    }

    /// The same with further overrides and options. Only overrides make it read the text and its data
    /// files again.
    pub fn with(&self, overrides: &[String], options: &[String]) -> Result<Self> {
        let key = |assignment: &String| assignment.split('=').next().unwrap_or_default().trim().to_owned();
        let mut changed: Vec<_> = overrides.iter().chain(options).map(key).collect();
        // The value's tolerance takes the place of the other, so it must not outlast a new one.
        let is_retargeted = changed.contains(&"solver.tolerance".into());
        changed.extend(is_retargeted.then(|| "solver.value-tolerance".into()));
        let kept = self.options.iter().filter(|option| !changed.contains(&key(option)));
        let all = kept.chain(options).cloned().collect();
        if !overrides.is_empty() {
            return Self::new(self.text()?.clone(), [&self.overrides, overrides].concat(), all);
        }
        let mut problem = self.problem.clone();
        if is_retargeted && self.options.iter().any(|option| key(option) == "solver.value-tolerance") {
            problem.solver.value_tolerance = None;
        }
        Ok(Self { problem: problem.with_settings(options)?, options: all, ..self.clone() })
    }

    /// Each plain number of `[define]`, with its name.
    pub fn constants(&self) -> Result<Vec<(String, f64)>> {
        let mut file = Section::parse(self.text()?.clone())?;
        self.overrides.iter().try_for_each(|assignment| file.set(assignment))?;
        let entries = Layout::new(file)?.table("define").entries.into_iter();
        Ok(entries.filter_map(|(name, (_, item))| Some((name, item.literal()?))).collect())
    }

    /// The text, which a solution that was stated in Rust does not have.
    pub fn text(&self) -> Result<&Source> {
        self.source.as_ref().ok_or(Error::NoText)
    }

    /// What a solution keeps of it.
    pub fn origin(&self) -> Option<Origin> {
        self.source.as_ref().map(|Source { name, text, .. }| Origin {
            name: name.clone(),
            lines: text.lines().map(String::from).collect(),
            overrides: self.overrides.clone(),
            exact: self.problem.exact.as_ref().map(|exact| exact.term().clone()),
        })
    }
}
