//! The Ginzburg-Landau energy of a state, and its gradient, from a formula.

use hilbert_expr::hilbert::Basis;
use hilbert_expr::{Expr, Function, Scope, Variable, parse};

fn main() -> hilbert_expr::Result<()> {
    let (basis, x) = (Basis::cosine(8)?, Expr::input(8));
    let formula = parse("integral(0.01 * dx^2 / 2 + (1 - x^2)^2 / 4)", &Default::default())?;
    let energy = Scope::new(&basis).with(Variable::Xk, &x).scalar(&formula)?;
    let program = Function { outputs: [energy.gradient(&x), energy], inputs: [x] }.compile();
    let [gradient, energy] = program.at([&basis.project(|s| (10.0 * (s - 0.5)).tanh())]);
    println!("energy {:.4}, gradient {gradient:.4?}", energy[0]);
    Ok(())
}
