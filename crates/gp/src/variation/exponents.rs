//! Finds which variables belong in a product, and to which powers, by calculus instead of luck:
//! every positive variable joins the product with a real exponent, the exponents are fitted, and
//! then they are rounded.

use evolute_core::{Expr, Node, Op, Rng};

use super::Grammar;
use super::trees::{edit, random_node, site};
use crate::genome::is_fitted_exponent;

/// The most variables that join one product.
const MOST_VARIABLES: usize = 9;

/// A product of positive variables, or of their dimensionless groups, to random real powers of about
/// `spread`. It is near 1 in size.
pub(crate) fn power_law(grammar: &Grammar, spread: f64, rng: &mut Rng) -> Expr {
    let groups = grammar.products.as_ref().map(|products| products.basis(rng));
    let count = groups.as_ref().map_or(grammar.positive.len(), Vec::len);
    let base = |at: usize| {
        groups.as_ref().map_or_else(|| Expr::variable(grammar.positive[at]), |all| all[at].clone())
    };
    let chosen = rng.sample(count, if count <= MOST_VARIABLES { count } else { 4 });
    let product = chosen
        .into_iter()
        .fold(Expr::constant(1.0), |product, at| product * base(at).pow(spread * rng.normal()));
    let size = grammar.spread(&product, rng).mean;
    product / size
}

/// `parent` with one to three of its parts times a power law that starts near 1, or with a new
/// power law in a sum, or with its own exponents set free.
pub(crate) fn relax(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Expr {
    if rng.chance(0.4) {
        return free_exponents(grammar, parent, rng);
    }
    let mut child = parent.clone();
    for _ in 0..rng.pick_weighted(&[(1, 2.0), (2, 3.0), (3, 1.0)]) {
        let coefficient =
            |position: usize, node| matches!(node, Node::Const(_)) && !child.is_exponent(position);
        let root = match random_node(&child, rng, coefficient) {
            Some(position) if rng.chance(0.7) => position,
            _ => site(&child, rng),
        };
        child = edit(&child, root, |subtree| match rng.below(8) {
            0 => subtree * (power_law(grammar, 0.5, rng) * (0.1 * rng.sign()) + 1.0),
            _ => subtree * power_law(grammar, 0.01, rng),
        });
    }
    child
}

/// `parent` with a real exponent near 1 on each positive variable and on most positive sums.
fn free_exponents(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Expr {
    let nodes = parent.nodes();
    let added = parent.arguments().into_iter().zip(nodes).filter(|(_, node)| **node == Node::Op(Op::Add));
    let inner_sums: Vec<usize> = added.map(|([left, ..], _)| left).collect();
    let mut freed = Vec::with_capacity(2 * nodes.len());
    for (position, &node) in nodes.iter().enumerate() {
        freed.push(node);
        let whole_sum = node == Node::Op(Op::Add) && !inner_sums.contains(&position);
        let positive = match node {
            Node::Var(column) => grammar.positive.contains(&(column as usize)),
            _ => whole_sum && rng.chance(0.7) && grammar.spread(&parent.subtree(position), rng).least > 0.0,
        };
        if positive {
            freed.extend([Node::Const(1.0 + 0.02 * rng.normal()), Node::Op(Op::Pow)]);
        }
    }
    Expr::new(freed)
}

/// A fitted formula with all its exponents rounded to halves, to whole numbers, and only where
/// they are nearly round already.
pub(crate) fn roundings(grammar: &Grammar, fitted: &Expr, rng: &mut Rng) -> [Expr; 3] {
    let rules: [fn(f64) -> f64; 3] = [
        |exponent| (2.0 * exponent).round() / 2.0,
        f64::round,
        |exponent| {
            let half = (2.0 * exponent).round() / 2.0;
            if (half - exponent).abs() < 0.08 { half } else { exponent }
        },
    ];
    rules.map(|rule| {
        // From the end, so that an edit moves no position that is still to come.
        (0..fitted.size())
            .rev()
            .filter(|&position| is_fitted_exponent(fitted, position))
            .fold(fitted.clone(), |expr, position| round_exponent(grammar, &expr, position, rule, rng))
    })
}

/// Applies `rule` to the exponent at `position`, and scales the power so that it keeps its size.
pub(crate) fn round_exponent(
    grammar: &Grammar,
    expr: &Expr,
    position: usize,
    rule: impl Fn(f64) -> f64,
    rng: &mut Rng,
) -> Expr {
    debug_assert_eq!(expr.nodes()[position + 1], Node::Op(Op::Pow));
    let old = expr.constant_at(position).expect("a constant exponent");
    if rule(old) == old {
        return expr.clone();
    }
    let base = expr.subtree(position - 1);
    let scale = grammar.spread(&base, rng).mean.abs().powf(old - rule(old));
    expr.replace(position + 1, &(base.pow(rule(old)) * scale))
}
