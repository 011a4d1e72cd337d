//! The two terms that make a transform of the target exact, beside a quadratic or a parent's terms.
//!
//! Terms that are not needed do no harm there, since they go once the fit is exact. So no term has to show by itself.

use evolute_core::{BackendError, Expr};

use super::opening::Opening;
use super::wrappers::{natural_wrappers, wrappers};
use super::{Attempt, Strategy, remainder};
use crate::config::TUNING;
use crate::sources::{Generation, Stream};
use crate::sparse::{Found, Goal, Scan, Stepwise, exponents, monomial, some_of};

pub(in crate::sources) struct Completion;

impl Strategy for Completion {
    const NAME: &'static str = "completion";
    const STREAM: Stream = Stream::Completion;
    const SHARE: f64 = 0.2;
    const ADVANCE: f64 = 16.0;

    fn suits(generation: &Generation<'_>) -> bool {
        generation.problem.sparse.as_ref().is_some_and(|workspace| workspace.sample.may_be_exact)
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        let plain = attempt.wrapped_goal(sample.hole());
        let contexts = [wrappers(&plain, sample), natural_wrappers(&plain, sample)].concat();
        let (round, turn) = (attempt.number as usize / contexts.len(), attempt.number as usize % contexts.len());
        let (mut goal, terms) = match round % 4 {
            1 if turn % 2 == 0 => {
                let Some(parent) = attempt.parent() else { return Ok(Vec::new()) };
                let Opening { goal, terms } = Opening::at(&parent, parent.root(), attempt);
                (goal, terms)
            }
            1 | 3 => {
                let Some(goal) = remainder::goal(attempt)? else { return Ok(Vec::new()) };
                (goal, Vec::new())
            }
            _ => (attempt.wrapped_goal(contexts[turn].clone()), Vec::new()),
        };
        attempt.weigh_relatively(&mut goal);
        let enveloped = round == 0 || (terms.is_empty() && attempt.rng.chance(0.5));
        let found = completed(&goal, terms, enveloped, attempt)?;
        attempt.settled(&goal, found)
    }
}

/// The exact formulas for `goal` that have two new terms, beside some of these `terms` and of a quadratic's. If it is
/// `enveloped`, all but the former share the power law that is nearest to the goal.
pub(super) fn completed(
    goal: &Goal,
    mut terms: Vec<Expr>,
    enveloped: bool,
    attempt: &mut Attempt<'_>,
) -> Result<Vec<Found>, BackendError> {
    let (tuning, sample, library) = (&TUNING.sparse, attempt.sample, attempt.library);
    let variables = &library.variables;
    let envelope = if enveloped { goal.envelope(&goal.target, variables, sample) } else { None };
    let room = (sample.screened_rows() * 5 / 8).saturating_sub(terms.len() + goal.slopes().count());
    let quadratic = (0..=2).flat_map(|degree| exponents(variables.len(), degree, false)).take(room);
    let quadratic = quadratic.map(|exponents| monomial(variables, &exponents));
    terms.extend(quadratic.map(|term| envelope.iter().fold(term, |term, envelope| term * envelope.clone())));

    let rng = &mut attempt.rng;
    let [monomials, factors] = [&library.monomials, &library.factors].map(|pool| some_of(pool, tuning.paired_partners, rng));
    let scans = [(&factors, &library.monomials), (&monomials, &library.monomials), (&monomials, &library.factors), (&factors, &library.short_factors)]
        .map(|(left, right)| Scan { factor: envelope.as_ref(), ..Scan::products(left, right) });
    let mut stepwise = Stepwise::new(sample, goal, &terms, &mut attempt.effort, rng)?;
    stepwise.complete(&scans)?;
    Ok(stepwise.finish())
}
