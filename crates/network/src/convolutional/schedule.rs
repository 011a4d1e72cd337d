//! The learning rate rises briefly, holds, and falls in a line to 0 at the last step.
//!
//! Nothing in the first part depends on which step will be the last. So that can be settled once the speed is known, and the
//! run is the same as one that was given its epochs from the start.

use serde::{Deserialize, Serialize};

/// The learning rate rises over this many epochs, within these numbers of steps.
const WARM_UP_EPOCHS: u64 = 2;
const WARM_UP_STEPS: [u64; 2] = [10, 100];
/// Up to this share of the steps, their number has no effect.
pub(super) const PILOT: f64 = 0.15;
/// The learning rate falls over this share of the steps.
const FALL: f64 = 0.7;

/// A schedule gives the share of the training that each step has behind it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Schedule {
    /// Training has this many steps.
    pub steps: u64,
    /// Their number was last changed at this step, when this share was done. Both are 0 if that had no effect.
    changed: (u64, f64),
}

impl Schedule {
    pub fn new(steps: u64) -> Self {
        Self { steps, changed: (0, 0.0) }
    }

    /// Returns the share that is done before `step`.
    pub fn share(self, step: u64) -> f64 {
        let (from, done) = self.changed;
        done + (1.0 - done) * (step - from) as f64 / (self.steps - from) as f64
    }

    /// Returns whether the first `done` steps would have been the same in a schedule of any number of `steps`.
    pub fn is_open(self, done: u64) -> bool {
        self.changed.0 == 0 && self.share(done) < PILOT
    }

    /// Returns a schedule that goes on from `done` steps, and has more `steps` than those in all.
    pub fn with_steps(self, done: u64, steps: u64) -> Self {
        if self.is_open(done) && Self::new(steps).is_open(done) {
            return Self::new(steps);
        }
        Self { steps, changed: (done, self.share(done)) }
    }

    pub fn was_changed(self) -> bool {
        self.changed.0 > 0
    }

    /// Returns whether a run can be at `step` of it.
    pub fn holds(self, step: u64) -> bool {
        self.changed.0 < self.steps && (self.changed.0..=self.steps).contains(&step)
    }

    /// Returns the learning rate of a `step`, as a share of the highest, where an epoch has so many `epoch_steps`.
    pub fn rate(self, step: u64, epoch_steps: u64) -> f64 {
        let warm_up = (WARM_UP_EPOCHS * epoch_steps).clamp(WARM_UP_STEPS[0], WARM_UP_STEPS[1]);
        ((step + 1) as f64 / warm_up as f64).min(1.0) * ((1.0 - self.share(step)) / FALL).min(1.0)
    }
}
