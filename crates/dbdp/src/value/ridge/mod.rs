//! The default network: a [`Ridge`] on the features, fitted to values and gradients together.

mod fit;
mod units;
mod variate;

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;

use super::features::Frame;
use super::labelled::Table;
use super::network::{Fitted, Network, Outputs, Passage, Training};
use crate::error::Result;
use crate::problem::Context;

impl Network for Ridge {
    type Target<'a> = Table<'a>;

    fn fit_to(table: &Table, training: &Training, start: Option<&Self>) -> Result<Option<Fitted<Self>>> {
        Ok(fit::regress(table, training, start))
    }

    fn outputs(&self, context: &Context, t: f64, frame: &Frame, x: &Expr) -> Result<Outputs> {
        Ok(Outputs::of(context, t, x, self.graph(&frame.read(&self.inputs, x))))
    }

    fn suits(&self, context: &Context, frame: &Frame) -> bool {
        let reductions = frame.reductions.len();
        self.is_valid(reductions + context.dimension())
            && self.width() > 0
            && self.inputs.iter().take_while(|&&input| input < reductions).count() == reductions
    }

    fn control_variate(&self, passage: &Passage) -> Result<Expr> {
        variate::control_variate(self, passage)
    }
}
