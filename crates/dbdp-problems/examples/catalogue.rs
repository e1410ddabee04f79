//! The size and the known value of each problem of the catalogue.

use dbdp_problems::{CATALOGUE, Problem};

fn main() -> dbdp_problems::Result<()> {
    for entry in CATALOGUE {
        let coefficients = Problem::named(entry.name)?.equation.spde.dimension();
        if let Some(answer) = entry.answer() {
            println!(
                "{:15}{coefficients:4} coefficients, u = {} ({})",
                entry.name, answer.value, answer.source
            );
        }
    }
    Ok(())
}
