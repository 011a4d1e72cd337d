//! The dimensions that a formula's constants must carry for it to be right.
//!
//! The wanted dimension is handed down from the root to the first constant that can take it. Where
//! there is none, a factor of 1 is written in.

use evolute_core::{Expr, Node, Op};

use super::{Dimension, Dimensions, Rule, Tree};

impl Dimensions {
    /// `expr` with `1*` wherever it lacks a constant to carry a dimension.
    pub(crate) fn with_unit_factors(&self, expr: &Expr) -> Expr {
        Expr::new(Walk::over(expr, self).nodes)
    }

    /// The value and the dimension of each number in `expr`, in the order in which they are written.
    pub fn of_constants(&self, expr: &Expr) -> Vec<(f64, Dimension)> {
        Walk::over(expr, self).constants
    }
}

struct Walk<'a> {
    tree: Tree<'a>,
    /// Whether each subtree can take any dimension through a constant of its own.
    open: Vec<bool>,
    /// The dimension that each has with least change.
    own: Vec<Dimension>,
    nodes: Vec<Node>,
    constants: Vec<(f64, Dimension)>,
}

impl<'a> Walk<'a> {
    fn over(expr: &'a Expr, dimensions: &Dimensions) -> Self {
        let tree = Tree::of(expr);
        let mut walk =
            Self { tree, open: Vec::new(), own: Vec::new(), nodes: Vec::new(), constants: Vec::new() };
        for (at, &node) in expr.nodes().iter().enumerate() {
            let below = walk.tree.below(at);
            let (open, own) = match node {
                Node::Var(column) => (false, dimensions.inputs[column as usize]),
                Node::Op(op) if !walk.tree.is_number[at] => match walk.tree.rule(at, op, true) {
                    Rule::Product(power) => (
                        below.iter().any(|&argument| walk.open[argument]),
                        walk.own[below[0]].times(walk.own[below[1]], power),
                    ),
                    Rule::Alike(alike, degree) => (
                        degree != 0.0 && below[alike.clone()].iter().all(|&argument| walk.open[argument]),
                        walk.shared(&below[alike]).power(degree),
                    ),
                },
                _ => (true, Dimension::default()),
            };
            walk.open.push(open);
            walk.own.push(own);
        }
        walk.give(expr.root(), dimensions.target);
        walk
    }

    /// The dimension of whichever of `arguments` can least change its own.
    fn shared(&self, arguments: &[usize]) -> Dimension {
        let firmest = arguments.iter().min_by_key(|&&at| (self.open[at], self.tree.is_number[at]));
        firmest.map_or(Dimension::default(), |&at| self.own[at])
    }

    /// Writes the subtree `at`, with the dimension `wanted`.
    fn give(&mut self, at: usize, wanted: Dimension) {
        let expr = self.tree.expr;
        let below = self.tree.below(at).to_vec();
        if self.tree.is_number[at] {
            self.constants.push((self.tree.number(at), wanted));
            self.nodes.extend(&expr.nodes()[expr.span(at)]);
            return;
        }
        let node = expr.nodes()[at];
        let mut given = [Dimension::default(); 3];
        let mut lacks = !self.own[at].matches(wanted);
        let rule = if let Node::Op(op) = node { Some(self.tree.rule(at, op, true)) } else { None };
        match rule {
            Some(Rule::Product(power)) => {
                let ease = |index: usize| (self.tree.is_number[below[index]], self.open[below[index]]);
                let (first, second) = (self.own[below[0]], self.own[below[1]]);
                (given[0], given[1]) = if ease(0) >= ease(1) {
                    (wanted.times(second, -power), second)
                } else {
                    (first, wanted.times(first, -1.0).power(power))
                };
                lacks = false;
            }
            Some(Rule::Alike(alike, degree)) if self.open[at] || degree == 1.0 => {
                given[alike].fill(wanted.power(degree.recip()));
                lacks = false;
            }
            Some(Rule::Alike(alike, _)) => given[alike.clone()].fill(self.shared(&below[alike])),
            None => {}
        }
        if lacks {
            self.nodes.push(Node::Const(1.0));
        }
        for (argument, wanted) in below.into_iter().zip(given) {
            self.give(argument, wanted);
        }
        self.nodes.push(node);
        if lacks {
            self.nodes.push(Node::Op(Op::Mul));
        }
    }
}
