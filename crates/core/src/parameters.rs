//! Which constants of a formula are fitted, and which of those it is linear in.

use crate::{Expr, Node, Op};

/// The constants to fit. The coefficients of the top-level terms come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    positions: Vec<usize>,
    /// For each constant that is not linear, the coefficient of the term that it lies in.
    owners: Vec<Option<usize>>,
}

impl Parameters {
    /// The constants of `expr` for which `free(position, value)` holds.
    pub fn of(expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Self {
        let is_free = |position| expr.constant_at(position).is_some_and(|value| free(position, value));
        let mut positions = Vec::with_capacity(expr.size() / 2 + 1);
        let mut inner = Vec::new();
        // In postfix order, walking back from the root meets each sum and then its terms.
        let mut end = expr.size();
        while end > 0 {
            if matches!(expr.nodes()[end - 1], Node::Op(Op::Add | Op::Sub | Op::Neg)) {
                end -= 1;
                continue;
            }
            let term = expr.span(end - 1);
            let coefficient = coefficient(expr, end - 1, &is_free);
            let owner = coefficient.map(|_| positions.len());
            positions.extend(coefficient);
            end = term.start;
            inner.extend(
                term.filter(|&position| is_free(position) && Some(position) != coefficient)
                    .map(|position| (position, owner)),
            );
        }
        positions.extend(inner.iter().map(|&(position, _)| position));
        Self { positions, owners: inner.into_iter().map(|(_, owner)| owner).collect() }
    }

    /// Where each constant stands in the formula.
    #[inline]
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// How many constants there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// How many of the first constants the formula is linear in, all at once.
    #[inline]
    pub fn linear(&self) -> usize {
        self.positions.len() - self.owners.len()
    }

    /// The linear constant that multiplies the term in which the other constant `index` lies.
    pub(crate) fn owner(&self, index: usize) -> Option<usize> {
        self.owners[index - self.linear()]
    }
}

/// A free constant that multiplies the whole subtree at `root`.
fn coefficient(expr: &Expr, root: usize, is_free: &impl Fn(usize) -> bool) -> Option<usize> {
    let left = || expr.span(root - 1).start - 1;
    match expr.nodes()[root] {
        Node::Op(Op::Mul) => {
            coefficient(expr, left(), is_free).or_else(|| coefficient(expr, root - 1, is_free))
        }
        Node::Op(Op::Div) => coefficient(expr, left(), is_free),
        Node::Op(Op::Neg) => coefficient(expr, root - 1, is_free),
        _ => is_free(root).then_some(root),
    }
}
