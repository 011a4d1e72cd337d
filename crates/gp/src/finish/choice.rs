//! Which formula to recommend: the one with the shortest description of itself and of its left-out errors
//! (minimum description length; Rissanen, 1978).
//!
//! Lengths and prices are twice the length in nats, which is the scale of chi-squared.

#[cfg(test)]
mod tests;

use evolute_core::{Node, Parameters};

use super::leave_one_out::LeaveOneOut;
use super::price::shape_price;
use crate::config::TUNING;

/// What a formula's description depends on, apart from its errors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// The price of its form, and of anything else that makes it unlikely.
    pub price: f64,
    /// Its size, with each node at its cost.
    pub size: usize,
    /// The number of its fitted constants.
    pub constants: usize,
    /// The number of inner constants that its price holds.
    pub inner_constants: usize,
    /// Whether it reads no input.
    pub is_constant: bool,
    /// Whether the table has several inputs.
    pub has_several_inputs: bool,
}

impl Shape {
    /// The shape of a normal form that has these `nodes` and `constants` and this `size`, over so many `columns`.
    pub fn of(nodes: &[Node], constants: &Parameters, size: usize, columns: usize) -> Self {
        Self {
            price: shape_price(nodes, constants, columns),
            size,
            constants: constants.count(),
            inner_constants: constants.count() - constants.linear(),
            is_constant: !nodes.iter().any(|node| matches!(node, Node::Var(_))),
            has_several_inputs: columns > 1,
        }
    }

    /// The length of its description if, on so many `rows`, its loss is this share of a constant's. Every row
    /// counts as having the same leverage, so it needs no pass over them.
    pub fn estimated_length(self, unexplained: f64, rows: usize) -> f64 {
        let left_out = LeaveOneOut::generalised(unexplained, self.constants, rows).loss;
        self.own_length(left_out, rows) + self.errors(left_out, rows) + self.reading(rows)
    }

    /// About the most that it can leave unexplained with an [estimated length](Shape::estimated_length) below `length`.
    pub fn unexplained_at(self, length: f64, rows: usize) -> f64 {
        let allowance = LeaveOneOut::generalised(1.0, self.constants, rows).loss;
        ((length - self.own_length(0.0, rows).min(self.own_length(1.0, rows)) - self.reading(rows))
            / self.spare_rows(rows))
        .exp()
            / allowance
    }

    /// The length of its description, given that of its `errors` on so many `rows` that are not independent.
    pub(super) fn length_with(self, errors: f64, rows: usize) -> f64 {
        self.own_length(1.0, rows) + errors + self.reading(rows)
    }

    fn spare_rows(self, rows: usize) -> f64 {
        rows.saturating_sub(self.constants).max(1) as f64
    }

    /// The length of the formula itself, if it leaves this share `unexplained`.
    fn own_length(self, unexplained: f64, rows: usize) -> f64 {
        let prices = &TUNING.prices;
        let relief = (-prices.relief_per_nat * unexplained.ln()).clamp(0.0, prices.most_relief);
        let mut price = self.price - relief * self.inner_constants as f64;
        if self.has_several_inputs {
            let looseness = (1.0 + unexplained.ln() / prices.nats_of_a_law).clamp(0.0, 1.0);
            price *= 1.0 - prices.approximation_discount * looseness;
        }
        // With few spare rows, some shape among so many fits by chance.
        let beyond_usual = self.constants.saturating_sub(prices.usual_constants);
        let crowding = rows as f64 / rows.saturating_sub(beyond_usual).max(1) as f64;
        let share = |full_rows: f64| ((rows as f64 - 2.0) / (full_rows - 2.0)).min(1.0);
        let relation = if self.is_constant { 0.0 } else { prices.relation * share(prices.rows_for_relation) };
        price * crowding * share(prices.rows_for_shape) + relation
    }

    /// Each constant takes the place of a row, so the closer the fit, the more its digits cost.
    fn errors(self, unexplained: f64, rows: usize) -> f64 {
        self.spare_rows(rows) * unexplained.ln()
    }

    fn reading(self, rows: usize) -> f64 {
        TUNING.prices.readability * (rows * self.size) as f64
    }
}

/// What the choice needs to know of a formula on independent rows.
#[derive(Clone, Copy)]
pub(super) struct Description {
    pub shape: Shape,
    /// Its leave-one-out loss over the target's variance.
    pub unexplained: f64,
    /// The kurtosis of those errors.
    pub kurtosis: f64,
    /// Its chi-squared for each spare row, if the noise is known.
    pub reduced_chi_squared: Option<f64>,
}

impl Description {
    /// Its length, if each row's evidence counts by the share `trust`.
    fn length(&self, rows: usize, trust: f64) -> f64 {
        let shape = self.shape;
        // Where the noise is known, a fit that is closer than the noise allows earns only its chi-squared.
        let too_close = self.reduced_chi_squared.map_or(1.0, |reduced| reduced.min(1.0));
        let errors =
            shape.errors(self.unexplained / too_close, rows) + shape.spare_rows(rows) * (too_close - 1.0);
        shape.own_length(self.unexplained, rows) + trust * (errors + shape.reading(rows))
    }
}

/// The length of each description, and what a row's evidence counted for in them.
pub(super) struct Lengths {
    pub lengths: Vec<f64>,
    /// The number of independent, Gaussian rows that the table is worth.
    pub effective_rows: f64,
}

/// The lengths of `descriptions` on so many `rows`. The least is the one to recommend.
pub(super) fn lengths(descriptions: &[Description], rows: usize) -> Lengths {
    let with_trust = |trust: f64| -> Vec<f64> {
        descriptions.iter().map(|description| description.length(rows, trust)).collect()
    };
    // The log of a loss varies by (kurtosis - 1)/rows, so heavy tails make each row worth less.
    let worth = |kurtosis: f64| if kurtosis > 5.0 { 4.0 / (kurtosis - 1.0) } else { 1.0 };
    let trust = shortest(&with_trust(1.0)).map_or(1.0, |best| worth(descriptions[best].kurtosis));
    let trust = trust.max(TUNING.prices.least_trust);
    Lengths { lengths: with_trust(trust), effective_rows: trust * rows as f64 }
}

/// The place of the least of `lengths`.
pub(crate) fn shortest(lengths: &[f64]) -> Option<usize> {
    (0..lengths.len()).min_by(|&a, &b| lengths[a].total_cmp(&lengths[b]))
}
