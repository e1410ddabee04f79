//! The migration from format 1, which did not store its features.
//!
//! The rule that chose them is repeated here and must never change, whatever the solver's own does.

use std::error::Error;

use hilbert_expr::{Expr, Function, Term, Variable};
use serde::Deserialize;
use serde_json::{Value, json};
use stochastic::{Generator, Simulation};

use crate::problem::{Equation, Kolmogorov, deviation};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Format 1 had no bounds on the features. Its states were outside at this many scales.
const FENCE: f64 = 6.0;

#[derive(Deserialize)]
struct Networks {
    grid: Grid,
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Grid {
    horizon: f64,
    steps: usize,
    evenness: f64,
}

#[derive(Deserialize)]
struct Node {
    net: Value,
    centre: Vec<f64>,
    scale: Vec<f64>,
    reductions: Vec<f64>,
    size: f64,
    loss: f64,
}

/// The first six distinct reductions of φ, the obstacle and ψ, of which only φ's may read t.
fn reductions(problem: &Kolmogorov) -> Result<Vec<Value>> {
    let Kolmogorov { spde, horizon, terminal, obstacle, driver, .. } = problem;
    let has_generator = !spde.generator.operator(&spde.basis)?.entries().is_empty();
    let probe: Vec<_> =
        (1..=spde.dimension()).map(|k| (1.0 + (1.7 * k as f64).sin().abs()) / k as f64).collect();
    let (mut chosen, mut seen, x) = (Vec::new(), Vec::new(), Expr::input(probe.len()));
    for (part, is_terminal) in [(Some(terminal), true), (obstacle.as_ref(), false), (Some(driver), false)] {
        let terms = part.map(Term::reductions).unwrap_or_default().into_iter().take(48);
        for term in terms.filter(|term| is_terminal || !term.uses(&[Variable::Time])) {
            let outputs = [spde.scope(*horizon, &(*horizon).into(), &x).scalar(&term)?];
            let [value] = Function { inputs: [x.clone()], outputs }.compile().at([&probe]);
            let signature = (value[0].to_bits(), is_terminal && has_generator);
            if !seen.contains(&signature) && seen.len() < 6 {
                seen.push(signature);
                chosen.push(json!({"term": term, "is_carried": signature.1}));
            }
        }
    }
    Ok(chosen)
}

/// In z at T, each `step` of φ was a ramp, as wide as a share of its argument's spread on 8 steps.
fn ramps(problem: &Kolmogorov, steps: usize) -> Result<Vec<f64>> {
    if !problem.terminal.is_rough(Variable::STATE) {
        return Ok(Vec::new());
    }
    let (terminal, mut ends, mut widths) = (Equation::new(problem)?.terminal, Vec::new(), Vec::new());
    let paths = Simulation::new(&problem.spde, &problem.start, problem.horizon).steps(8).paths()?;
    paths.block::<f64>(0, |_, states| ends = states.to_vec())?;
    terminal.with_smooth_steps(|argument| {
        let program = Function { inputs: terminal.inputs.clone(), outputs: [argument.clone()] }.compile();
        let spread = deviation(program.run([&ends], &mut Vec::new())[0]) / (argument.width() as f64).sqrt();
        widths.push(0.5 / steps.max(1) as f64 * spread);
        0.0
    });
    Ok(widths)
}

/// Turns a record of format 1 into one of format 2, with the same u and z.
pub(super) fn migrate(record: &mut Value) -> Result<()> {
    let problem = Kolmogorov::deserialize(&record["problem"])?;
    let (reductions, Networks { grid, nodes }) =
        (reductions(&problem)?, Networks::deserialize(&record["networks"])?);
    if nodes.len().checked_sub(1) != Some(grid.steps) {
        return Err(crate::error::Error::Misfit.into());
    }
    let node = |Node { net, centre, scale, reductions: scales, size, loss }| {
        let room = 1e-2 * scale.iter().copied().fold(1e-30, f64::max);
        let [low, high] = [-1.0, 1.0].map(|sign: f64| {
            let bounds =
                centre.iter().zip(&scale).map(|(centre, scale)| centre + sign * FENCE * scale.max(room));
            reductions.iter().map(|_| sign * f64::from(f32::MAX)).chain(bounds).collect::<Vec<_>>()
        });
        let law = json!({"centre": centre, "scale": scale, "reductions": scales});
        json!({"net": net, "law": law, "fence": {"low": low, "high": high}, "size": size, "loss": loss})
    };
    record["networks"] = json!({
        "grid": {
            "horizon": grid.horizon,
            "evenness": grid.evenness,
            "clocks": hilbert::even_points(1.0, grid.steps + 1),
            "switches": [],
        },
        "nodes": nodes.into_iter().map(node).collect::<Vec<_>>(),
    });
    let follow_flow = matches!(problem.spde.generator, Generator::Wave { .. } | Generator::Shift { .. });
    record["features"] = json!({"reductions": reductions, "follow_flow": follow_flow, "fineness": 1});
    record["tends_to_terminal"] = json!(false);
    record["ramps"] = json!(ramps(&problem, grid.steps)?);

    let mut add = |pointer: &str, key: &str, value: Value| {
        record
            .pointer_mut(pointer)
            .and_then(Value::as_object_mut)
            .map(|table| table.insert(key.into(), value));
    };
    add("/sizes", "rules", json!({"fineness": 1, "marks": 12}));
    add("/sizes", "precision", json!("single"));
    for pointer in ["/estimate/error", "/estimate/u", "/estimate/z"] {
        add(pointer, "quadrature", json!(0.0));
        add(pointer, "rounding", json!(0.0));
    }
    if record["settings"]["device"] == "candle-cpu" {
        record["settings"]["device"] = json!("cpu");
    }
    Ok(())
}
