//! Reads `e` as Euler's number in a formula whose unknown names are otherwise fitted.
//!
//! People write `e**(-t/tau)` as often as `exp(-t/tau)`. They also call a fifth coefficient `e`, so the
//! name is Euler's number only if it stands nowhere but as the base of a power.

use evolute_core::{Expr, Node, Op};

pub(crate) const NAME: &str = "e";

/// Rewrites each `variable**u` in `expr` as `exp(u)`, and numbers later variables one lower. Returns `None`
/// if `expr` reads `variable` in any other way.
pub(crate) fn with_exponentials(expr: &Expr, variable: usize) -> Option<Expr> {
    let base = [Node::Var(variable as u32)];
    let nodes = expr.fold(|node, arguments: Vec<Vec<Node>>| match (node, &arguments[..]) {
        (Node::Op(Op::Pow), [first, exponent]) if *first == base => {
            [exponent, &[Node::Op(Op::Exp)][..]].concat()
        }
        _ => [arguments.concat(), vec![node]].concat(),
    });
    if nodes.contains(&base[0]) {
        return None;
    }
    Some(Expr::new(nodes).renumber(|other| other - usize::from(other > variable)))
}
