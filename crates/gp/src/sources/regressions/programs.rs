//! A parent or a transform of the target, with a term that islands of programs have evolved on a wide processor.

use evolute_core::{BackendError, Expr};

use super::opening::Opening;
use super::wrappers::all_wrappers;
use super::{Attempt, Strategy, remainder};
use crate::config::TUNING;
use crate::job::Step;
use crate::sources::{Generation, Stream};
use crate::sparse::{Found, Islands, Stepwise, Sum, terms};

pub(in crate::sources) struct Programs;

impl Strategy for Programs {
    const NAME: &'static str = "programs";
    const STREAM: Stream = Stream::Programs;
    const SHARE: f64 = 0.3;

    fn suits(generation: &Generation<'_>) -> bool {
        generation.problem.sparse.as_ref().is_some_and(|workspace| workspace.sample.wide.is_some())
            && generation.may_follow_a_law()
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        attempt.effort.work += TUNING.programs.work_per_attempt;
        let (Some(wide), Some(opening)) = (&sample.wide, opening(attempt)?) else {
            return Ok(Vec::new());
        };
        let factor = if attempt.rng.chance(0.3) { opening.factor(attempt)? } else { None };
        let seeds =
            if attempt.rng.chance(TUNING.programs.seeded_share) { seeds(attempt) } else { Vec::new() };
        let overtime = &attempt.generation.problem.job.overtime;
        let islands =
            Islands { seeds: &seeds, factor: factor.as_ref(), is_cut: &|| overtime.cuts(Step::Searching) };
        let Opening { goal, terms } = &opening;
        let Attempt { effort, rng, .. } = attempt;
        let mut found = Vec::new();
        for elite in islands.evolve(&Sum::new(sample, goal, terms)?, goal, (sample, wide), effort, rng)? {
            let Some(sum) = sample.algebra.parametrise(&elite) else { continue };
            let bare = |term: &Expr| terms::product(factor.iter().cloned().chain(terms::factors(term)));
            let all = Vec::from_iter(terms.iter().cloned().chain(terms::terms(&sum).iter().map(bare)));
            found.extend(Stepwise::new(sample, goal, &all, effort, rng)?.pruned().into_iter().next());
        }
        found.sort_by(|a, b| a.length.total_cmp(&b.length));
        if let Some(best) = found.first().filter(|best| best.is_close && !best.is_exact)
            && attempt.rng.chance(TUNING.programs.completed_share)
        {
            let completed = attempt.regress(goal, &best.terms.clone(), Vec::new())?;
            found.splice(..0, completed.into_iter().take(1));
            return Ok(found);
        }
        attempt.settled(goal, found)
    }
}

/// A hole for a new term: in a parent, beside its plain terms, or for the whole target.
fn opening(attempt: &mut Attempt<'_>) -> Result<Option<Opening>, BackendError> {
    let sample = attempt.sample;
    let mut goal = match attempt.rng.below(8) {
        0..=3 => return Opening::for_a_new_term(attempt),
        4 => {
            let Some(goal) = remainder::goal(attempt)? else { return Ok(None) };
            goal
        }
        5 => {
            let contexts = all_wrappers(&attempt.wrapped_goal(sample.hole()), sample);
            let context = attempt.rng.pick(&contexts).clone();
            attempt.wrapped_goal(context)
        }
        _ => attempt.wrapped_goal(sample.hole()),
    };
    if attempt.rng.chance(0.85) {
        attempt.weigh_relatively(&mut goal);
    }
    Ok(Some(Opening { goal, terms: vec![Expr::constant(1.0)] }))
}

/// Some parts of the parents.
fn seeds(attempt: &mut Attempt<'_>) -> Vec<Expr> {
    let mut seeds = attempt.inherited_factors();
    let terms = attempt.parent().as_ref().map_or_else(Vec::new, terms::terms);
    seeds.extend(terms.iter().map(|term| terms::product(terms::factors(term))));
    seeds
}
