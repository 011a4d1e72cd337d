//! Makes any formula consistent, by multiplying each part of the wrong dimension by a short product.
//!
//! Every way of breeding then keeps dimensions right, and no child is fitted only to be refused.

use evolute_core::{Expr, Node, Rng};

use super::{Dimension, Products, Rule, Tree};

impl Products {
    /// The dimension of `expr`, if it has one.
    pub fn dimension(&self, expr: &Expr) -> Option<Dimension> {
        Tree::of(expr).dimension(&self.inputs)
    }

    /// `expr`, changed as little as may be to have the dimension `wanted`.
    pub fn repair(&self, expr: &Expr, wanted: Dimension, rng: &mut Rng) -> Option<Expr> {
        let tree = Tree::of(expr);
        if tree.dimension(&self.inputs).is_some_and(|dimension| dimension.matches(wanted)) {
            return Some(expr.clone());
        }
        Some(self.mend(&tree, expr.root(), Some(wanted), rng)?.0)
    }

    /// The subtree `at` made consistent, and its dimension.
    fn mend(
        &self,
        tree: &Tree<'_>,
        at: usize,
        wanted: Option<Dimension>,
        rng: &mut Rng,
    ) -> Option<(Expr, Dimension)> {
        let below = tree.below(at);
        let (expr, dimension) = match tree.expr.nodes()[at] {
            Node::Var(column) => (tree.expr.subtree(at), self.inputs[column as usize]),
            Node::Op(op) if !tree.is_number[at] => match tree.rule(at, op, false) {
                Rule::Product(power) => {
                    let (left, first) = self.mend(tree, below[0], None, rng)?;
                    let (right, second) = self.mend(tree, below[1], None, rng)?;
                    (left.apply(op, &[&right]), first.times(second, power))
                }
                Rule::Alike(alike, degree) => {
                    // Unless the place says which dimension they share, one of them does.
                    let (mut shared, mut mended) = (wanted.filter(|_| degree == 1.0), [const { None }; 3]);
                    let mut order = rng.sample(below.len(), below.len());
                    order.sort_by_key(|&index| tree.is_number[below[index]]);
                    for index in order {
                        let wanted = if alike.contains(&index) { shared } else { Some(Dimension::default()) };
                        let (argument, dimension) = self.mend(tree, below[index], wanted, rng)?;
                        shared = shared.or(alike.contains(&index).then_some(dimension));
                        mended[index] = Some(argument);
                    }
                    let nodes = mended.iter().flatten().flat_map(Expr::nodes).copied().chain([Node::Op(op)]);
                    (Expr::new(nodes.collect()), shared.unwrap_or_default().power(degree))
                }
            },
            _ => (tree.expr.subtree(at), Dimension::default()),
        };
        match wanted.filter(|wanted| !wanted.matches(dimension)) {
            None => Some((expr, dimension)),
            Some(wanted) => {
                let (factor, size) = self.product(wanted.times(dimension, -1.0), Some(&expr), rng)?;
                // The part keeps its magnitude, or else its coefficient, which in a law is often round.
                Some((expr * factor / if rng.chance(0.7) { size } else { 1.0 }, wanted))
            }
        }
    }
}
