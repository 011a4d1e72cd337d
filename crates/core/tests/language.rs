//! The parser, printer, derivatives, compiler and interval arithmetic.

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{
    Digits, Expr, Interval, MAX_DEPTH, MAX_NESTING, MAX_SIZE, Node, Op, ParseError, ParseErrorKind, Program,
    Rng, parse, print, reference,
};

const NAMES: [&str; 3] = ["x", "y", "z"];

fn read(text: &str) -> Result<Expr, ParseError> {
    parse(text, |name| NAMES.iter().position(|known| *known == name))
}

fn random_cases(count: u64) -> impl Iterator<Item = (Expr, Vec<f64>)> {
    (0..count).map(|case| {
        let mut rng = Rng::stream(case, &[]);
        let size = 1 + rng.below(25);
        (random_expr(&mut rng, size, Op::ALL, 3), random_columns(&mut rng, 3, 1).concat())
    })
}

#[test]
fn precedence_and_spellings_are_pythons() {
    for (text, expected) in [
        ("-x**2", -4.0),
        ("-2**2", -4.0),
        ("2**-x", 0.25),
        ("x**y**2", 512.0),
        ("x^y*2", 16.0),
        ("z - y - x", 0.0),
        ("z/x/x", 1.25),
        ("+x - -y", 5.0),
        ("1.5e1 + .5 + 2. + 1E-1*10", 18.5),
        ("ln(exp(1)) + arctan(0) + minimum(x, y)", 3.0),
        ("cos(pi)", -1.0),
        ("where(x < y, 1, z) + where(x > y, 1, z)", 6.0),
        ("where(x + 1 >= y, z, x*y) + where(x != 2, x + x, y)", 8.0),
        ("sign(0) + sign(-x)", -1.0),
    ] {
        assert_eq!(reference::value(&read(text).unwrap(), &[2.0, 3.0, 5.0]), expected, "{text}");
    }
}

#[test]
fn errors_point_at_the_place() {
    for (text, character, words) in [
        ("x + ", 5, "expected a number"),
        ("x + w*2", 5, "unknown name `w`"),
        ("2*foo(x)", 3, "unknown function `foo`"),
        ("(x + y", 7, "`)`"),
        ("2x", 2, "expected an operator"),
        ("min(x)", 6, "takes 2 arguments"),
        ("sin(x, y)", 6, "takes 1 argument "),
        ("where(x, y, z)", 8, "a comparison"),
        ("x < y", 3, "expected an operator"),
        ("x*1e999", 3, "not a finite number"),
        ("1.2.3", 1, "not a finite number"),
        ("x + é$", 5, "unknown name `é`"),
        ("", 1, "expected a number"),
    ] {
        let error = read(text).unwrap_err();
        assert_eq!(error.character, character, "{text}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
    assert!(read("x + w*2").unwrap_err().to_string().ends_with("\n  x + w*2\n      ^"));
}

#[test]
fn formulas_at_the_limits_work_and_past_them_are_refused() {
    let chain = |terms| vec!["x"; terms].join("+");
    let longest = read(&chain(MAX_DEPTH)).unwrap();
    assert_eq!(read(&print(&longest, &NAMES, Digits::All)).unwrap(), longest);
    assert_eq!(Program::compile(&longest).instructions().len(), MAX_DEPTH);
    for (text, limit) in [
        (chain(MAX_DEPTH + 1), MAX_DEPTH),
        ("(".repeat(1_000_000), MAX_NESTING),
        ("-".repeat(1_000_000), MAX_NESTING),
        (vec![format!("({})", chain(1000)); 11].join("*"), MAX_SIZE),
    ] {
        assert!(matches!(read(&text).unwrap_err().kind, ParseErrorKind::Limit(found, _) if found == limit));
    }
}

#[test]
fn printing_and_parsing_again_gives_the_same_values() {
    let mut rng = Rng::stream(1, &[]);
    for (mut expr, row) in random_cases(5000) {
        if let Some(position) = (0..expr.size()).find(|&position| expr.constant_at(position).is_some()) {
            let any = f64::from_bits(rng.bits());
            expr.set_constant(position, if any.is_finite() { any } else { -0.0 });
        }
        let text = print(&expr, &NAMES, Digits::All);
        let (before, after) = (reference::value(&expr, &row), reference::value(&read(&text).unwrap(), &row));
        assert!(before.to_bits() == after.to_bits() || (before.is_nan() && after.is_nan()), "{text}");
    }
}

#[test]
fn printing_uses_the_brackets_that_are_needed() {
    for text in [
        "x - (y - z)",
        "x/(y*z)",
        "(-x)**2",
        "-x**2",
        "(x**y)**z",
        "x**(-1.5)",
        "-(x + y)*z",
        "2*pi*x + 1e-9",
        "(-2)**x",
    ] {
        assert_eq!(print(&read(text).unwrap(), &NAMES, Digits::All), text);
    }
    assert_eq!(
        print(&read("1.23456789*x + 129999.99").unwrap(), &NAMES, Digits::Significant(4)),
        "1.235*x + 130000"
    );
}

#[test]
fn derivatives_match_central_differences() {
    let mut checked = 0;
    for (expr, row) in random_cases(5000) {
        let derivatives = reference::derivatives(&expr, &row);
        let exact: f64 =
            (0..expr.size()).filter(|&at| expr.nodes()[at] == Node::Var(1)).map(|at| derivatives[at]).sum();
        let at = |step: f64| reference::value(&expr, &[row[0], row[1] + step, row[2]]);
        let [coarse, fine] = [1e-5, 1e-6].map(|step| (at(step) - at(-step)) / (2.0 * step));
        let tame = reference::node_values(&expr, &row).iter().all(|value| value.abs() < 1e3);
        if tame && exact.is_finite() && (coarse - fine).abs() < 1e-6 * fine.abs() && fine.abs() > 1e-3 {
            checked += 1;
            assert!(
                (exact - fine).abs() < 1e-4 * fine.abs(),
                "{}: {exact} {fine}",
                print(&expr, &NAMES, Digits::All)
            );
        }
    }
    assert!(checked > 500, "{checked}");
}

#[test]
fn intervals_hold_every_value_in_their_box() {
    let mut rng = Rng::stream(2, &[]);
    let mut proved = 0;
    for (expr, corner) in random_cases(3000) {
        let inputs: Vec<_> =
            corner.iter().map(|&low| Interval { low, high: low + rng.uniform(0.0, 2.0) }).collect();
        let Some(bounds) = Interval::of(&expr, &inputs) else { continue };
        proved += 1;
        for _ in 0..20 {
            let row: Vec<f64> = inputs.iter().map(|input| rng.uniform(input.low, input.high)).collect();
            let value = reference::value(&expr, &row);
            let slack = 1e-12 * value.abs();
            assert!(
                bounds.low - slack <= value && value <= bounds.high + slack,
                "{}",
                print(&expr, &NAMES, Digits::All)
            );
        }
    }
    assert!(proved > 500, "{proved}");
    for pole in ["1/x", "x**-2", "log(abs(x))", "tan(2*x)", "1/(x**2 - 0.01)"] {
        assert_eq!(Interval::of(&read(pole).unwrap(), &[Interval { low: -1.0, high: 1.0 }]), None, "{pole}");
    }
}
