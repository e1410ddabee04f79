//! The kinds of network that a node may hold. A new kind is added here, and in a module of its own.

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use super::backbone::Backbone;
use super::deeponet::PaperNet;
use super::features::Frame;
use super::field::Fields;
use super::network::{Fitted, Network, Outputs, Passage};
use crate::error::Result;
use crate::problem::Context;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Net {
    /// û, whose gradient gives ẑ.
    Ridge(Ridge),
    /// The same, with weights that are shared along the field.
    Field(Fields),
    /// What linear regression finds in closed form.
    Backbone(Backbone),
    /// A sum of those three kinds.
    Sum(Vec<Net>),
    /// States along a course, each with the û that holds where it is the nearest.
    Course(Vec<(Vec<f64>, Backbone)>),
    /// û and ẑ, as outputs of one DeepONet.
    Paper(PaperNet),
    /// φ itself.
    Terminal,
}

/// Among pairs of a distance and a value, the value whose distance is least.
pub(crate) fn nearest(pairs: impl Iterator<Item = [Expr; 2]>) -> Expr {
    let nearer = |[least, best]: [Expr; 2], [distance, value]: [Expr; 2]| {
        let is_nearer = (&least - &distance).step();
        [least.min(distance), &is_nearer * value + (1.0 - &is_nearer) * best]
    };
    pairs.reduce(nearer).map_or(0.0.into(), |[_, value]| value)
}

impl<N> Fitted<N> {
    pub fn into_net(self, kind: fn(N) -> Net) -> Fitted<Net> {
        let Self { network, law, size, loss, work } = self;
        Fitted { network: kind(network), law, size, loss, work }
    }
}

impl Net {
    /// The networks that it is the sum of.
    pub(super) fn parts(&self) -> &[Self] {
        if let Self::Sum(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub(super) fn sum(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::Sum(parts) }
    }

    pub(super) fn ridge(&self) -> Option<&Ridge> {
        self.parts().iter().find_map(|part| if let Self::Ridge(ridge) = part { Some(ridge) } else { None })
    }

    pub(super) fn fields(&self) -> Option<&Fields> {
        self.parts().iter().find_map(|part| if let Self::Field(fields) = part { Some(fields) } else { None })
    }

    pub(super) fn backbone(&self) -> Option<&Backbone> {
        self.parts().iter().find_map(|part| if let Self::Backbone(own) = part { Some(own) } else { None })
    }

    /// Adds a number to it.
    pub(super) fn shift(&mut self, by: f64) {
        match self {
            Self::Ridge(Ridge { constant, .. }) | Self::Backbone(Backbone { constant, .. }) => {
                *constant += by
            }
            Self::Field(Fields(nets)) => nets.iter_mut().take(1).for_each(|net| net.head.constant += by),
            Self::Sum(parts) => parts.iter_mut().take(1).for_each(|part| part.shift(by)),
            Self::Course(stops) => stops.iter_mut().for_each(|(_, own)| own.constant += by),
            Self::Paper(_) | Self::Terminal => {}
        }
    }

    pub fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs> {
        match self {
            Self::Ridge(ridge) => ridge.outputs(context, t, frame, x),
            Self::Field(fields) => fields.outputs(context, t, frame, x),
            Self::Backbone(backbone) => Ok(Outputs::of(context, t, x, backbone.graph(frame, x))),
            Self::Sum(parts) => {
                let add = |sum, part: &Self| part.outputs(context, t, frame, x).map(|own| own.u + sum);
                Ok(Outputs::of(context, t, x, parts.iter().try_fold(Expr::from(0.0), add)?))
            }
            Self::Course(stops) => {
                let stops = stops
                    .iter()
                    .map(|(state, own)| [(x - Expr::constant(state)).square().sum(), own.graph(frame, x)]);
                Ok(Outputs::of(context, t, x, nearest(stops)))
            }
            Self::Paper(net) => net.outputs(context, t, frame, x),
            Self::Terminal => Ok(Outputs::of(context, t, x, context.terminal(x))),
        }
    }

    pub fn suits(&self, context: &Context, frame: &Frame) -> bool {
        match self {
            Self::Ridge(ridge) => ridge.suits(context, frame),
            Self::Field(fields) => fields.suits(context, frame),
            Self::Backbone(backbone) => backbone.suits(context.dimension()),
            Self::Sum(parts) => parts.iter().all(|part| part.suits(context, frame)),
            Self::Course(stops) => {
                stops.iter().all(|(state, own)| state.len() == context.dimension() && own.suits(state.len()))
            }
            Self::Paper(net) => net.suits(context, frame),
            Self::Terminal => true,
        }
    }

    /// A weighted sum, if it has one network of each kind again.
    pub fn merged(terms: &[(f64, &Self)]) -> Option<Self> {
        fn all<N>(
            terms: &[(f64, &Net)],
            kind: fn(&Net) -> Option<&N>,
            sum: fn(&[(f64, &N)]) -> N,
        ) -> Option<N> {
            let own: Vec<_> = terms.iter().filter_map(|(weight, net)| Some((*weight, kind(net)?))).collect();
            (!own.is_empty()).then(|| sum(&own))
        }
        if terms.iter().any(|(_, net)| matches!(net, Self::Course(_) | Self::Paper(_) | Self::Terminal)) {
            return None;
        }
        let parts = [
            all(terms, Self::ridge, Ridge::sum).map(Self::Ridge),
            all(terms, Self::fields, Fields::sum).map(Self::Field),
            all(terms, Self::backbone, Backbone::sum).map(Self::Backbone),
        ];
        Some(Self::sum(parts.into_iter().flatten().collect()))
    }

    pub fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        match self {
            Self::Ridge(ridge) => ridge.control_variate(passage),
            Self::Field(fields) => fields.control_variate(passage),
            Self::Backbone(backbone) => backbone.control_variate(passage),
            Self::Sum(parts) => {
                // Waves follow ψ too. Beside a field network, its curvature would cost a run of that for each mode.
                let is_silent = self.backbone().is_some_and(Backbone::has_waves) || self.fields().is_some();
                let silent = |_: &Expr, _: &Expr| 0.0.into();
                let passage =
                    &Passage { source: if is_silent { &silent } else { passage.source }, ..*passage };
                parts.iter().try_fold(0.0.into(), |sum: Expr, part| Ok(sum + part.control_variate(passage)?))
            }
            Self::Paper(net) => net.control_variate(passage),
            Self::Course(_) | Self::Terminal => Ok(0.0.into()),
        }
    }
}
