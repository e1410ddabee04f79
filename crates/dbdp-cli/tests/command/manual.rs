//! Runs the examples of the README and the manual.
//!
//! A `console` block is commands after `$`, each with some of the lines that it prints. A `toml`
//! block that opens with `# NAME.toml` is a file for them. A `python` block asserts for itself.

use crate::shell::{Shell, root};

const PAGES: [&str; 4] = ["README.md", "docs/tutorial.md", "docs/pricing.md", "docs/solutions.md"];

fn number(word: &str) -> Option<f64> {
    word.trim_end_matches([',', '.']).parse().ok()
}

/// The words must be the same. Numbers vary by machine, so only those with a bar must agree.
fn agrees(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|line| line.split_whitespace().collect::<Vec<_>>());
    let bars_meet = |(a, b): (&[&str], &[&str])| match [a[0], a[2], b[0], b[2]].map(number) {
        [Some(x), Some(dx), Some(y), Some(dy)] if a[1] == "±" => {
            (x - y).abs() <= 2.0 * (dx + dy) && dy <= 0.05 * x.abs()
        }
        _ => true,
    };
    shown.len() == printed.len()
        && shown.iter().zip(&printed).all(|(a, b)| a == b || number(a).and(number(b)).is_some())
        && shown.windows(3).zip(printed.windows(3)).all(bars_meet)
}

/// Runs a page's blocks in order, and counts the commands.
fn follow(page: &str, with_python: bool) -> usize {
    let (shell, text) = (Shell::new(), std::fs::read_to_string(root().join(page)).unwrap());
    let (mut commands, mut script) = (0, String::new());
    for (language, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let name = block
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .filter(|name| name.ends_with(".toml"));
        match (language, name) {
            ("toml", Some(name)) => shell.write(name, block),
            ("python", _) => script += block,
            ("console", _) => {
                for (line, shown) in block.split("$ ").filter_map(|example| example.split_once('\n')) {
                    let run = shell.run(line);
                    assert_eq!(run.status, 0, "{page}: {line}: {}", run.err);
                    let mut printed = run.out.lines();
                    for shown in shown.lines() {
                        assert!(
                            printed.any(|printed| agrees(shown, printed)),
                            "{page}: `{shown}` is not in\n{}",
                            run.out
                        );
                    }
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    if with_python {
        shell.write("examples.py", script);
        let run = shell.run("python3 examples.py");
        assert_eq!(run.status, 0, "{page}: {}", run.err);
    }
    commands
}

#[test]
fn commands_print_what_the_manual_shows() {
    assert!(PAGES.iter().all(|page| follow(page, false) > 0));
    assert!(agrees("u = 1.00 ± 0.01", "u = 1.01 ± 0.02") && !agrees("u = 1.00 ± 0.01", "u = 1.10 ± 0.01"));
}

#[test]
#[ignore = "needs NumPy"]
fn python_examples_run() {
    // The README's Python needs the package, so the package's own tests run it.
    assert!(PAGES[1..].iter().all(|page| follow(page, true) > 0));
}
