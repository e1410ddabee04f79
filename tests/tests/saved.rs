//! Saved solutions, through the libraries.

use std::fs;
use std::path::Path;

use dbdp::Solution;
use dbdp::store::{Error, FORMAT};
use dbdp_problems::{Entry, Problem};

#[test]
fn the_fixture_of_every_format_opens_and_gives_its_values() {
    for format in 1..=FORMAT {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/format-{format}"));
        let expected: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let list = |key: &str| serde_json::from_value::<Vec<f64>>(expected[key].clone()).unwrap();
        let solution = Solution::load(&folder).unwrap();
        assert_eq!(expected["value"], solution.value());
        let at = solution.evaluate(expected["time"].as_f64().unwrap(), &list("states")).unwrap();
        for (found, expected) in [(at.u, list("u")), (at.z, list("z"))] {
            assert_eq!(found.len(), expected.len());
            assert!(
                found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5),
                "{found:?} is not {expected:?}"
            );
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
