//! What one step of the equation itself says, where the networks cannot be trusted: just before T,
//! and about whether stopping can pay at all.

use hilbert::{LANES, block};
use hilbert_expr::{Expr, Function};
use stochastic::{Scheme, Stream};

use crate::error::Result;
use crate::problem::{Context, Unknowns, deviation};
use crate::value::{Approximation, Outputs, Snapshot};

/// The pairs of opposite noises in a mean of φ, and in a mean of the obstacle.
const PAIRS: [usize; 2] = [16, 4];

/// Fixed noises in opposite pairs. Each coordinate takes the same quantiles, with variance 1, in an order of its own.
fn noises(pairs: usize, width: usize) -> Vec<Vec<f64>> {
    let mut stream = Stream::new(0, 2, 0, 0);
    let mut sizes: Vec<_> =
        stream.normals::<f64>(pairs * pairs).iter().flat_map(|row| row.map(f64::abs)).collect();
    sizes.sort_by(f64::total_cmp);
    let quantiles: Vec<_> = sizes.chunks(pairs * LANES).map(|part| part.iter().sum::<f64>()).collect();
    let scale = (quantiles.iter().map(|q| q * q).sum::<f64>() / pairs as f64).sqrt();
    let draws = stream.normals::<f64>(width);
    let noise = |pair: usize, sign: f64| {
        let rank = |row: &[f64]| row[..pairs].iter().filter(|other| other.abs() < row[pair].abs()).count();
        draws.iter().map(|row| sign * (quantiles[rank(&row[..])] / scale).copysign(row[pair])).collect()
    };
    (0..pairs).flat_map(|pair| [noise(pair, 1.0), noise(pair, -1.0)]).collect()
}

/// Where a step from `t` to `end` takes x under fixed noises, without jumps.
fn landings(context: &Context, [t, end]: [f64; 2], x: &Expr, pairs: usize) -> Result<Vec<Expr>> {
    let step = context.between_jumps.step(Scheme::SecondOrder, end - t)?;
    let land = |noise: Vec<f64>| step.call([&t.into(), x, &Expr::constant(&noise)])[0].clone();
    Ok(noises(pairs, step.inputs[2].width()).into_iter().map(land).collect())
}

fn mean(landings: &[Expr], f: impl Fn(&Expr) -> Expr) -> Expr {
    landings.iter().fold(Expr::from(0.0), |sum, landing| sum + f(landing)) / landings.len() as f64
}

/// The mean of φ over a step from `t` to T. Each jump of φ has the slope of a ramp as wide as the
/// gaps between the landings from the `typical` state.
fn mean_terminal(context: &Context, t: f64, x: &Expr, typical: &[f64]) -> Result<Expr> {
    let (span, phi) = ([t, context.horizon()], &context.equation.terminal);
    let around = landings(context, span, &Expr::constant(typical), PAIRS[0])?;
    let around: Vec<_> =
        around.iter().filter_map(Expr::as_constant).cycle().take(LANES).flatten().copied().collect();
    let mut states = block::zeros::<f64>(typical.len());
    if !around.is_empty() {
        block::pack(&around, &mut states);
    }
    let ramped = phi.with_smooth_steps(|argument| {
        let program = Function { inputs: phi.inputs.clone(), outputs: [argument.clone()] }.compile();
        deviation(program.run([&states], &mut Vec::new())[0])
            / (argument.width() as f64 * PAIRS[0] as f64).sqrt()
    });
    Ok(mean(&landings(context, span, x, PAIRS[0])?, |landing| ramped.call([landing])[0].clone()))
}

/// û within the last step, mended so that it tends to φ. A network cannot hold a kink of φ, nor the
/// thin layer in which the kink is smoothed out.
pub(super) fn towards_terminal<'a>(
    approximation: Approximation<'a>,
    snapshot: Snapshot<'a>,
) -> Result<Snapshot<'a>> {
    let (context, grid, t) = (approximation.context, approximation.grid(), snapshot.t);
    let (last, horizon) = (grid.steps() as f64 - 1.0, context.horizon());
    if snapshot.net.is_none() || approximation.networks.is_stationary || !(grid.time(last) < t && t < horizon)
    {
        return Ok(snapshot);
    }
    let ((x, reading), share) = (snapshot.graphs(), (horizon - t) / (horizon - grid.time(last)));
    let continuation = if context.roughness.is_smooth() {
        let fitted = approximation.networks.node(grid.steps()).net.outputs(
            context,
            horizon,
            &approximation.frames.at(horizon)?,
            x,
        )?;
        reading.continuation + (1.0 - share) * (context.terminal(x) - fitted.u)
    } else {
        let (node, typical) =
            (approximation.at(last, 1)?, snapshot.frame.from.apply(&snapshot.node.law.centre)?);
        let rest = node.at(x).continuation - mean_terminal(context, node.t, x, &typical)?;
        mean_terminal(context, t, x, &typical)? + share * rest
    };
    Ok(snapshot.with_continuation(continuation))
}

/// Positive where it is best to stop: where the obstacle beats the networks' value of going on, and
/// also that of waiting until `later` and stopping then. The second needs no network.
pub(super) fn gain_from_stopping(snapshot: &Snapshot, later: f64) -> Result<Expr> {
    let (&Snapshot { context, t, .. }, (x, reading)) = (snapshot, snapshot.graphs());
    let Some((stopping, payoff)) = context.stopping.as_ref().zip(snapshot.payoff(x)) else {
        return Ok(0.0.into());
    };
    let gain = (&payoff - reading.continuation) * context.is_inside(t, x);
    if later <= t || stopping.has_dates() || context.equation.barrier.is_some() {
        return Ok(gain);
    }
    let obstacle = Function { inputs: [x.clone()], outputs: [payoff.clone()] };
    let of_jumps =
        context.jumps.as_ref().map(|jumps| jumps.terms(&t.into(), x, (&obstacle, &payoff), &0.5.into()));
    let Outputs { u: y, z } = Outputs::of(context, t, x, payoff.clone());
    let unknowns = Unknowns { y, z, nonlocal: of_jumps.map_or(0.0.into(), |terms| terms.nonlocal) };
    let ahead = mean(&landings(context, [t, later], x, PAIRS[1])?, |landing| {
        stopping.payoff(later, landing, false).unwrap_or(0.0.into())
    });
    let waiting = ahead + (later - t) * (context.driver.at(&t.into(), x, &unknowns) + &unknowns.nonlocal);
    Ok(gain.min(payoff - waiting))
}
