//! The plain terms of a parent, and a transform of what they leave, as in `x - y + sqrt(...)`.

use evolute_core::BackendError;

use super::plain_terms::plain_terms;
use super::wrappers::all_wrappers;
use super::{Attempt, Strategy};
use crate::sources::Stream;
use crate::sparse::{Found, Goal};

pub(in crate::sources) struct Remainder;

impl Strategy for Remainder {
    const NAME: &'static str = "remainder";
    const STREAM: Stream = Stream::Remainder;
    const SHARE: f64 = 0.2;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Some(mut goal) = goal(attempt)? else { return Ok(Vec::new()) };
        if attempt.rng.chance(0.85) {
            attempt.weigh_relatively(&mut goal);
        }
        let found = attempt.regress(&goal, &[], Vec::new())?;
        // The plain terms now have better coefficients, and what they leave is clearer.
        let Some(best) = found.first().filter(|best| best.is_close && !best.is_exact) else {
            return Ok(found);
        };
        let mut goal = attempt.wrapped_goal(best.context.clone());
        attempt.weigh_relatively(&mut goal);
        let terms = if attempt.rng.chance(0.6) { &best.terms[..] } else { &[] };
        let again = attempt.regress(&goal, terms, Vec::new())?;
        Ok(if again.is_empty() { found } else { again })
    }
}

/// The goal of some transform of what a parent's plain terms leave, if there is one.
pub(super) fn goal(attempt: &mut Attempt<'_>) -> Result<Option<Goal>, BackendError> {
    let sample = attempt.sample;
    let Some(kept) = plain_terms(attempt)? else { return Ok(None) };
    let plain = attempt.wrapped_goal(kept.clone() + sample.hole());
    let wrappers = all_wrappers(&plain, sample);
    if wrappers.len() == 1 {
        return Ok(None);
    }
    // The commonest come first, and are drawn most.
    let place = 1 + attempt.rng.below(wrappers.len() - 1).min(attempt.rng.below(wrappers.len()));
    Ok(Some(attempt.wrapped_goal(kept + wrappers[place].clone())))
}
