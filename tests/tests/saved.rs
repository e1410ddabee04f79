//! Saved solutions, through the libraries.

use std::fs;
use std::path::Path;

use dbdp::Solution;
use dbdp::store::{Error, FORMAT};
use dbdp_problems::{Entry, Problem};
use serde_json::Value;

#[test]
fn the_fixtures_of_every_format_open_and_give_their_values() {
    let fixtures = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap();
    let folders: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    assert!(
        (1..=FORMAT).all(|format| folders.iter().any(|folder| folder.ends_with(format!("format-{format}"))))
    );
    for folder in folders {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let (solution, again) = (Solution::load(&folder).unwrap(), tempfile::tempdir().unwrap());
        assert_eq!(expected["value"], solution.value());
        // Saved again, it is in the newest format.
        solution.save(&again).unwrap();
        for solution in [solution, Solution::load(&again).unwrap()] {
            for point in expected["points"].as_array().unwrap_or(&vec![expected.clone()]) {
                let list = |key: &str| serde_json::from_value::<Vec<f64>>(point[key].clone()).unwrap();
                let at = solution.evaluate(point["time"].as_f64().unwrap(), &list("states")).unwrap();
                for (found, expected) in [(at.u, list("u")), (at.z, list("z"))] {
                    let is_same = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5);
                    assert!(
                        is_same && found.len() == expected.len(),
                        "{folder:?}: {found:?} is not {expected:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn every_kind_of_problem_gives_the_same_bits_once_saved() {
    for (name, change) in [
        ("wave", "solver.seed=1"),
        ("anderson", "dynamics.noise.kernel=0.1 * exp(-abs(s - r))"),
        ("heat-jumps", "solver.method=paper"),
        ("american-curve", "solver.seed=1"),
        ("hjb-100", "dynamics.generator=[[-1, 0.3, 0], [0, -1, 0], [0.1, 0, 0]]"),
    ] {
        let overrides = [
            "space.modes=3",
            "define.lambda=1",
            "solver.budget=0",
            "solver.steps=4",
            "solver.iterations=10",
            change,
        ]
        .map(String::from);
        let Problem { equation, solver, .. } =
            Problem::parse(&Entry::named(name).unwrap().into(), &overrides).unwrap();
        let (solution, folder) = (solver.solve(&equation).unwrap(), tempfile::tempdir().unwrap());
        solution.save(&folder).unwrap();
        let loaded = Solution::load(&folder).unwrap();
        let at = |solution: &Solution| {
            (*solution.estimate(), solution.evaluate(0.3, &equation.start.mean).unwrap())
        };
        assert_eq!(at(&loaded), at(&solution), "{name}");
        assert!(matches!(loaded.save(&folder), Err(Error::Exists(_))));
    }
}
