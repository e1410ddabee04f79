//! One network for all times, from those of a plant that comes to rest.
//!
//! Iterating one network on the states of all times is unstable where the plant is: they lie along a thin
//! course, which the controls would leave. So each node learns its own stretch, and one fit then joins them.

use hilbert_expr::{Expr, Function};

use super::backward::Backward;
use super::trainer::Pass;
use crate::error::Result;
use crate::scheme::POOLED;
use crate::settings::Sizes;
use crate::value::{Approximation, Networks, nearest};

/// The most nodes that are joined.
const MOST_NODES: usize = 40;

/// The one fit has this many times a node's units, samples and iterations.
const LARGER: [usize; 3] = [2, 4, 3];

/// x ↦ û of the node among whose states x is most at home.
fn patchwork(approximation @ Approximation { context, networks, .. }: Approximation) -> Result<Function<1>> {
    let (x, last) =
        (Expr::input(context.dimension()), networks.grid.position(POOLED * networks.grid.horizon));
    let mut nodes =
        Vec::from_iter((0..MOST_NODES).map(|j| (last * (j as f64 / MOST_NODES as f64).powi(2)) as usize));
    nodes.dedup();
    let pair = |i: usize| {
        let (now, law) = (approximation.at(i as f64, 1)?, &networks.node(i).law);
        let scaled = (x.apply(&now.frame.to) - Expr::constant(&law.centre)) / Expr::constant(&law.scale);
        Ok([scaled.dot(&scaled) + 2.0 * law.scale.iter().map(|scale| scale.ln()).sum::<f64>(), now.at(&x).u])
    };
    let value = nearest(nodes.into_iter().map(pair).collect::<Result<Vec<_>>>()?.into_iter());
    Ok(Function { inputs: [x], outputs: [value] })
}

/// Replaces complete `networks` by one, and returns the work. Its states are those of paths under the pass's policy.
pub(crate) fn join(pass: Pass, networks: &mut Networks) -> Result<f64> {
    let (mut context, mut joined) = (pass.context.clone(), Networks::on(networks.grid.clone()));
    context.equation.terminal = patchwork(pass.approximation(networks))?;
    let Sizes { width, samples, iterations, .. } = *pass.sizes;
    let [width, samples, iterations] = [width * LARGER[0], samples * LARGER[1], iterations * LARGER[2]];
    let pass =
        Pass { context: &context, sizes: &Sizes { width, samples, iterations, ..*pass.sizes }, ..pass };
    let work = Backward::new(pass, &joined.grid)?.train(&mut joined, None)?;
    *networks = joined;
    Ok(work)
}
