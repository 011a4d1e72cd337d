//! Where a search's time goes. Nothing that the search decides depends on it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The time in each stage, in the order in which they first ended.
#[derive(Default)]
pub(crate) struct Profile(Mutex<Vec<(&'static str, Duration)>>);

impl Profile {
    /// Runs `work`, and adds its time to `stage`.
    pub fn time<R>(&self, stage: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        let mut stages = self.0.lock().expect("nothing panics under the lock");
        match stages.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += start.elapsed(),
            None => stages.push((stage, start.elapsed())),
        }
        result
    }

    pub fn stages(&self) -> Vec<(&'static str, Duration)> {
        self.0.lock().expect("nothing panics under the lock").clone()
    }
}
