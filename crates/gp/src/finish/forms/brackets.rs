//! Brackets that are shorter multiplied out, such as `b*(a/b - 1)`, which the search often makes of `a - b`.

use evolute_core::{Algebra, Expr, Op};

use super::Site;

/// A product with its bracket multiplied out, if that is shorter.
pub(super) fn multiplied_out(site: &Site<'_>) -> Option<Expr> {
    if site.op != Op::Mul {
        return None;
    }
    let product = site.expr();
    let algebra = Algebra::default();
    let expanded = algebra.simplify(&algebra.expand(&product)?);
    if expanded.size() < product.size() { Some(expanded) } else { None }
}
