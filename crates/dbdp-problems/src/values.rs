//! Numbers, states, matrices and covariances, in each of the ways that a file can give them.

use dbdp::hilbert::nalgebra::DMatrix;
use dbdp::hilbert::{Basis, Covariance};
use dbdp::hilbert_expr::{Expr, Scope, Term, Variable};

use crate::document::{Blame, Item, Value};
use crate::formulas::Formulas;
use crate::table::Role;
use crate::{Mistake, Result, measured};

/// Reads values that are fixed once the basis is.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub formulas: &'a Formulas,
    pub basis: Basis,
    pub horizon: Option<f64>,
}

impl Values<'_> {
    fn scope(&self) -> Scope {
        self.horizon.iter().fold(Scope::new(&self.basis), |scope, &end| scope.with(Variable::Horizon, end))
    }

    pub fn number(&self, item: &Item) -> Result<f64> {
        finite(&[self.scope().number(&self.formulas.term(item)?).blame(item)?], item).map(|values| values[0])
    }

    pub fn count(&self, item: &Item) -> Result<u64> {
        let number = self.number(item)?;
        match item.value {
            // A seed may have more digits than a float holds.
            Value::Integer(value) => u64::try_from(value).ok(),
            _ => (number as u64 as f64 == number).then_some(number as u64),
        }
        .ok_or(Mistake::NotACount { value: number })
        .blame(item)
    }

    /// The term of a value. A list may leave out its last modes, which are then 0.
    pub fn term(&self, item: &Item) -> Result<Term> {
        let Value::List(items) = &item.value else { return self.formulas.term(item) };
        let is_fixed = |entry: &Item| {
            entry.literal().is_some()
                || self.formulas.term(entry).is_ok_and(|term| term.uses_only(&[Variable::S, Variable::K]))
        };
        if items.iter().all(is_fixed) {
            return self.padded(self.numbers(items)?, item).map(|values| Term::list(&values));
        }
        self.padded(vec![0.0; items.len()], item).and_then(|_| self.formulas.term(item))
    }

    pub fn numbers(&self, items: &[Item]) -> Result<Vec<f64>> {
        items.iter().map(|item| item.literal().map_or_else(|| self.number(item), Ok)).collect()
    }

    fn padded(&self, mut values: Vec<f64>, item: &Item) -> Result<Vec<f64>> {
        let (found, modes) = (values.len(), self.basis.modes());
        if found > modes {
            return Err(Mistake::LongList { found, modes }).blame(item);
        }
        values.resize(modes, 0.0);
        Ok(values)
    }

    pub fn sequence(&self, item: &Item) -> Result<Vec<f64>> {
        constant(&self.scope().sequence(&self.term(item)?).blame(item)?, item)
    }

    /// The coefficients of a state.
    pub fn state(&self, item: &Item) -> Result<Vec<f64>> {
        match item.form(&["values", "coefficients"])? {
            Some(("values", file)) => measured::project(&self.basis, file.array(Role::Measured)?).blame(file),
            Some((_, file)) => match file.array(Role::Coefficients(None))? {
                array if array.shape.len() <= 1 || array.shape == self.basis.shape() => {
                    self.padded(array.values, file)
                }
                array => Err(Mistake::SeveralRows { rows: array.shape[0] }).blame(file),
            },
            None => constant(&self.scope().state(&self.term(item)?).blame(item)?, item),
        }
    }

    /// The square matrix that a list of rows or `{ file = "..." }` gives, if this is either.
    pub fn matrix(&self, item: &Item) -> Result<Option<DMatrix<f64>>> {
        let n = self.basis.modes();
        let wrong_size = |item| Err(Mistake::MatrixShape { modes: n }).blame(item);
        let values = match &item.value {
            Value::Table(form) => match form.get("file") {
                Some(file) => file.table(Role::Matrix(Some(n)))?.values,
                None => return Ok(None),
            },
            Value::List(rows) if rows.iter().any(|row| matches!(row.value, Value::List(_))) => {
                let mut values = Vec::new();
                for row in rows {
                    match &row.value {
                        Value::List(entries) if entries.len() == n => values.extend(self.numbers(entries)?),
                        _ => return wrong_size(row),
                    }
                }
                values
            }
            _ => return Ok(None),
        };
        if values.len() == n * n {
            Ok(Some(DMatrix::from_row_slice(n, n, &values)))
        } else {
            wrong_size(item)
        }
    }

    pub fn covariance(&self, item: &Item) -> Result<Covariance> {
        if let Some(("kernel", formula)) = item.form(&["kernel", "file"])? {
            return self.kernel(formula);
        }
        match self.matrix(item)? {
            Some(matrix) => Covariance::from_matrix(&matrix),
            None => Covariance::from_eigenvalues(self.sequence(item)?),
        }
        .blame(item)
    }

    fn kernel(&self, item: &Item) -> Result<Covariance> {
        self.scope().covariance(&self.formulas.kernel(item)?).blame(item)
    }
}

fn constant(expr: &Expr, item: &Item) -> Result<Vec<f64>> {
    finite(expr.as_constant().ok_or(Mistake::Varies).blame(item)?, item)
}

fn finite(values: &[f64], item: &Item) -> Result<Vec<f64>> {
    match values.iter().find(|value| !value.is_finite()) {
        Some(&value) => Err(Mistake::NotFinite { value }).blame(item),
        None => Ok(values.to_vec()),
    }
}
