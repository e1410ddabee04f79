//! The paper's method: Algorithm 1, which minimises the loss L_i by Adam.

use hilbert::LANES;
use hilbert_expr::{Expr, Function};

use super::trainer::{Pass, Trainer};
use crate::error::Result;
use crate::problem::{Context, Unknowns};
use crate::scheme::Transition;
use crate::settings::Sizes;
use crate::value::{Fitted, Law, Loss, Net, Network, Networks, Node, Outputs, PaperNet, Training};

/// The most rows of blocks in the pool of states that Adam goes round, with new noise each time.
const POOL: usize = 1 << 16;

pub(super) struct Algorithm1;

impl Trainer for Algorithm1 {
    /// The usual sizes of deep backward schemes, on states from the forward law alone. The residuals
    /// are noisier than the default method's, so the estimate takes more paths.
    fn first_sizes(&self, sizes: Sizes) -> Sizes {
        let (paths, probes) = (8 * sizes.paths, 8 * sizes.probes);
        Sizes {
            steps: 2 * sizes.steps,
            samples: 512,
            width: 64,
            iterations: 400,
            paths,
            probes,
            reach: 0.0,
            ..sizes
        }
    }

    fn evenness(&self, _: &Context) -> f64 {
        1.0
    }

    fn order(&self, _: &Context) -> f64 {
        1.0
    }

    fn blocks(&self, sizes: &Sizes, dimension: usize) -> usize {
        let batch = sizes.samples.div_ceil(LANES);
        batch * sizes.iterations.min(POOL / batch / dimension).max(1)
    }

    fn terminal(&self, _: Pass, training: &Training, _: Option<&Node>) -> Result<Option<Fitted<Net>>> {
        let law = Law::of_coordinates(training);
        Ok(law.map(|law| Fitted { network: Net::Terminal, law, size: 0.0, loss: 0.0, work: 0.0 }))
    }

    /// L_i = E |û_{i+1}(X′) − (û − hψ(t, x, û, ẑ) + Σ ẑ_k Δβ_k)|².
    fn node(&self, pass: Pass, training: &Training, later: &mut Networks) -> Result<Option<Fitted<Net>>> {
        let (context, i) = (pass.context, training.node as f64);
        let next = pass.approximation(later).at(i + 1.0, 1)?;
        let true_law = pass.coverage.plain();
        let transition = Transition::new(context, later.grid.span(i, i + 1.0), &true_law)?;
        let miss = |x: &Expr, normals: &Expr, Outputs { u, z }| {
            let (h, [t, _]) = (transition.h, transition.times(normals));
            let martingale = h.sqrt() * z.dot(&normals.select(0..z.width()));
            let unknowns = Unknowns { y: u, z, nonlocal: next.unknowns(x).nonlocal };
            let target = next.at(&transition.steered(x, normals, &context.idle(), &0.0.into())).u;
            target - &unknowns.y + h * context.driver.at(&t, x, &unknowns) - martingale
        };
        let guess = Function::new([context.dimension()], |[x]| {
            let unknowns = next.unknowns(x);
            [unknowns.y.clone(), context.driver.at(&next.t.into(), x, &unknowns)]
        });
        let start = if let Net::Paper(net) = &next.node.net { Some(net) } else { None };
        let fitted =
            PaperNet::fit_to(&Loss { normals: transition.normals(), miss: &miss, guess }, training, start)?;
        Ok(fitted.map(|fitted| fitted.into_net(Net::Paper)))
    }
}
