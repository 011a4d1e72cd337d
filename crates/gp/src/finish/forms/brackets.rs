//! Brackets that are shorter multiplied out, such as `b*(a/b - 1)`, which the search often makes of `a - b`.

use evolute_core::{Algebra, Expr, Node, Op};

use super::Site;

/// A product with its bracket multiplied out, if that is shorter.
pub(super) fn multiplied_out(site: &Site<'_>) -> Option<Expr> {
    let is_bracket = |factor: &Expr| {
        matches!(factor.nodes().last(), Some(Node::Op(Op::Add | Op::Sub)))
            && factor.variables().next().is_some()
    };
    if site.op != Op::Mul || !site.arguments.iter().any(is_bracket) {
        return None;
    }
    let product = site.expr();
    let algebra = Algebra::default();
    let expanded = algebra.present(&algebra.expand(&product)?);
    if expanded.size() < product.size() { Some(expanded) } else { None }
}
