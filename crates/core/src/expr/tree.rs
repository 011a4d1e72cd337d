//! A formula as a flat vector of nodes in postfix order, so that every subtree is a slice.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Family, Op};

/// A node is one operator, variable or constant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// This is a finite number.
    Const(f64),
    /// This is an input column, by position.
    Var(u32),
    /// This is an operator over the subtrees that precede it.
    Op(Op),
}

impl Node {
    /// Returns how many subtrees the node consumes.
    #[inline]
    pub const fn arity(self) -> usize {
        match self {
            Node::Op(op) => op.arity(),
            Node::Const(_) | Node::Var(_) => 0,
        }
    }

    /// Says whether it is an operator of this `family`.
    #[inline]
    pub fn is_in(self, family: Family) -> bool {
        matches!(self, Node::Op(op) if op.family() == family)
    }

    /// Returns a number for hashes, which differs between nodes of one kind.
    #[inline]
    pub(crate) fn key(&self) -> u64 {
        match *self {
            Node::Const(value) => value.to_bits(),
            Node::Var(column) => column.into(),
            Node::Op(op) => op.key(),
        }
    }
}

/// A formula is exactly one tree, in postfix order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>", into = "Vec<Node>")]
pub struct Expr {
    nodes: Vec<Node>,
}

impl TryFrom<Vec<Node>> for Expr {
    type Error = &'static str;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Self::Error> {
        let height =
            nodes.iter().try_fold(0usize, |height, node| Some(height.checked_sub(node.arity())? + 1));
        if height == Some(1) { Ok(Self { nodes }) } else { Err("a formula is not one tree") }
    }
}

impl From<Expr> for Vec<Node> {
    fn from(expr: Expr) -> Self {
        expr.nodes
    }
}

impl Expr {
    /// Wraps nodes in postfix order.
    ///
    /// # Panics
    /// If they are not exactly one tree.
    pub fn new(nodes: Vec<Node>) -> Self {
        Self::try_from(nodes).expect("the nodes are in postfix order")
    }

    /// Returns the formula that is one number.
    pub fn constant(value: f64) -> Self {
        Self { nodes: vec![Node::Const(value)] }
    }

    /// Returns the formula that is one input column.
    pub fn variable(column: usize) -> Self {
        Self { nodes: vec![Node::Var(column as u32)] }
    }

    /// Applies `op` with this formula as its first argument and `others` as the rest.
    pub fn apply(mut self, op: Op, others: &[&Expr]) -> Self {
        assert_eq!(op.arity(), 1 + others.len(), "wrong number of arguments for {op:?}");
        for other in others {
            self.nodes.extend_from_slice(&other.nodes);
        }
        self.nodes.push(Node::Op(op));
        self
    }

    /// Returns the nodes in postfix order: the root is last.
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Returns the number of operators, variables and constants.
    #[inline]
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Returns the position of the root.
    #[inline]
    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// Returns the positions of the subtree whose root is at `root`.
    pub fn span(&self, root: usize) -> Range<usize> {
        let mut start = root;
        let mut missing = self.nodes[root].arity();
        while missing > 0 {
            start -= 1;
            missing = missing + self.nodes[start].arity() - 1;
        }
        start..root + 1
    }

    /// Returns a copy of the subtree whose root is at `root`.
    pub fn subtree(&self, root: usize) -> Expr {
        Self { nodes: self.nodes[self.span(root)].to_vec() }
    }

    /// Returns this formula with `graft` in place of the subtree at `root`.
    pub fn replace(&self, root: usize, graft: &Expr) -> Expr {
        let span = self.span(root);
        Self { nodes: [&self.nodes[..span.start], &graft.nodes, &self.nodes[span.end..]].concat() }
    }

    /// Returns this formula with `replacement(column)` in place of each variable.
    pub fn substitute(&self, mut replacement: impl FnMut(usize) -> Expr) -> Expr {
        let mut nodes = Vec::with_capacity(self.size());
        for &node in &self.nodes {
            match node {
                Node::Var(column) => nodes.extend(replacement(column as usize).nodes),
                other => nodes.push(other),
            }
        }
        Self { nodes }
    }

    /// Returns this formula reading column `place(i)` wherever it read column `i`.
    pub fn renumber(&self, place: impl Fn(usize) -> usize) -> Expr {
        let renumbered = |&node: &Node| match node {
            Node::Var(column) => Node::Var(place(column as usize) as u32),
            other => other,
        };
        Self { nodes: self.nodes.iter().map(renumbered).collect() }
    }

    /// Builds a value for each node from those of its arguments, without recursion, and gives the root's.
    pub fn fold<T>(&self, mut build: impl FnMut(Node, Vec<T>) -> T) -> T {
        let mut stack = Vec::new();
        for &node in &self.nodes {
            let arguments = stack.split_off(stack.len() - node.arity());
            stack.push(build(node, arguments));
        }
        stack.pop().expect("an Expr is one tree")
    }

    /// Returns the positions of each node's arguments. Entries past its arity are 0.
    pub fn arguments(&self) -> Vec<[usize; 3]> {
        let mut roots = Vec::with_capacity(self.size());
        let arguments_of = |(position, node): (usize, &Node)| {
            let mut arguments = [0; 3];
            for argument in arguments[..node.arity()].iter_mut().rev() {
                *argument = roots.pop().expect("an Expr is one tree");
            }
            roots.push(position);
            arguments
        };
        self.nodes.iter().enumerate().map(arguments_of).collect()
    }

    /// Returns the value of the node at `position`, if it is a constant.
    #[inline]
    pub fn constant_at(&self, position: usize) -> Option<f64> {
        match self.nodes[position] {
            Node::Const(value) => Some(value),
            _ => None,
        }
    }

    /// Makes the leaf at `position` the constant `value`.
    #[inline]
    pub fn set_constant(&mut self, position: usize, value: f64) {
        assert_eq!(self.nodes[position].arity(), 0, "only a leaf can become a constant");
        self.nodes[position] = Node::Const(value);
    }

    /// Says whether the node at `position` is the exponent of a power.
    #[inline]
    pub fn is_exponent(&self, position: usize) -> bool {
        self.nodes.get(position + 1) == Some(&Node::Op(Op::Pow))
    }

    /// Returns the column of each variable, with repeats.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Var(column) => Some(*column as usize),
            _ => None,
        })
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),+) => {$(
        impl std::ops::$name for Expr {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                self.apply(Op::$name, &[&other])
            }
        }

        impl std::ops::$name<f64> for Expr {
            type Output = Expr;
            fn $method(mut self, value: f64) -> Expr {
                self.nodes.extend([Node::Const(value), Node::Op(Op::$name)]);
                self
            }
        }
    )+};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Expr {
    /// Returns this formula to a constant power.
    pub fn pow(mut self, exponent: f64) -> Expr {
        self.nodes.extend([Node::Const(exponent), Node::Op(Op::Pow)]);
        self
    }
}
