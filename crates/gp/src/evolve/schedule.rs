//! How a search changes with its age: the limit on size grows, stagnation ends in a restart, and an answer that
//! stands for long enough ends the search.

use super::state::State;
use crate::archive::Archive;
use crate::config::{TUNING, Technique};
use crate::problem::Problem;

/// The largest genotype that may be bred `age` generations after a start. It begins low, so that short
/// formulas are explored before long imitations crowd them out. The first generation's seeds may be of any size.
pub(super) fn size_limit(state: &State, problem: &Problem<'_>, age: u64) -> usize {
    if let Some(size) = state.exact_size() {
        return size;
    }
    // The user's own formulas may be long, and need children of their size.
    let began_with_given = state.started == 0 && !problem.job.start.is_empty();
    if age == 0 || problem.follows || began_with_given || !problem.uses(Technique::Growth) {
        return problem.max_size();
    }
    let tuning = &TUNING.growth;
    let for_columns = tuning.size_per_column * problem.columns.min(tuning.most_columns) as f64;
    let gradual = tuning.initial_size + for_columns + tuning.size_per_generation * age as f64;
    let limit = gradual.max(age as f64 - tuning.lag) as usize;
    limit.min(problem.max_size())
}

/// After a generation, notes any progress, and clears the archive if there has been none for too long.
pub(super) fn restart_if_stagnant(state: &mut State, problem: &Problem<'_>) {
    let tuning = &TUNING.restarts;
    let Some(best) = state.archive.overall.best() else { return };
    let [least, most] = tuning.unexplained_range;
    let unexplained = (best.loss / problem.evaluator.scale.baseline).clamp(least, most);
    let (improved_at, improved_to) = &mut state.improved;
    let is_young = state.generation - state.started < tuning.youth;
    if is_young || best.score < *improved_to - tuning.least_progress * unexplained.ln().powi(2) {
        *improved_at = state.generation;
        *improved_to = best.score;
    }
    let patience = (tuning.least_patience + tuning.loose_patience * unexplained.sqrt()) as u64;
    if state.generation - *improved_at > patience
        && state.exact.is_none()
        && problem.uses(Technique::Restarts)
    {
        state.archive = Archive::default();
        state.started = state.generation;
        state.clear_waiting();
    }
}

/// After a generation, ends the search if its answer has stood for long enough.
///
/// A formula can only be recommended if the rows hold the information to pay for it. A small table pays for short
/// formulas alone, and those are soon all tried.
pub(super) fn settle_if_unchanged(state: &mut State, problem: &Problem<'_>) {
    let tuning = &TUNING.restarts;
    let Some((changed, length)) = state.answer else { return };
    let information = problem.rows as f64 + (-length).max(0.0);
    let patience = tuning.least_settling + (information / tuning.information_per_settling).powi(2);
    let patience = patience * (problem.columns as f64).sqrt() + changed as f64;
    state.has_settled = (state.generation - changed) as f64 > patience
        && state.exact.is_none()
        && !state.is_trailing
        && problem.uses(Technique::Settling);
}
