//! The kinds of network that a node may hold. A new kind is added here, and in a module of its own.

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use super::deeponet::PaperNet;
use super::features::Frame;
use super::field::Fields;
use super::labelled::Table;
use super::network::{Fitted, Network, Outputs, Passage, Training};
use crate::error::Result;
use crate::problem::Context;
use crate::settings::Architecture;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Net {
    /// û, whose gradient gives ẑ.
    Ridge(Ridge),
    /// The same, with weights that are shared along the field.
    Field(Fields),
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

    fn as_fields(&self) -> Option<&Fields> {
        if let Self::Field(fields) = self { Some(fields) } else { None }
    }

    /// The network of the round's kind that is fitted to this table. The work is that of the fit alone.
    pub fn regress(table: &Table, training: &Training, start: Option<&Self>) -> Result<Option<Fitted<Self>>> {
        Ok(match training.sizes.network {
            Architecture::Ridge => Ridge::fit_to(table, training, start.and_then(Self::as_ridge))?
                .map(|fitted| fitted.into_net(Self::Ridge)),
            Architecture::Field => Fields::fit_to(table, training, start.and_then(Self::as_fields))?
                .map(|fitted| fitted.into_net(Self::Field)),
        })
    }

    pub fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs> {
        match self {
            Self::Ridge(ridge) => ridge.outputs(context, t, frame, x),
            Self::Field(fields) => fields.outputs(context, t, frame, x),
            Self::Paper(net) => net.outputs(context, t, frame, x),
            Self::Terminal => Ok(Outputs::of(context, t, x, context.terminal(x))),
        }
    }

    pub fn suits(&self, context: &Context, frame: &Frame) -> bool {
        match self {
            Self::Ridge(ridge) => ridge.suits(context, frame),
            Self::Field(fields) => fields.suits(context, frame),
            Self::Paper(net) => net.suits(context, frame),
            Self::Terminal => true,
        }
    }

    /// A weighted sum, if it is one network again.
    pub fn merged(terms: &[(f64, &Self)]) -> Option<Self> {
        fn all<N: Network>(terms: &[(f64, &Net)], kind: fn(&Net) -> Option<&N>) -> Option<N> {
            N::merged(
                &terms.iter().map(|(weight, net)| Some((*weight, kind(net)?))).collect::<Option<Vec<_>>>()?,
            )
        }
        all(terms, Self::as_ridge).map(Self::Ridge).or_else(|| all(terms, Self::as_fields).map(Self::Field))
    }

    pub fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        match self {
            Self::Ridge(ridge) => ridge.control_variate(passage),
            Self::Field(fields) => fields.control_variate(passage),
            Self::Paper(net) => net.control_variate(passage),
            Self::Terminal => Ok(0.0.into()),
        }
    }
}
