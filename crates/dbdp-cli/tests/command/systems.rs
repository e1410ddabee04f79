//! Rectangles and systems, through each command.

use std::f64::consts::PI;

use npyz::WriterBuilder;

use crate::shell::{Shell, assert_near, number, numbers};

/// u is ∫ (S(T − t) heat)² + level, and what the noise adds.
const PLATE: &str = r#"
space = { basis = ["sine", "cosine"], modes = [3, 2], length = [2, 1] }
dynamics = { horizon = 1 }
equation = { terminal = "integral(heat^2) + level" }
solver = { tolerance = 1e-2 }

[components.heat]
generator = "heat"
diffusivity = 0.05
noise = "0.1 * exp(-wavenumber^2 / 10)"
state = "sin(pi * s1 / 2) * cos(pi * s2)"
spread = 0.05

[components.level]
basis = "scalar"
drift = "integral(heat * sin(pi * s1)) / 100"
state = 1
"#;

/// E φ at the start of [`PLATE`] on these modes.
fn truth([across, up]: [i32; 2]) -> f64 {
    let squares = (1..=across)
        .flat_map(|i| (0..up).map(move |j| PI * PI * (f64::from(i * i) / 4.0 + f64::from(j * j))));
    let noise: f64 = squares.map(|square| (-square / 10.0).exp() * -(-0.1 * square).exp_m1() / square).sum();
    1.0 + 0.5 * (-0.125 * PI * PI).exp() + noise
}

fn with_plate() -> Shell {
    let shell = Shell::new();
    shell.write("plate.toml", PLATE);
    shell
}

#[test]
fn each_kind_of_network_solves_a_system_on_a_rectangle_and_is_saved() {
    let shell = with_plate();
    shell.write("start.csv", format!("0,{},0,0,0,0,1", 0.5f64.sqrt()));
    for network in ["ridge", "field"] {
        let answer =
            shell.json(&format!("dbdp solve plate.toml --network {network} --budget 0.1 --out {network}"));
        assert_near(&answer["value"], &[truth([3, 2])], 2.0 * number(&answer["error"]));
        assert!(number(&answer["error"]) < 0.02, "{answer}");
        let saved = shell.json(&format!("dbdp eval {network} --time 0 --coefficients start.csv"));
        assert_near(&saved["u"], &numbers(&answer["network_value"]), 1e-5);
    }
    // Five snapshots of three paths, and of z.
    let report = shell.read("ridge/report.html");
    assert_eq!(report.matches("A snapshot of the field").count(), 20);
    assert!(
        report.find("class=value") < report.find("<img") && report.rfind("<img") < report.find("Training")
    );
}

#[test]
fn eval_reads_and_writes_arrays_of_the_shape_of_the_grid() {
    let shell = Shell::new();
    shell.json("dbdp solve two-wells-square --set 'space.modes=[3, 2]' --tolerance 0.1 --out wells");
    let wave = |j: usize, points: usize| (PI * j as f64 / (points - 1) as f64).sin();
    let even = (0..9 * 7).map(|j| 1.4 * wave(j / 7, 9) * wave(j % 7, 7));
    let mut bytes = Vec::new();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&[2, 9, 7]).writer(&mut bytes).begin_nd().unwrap();
    writer.extend(even.chain([0.0; 9 * 7])).and_then(|()| writer.finish()).unwrap();
    shell.write("x.npy", bytes);
    let answer = shell.json("dbdp eval wells --time 1 --values x.npy --gradient --grid 5");
    let phi = |even: f64, odd: f64| -((-2.0 * even).exp() + (-2.0 * odd).exp()).ln();
    assert_near(&answer["u"], &[phi(0.0, 0.85), phi(0.49, 0.36)], 1e-5);
    assert_eq!((numbers(&answer["gradient"]).len(), numbers(&answer["s2"]).len()), (50, 5));
}

#[test]
fn paths_have_a_column_for_each_component() {
    let shell = with_plate();
    shell.json("dbdp simulate plate.toml --paths 2 --steps 3 --grid 4 --out paths.npy");
    let header = String::from_utf8_lossy(&shell.files(".")["paths.npy"][..200]).replace(' ', "");
    assert!(header.contains("('heat','<f8',(4,4") && header.contains("('level','<f8')"), "{header}");
}

#[test]
fn converge_doubles_every_axis() {
    let answer = with_plate().json(
        "dbdp converge plate.toml --set 'space.modes=[2, 2]' --set components.level.drift=0 --budget 0",
    );
    let modes = answer["levels"].as_array().unwrap().iter().map(|level| number(&level["modes"]));
    assert_eq!(Vec::from_iter(modes)[..3], [5.0, 17.0, 65.0]);
    assert_near(&answer["value"], &[truth([40, 40])], number(&answer["error"]));
}

#[test]
fn a_problem_too_large_for_memory_is_refused_with_its_size() {
    Shell::new().fails("dbdp solve two-wells --set space.modes=500000 --set start.state=0 --set 'equation.terminal=sum(xk^2)'", 2, "500000 coefficients");
}
