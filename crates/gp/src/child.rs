//! The gate that every bred formula passes: normal form, the limits, and the memory of what has
//! been fitted.

use std::collections::HashSet;

use evolute_core::{Expr, Family, Fit, MAX_INLINED, Node, Parameters, mix, small_power};

use crate::grammar::Grammar;
use crate::{Form, Settings};

/// A formula in parametrised form, ready to be fitted.
pub(crate) struct Child {
    pub fit: Fit,
    pub fingerprint: u64,
}

pub(crate) struct Gate<'a> {
    pub settings: &'a Settings,
    pub grammar: &'a Grammar,
    pub largest: usize,
    pub most_constants: usize,
    pub seen: &'a HashSet<u64>,
}

impl Gate<'_> {
    /// The child that `bred` makes, if it is within the limits and new.
    pub fn admit(&self, bred: &Expr) -> Option<Child> {
        let expr = self.grammar.parametrise(bred)?;
        let Settings { form, operators, rules, .. } = self.settings;
        let too_large =
            rules.costs.of(expr.nodes()) > self.largest && self.settings.cost(&expr) > self.largest;
        if too_large || !operators.admit(expr.nodes()) {
            return None;
        }
        let whole = form.whole(&expr);
        let size = if whole.defined().next().is_some() { whole.inlined_size() } else { whole.size() };
        let consistent = rules.strict().is_none_or(|dimensions| dimensions.is_consistent(&whole));
        if size > MAX_INLINED || !consistent || rules.nesting_in(&whole).is_some() {
            return None;
        }
        let parameters = parameters(&expr, &self.grammar.form);
        let fingerprint = fingerprint(&expr, &parameters);
        let wanted = parameters.count() <= self.most_constants && !self.seen.contains(&fingerprint);
        wanted.then(|| Child { fit: Fit::new(expr, parameters), fingerprint })
    }
}

/// The fit that the gate made of `expr` when it admitted it.
pub(crate) fn refit(expr: Expr, grammar: &Grammar) -> Fit {
    let parameters = parameters(&expr, &grammar.form);
    Fit::new(expr, parameters)
}

/// Whether an exponent is structure, and is not fitted: a small multiple of a half or of a third.
pub(crate) fn is_round(exponent: f64) -> bool {
    small_power(exponent).is_some()
        || ((3.0 * exponent).fract() == 0.0 && (0.1..3.0).contains(&exponent.abs()))
}

fn is_round_exponent(expr: &Expr, position: usize, value: f64) -> bool {
    expr.is_exponent(position) && is_round(value)
}

/// Whether the node at `position` is a constant exponent that is not round, and so is fitted.
pub(crate) fn is_fitted_exponent(expr: &Expr, position: usize) -> bool {
    expr.is_exponent(position) && expr.constant_at(position).is_some_and(|value| !is_round(value))
}

/// The constants that the search fits.
pub(crate) fn parameters(expr: &Expr, form: &Form) -> Parameters {
    form.parameters(expr, |position, value| !is_round_exponent(expr, position, value))
}

/// A hash of the formula's shape and of roughly where its inner constants start. The same shape
/// from another start may reach another optimum, so it counts as another formula.
fn fingerprint(expr: &Expr, parameters: &Parameters) -> u64 {
    let word = |(position, node): (usize, &Node)| match *node {
        Node::Const(value) if is_round_exponent(expr, position, value) => value.to_bits(),
        Node::Const(_) => 0,
        Node::Var(column) => 256 + u64::from(column),
        Node::Op(op) => op.key().wrapping_add(1),
    };
    // What is kept of a constant is its sign and its magnitude to a factor of 16, or of 2 where
    // it may be a frequency.
    let periodic = expr.nodes().iter().any(|node| node.is_in(Family::Periodic));
    let dropped_bits = if periodic { 52 } else { 54 };
    let inner = parameters.positions()[parameters.linear()..]
        .iter()
        .filter_map(|&position| expr.constant_at(position));
    expr.nodes()
        .iter()
        .enumerate()
        .map(word)
        .chain(inner.map(|value| value.to_bits() >> dropped_bits))
        .fold(0, mix)
}
