//! Where formulas must hold: the table's ranges and a sample of its rows, in its own units.

use evolute_core::{Algebra, Expr, Feature, Interval, Node, Observations, Op, OwnedData, reference};
use rayon::prelude::*;

use super::poles::Neighbours;
use super::trends::Trends;
use crate::config::Settings;

/// The part of the input space that the table covers.
pub struct Domain {
    /// The rows on which formulas are finished: the training rows, and then those held out.
    pub(crate) sample: OwnedData,
    /// The simplifier of genotypes, which knows the signs of the columns.
    pub(crate) algebra: Algebra,
    pub(crate) trends: Trends,
    /// The range of each input over the whole table.
    ranges: Vec<Interval>,
    /// Whether each input is only ever 0 or 1.
    indicators: Vec<bool>,
}

impl Domain {
    pub(crate) fn new(data: Observations<'_>, sample: &[usize], settings: &Settings) -> Self {
        let Settings { genome, rules, .. } = settings;
        let ranges: Vec<Interval> = data.inputs().par_iter().map(Feature::range).collect();
        let sample = OwnedData::from_observations(data, sample);
        Self {
            algebra: genome.algebra(&ranges).keeping_products(rules.dimensions.is_some()),
            trends: Trends::new(&rules.trends, &sample, &ranges, genome.indicators()),
            indicators: data.inputs().iter().map(Feature::is_binary).collect(),
            sample,
            ranges,
        }
    }

    /// The domain of a few `rows`, all of which are its sample.
    pub(crate) fn of_all(rows: &OwnedData, settings: &Settings) -> Self {
        rows.with_part(0..rows.count(), |data| Self::new(data, &Vec::from_iter(0..rows.count()), settings))
    }

    /// `expr` with a multiple of an indicator for each function of it that is one, as `sqrt` and `sin` are.
    pub(crate) fn with_linear_indicators(&self, expr: &Expr) -> Expr {
        if !expr.variables().any(|input| self.indicators[input]) {
            return expr.clone();
        }
        expr.fold(|node, below: Vec<Expr>| {
            let part = Expr::new(below.iter().flat_map(Expr::nodes).copied().chain([node]).collect());
            let Some(input) = part.variables().next() else { return part };
            let is_function_of_indicator = matches!(node, Node::Op(_))
                && self.indicators[input]
                && part.variables().all(|other| other == input);
            if !is_function_of_indicator {
                return part;
            }
            let [at_zero, at_one] = [0.0, 1.0].map(|value| reference::value(&part.renumber(|_| 0), &[value]));
            if at_zero != 0.0 || !at_one.is_finite() {
                part
            } else if at_one == 1.0 {
                Expr::variable(input)
            } else {
                Expr::variable(input) * at_one
            }
        })
    }

    /// `expr` without each `abs` of something that has one sign over the table's ranges.
    pub(crate) fn without_idle_abs(&self, expr: &Expr) -> Expr {
        if !expr.nodes().contains(&Node::Op(Op::Abs)) {
            return expr.clone();
        }
        expr.fold(|node, mut below: Vec<Expr>| {
            let range = if node == Node::Op(Op::Abs) { Interval::of(&below[0], &self.ranges) } else { None };
            match range {
                Some(range) if range.low >= 0.0 => below.remove(0),
                Some(range) if range.high <= 0.0 => below.remove(0) * -1.0,
                _ => Expr::new(below.iter().flat_map(Expr::nodes).copied().chain([node]).collect()),
            }
        })
    }

    /// Whether simplifying `expr` keeps its value, of which changes of about `spread` matter. In a
    /// table's own units, a high power of a large number needs a coefficient that float64 cannot hold.
    pub(crate) fn can_hold(&self, expr: &Expr, spread: f64) -> bool {
        let row = self.sample.row(0);
        let value = reference::value(expr, &row);
        let same =
            |simpler: Expr| (reference::value(&simpler, &row) - value).abs() <= 1e-6 * (value.abs() + spread);
        self.algebra.parametrise(expr).is_some_and(same)
    }

    /// Whether `expr` may blow up between neighbouring rows.
    pub(crate) fn has_pole(&self, expr: &Expr) -> bool {
        Neighbours::new(&self.sample, &self.ranges).has_pole(expr)
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::Loss;

    use super::*;
    use crate::testing::{formula, text};

    #[test]
    fn only_an_abs_of_something_with_both_signs_stays() {
        let columns = [Feature::new(&[1.0, 3.0], None)];
        let data =
            Observations { columns: &columns, target: &[0.0, 1.0], weights: None, loss: &Loss::Squared };
        let domain = Domain::new(data, &[0, 1], &Settings::default());
        let without = |given: &str| text(&domain.algebra.simplify(&domain.without_idle_abs(&formula(given))));
        assert_eq!(
            [without("abs(x)"), without("abs(x - 5)"), without("abs(x - 2)")],
            ["x", "5 - x", "abs(x - 2)"]
        );
    }
}
