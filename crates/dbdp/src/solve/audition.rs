//! Chooses the kind of network, by fitting both to the first step back from T.

use super::limits::Limits;
use crate::error::{Error, Result};
use crate::problem::Context;
use crate::settings::{Architecture, Sizes};
use crate::train::{Backward, Pass};
use crate::value::{Grid, Networks, is_poor};

/// The draws in a label, so that the loss is mostly the network's own.
pub(super) const DRAWS: usize = 4;

/// A field network is dearer, and must leave no more than this share of the other's loss.
const WINS: f64 = 0.4;

/// Whether the equation does anything to each point or coordinate by itself that is not linear or quadratic.
/// Otherwise u reads the state through forms, and there is nothing for a field network to learn.
pub(super) fn has_local_terms(context: &Context) -> bool {
    let (equation, model) = (&context.equation, &context.equation.model);
    let costs = [&equation.terminal.outputs, &equation.stated_driver().outputs].into_iter();
    let mut curves =
        costs.chain(equation.obstacle.iter().map(|own| &own.outputs)).flat_map(|[cost]| cost.curves());
    context.dimension() > 1
        && (!model.is_additive()
            || !model.has_linear_drift()
            || curves.any(|curve| curve.value.width() > 1 && !curve.is_parabola()))
}

/// The sizes with a field network, if that is far the better, and the work of finding out.
pub(super) fn audition(pass: Pass, grid: &Grid, limits: &Limits) -> Result<(Option<Sizes>, f64)> {
    let (field, mut work) = (limits.with_network(Architecture::Field, *pass.sizes), 0.0);
    let mut loss = |sizes: &Sizes| {
        let (mut backward, mut networks) =
            (Backward::new(Pass { sizes, ..pass }, grid)?, Networks::on(grid.clone()));
        for _ in 0..2 {
            match backward.train(&mut networks, None) {
                Err(Error::Diverged { .. }) => return Ok(f64::INFINITY),
                own => work += own?,
            }
        }
        Ok::<_, Error>(networks.nodes[1].loss)
    };
    let of_ridge = loss(&Sizes { network: Architecture::Ridge, ..field })?;
    let wins = is_poor(of_ridge, grid.steps(), &limits.settings) && loss(&field)? < WINS * of_ridge;
    Ok((wins.then_some(field), work))
}
