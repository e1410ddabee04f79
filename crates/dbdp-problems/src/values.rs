//! Numbers, states, matrices and covariances, in each of the ways that a file can give them.

use dbdp::hilbert::nalgebra::DMatrix;
use dbdp::hilbert::{Basis, Covariance};
use dbdp::hilbert_expr::{Expr, Scope, Term, Variable, names_in};

use crate::document::{Item, Value};
use crate::formulas::Formulas;
use crate::{Mistake, Result, Table, measured};

/// Reads values that are fixed once the basis is.
pub(crate) struct Values<'a> {
    pub formulas: &'a Formulas,
    pub basis: Basis,
    pub horizon: Option<f64>,
}

/// Places the error of a result on the value that caused it.
pub(crate) trait Blame<T> {
    fn blame(self, item: &Item) -> Result<T>;
}

impl<T, E: Into<Mistake>> Blame<T> for std::result::Result<T, E> {
    fn blame(self, item: &Item) -> Result<T> {
        self.map_err(|error| item.place.error_in(Some(&item.key), error.into()))
    }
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
        match &item.value {
            Value::List(items) => self.padded(self.numbers(items)?, item).map(|values| Term::list(&values)),
            _ => self.formulas.term(item),
        }
    }

    fn numbers(&self, items: &[Item]) -> Result<Vec<f64>> {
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
            Some(("values", file)) => measured::project(&self.basis, &table(file, None)?).blame(file),
            Some((_, file)) => match table(file, None)? {
                row if row.rows() == 1 => self.padded(row.values, file),
                rows => Err(Mistake::SeveralRows { rows: rows.rows() }).blame(file),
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
                Some(file) => table(file, Some(n))?.values,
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
        let term = self.formulas.term(item)?;
        if matches!(&item.value, Value::Text(text) if names_in(text).contains(&"r"))
            && !term.uses(&[Variable::R])
        {
            return Err(Mistake::KernelPointDefined).blame(item);
        }
        self.scope().covariance(&term).blame(item)
    }
}

/// The table in the file that `item` names, beside the file that names it.
fn table(item: &Item, columns: Option<usize>) -> Result<Table> {
    let Value::Text(name) = &item.value else {
        return Err(Mistake::WrongType { expected: "the name of a file, in quotes" }).blame(item);
    };
    Table::read(&item.place.source.folder.join(name), columns).blame(item)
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
