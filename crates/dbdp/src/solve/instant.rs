//! A horizon of 0, at which u is what is paid at once.

use super::setup::Setup;
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::problem::{Equation, Kolmogorov};
use crate::settings::{Dbdp, Device, Precision, Sizes};
use crate::solution::{Outcome, Record, Solution};
use crate::value::{Fence, Law, Net, Networks, Node};

pub(super) fn solve(settings: &Dbdp, problem: &Kolmogorov) -> Result<Solution> {
    let (setup, sizes) =
        Setup::new(Equation::new(problem)?, Engine::new(Device::Cpu, settings.seed)?, settings)?;
    let (start, reductions) = (&problem.start.mean, setup.frames.reductions());
    // No state is far from those that φ holds for.
    let far = f64::from(f32::MAX).sqrt();
    let law = Law { centre: start.clone(), scale: vec![far; start.len()], reductions: vec![far; reductions] };
    let node = Node { net: Net::Terminal, fence: Fence::open(&law), law, size: 0.0, loss: 0.0 };
    let sizes = Sizes { steps: 1, precision: Precision::Double, ..sizes };
    let record = Record {
        problem: setup.context.problem().clone(),
        settings: settings.clone(),
        networks: Networks { grid: setup.grid(&sizes), nodes: vec![node], is_stationary: true },
        sizes,
        estimate: Estimate::default(),
        outcome: Outcome::Reached,
        rounds: 0,
        work: 0.0,
        features: setup.features.clone(),
        tends_to_terminal: false,
        ramps: Vec::new(),
        is_steep: false,
    };
    let mut solution = Solution::new(record, &setup.context.equation, setup.frames, Some(setup.coverage))?;
    let value = Some(solution.network_value()?).filter(|value| value.is_finite());
    let value = value.ok_or(Error::NotFinite { part: "terminal", time: 0.0 })?;
    solution.record.estimate = Estimate { value, size: value.abs(), cost: value, ..Estimate::default() };
    Ok(solution)
}
