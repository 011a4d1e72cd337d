//! What a hole in a formula would have to be for the formula to meet its target (semantic backpropagation; Pawlak,
//! Wieloch and Krawiec, 2015).
//!
//! The operators above the hole are inverted row by row. The formula is then linearised there, in the hole and in its
//! own constants. So a row counts by how far the hole moves the prediction, noise keeps its size under any
//! transformation, and the other constants need not be right yet.

use std::f64::consts::{PI, TAU};

use evolute_core::{Expr, Node, Op, reference};

use super::product::Product;
use super::projection::dot;
use super::{Projection, Sample, monomial, terms};
use crate::data::Magnitudes;

/// Constants that leave less than this share of the target only scale or shift the hole.
const ONLY_SCALES: f64 = 1e-10;

/// Of several inverses, an empty hole takes the one nearest to this.
const SOME_VALUE: f64 = 0.5;
/// A constant that a step leaves below this share of its value becomes 0.
const VANISHED: f64 = 1e-7;

/// Sizes span decades if their last decile is so many times their median.
const WIDE: f64 = 6.0;

/// A linear problem: `target` is about `multipliers` times the hole's content, plus multiples of `slopes`.
#[derive(Clone)]
pub(crate) struct Goal {
    /// A formula that reads the hole once.
    context: Expr,
    hole: usize,
    pub multipliers: Vec<f64>,
    pub target: Vec<f64>,
    /// The position of each constant of the context that is fitted too, and the slope by it.
    slopes: Vec<(usize, Vec<f64>)>,
    /// If the hole is to hold a product of powers, the factors that it always has.
    product: Option<Product>,
}

impl Goal {
    /// The goal of the [hole](Sample::hole) in `context`. The constants at the positions `fitted` may change.
    ///
    /// Where no value of the hole would meet the target, the formula is linearised at its present `content`. If it has
    /// none, that row does not count.
    pub fn new(sample: &Sample<'_>, context: Expr, content: Option<&Expr>, fitted: &[usize]) -> Self {
        let hole = sample.hole_in(&context);
        let arguments = context.arguments();
        let rows = sample.rows();
        let mut goal = Self {
            hole,
            multipliers: vec![0.0; rows],
            target: vec![0.0; rows],
            slopes: fitted.iter().map(|&position| (position, vec![0.0; rows])).collect(),
            product: None,
            context,
        };
        for (row, (&target, &root)) in sample.target.iter().zip(&sample.roots).enumerate() {
            let mut point = sample.point(row);
            let present = content.map(|content| reference::value(content, &point));
            point.push(present.unwrap_or(SOME_VALUE));
            let Some(value) = goal.inverted(&arguments, &point, target).or(present) else { continue };
            point[sample.columns.len()] = value;
            let slopes = reference::derivatives(&goal.context, &point);
            let target = root * (target - reference::value(&goal.context, &point) + slopes[hole] * value);
            if target.is_finite() && fitted.iter().all(|&position| slopes[position].is_finite()) {
                goal.target[row] = target;
                goal.multipliers[row] = root * slopes[hole];
                goal.slopes.iter_mut().for_each(|(position, slope)| slope[row] = root * slopes[*position]);
            }
        }
        goal.hold_scales();
        goal
    }

    /// The value of the hole at which the context is `target`. Of several, it is the nearest to the one in `point`.
    fn inverted(&self, arguments: &[[usize; 3]], point: &[f64], target: f64) -> Option<f64> {
        let values = reference::node_values(&self.context, point);
        let mut position = self.context.root();
        let mut wanted = target;
        while let Node::Op(op) = self.context.nodes()[position] {
            let own = &arguments[position];
            let index = own[..op.arity()].iter().position(|&argument| argument >= self.hole)?;
            wanted = inverse(op, index, own.map(|argument| values[argument]), wanted);
            position = own[index];
        }
        wanted.is_finite().then_some(wanted)
    }

    /// Holds each constant that could make up for an empty hole, as `c` can in `c*sqrt(hole)`. Of several that could together, it is
    /// the weightiest. So are those that are redundant.
    fn hold_scales(&mut self) {
        let weight = |(position, slope): &(usize, Vec<f64>)| {
            self.context.constant_at(*position).unwrap_or(0.0).powi(2) * dot(slope, slope)
        };
        let mut slopes = std::mem::take(&mut self.slopes);
        slopes.sort_by(|a, b| weight(a).total_cmp(&weight(b)));
        let mut projection = Projection::new(self.target.clone());
        let least = ONLY_SCALES * projection.squares();
        slopes.retain(|(_, slope)| {
            projection.squares_with(slope).is_some_and(|left| left > least) && projection.push(slope)
        });
        self.slopes = slopes;
    }

    /// Makes each row count by its own entry in `sizes`, or by the one at this `quantile` where that is more. Then a few
    /// large rows do not hide what the others show.
    pub fn weigh_by(&mut self, sizes: &[f64], quantile: f64) {
        if let Some(floor) = floor_of(sizes, quantile) {
            self.divide_rows(sizes, floor);
        }
    }

    /// The same with the floor at that `quantile` whatever the sizes span.
    pub fn weigh_above(&mut self, sizes: &[f64], quantile: f64) {
        if let Some(mut magnitudes) = Magnitudes::of(sizes) {
            self.divide_rows(sizes, magnitudes.floor_at(quantile));
        }
    }

    /// Makes each row count by the hole's own relative error, or as at this `quantile` of what it has to be where that
    /// is more. This ignores the noise, but no row then dominates for being near a pole or a zero of the context.
    pub fn weigh_by_content(&mut self, sample: &Sample<'_>, quantile: f64) {
        let wanted = Vec::from_iter(self.wanted().flatten());
        let Some(floor) = floor_of(&wanted, quantile) else { return };
        let size = |((wanted, multiplier), root): ((Option<f64>, &f64), &f64)| {
            wanted.map_or(f64::INFINITY, |wanted| multiplier.abs() / root * (wanted.abs() + floor))
        };
        let sizes = Vec::from_iter(self.wanted().zip(&self.multipliers).zip(&sample.roots).map(size));
        self.divide_rows(&sizes, 0.0);
    }

    /// The same goal for a hole that holds a product of powers of its terms, whose logarithm is a sum. A row counts by
    /// its relative error, unless the hole's part in it is below this `quantile`.
    pub fn into_product(mut self, sample: &Sample<'_>, quantile: f64) -> Self {
        self.weigh_above(&self.target.clone(), quantile);
        let wanted = Vec::from_iter(self.wanted().map(|wanted| wanted.filter(|value| *value != 0.0)));
        for ((target, multiplier), wanted) in self.target.iter_mut().zip(&mut self.multipliers).zip(&wanted) {
            (*multiplier, *target) = match wanted {
                Some(value) => (*target, *target * value.abs().ln()),
                None => (0.0, 0.0),
            };
        }
        self.hold_scales();
        self.product = Some(Product::new(wanted, &self, sample));
        self
    }

    pub fn is_product(&self) -> bool {
        self.product.is_some()
    }

    fn divide_rows(&mut self, sizes: &[f64], floor: f64) {
        let slopes = self.slopes.iter_mut().map(|(_, slope)| slope);
        for values in [&mut self.multipliers, &mut self.target].into_iter().chain(slopes) {
            values.iter_mut().zip(sizes).for_each(|(value, size)| *value /= size.abs() + floor);
        }
        self.hold_scales();
    }

    /// The product of whole powers whose column is nearest to `values` in log space.
    pub fn envelope(&self, values: &[f64], variables: &[usize], sample: &Sample<'_>) -> Option<Expr> {
        Some(monomial(
            variables,
            &Vec::from_iter(
                self.exponents(values, variables, sample)?.into_iter().map(terms::whole_exponent),
            ),
        ))
    }

    /// The exponents of that product before they are rounded.
    pub fn exponents(&self, values: &[f64], variables: &[usize], sample: &Sample<'_>) -> Option<Vec<f64>> {
        let logs = |row: usize| {
            let inputs = variables.iter().map(|&variable| sample.columns[variable][row]);
            let all = [values[row] / self.multipliers[row], std::f64::consts::E].into_iter().chain(inputs);
            Vec::from_iter(all.map(|value| value.abs().ln()))
        };
        let rows = Vec::from_iter(
            (0..sample.rows()).map(logs).filter(|logs| logs.iter().all(|log| log.is_finite())),
        );
        let column = |place: usize| Vec::from_iter(rows.iter().map(|logs| logs[place]));
        let mut fit = Projection::new(column(0));
        if !(1..variables.len() + 2).all(|place| fit.push(&column(place))) {
            return None;
        }
        Some(fit.coefficients().split_off(1))
    }

    /// What the hole has to be on each row that counts.
    pub fn wanted(&self) -> impl Iterator<Item = Option<f64>> {
        let wanted =
            self.target.iter().zip(&self.multipliers).map(|(target, multiplier)| target / multiplier);
        wanted.map(|value| value.is_finite().then_some(value))
    }

    /// The number of rows that count.
    pub fn rows(&self) -> usize {
        self.wanted().flatten().count()
    }

    /// Whether any constant of the context is fitted.
    pub fn moves_context(&self) -> bool {
        !self.slopes.is_empty()
    }

    /// The columns that every fit has beside those of its terms.
    pub fn slopes(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.slopes.iter().map(|(_, slope)| slope).chain(self.product.iter().flat_map(Product::columns))
    }

    /// The column of a term that has these `values`.
    pub fn column(&self, mut values: Vec<f64>) -> Vec<f64> {
        if self.is_product() {
            // Where a factor is 0 so is the product, and that row has a multiplier of 0.
            values.iter_mut().for_each(|value| *value = (value.abs() + f64::MIN_POSITIVE).ln());
        }
        values.iter_mut().zip(&self.multipliers).for_each(|(value, multiplier)| *value *= multiplier);
        values
    }

    /// What the hole holds, given its `terms` and the `coefficients` of the [slopes](Goal::slopes) and then of those.
    pub fn content(&self, terms: &[&Expr], coefficients: &[f64], sample: &Sample<'_>) -> Expr {
        let coefficients = &coefficients[self.slopes.len()..];
        match &self.product {
            Some(product) => product.formula(terms, coefficients, sample),
            None => terms::sum(terms.iter().zip(coefficients).map(|(&term, &value)| term.clone() * value)),
        }
    }

    /// The context with its constants moved by these `steps`.
    pub fn moved_context(&self, steps: &[f64]) -> Expr {
        let mut context = self.context.clone();
        for ((position, _), step) in self.slopes.iter().zip(steps) {
            let old = context.constant_at(*position).expect("a constant");
            let new = old + step;
            let half = (2.0 * new).round() / 2.0;
            let is_nearly_round = context.is_exponent(*position) && old == 0.0 && (new - half).abs() < 0.1;
            let value = if is_nearly_round {
                half
            } else if new.abs() < VANISHED * old.abs() {
                0.0
            } else {
                new
            };
            context.set_constant(*position, value);
        }
        context
    }
}

/// The magnitude of `sizes` at this `quantile` if they span decades, and else their median.
fn floor_of(sizes: &[f64], quantile: f64) -> Option<f64> {
    let mut magnitudes = Magnitudes::of(sizes)?;
    // Under a low floor, the rows beside a change of sign would be all that counts.
    let spans_decades = magnitudes.floor_at(0.9) > WIDE * magnitudes.floor_at(0.5);
    Some(magnitudes.floor_at(if spans_decades { quantile } else { 0.5 }))
}

/// The value of the argument at `index` for which `op` gives `wanted`. It is not finite if there is none.
fn inverse(op: Op, index: usize, arguments: [f64; 3], wanted: f64) -> f64 {
    let present = arguments[index];
    let other = arguments[usize::from(index == 0)];
    let nearest = |angles: [f64; 2]| {
        let [a, b] = angles.map(|angle| angle + TAU * ((present - angle) / TAU).round());
        if (a - present).abs() <= (b - present).abs() { a } else { b }
    };
    match (op, index) {
        (Op::Add, _) => wanted - other,
        (Op::Sub, 0) => wanted + other,
        (Op::Sub, _) => other - wanted,
        (Op::Neg, _) => -wanted,
        (Op::Mul, _) => wanted / other,
        (Op::Div, 0) => wanted * other,
        (Op::Div, _) => other / wanted,
        (Op::Pow, 0) if other.abs() % 2.0 == 1.0 => wanted.abs().powf(other.recip()).copysign(wanted),
        (Op::Pow, 0) if wanted < 0.0 => f64::NAN,
        (Op::Pow, 0) => wanted.powf(other.recip()).copysign(present),
        (Op::Sqrt | Op::Abs, _) if wanted < 0.0 => f64::NAN,
        (Op::Sqrt, _) => wanted * wanted,
        (Op::Abs, _) => wanted.copysign(present),
        (Op::Exp, _) => wanted.ln(),
        (Op::Log, _) => wanted.exp(),
        (Op::Tanh, _) => wanted.atanh(),
        (Op::Sin, _) => nearest([wanted.asin(), PI - wanted.asin()]),
        (Op::Cos, _) => nearest([wanted.acos(), -wanted.acos()]),
        (Op::Asin, _) => wanted.sin(),
        (Op::Acos, _) => wanted.cos(),
        (Op::Atan, _) => wanted.tan(),
        // Any other takes one step of Newton's method.
        _ => {
            let value = op.value(arguments);
            present + (wanted - value) / op.partials(arguments, value)[index]
        }
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;

    #[test]
    fn an_inverse_gives_back_an_argument_from_nearby() {
        let rng = &mut Rng::stream(0, &[]);
        for &op in Op::ELEMENTARY.iter().filter(|op| op.family() != evolute_core::Family::Piecewise) {
            for index in 0..op.arity() {
                for _ in 0..20 {
                    let arguments = [(); 3].map(|()| rng.uniform(0.2, 0.8));
                    let mut near = arguments;
                    near[index] += 1e-4;
                    let found = inverse(op, index, near, op.value(arguments));
                    assert!((found - arguments[index]).abs() < 1e-7, "{op:?} by argument {index}");
                }
            }
        }
    }
}
