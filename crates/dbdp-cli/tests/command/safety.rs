use std::process::Stdio;
use std::time::Duration;

use dbdp::store::Folder;

use crate::shell::{ROD, Shell};

/// Kills the run at its first checkpoint. It is false if the run ends before it has one.
fn kill_midway(shell: &Shell, line: &str, folder: &str) -> bool {
    let mut run = shell
        .command(&format!("exec {line} --out {folder} --overwrite --quiet"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !shell.path(folder).join("dbdp.checkpoint").exists() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    shell.path(folder).join("dbdp.checkpoint").exists()
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let shell = Shell::with_rod();
    let earlier = shell.files("rod");
    // A faster machine needs a longer run to reach a checkpoint.
    let mut lines = (0..8).map(|doublings| {
        format!("dbdp solve two-wells --tolerance 1e-5 --budget {} --threads 1", 1 << doublings)
    });
    let line = lines.find(|line| kill_midway(&shell, line, "broken")).unwrap();

    shell.fails(&format!("{line} --out broken"), 2, "--resume");
    shell.fails(&format!("{line} --out broken --resume --set space.modes=8"), 2, "different problem");
    shell.fails(&format!("{line} --out broken --resume --seed 1"), 2, "different settings");
    let resumed = shell.json(&format!("{line} --out broken --resume"));
    assert_eq!(resumed, shell.json(&format!("{line} --out whole")));
    assert!(shell.files("broken") == shell.files("whole"));

    assert!(kill_midway(&shell, "dbdp solve two-wells --tolerance 1e-5", "rod"));
    assert!(earlier.iter().all(|(name, bytes)| shell.files("rod")[name] == *bytes));
}

#[test]
fn resuming_before_the_first_checkpoint_or_after_the_end_is_the_same_run() {
    let shell = Shell::with_rod();
    let whole = shell.files("rod");
    std::fs::remove_file(shell.path("rod/report.html")).unwrap();
    for folder in ["rod", "new"] {
        shell.json(&format!("dbdp solve {ROD} --out {folder} --resume"));
        assert!(shell.files(folder) == whole);
    }
    shell.fails("dbdp solve heat-control --out rod --resume", 2, "different problem");
}

#[test]
fn nothing_is_overwritten_unasked_or_by_a_run_that_fails() {
    let shell = Shell::with_rod();
    shell.write("rod/notes.txt", "mine");
    let earlier = shell.files("rod");
    shell.fails(&format!("dbdp solve {ROD} --out rod"), 2, "--overwrite");
    shell.fails(
        &format!("dbdp solve {ROD} --set 'equation.terminal=log(xk[1])' --out rod --overwrite"),
        1,
        "terminal",
    );
    // A limit on the size of files stands in for a full disk.
    shell.fails(
        &format!("trap '' XFSZ; ulimit -f 1; dbdp solve {ROD} --seed 1 --out rod --overwrite"),
        1,
        "cannot write",
    );
    assert!(shell.files("rod") == earlier);

    shell.json(&format!("dbdp solve {ROD} --seed 1 --out rod --overwrite"));
    let later = shell.files("rod");
    assert!(
        later.len() == earlier.len()
            && later["manifest.json"] != earlier["manifest.json"]
            && later["notes.txt"] == b"mine"
    );
    shell.write("report.html", "mine");
    shell.fails(&format!("dbdp solve {ROD} --out ."), 2, "report.html exists");
}

#[test]
fn a_folder_that_is_unwritable_or_in_use_is_refused_before_training() {
    let shell = Shell::new();
    shell.write("file", "");
    shell.fails("dbdp solve two-wells --tolerance 1e-6 --out file/rod", 2, "cannot write file/rod");
    let _other_run = Folder::claim(&shell.path("rod")).unwrap();
    shell.fails("dbdp solve two-wells --tolerance 1e-6 --out rod --overwrite", 2, "another run");
}

#[test]
fn a_truncated_altered_or_newer_solution_is_refused_by_name() {
    let shell = Shell::with_rod();
    let (files, manifest) = (shell.files("rod"), shell.read("rod/manifest.json"));
    let (weights, bytes) = files.iter().find(|(name, _)| name.starts_with("weights")).unwrap();
    let flipped = [&bytes[..bytes.len() - 1], &[!bytes[bytes.len() - 1]]].concat();
    for (name, contents, words) in [
        (&weights[..], bytes[..bytes.len() / 2].to_vec(), "is truncated or altered"),
        (weights, flipped, "is truncated or altered"),
        ("manifest.json", manifest.as_bytes()[..100].to_vec(), "is truncated or altered"),
        ("manifest.json", manifest.replace("\"seed\": 0", "\"seed\": 1").into(), "is truncated or altered"),
        ("manifest.json", manifest.replace("\"format\": 2", "\"format\": 99").into(), "is in format 99"),
    ] {
        shell.write(&format!("rod/{name}"), contents);
        shell.fails("dbdp simulate rod", 2, &format!("{name} {words}"));
        shell.write(&format!("rod/{name}"), &files[name]);
    }
    shell.write("rod/manifest.json", manifest.replace('\n', "\r\n"));
    shell.json("dbdp simulate rod --steps 2");
}

#[test]
fn tasks_that_cannot_reach_each_other_are_refused() {
    let shell = Shell::new();
    shell.fails(&format!("SLURM_STEP_NUM_TASKS=4 dbdp solve {ROD} --out rod"), 2, "among 4 ranks");
    assert!(!shell.path("rod").exists());
    shell.json(&format!("SLURM_STEP_NUM_TASKS=1 dbdp solve {ROD}"));
}
