//! How many attempts a strategy gets. It earns work in proportion to its yield, and pays for what its attempts cost.
//! All of these are counts, so no clock has a part in the search.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::config::TUNING;
use crate::sources::{Generation, Stream};
use crate::sparse::Effort;

/// One strategy's account on one island. Work is counted in fits of children.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::sources) struct Budget {
    /// The work that it has earned and not done. It is negative after attempts that were dearer than usual.
    credit: f64,
    /// All the work that it has done.
    work: f64,
    attempts: u64,
    pub screened: u64,
}

impl Budget {
    /// The numbers of the attempts that a strategy makes in this `generation`.
    pub fn attempts_due<S: Strategy>(&mut self, generation: &Generation<'_>) -> Range<u64> {
        let tuning = &TUNING.budget;
        let first = self.attempts;
        let usual_work = S::SHARE * (TUNING.device.children * generation.problem.scale.isqrt()) as f64;
        self.credit += usual_work * generation.merit(S::NAME, tuning.discount * self.work);
        // The strategies take turns, so that no generation is much longer than another.
        let turn = tuning.first_burst + (S::STREAM as u64 - Stream::Transforms as u64) % tuning.period;
        if generation.number < turn || !(generation.number - turn).is_multiple_of(tuning.period) {
            return first..first;
        }
        self.credit = self.credit.min(tuning.most_savings * usual_work);
        if first == 0 {
            self.credit += usual_work * S::ADVANCE;
        }
        let cost = ((self.work + tuning.first_cost) / (self.attempts + 1) as f64).max(tuning.least_cost);
        self.attempts += (self.credit / cost).max(0.0).round() as u64;
        first..self.attempts
    }

    pub fn charge(&mut self, effort: Effort) {
        self.credit -= effort.work;
        self.work += effort.work;
        self.screened += effort.screened;
    }
}
