//! A curve that levels off, by its plateau and its midpoint.

use evolute_core::{Expr, Family, Op};

use super::Site;
use super::terms::{Sum, Term, argument_of, is_free, scaled, shifted, tidied};

/// `a*x/(b*x + c)` for `a/(b + c/x)`.
pub(super) fn saturation(site: &Site<'_>) -> Option<Expr> {
    let (constant, term) = divisor(site)?;
    let (base, -1.0) = term.only_factor()? else { return None };
    let is_fitted = is_free(constant) || is_free(term.coefficient);
    is_fitted.then(|| site.arguments[0].clone() * base.clone() / (base.clone() * constant + term.coefficient))
}

/// `2/(1 + exp(-2*u)) - 1` for `tanh(u)`, so that a lower plateau can snap to 0.
pub(super) fn rising_logistic(site: &Site<'_>) -> Option<Expr> {
    logistic(site, 1.0)
}

/// `1 - 2/(1 + exp(2*u))` for `tanh(u)`, so that the other plateau can.
pub(super) fn falling_logistic(site: &Site<'_>) -> Option<Expr> {
    logistic(site, -1.0)
}

fn logistic(site: &Site<'_>, direction: f64) -> Option<Expr> {
    if site.op != Op::Tanh {
        return None;
    }
    let decay = (site.arguments[0].clone() * (-2.0 * direction)).apply(Op::Exp, &[]);
    Some((Expr::constant(2.0) / (decay + 1.0) - 1.0) * direction)
}

/// The logistic curve `a/(1 + exp(k*x + b))` and Hill's `a/(1 + (x/K)**n)`, in which `a` is the plateau.
pub(super) fn by_plateau(site: &Site<'_>) -> Option<Expr> {
    let (constant, term) = divisor(site)?;
    let (base, power) = term.only_factor()?;
    let ratio = term.coefficient / constant;
    if ratio <= 0.0 || (constant == 1.0 && !is_free(ratio)) {
        return None;
    }
    let odds = match argument_of(Op::Exp, base) {
        Some(argument) if power == 1.0 && is_free(ratio) => {
            let mut sum = Sum::of(&argument);
            sum.constant = tidied(sum.constant + ratio.ln());
            sum.expr().apply(Op::Exp, &[])
        }
        None if base.size() == 1 && (is_free(power) || (power < -1.0 && is_free(ratio))) => {
            let midpoint = Expr::constant(tidied(ratio.powf(-power.recip())));
            if power > 0.0 { base.clone() / midpoint } else { midpoint / base.clone() }.pow(power.abs())
        }
        _ => return None,
    };
    let mut numerator = Term::of(&site.arguments[0]);
    numerator.coefficient = tidied(numerator.coefficient / constant);
    Some(numerator.expr() / (Expr::constant(1.0) + odds))
}

/// `f(k*(x - c))` for `f(k*x + b)`, where `f` is a sigmoid or `exp`.
pub(super) fn by_midpoint(site: &Site<'_>) -> Option<Expr> {
    if site.op.family() != Family::Sigmoid && site.op != Op::Exp {
        return None;
    }
    let sum = Sum::of(&site.arguments[0]);
    let term = sum.only_term()?;
    let (base, 1.0) = term.only_factor()? else { return None };
    let rate = term.coefficient;
    if !is_free(sum.constant) || rate.abs() == 1.0 {
        return None;
    }
    Some(scaled(shifted(base.clone(), tidied(sum.constant / rate)), rate).apply(site.op, &[]))
}

/// The two parts of the site's divisor, if it is a quotient and that is a constant plus one term.
fn divisor(site: &Site<'_>) -> Option<(f64, Term)> {
    if site.op != Op::Div {
        return None;
    }
    let sum = Sum::of(&site.arguments[1]);
    let term = sum.only_term()?;
    (sum.constant != 0.0).then(|| (sum.constant, term.clone()))
}
