//! Which formula to recommend: the one with the shortest description of itself and of its leave-one-out
//! errors (minimum description length; Rissanen, 1978).
//!
//! Lengths and prices are twice the length in nats, which is the scale of chi-squared.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use evolute_core::{Family, Node, Parameters};

use crate::config::TUNING;

/// What the choice needs to know of a formula.
pub(super) struct Description<'a> {
    /// The nodes that count in its genome.
    pub nodes: Cow<'a, [Node]>,
    /// Its size, with each node at its cost.
    pub size: usize,
    /// The price of anything else that makes it unlikely.
    pub surcharge: f64,
    pub constants: Parameters,
    /// Its leave-one-out loss over the target's variance.
    pub unexplained: f64,
    /// The kurtosis of those errors.
    pub kurtosis: f64,
    /// Whether it is a linear model, of which only the set of variables was chosen.
    pub linear: bool,
}

/// The length of each description, for a table of this shape. The least is the one to recommend.
pub(super) fn lengths(descriptions: &[Description<'_>], rows: usize, columns: usize) -> Vec<f64> {
    let with_trust = |trust: f64| -> Vec<f64> {
        descriptions.iter().map(|description| description.length(rows, columns, trust)).collect()
    };
    let Some(best) = shortest(&with_trust(1.0), |_| true) else { return Vec::new() };
    // The log of a loss varies by (kurtosis - 1)/rows, so heavy tails make each row worth less.
    let mut lengths = with_trust((4.0 / (descriptions[best].kurtosis - 1.0)).abs().min(1.0));
    // The price of a function must not hide a formula that is better by every plain measure.
    if let Some(best) = shortest(&lengths, |_| true)
        && let Some(plainer) = shortest(&lengths, |at| descriptions[at].outdoes(&descriptions[best]))
    {
        lengths[plainer] = f64::NEG_INFINITY;
    }
    lengths
}

/// The place of the least of `lengths`, among the places that are `eligible`.
fn shortest(lengths: &[f64], eligible: impl Fn(usize) -> bool) -> Option<usize> {
    (0..lengths.len()).filter(|&at| eligible(at)).min_by(|&a, &b| lengths[a].total_cmp(&lengths[b]))
}

impl Description<'_> {
    /// Whether it is smaller and predicts better, with no more constants and no wave that could follow the noise.
    fn outdoes(&self, other: &Self) -> bool {
        self.size < other.size
            && self.unexplained < other.unexplained
            && self.constants.count() <= other.constants.count()
            && !self.nodes.iter().any(|node| node.is_in(Family::Periodic))
    }

    /// Its length, if each row's evidence counts by the share `trust`.
    fn length(&self, rows: usize, columns: usize, trust: f64) -> f64 {
        let spare_rows = rows.saturating_sub(self.constants.count()).max(1) as f64;
        let shape = if self.linear {
            subset_price(&self.nodes, columns)
        } else {
            shape_price(&self.nodes, &self.constants, columns)
        };
        // With few spare rows, some shape among so many fits by chance.
        let shape = shape * rows as f64 / (spare_rows - 1.0).max(0.5);
        let errors = spare_rows * self.unexplained.ln();
        let reading = TUNING.prices.readability * (rows * self.size) as f64;
        shape + self.surcharge + trust * (errors + reading)
    }
}

/// What it costs to pick a linear model's variables out of so many `columns`.
fn subset_price(nodes: &[Node], columns: usize) -> f64 {
    let ways = |chosen: usize| ((columns - chosen) as f64 / (chosen + 1) as f64).ln();
    let variables = nodes.iter().filter(|node| matches!(node, Node::Var(_))).count();
    TUNING.prices.per_nat * (0..variables.min(columns)).map(ways).sum::<f64>()
}

/// What it costs to pick this shape out of all that the search could try. The more freely a part can
/// follow noise, the more it costs. Linear constants cost nothing here, because leaving rows out
/// already charges for them.
pub(crate) fn shape_price(nodes: &[Node], constants: &Parameters, columns: usize) -> f64 {
    let variable = TUNING.prices.per_nat * (1.0 + columns as f64).ln();
    let node = |node: &Node| match node {
        Node::Var(_) => variable,
        Node::Const(_) => 0.0,
        Node::Op(op) => op.properties().price,
    };
    let inner_constants = constants.count() - constants.linear();
    nodes.iter().map(node).sum::<f64>() + TUNING.prices.inner_constant * inner_constants as f64
}

/// Where a formula stands on the two axes of a front.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub size: usize,
    pub loss: f64,
}

impl Standing {
    /// Whether it is larger than `other`, and more accurate by more than rounding.
    fn follows(self, other: Self) -> bool {
        self.size > other.size && self.loss < other.loss * (1.0 - 1e-9)
    }
}

/// A Pareto front around the first of `ranked`, and that one's place on it. From the smallest up, each other
/// one joins if that leaves every member more accurate than all smaller ones. Within a size, rank decides.
pub(super) fn front_around_first<T>(
    mut ranked: Vec<T>,
    standing: impl Fn(&T) -> Standing,
) -> (Vec<T>, usize) {
    let recommended = standing(&ranked[0]);
    ranked[1..].sort_by_key(|member| standing(member).size);
    let mut front: Vec<T> = Vec::new();
    for member in ranked {
        let new = standing(&member);
        if front.iter().map(&standing).all(|old| old.follows(new) || new.follows(old)) {
            front.push(member);
        }
    }
    front.sort_by_key(|member| standing(member).size);
    let place = front.partition_point(|member| standing(member).size < recommended.size);
    (front, place)
}
