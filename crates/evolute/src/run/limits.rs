//! The limits on time and generations that the user sets for a run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::{Budget, Halt, Outcome, Stop};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::options::Options;

pub(crate) const DEFAULT_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub time: Option<Duration>,
    pub generations: Option<u64>,
}

/// Returns when a run that has `spent` so long already would have begun, had it never been stopped.
pub(crate) fn began(spent: Duration) -> Instant {
    Instant::now().checked_sub(spent).unwrap_or_else(Instant::now)
}

/// Returns a note, if a run that resumed after so many generations had no budget for another.
pub(crate) fn spent_already(resumed_at: u64, Outcome { stop, progress }: Outcome) -> Option<String> {
    let limited = matches!(stop, Stop::Time | Stop::Generations | Stop::Evaluations);
    (limited && resumed_at > 0 && progress.generations == resumed_at).then(|| {
        "the checkpoint had reached the limit already: limits count from the start of the first run, so \
         give a larger one to go on"
            .to_owned()
    })
}

impl Limits {
    pub fn of(options: &Options) -> Self {
        Self { time: options.time, generations: options.generations }
    }

    /// Returns these limits if any is set, and otherwise those `stored` in a checkpoint.
    pub fn or(self, stored: Self) -> Self {
        if self.time.is_some() || self.generations.is_some() { self } else { stored }
    }

    pub fn time(self) -> Option<Duration> {
        self.time.or(self.generations.is_none().then_some(DEFAULT_TIME))
    }

    /// Returns the budget of a run that began at `start`.
    pub fn budget(self, start: Instant) -> Result<Budget, Error> {
        if self.generations == Some(0) || self.time == Some(Duration::ZERO) {
            return Err(Error::Option("the time and the number of generations must be above 0".to_owned()));
        }
        Ok(Budget {
            deadline: self.time().and_then(|time| start.checked_add(time)),
            generations: self.generations,
        })
    }

    /// Returns the halt for the steps of a run that was called at `started`, and has `spent` so long in the
    /// runs that it resumes. With no time left it only finishes, and may take its whole time for that.
    pub fn halt(self, started: Instant, spent: Duration, interrupt: Option<Arc<AtomicBool>>) -> Halt {
        let left = self.time().map(|time| if spent < time { time - spent } else { time });
        Halt::new(left.and_then(|left| started.checked_add(left)), interrupt)
    }

    /// Returns how much of that budget is spent, from 0 to 1.
    pub fn share(self, start: Instant, generations: u64) -> f64 {
        let by_time = self.time().map_or(0.0, |time| start.elapsed().div_duration_f64(time));
        by_time.max(self.generations.map_or(0.0, |most| generations as f64 / most as f64)).min(1.0)
    }
}
