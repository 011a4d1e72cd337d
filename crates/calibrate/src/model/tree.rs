//! What each node of a model's formula is joined to, and what its subtree reads.

use evolute_core::{Expr, Node};

use crate::model::Set;

/// A tree is the structure of a formula, which its parameters' values do not change. Each field has an entry
/// for each node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub arguments: Vec<[usize; 3]>,
    /// The root has none.
    pub parent: Vec<Option<usize>>,
    /// These are the parameters that can move in its subtree.
    pub below: Vec<Set>,
    /// This is a column that its subtree reads.
    pub column: Vec<Option<usize>>,
}

impl Tree {
    /// `free` gives each parameter that can move, with its places in `expr`.
    pub fn new<'a>(expr: &Expr, free: impl Iterator<Item = (usize, &'a Vec<usize>)>) -> Self {
        let size = expr.size();
        let mut tree = Self {
            arguments: expr.arguments(),
            parent: vec![None; size],
            below: vec![0; size],
            column: vec![None; size],
        };
        for (parameter, places) in free {
            places.iter().for_each(|&place| tree.below[place] = 1 << parameter);
        }
        for (position, &node) in expr.nodes().iter().enumerate() {
            if let Node::Var(variable) = node {
                tree.column[position] = Some(variable as usize);
            }
            for &argument in &tree.arguments[position][..node.arity()] {
                tree.parent[argument] = Some(position);
                tree.below[position] |= tree.below[argument];
                tree.column[position] = tree.column[position].or(tree.column[argument]);
            }
        }
        tree
    }

    /// Says whether the subtree is a feature: it reads columns, and no parameter that can move.
    pub fn is_feature(&self, node: usize) -> bool {
        self.column[node].is_some() && self.below[node] == 0
    }

    /// Returns the value of a subtree of `expr`, where `input` gives that of each column.
    pub fn value(&self, expr: &Expr, node: usize, input: &impl Fn(usize) -> f64) -> f64 {
        match expr.nodes()[node] {
            Node::Const(value) => value,
            Node::Var(column) => input(column as usize),
            Node::Op(op) => op.value(std::array::from_fn(|index| {
                if index < op.arity() { self.value(expr, self.arguments[node][index], input) } else { 0.0 }
            })),
        }
    }
}
