//! Derivatives of fields in s, by the chain rule.

use hilbert::{MAX_AXES, Orders};
use rustc_hash::FxHashMap;

use super::{Form, Kind, Term, Variable};
use crate::{Binary, Error, KindError, Unary};

/// The derivative of each field that has one other than 0.
type Slopes = FxHashMap<usize, Term>;

impl Term {
    /// The derivative of a field along the first axis.
    pub fn derivative(&self) -> Self {
        self.derivative_along(1)
    }

    /// The derivative of a field along an axis, counted from 1.
    ///
    /// That of a field with a step, or with measured values, has no values at points. It can only be
    /// projected, which is done by parts and so counts the jumps.
    pub fn derivative_along(&self, axis: usize) -> Self {
        match self.kind() {
            Err(_) => return self.clone(),
            Ok(Kind::Sequence) => return Self::invalid(KindError::SequenceForField),
            _ if !(1..=MAX_AXES).contains(&axis) => return Self::invalid(Error::Axis(axis as f64)),
            _ => {}
        }
        let (axis, mut slopes) = (axis - 1, Slopes::default());
        let is_field = |part: &&Self| part.0.kind == Kind::Field;
        for part in
            self.parts_under(|part| part.orders().is_none() && is_field(&part)).into_iter().filter(is_field)
        {
            let is_varying = || slopes.contains_key(&part.0.args[0].id());
            match part.0.form {
                Form::Measured(_) | Form::Slope(_) => return Self::new(Form::Slope(axis), &[self]),
                Form::Unary(Unary::Step) if is_varying() => return Self::new(Form::Slope(axis), &[self]),
                _ => slopes.extend(part.slope(axis, &slopes).map(|slope| (part.id(), slope))),
            }
        }
        match slopes.remove(&self.id()).unwrap_or_else(|| 0.0.into()) {
            // The derivative of a field is a field, also where it is the same everywhere.
            slope if slope.0.kind == Kind::Scalar && is_field(&self) => slope + 0.0 * Self::s(),
            slope => slope,
        }
    }

    /// Whether it takes a derivative in s of something other than a fixed formula.
    pub fn differentiates(&self) -> bool {
        let is_derived = |part: &Self| part.orders().is_some_and(|orders| orders != Orders::default());
        self.parts().iter().any(|part| is_derived(part) || matches!(part.0.form, Form::Slope(_)))
    }

    /// The orders of its derivative, if it is a sum of basis functions.
    pub(crate) fn orders(&self) -> Option<Orders> {
        match self.0.form {
            Form::Variable(Variable::X | Variable::V | Variable::W) => Some([0, 0, 0]),
            Form::Variable(Variable::Dx) => Some([1, 0, 0]),
            Form::Series(orders) => Some(orders),
            _ => None,
        }
    }

    /// The derivative of one operation, from those of its arguments.
    fn slope(&self, axis: usize, slopes: &Slopes) -> Option<Self> {
        if let Some(mut orders) = self.orders() {
            orders[axis] += 1;
            let coefficients = match self.0.form {
                Form::Variable(Variable::X) if axis == 0 => return Some(Variable::Dx.into()),
                Form::Variable(Variable::Dx) => Self::from(Variable::X).coefficients(),
                Form::Variable(_) => self.coefficients(),
                _ => self.0.args[0].clone(),
            };
            return Some(Self::new(Form::Series(orders), &[&coefficients]));
        }
        let through =
            |index: usize, factor: &dyn Fn() -> Self| Some(factor() * slopes.get(&self.0.args[index].id())?);
        let plain = |index: usize| slopes.get(&self.0.args[index].id()).cloned();
        let shares = match (&self.0.form, &self.0.args[..]) {
            (Form::Variable(variable), _) => return (*variable == Variable::POINT[axis]).then(|| 1.0.into()),
            (Form::Unary(f), [a]) => return through(0, &|| a.slope_of(*f, self)),
            (Form::Binary(f), [a, b]) => match f {
                Binary::Add => [plain(0), plain(1)],
                Binary::Sub => [plain(0), plain(1).map(|slope| -slope)],
                Binary::Mul => [through(0, &|| b.clone()), through(1, &|| a.clone())],
                Binary::Div => [plain(0).map(|slope| slope / b), through(1, &|| -self / b)],
                Binary::Pow if b.as_number() == Some(0.0) => return None,
                Binary::Pow => [through(0, &|| b * a.pow(b - 1.0)), through(1, &|| self * a.log())],
                Binary::Max => [through(0, &|| 1.0 - (b - a).step()), through(1, &|| (b - a).step())],
                Binary::Min => [through(0, &|| (b - a).step()), through(1, &|| 1.0 - (b - a).step())],
            },
            _ => return None,
        };
        shares.into_iter().flatten().reduce(|a, b| a + b)
    }
}
