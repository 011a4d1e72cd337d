//! Brackets that are shorter multiplied out, such as `b*(a/b - 1)`, which the search often makes of `a - b`.

use evolute_core::{Algebra, Expr, Node, Op};

use super::Site;

/// A product with its bracket multiplied out, if that is shorter, or if it then has one exponential in each term.
pub(super) fn multiplied_out(site: &Site<'_>) -> Option<Expr> {
    let is_bracket = |factor: &Expr| {
        matches!(factor.nodes().last(), Some(Node::Op(Op::Add | Op::Sub)))
            && factor.variables().next().is_some()
    };
    let has_exponential = |factor: &Expr| factor.nodes().contains(&Node::Op(Op::Exp));
    if site.op != Op::Mul {
        return None;
    }
    let product = site.expr();
    let joins_exponentials = site.arguments.iter().all(has_exponential);
    if !joins_exponentials && !site.arguments.iter().any(is_bracket) {
        return None;
    }
    let algebra = Algebra::default();
    let expanded = algebra.present(&algebra.expand(&product)?);
    let is_sum_of_decays = joins_exponentials && expanded.size() == product.size() && is_bracket(&expanded);
    if expanded.size() < product.size() || is_sum_of_decays { Some(expanded) } else { None }
}
