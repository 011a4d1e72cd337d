//! Dimensional analysis: whether a formula adds like to like, and gives the target's dimension.
//!
//! A formula is consistent if it does so with constants that are pure numbers. Any other can be made
//! right by constants that carry a dimension.

mod constants;
mod products;
mod repair;

use std::ops::Range;

use evolute_core::{DimensionRule, Expr, Node, Op, reference};

use crate::genome::{Template, is_round};
pub(crate) use products::Products;

/// The exponent of each base quantity. The default is that of a pure number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dimension(pub [f64; 8]);

impl Dimension {
    /// The first base quantity to this power.
    pub fn of_first(exponent: f64) -> Self {
        Self(std::array::from_fn(|base| if base == 0 { exponent } else { 0.0 }))
    }

    /// The dimension of this quantity times `other` to a power.
    pub fn times(self, other: Self, power: f64) -> Self {
        Self(std::array::from_fn(|base| self.0[base] + power * other.0[base]))
    }

    fn power(self, power: f64) -> Self {
        Self::default().times(self, power)
    }

    /// Whether it is that of a pure number, to rounding.
    pub fn is_pure(self) -> bool {
        self.0.iter().all(|exponent| exponent.abs() < 1e-9)
    }

    fn matches(self, other: Self) -> bool {
        self.times(other, -1.0).is_pure()
    }
}

/// The dimensions of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimensions {
    /// The dimension of each input.
    pub inputs: Vec<Dimension>,
    /// The dimension of the target.
    pub target: Dimension,
    /// Whether every formula must be consistent.
    pub strict: bool,
}

impl Dimensions {
    /// Whether `expr` gives the target's dimension with constants that have none.
    pub fn is_consistent(&self, expr: &Expr) -> bool {
        Tree::of(expr).dimension(&self.inputs).is_some_and(|dimension| dimension.matches(self.target))
    }

    /// Whether the dimensions of the columns in `template` disagree where none of its constants or holes
    /// could make up for that.
    pub fn need_a_factor_in(&self, template: &Template) -> bool {
        let barest = template.barest();
        self.with_unit_factors(&barest).size() > barest.size()
    }
}

/// How an operator's dimension follows from those of its arguments.
enum Rule {
    /// The first, times the second to this power.
    Product(f64),
    /// These arguments have one dimension, of which the result has this power. Any others are pure.
    Alike(Range<usize>, f64),
}

const PURE: Rule = Rule::Alike(0..0, 0.0);

/// A formula, to be walked from its root.
struct Tree<'a> {
    expr: &'a Expr,
    arguments: Vec<[usize; 3]>,
    /// Whether each subtree reads no variable.
    is_number: Vec<bool>,
}

impl<'a> Tree<'a> {
    fn of(expr: &'a Expr) -> Self {
        let mut tree = Self { expr, arguments: expr.arguments(), is_number: Vec::with_capacity(expr.size()) };
        for (at, node) in expr.nodes().iter().enumerate() {
            let numbers = tree.below(at).iter().all(|&argument| tree.is_number[argument]);
            tree.is_number.push(numbers && !matches!(node, Node::Var(_)));
        }
        tree
    }

    fn below(&self, at: usize) -> &[usize] {
        &self.arguments[at][..self.expr.nodes()[at].arity()]
    }

    fn number(&self, at: usize) -> f64 {
        self.expr.constant_at(at).unwrap_or_else(|| reference::value(&self.expr.subtree(at), &[]))
    }

    /// The rule of `op`, which stands `at`. A fitted exponent may take any value, so unless it is
    /// `settled` its base must be pure.
    fn rule(&self, at: usize, op: Op, settled: bool) -> Rule {
        let all = 0..op.arity();
        if let Op::Defined(defined) = op {
            let result = Tree::of(defined.inlined()).dimension(&[Dimension::of_first(1.0); 3]);
            return result.map_or(PURE, |result| Rule::Alike(all, result.0[0]));
        }
        match op.properties().dimensions {
            DimensionRule::Product(power) => Rule::Product(power),
            DimensionRule::Homogeneous(degree) => Rule::Alike(all, degree),
            DimensionRule::Branches => Rule::Alike(1..3, 1.0),
            DimensionRule::Power if self.is_number[at - 1] => {
                let exponent = self.number(at - 1);
                if settled || is_round(exponent) { Rule::Alike(0..1, exponent) } else { PURE }
            }
            DimensionRule::Power | DimensionRule::Dimensionless => PURE,
            DimensionRule::OfBody => unreachable!("only a defined operator has a body"),
        }
    }

    /// The formula's dimension, if all its parts agree with constants that have none.
    fn dimension(&self, inputs: &[Dimension]) -> Option<Dimension> {
        let mut found: Vec<Dimension> = Vec::with_capacity(self.expr.size());
        for (at, &node) in self.expr.nodes().iter().enumerate() {
            let below = self.below(at);
            found.push(match node {
                Node::Const(_) => Dimension::default(),
                Node::Var(column) => inputs[column as usize],
                Node::Op(op) => match self.rule(at, op, false) {
                    Rule::Product(power) => found[below[0]].times(found[below[1]], power),
                    Rule::Alike(alike, degree) => {
                        // A zero suits any dimension.
                        let counts = |argument: &&usize| self.expr.constant_at(**argument) != Some(0.0);
                        let first = below[alike.clone()].iter().find(counts);
                        let shared = first.map_or(Dimension::default(), |&first| found[first]);
                        let agrees = |(index, &argument): (usize, &usize)| {
                            let wanted = if alike.contains(&index) { shared } else { Dimension::default() };
                            found[argument].matches(wanted) || !counts(&&argument)
                        };
                        if !below.iter().enumerate().all(agrees) {
                            return None;
                        }
                        shared.power(degree)
                    }
                },
            });
        }
        found.pop()
    }
}
