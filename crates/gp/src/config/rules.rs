//! What the user demands of every formula, besides its operators and its size.

use evolute_core::{Expr, Node, Op};

use crate::dimensions::Dimensions;

/// The user's rules. By default there are none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// What nodes count towards a formula's size.
    pub costs: Costs,
    /// The nestings that no formula may hold.
    pub nestings: Vec<Nesting>,
    /// The columns that every formula must read.
    pub required: Vec<usize>,
    /// The trends that every formula must keep, over the ranges of the inputs.
    pub trends: Vec<Trend>,
    /// The physical dimensions of the columns, if they are known.
    pub dimensions: Option<Dimensions>,
}

impl Rules {
    /// The first of the forbidden nestings that `expr` holds.
    pub fn nesting_in(&self, expr: &Expr) -> Option<usize> {
        self.nestings.iter().position(|nesting| nesting.is_in(expr))
    }

    /// The first of the required columns that `expr` does not read.
    pub fn lacking_in(&self, expr: &Expr) -> Option<usize> {
        self.required.iter().copied().find(|&column| expr.variables().all(|read| read != column))
    }

    /// The dimensions, if no constant may have one.
    pub(crate) fn strict(&self) -> Option<&Dimensions> {
        self.dimensions.as_ref().filter(|dimensions| dimensions.strict)
    }
}

/// What a formula must do wherever it has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// It never falls as this column grows.
    Rising(usize),
    /// It never rises as this column grows.
    Falling(usize),
    /// It stays above 0.
    Positive,
}

/// What each node counts. None counts less than 1, so a cost bounds a size.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// The operators that do not count 1.
    pub operators: Vec<(Op, usize)>,
    /// What each use of an input counts.
    pub variable: usize,
    /// What each number counts.
    pub constant: usize,
}

impl Default for Costs {
    fn default() -> Self {
        Self { operators: Vec::new(), variable: 1, constant: 1 }
    }
}

impl Costs {
    /// The cost of all these nodes together.
    pub fn of(&self, nodes: &[Node]) -> usize {
        let cost = |node: &Node| match node {
            Node::Const(_) => self.constant,
            Node::Var(_) => self.variable,
            Node::Op(op) => self.operators.iter().find(|(known, _)| known == op).map_or(1, |(_, cost)| *cost),
        };
        nodes.iter().map(cost).sum()
    }
}

/// An operator of the first set with, anywhere inside it, one of the second, and so on.
#[derive(Clone, Debug, PartialEq)]
pub struct Nesting(pub Vec<Vec<Op>>);

impl Nesting {
    fn is_in(&self, expr: &Expr) -> bool {
        // For each finished subtree, how many of the innermost sets some path in it has met.
        let mut met: Vec<usize> = Vec::new();
        expr.nodes().iter().any(|&node| {
            let inside = met.drain(met.len() - node.arity()..).max().unwrap_or(0);
            let next = &self.0[self.0.len() - 1 - inside];
            met.push(inside + usize::from(matches!(node, Node::Op(op) if next.contains(&op))));
            met.last() == Some(&self.0.len())
        })
    }
}
