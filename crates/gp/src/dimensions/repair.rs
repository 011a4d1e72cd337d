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
                    let mut shared = if degree == 1.0 { wanted } else { None };
                    let mut mended = [const { None }; 3];
                    let mut order = rng.sample(below.len(), below.len());
                    order.sort_by_key(|&index| tree.is_number[below[index]]);
                    for index in order {
                        let wanted = if alike.contains(&index) { shared } else { Some(Dimension::default()) };
                        let (argument, dimension) = self.mend(tree, below[index], wanted, rng)?;
                        if shared.is_none() && alike.contains(&index) {
                            shared = Some(dimension);
                        }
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

#[cfg(test)]
mod tests {
    use evolute_core::conformance::random_expr;
    use evolute_core::{Op, Rng, reference};

    use crate::dimensions::{Dimension, Dimensions, Products};

    #[test]
    fn a_repaired_formula_holds_in_any_units() {
        let (mut rng, mut compared, all) = (Rng::stream(0, &[]), 0, [0, 1, 2, 3, 4]);
        let ops =
            [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Pow, Op::Sqrt, Op::Tanh, Op::Log, Op::Max, Op::Abs];
        for _ in 0..100 {
            let mut any = || {
                Dimension(std::array::from_fn(|base| if base < 2 { rng.below(4) as f64 - 1.0 } else { 0.0 }))
            };
            let dimensions = Dimensions { inputs: all.map(|_| any()).into(), target: any(), strict: true };
            let products = Products::new(&dimensions, &all, &all, vec![1.0; 5]);
            // Powers of four, so that no rounding changes.
            let factor = |dimension: Dimension| 4f64.powf(dimension.0[0] - 2.0 * dimension.0[1]);
            for size in 1..20 {
                let expr = random_expr(&mut rng, size, &ops, 5);
                let Some(repaired) = products.repair(&expr, dimensions.target, &mut rng) else { continue };
                assert!(dimensions.is_consistent(&repaired), "{repaired:?}");
                let row = all.map(|_| rng.uniform(0.5, 2.0));
                let other = all.map(|at| row[at] * factor(dimensions.inputs[at]));
                let ratio = reference::value(&repaired, &other) / reference::value(&repaired, &row);
                if ratio.is_normal() && reference::value(&repaired, &row).abs() > 1e-6 {
                    assert!((ratio / factor(dimensions.target) - 1.0).abs() < 1e-6, "{repaired:?}");
                    compared += 1;
                }
            }
        }
        assert!(compared > 1000, "{compared}");
    }
}
