//! The limits on time and generations that the user sets for a run.

use std::time::{Duration, Instant};

use evolute_core::Budget;

use crate::Error;

pub(crate) const DEFAULT_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub time: Option<Duration>,
    pub generations: Option<u64>,
}

impl Limits {
    pub fn time(self) -> Option<Duration> {
        self.time.or(self.generations.is_none().then_some(DEFAULT_TIME))
    }

    /// The budget of a run that began at `start`.
    pub fn budget(self, start: Instant) -> Result<Budget, Error> {
        if self.generations == Some(0) || self.time == Some(Duration::ZERO) {
            return Err(Error::Option("the time and the number of generations must be above 0".to_owned()));
        }
        Ok(Budget {
            deadline: self.time().and_then(|time| start.checked_add(time)),
            generations: self.generations,
        })
    }

    /// How much of that budget is spent, from 0 to 1.
    pub fn share(self, start: Instant, generations: u64) -> f64 {
        let by_time = self.time().map_or(0.0, |time| start.elapsed().div_duration_f64(time));
        by_time.max(self.generations.map_or(0.0, |most| generations as f64 / most as f64)).min(1.0)
    }
}
