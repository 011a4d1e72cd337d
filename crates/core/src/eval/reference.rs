//! The plain float64 evaluator that defines what a formula means. Every backend is tested
//! against it, so it is written to be obviously right, not fast.

use crate::{Expr, Node};

/// Returns the value of `expr` where column `i` holds `row[i]`.
pub fn value(expr: &Expr, row: &[f64]) -> f64 {
    let mut stack = Vec::with_capacity(expr.size());
    for &node in expr.nodes() {
        let mut arguments = [0.0; 3];
        for argument in arguments[..node.arity()].iter_mut().rev() {
            *argument = stack.pop().expect("an Expr is one tree");
        }
        stack.push(apply(node, arguments, row));
    }
    stack[0]
}

#[inline]
fn apply(node: Node, arguments: [f64; 3], row: &[f64]) -> f64 {
    match node {
        Node::Const(value) => value,
        Node::Var(column) => row[column as usize],
        Node::Op(op) => op.value(arguments),
    }
}

/// Returns the value of every subtree, by the position of its root.
pub fn node_values(expr: &Expr, row: &[f64]) -> Vec<f64> {
    let mut values = vec![0.0; expr.size()];
    for (position, arguments) in expr.arguments().into_iter().enumerate() {
        values[position] = apply(expr.nodes()[position], arguments.map(|argument| values[argument]), row);
    }
    values
}

/// Returns the exact derivative of `expr` by the value of each of its nodes, by reverse accumulation.
///
/// The derivative by a constant is the entry at its position. The derivative by a variable is
/// the sum of the entries at the positions where it occurs.
pub fn derivatives(expr: &Expr, row: &[f64]) -> Vec<f64> {
    let values = node_values(expr, row);
    let mut derivatives = vec![0.0; expr.size()];
    derivatives[expr.root()] = 1.0;
    for (position, arguments) in expr.arguments().into_iter().enumerate().rev() {
        // A branch that `where` did not take may hold NaN, and must still count as nothing.
        if let Node::Op(op) = expr.nodes()[position]
            && derivatives[position] != 0.0
        {
            let partials = op.partials(arguments.map(|argument| values[argument]), values[position]);
            for (&argument, partial) in arguments[..op.arity()].iter().zip(partials) {
                derivatives[argument] = derivatives[position] * partial;
            }
        }
    }
    derivatives
}
