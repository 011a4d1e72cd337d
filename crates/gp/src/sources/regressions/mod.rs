//! Sources whose children come from a sparse regression over enumerated terms.
//!
//! Each is a [`Strategy`], which sets the regression a goal. One attempt costs as much as hundreds of children, so
//! [`Budgeted`] gives a strategy attempts in bursts, as its [`budget`] allows. [`programs`] and [`wide_scan`] have none,
//! since their work is a GPU's.

mod attempt;
pub(super) mod backsolving;
mod budget;
pub(super) mod completion;
pub(super) mod composites;
pub(super) mod enumeration;
pub(super) mod factors;
pub(super) mod inner_constants;
pub(super) mod interactions;
pub(super) mod inversion;
mod leads;
mod leaves;
mod opening;
mod plain_terms;
pub(super) mod programs;
pub(super) mod rational;
pub(super) mod remainder;
pub(super) mod residual;
pub(super) mod separation;
mod solve;
pub(super) mod transforms;
pub(super) mod wide_scan;
mod wrappers;

use std::marker::PhantomData;

use evolute_core::{BackendError, OwnedData};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::TUNING;
use crate::problem::{Child, Problem};
use crate::sparse::{Effort, Found, Sample, Workspace};
use attempt::Attempt;
use budget::Budget;

/// A way to use sparse regression.
pub(super) trait Strategy: Sync {
    /// The name of its source.
    const NAME: &'static str;
    const STREAM: Stream;
    /// Its work as a share of that of a generation's other children, until its yield is known.
    const SHARE: f64;

    /// The generations' worth of work that it is advanced for its first burst. One that needs parents has none, since the first are poor.
    const ADVANCE: f64 = 0.0;

    /// The rows on which it works.
    fn sample<'w, 'a>(workspace: &'w Workspace<'a>) -> &'w Sample<'a> {
        &workspace.sample
    }

    /// Whether it is of use with the parents of this `generation`.
    fn suits(_generation: &Generation<'_>) -> bool {
        true
    }

    /// Formulas over the sample, from the most promising on.
    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError>;
}

/// The source of a strategy.
pub(super) struct Budgeted<S>(PhantomData<S>);

impl<S: Strategy> Source for Budgeted<S> {
    const NAME: &'static str = S::NAME;
    type State = Budget;

    fn prepare(_: &Problem<'_>, _: &OwnedData) -> Self {
        Self(PhantomData)
    }

    fn screened(budget: &Budget) -> u64 {
        budget.screened
    }

    fn propose(&self, generation: &Generation<'_>, budget: &mut Budget) -> Result<Vec<Child>, BackendError> {
        let (Some(workspace), true) = (workspace(generation), S::suits(generation)) else {
            return Ok(Vec::new());
        };
        let attempts = budget.attempts_due::<S>(generation);
        if attempts.is_empty() {
            return Ok(Vec::new());
        }
        let library = workspace.library()?;
        let attempt = |(slot, number): (usize, u64)| {
            let first = Attempt::new(generation, workspace, library, generation.stream(S::STREAM, slot));
            let mut attempt = Attempt { sample: S::sample(workspace), number, ..first };
            let formulas = if generation.problem.is_cut() { Vec::new() } else { S::attempt(&mut attempt)? };
            Ok((attempt.children(&formulas), attempt.effort))
        };
        let numbers = Vec::from_iter(attempts);
        let outcomes: Vec<(Vec<Child>, Effort)> = numbers
            .into_par_iter()
            .enumerate()
            .with_max_len(1)
            .map(attempt)
            .collect::<Result<_, BackendError>>()?;
        outcomes.iter().for_each(|(_, effort)| budget.charge(*effort));
        Ok(outcomes.into_iter().flat_map(|(children, _)| children).collect())
    }
}

/// What regressions work with, if they are of any use in this `generation`.
fn workspace<'a>(generation: &'a Generation<'_>) -> Option<&'a Workspace<'a>> {
    let is_wanted = generation.has_parents()
        && generation.exact_size.is_none_or(|size| size > TUNING.restarts.usual_exact_size);
    generation.problem.sparse.as_ref().filter(|_| is_wanted)
}
