//! What a solve is doing: a bar on a terminal, and plain lines elsewhere.

use std::time::{Duration, Instant};

use dbdp::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console::Console;
use crate::figures::{short, with_error};

/// The least time between plain lines about one round.
const PAUSE: Duration = Duration::from_secs(5);

const BAR: &str = "{prefix} [{bar:30}] {pos}/{len} time steps, {eta} left, {msg}";

pub struct Progress<'a> {
    console: &'a Console,
    /// The bar of the round that is under way. Dropping it clears it.
    bar: Option<ProgressBar>,
    began: Instant,
    last_line: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self { console, bar: None, began: Instant::now(), last_line: Instant::now() }
    }

    pub fn show(&mut self, event: &Event) {
        match *event {
            _ if self.console.quiet => {}
            Event::Trained { round, sizes, nodes, loss, .. } => {
                self.advance(round + 1, nodes - 1, sizes.steps, loss)
            }
            Event::Estimated { round, estimate } => {
                let (value, u) = (with_error(estimate.value, estimate.error.total), estimate.u.total);
                let seconds = self.began.elapsed().as_secs_f64();
                self.line(format!("Round {}: {value}, u within {u:.1e}, after {seconds:.2} s", round + 1));
            }
            Event::Retrying(_) => self.line("The round diverged; trying again with safer settings".into()),
        }
    }

    fn advance(&mut self, round: usize, done: usize, steps: usize, loss: f64) {
        let message =
            if done < steps { format!("loss {}", short(loss)) } else { "estimating the error".into() };
        let bar = self.bar.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template(BAR).expect("the template is valid").progress_chars("=> ");
            let bar = ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear);
            bar.with_prefix(format!("Round {round}")).with_position(done as u64).with_message(message.clone())
        });
        bar.set_position(done as u64);
        bar.set_message(message.clone());
        if bar.is_hidden() && self.last_line.elapsed() > PAUSE {
            self.line(format!("Round {round}: {done} of {steps} time steps, {message}"));
        }
    }

    fn line(&mut self, line: String) {
        (self.bar, self.last_line) = (None, Instant::now());
        self.console.tell(line);
    }
}
