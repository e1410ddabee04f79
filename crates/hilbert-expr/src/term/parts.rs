//! The parts of a term that one variable alone decides.

use super::{Form, Kind, Term, Variable};
use crate::{Binary, Unary};

impl Term {
    /// Its largest scalars and sequences that depend on `variable`, and on no other but `k`.
    pub fn parts_in(&self, variable: Variable) -> Vec<Self> {
        let is_own = |part: &Self| {
            part.0.kind != Kind::Field && part.uses(&[variable]) && part.uses_only(&[variable, Variable::K])
        };
        if is_own(self) {
            return vec![self.clone()];
        }
        let others = self.parts().into_iter().filter(|part| !is_own(part));
        others.flat_map(|part| &part.0.args).filter(|arg| is_own(arg)).cloned().collect()
    }

    /// Its fields whose coefficients are computed from the state, as `field(xk / k)` and its derivatives are.
    pub fn filtered_parts(&self) -> Vec<Self> {
        let is_filtered = |part: &&Self| {
            matches!(part.0.form, Form::Series(_))
                && part.uses(Variable::STATE)
                && part.0.args[0]
                    .parts()
                    .iter()
                    .any(|own| matches!(own.0.form, Form::Binary(_) | Form::Apply(_) | Form::Kernel))
        };
        self.parts().into_iter().filter(is_filtered).cloned().collect()
    }

    /// Whether its last operation is a root or a fractional power of something that reads the state.
    pub(crate) fn is_root(&self) -> bool {
        let is_fractional =
            |power: &Self| power.as_number().is_some_and(|power| power > 0.0 && power.fract() != 0.0);
        match (&self.0.form, &self.0.args[..]) {
            (Form::Unary(Unary::Sqrt), [base]) => base.uses(Variable::STATE),
            (Form::Binary(Binary::Pow), [base, power]) => base.uses(Variable::STATE) && is_fractional(power),
            _ => false,
        }
    }

    /// Whether it takes a root of sums and products of the state, which only the equation itself keeps positive.
    pub fn has_bare_root(&self) -> bool {
        let guards = |part: &&Self| {
            part.uses(Variable::STATE)
                && matches!(part.0.form, Form::Unary(_) | Form::Binary(Binary::Pow | Binary::Max))
        };
        self.parts().iter().any(|part| part.is_root() && !part.0.args[0].parts().iter().any(guards))
    }

    /// The same field, in whose formula the coordinate along this axis is fixed at a `value`.
    pub fn with_coordinate(&self, axis: usize, value: f64) -> Self {
        match &self.0.form {
            Form::Variable(variable) if Variable::POINT.get(axis) == Some(variable) => value.into(),
            Form::Unary(_) | Form::Binary(_) if self.0.kind == Kind::Field => {
                let args = Vec::from_iter(self.0.args.iter().map(|arg| arg.with_coordinate(axis, value)));
                Self::new(self.0.form.clone(), &Vec::from_iter(&args))
            }
            _ => self.clone(),
        }
    }

    /// Its largest fields and sequences that depend on nothing but their place and time.
    pub fn given_parts(&self) -> Vec<Self> {
        let is_given = |part: &Self| part.0.kind != Kind::Scalar && part.is_given();
        let others = self.parts().into_iter().filter(|part| !is_given(part));
        others.flat_map(|part| &part.0.args).chain([self]).filter(|arg| is_given(arg)).cloned().collect()
    }
}
