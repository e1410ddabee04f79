//! What is said about a solution, in the terminal, as JSON and in the report.

use dbdp::{Method, Outcome, Parts, Sensitivity, Sizes, Solution, Variable};
use dbdp_problems::{Exact, Stated, TrueErrors};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::figures::{brief, with_error};

pub struct Summary<'a> {
    pub solution: &'a Solution,
    pub notes: Vec<String>,
    true_errors: Option<TrueErrors>,
    /// For each constant, its derivative if it has one.
    sensitivities: Option<Vec<(String, Option<Sensitivity>)>>,
}

const NOT_SUMMABLE: &str = "The eigenvalues of the noise do not look summable. This solves the problem on its \
    own modes, but the paper's theory does not cover it; `dbdp converge` shows whether the value has a limit.";

const NO_NOISE: &str = "There is no noise, so z is 0 and the driver's control does nothing. State the control in \
    [controls], with its price as the cost.";

impl<'a> Summary<'a> {
    pub fn new(solution: &'a Solution, exact: Option<&Exact>) -> Self {
        let mut notes =
            Vec::from_iter((!solution.problem().spde.is_trace_class()).then(|| NOT_SUMMABLE.into()));
        notes.extend(
            (solution.problem().driver.uses(&[Variable::Zk]) && solution.is_deterministic())
                .then(|| NO_NOISE.into()),
        );
        Self { solution, notes, true_errors: None, sensitivities: None }.with_truth(exact)
    }

    /// Adds the true errors, if u is known.
    pub fn with_truth(mut self, exact: Option<&Exact>) -> Self {
        let unmeasured = |error| self.notes.push(format!("The true errors could not be measured: {error}"));
        self.true_errors = exact.and_then(|exact| exact.errors(self.solution).map_err(unmeasured).ok());
        self
    }

    /// Adds the derivative of the value in each plain number of `[define]`.
    pub fn with_sensitivities(mut self, stated: &Stated) -> Result<Self> {
        let mut found = Vec::new();
        for (name, at) in stated.constants()? {
            let problem = |value: f64| {
                Ok::<_, Failure>(stated.with(&[format!("define.{name}={value:?}")], &[])?.problem.equation)
            };
            let sensitivity = self.solution.sensitivity(at, problem);
            let first_line = |failure: &Failure| {
                failure
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned()
            };
            self.notes.extend(
                sensitivity
                    .as_ref()
                    .err()
                    .map(|failure| format!("`{name}` has no sensitivity: {}", first_line(failure))),
            );
            found.push((name, sensitivity.ok()));
        }
        Ok(Self { sensitivities: Some(found), ..self })
    }

    /// The bounds and the sensitivities, as lines.
    pub fn further(&self) -> Vec<String> {
        let digits = (2.0 - self.solution.error().log10().floor()).clamp(0.0, 17.0) as usize;
        let bounds = self.solution.bounds().map(|[lower, upper]| {
            format!("Lower and upper bound, at 95%: {lower:.digits$} and {upper:.digits$}")
        });
        let slopes = self.sensitivities.iter().flatten().filter_map(|(name, own)| {
            own.map(|Sensitivity { value, error }| format!("∂u/∂{name} = {}", with_error(value, error)))
        });
        bounds.into_iter().chain(slopes).collect()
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
            row(
                if self.solution.problem().spde.controls.is_empty() {
                    "z, relative L²"
                } else {
                    "control, rel. L²"
                },
                estimate.z,
                truth.map(|truth| truth.z),
            ),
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
        let mut lines = [vec![self.value()], self.further()].concat();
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
        let mut json = json!({
            "value": solution.value(),
            "error": solution.error(),
            "network_value": self.network_value(),
            "errors": {"value": estimate.error, "u": estimate.u, "z": estimate.z},
            "true_errors": self.true_errors,
            "outcome": solution.outcome(),
            "settings": solution.settings(),
            "sizes": solution.sizes(),
            "notes": self.notes,
        });
        if let Some([lower, upper]) = solution.bounds() {
            json["bounds"] = json!({"lower": lower, "upper": upper});
        }
        if let Some(found) = &self.sensitivities {
            json["sensitivities"] =
                found.iter().filter_map(|(name, own)| Some((name.clone(), json!((*own)?)))).collect();
        }
        json
    }
}
