//! What a solve is doing: a bar on a terminal, and plain lines elsewhere.

use std::time::{Duration, Instant};

use dbdp::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console::{self, Console};
use crate::figures::{short, with_error};

/// The least time between plain lines about one round.
const PAUSE: Duration = Duration::from_secs(5);

const BAR: &str = "Round {prefix} [{bar:30}] {pos}/{len} time steps, {msg}, {eta} left";

pub struct Progress {
    /// There is none under `--quiet`.
    bar: Option<ProgressBar>,
    began: Instant,
    last_line: Instant,
    /// The round that the bar shows.
    round: Option<usize>,
}

impl Progress {
    pub fn new(console: Console) -> Self {
        let style =
            || ProgressStyle::with_template(BAR).expect("the template is valid").progress_chars("=> ");
        let bar = (!console.quiet)
            .then(|| ProgressBar::no_length().with_style(style()).with_finish(ProgressFinish::AndClear));
        Self { bar, began: Instant::now(), last_line: Instant::now(), round: None }
    }

    pub fn show(&mut self, event: &Event) {
        let Some(bar) = &self.bar else { return };
        let line = match *event {
            Event::Trained { round, sizes, nodes, loss, .. } => {
                let (done, number) = (nodes.saturating_sub(1), round + 1);
                if self.round.replace(round) != Some(round) {
                    bar.update(|state| state.set_len(sizes.steps as u64));
                    bar.set_position(done as u64);
                    bar.reset_eta();
                    bar.set_prefix(number.to_string());
                }
                bar.set_position(done as u64);
                bar.set_message(if done < sizes.steps {
                    format!("loss {}", short(loss))
                } else {
                    "estimating the error".into()
                });
                if !bar.is_hidden() || self.last_line.elapsed() < PAUSE {
                    return;
                }
                format!("Round {number}: {done} of {} time steps, loss {}", sizes.steps, short(loss))
            }
            Event::Estimated { round, estimate } => {
                let (value, u) = (with_error(estimate.value, estimate.error.total), estimate.u.total);
                format!(
                    "Round {}: {value}, u within {u:.1e}, after {:.2} s",
                    round + 1,
                    self.began.elapsed().as_secs_f64()
                )
            }
            Event::Retrying(_) => "The round diverged; trying again with safer settings".into(),
        };
        bar.suspend(|| console::tell(line));
        self.last_line = Instant::now();
    }
}
