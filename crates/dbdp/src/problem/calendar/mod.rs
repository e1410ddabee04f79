//! What the problem asks of the time grid: nodes at its switches, and short steps where it changes fast.

mod demand;
mod formulas;
mod motion;

use hilbert::block;

use self::demand::Demand;
use self::formulas::Formulas;
use super::Equation;
use super::stopping::SAME_DATE;
use super::survey::Survey;
use crate::error::Result;

/// The most steps that a first round takes for the formulas' sake, or for the state's.
const MOST_STEPS: f64 = 500.0;

/// Where within a step the formulas are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Inset {
    /// Just inside its ends.
    #[default]
    Ends,
    /// At its two Gauss points, because a formula is infinite at a node.
    Gauss,
    /// At random times on each path, because no grid can follow the formulas.
    Random,
}

#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    /// The times within (0, T) at which a formula jumps or bends.
    pub switches: Vec<f64>,
    pub demand: Demand,
    pub inset: Inset,
}

impl Calendar {
    pub fn new(equation: &Equation, survey: &Survey) -> Result<Self> {
        let horizon = equation.problem.horizon;
        let Formulas { mut switches, demand, is_singular } =
            Formulas::read(equation, &block::lane(&survey.ends, 0))?;
        let (mut demand, mut inset) = (Demand::default().and(&demand, horizon), Inset::Ends);
        if demand.count() + switches.len() as f64 > MOST_STEPS {
            (demand, inset) = (Demand::default(), Inset::Random);
            switches.truncate(MOST_STEPS as usize);
        } else if is_singular {
            inset = Inset::Gauss;
        }
        let dates = equation.problem.exercise.iter().flatten();
        switches.extend(dates.filter(|&&date| (SAME_DATE..1.0 - SAME_DATE).contains(&(date / horizon))));
        switches.sort_by(f64::total_cmp);
        switches.dedup_by(|later, earlier| {
            equation.problem.exercise.is_some() && *later - *earlier < SAME_DATE * horizon
        });
        if let Some(pace) = &survey.pace {
            let ends =
                Demand(vec![(0.0, pace.substeps() as f64 * pace.of_plant), (horizon, pace.of_terminal)]);
            let demand = demand.and(&ends, horizon).at_most(pace.step().max(horizon / MOST_STEPS));
            return Ok(Self { switches, demand, inset });
        }
        // A state that moves too fast to follow is left to the estimate's finer grids.
        for more in [motion::layers(equation, survey)?, motion::along_path(equation, survey)?] {
            demand =
                Some(demand.and(&more, horizon)).filter(|both| both.count() <= MOST_STEPS).unwrap_or(demand);
        }
        Ok(Self { switches, demand, inset })
    }

    /// Asks for steps of at most this length at time 0.
    pub fn shorten_start(&mut self, longest: f64, horizon: f64) {
        self.demand = self.demand.and(&Demand(vec![(0.0, longest)]), horizon);
    }
}
