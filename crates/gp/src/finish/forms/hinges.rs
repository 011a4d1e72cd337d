//! A bend or a step by its threshold, as in `max(x - c, 0)`.
//!
//! `max`, `min` and `abs` differ only by a straight line. The hinge is the usual form, and another is taken where
//! it lets an offset or a slope snap away.

use evolute_core::{Expr, Fit, Node, Op};

use super::terms::{Sum, Term, is_free, number, split};
use super::{Forms, Site};
use crate::config::TUNING;

/// `abs(u)` for `sqrt(u**2)`, and `abs(u)**(2*p)` for `(u**2)**p`.
pub(super) fn absolute_value(site: &Site<'_>) -> Option<Expr> {
    let (base, power) = match (site.op, &site.arguments[..]) {
        (Op::Sqrt, [base]) => (base, 0.5),
        (Op::Pow, [base, power]) => (base, number(power)?),
        _ => return None,
    };
    let mut rest = Term::of(base);
    let even = rest.factors.iter().position(|(_, exponent)| exponent % 2.0 == 0.0)?;
    let (inner, exponent) = rest.factors.remove(even);
    Some(inner.apply(Op::Abs, &[]).pow(exponent * power) * rest.expr().pow(power))
}

/// `b + max(a - b, 0)` for `max(a, b)`, and `b - max(b - a, 0)` for `min(a, b)`.
pub(super) fn hinge(site: &Site<'_>) -> Option<Expr> {
    let (Op::Max | Op::Min, [a, b]) = (site.op, &site.arguments[..]) else { return None };
    if hinged(site).is_some() {
        return None;
    }
    let (a, b) = if number(a).is_some() { (b.clone(), a.clone()) } else { (a.clone(), b.clone()) };
    Some(if site.op == Op::Max { b.clone() + positive_part(a - b) } else { b.clone() - positive_part(b - a) })
}

/// `2*max(u, 0) - u` for `abs(u)`.
pub(super) fn hinge_of_corner(site: &Site<'_>) -> Option<Expr> {
    let (Op::Abs, [inner]) = (site.op, &site.arguments[..]) else { return None };
    Some(positive_part(inner.clone()) * 2.0 - inner.clone())
}

/// `u + max(-u, 0)` for `max(u, 0)`.
pub(super) fn mirrored(site: &Site<'_>) -> Option<Expr> {
    let inner = hinged(site)?;
    Some(inner.clone() + positive_part(inner.clone() * -1.0))
}

/// `(u + abs(u))/2` for `max(u, 0)`.
pub(super) fn corner(site: &Site<'_>) -> Option<Expr> {
    let inner = hinged(site)?;
    Some((inner.clone() + inner.clone().apply(Op::Abs, &[])) * 0.5)
}

/// `max(x, c) - c` for `max(x - c, 0)`, and `c - min(x, c)` for `max(c - x, 0)`.
pub(super) fn clamp(site: &Site<'_>) -> Option<Expr> {
    let sum = Sum::of(hinged(site)?);
    let term = sum.only_term()?;
    if sum.constant == 0.0 {
        return None;
    }
    let op = if term.coefficient > 0.0 { Op::Max } else { Op::Min };
    let threshold = Expr::constant(-sum.constant / term.coefficient);
    Some(term.shape().apply(op, &[&threshold]) * term.coefficient + sum.constant)
}

/// `where(test, a + d, b + d)` for `where(test, a, b) + d`, so that a step shows its two levels.
pub(super) fn levels(site: &Site<'_>) -> Option<Expr> {
    if !matches!(site.op, Op::Add | Op::Sub) {
        return None;
    }
    let sum = Sum::of(&site.expr());
    let term = sum.only_term()?;
    let (step, 1.0) = term.only_factor()? else { return None };
    let (Op::Where, parts) = split(step)? else { return None };
    let level = |branch: &Expr| Some(Expr::constant(term.coefficient * number(branch)? + sum.constant));
    Some(parts[0].clone().apply(Op::Where, &[&level(&parts[1])?, &level(&parts[2])?]))
}

impl Forms<'_> {
    /// Whether `fit` has a fitted threshold with so few rows beyond it that it only excuses them as outliers.
    pub(super) fn has_spurious_threshold(&self, fit: &Fit) -> bool {
        let is_spurious = |site: Site<'_>| {
            let distance = match (site.op, &site.arguments[..]) {
                (Op::Max | Op::Min | Op::Less | Op::LessEqual, [a, b]) => a.clone() - b.clone(),
                (Op::Abs, [inner]) => inner.clone(),
                _ => return false,
            };
            let is_fitted = (0..distance.size()).filter_map(|at| distance.constant_at(at)).any(is_free);
            is_fitted
                && self.values(&fit.expr, &distance).is_some_and(|distances| {
                    let above = distances.iter().filter(|distance| **distance > 0.0).count();
                    (1..TUNING.forms.least_rows_beyond).contains(&above.min(distances.len() - above))
                })
        };
        self.sites(&fit.expr).any(is_spurious)
    }
}

/// The `u` of a site that is `max(u, 0)`.
fn hinged<'s>(site: &'s Site<'_>) -> Option<&'s Expr> {
    match (site.op, &site.arguments[..]) {
        (Op::Max, [inner, floor]) if floor.nodes() == [Node::Const(0.0)] => Some(inner),
        _ => None,
    }
}

fn positive_part(expr: Expr) -> Expr {
    expr.apply(Op::Max, &[&Expr::constant(0.0)])
}
