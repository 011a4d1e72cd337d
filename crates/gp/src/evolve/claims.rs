//! Formulas that are judged as their source found them, beside being fitted like any other child.
//!
//! The search frees every constant and fits in float32. A law whose constants are all 1 then looks no better than an
//! imitation with fewer, and an exact one may lose to a formula that lacks its smallest term.

use evolute_core::{BackendError, Fit};

use super::state::State;
use crate::archive::{Key, Member, Niche};
use crate::finish::choice::Shape;
use crate::job::Step;
use crate::problem::{Child, Claim, Complexity, Problem, shape_hash};
use crate::sources::Proposal;

/// Records each child of `proposals` whose claim holds.
pub(super) fn examine(
    proposals: &[Proposal],
    problem: &Problem<'_>,
    state: &mut State,
) -> Result<(), BackendError> {
    let mut nominees = Vec::new();
    for child in proposals.iter().flat_map(|proposal| &proposal.children) {
        match child.claim {
            Claim::Nothing => {}
            Claim::RoundConstants => nominees.push(child.fit.clone()),
            Claim::Exact => record_if_exact(child, problem, state),
        }
    }
    nominate_all(nominees, problem, state)
}

/// Scores the `nominees` with their inner constants as they are, and offers those that may be recommended.
pub(super) fn nominate_all(
    mut nominees: Vec<Fit>,
    problem: &Problem<'_>,
    state: &mut State,
) -> Result<(), BackendError> {
    if nominees.is_empty() {
        return Ok(());
    }
    nominees.iter_mut().for_each(|fit| fit.steps = 0);
    problem.evaluator.confirm.fit(&mut nominees)?;
    nominees.retain(|fit| {
        fit.loss.is_finite()
            && !problem.has_pole(fit)
            && !problem.has_unresolved_wave(fit)
            && problem.niche(&fit.expr) != Niche::INFEASIBLE
    });
    for (fit, keeps_trends) in nominees.iter().zip(problem.keep_trends(&Vec::from_iter(&nominees))?) {
        if keeps_trends {
            nominate(fit, problem, state);
        }
    }
    Ok(())
}

fn member(fit: &Fit, loss: f64, problem: &Problem<'_>) -> (Member, Shape) {
    let Complexity { shape, penalty } = problem.complexity(fit);
    let score = problem.objective.deviance(loss) + penalty;
    (Member { expr: fit.expr.clone(), size: shape.size, loss, score, screened: score }, shape)
}

/// Records `child` if it is exact and no formula as small is. The test is a fit to the
/// finish's whole sample, so each shape has it once.
fn record_if_exact(child: &Child, problem: &Problem<'_>, state: &mut State) {
    let (member, _) = member(&child.fit, problem.evaluator.scale.floor, problem);
    let is_record = state.exact_size().is_none_or(|smallest| member.size < smallest)
        && !problem.job.overtime.cuts(Step::Searching)
        && state.seen.insert(!child.fingerprint)
        && problem.is_exact(&member);
    if is_record {
        state.exact = Some((state.generation, member.size));
        state.claimed_exact = Some(member);
    }
}

/// Offers `fit` to the nominees if all its inner constants are round. Only the others count as fitted.
fn nominate(fit: &Fit, problem: &Problem<'_>, state: &mut State) {
    let loss = problem.floored_loss(fit);
    let (member, shape) = member(fit, loss, problem);
    let plain = problem.objective.domain().algebra.simplify(&problem.restore(&fit.expr));
    let constants = problem.genome().free_constants(&plain);
    // Beside a fitted inner constant, a round one would only be a cheap way to follow a few rows.
    if constants.count() > constants.linear() {
        return;
    }
    let shape = Shape { size: plain.size(), constants: constants.count(), ..shape };
    let Some(length) = problem.estimated_length(shape, loss) else {
        return;
    };
    if problem.can_restore(&member) {
        state.nominees.offer(length, Key { shape: shape_hash(&fit.expr), constants: 0 }, &member);
    }
}
