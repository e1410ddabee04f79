//! Cleaning up when Ctrl-C or `kill` ends the command.

use std::io;
use std::path::PathBuf;

/// Removes this file if a signal ends the process, which then ends by that signal as it would have.
#[cfg(unix)]
pub fn remove_when_ended(file: PathBuf) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            std::fs::remove_file(&file).ok();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    });
    Ok(())
}

/// Here the next run that writes the same file removes its draft.
#[cfg(not(unix))]
pub fn remove_when_ended(_: PathBuf) -> io::Result<()> {
    Ok(())
}
