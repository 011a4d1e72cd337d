//! Spells powers and quotients with the operators that the user allowed.

use evolute_core::{Expr, Node, Op, small_power};

use crate::Operators;

/// `expr` with `x*x` for `x**2` where `**` is not allowed, and `x**0.5` or `x**(-1)` where `sqrt`
/// or `/` is not.
pub(crate) fn respell(expr: &Expr, operators: &Operators) -> Expr {
    let mut stack: Vec<Expr> = Vec::new();
    for &node in expr.nodes() {
        let mut arguments = stack.split_off(stack.len() - node.arity());
        let Node::Op(op) = node else {
            stack.push(Expr::new(vec![node]));
            continue;
        };
        let first = arguments.remove(0);
        let exponent = arguments.first().and_then(|second| second.constant_at(second.root()));
        stack.push(match (op, exponent.and_then(small_power)) {
            _ if operators.has(op) => first.apply(op, &arguments.iter().collect::<Vec<_>>()),
            (Op::Sqrt | Op::Div, _)
                if first.variables().chain(arguments.iter().flat_map(Expr::variables)).next().is_none() =>
            {
                Expr::constant(evolute_core::reference::value(
                    &first.apply(op, &arguments.iter().collect::<Vec<_>>()),
                    &[],
                ))
            }
            (Op::Sqrt, _) => first.pow(0.5),
            (Op::Div, _) if arguments[0].variables().next().is_none() => {
                Expr::constant(evolute_core::reference::value(&arguments[0], &[]).recip()) * first
            }
            (Op::Div, _) => first * arguments.remove(0).pow(-1.0),
            (Op::Pow, Some((n @ 1.., root))) => {
                let whole = std::iter::repeat_n(first.clone(), if root { n / 2 } else { n } as usize);
                whole
                    .chain(root.then(|| first.apply(Op::Sqrt, &[])))
                    .reduce(|a, b| a * b)
                    .expect("a positive power")
            }
            _ => first.apply(op, &arguments.iter().collect::<Vec<_>>()),
        });
    }
    stack.swap_remove(0)
}
