//! Input that would take gigabytes is refused at once, or passes in modest memory.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use crate::shell::{ROD, Shell};

/// A problem whose terminal cost is the integral of 16,000 such terms.
fn long_sum(term: &str) -> String {
    format!("{ROD} --set 'equation.terminal=integral(sum({term}, j, 1, 16000))'")
}

#[test]
fn work_without_end_is_refused() {
    let shell = Shell::new();
    shell.fails("dbdp solve heat-jumps --set jumps.rate=1e6", 2, "state them as a diffusion");
    shell.fails(&format!("dbdp solve {}", long_sum("sin(x + j)")), 2, "collect like terms");
    shell.fails(&format!("dbdp solve {ROD} --samples 69000000"), 2, "fewer samples");
    shell.fails("dbdp solve heat-control --set space.modes=1 --samples 69000000", 2, "raise --budget");
}

#[test]
fn ctrl_c_leaves_no_draft() {
    let (shell, began) = (Shell::new(), Instant::now());
    let mut child = shell
        .command(&format!("exec dbdp simulate {ROD} --paths 1000000 --threads 1 --out x.csv"))
        .spawn()
        .unwrap();
    let has_rows =
        || std::fs::read_dir(shell.path("")).unwrap().any(|file| file.unwrap().metadata().unwrap().len() > 0);
    while !has_rows() && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(5));
    }
    shell.run(&format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(shell.files("").is_empty());
}
