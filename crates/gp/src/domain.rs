//! Where formulas must hold: the table's ranges and a sample of its rows, in its own units.

use evolute_core::{Algebra, Expr, Feature, Interval, Node, Observations, reference};
use rayon::prelude::*;

use crate::Settings;
use crate::poles::Neighbours;
use crate::rows::Rows;
use crate::trends::Trends;

pub(crate) struct Domain {
    pub sample: Rows,
    /// That of what is bred.
    pub algebra: Algebra,
    pub trends: Trends,
    ranges: Vec<Interval>,
    /// Whether each input is only ever 0 or 1.
    indicators: Vec<bool>,
}

impl Domain {
    pub fn new(data: Observations<'_>, sample: &[usize], Settings { form, rules, .. }: &Settings) -> Self {
        let ranges: Vec<Interval> = data.inputs().par_iter().map(Feature::range).collect();
        let plain = || Algebra::new(ranges.iter().map(|range| range.low >= 0.0).collect());
        let algebra = form.template().map_or_else(plain, |template| template.algebra(&ranges));
        let sample = Rows::among(data, sample);
        let trends = Trends::new(&rules.trends, &sample, &ranges, form.indicators());
        let indicators = data.inputs().iter().map(Feature::is_binary).collect();
        Self {
            sample,
            algebra: algebra.keeping_products(rules.dimensions.is_some()),
            trends,
            ranges,
            indicators,
        }
    }

    /// `expr` with a multiple of an indicator for each function of it that is one, as `sqrt` and `sin` are.
    pub fn straightened(&self, expr: &Expr) -> Expr {
        if !expr.variables().any(|input| self.indicators[input]) {
            return expr.clone();
        }
        expr.fold(|node, below: Vec<Expr>| {
            let part = Expr::new(below.iter().flat_map(Expr::nodes).copied().chain([node]).collect());
            let only = part
                .variables()
                .next()
                .filter(|&first| self.indicators[first] && part.variables().all(|other| other == first));
            let at = |value: f64| reference::value(&part.renumber(|_| 0), &[value]);
            match only.filter(|_| matches!(node, Node::Op(_)) && at(0.0) == 0.0 && at(1.0).is_finite()) {
                Some(input) if at(1.0) == 1.0 => Expr::variable(input),
                Some(input) => Expr::variable(input) * at(1.0),
                None => part,
            }
        })
    }

    /// Whether simplifying `expr` keeps its value, of which changes of about `spread` matter. In a
    /// table's own units, a high power of a large number needs a coefficient that float64 cannot hold.
    pub fn can_hold(&self, expr: &Expr, spread: f64) -> bool {
        let row = self.sample.row(0);
        let value = reference::value(expr, &row);
        let same =
            |simpler: Expr| (reference::value(&simpler, &row) - value).abs() <= 1e-6 * (value.abs() + spread);
        self.algebra.parametrise(expr).is_some_and(same)
    }

    pub fn has_pole(&self, expr: &Expr) -> bool {
        Neighbours::new(&self.sample, &self.ranges).has_pole(expr)
    }
}
