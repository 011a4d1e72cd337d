//! A law for one of the inputs, in the target and the other inputs, which is then solved for the target.
//!
//! A law is often written for another quantity than the one that was measured last. Solved for that one, a plain sum
//! becomes a nest of roots, quotients and inverse functions.

use evolute_core::{BackendError, Expr};

use super::completion::completed;
use super::solve::Equation;
use super::wrappers::{natural_wrappers, wrappers};
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::Stream;
use crate::sparse::{Effort, Found};

/// The rows on which the branch of an inverse is chosen.
const BRANCH_ROWS: usize = 15;

pub(in crate::sources) struct Inversion;

impl Strategy for Inversion {
    const NAME: &'static str = "inversion";
    const STREAM: Stream = Stream::Inversion;
    const SHARE: f64 = 0.25;
    const ADVANCE: f64 = 24.0;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Attempt { generation, workspace, sample, number, .. } = *attempt;
        let count = sample.columns.len();
        let (round, input) = (number as usize / count, number as usize % count);
        let (swapped, library) = &workspace.swapped(input)?;
        let rng = attempt.rng.clone();
        let effort = Effort { work: if round == 0 { TUNING.sparse.work_per_library } else { 0.0 }, screened: 0 };
        let mut inner = Attempt { generation, workspace, sample: swapped, library, number: 0, rng, effort };
        let found = regress(round, &mut inner)?;
        attempt.effort = inner.effort;

        // The hole's variable stands for the input, whose own place the target has taken.
        let point = |row: usize| [swapped.point(row), vec![swapped.target[row]]].concat();
        let points = Vec::from_iter((0..BRANCH_ROWS).map(point));
        let solved = |found: Found| {
            let equation = Equation { left: found.formula.clone(), right: swapped.hole(), unknown: input };
            let solution = equation.solve(&points, &swapped.algebra)?;
            let formula = solution.substitute(|at| Expr::variable(if at == count { input } else { at }));
            Some(Found { formula: formula * sample.target_scale, ..found })
        };
        Ok(found.into_iter().filter(|found| found.is_close).filter_map(solved).collect())
    }
}

/// A regression for the input itself in even rounds and for its square in odd ones, and later for any transform.
fn regress(round: usize, attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
    let sample = attempt.sample;
    let plain = attempt.wrapped_goal(sample.hole());
    let contexts = [wrappers(&plain, sample), natural_wrappers(&plain, sample)].concat();
    let turn = if round < 4 { round % 2 } else { attempt.rng.below(contexts.len()).min(attempt.rng.below(contexts.len())) };
    let mut goal = attempt.wrapped_goal(contexts[turn % contexts.len()].clone());
    attempt.weigh_relatively(&mut goal);
    if sample.may_be_exact && round % 4 < 2 {
        completed(&goal, Vec::new(), round > 1 && attempt.rng.chance(0.5), attempt)
    } else {
        attempt.regress(&goal, &[], Vec::new())
    }
}
