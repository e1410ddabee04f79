//! Checksums catch accidents. These solutions are altered and then sealed again, to reach the
//! checks behind them.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::manifest::{Files, MANIFEST};
use super::tensors;
use crate::{Basis, Covariance, Dbdp, Gaussian, Kolmogorov, Method, Solution, Spde};

fn record(method: Method) -> Value {
    let basis = Basis::sine(2).unwrap();
    let spde = Spde::heat(&basis, 0.1)
        .noise(Covariance::from_kernel(&basis, f64::min).unwrap())
        .jumps(1.0, |_, _, mark| 0.1 * mark);
    let problem = Kolmogorov::new(spde, Gaussian::at(&[1.0, 0.0]), 1.0)
        .terminal(|x| x.powi(4).integral())
        .driver(|_, _, _, z| -0.1 * z.norm_squared());
    let solver = Dbdp::new().method(method).steps(2).width(4).iterations(5).budget(0.0);
    let mut record = json!(solver.solve(&problem).unwrap().record);
    record["format"] = json!(super::FORMAT);
    record
}

/// The JSON pointers to a tree's values, with only the first two items of a list of numbers.
fn pointers(tree: &Value, at: String, found: &mut Vec<String>) {
    match tree {
        Value::Array(items) => {
            let kept = items.iter().enumerate().filter(|(i, item)| *i < 2 || !item.is_number());
            kept.for_each(|(i, item)| pointers(item, format!("{at}/{i}"), found));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| pointers(item, format!("{at}/{key}"), found))
        }
        _ => {}
    }
    found.extend((!at.is_empty()).then_some(at));
}

#[test]
fn an_altered_solution_is_refused_or_can_be_used() {
    let values = r#"[null, 0, 1, 3, 4000000000, 18446744073709551615, -1.0, 0.0, 1e300,
        "terminal", [], [0.5], [7, 7], {}]"#;
    let (values, folder): (Vec<Value>, _) =
        (serde_json::from_str(values).unwrap(), tempfile::tempdir().unwrap());
    for record in [Method::Default, Method::Paper].map(record) {
        let mut places = Vec::new();
        pointers(&record, String::new(), &mut places);
        for (place, value) in places.iter().flat_map(|place| values.iter().map(move |value| (place, value))) {
            let mut record = record.clone();
            *record.pointer_mut(place).unwrap() = value.clone();
            let Files { manifest, weights_name, weights } = Files::sealed(record).unwrap();
            std::fs::write(folder.path().join(MANIFEST), manifest).unwrap();
            std::fs::write(folder.path().join(weights_name), weights).unwrap();
            let is_sound = std::panic::catch_unwind(|| match Solution::load(&folder) {
                Ok(solution) => solution.evaluate(0.3, &[1.0, 0.0]).map_or(true, |at| at.u[0].is_finite()),
                Err(error) => error.to_string().contains(MANIFEST),
            });
            assert!(is_sound.unwrap_or(false), "{place} = {value}");
        }
    }
}

#[test]
fn altered_weights_are_refused_or_keep_their_size() {
    let tree = json!({"nodes": [{"inner": [0.5, -1.0, 2.0], "inputs": [0, 1]}, {"inner": [], "loss": 0.25}]});
    let bytes = tensors::encode(tree.clone()).unwrap();
    assert_eq!(tensors::decode(&bytes).unwrap(), tree);
    let alter = |(at, byte): (Index, u8)| {
        let mut altered = bytes.clone();
        *at.get_mut(&mut altered) = byte;
        prop_assert!(tensors::decode(&bytes[..at.index(bytes.len())]).is_err());
        prop_assert!(tensors::decode(&altered).map_or(true, |tree| tree.to_string().len() < 2 * bytes.len()));
        Ok(())
    };
    let config = ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    TestRunner::new(config).run(&any::<(Index, u8)>(), alter).unwrap();
}
