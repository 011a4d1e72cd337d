//! Sums for the target itself and for transforms of it, such as `1/y`, `y**2` and `log(y)`. They need no parent, so
//! they reach laws that have no short approximation on the way.

use evolute_core::{BackendError, Expr};

use super::wrappers::all_wrappers;
use super::{Attempt, Strategy};
use crate::sources::Stream;
use crate::sparse::Found;

pub(in crate::sources) struct Transforms;

impl Strategy for Transforms {
    const NAME: &'static str = "transforms";
    const STREAM: Stream = Stream::Transforms;
    const SHARE: f64 = 0.3;
    // The first turn of each transform is the likeliest to succeed.
    const ADVANCE: f64 = 24.0;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        let plain = attempt.wrapped_goal(sample.hole());
        let contexts = all_wrappers(&plain, sample);
        let round = attempt.number as usize / contexts.len();
        let turn = attempt.number as usize % contexts.len();
        let mut goal = attempt.wrapped_goal(contexts[turn].clone());
        if round % 3 != 1 {
            attempt.weigh_relatively(&mut goal);
        }
        let mut leaves = attempt.inherited_powers();
        if round > 1 {
            leaves.extend(attempt.inherited_factors());
        }
        let offset =
            if turn == 0 || attempt.rng.chance(0.5) { vec![Expr::constant(1.0)] } else { Vec::new() };
        attempt.regress(&goal, &offset, leaves)
    }
}
