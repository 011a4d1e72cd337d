//! A parent in which a divisor, a bracket or the argument of a function is found afresh, from what it would have to be.

use evolute_core::{BackendError, Expr};

use super::opening::Opening;
use super::{Attempt, Strategy};
use crate::sources::Stream;
use crate::sparse::{Found, terms};

pub(in crate::sources) struct Backsolving;

impl Strategy for Backsolving {
    const NAME: &'static str = "backsolving";
    const STREAM: Stream = Stream::Backsolving;
    const SHARE: f64 = 0.15;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let has_inner_sum = |parent: &Expr| terms::sum_roots(parent).len() > 1;
        let Some(parent) = (0..4).filter_map(|_| attempt.parent()).find(has_inner_sum) else {
            return Ok(Vec::new());
        };
        let root = *attempt.rng.pick(&terms::sum_roots(&parent)[1..]);
        let mut opening = Opening::at(&parent, root, attempt);
        let leaves = opening.terms.clone();
        opening.thin(&mut attempt.rng);
        opening.reweigh(attempt)?;
        attempt.regress(&opening.goal, &opening.terms, leaves)
    }
}
