//! A shell in an empty folder, with `dbdp` on its path.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A control problem on 4 modes that solves at once.
pub const ROD: &str = "heat-control --set space.modes=4";

pub struct Shell(TempDir);

pub struct Run {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

impl Shell {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One in which [`ROD`] is solved, in the folder `rod`.
    pub fn with_rod() -> Self {
        let shell = Self::new();
        shell.json(&format!("dbdp solve {ROD} --out rod"));
        shell
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file of a folder, by name.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries
            .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
            .collect()
    }

    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_dbdp")).parent().unwrap().display();
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(&self.0)
            .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command
    }

    pub fn run(&self, line: &str) -> Run {
        let (output, text) =
            (self.command(line).output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// The answer of a command that has one, whether or not it reached its tolerance.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let Run { status, out, err } = self.run(&format!("{line} --json"));
        assert!([0, 3].contains(&status), "`{line}` ended with {status}: {err}");
        serde_json::from_str(&out).unwrap()
    }

    /// Solves the text of a problem, and checks that the bar holds the `truth` and is below this `share` of it.
    #[track_caller]
    pub fn solves(&self, text: &str, options: &str, truth: f64, share: f64) -> Value {
        self.write("problem.toml", text);
        let answer = self.json(&format!("dbdp solve problem.toml {options}"));
        let [value, error] = ["value", "error"].map(|key| number(&answer[key]));
        assert!(
            (value - truth).abs() <= 1.5 * error && error <= share * truth.abs(),
            "{value} ± {error} for {truth}"
        );
        answer
    }

    /// Checks that a command prints no answer, and ends with this status and these words.
    #[track_caller]
    pub fn fails(&self, line: &str, expected: i32, words: &str) {
        let Run { status, out, err } = self.run(line);
        assert!(
            status == expected && out.is_empty() && err.contains(words),
            "`{line}` ended with {status}: {out}{err}"
        );
    }
}

/// The numbers of a JSON number or of lists of them, end to end.
pub fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
pub fn assert_near(found: &Value, expected: &[f64], tolerance: f64) {
    let found = numbers(found);
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
