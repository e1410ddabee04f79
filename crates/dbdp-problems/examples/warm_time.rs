//! The seconds that a solve takes once its device has started: `warm_time NAME [KEY=VALUE]...`

use std::time::Instant;

use dbdp_problems::{Problem, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let source = Source::find(arguments.next().as_deref().unwrap_or("two-wells").as_ref())?;
    let Problem { equation, solver, .. } = Problem::parse(&source, &arguments.collect::<Vec<_>>())?;
    solver.solve(&equation)?;
    let began = Instant::now();
    solver.solve(&equation)?;
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
