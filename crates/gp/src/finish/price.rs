//! The price of a formula's shape: twice the nats that it takes to pick it out of all that the search could
//! try. This is a prior over forms (Guimerà and others, 2020), in units of chi-squared.
//!
//! A price is taken of the parametrised normal form, so it does not depend on the spelling, on the inputs'
//! units, or on whether a coefficient happens to be 1. The prices are those under which the laws of a
//! corpus of laboratory tables are likeliest, among all that the search offers for them.

#[cfg(test)]
mod tests;

use evolute_core::{ClosedForm, Expr, Family, Node, Op, Parameters};

use crate::config::TUNING;
use crate::genome::{HIGH_POWER, is_round, is_round_exponent};

/// What the price of an operator needs to know of an argument.
#[derive(Clone, Copy, Default)]
struct Argument {
    /// Its value, if it is a number.
    number: Option<f64>,
    /// Whether it holds a function other than a power.
    has_function: bool,
}

/// The price of the shape that has these `nodes`, in postfix order, and these `constants`, over so many `columns`.
pub(crate) fn shape_price(nodes: &[Node], constants: &Parameters, columns: usize) -> f64 {
    let prices = &TUNING.prices;
    let variable = prices.per_nat * (1.0 + columns as f64).ln();
    let mut price = prices.inner_constant * (constants.count() - constants.linear()) as f64;
    price += prices.constant * constants.count().saturating_sub(prices.usual_constants) as f64;
    let mut stack: Vec<Argument> = Vec::with_capacity(16);
    let mut exponents: Vec<f64> = Vec::new();
    for (position, &node) in nodes.iter().enumerate() {
        let first = stack.len() - node.arity();
        let result = match node {
            Node::Const(value) => Argument { number: Some(value), has_function: false },
            Node::Var(_) => {
                price += if nodes[..position].contains(&node) {
                    variable.max(prices.repeated_variable)
                } else {
                    variable
                };
                Argument::default()
            }
            Node::Op(op) => {
                let arguments = &stack[first..];
                let is_nested = arguments.iter().any(|argument| argument.has_function);
                let is_function = is_function(op, arguments);
                price += operator_price(op, arguments);
                if let (Op::Pow, [_, Argument { number: Some(exponent), .. }]) = (op, arguments) {
                    if exponents.contains(&exponent.abs()) {
                        price -= prices.repeated_exponent_discount * exponent_price(exponent.abs());
                    }
                    exponents.push(exponent.abs());
                }
                if is_function && is_nested {
                    price += prices.nesting;
                }
                Argument { number: None, has_function: is_function || is_nested }
            }
        };
        stack.truncate(first);
        stack.push(result);
    }
    price
}

fn is_function(op: Op, arguments: &[Argument]) -> bool {
    match op.family() {
        Family::Arithmetic => op == Op::Pow && arguments[1].number.is_none(),
        Family::Root => false,
        _ => !op.is_comparison(),
    }
}

fn operator_price(op: Op, arguments: &[Argument]) -> f64 {
    let own = |op: Op| op.properties().price;
    match (op, arguments) {
        (Op::Add | Op::Sub, [Argument { number: None, .. }, Argument { number: None, .. }]) => {
            TUNING.prices.term
        }
        (Op::Div, [_, Argument { number: Some(_), .. }]) => 0.0,
        (Op::Div, _) => exponent_price(-1.0),
        (Op::Sqrt, _) => exponent_price(0.5),
        (Op::Pow, [_, Argument { number: Some(exponent), .. }]) => exponent_price(*exponent),
        // These two are `exp(k*b)` and `exp(b*log(a))`.
        (Op::Pow, [Argument { number: Some(_), .. }, _]) => own(Op::Exp),
        (Op::Pow, _) => own(Op::Exp) + own(Op::Log) + TUNING.prices.nesting,
        _ if op.family() == Family::Periodic => own(op) + TUNING.prices.wave,
        _ => own(op),
    }
}

/// The price of raising to `exponent`. One that is not round is also an inner constant.
fn exponent_price(exponent: f64) -> f64 {
    let prices = &TUNING.prices;
    let size = exponent.abs();
    let sign = if exponent < 0.0 { prices.reciprocal } else { 0.0 };
    let height = prices.per_exponent_nat * (size / HIGH_POWER).ln().max(0.0);
    if !is_round(exponent) {
        return sign + height;
    }
    let denominator = [1.0, 2.0].into_iter().find(|below| (size * below).fract() == 0.0).unwrap_or(3.0);
    let numerator = size * denominator;
    sign + height
        + (prices.per_exponent_nat * (numerator * denominator).ln()).min(prices.dearest_round_exponent)
}

/// The price of the round numbers in a finished `genotype`, apart from exponents that are structure. They are not fitted, but were
/// picked to fit.
pub(super) fn round_numbers_price(genotype: &Expr) -> f64 {
    let is_picked = |position: &usize| {
        let form = genotype.constant_at(*position).and_then(ClosedForm::of);
        form.is_some_and(|form| form.value != 1.0 && !is_round_exponent(genotype, *position, form.value))
    };
    TUNING.prices.round_number * (0..genotype.size()).filter(is_picked).count() as f64
}

/// What it costs to pick a linear model's variables out of so many `columns`.
pub(super) fn subset_price(nodes: &[Node], columns: usize) -> f64 {
    let ways = |chosen: usize| ((columns - chosen) as f64 / (chosen + 1) as f64).ln();
    let variables = nodes.iter().filter(|node| matches!(node, Node::Var(_))).count();
    TUNING.prices.per_nat * (0..variables.min(columns)).map(ways).sum::<f64>()
}
