//! Which formula to recommend: the one with the shortest description of itself and of the errors
//! that it leaves, where the errors are those of rows left out of the fit.

use std::borrow::Cow;

use evolute_core::{Expr, Family, Influence, Node, Parameters};

use crate::Form;
use crate::snap::is_free;

/// What a nat of choice among variables costs. It would be 2 if the columns were independent.
const PER_NAT: f64 = 1.5;
/// The share of the loss that a node must save, however many rows there are.
pub(crate) const READING: f64 = 0.001;

/// The errors if each row in turn were left out of the fit of the constants (Allen's PRESS).
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeftOut {
    pub loss: f64,
    /// 3 for Gaussian errors, and more when a few rows make most of the loss.
    pub kurtosis: f64,
}

/// The constants that count as fitted: the free ones, and high powers, which are round numbers
/// only because the data cannot tell them from their neighbours.
pub(crate) fn fitted(expr: &Expr, form: &Form) -> Parameters {
    form.parameters(expr, |position, value| {
        is_free(value) || (expr.is_exponent(position) && value.abs() > 4.0)
    })
}

impl LeftOut {
    /// As if every row had the same leverage (generalised cross-validation), which suits any loss.
    pub fn generalised(loss: f64, constants: usize, rows: usize) -> Self {
        Self { loss: loss * (rows as f64 / rows.saturating_sub(constants) as f64).powi(2), kurtosis: 3.0 }
    }

    pub fn of(rows: &[Influence], variance: f64) -> Self {
        // A row that alone decides a constant could be anywhere in the target's range.
        let square = |row: &Influence| {
            if row.leverage < 1.0 - 1e-7 {
                (row.residual / (1.0 - row.leverage)).powi(2)
            } else {
                4.0 * variance
            }
        };
        let squares = rows.iter().map(square);
        let loss = squares.clone().sum::<f64>() / rows.len() as f64;
        Self {
            loss,
            kurtosis: squares.map(|square| (square / loss).powi(2)).sum::<f64>() / rows.len() as f64,
        }
    }
}

/// What the choice needs to know of a formula.
pub(crate) struct Entry<'a> {
    /// Those that count in its form.
    pub nodes: Cow<'a, [Node]>,
    /// With each at its cost.
    pub size: usize,
    /// What it is charged besides, in units of chi-squared.
    pub charge: f64,
    pub constants: Parameters,
    /// Its left-out loss over the target's variance.
    pub unexplained: f64,
    pub kurtosis: f64,
    /// Whether it is a linear model, of which only the set of variables was chosen.
    pub linear: bool,
}

/// The description length of each of `entries`, for a table of this shape. Less is better.
pub(crate) fn lengths(entries: &[Entry<'_>], rows: usize, columns: usize) -> Vec<f64> {
    let length = |entry: &Entry<'_>, trust: f64| entry.length(rows, columns, trust);
    let best = entries.iter().min_by(|a, b| length(a, 1.0).total_cmp(&length(b, 1.0)));
    // The log of a loss varies by (kurtosis - 1)/rows, so heavy tails make each row worth less.
    let trust = best.map_or(1.0, |best| (4.0 / (best.kurtosis - 1.0)).abs().min(1.0));
    let mut lengths: Vec<f64> = entries.iter().map(|entry| length(entry, trust)).collect();
    let shortest = |among: &dyn Fn(usize) -> bool| {
        (0..entries.len()).filter(|&at| among(at)).min_by(|&a, &b| lengths[a].total_cmp(&lengths[b]))
    };
    // The price of a function must not hide a formula that is better by every plain measure.
    let plainer = shortest(&|_| true).and_then(|best| shortest(&|at| entries[at].outdoes(&entries[best])));
    plainer.into_iter().for_each(|at| lengths[at] = f64::NEG_INFINITY);
    lengths
}

impl Entry<'_> {
    /// Whether it is smaller and predicts better, with no more constants and no wave that could follow the noise.
    fn outdoes(&self, other: &Self) -> bool {
        self.size < other.size
            && self.unexplained < other.unexplained
            && self.constants.count() <= other.constants.count()
            && !self.nodes.iter().any(|node| node.is_in(Family::Periodic))
    }

    /// Twice the description length in nats, which is the scale of chi-squared.
    fn length(&self, rows: usize, columns: usize, trust: f64) -> f64 {
        let spare = rows.saturating_sub(self.constants.count()).max(1) as f64;
        let shape = if self.linear {
            let ways = |chosen: usize| ((columns - chosen) as f64 / (chosen + 1) as f64).ln();
            let variables = self.nodes.iter().filter(|node| matches!(node, Node::Var(_))).count();
            PER_NAT * (0..variables.min(columns)).map(ways).sum::<f64>()
        } else {
            structure(&self.nodes, &self.constants, columns)
        };
        // With few spare rows, some shape among so many fits by chance.
        let shape = shape * rows as f64 / (spare - 1.0).max(0.5);
        // On many rows any gain is significant, and a node must also be worth reading.
        shape + self.charge + trust * (spare * self.unexplained.ln() + READING * (rows * self.size) as f64)
    }
}

/// What it costs to pick this shape out of all that the search could try, in units of chi-squared.
/// The more freely a part can bend to noise, the more it costs. Linear constants cost nothing
/// here, because leaving rows out already charges for them.
pub(crate) fn structure(nodes: &[Node], constants: &Parameters, columns: usize) -> f64 {
    let variable = PER_NAT * (1.0 + columns as f64).ln();
    let node = |node: &Node| match node {
        Node::Var(_) => variable,
        Node::Const(_) => 0.0,
        Node::Op(op) => op.properties().price,
    };
    nodes.iter().map(node).sum::<f64>() + 7.0 * (constants.count() - constants.linear()) as f64
}

/// A front around the first of `ranked`, and its place. From the smallest up, each other one joins
/// if that leaves every member more accurate than all smaller ones. Within a size, rank decides.
pub(crate) fn front<T>(ranked: Vec<T>, size_and_loss: impl Fn(&T) -> (usize, f64)) -> (Vec<T>, usize) {
    let mut ranked: Vec<_> = ranked.into_iter().map(|member| (size_and_loss(&member), member)).collect();
    let ((recommended, _), _) = ranked[0];
    ranked[1..].sort_by_key(|((size, _), _)| *size);
    let clearly_better = |larger: (usize, f64), smaller: (usize, f64)| {
        larger.0 > smaller.0 && larger.1 < smaller.1 * (1.0 - 1e-9)
    };
    let mut front: Vec<((usize, f64), T)> = Vec::new();
    for (new, member) in ranked {
        if front.iter().all(|&(old, _)| clearly_better(old, new) || clearly_better(new, old)) {
            front.push((new, member));
        }
    }
    front.sort_by_key(|((size, _), _)| *size);
    let place = front.partition_point(|((size, _), _)| *size < recommended);
    (front.into_iter().map(|(_, member)| member).collect(), place)
}
