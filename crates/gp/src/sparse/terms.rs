//! Takes formulas apart into terms and factors.

use evolute_core::{Expr, Node, Op};

/// The terms of a sum, with their coefficients. What is no sum is one term.
pub(crate) fn terms(sum: &Expr) -> Vec<Expr> {
    let mut terms = Vec::new();
    let mut root = sum.root();
    while sum.nodes()[root] == Node::Op(Op::Add) {
        terms.push(sum.subtree(root - 1));
        root = sum.span(root - 1).start - 1;
    }
    terms.push(sum.subtree(root));
    terms
}

/// The factors of a product that read a variable. A divisor is a factor to the power of -1.
pub(crate) fn factors(product: &Expr) -> Vec<Expr> {
    split(product).1
}

fn split(product: &Expr) -> (f64, Vec<Expr>) {
    let mut coefficient = 1.0;
    let mut factors = Vec::new();
    let mut pending = vec![(product.root(), false)];
    while let Some((root, divides)) = pending.pop() {
        match product.nodes()[root] {
            Node::Op(op @ (Op::Mul | Op::Div)) => {
                pending.push((root - 1, divides != (op == Op::Div)));
                pending.push((product.span(root - 1).start - 1, divides));
            }
            Node::Op(Op::Neg) => {
                coefficient = -coefficient;
                pending.push((root - 1, divides));
            }
            Node::Const(value) if divides => coefficient /= value,
            Node::Const(value) => coefficient *= value,
            _ if divides => factors.push(product.subtree(root).pow(-1.0)),
            _ => factors.push(product.subtree(root)),
        }
    }
    (coefficient, factors)
}

/// The number that multiplies the [`factors`] of a product.
pub(crate) fn coefficient(product: &Expr) -> f64 {
    split(product).0
}

/// The product of `factors`, which is 1 if there are none.
pub(crate) fn product(factors: impl IntoIterator<Item = Expr>) -> Expr {
    factors.into_iter().reduce(|product, factor| product * factor).unwrap_or(Expr::constant(1.0))
}

/// The sum of `terms`, which is 0 if there are none.
pub(crate) fn sum(terms: impl IntoIterator<Item = Expr>) -> Expr {
    terms.into_iter().reduce(|sum, term| sum + term).unwrap_or(Expr::constant(0.0))
}

/// The roots of the sums in a formula that are no part of a longer one, and of all that could become such a sum: the
/// whole formula, the argument of a function, a divisor, and the base of a power other than a variable.
pub(crate) fn sum_roots(expr: &Expr) -> Vec<usize> {
    let nodes = expr.nodes();
    let mut roots = vec![expr.root()];
    for (arguments, &node) in expr.arguments().into_iter().zip(nodes) {
        let is_sum = |argument: &usize| nodes[*argument] == Node::Op(Op::Add);
        match node {
            Node::Op(Op::Add | Op::Sub | Op::Neg) | Node::Const(_) | Node::Var(_) => {}
            Node::Op(Op::Mul | Op::Div) => roots.extend(arguments[..2].iter().copied().filter(is_sum)),
            Node::Op(Op::Pow) if matches!(nodes[arguments[0]], Node::Var(_) | Node::Const(_)) => {}
            Node::Op(op) if op.arity() == 1 || op == Op::Pow => roots.push(arguments[0]),
            Node::Op(_) => {}
        }
    }
    roots
}

/// The whole power to which each of so many `variables` is most nearly a factor of `term`.
pub(crate) fn rounded_exponents(term: &Expr, variables: usize) -> Vec<i32> {
    let mut exponents = vec![0.0_f64; variables];
    for (variable, exponent) in factors(term).iter().filter_map(power_of_variable) {
        exponents[variable] += exponent;
    }
    exponents.into_iter().map(whole_exponent).collect()
}

/// The nearest exponent that a monomial may have.
pub(crate) fn whole_exponent(exponent: f64) -> i32 {
    exponent.round().clamp(-8.0, 8.0) as i32
}

/// Whether `factor` is a variable to a constant power.
pub(crate) fn is_power_of_variable(factor: &Expr) -> bool {
    power_of_variable(factor).is_some()
}

/// The variable and the exponent of such a `factor`.
pub(crate) fn power_of_variable(factor: &Expr) -> Option<(usize, f64)> {
    match peeled(factor) {
        (&[Node::Var(variable)], exponent) => Some((variable as usize, exponent)),
        _ => None,
    }
}

/// `factor` as a base that is no power, and its exponent.
pub(crate) fn base_and_exponent(factor: &Expr) -> (Expr, f64) {
    let (base, exponent) = peeled(factor);
    (Expr::new(base.to_vec()), exponent)
}

fn peeled(factor: &Expr) -> (&[Node], f64) {
    let (mut base, mut exponent) = (factor.nodes(), 1.0);
    loop {
        (base, exponent) = match base {
            [rest @ .., Node::Op(Op::Sqrt)] => (rest, exponent / 2.0),
            [rest @ .., Node::Const(power), Node::Op(Op::Pow)] => (rest, exponent * power),
            _ => return (base, exponent),
        };
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::conformance::random_expr;
    use evolute_core::{Algebra, Rng, reference};

    use super::*;
    use crate::testing::formula;

    #[test]
    fn the_parts_of_a_formula_make_it_again() {
        let rng = &mut Rng::stream(0, &[]);
        let ops = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Sin];
        for _ in 0..200 {
            let Some(expr) = Algebra::default().parametrise(&random_expr(rng, 15, &ops, 3)) else { continue };
            let again = sum(terms(&expr).iter().map(|term| product(factors(term)) * coefficient(term)));
            let [old, new] = [expr, again].map(|expr| reference::value(&expr, &[0.73, 1.9, -1.3]));
            assert!((old - new).abs() <= 1e-9 * (1.0 + old.abs()), "{old} and {new}");
        }
    }

    #[test]
    fn only_a_base_is_a_power_of_a_variable() {
        let powers =
            ["y", "sqrt(x)**3", "2**x", "x**y", "sin(x)**2"].map(|text| power_of_variable(&formula(text)));
        assert_eq!(powers, [Some((1, 1.0)), Some((0, 1.5)), None, None, None]);
    }
}
