//! The command under `mpirun`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

const DBDP: &str = env!("CARGO_BIN_EXE_dbdp");

/// The command on this many ranks, or without `mpirun` for 0. Each rank leaves its process id.
fn command(ranks: usize, folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(if ranks == 0 { DBDP } else { "mpirun" });
    if ranks > 0 {
        command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "300"]);
        command.args([
            "--mca",
            "pml",
            "ob1",
            "--mca",
            "btl",
            "self,vader",
            "--mca",
            "mpi_yield_when_idle",
            "1",
        ]);
        let noted = r#"echo $$ > "pid$OMPI_COMM_WORLD_RANK"; exec "$0" "$@""#;
        command.args(["-n", &ranks.to_string(), "sh", "-c", noted, DBDP]);
    }
    command.args(arguments.split(' ')).args(["--json", "--quiet", "--threads", "1"]).current_dir(folder);
    command
}

fn run(ranks: usize, folder: &Path, arguments: &str) -> Output {
    command(ranks, folder, arguments).output().unwrap()
}

/// The status, the answer, and the files under `out`, which it then removes.
fn result(ranks: usize, folder: &Path, arguments: &str) -> (Option<i32>, String, BTreeMap<String, Vec<u8>>) {
    let out = folder.join("out");
    fs::create_dir_all(&out).unwrap();
    let Output { status, stdout, stderr } = run(ranks, folder, arguments);
    assert!(matches!(status.code(), Some(0 | 3)), "{arguments}: {}", String::from_utf8_lossy(&stderr));
    let file =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    let files = fs::read_dir(&out).unwrap().map(|entry| file(entry.unwrap())).collect();
    fs::remove_dir_all(out).unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), files)
}

fn assert_same_bytes(folder: &Path, teams: &[usize], arguments: &str) {
    let alone = result(0, folder, arguments);
    assert!(alone.1.starts_with('{') && alone.2.is_empty() != arguments.contains("--out out"));
    for &ranks in teams {
        assert!(result(ranks, folder, arguments) == alone, "{arguments} differs on {ranks} ranks");
    }
}

#[test]
fn solves_give_the_same_bytes_on_any_number_of_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let large = "solve two-wells --set space.modes=8 --samples 9000 --steps 4 --tolerance 1e-2 --out out";
    assert_same_bytes(folder.path(), &[1, 2, 3, 4], large);
    // Here some ranks have no training blocks.
    assert_same_bytes(
        folder.path(),
        &[4],
        "solve heat-jumps --samples 256 --steps 4 --max-time 1000 --budget 0",
    );
    let paper = "solve two-wells --method paper --steps 2 --iterations 12 --width 8 --budget 0";
    assert_same_bytes(folder.path(), &[3], paper);
}

#[test]
fn simulations_give_the_same_bytes_on_any_number_of_ranks() {
    let folder = tempfile::tempdir().unwrap();
    assert_same_bytes(folder.path(), &[2, 4], "simulate allen-cahn --paths 700 --steps 4 --out out/x.csv");
    assert_same_bytes(folder.path(), &[4], "simulate allen-cahn --paths 130 --steps 4");
    let large = "simulate patches --set space.modes=[33,33] --paths 5 --steps 2 --out out/x.npy";
    assert_same_bytes(folder.path(), &[3], large);
    assert!(run(0, folder.path(), "solve heat-control --set space.modes=4 --out rod").status.success());
    assert_same_bytes(folder.path(), &[3], "simulate rod --controlled --paths 100 --out out/x.npy");
    // Nothing is left to train, and no rank may wait for that.
    assert_same_bytes(folder.path(), &[2], "solve heat-control --set space.modes=4 --resume --out rod");
}

#[test]
fn a_rank_that_dies_ends_the_job_and_other_ranks_resume_it() {
    let (folder, began) = (tempfile::tempdir().unwrap(), Instant::now());
    let (folder, solve) = (folder.path(), "solve two-wells --samples 16384 --steps 60 --budget 0 --out out");
    let mut job = command(2, folder, solve).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut once_there = |file: &str, script: &str| {
        while !folder.join(file).exists() {
            assert!(job.try_wait().unwrap().is_none(), "the job ended before it wrote {file}");
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(Command::new("sh").args(["-c", script]).current_dir(folder).status().unwrap().success());
    };
    // The first checkpoint is due after a second, in which a fast machine might finish.
    once_there("out", "kill -STOP $(cat pid1); sleep 1.1; kill -CONT $(cat pid1)");
    once_there("out/dbdp.checkpoint", "kill -KILL $(cat pid1)");
    assert!(!matches!(job.wait().unwrap().code(), Some(0 | 3)) && began.elapsed() < Duration::from_secs(200));
    assert!(folder.join("out/dbdp.checkpoint").exists());
    assert!(result(3, folder, &format!("{solve} --resume")) == result(0, folder, solve));
}

#[test]
fn the_ranks_agree_on_when_time_is_up() {
    let folder = tempfile::tempdir().unwrap();
    let (status, answer, _) = result(3, folder.path(), "solve two-wells --tolerance 1e-5 --max-time 0.5");
    assert!(status == Some(3) && answer.contains("out-of-time"), "{answer}");
}

#[test]
fn bad_input_ends_the_job_with_one_message() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("taken.csv"), "").unwrap();
    // Every rank finds the first mistake, and only the lead the second.
    for arguments in ["solve two-wells --device cuda", "simulate wave --paths 1000 --out taken.csv"] {
        let Output { status, stdout, stderr } = run(3, folder.path(), arguments);
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(2) && stdout.is_empty(), "{status}: {stderr}");
        assert_eq!(stderr.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{stderr}");
    }
}
