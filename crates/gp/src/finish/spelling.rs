//! Spells powers and quotients with the operators that the user allowed.

use evolute_core::{Expr, Node, Op, reference};

use crate::config::Operators;

/// `expr` with `x*x` for `x**2` where `**` is not allowed, and `x**0.5` or `x**(-1)` where `sqrt`
/// or `/` is not.
pub(crate) fn respell(expr: &Expr, operators: &Operators) -> Expr {
    let mut stack: Vec<Expr> = Vec::new();
    for &node in expr.nodes() {
        let arguments = stack.split_off(stack.len() - node.arity());
        let whole = Expr::new(arguments.iter().flat_map(Expr::nodes).copied().chain([node]).collect());
        stack.push(match node {
            Node::Op(op) if !operators.has(op) => without(op, arguments).unwrap_or(whole),
            _ => whole,
        });
    }
    stack.swap_remove(0)
}

/// `op` of `arguments` in other words, if there are any.
fn without(op: Op, arguments: Vec<Expr>) -> Option<Expr> {
    let number = |expr: &Expr| expr.variables().next().is_none().then(|| reference::value(expr, &[]));
    let first = arguments.first()?.clone();
    let last = arguments.last()?.clone();
    match (op, number(&first), number(&last)) {
        (Op::Sqrt | Op::Div | Op::Pow, Some(a), Some(b)) => Some(Expr::constant(op.value([a, b, 0.0]))),
        (Op::Sqrt, ..) => Some(first.pow(0.5)),
        (Op::Div, _, Some(divisor)) => Some(Expr::constant(divisor.recip()) * first),
        (Op::Div, ..) => Some(first * last.pow(-1.0)),
        (Op::Pow, _, Some(exponent)) if exponent > 0.0 && (2.0 * exponent).fract() == 0.0 => {
            let root = (exponent.fract() != 0.0).then(|| first.clone().apply(Op::Sqrt, &[]));
            std::iter::repeat_n(first, exponent as usize).chain(root).reduce(|a, b| a * b)
        }
        _ => None,
    }
}
