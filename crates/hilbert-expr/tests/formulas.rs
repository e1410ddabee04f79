//! Formulas against direct quadrature, and their derivatives against finite differences.

use std::f64::consts::PI;

use hilbert::{Basis, Family, Grid, Row, block};
use hilbert_expr::{BlockMap, Error, Expr, Function, Operation, Scope, Term, Variable, parse};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn term(text: &str) -> Term {
    parse(text, &Default::default()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn scalar(basis: &Basis, term: &Term) -> Function<1> {
    Function::new([basis.modes()], |[x]| [Scope::new(basis).with(Variable::Xk, x).scalar(term).unwrap()])
}

fn bases() -> impl Strategy<Value = Basis> {
    let family = prop::sample::select(vec![Family::Sine, Family::Cosine, Family::Fourier, Family::Legendre]);
    (family, 2..10usize).prop_map(|(family, modes)| Basis::new(family, modes, 2.0).unwrap())
}

/// Random smooth scalar formulas of the state.
fn formulas() -> impl Strategy<Value = String> {
    let grow = |leaf: BoxedStrategy<String>| {
        let shapes = prop::sample::select(vec![
            "(A + B)",
            "(A - B)",
            "(A * B)",
            "(A / (2 + B^2))",
            "sin(A)",
            "cos(A)",
            "tanh(A)",
            "exp(-A^2)",
            "log(1 + A^2)",
            "sqrt(1 + A^2)",
            "(1 + A^2)^0.3",
            "(2 + sin(A))^cos(B)",
            "log(exp(A) + 2 * exp(B))",
            "max(sin(A), -2)",
            "min(3, cos(A))",
            "abs(sin(A) - 2)",
        ]);
        leaf.prop_recursive(2, 8, 2, move |inner| {
            (shapes.clone(), inner.clone(), inner)
                .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
        })
    };
    let leaves = |names: &[&str]| {
        prop::sample::select(names.iter().map(|name| name.to_string()).collect::<Vec<_>>()).boxed()
    };
    let (field, sequence) =
        (grow(leaves(&["x", "s", "(dx / 20)", "0.7"])), grow(leaves(&["xk", "(k / 9)", "xk[2]"])));
    grow(
        prop_oneof![
            field.clone().prop_map(|f| format!("integral({f})")),
            field.prop_map(|f| format!("at({f}, 0.3)")),
            sequence.prop_map(|a| format!("mean({a})"))
        ]
        .boxed(),
    )
}

/// ∫f(s, x(s), x′(s)) ds on (0, 2) by brute force, with a cut at s = 0.6.
fn direct(basis: &Basis, x: &[f64], f: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let grid = Grid::gauss(&[0.0, 0.6, 2.0], |_| 300);
    let [values, slopes] =
        [false, true].map(|derivative| basis.synthesis(&grid, derivative).unwrap().apply(x).unwrap());
    (0..values.len()).map(|j| grid.weights()[j] * f(grid.points()[j], values[j], slopes[j])).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn first_and_second_derivatives_match_finite_differences(basis in bases(), text in formulas(), x in vec(-0.5..0.5, 10), v in vec(-1.0..1.0, 10)) {
        let (n, f) = (basis.modes(), scalar(&basis, &term(&text)));
        let program = Function::new([n, n], |[x, v]| {
            let [value] = f.call([x]);
            let slope = value.gradient(x).dot(v);
            [slope.push_forward(x, v), slope, value]
        }).compile();
        let at = |step: f64| program.at([&(0..n).map(|k| x[k] + step * v[k]).collect::<Vec<_>>(), &v[..n]]).map(|output| output[0]);
        let (here, up, down) = (at(0.0), at(1e-5), at(-1e-5));
        for order in 0..2 {
            let difference = (up[order + 1] - down[order + 1]) / 2e-5;
            prop_assert!((here[order] - difference).abs() < 1e-5 * (1.0 + difference.abs()), "{text}: {} vs {difference}", here[order]);
        }
        let single = program.run([&block::repeated::<f32>(&x[..n]), &block::repeated(&v[..n])], &mut Vec::new())[2][0][7];
        prop_assert!((f64::from(single) - here[2]).abs() < 1e-4 * (1.0 + here[2].abs()));
    }

    #[test]
    fn polynomials_in_the_state_are_integrated_exactly(basis in bases(), x in vec(-1.0..1.0, 10)) {
        type Case = (&'static str, fn(f64, f64, f64) -> f64);
        let cases: [Case; 7] = [
            ("x", |_, x, _| x),
            ("x^3", |_, x, _| x.powi(3)),
            ("x^4 - 2 * x^2 * dx", |_, x, dx| x.powi(4) - 2.0 * x * x * dx),
            ("(x - 1)^2", |_, x, _| (x - 1.0).powi(2)),
            ("(2 * x - step(s - 0.6)) * (s + x / 3)", |s, x, _| (2.0 * x - f64::from(s >= 0.6)) * (s + x / 3.0)),
            ("step(0.6 - s) * exp(s) * x^2", |s, x, _| f64::from(s <= 0.6) * s.exp() * x * x),
            ("exp(-900 * (s - 1)^2) * (x + 1)^3", |s, x, _| (-900.0 * (s - 1.0).powi(2)).exp() * (x + 1.0).powi(3)),
        ];
        let x = &x[..basis.modes()];
        for (text, f) in cases {
            let (ours, truth) = (scalar(&basis, &term(text).integral()).compile().at([x])[0][0], direct(&basis, x, f));
            prop_assert!((ours - truth).abs() < 1e-8 * (1.0 + truth.abs()), "{text}: {ours} vs {truth}");
        }
    }

    #[test]
    fn products_are_projected_without_aliasing(basis in bases(), x in vec(-1.0..1.0, 10), y in vec(-1.0..1.0, 10)) {
        let (x, y) = (&x[..basis.modes()], &y[..basis.modes()]);
        let projected = Scope::new(&basis).with(Variable::Xk, Expr::constant(x)).state(&term("x^2 - x^3 - x * dx + 1")).unwrap();
        let test = |s| basis.values_at(&[s]).unwrap().apply(y).unwrap()[0];
        let truth = direct(&basis, x, |s, x, dx| (x * x - x.powi(3) - x * dx + 1.0) * test(s));
        prop_assert!((projected.dot(&Expr::constant(y)).as_constant().unwrap()[0] - truth).abs() < 1e-8 * (1.0 + truth.abs()));
    }

    #[test]
    fn saved_terms_compute_the_same(basis in bases(), text in formulas(), x in vec(-0.5..0.5, 10)) {
        let copy: Term = serde_json::from_str(&serde_json::to_string(&term(&text)).unwrap()).unwrap();
        let value = |term: &Term| scalar(&basis, term).compile().at([&x[..basis.modes()]]);
        prop_assert_eq!(value(&copy), value(&term(&text)));
    }

    #[test]
    fn no_text_makes_the_parser_panic(pieces in vec(prop::sample::select(vec![
        "x", "xk", "s", "k", "dx", "zk", "1", "0", "1e999", "1e300", ".", "(", ")", "[", "]", ",", "^", "**", "-", "+", "/", "*", " ", "é", "−", "\n", "sum(", "integral(", "at(", "max(", "step(",
    ]), 0..12), noise in ".{0,12}") {
        let basis = Basis::sine(3).unwrap();
        for text in [pieces.concat(), noise] {
            match parse(&text, &Default::default()) {
                Ok(term) => prop_assert!(Scope::new(&basis).with(Variable::Xk, Expr::input(3)).state(&term).map_or(true, |state| state.width() == 3)),
                Err(error) => prop_assert!(matches!(error, Error::Syntax { span, .. } if text.get(span.clone()).is_some()), "{text}"),
            }
        }
    }
}

#[test]
fn operators_bind_as_in_mathematics() {
    let scope = Scope::new(&Basis::sine(4).unwrap());
    let cases = [
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("8 / 4 / 2", 1.0),
        ("1 - 2 - 3", -4.0),
        ("2 * -3^2 + 1e1", -8.0),
        ("sum((-1)^k * k)", 2.0),
        ("k[modes]", 4.0),
    ];
    for (text, value) in cases {
        assert_eq!(scope.number(&term(text)), Ok(value), "{text}");
    }
}

#[test]
fn a_start_with_a_jump_is_projected_exactly() {
    let basis = Basis::new(Family::Cosine, 400, 20.0).unwrap();
    let state = Scope::new(&basis).state(&term("step(s - 5) * step(15 - s)")).unwrap();
    for (k, ours) in state.as_constant().unwrap().iter().enumerate().skip(1) {
        let w = PI * k as f64 / 20.0;
        assert!((ours - 0.1f64.sqrt() * ((15.0 * w).sin() - (5.0 * w).sin()) / w).abs() < 1e-10);
    }
}

#[test]
fn a_narrow_moving_target_is_resolved() {
    let (basis, x) = (Basis::new(Family::Sine, 3, 2.0).unwrap(), [0.3, -0.8, 0.5]);
    for power in [2, 3] {
        let cost = term(&format!(
            "integral((x - step(t - 0.4) * step(0.5 - t) * exp(-2000 * (s - 0.5 - t)^2))^{power})"
        ));
        let program = Function::new([1, 3], |[t, x]| {
            let scope = Scope::new(&basis).with(Variable::Horizon, 1.0).with(Variable::Time, t);
            [scope.with(Variable::Xk, x).scalar(&cost).unwrap()]
        });
        let truth = direct(&basis, &x, |s, x, _| (x - (-2000.0 * (s - 0.93).powi(2)).exp()).powi(power));
        assert!((program.compile().at([&[0.43], &x])[0][0] - truth).abs() < 1e-7);
    }
}

#[test]
fn images_under_one_operator_are_added_before_it() {
    let map = hilbert::Operator::from_fn(2, 2, |i, j| (1 + i + 2 * j) as f64);
    let program = Function::new([2, 2], |[x, y]| [x + x.apply(&map) + 3.0 * y.apply(&map)]).compile();
    assert_eq!(program.at([&[1.0, 0.0], &[0.0, 1.0]]), [[11.0, 14.0]]);
    assert_eq!(program.tape().filter(|line| matches!(line.operation, Operation::Linear(_))).count(), 1);
}

#[test]
fn mistakes_are_placed_and_explained() {
    let deep = "(".repeat(5000);
    let cases = [
        ("1 + x * k", "x * k", "integral"),
        ("2 x", "x", "*"),
        ("sum(z^2)", "z", "zk"),
        ("integal(x)", "integal", "integral"),
        ("0,5", ",", "point"),
        (&deep, "(", "nested"),
    ];
    for (text, place, remedy) in cases {
        let Err(Error::Syntax { span, message }) = parse(text, &Default::default()) else {
            panic!("{text} parsed")
        };
        assert!(&text[span] == place && message.contains(remedy), "{text}: {message}");
    }
}

#[test]
fn the_deepest_term_fits_on_a_threads_stack() {
    let basis = Basis::sine(2).unwrap();
    let chain = (3..hilbert_expr::MAX_DEPTH / 2).fold(Term::state(&basis), |term, _| (term + 0.0).tanh());
    assert!(scalar(&basis, &chain.integral()).compile().at([&[1.0, 0.0]])[0][0] > 0.0);
    assert!((0..9).fold(chain, |term, _| term.sin()).kind().is_err());
}

#[test]
fn a_logarithm_of_tiny_exponentials_stays_finite() {
    let program =
        scalar(&Basis::euclidean(2).unwrap(), &term("log(exp(-500 * xk[1]) + exp(-500 * xk[2]))")).compile();
    assert!(
        (program.run([&block::repeated::<f32>(&[1.0, 1.0])], &mut Vec::new())[0][0][0] - (2f32.ln() - 500.0))
            .abs()
            < 1e-3
    );
}

#[derive(Debug)]
struct Cube;

impl BlockMap for Cube {
    fn output(&self, _: usize) -> usize {
        1
    }
    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]) {
        out[0] = Row::from_fn(|i| x[0][i].powi(3));
    }
    fn pull_back(&self, x: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]) {
        out[0] = Row::from_fn(|i| 3.0 * x[0][i].powi(2) * cotangent[0][i]);
    }
}

#[test]
fn a_map_given_by_code_has_two_derivatives() {
    let basis = Basis::euclidean(1).unwrap();
    let f = scalar(&basis, &Term::state(&basis).map(Cube).sum().powi(2));
    let program = Function::new([1], |[x]| f.call([x]).map(|value| value.gradient(x).gradient(x))).compile();
    assert!((program.at([&[2.0]])[0][0] / 480.0 - 1.0).abs() < 1e-4);
}

/// max(x, 0)² + |x|, whose pull-back is right if the factor is 2.
#[derive(Debug)]
struct Kinked(f64);

impl BlockMap for Kinked {
    fn output(&self, input: usize) -> usize {
        input
    }
    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]) {
        out.iter_mut().zip(x).for_each(|(out, x)| *out = Row(x.map(|x| x.max(0.0).powi(2) + x.abs())));
    }
    fn pull_back(&self, x: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]) {
        for ((out, x), cotangent) in out.iter_mut().zip(x).zip(cotangent) {
            *out = Row::from_fn(|i| (self.0 * x[i].max(0.0) + x[i].signum()) * cotangent[i]);
        }
    }
}

#[test]
fn a_wrong_pull_back_is_refused_and_kinks_are_not() {
    let basis = Basis::euclidean(40).unwrap();
    let check = |factor: f64, size: f64| {
        let term = (2.0 * Term::state(&basis)).map(Kinked(factor)).sum();
        assert!(term.is_opaque());
        let x: Vec<_> = (0..40).map(|k| Row::from_fn(|i| size * ((k * 64 + i) as f64).sin())).collect();
        scalar(&basis, &term).check_pull_backs([&x])
    };
    for size in [0.0, 1e-9, 1.0, 1e9] {
        assert_eq!(check(2.0, size), Ok(()), "{size}");
    }
    for (factor, size) in [(1.0, 1.0), (2.02, 1.0), (2.02, 1e9), (f64::NAN, 1.0)] {
        assert!(
            matches!(check(factor, size), Err(Error::PullBack { map, .. }) if map == "Kinked"),
            "{factor}"
        );
    }
}

#[test]
fn finer_rules_converge_and_exact_ones_stay() {
    let basis = Basis::sine(4).unwrap();
    let value = |text: &str, fineness| {
        let scope = Scope::new(&basis).with(Variable::Xk, Expr::constant(&[1.0, 0.0, 0.0, 0.0]));
        scope.with(Variable::Time, 0.3).finer(fineness).number(&term(text)).unwrap()
    };
    // Each has x = √2 sin(πs), and the second is J₀(30√2).
    let wave = Grid::midpoint(1.0, 999).integrate(|s| (30.0 * 2f64.sqrt() * (PI * s).sin()).cos());
    let cases = [
        ("integral(step(x - 1))", 0.5, 1e-4),
        ("integral(cos(30 * x))", wave, 1e-12),
        ("integral(step(x^2 - 1.5))", 1.0 / 3.0, 1e-4),
        ("integral(step(s - t))", 0.7, 1e-4),
        ("integral(1e3 * exp(-(1e3 * (s - t))^2))", PI.sqrt(), 1e-9),
        ("integral((x^2 / 2)^2000)", (1.0 - 1.0 / 16e3) / (2000.0 * PI).sqrt(), 1e-9),
    ];
    for (text, truth, tolerance) in cases {
        assert!(term(text).needs_quadrature(), "{text}");
        assert!((value(text, 256) - truth).abs() < tolerance, "{text}: {} vs {truth}", value(text, 256));
    }
    for text in
        ["integral((x - t * exp(s))^4 / (1 + s))", "tanh(integral(x^3)) + at(exp(x), 0.2) + sum(abs(xk))"]
    {
        assert!(!term(text).needs_quadrature() && value(text, 1) == value(text, 8), "{text}");
    }
}

#[test]
fn a_list_gives_the_leading_modes_wherever_it_stands() {
    let lists = [("one", &[1.0][..]), ("two", &[1.0, 2.0]), ("four", &[1.0, 2.0, 3.0, 4.0])];
    let names = lists.map(|(name, values)| (name.to_string(), Term::list(values))).into();
    let scope = Scope::new(&Basis::euclidean(3).unwrap())
        .with(Variable::Xk, Expr::constant(&[1.0, 10.0, 100.0]))
        .with(Variable::Zk, Expr::constant(&[5.0, 7.0]));
    let number = |text| scope.number(&parse(text, &names).unwrap());
    let cases = [
        ("sum(one * xk)", 1.0),
        ("sum(xk - two)", 108.0),
        ("sum((1 + one) * xk)", 112.0),
        ("sum(cos(0 * two) * xk)", 111.0),
        ("sum((1 + one) * zk)", 17.0),
        ("sum(one + two)", 4.0),
        ("sum(1 + two) + mean(two)", 7.0),
        ("two[2] + two[3]", 2.0),
        ("four[4] + mean(four * two)", 5.25),
    ];
    for (text, truth) in cases {
        assert_eq!(number(text), Ok(truth), "{text}");
    }
    assert_eq!(number("sum(four * xk)"), Err(Error::Lengths(4, 3)));
    assert!(matches!(number("two[4]"), Err(Error::Element { elements: 3, .. })));
    assert_eq!(scope.state(&names["one"]).unwrap().as_constant().unwrap(), [1.0, 0.0, 0.0]);
    let total = hilbert::Operator::from_fn(1, 5, |_, _| 1.0);
    assert_eq!(scope.number(&(1.0 + &names["two"]).apply(&total).sum()), Ok(8.0));

    // Version 0.1 took the mean of a list over its own elements, and its saved terms still do.
    let saved: Term = serde_json::from_str(r#"[[{"list": [1.0, 2.0]}, []], ["mean", [0]]]"#).unwrap();
    assert_eq!(scope.number(&saved), Ok(1.5));
}

#[test]
fn wide_blocks_in_strips_give_what_plain_arithmetic_does() {
    // No multiple of a strip, with sums that later operations read and values that outlive them.
    let n = 1000 + 7;
    let weights = Vec::from_iter((0..n).map(|k| (k as f64).cos()));
    let function = Function::new([n], |[x]| {
        let wave = (x * Expr::constant(&weights)).sin();
        let centred = &wave - wave.sum() / n as f64;
        [centred.dot(x) * centred.select((0..n).rev()) + wave * x.sum()]
    });
    let x: Vec<_> = (0..n).map(|k| Row::from_fn(|lane| ((k * lane) as f64).sqrt().cos())).collect();
    let (program, mut scratch) = (function.compile(), Vec::new());
    let [images] = program.run([&x], &mut scratch);
    for lane in [1, 63] {
        let x = block::lane(&x, lane);
        let wave: Vec<_> = x.iter().zip(&weights).map(|(x, weight)| (x * weight).sin()).collect();
        let (mean, total) = (wave.iter().sum::<f64>() / n as f64, x.iter().sum::<f64>());
        let product: f64 = wave.iter().zip(&x).map(|(wave, x)| (wave - mean) * x).sum();
        for found in [block::lane(images, lane), program.at([&x])[0].clone()] {
            let truth = |k: usize| product * (wave[n - 1 - k] - mean) + wave[k] * total;
            assert!((0..n).all(|k| (found[k] - truth(k)).abs() < 1e-9));
        }
    }
}

#[test]
fn a_long_chain_is_dropped_without_recursion() {
    let x = Expr::input(1);
    let chain = (0..200_000).fold(x.clone(), |sum, _| sum + &x);
    assert_eq!(Function { inputs: [x], outputs: [chain] }.compile().at([&[1.0]]), [[200_001.0]]);
}

#[test]
fn wide_parts_are_joined_and_a_long_tail_is_summed() {
    let n = 300;
    let function = Function::new([n], |[x]| {
        let joined = Expr::concat(&[x.sin(), x.sum(), x.clone(), Expr::from(7.0)]);
        // The first sum must not write over what the second still reads.
        [&joined + x.cos().embed(1, 2 * n + 2) + joined]
    });
    let (x, mut scratch) = (Vec::from_iter((0..n).map(|k| k as f64 / 100.0)), Vec::new());
    let joined =
        Vec::from_iter(x.iter().map(|x| x.sin()).chain([x.iter().sum()]).chain(x.clone()).chain([7.0]));
    let found = block::lane(function.compile().run([&block::repeated::<f64>(&x)], &mut scratch)[0], 5);
    let added = |k: usize| if (1..=n).contains(&k) { x[k - 1].cos() } else { 0.0 };
    assert!((0..joined.len()).all(|k| (found[k] - 2.0 * joined[k] - added(k)).abs() < 1e-9));

    // Each term of the tail is below the rounding of the first.
    let terms = Vec::from_iter((0..20_001).map(|k| if k == 0 { 1.0 } else { 5e-8 }));
    let sum = Function::new([terms.len()], |[x]| [x.sum()]).compile();
    assert!((sum.run([&block::repeated::<f32>(&terms)], &mut Vec::new())[0][0][0] - 1.001).abs() < 5e-5);
}
