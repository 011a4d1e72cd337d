//! The filter that every bred formula passes before it is fitted: normal form, the limits, and the memory of
//! what has been fitted.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use evolute_core::{Expr, Family, Fit, MAX_INLINED, Node, Parameters, mix};

use crate::config::Settings;
use crate::genome::is_round_exponent;
use crate::variation::Grammar;

/// A genotype in parametrised form, ready to be fitted.
pub(crate) struct Child {
    pub fit: Fit,
    pub fingerprint: u64,
    pub claim: Claim,
}

/// What a source says of a child, with its constants as they are.
#[derive(Clone, Copy)]
pub(crate) enum Claim {
    Nothing,
    /// Its round constants are meant, and are no starting values.
    RoundConstants,
    /// It is exact in float64 on some rows.
    Exact,
}

/// The limits of one generation.
pub(crate) struct CandidateFilter<'a> {
    pub settings: &'a Settings,
    pub grammar: &'a Grammar,
    /// The greatest size in parametrised form, with each node at its cost.
    pub size_limit: usize,
    pub most_constants: usize,
    /// The fingerprints of the children that have been fitted.
    pub seen: &'a HashSet<u64>,
}

impl CandidateFilter<'_> {
    /// The child that `genotype` makes, if it is within the limits and new.
    pub fn admit(&self, genotype: &Expr) -> Option<Child> {
        let genotype = self.grammar.parametrise(genotype)?;
        if self.is_too_large(&genotype) || !self.keeps_rules(&genotype) {
            return None;
        }
        let fit = self.settings.genome.fit_of(genotype);
        let fingerprint = fingerprint(&fit.expr, &fit.parameters);
        if fit.parameters.count() > self.most_constants || self.seen.contains(&fingerprint) {
            return None;
        }
        Some(Child { fit, fingerprint, claim: Claim::Nothing })
    }

    fn is_too_large(&self, genotype: &Expr) -> bool {
        // The cost of all its nodes is quick to find, and is never less than the genome's own count.
        self.settings.rules.costs.of(genotype.nodes()) > self.size_limit
            && self.settings.cost(genotype) > self.size_limit
    }

    /// A missing column or a broken trend is not refused here, since such a formula can still be a parent.
    fn keeps_rules(&self, genotype: &Expr) -> bool {
        let Settings { genome, operators, rules, .. } = self.settings;
        if !operators.admit(genotype.nodes()) {
            return false;
        }
        let phenotype = genome.phenotype(genotype);
        let has_defined = phenotype.defined().next().is_some();
        let inlined_size = if has_defined { phenotype.inlined_size() } else { phenotype.size() };
        inlined_size <= MAX_INLINED
            && rules.strict().is_none_or(|dimensions| dimensions.is_consistent(&phenotype))
            && rules.nesting_in(&phenotype).is_none()
    }
}

/// A hash of the formula's shape, in which only round exponents count among the constants.
pub(crate) fn shape_hash(expr: &Expr) -> u64 {
    let word = |(position, node): (usize, &Node)| match *node {
        Node::Const(value) if is_round_exponent(expr, position, value) => value.to_bits(),
        Node::Const(_) => 0,
        Node::Var(column) => 256 + u64::from(column),
        Node::Op(op) => op.key().wrapping_add(1),
    };
    expr.nodes().iter().enumerate().map(word).fold(0, mix)
}

/// A hash of the formula's shape and of roughly where its inner constants start. The same shape
/// from another start may reach another optimum, so it counts as another formula.
fn fingerprint(expr: &Expr, parameters: &Parameters) -> u64 {
    // What is kept of a constant is its sign and its magnitude to a factor of 16, or of 2 where
    // it may be a frequency.
    let periodic = expr.nodes().iter().any(|node| node.is_in(Family::Periodic));
    let dropped_bits = if periodic { 52 } else { 54 };
    let inner_positions = &parameters.positions()[parameters.linear()..];
    let inner_constants = inner_positions.iter().filter_map(|&position| expr.constant_at(position));
    inner_constants.map(|value| value.to_bits() >> dropped_bits).fold(shape_hash(expr), mix)
}
