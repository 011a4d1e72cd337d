//! Random formulas and data for tests and benchmarks.

use crate::{Expr, Op, Rng};

/// Returns a formula of about `size` nodes over `ops` and `columns` inputs. Its constants are float32s.
pub fn random_expr(rng: &mut Rng, size: usize, ops: &[Op], columns: usize) -> Expr {
    if size <= 1 {
        return if rng.chance(0.7) {
            Expr::variable(rng.below(columns))
        } else {
            Expr::constant(f64::from((rng.sign() * rng.uniform(0.25, 3.0)) as f32))
        };
    }
    let op = loop {
        let op = *rng.pick(ops);
        if !op.is_comparison() {
            break op;
        }
    };
    let subtree = |rng: &mut Rng, size| random_expr(rng, size, ops, columns);
    let left = 1 + rng.below(size.saturating_sub(2).max(1));
    let right = size - 1 - left;
    match op.arity() {
        1 => subtree(rng, size - 1).apply(op, &[]),
        2 if op == Op::Pow && rng.chance(0.7) => {
            subtree(rng, size - 2).pow(*rng.pick(&[2.0, 3.0, -1.0, -2.0, 0.5, 1.5, -0.5, 5.0]))
        }
        2 => subtree(rng, left).apply(op, &[&subtree(rng, right)]),
        3 if op != Op::Where => {
            subtree(rng, left).apply(op, &[&subtree(rng, right / 2), &subtree(rng, right / 2)])
        }
        _ => {
            let comparison = *rng.pick(&[Op::Less, Op::LessEqual, Op::Equal]);
            let test = subtree(rng, left / 2).apply(comparison, &[&subtree(rng, left / 2)]);
            let first = rng.below(right + 1);
            test.apply(op, &[&subtree(rng, first), &subtree(rng, right - first)])
        }
    }
}

/// Returns `count` columns of float32s: the first holds both signs, the others are positive.
pub fn random_columns(rng: &mut Rng, count: usize, rows: usize) -> Vec<Vec<f64>> {
    let column = |index| {
        let low = if index == 0 { -2.0 } else { 0.1 };
        (0..rows).map(|_| f64::from(rng.uniform(low, 2.0) as f32)).collect()
    };
    (0..count).map(column).collect()
}

/// Returns a full binary tree of sums and differences, which needs the most slots for its size.
pub(super) fn balanced(rng: &mut Rng, levels: usize) -> Expr {
    if levels == 0 {
        return Expr::variable(rng.below(4));
    }
    balanced(rng, levels - 1).apply(*rng.pick(&[Op::Add, Op::Sub]), &[&balanced(rng, levels - 1)])
}

/// Returns a full tree of `where`, which needs two more slots at each level.
pub(super) fn nested_where(rng: &mut Rng, levels: usize) -> Expr {
    if levels == 0 {
        return Expr::variable(rng.below(4));
    }
    let test = nested_where(rng, levels - 1).apply(Op::Less, &[&Expr::constant(1.0)]);
    test.apply(Op::Where, &[&nested_where(rng, levels - 1), &nested_where(rng, levels - 1)])
}

/// Returns a formula that computes each of some `values` once and reads it often, in no order.
pub(super) fn reusing(rng: &mut Rng, values: usize) -> Expr {
    let mut known: Vec<Expr> = (0..4).map(Expr::variable).collect();
    let mut formula = |size, known: &[Expr]| {
        let ops = [Op::Add, Op::Add, Op::Mul, Op::Max, Op::Where];
        random_expr(rng, size, &ops, known.len()).substitute(|index| known[index].clone())
    };
    for _ in 0..values {
        known.push(formula(3, &known));
    }
    formula(25, &known[3..])
}
