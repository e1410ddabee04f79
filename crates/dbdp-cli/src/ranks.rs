//! Commands under `mpirun`: every rank computes, and the lead alone prints and writes.

use std::time::Duration;

use dbdp::Team;

use crate::failure::Result;

/// How long a rank that has failed leaves the lead to say why. Most failures are the same on all
/// ranks, and the lead's exit then ends the job with one message.
const GRACE: Duration = Duration::from_secs(3);

/// Runs a command on all ranks if it `is_shared`, and else on the lead.
pub fn run(is_shared: bool, command: impl FnOnce() -> Result) -> Result {
    let team = Team::join()?;
    if !is_shared {
        team.leave();
    }
    let outcome = if is_shared || team.is_lead() { command() } else { Ok(()) };
    if outcome.is_err() && !team.is_lead() {
        std::thread::sleep(GRACE);
    }
    outcome
}

/// Ends the shared part of a command, and says whether this process is to do the rest.
pub fn part() -> bool {
    let team = Team::current();
    team.leave();
    team.is_lead()
}
