//! What is said about a solution, in the terminal, as JSON and in the report.

use dbdp::{Method, Outcome, Parts, Sizes, Solution};
use dbdp_problems::{Exact, TrueErrors};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::figures::{brief, with_error};

pub struct Summary<'a> {
    pub solution: &'a Solution,
    pub notes: Vec<String>,
    true_errors: Option<TrueErrors>,
}

const NOT_SUMMABLE: &str = "The eigenvalues of the noise do not look summable. This solves the problem on its \
    own modes, but the paper's theory does not cover it; `dbdp converge` shows whether the value has a limit.";

impl<'a> Summary<'a> {
    pub fn new(solution: &'a Solution, exact: Option<&Exact>) -> Self {
        let mut notes =
            Vec::from_iter((!solution.problem().spde.is_trace_class()).then(|| NOT_SUMMABLE.into()));
        let unmeasured = |error| notes.push(format!("The true errors could not be measured: {error}"));
        let true_errors = exact.and_then(|exact| exact.errors(solution).map_err(unmeasured).ok());
        Self { solution, notes, true_errors }
    }

    pub fn value(&self) -> String {
        format!("u(0, start) = {}", with_error(self.solution.value(), self.solution.error()))
    }

    /// The setting that the solve aimed at, and its value.
    pub fn tolerance(&self) -> (&'static str, f64) {
        let settings = self.solution.settings();
        settings.value_tolerance.map_or(("tolerance", settings.tolerance), |share| ("value-tolerance", share))
    }

    /// Why the tolerance was not reached, and what to do.
    pub fn shortfall(&self) -> Option<String> {
        let settings = self.solution.settings();
        let fixed = [settings.steps, settings.samples, settings.width, settings.iterations, settings.inputs];
        let cause = match self.solution.outcome() {
            Outcome::Reached => return None,
            Outcome::OutOfBudget => "the budget of work ran out; raise --budget",
            Outcome::OutOfTime => "time ran out; raise --max-time",
            Outcome::Interrupted => "the solve was interrupted; start another from this solution",
            Outcome::Stalled if fixed.iter().any(Option::is_some) => {
                "refining stopped helping; free the sizes that you fixed"
            }
            Outcome::TooRare => {
                "u owes much to rare events, which the value counts but the networks cannot learn; use --value-tolerance"
            }
            _ => "refining stopped helping; try another --seed",
        };
        let (name, tolerance) = self.tolerance();
        Some(format!("the {name} {tolerance:e} was not reached: {cause}, or ask for a looser --{name}"))
    }

    pub fn verdict(&self) -> Result {
        self.shortfall().map_or(Ok(()), |shortfall| Err(Failure::Inaccurate(shortfall)))
    }

    /// A heading, and then the errors of the value, u and z.
    pub fn errors(&self) -> Vec<[String; 7]> {
        let (estimate, truth) = (self.solution.estimate(), self.true_errors);
        let row = |name: &str, parts: Parts, truth: Option<f64>| {
            let [total, time, training, sampling, other] =
                [parts.total, parts.time, parts.training, parts.sampling, parts.quadrature + parts.rounding]
                    .map(brief);
            [name.into(), total, time, training, sampling, other, truth.map(brief).unwrap_or_default()]
        };
        vec![
            [
                "Error",
                "estimated",
                "time step",
                "training",
                "sampling",
                "other",
                truth.map_or("", |_| "true"),
            ]
            .map(String::from),
            row("value, 95% bound", estimate.error, truth.map(|truth| truth.value)),
            row("u, relative L²", estimate.u, truth.map(|truth| truth.u)),
            row("z, relative L²", estimate.z, truth.map(|truth| truth.z)),
        ]
    }

    pub fn sizes(&self) -> String {
        let (Sizes { steps, samples, width, iterations, .. }, seed) =
            (self.solution.sizes(), self.solution.settings().seed);
        format!("{steps} time steps, {samples} samples, width {width}, {iterations} iterations, seed {seed}")
    }

    fn network_value(&self) -> Option<f64> {
        self.solution.network_value().ok()
    }

    pub fn to_text(&self) -> String {
        let line = |[name, cells @ ..]: [String; 7]| {
            format!("{name:16}{}", String::from_iter(cells.map(|cell| format!("{cell:>11}"))))
        };
        let mut lines = vec![self.value()];
        let own = self.network_value().filter(|_| self.solution.settings().method == Method::Paper);
        lines.extend(
            own.map(|value| format!("Algorithm 1's own û₀(start) = {value:.7}, which that corrects")),
        );
        lines.push(String::new());
        lines.extend(self.errors().into_iter().map(|row| line(row).trim_end().into()));
        lines.extend([String::new(), self.sizes()]);
        lines.extend(self.notes.clone());
        lines.join("\n")
    }

    pub fn to_json(&self) -> Value {
        let (solution, estimate) = (self.solution, self.solution.estimate());
        json!({
            "value": solution.value(),
            "error": solution.error(),
            "network_value": self.network_value(),
            "errors": {"value": estimate.error, "u": estimate.u, "z": estimate.z},
            "true_errors": self.true_errors,
            "outcome": solution.outcome(),
            "settings": solution.settings(),
            "sizes": solution.sizes(),
            "notes": self.notes,
        })
    }
}
