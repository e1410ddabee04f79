//! Integrals and projections of fields. Linear and quadratic terms never leave coefficient space.

use hilbert::{Grid, Mesh, Orders};

use super::Scope;
use crate::term::Form;
use crate::{Binary, Expr, Kind, Result, Term, Variable};

fn is_scalar(term: &Term) -> bool {
    term.0.kind == Kind::Scalar
}

impl Scope {
    /// Whether a field is a combination of series in this basis and given functions, and if so the part
    /// that is not such a series, and so may lie outside the span of the basis.
    fn offset(&self, term: &Term) -> Option<Term> {
        match (&term.0.form, &term.0.args[..]) {
            (Form::Variable(Variable::X | Variable::V | Variable::W), _) => Some(0.0.into()),
            (Form::Series([0, 0, 0]), _) if self.home(term) == self.basis => Some(0.0.into()),
            _ if term.is_given() || is_scalar(term) => Some(term.clone()),
            (Form::Binary(f @ (Binary::Add | Binary::Sub)), [a, b]) => {
                Some(self.offset(a)?.binary(*f, &self.offset(b)?))
            }
            (Form::Binary(f @ (Binary::Mul | Binary::Div)), [a, b]) if is_scalar(b) => {
                Some(self.offset(a)?.binary(*f, b))
            }
            (Form::Binary(Binary::Mul), [a, b]) if is_scalar(a) => Some(a * self.offset(b)?),
            _ => None,
        }
    }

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
                    let mesh = Mesh::new(self.basis.axes().iter().map(|axis| axis.gauss_grid(1, &[], 0)))?;
                    factor * Expr::constant(&self.basis.analyse_on(&mesh, &vec![1.0; mesh.size()])?)
                });
            }
            if let Some(series) = self.series(part)?.filter(|series| series.basis == self.basis) {
                if series.orders == Orders::default() {
                    return Ok(series.coefficients);
                }
                if let Some(derivative) = self.basis.sparse_derivative(series.orders) {
                    return Ok(series.coefficients.apply(&derivative));
                }
            }
            match part.0.form {
                Form::Slope(axis) => self.by_parts(&part.0.args[0], axis),
                _ => self.against_modes(
                    part,
                    &self.mesh_for(part, Some(Orders::default()))?,
                    Orders::default(),
                ),
            }
        })
    }

    /// The mesh's quadrature of a field against a derivative of each mode.
    fn against_modes(&self, term: &Term, mesh: &Mesh, orders: Orders) -> Result<Expr> {
        let values = self.sample(term, mesh)?;
        Ok(match values.as_constant() {
            Some(values) if orders == Orders::default() => {
                Expr::constant(&self.basis.analyse_on(mesh, values)?)
            }
            _ => weighted(mesh, &values).apply(&self.synthesis(&self.basis, mesh, orders)?.adjoint()),
        })
    }

    /// The coefficients of ∂f, as [f e] − ∫ f ∂e. That holds across the jumps of f too.
    fn by_parts(&self, term: &Term, axis: usize) -> Result<Expr> {
        let (length, orders) =
            (self.basis.axis(axis)?.length(), std::array::from_fn(|a| usize::from(a == axis)));
        let mesh = self.mesh_for(term, Some(orders))?;
        let mut faces = mesh.grids().to_vec();
        faces[axis] = Grid::from_pairs([(0.0, -1.0), (length, 1.0)]);
        Ok(self.against_modes(term, &Mesh::new(faces)?, Orders::default())?
            - self.against_modes(term, &mesh, orders)?)
    }

    /// The integral of a field over the domain.
    pub(super) fn integrate(&self, term: &Term) -> Result<Expr> {
        self.by_linearity(term, &|part| match (&part.0.form, &part.0.args[..]) {
            _ if is_scalar(part) => Ok(self.basis.volume() * self.scalar(part)?),
            _ if part.is_given() => self.by_quadrature(part),
            (Form::Binary(Binary::Mul), [a, b]) => self.inner(a, b),
            (Form::Binary(Binary::Pow), [a, b]) if self.number(b) == Ok(2.0) => self.inner(a, a),
            _ => self.inner(part, &1.0.into()),
        })
    }

    /// ∫ab: by Parseval's identity where it applies, plus what the projections leave out.
    fn inner(&self, a: &Term, b: &Term) -> Result<Expr> {
        let (Some(left), Some(right)) = (self.offset(a), self.offset(b)) else {
            return self.by_quadrature(&(a * b));
        };
        let product = |first: &Term, second: &Term| -> Result<Expr> {
            let coefficients = self.project(first)?;
            Ok(coefficients.dot(&if a.id() == b.id() { coefficients.clone() } else { self.project(second)? }))
        };
        Ok(product(a, b)? + (self.by_quadrature(&(&left * &right))? - product(&left, &right)?))
    }

    fn by_quadrature(&self, term: &Term) -> Result<Expr> {
        let mesh = self.mesh_for(term, None)?;
        Ok(weighted(&mesh, &self.sample(term, &mesh)?).sum())
    }
}

fn weighted(mesh: &Mesh, values: &Expr) -> Expr {
    Expr::constant(&mesh.weights()) * values
}
