//! Shares an island's time among searches for the same formula under different noise models.
//!
//! The right model is not known until the law is. So the search whose best formula is likeliest makes a generation in
//! every step, and the others in fewer, the further they are behind. Formulas migrate only from the leader, so that an
//! imitation which it has dropped at a restart does not come back.

use super::evolution::Prepared;
use super::state::State;
use crate::config::TUNING;
use crate::finish::choice::shortest;

/// For each search, whether it makes a generation in the step of this `number`. Those that do get the leader's front.
pub(super) fn take_turns(states: &mut [State], searches: &[Prepared<'_>], number: u64) -> Vec<bool> {
    let tuning = &TUNING.noise;
    if let Some(exact) = states.iter().position(|state| state.exact.is_some()) {
        return (0..states.len()).map(|part| part == exact).collect();
    }
    if number < tuning.opening {
        return vec![true; states.len()];
    }
    let deviance = |(state, prepared): (&State, &Prepared<'_>)| {
        let problem = &prepared.problem;
        problem.objective.common_deviance(problem.part, &problem.restore(&state.leader()?.expr))
    };
    let Some(deviances) = states.iter().zip(searches).map(deviance).collect::<Option<Vec<_>>>() else {
        return vec![true; states.len()];
    };
    let leader = shortest(&Vec::from_iter(deviances.iter().map(|deviance| deviance.high)))
        .expect("there are several searches");
    let front: Vec<_> = states[leader].emigrants().collect();
    let take_turn = |(part, state): (usize, &mut State)| {
        state.is_trailing = part != leader;
        if part == leader {
            return true;
        }
        let behind = (deviances[part].low - deviances[leader].high).max(0.0);
        let interval =
            (tuning.least_interval + tuning.interval_per_deviance * behind).min(tuning.most_interval);
        let is_due = number as f64 >= state.last_turn as f64 + interval;
        if is_due {
            state.last_turn = number;
            let rescaling = &searches[part].problem.evaluator.rescaling;
            state.arrivals.extend(
                front.iter().map(|genotype| rescaling.rescale(&searches[leader].problem.restore(genotype))),
            );
        }
        is_due
    };
    states.iter_mut().enumerate().map(take_turn).collect()
}
