//! The parts of a term that one variable alone decides.

use super::{Form, Kind, Term, Variable};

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
