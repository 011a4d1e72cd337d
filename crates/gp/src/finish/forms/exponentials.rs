//! Growth and decay by their rate, as in `exp(-k*t)`, unless the base is a round number.

use evolute_core::{Expr, Op};

use super::Site;
use super::terms::{Sum, Term, argument_of, closed_form, is_free, number, scaled, tidied};
use crate::config::TUNING;

/// `exp(k*u)` for `r**u`.
pub(super) fn natural_base(site: &Site<'_>) -> Option<Expr> {
    let (Op::Pow, [base, exponent]) = (site.op, &site.arguments[..]) else { return None };
    let base = number(base)?;
    (base > 0.0).then(|| (exponent.clone() * base.ln()).apply(Op::Exp, &[]))
}

/// `x**u` for `exp(u*log(x))`.
pub(super) fn power_of_logarithm(site: &Site<'_>) -> Option<Expr> {
    let mut sum = exponent(site)?;
    let logarithm = |term: &Term| {
        let mut factors = term.factors.iter().enumerate().filter(|(_, (_, power))| *power == 1.0);
        factors.find_map(|(place, (base, _))| Some((place, argument_of(Op::Log, base)?)))
    };
    let (index, (place, base)) =
        sum.terms.iter().enumerate().find_map(|(index, term)| Some((index, logarithm(term)?)))?;
    let mut power = sum.terms.remove(index);
    power.factors.remove(place);
    Some(base.apply(Op::Pow, &[&power.expr()]) * sum.expr().apply(Op::Exp, &[]))
}

/// `2**u` for `exp(k*u)`, where the fitted rate is very near the logarithm of a small whole number.
pub(super) fn whole_base(site: &Site<'_>) -> Option<Expr> {
    let sum = exponent(site)?;
    let term = sum.only_term()?;
    let rate = term.coefficient.abs();
    let base = rate.exp().round();
    let is_near = (base.ln() / rate - 1.0).abs() < TUNING.forms.whole_base_tolerance;
    if !(is_free(rate) && is_near && base <= 10.0) {
        return None;
    }
    let power = scaled(term.shape(), term.coefficient.signum());
    Some(Expr::constant(base).apply(Op::Pow, &[&power]) * sum.constant.exp())
}

/// `1.05**u` or `10**(0.05*u)` for `exp(k*u)`, where those numbers are round and the rates are not.
pub(super) fn round_base(site: &Site<'_>) -> Option<Expr> {
    let sum = exponent(site)?;
    let first = sum.terms.first()?.coefficient;
    if !is_free(first) {
        return None;
    }
    let in_base = |base: f64| {
        let round = |rate: f64| closed_form(rate / base.ln()).map(|_| tidied(rate / base.ln()));
        let term = |term: &Term| Some(Term { coefficient: round(term.coefficient)?, ..term.clone() });
        let terms = sum.terms.iter().map(term).collect::<Option<_>>()?;
        let power = Sum { constant: tidied(sum.constant / base.ln()), terms };
        Some(Expr::constant(base).apply(Op::Pow, &[&power.expr()]))
    };
    let own = closed_form(first.exp()).map(|form| form.value);
    own.into_iter().chain([2.0, 10.0]).find_map(in_base)
}

/// `a*(1 - exp(u))` for `a - b*exp(u)`, where `b` is about `a`.
pub(super) fn rise_from_zero(site: &Site<'_>) -> Option<Expr> {
    rise_within(site, TUNING.forms.rise_tolerance)
}

/// `a*(1 - exp(u))` for `a - a*exp(u)`.
pub(super) fn rise(site: &Site<'_>) -> Option<Expr> {
    rise_within(site, 4.0 * f64::EPSILON)
}

fn rise_within(site: &Site<'_>, tolerance: f64) -> Option<Expr> {
    if !matches!(site.op, Op::Add | Op::Sub) {
        return None;
    }
    let sum = Sum::of(&site.expr());
    let term = sum.only_term()?;
    let (decay, 1.0) = term.only_factor()? else { return None };
    argument_of(Op::Exp, decay)?;
    if !is_free(sum.constant) || (term.coefficient / sum.constant + 1.0).abs() > tolerance {
        return None;
    }
    let bracket = if sum.constant > 0.0 { Expr::constant(1.0) - decay.clone() } else { decay.clone() - 1.0 };
    Some(Expr::constant(sum.constant.abs()) * bracket)
}

/// The argument of the site, if that is an `exp`.
fn exponent(site: &Site<'_>) -> Option<Sum> {
    (site.op == Op::Exp).then(|| Sum::of(&site.arguments[0]))
}
