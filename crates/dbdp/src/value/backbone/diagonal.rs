//! A parabola in each coordinate, by regression of that part of the gradient on it.

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use crate::problem::or_one;
use crate::value::labelled::Table;
use crate::value::network::Training;

/// A ridge network that has no units, and reads every coordinate or none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Diagonal(Ridge);

impl Diagonal {
    pub fn is_empty(&self) -> bool {
        self.0.inputs.is_empty()
    }

    pub fn suits(&self, dimension: usize) -> bool {
        self.is_empty() || self.0.is_valid(dimension) && self.0.inputs.len() == dimension
    }

    pub fn graph(&self, coordinates: &Expr) -> Expr {
        if self.is_empty() {
            0.0.into()
        } else {
            self.0.parabolas(&(coordinates - Expr::constant(&self.0.centre)))
        }
    }

    pub fn sum(terms: &[(f64, &Self)]) -> Self {
        Self(Ridge::sum(&Vec::from_iter(terms.iter().map(|(weight, own)| (*weight, &own.0)))))
    }

    /// The same function, about the centre of a table.
    pub fn moved_to(&self, table: &Table) -> Self {
        let centre = table.scaling.law().centre;
        Self(self.0.rebased(&Vec::from_iter(0..centre.len()), &centre))
    }

    /// Takes up what it can of what `others` and it miss, but in the coordinates that are `taken`. It must have
    /// been [moved](Self::moved_to) there. It returns the work.
    pub fn refit(
        &mut self,
        table: &Table,
        training: &Training,
        taken: &[usize],
        others: impl FnOnce(&Expr) -> Expr,
    ) -> f64 {
        let (lengths, size) = (table.lengths(), table.scaling.size);
        let model = |x: &Expr| others(x) + self.graph(&x.apply(&training.frame.to));
        let ([value, states, misses, products], work) =
            table.moments(training, model, |[coordinates, value, gradient]| {
                let scaled = (coordinates - Expr::constant(&self.0.centre)) / Expr::constant(&lengths);
                [value.clone(), scaled.clone(), gradient.clone(), scaled * gradient]
            });
        self.0.constant += size * value.mean[0];
        for k in (0..lengths.len()).filter(|k| taken.binary_search(k).is_err()) {
            let (variance, covariance) =
                (states.variance[k], products.mean[k] - states.mean[k] * misses.mean[k]);
            // A slope counts by the share of the miss that it explains, since the rest comes from other coordinates.
            let explained = (covariance.powi(2) / or_one(variance * misses.variance[k])).min(1.0);
            let square = size * explained * covariance / or_one(variance) / 2.0;
            self.0.constant -= square * variance;
            self.0.linear[k] += size * misses.mean[k] / lengths[k];
            self.0.square[k] += square / lengths[k].powi(2);
        }
        work
    }
}
