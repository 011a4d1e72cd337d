//! The simplifier keeps values, and reaches the forms that a reader expects.

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{Algebra, Digits, Expr, Op, Rng, parse, print, reference};

const NAMES: [&str; 3] = ["x", "y", "z"];

/// `x` has both signs.
fn algebra() -> Algebra {
    Algebra::new(vec![false, true, true])
}

fn read(text: &str) -> Expr {
    parse(text, |name| NAMES.iter().position(|known| *known == name)).unwrap()
}

fn show(expr: &Expr) -> String {
    print(expr, &NAMES, Digits::Significant(12))
}

#[test]
fn formulas_come_out_as_a_reader_would_write_them() {
    for (text, expected) in [
        ("x + x + 0*y + (2 + 3)", "2*x + 5"),
        ("x*x*y/y", "x**2"),
        ("x - x", "0"),
        ("-(-x)*1", "x"),
        ("-x*y", "-x*y"),
        ("sqrt(y**2)", "y"),
        ("sqrt(x**2)", "sqrt(x**2)"),
        ("y**0.5*z**-0.5", "sqrt(y/z)"),
        ("y*sqrt(y)", "y**1.5"),
        ("exp(x)*exp(y)/exp(x)", "exp(y)"),
        ("log(exp(x)*y**2)", "x + 2*log(y)"),
        ("cos(-x) + sin(-y)", "cos(x) - sin(y)"),
        ("-1/(y/z - 1)*x", "x/(1 - y/z)"),
        ("6*y/(2*y + 5)", "3*y/(y + 2.5)"),
        ("x*y + x*z", "x*(y + z)"),
        ("0.07957747154594767*x/y**2", "x/(4*pi*y**2)"),
        ("-6.283185307179586*x", "-2*pi*x"),
        ("0.3989422804014327*exp(-0.5*x**2)", "exp(-0.5*x**2)/sqrt(2*pi)"),
        ("x*(2/3)", "2*x/3"),
        ("sqrt(4**x)", "2**x"),
        ("where(x + 1 < 3, y, z)", "where(x < 2, y, z)"),
        ("4*z*max(x/4, 1)", "z*max(x, 4)"),
        ("-2*where(2*x < 3, 1, 5)", "where(x < 1.5, -2, -10)"),
        ("where(1 < 2, x, y)", "x"),
    ] {
        assert_eq!(show(&algebra().present(&read(text))), expected, "{text}");
    }
}

#[test]
fn parametrised_forms_have_each_useful_constant_once() {
    for (text, expected) in [
        ("z*y", "1*y*z"),
        ("sin(x)/(2*y + 4*z)", "0.5*sin(1*x)/(y + 2*z)"),
        ("log(y) + 2", "1*log(y) + 2"),
        ("x*log(y)", "1*x*log(1*y)"),
        ("3", "3"),
    ] {
        assert_eq!(show(&algebra().parametrise(&read(text)).unwrap()), expected, "{text}");
    }
    assert_eq!(algebra().parametrise(&read("x + log(-1)")), None);
}

#[test]
fn every_rewriting_keeps_the_values() {
    const ALGEBRAIC: &[Op] =
        &[Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mul, Op::Pow, Op::Sqrt, Op::Exp, Op::Log, Op::Neg];
    let algebra = algebra();
    let mut checked = 0;
    for case in 0..20_000 {
        let mut rng = Rng::stream(case, &[]);
        let size = 1 + rng.below(20);
        let expr = random_expr(&mut rng, size, if case % 3 == 0 { Op::ALL } else { ALGEBRAIC }, 3);
        let row = random_columns(&mut rng, 3, 1).concat();
        let values = reference::node_values(&expr, &row);
        let jumps =
            expr.nodes().iter().any(|node| matches!(node, evolute_core::Node::Op(Op::Where | Op::Sign)));
        // Exact zeros and ties come from parts such as x - x, where rounding decides a branch.
        if !values.iter().all(|value| (1e-4..1e4).contains(&value.abs()) || (!jumps && *value == 0.0)) {
            continue;
        }
        let expected = values[expr.root()];
        let rewritten = [
            Some(algebra.simplify(&expr)),
            Some(algebra.present(&expr)),
            algebra.parametrise(&expr),
            algebra.factorise(&expr),
            algebra.expand(&expr),
        ];
        for form in rewritten.iter().flatten() {
            checked += 1;
            let value = reference::value(form, &row);
            assert!(
                (value - expected).abs() <= 1e-7 * (1.0 + expected.abs()),
                "{} became {} at {row:?}",
                show(&expr),
                show(form)
            );
        }
    }
    assert!(checked > 40_000, "{checked}");
}
