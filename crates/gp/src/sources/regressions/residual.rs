//! Terms for what a parent leaves. The residual is searched at its own scale, so a small term shows under a large one.

use evolute_core::BackendError;

use super::opening::Opening;
use super::{Attempt, Strategy};
use crate::sources::Stream;
use crate::sparse::Found;

pub(in crate::sources) struct Residual;

impl Strategy for Residual {
    const NAME: &'static str = "residual";
    const STREAM: Stream = Stream::Residual;
    const SHARE: f64 = 0.2;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Some(parent) = attempt.parent() else { return Ok(Vec::new()) };
        let mut opening = Opening::at(&parent, parent.root(), attempt);
        opening.thin(&mut attempt.rng);
        opening.reweigh(attempt)?;
        let leaves = attempt.inherited_factors();
        attempt.regress(&opening.goal, &opening.terms, leaves)
    }
}
