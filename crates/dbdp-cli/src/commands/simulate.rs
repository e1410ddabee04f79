use std::num::NonZeroUsize;

use dbdp::Kolmogorov;
use dbdp::stochastic::{Scheme, Simulation};
use serde::Deserialize;
use serde_json::json;

use crate::console::Console;
use crate::failure::Result;
use crate::grid::View;
use crate::options::{Settings, Target};
use crate::paths::Recording;
use crate::records::{Destination, Field};

/// Draw paths of the forward equation
#[derive(clap::Args)]
pub struct Simulate {
    #[command(flatten)]
    target: Target,
    /// The number of paths
    #[arg(long, value_name = "N", default_value = "100")]
    paths: NonZeroUsize,
    /// The number of time steps
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: usize,
    /// Keep every N-th step, and the last
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// Give functions by their values at N even points, and not by their coefficients
    #[arg(long, value_name = "N")]
    grid: Option<usize>,
    /// second-order, mild-euler, strong-euler, or exact for a linear equation
    #[arg(long, default_value = "second-order", value_parser = |name: &str| Scheme::deserialize(json!(name)))]
    scheme: Scheme,
    /// The seed of every random number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    destination: Destination,
}

impl Simulate {
    pub fn run(self, console: Console) -> Result {
        let Kolmogorov { spde, start, horizon, .. } =
            self.target.load(&Settings::default())?.problem.equation;
        let paths = Simulation::new(&spde, &start, horizon)
            .steps(self.steps)
            .scheme(self.scheme)
            .seed(self.seed)
            .paths()?;
        let view = View::new(&spde, self.grid)?;
        let mut answer = json!({"paths": self.paths, "s": view.points()});
        let recording = Recording::new(paths, view, self.paths.get(), self.every.get())?;
        let (fields, times) = (recording.fields(), recording.times());
        answer["t"] = json!(times);
        let columns = [&[Field::Number("path"), Field::Number("t")][..], &fields].concat();
        let Some((encoding, mut sink)) =
            self.destination.create(&columns, &[self.paths.get(), times.len()])?
        else {
            let moments = recording.moments()?;
            answer["moments"] = moments.to_json(&fields);
            let heading = format!("Mean ± standard deviation over {} paths; --out saves them", self.paths);
            return console.answer(&answer, || format!("{heading}\n{}", moments.to_table(&fields, &times)));
        };
        recording.write(&encoding, &mut sink)?;
        let out = sink.finish()?;
        console.answer(&answer, || {
            format!("Wrote {} paths at {} times to {}", self.paths, times.len(), out.display())
        })
    }
}
