//! The derivative of a formula, as a formula.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_10};

use crate::{Expr, Lowered, Node, Op};

impl Expr {
    /// The derivative by a variable wherever the formula has one, or nothing if that is 0 everywhere.
    /// Its size is at most in proportion to the square of the formula's, but for `min` and `max`.
    pub fn derivative(&self, variable: usize) -> Option<Expr> {
        let slope = |node: Node, arguments: Vec<(Expr, Option<Expr>)>| {
            let (values, slopes): (Vec<Expr>, Vec<Option<Expr>>) = arguments.into_iter().unzip();
            let whole = Expr::new(values.iter().flat_map(Expr::nodes).copied().chain([node]).collect());
            let slope = match node {
                Node::Op(op) if slopes.iter().any(Option::is_some) => chain(op, &values, &whole, slopes),
                Node::Var(read) if read as usize == variable => Some(Expr::constant(1.0)),
                _ => None,
            };
            (whole, slope)
        };
        Lowered::inline(self).expr.fold(slope).1
    }
}

/// The derivative of `whole`, which is `op` of `values`, from theirs.
fn chain(op: Op, values: &[Expr], whole: &Expr, slopes: Vec<Option<Expr>>) -> Option<Expr> {
    let (a, b, v) = (|| values[0].clone(), || values[values.len() - 1].clone(), || whole.clone());
    let one = || Expr::constant(1.0);
    let call = |op: Op| a().apply(op, &[]);
    // A branch that is not taken may be NaN, so it is selected and not multiplied by 0.
    let select = |test: Expr, yes: usize, no: usize| {
        let [yes, no] = [yes, no].map(|at| slopes[at].clone().unwrap_or(Expr::constant(0.0)));
        Some(test.apply(Op::Where, &[&yes, &no]))
    };
    let partial = |argument: usize| match (op, argument) {
        (Op::Add, _) | (Op::Sub, 0) => one(),
        (Op::Sub | Op::Neg, _) => Expr::constant(-1.0),
        (Op::Mul, _) => values[1 - argument].clone(),
        (Op::Div, 0) => one() / b(),
        (Op::Div, _) => v() / b() * -1.0,
        (Op::Pow, 0) => match *b().nodes() {
            [Node::Const(2.0)] => a() * 2.0,
            [Node::Const(exponent)] => a().pow(exponent - 1.0) * exponent,
            _ => b() * a().apply(Op::Pow, &[&(b() - 1.0)]),
        },
        (Op::Pow, _) => v() * call(Op::Log),
        (Op::Abs, _) => call(Op::Sign),
        (Op::Sqrt, _) => Expr::constant(0.5) / v(),
        (Op::Exp, _) => v(),
        (Op::Log, _) => one() / a(),
        (Op::Log10, _) => Expr::constant(LN_10.recip()) / a(),
        (Op::Sin, _) => call(Op::Cos),
        (Op::Cos, _) => call(Op::Sin) * -1.0,
        (Op::Tan, _) => v().pow(2.0) + 1.0,
        (Op::Asin, _) => (one() - a().pow(2.0)).pow(-0.5),
        (Op::Acos, _) => (one() - a().pow(2.0)).pow(-0.5) * -1.0,
        (Op::Atan, _) => one() / (a().pow(2.0) + 1.0),
        (Op::Sinh, _) => call(Op::Cosh),
        (Op::Cosh, _) => call(Op::Sinh),
        (Op::Tanh, _) => one() - v().pow(2.0),
        (Op::Erf, _) => (a().pow(2.0) * -1.0).apply(Op::Exp, &[]) * FRAC_2_SQRT_PI,
        _ => unreachable!("{op:?} is written out, or has no partial derivatives"),
    };
    match op {
        Op::Sign | Op::Less | Op::LessEqual | Op::Equal => None,
        Op::Where => select(a(), 1, 2),
        Op::Min => select(a().apply(Op::Less, &[&b()]), 0, 1),
        Op::Max => select(b().apply(Op::Less, &[&a()]), 0, 1),
        _ => {
            let term = |(argument, slope): (usize, &Option<Expr>)| {
                let (slope, partial) = (slope.clone()?, partial(argument));
                Some(if slope == one() {
                    partial
                } else if partial == one() {
                    slope
                } else {
                    partial * slope
                })
            };
            slopes.iter().enumerate().filter_map(term).reduce(|sum, term| sum + term)
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::conformance::random_expr;
    use crate::{Node, Op, Rng, reference};

    #[test]
    fn it_agrees_with_reverse_accumulation() {
        let (mut rng, mut compared) = (Rng::stream(0, &[]), 0);
        for _ in 0..3000 {
            let size = 2 + rng.below(14);
            let expr = random_expr(&mut rng, size, Op::ALL, 2);
            let row = [rng.uniform(0.1, 0.9), rng.uniform(-2.0, 2.0)];
            let by_node = expr.nodes().iter().zip(reference::derivatives(&expr, &row));
            let parts: Vec<f64> =
                by_node.filter(|(node, _)| **node == Node::Var(0)).map(|pair| pair.1).collect();
            let got = expr.derivative(0).map_or(0.0, |slope| reference::value(&slope, &row));
            if (got + parts.iter().sum::<f64>()).is_finite() && reference::value(&expr, &row).is_finite() {
                let size: f64 = parts.iter().map(|part| part.abs()).sum();
                assert!((got - parts.iter().sum::<f64>()).abs() <= 1e-7 * size + 1e-12, "{expr:?}");
                compared += usize::from(got != 0.0);
            }
        }
        assert!(compared > 500, "{compared}");
    }
}
