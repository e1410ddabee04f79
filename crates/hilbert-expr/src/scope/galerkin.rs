//! Integrals and projections of fields. Linear and quadratic terms never leave coefficient space.

use hilbert::Grid;

use super::{Scope, Sites};
use crate::term::Form;
use crate::{Binary, Expr, Kind, Result, Term, Variable};

fn is_scalar(term: &Term) -> bool {
    term.0.kind == Kind::Scalar
}

/// Whether a field is a combination of `x`, `v` and given functions, and if so the part that is not
/// made of `x` and `v`, and so may lie outside the span of the basis.
fn offset(term: &Term) -> Option<Term> {
    match (&term.0.form, &term.0.args[..]) {
        _ if term.is_given() || is_scalar(term) => Some(term.clone()),
        (Form::Variable(Variable::X | Variable::V | Variable::W), _) => Some(0.0.into()),
        (Form::Binary(f @ (Binary::Add | Binary::Sub)), [a, b]) => Some(offset(a)?.binary(*f, &offset(b)?)),
        (Form::Binary(f @ (Binary::Mul | Binary::Div)), [a, b]) if is_scalar(b) => {
            Some(offset(a)?.binary(*f, b))
        }
        (Form::Binary(Binary::Mul), [a, b]) if is_scalar(a) => Some(a * offset(b)?),
        _ => None,
    }
}

impl Scope {
    /// Applies a linear map across sums and scalar factors, and `rest` to each remaining part.
    fn by_linearity(&self, term: &Term, rest: &impl Fn(&Term) -> Result<Expr>) -> Result<Expr> {
        match (&term.0.form, &term.0.args[..]) {
            _ if is_scalar(term) || term.is_fixed() => rest(term),
            (Form::Binary(f @ (Binary::Add | Binary::Sub)), [a, b]) => {
                Ok(self.by_linearity(a, rest)?.binary(*f, &self.by_linearity(b, rest)?))
            }
            (Form::Binary(f @ (Binary::Mul | Binary::Div)), [a, b]) if is_scalar(b) => {
                Ok(self.by_linearity(a, rest)?.binary(*f, &self.scalar(b)?))
            }
            (Form::Binary(Binary::Mul), [a, b]) if is_scalar(a) => {
                Ok(self.scalar(a)? * self.by_linearity(b, rest)?)
            }
            _ => rest(term),
        }
    }

    /// The coefficients of the orthogonal projection of a field.
    pub(super) fn project(&self, term: &Term) -> Result<Expr> {
        self.by_linearity(term, &|part| {
            if is_scalar(part) {
                let factor = self.scalar(part)?;
                return Ok(if factor.is_zero() {
                    Expr::zeros(self.basis.modes())
                } else {
                    let grid = self.basis.gauss_grid(1, &[], 0);
                    factor * Expr::constant(&self.basis.analyse(&grid, &vec![1.0; grid.points().len()])?)
                });
            }
            self.coefficients_of(part).unwrap_or_else(|| {
                let grid = self.grid_for(part, true)?;
                let values = self.sample(part, Sites::Grid(&grid))?;
                Ok(match values.as_constant() {
                    Some(values) => Expr::constant(&self.basis.analyse(&grid, values)?),
                    None => {
                        weighted(&grid, &values).apply(&self.synthesis(Sites::Grid(&grid), false)?.adjoint())
                    }
                })
            })
        })
    }

    /// The integral of a field over the interval.
    pub(super) fn integrate(&self, term: &Term) -> Result<Expr> {
        self.by_linearity(term, &|part| match (&part.0.form, &part.0.args[..]) {
            _ if is_scalar(part) => Ok(self.basis.length() * self.scalar(part)?),
            _ if part.is_given() => self.by_quadrature(part),
            (Form::Binary(Binary::Mul), [a, b]) => self.inner(a, b),
            (Form::Binary(Binary::Pow), [a, b]) if self.number(b) == Ok(2.0) => self.inner(a, a),
            _ => self.inner(part, &1.0.into()),
        })
    }

    /// ∫ab: by Parseval's identity where it applies, plus what the projections leave out.
    fn inner(&self, a: &Term, b: &Term) -> Result<Expr> {
        let (Some(left), Some(right)) = (offset(a), offset(b)) else { return self.by_quadrature(&(a * b)) };
        let product = |first: &Term, second: &Term| -> Result<Expr> {
            let coefficients = self.project(first)?;
            Ok(coefficients.dot(&if a.id() == b.id() { coefficients.clone() } else { self.project(second)? }))
        };
        Ok(product(a, b)? + (self.by_quadrature(&(&left * &right))? - product(&left, &right)?))
    }

    fn by_quadrature(&self, term: &Term) -> Result<Expr> {
        let grid = self.grid_for(term, false)?;
        Ok(weighted(&grid, &self.sample(term, Sites::Grid(&grid))?).sum())
    }
}

fn weighted(grid: &Grid, values: &Expr) -> Expr {
    Expr::constant(grid.weights()) * values
}
