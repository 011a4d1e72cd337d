//! A step of Adam on a run of weights.

use crate::{Adam, Step};

/// A moment below this is 0. That of a dead unit would otherwise decay through the subnormal numbers.
const NEGLIGIBLE: f32 = 1e-30;

/// Its arguments are apart so that the compiler knows that they do not overlap.
#[inline(always)]
pub(super) fn adam(
    weights: &mut [f32],
    means: &mut [f32],
    squares: &mut [f32],
    gradient: &[f32],
    learning_rates: &[f32],
    decays: &[f32],
    step: Step,
) {
    let flushed = |moment: f32| if moment.abs() < NEGLIGIBLE { 0.0 } else { moment };
    let changed = weights.iter_mut().zip(means).zip(squares);
    for (((weight, mean), square), ((partial, learning_rate), decay)) in
        changed.zip(gradient.iter().zip(learning_rates).zip(decays))
    {
        *mean = flushed(Adam::BETA_1 * *mean + (1.0 - Adam::BETA_1) * partial);
        *square = flushed(Adam::BETA_2 * *square + (1.0 - Adam::BETA_2) * partial * partial);
        *weight -= step.step_size * learning_rate * *mean / (square.sqrt() + Adam::EPSILON)
            + step.decay * decay * *weight;
    }
}
