//! Gives each listed constant the sign of its term: in `a - 2*x` the coefficient is -2.

use evolute_core::{Expr, Node, Op};
use evolute_gp::Inference;

/// Negates each constant of `inference`, from the `first` on, that leads a subtracted term. Its shape and its
/// covariance change with it, so they still describe the same formula over so many `inputs`.
pub(super) fn apply(inference: &mut Inference, inputs: usize, first: usize) {
    let nodes = inference.shape.nodes();
    let is_coefficient = |node| matches!(node, Node::Var(at) if at as usize >= inputs + first);
    let subtracted = subtracted(&inference.shape, is_coefficient);
    let is_flipped = |index: usize| {
        let place = nodes.iter().position(|node| *node == Node::Var((inputs + index) as u32));
        place.is_some_and(|place| subtracted[place])
    };
    let signs: Vec<f64> =
        (0..inference.values.len()).map(|at| if is_flipped(at) { -1.0 } else { 1.0 }).collect();
    inference.shape = inference.shape.substitute(|at| match at.checked_sub(inputs) {
        Some(index) if signs[index] < 0.0 => Expr::variable(at).apply(Op::Neg, &[]),
        _ => Expr::variable(at),
    });
    inference.values.iter_mut().zip(&signs).for_each(|(value, sign)| *value *= sign);
    for (row, own) in inference.covariance.iter_mut().zip(&signs) {
        row.iter_mut().zip(&signs).for_each(|(entry, other)| *entry *= own * other);
    }
}

/// Returns `expr` with each constant as it is listed, which is with the sign of its term. That is another formula.
pub(super) fn as_listed(expr: &Expr) -> Expr {
    let subtracted = subtracted(expr, |node| matches!(node, Node::Const(_)));
    let signed = |(&node, is_subtracted): (&Node, bool)| match node {
        Node::Const(value) if is_subtracted => Node::Const(-value),
        other => other,
    };
    Expr::new(expr.nodes().iter().zip(subtracted).map(signed).collect())
}

/// Returns, for each node, whether it is the first coefficient of a term that is subtracted or negated. A
/// coefficient is the term itself, one of its factors or its numerator.
fn subtracted(expr: &Expr, is_coefficient: impl Fn(Node) -> bool) -> Vec<bool> {
    let arguments = expr.arguments();
    let mut subtracted = vec![false; arguments.len()];
    // Each subtree's coefficient, if it has one. Arguments come before their operator.
    let mut coefficients: Vec<Option<usize>> = Vec::new();
    for (place, (&node, &[left, right, _])) in expr.nodes().iter().zip(&arguments).enumerate() {
        let (coefficient, negated) = match node {
            Node::Op(Op::Mul) => (coefficients[left].or(coefficients[right]), None),
            Node::Op(Op::Div) => (coefficients[left], None),
            Node::Op(Op::Neg) => (coefficients[left], coefficients[left]),
            Node::Op(Op::Sub) => (None, coefficients[right]),
            _ => (is_coefficient(node).then_some(place), None),
        };
        if let Some(negated) = negated {
            subtracted[negated] = !subtracted[negated];
        }
        coefficients.push(coefficient);
    }
    subtracted
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_constant_takes_the_sign_of_its_own_term() {
        let cases = [
            ("x - 2*x*x", -2.0),
            ("x - 2", -2.0),
            ("x - 2/x", -2.0),
            ("exp(-(2*x))", -2.0),
            ("2 - x", 2.0),
            ("x - x/2", 2.0),
            ("x - x**2", 2.0),
            ("x - sin(2*x)", 2.0),
            ("x - x*(x + 2)", 2.0),
        ];
        let listed = |text: &str| {
            let expr = super::as_listed(&evolute_core::parse(text, |_| Some(0)).unwrap());
            Vec::from_iter((0..expr.size()).filter_map(|position| expr.constant_at(position)))
        };
        for (text, expected) in cases {
            assert_eq!(listed(text), [expected], "{text}");
        }
        assert_eq!(listed("2*x - 2"), [2.0, -2.0]);
    }
}
