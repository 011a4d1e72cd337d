//! Formulas as steps: a value that is used more than once is computed once, and has a name.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Expr, Node};

/// Steps are formulas over `columns` columns, in which variable `columns + i` stands for `shared[i]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// This is the number of real columns.
    pub columns: usize,
    /// These are the reused values. Each reads only columns and earlier ones, and none is a leaf or a
    /// comparison.
    pub shared: Vec<Expr>,
    /// These are the formulas themselves.
    pub outputs: Vec<Expr>,
}

/// A value is a distinct subtree.
struct Value {
    node: Node,
    arguments: [usize; 3],
    uses: usize,
    step: Option<usize>,
}

impl Steps {
    /// Finds the subtrees that `formulas`, which read no column from `columns` on, have in common.
    pub fn of(formulas: &[Expr], columns: usize) -> Self {
        let nodes = formulas.iter().map(Expr::size).sum();
        let mut values: Vec<Value> = Vec::with_capacity(nodes);
        let mut known = FxHashMap::with_capacity_and_hasher(nodes, FxBuildHasher);
        let mut roots = Vec::new();
        for &node in formulas.iter().flat_map(Expr::nodes) {
            let mut arguments = [0; 3];
            for argument in arguments[..node.arity()].iter_mut().rev() {
                *argument = roots.pop().expect("an Expr is one tree");
            }
            let key = (std::mem::discriminant(&node), node.key(), arguments);
            roots.push(*known.entry(key).or_insert_with(|| {
                arguments[..node.arity()].iter().for_each(|&argument| values[argument].uses += 1);
                values.push(Value { node, arguments, uses: 0, step: None });
                values.len() - 1
            }));
        }
        roots.iter().for_each(|&root| values[root].uses += 1);
        // A comparison is written out wherever it is used, and uses its arguments each time.
        for index in 0..values.len() {
            let Value { node, arguments, uses, .. } = values[index];
            if matches!(node, Node::Op(op) if op.is_comparison()) {
                arguments[..2].iter().for_each(|&argument| values[argument].uses += uses - 1);
            }
        }
        let mut shared = Vec::new();
        for index in 0..values.len() {
            if values[index].uses > 1 && matches!(values[index].node, Node::Op(op) if !op.is_comparison()) {
                shared.push(written(&values, index));
                values[index].step = Some(columns + shared.len() - 1);
            }
        }
        Self { columns, shared, outputs: roots.into_iter().map(|root| written(&values, root)).collect() }
    }

    /// Returns the number of operators, variables and constants, where a reused value counts as a variable.
    pub fn size(&self) -> usize {
        self.shared.iter().chain(&self.outputs).map(Expr::size).sum()
    }
}

/// Returns the subtree at `root`, down to the values that already have a name.
fn written(values: &[Value], root: usize) -> Expr {
    let mut nodes = Vec::new();
    let mut pending = vec![root];
    while let Some(index) = pending.pop() {
        let Value { node, arguments, step, .. } = values[index];
        if let Some(step) = step {
            nodes.push(Node::Var(step as u32));
        } else {
            nodes.push(node);
            pending.extend(&arguments[..node.arity()]);
        }
    }
    nodes.reverse();
    Expr::new(nodes)
}
