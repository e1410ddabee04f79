//! The kinds of network that a node may hold. A new kind is added here, and in a module of its own.

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use super::deeponet::PaperNet;
use super::features::Frame;
use super::network::{Fitted, Labels, Network, Outputs, Passage, Training};
use crate::error::Result;
use crate::problem::Context;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Net {
    /// û, whose gradient gives ẑ.
    Ridge(Ridge),
    /// û and ẑ, as outputs of one DeepONet.
    Paper(PaperNet),
    /// φ itself.
    Terminal,
}

impl<N> Fitted<N> {
    pub fn into_net(self, kind: fn(N) -> Net) -> Fitted<Net> {
        let Self { network, law, size, loss, work } = self;
        Fitted { network: kind(network), law, size, loss, work }
    }
}

impl Net {
    fn as_ridge(&self) -> Option<&Ridge> {
        if let Self::Ridge(ridge) = self { Some(ridge) } else { None }
    }

    /// The network that regression fits to these labels.
    pub fn regress(
        labels: &Labels,
        training: &Training,
        start: Option<&Self>,
    ) -> Result<Option<Fitted<Self>>> {
        let fitted = Ridge::fit_to(labels, training, start.and_then(Self::as_ridge))?;
        Ok(fitted.map(|fitted| fitted.into_net(Self::Ridge)))
    }

    pub fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs> {
        match self {
            Self::Ridge(ridge) => ridge.outputs(context, t, frame, x),
            Self::Paper(net) => net.outputs(context, t, frame, x),
            Self::Terminal => Ok(Outputs::of(context, t, x, context.terminal(x))),
        }
    }

    pub fn suits(&self, context: &Context, reductions: usize) -> bool {
        match self {
            Self::Ridge(ridge) => ridge.suits(context, reductions),
            Self::Paper(net) => net.suits(context, reductions),
            Self::Terminal => true,
        }
    }

    /// A weighted sum, if it is one network again.
    pub fn merged(terms: &[(f64, &Self)]) -> Option<Self> {
        let ridges: Option<Vec<_>> =
            terms.iter().map(|(weight, net)| Some((*weight, net.as_ridge()?))).collect();
        Ridge::merged(&ridges?).map(Self::Ridge)
    }

    pub fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        match self {
            Self::Ridge(ridge) => ridge.control_variate(passage),
            Self::Paper(net) => net.control_variate(passage),
            Self::Terminal => Ok(0.0.into()),
        }
    }
}
