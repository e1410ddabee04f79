//! The true errors of a solution, where u is known.

use dbdp::hilbert_expr::{self, Expr, Function};
use dbdp::{Kolmogorov, Term};

/// (t, x) ↦ the known u.
pub(crate) fn graph(equation: &Kolmogorov, exact: &Term) -> hilbert_expr::Result<Function<2>> {
    let [t, x] = [1, equation.spde.dimension()].map(Expr::input);
    let u = equation.spde.scope(equation.horizon, &t, &x).scalar(exact)?;
    Ok(Function { inputs: [t, x], outputs: [u] })
}
