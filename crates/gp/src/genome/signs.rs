//! Tidies the signs of a template whose constants have been filled in, and changes nothing else.

use evolute_core::{Expr, Node, Op};

struct Subtree {
    nodes: Vec<Node>,
    /// Whether its first node is a factor of the whole, so that to negate that node negates the subtree.
    leads_with_factor: bool,
}

/// `expr` with a negative number for each negated one, and `a - 2*b` for `a + -2*b`.
pub(super) fn joined(expr: &Expr) -> Expr {
    Expr::new(expr.fold(join).nodes)
}

fn join(mut node: Node, mut arguments: Vec<Subtree>) -> Subtree {
    let leads_with_factor = match arguments.first() {
        Some(first) => matches!(node, Node::Op(Op::Mul | Op::Div)) && first.leads_with_factor,
        None => true,
    };
    if let Some(last) = arguments.last_mut() {
        match (node, &mut last.nodes[..]) {
            (Node::Op(Op::Neg), [Node::Const(value)]) => {
                return Subtree { nodes: vec![Node::Const(-*value)], leads_with_factor: true };
            }
            (Node::Op(op @ (Op::Add | Op::Sub)), [Node::Const(value), ..])
                if last.leads_with_factor && *value < 0.0 =>
            {
                *value = -*value;
                node = Node::Op(if op == Op::Add { Op::Sub } else { Op::Add });
            }
            _ => {}
        }
    }
    let nodes = arguments.into_iter().flat_map(|argument| argument.nodes).chain([node]).collect();
    Subtree { nodes, leads_with_factor }
}
