//! Which fields a fixed rule integrates exactly.

use rustc_hash::FxHashMap;

use super::{Form, Kind, Term, Variable};
use crate::Binary;

/// Rules are exact up to this many factors from the basis. The highest frequencies of higher powers
/// carry little weight, so those are refined like any other function of the state.
pub(crate) const MAX_DEGREE: usize = 32;

impl Term {
    /// Whether [`Scope::finer`](crate::Scope::finer) can change it: whether it integrates or projects
    /// a field that is not a polynomial in the state with fixed functions of `s` as its coefficients.
    /// A term that is itself a field counts as projected.
    pub fn needs_quadrature(&self) -> bool {
        fn integrands(part: &Term) -> &[Term] {
            match part.0.form {
                Form::Integral | Form::Coefficients | Form::Apply(_) | Form::Map(_) | Form::Stack(_) => {
                    &part.0.args
                }
                Form::Kernel => &part.0.args[1..],
                _ => &[],
            }
        }
        let parts = self.parts();
        let is_searched =
            |part: &&Self| matches!(part.0.form, Form::Largest) && part.0.args[0].0.kind == Kind::Field;
        let mut fields = parts.iter().flat_map(|part| integrands(part)).chain([self]);
        // A projection adds a factor, and so does the noise that a diffusion multiplies.
        fields.any(|field| field.degree().is_none_or(|degree| degree + 2 > MAX_DEGREE))
            || parts.iter().any(is_searched)
    }

    /// Whether it is a formula in nothing but `s`.
    pub(crate) fn is_fixed(&self) -> bool {
        self.uses_only(&[Variable::S, Variable::K]) && !self.0.is_sampled
    }

    /// Whether it is a field that depends on nothing but `s`.
    pub(crate) fn is_fixed_field(&self) -> bool {
        self.0.kind == Kind::Field && self.is_fixed()
    }

    /// Whether it depends on nothing but `s` and `t`.
    pub(crate) fn is_given(&self) -> bool {
        self.uses_only(&[Variable::S, Variable::K, Variable::Time])
    }

    /// Whether its last operation takes polynomials in the state to a polynomial.
    pub(crate) fn is_polynomial_operation(&self) -> bool {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Binary(Binary::Add | Binary::Sub | Binary::Mul), _) => true,
            (Form::Binary(Binary::Div), [_, divisor]) => divisor.0.kind == Kind::Scalar || divisor.is_fixed(),
            (Form::Binary(Binary::Pow), [_, power]) => {
                power.as_count().is_some_and(|power| power <= MAX_DEGREE)
            }
            _ => false,
        }
    }

    /// Its degree in the fields of the state and the noise, if it is a polynomial in them whose
    /// coefficients are scalars times fixed functions.
    pub(crate) fn degree(&self) -> Option<usize> {
        self.degree_given(&mut FxHashMap::default())
    }

    fn degree_given(&self, known: &mut FxHashMap<usize, usize>) -> Option<usize> {
        if let Some(&degree) = known.get(&self.id()) {
            return Some(degree);
        }
        let args = &self.0.args;
        let mut arg = |index: usize| args[index].degree_given(known);
        let degree = match self.0.form {
            _ if self.0.kind != Kind::Field || self.is_fixed() => 0,
            Form::Variable(Variable::X | Variable::Dx | Variable::V | Variable::W) | Form::Series(_) => 1,
            Form::Slope(_) => arg(0)?,
            _ if !self.is_polynomial_operation() => return None,
            Form::Binary(Binary::Mul) => arg(0)? + arg(1)?,
            Form::Binary(Binary::Pow) => arg(0)? * args[1].as_count()?,
            _ => arg(0)?.max(arg(1)?),
        };
        known.insert(self.id(), degree);
        (degree <= MAX_DEGREE).then_some(degree)
    }

    /// Its value, if it is made of numbers alone and is one of 0, 1, 2, ….
    fn as_count(&self) -> Option<usize> {
        self.as_number().filter(|value| *value >= 0.0 && value.fract() == 0.0).map(|value| value as usize)
    }

    /// Its value, if it is made of numbers alone.
    pub fn as_number(&self) -> Option<f64> {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Number(value), _) => Some(*value),
            (Form::Unary(f), [a]) => Some(f.of(a.as_number()?)),
            (Form::Binary(f), [a, b]) => Some(f.of(a.as_number()?, b.as_number()?)),
            _ => None,
        }
    }
}
