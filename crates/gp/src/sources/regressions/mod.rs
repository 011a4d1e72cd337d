//! Sources whose children come from a sparse regression over enumerated terms.
//!
//! Each is a [`Strategy`], which sets the regression a goal. One attempt costs as much as hundreds of children, so
//! [`Budgeted`] gives a strategy attempts in bursts, as its [`budget`] allows.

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
mod wrappers;

use std::collections::HashSet;
use std::marker::PhantomData;

use evolute_core::{BackendError, OwnedData};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::TUNING;
use crate::job::Step;
use crate::problem::{CandidateFilter, Child, Claim, Problem};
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
        let problem = generation.problem;
        let is_wanted = generation.has_parents()
            && generation.exact_size.is_none_or(|size| size > TUNING.restarts.usual_exact_size)
            && S::suits(generation);
        let (Some(workspace), true) = (&problem.sparse, is_wanted) else { return Ok(Vec::new()) };
        let attempts = budget.attempts_due::<S>(generation);
        if attempts.is_empty() {
            return Ok(Vec::new());
        }
        let (sample, library) = (S::sample(workspace), workspace.library()?);
        // A sum comes whole, so it need not wait for the limit on size to grow.
        let size_limit = generation.exact_size.unwrap_or(problem.max_size());
        let filter = CandidateFilter { size_limit, ..generation.filter };
        let forgetful = CandidateFilter { seen: &HashSet::new(), ..filter };
        let attempt = |(slot, number): (usize, u64)| {
            let rng = generation.stream(S::STREAM, slot);
            let mut attempt =
                Attempt { generation, workspace, sample, library, number, rng, effort: Effort::default() };
            let formulas = if problem.job.overtime.cuts(Step::Searching) {
                Vec::new()
            } else {
                S::attempt(&mut attempt)?
            };
            let child = |found: &Found| {
                // An exact formula's shape may have been fitted before, and have lost in float32.
                let filter = if found.is_exact { &forgetful } else { &filter };
                if sample.operators.has_reserved(found.formula.nodes()) && !sample.is_close(&found.formula) {
                    return None;
                }
                let genotype = sample.give(&found.formula);
                let factorised = || filter.admit(&generation.grammar.algebra.factorise(&genotype)?);
                let claim = if found.is_exact { Claim::Exact } else { Claim::RoundConstants };
                Some(Child { claim, ..filter.admit(&genotype).or_else(factorised)? })
            };
            let children = Vec::from_iter(formulas.iter().filter_map(child).take(TUNING.sparse.children));
            Ok((children, attempt.effort))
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
