//! The terms of a law that stand beside its hard part, as `x - y` does in `x - y + sqrt(...)`.
//!
//! A fit holds those among others that only imitate the hard part, and each of several rules often tells them apart.

use evolute_core::{BackendError, Expr};

use super::Attempt;
use super::opening::is_plain;
use crate::config::TUNING;
use crate::data::{Magnitudes, inputs};
use crate::sparse::{Found, Sample, Stepwise, terms};

/// A coefficient within this share of 1, in the table's own units, is taken to be 1.
const NEARLY_ONE: f64 = 0.02;

/// The sum of a guess at them, if there is one.
pub(super) fn plain_terms(attempt: &mut Attempt<'_>) -> Result<Option<Expr>, BackendError> {
    let sample = attempt.sample;
    let Some(parent) = attempt.parent() else { return Ok(None) };
    let is_robust = attempt.rng.chance(TUNING.sparse.robust_share) && has_heavy_tails(&parent, sample)?;
    let Some(fit) = (if is_robust { robust_fit(attempt)? } else { Some(parent) }) else {
        return Ok(None);
    };
    let is_plain = |term: &Expr| is_plain(&sample.algebra.simplify(&terms::product(terms::factors(term))));
    let (mut plain, others): (Vec<Expr>, Vec<Expr>) = terms::terms(&fit).into_iter().partition(is_plain);

    let rng = &mut attempt.rng;
    if rng.chance(if is_robust { 0.8 } else { 0.25 }) {
        plain = largest(plain, &fit, sample)?;
    } else {
        // A term is seldom part of an imitation if it reads a variable that only plain terms do.
        let entangled = inputs::read_by(&others);
        let [free_share, entangled_share] = *rng.pick(&[[1.0, 0.0], [1.0, 0.5], [1.0, 1.0], [0.7, 0.7]]);
        plain.retain(|term| match term.variables().next() {
            None => rng.chance(0.3),
            Some(_) if term.variables().all(|variable| entangled.contains(&variable)) => {
                rng.chance(entangled_share)
            }
            Some(_) => rng.chance(free_share),
        });
    }
    let rounds = rng.chance(0.75);
    let rounded = |term: Expr| {
        let coefficient = terms::coefficient(&term);
        let is_one = rounds && (coefficient.abs() / sample.target_scale - 1.0).abs() < NEARLY_ONE;
        terms::product(terms::factors(&term))
            * if is_one { sample.target_scale.copysign(coefficient) } else { coefficient }
    };
    Ok(plain.into_iter().map(rounded).reduce(|sum, term| sum + term))
}

/// Whether a few rows hold most of the squares that `fit` leaves.
fn has_heavy_tails(fit: &Expr, sample: &Sample<'_>) -> Result<bool, BackendError> {
    let predicted = sample.values([fit], sample.rows())?.remove(0);
    let mut squares = Vec::from_iter(predicted.iter().zip(&sample.target).map(|(f, y)| (y - f).powi(2)));
    squares.sort_unstable_by(f64::total_cmp);
    let (most, few) = squares.split_at(squares.len() * 19 / 20);
    Ok(few.iter().sum::<f64>() > 2.0 * most.iter().sum::<f64>())
}

/// Those of some `terms` of a `fit` that are above the widest gap among their typical sizes and that of its residual.
fn largest(terms: Vec<Expr>, fit: &Expr, sample: &Sample<'_>) -> Result<Vec<Expr>, BackendError> {
    let typical =
        |values: &[f64]| Magnitudes::of(values).map_or(0.0, |mut magnitudes| magnitudes.floor_at(0.5));
    let mut values = sample.values(terms.iter().chain([fit]), sample.screened_rows())?;
    let predicted = values.remove(terms.len());
    let residual = typical(&Vec::from_iter(predicted.iter().zip(&sample.target).map(|(f, y)| y - f)));
    let mut sized = Vec::from_iter(values.iter().map(|values| typical(values).max(residual)).zip(terms));
    sized.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let gap = |place: &usize| sized[*place].0 / sized.get(place + 1).map_or(residual, |(size, _)| *size);
    let count = (0..sized.len()).max_by(|a, b| gap(a).total_cmp(&gap(b))).map_or(0, |last| last + 1);
    Ok(sized.into_iter().take(count).map(|(_, term)| term).collect())
}

/// A short sum, chosen by iteratively reweighted least squares. A part with heavy tails spoils every parent, but not this.
fn robust_fit(attempt: &mut Attempt<'_>) -> Result<Option<Expr>, BackendError> {
    let (sample, library) = (attempt.sample, attempt.library);
    let plain = attempt.wrapped_goal(sample.hole());
    let (mut sizes, mut best): (_, Option<Found>) = (plain.target.clone(), None);
    for step in 0..2 * TUNING.sparse.robust_steps {
        let mut goal = plain.clone();
        goal.weigh_above(&sizes, 0.25);
        let terms = best.as_ref().map_or(&[][..], |best| &best.terms);
        let mut stepwise = Stepwise::new(sample, &goal, terms, &mut attempt.effort, &mut attempt.rng)?;
        if step < TUNING.sparse.robust_steps {
            stepwise.grow(library, 1)?;
        }
        let Some(found) = stepwise.pruned().into_iter().next() else { break };
        let values = sample.values([&found.formula], sample.rows())?.remove(0);
        sizes = plain.target.iter().zip(plain.column(values)).map(|(target, value)| target - value).collect();
        best = Some(found);
    }
    Ok(best.and_then(|best| sample.algebra.parametrise(&best.formula)))
}
