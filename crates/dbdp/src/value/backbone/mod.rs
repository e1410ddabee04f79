//! The part of û that linear regression finds in closed form. A network learns the rest.

mod diagonal;
mod quadratic;
mod waves;

use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use self::diagonal::Diagonal;
use self::quadratic::Quadratic;
use self::waves::Waves;
use super::features::Frame;
use super::labelled::Table;
use super::network::{Passage, Training};
use super::variate::{Moves, operator};
use crate::error::Result;
use crate::problem::Local;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backbone {
    pub constant: f64,
    quadratic: Quadratic,
    waves: Waves,
    /// Only where u is quadratic.
    #[serde(default, skip_serializing_if = "Diagonal::is_empty")]
    diagonal: Diagonal,
}

impl Backbone {
    /// The backbone that a node starts from: that of the next node, or at T silent waves.
    pub fn at(table: &Table, training: &Training, start: Option<&Self>) -> Result<Self> {
        let mut backbone = start.cloned().unwrap_or_default();
        if training.t >= training.context.horizon() && !backbone.has_waves() {
            backbone.waves = Waves::of(&training.context.equation, &table.scaling.law());
        }
        backbone.waves = backbone.waves.moved_to(training)?;
        if training.context.is_quadratic() || !backbone.diagonal.is_empty() {
            backbone.diagonal = backbone.diagonal.moved_to(table);
        }
        Ok(if backbone.is_quadratic() { backbone.with_quadratic(table, training) } else { backbone })
    }

    pub fn of(local: &Local, frame: &Frame) -> Result<Self> {
        Ok(Self { constant: local.value, quadratic: Quadratic::of(local, frame)?, ..Self::default() })
    }

    /// The same function, with a quadratic form on the coordinates that matter in this table.
    pub fn with_quadratic(self, table: &Table, training: &Training) -> Self {
        let (quadratic, constant) = self.quadratic.moved_to(table, training);
        Self { constant: self.constant + constant, quadratic, ..self }
    }

    pub fn is_quadratic(&self) -> bool {
        !self.quadratic.inputs.is_empty()
    }

    /// Whether a quadratic form has room for every coordinate.
    pub fn can_couple_all(training: &Training) -> bool {
        Quadratic::room(training) >= training.context.dimension()
    }

    pub fn has_waves(&self) -> bool {
        !self.waves.waves.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_quadratic() && !self.has_waves() && self.diagonal.is_empty()
    }

    pub fn suits(&self, dimension: usize) -> bool {
        self.quadratic.suits(dimension) && self.waves.suits(dimension) && self.diagonal.suits(dimension)
    }

    pub fn graph(&self, frame: &Frame, x: &Expr) -> Expr {
        let coordinates = x.apply(&frame.to);
        self.quadratic.graph(&coordinates)
            + self.diagonal.graph(&coordinates)
            + self.waves.graph(x)
            + self.constant
    }

    pub fn sum(terms: &[(f64, &Self)]) -> Self {
        let (quadratic, constant) =
            Quadratic::sum(&Vec::from_iter(terms.iter().map(|(weight, own)| (*weight, &own.quadratic))));
        Self {
            constant: constant + terms.iter().map(|(weight, own)| weight * own.constant).sum::<f64>(),
            quadratic,
            diagonal: Diagonal::sum(&Vec::from_iter(
                terms.iter().map(|(weight, own)| (*weight, &own.diagonal)),
            )),
            waves: Waves::sum(&Vec::from_iter(terms.iter().map(|(weight, own)| (*weight, &own.waves)))),
        }
    }

    /// Takes up what it can of what it misses together with `others`. It returns the fall in the loss that the
    /// quadratic form gave, and the work.
    pub fn refit(
        &mut self,
        table: &Table,
        training: &Training,
        others: impl Fn(&Expr) -> Expr,
    ) -> Result<[f64; 2]> {
        let (Self { constant, quadratic, waves, diagonal }, mut work) = (self, 0.0);
        let coordinates = |x: &Expr| x.apply(&training.frame.to);
        if !diagonal.is_empty() {
            work += diagonal.refit(table, training, &quadratic.inputs, |x| {
                others(x) + quadratic.graph(&coordinates(x)) + waves.graph(x) + *constant
            });
        }
        let others = |x: &Expr| others(x) + diagonal.graph(&coordinates(x));
        if !waves.waves.is_empty() {
            work +=
                waves.refit(table, training, |x| others(x) + quadratic.graph(&coordinates(x)) + *constant)?;
        }
        if quadratic.inputs.is_empty() {
            return Ok([0.0, work]);
        }
        let [gain, miss, more] = quadratic.refit(table, training, |x| others(x) + waves.graph(x) + *constant);
        *constant += miss;
        Ok([gain, work + more])
    }

    /// The even part of its noise over a step, less the mean of that.
    pub fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        let mut variate = Expr::from(0.0);
        if self.is_quadratic() {
            let read = |x: &Expr| x.apply(&passage.to.to).select(self.quadratic.inputs.iter().copied());
            let (Moves { moved, matrix, strength }, form) =
                (Moves::of(passage, read)?, self.quadratic.matrix() / 2.0);
            let mean = hilbert::dense::product(&form, &matrix).dot(&matrix);
            variate = strength.square() * (moved.apply(&operator(&form)?).dot(&moved) - mean);
        }
        if self.has_waves() {
            let Moves { moved, matrix, strength } = Moves::of(passage, |x| self.waves.angles(x))?;
            let variances = Expr::constant(&Vec::from_iter(matrix.row_iter().map(|row| row.norm_squared())));
            let even = (&strength * moved).cos() - (-0.5 * strength.square() * variances).exp();
            let waves = self.waves.with_source(passage)?;
            // The label takes half of the control's move back, through a·z at the end.
            let halfway = Passage { control: &(passage.control / 2.0), ..*passage }.still();
            variate = variate + waves.each(&waves.angles(&halfway)).dot(&even) / passage.growth;
        }
        Ok(variate)
    }
}
