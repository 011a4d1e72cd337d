//! Keeps launches near 100 ms: display drivers kill long ones, and Ctrl-C waits for them.
//!
//! Timings decide only where work is cut, which no result depends on.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use evolute_core::Precision;

use crate::DeviceInfo;

const LAUNCH_TIME: Duration = Duration::from_millis(100);

/// `LaunchBudget` is the work that one launch may hold, in instructions x rows.
pub(crate) struct LaunchBudget {
    learned: AtomicU64,
    /// This takes its place, to show how a faster device would be used.
    fixed: Option<u64>,
}

impl LaunchBudget {
    /// Starts from what a slow device of this size would manage.
    pub fn new(info: &DeviceInfo, precision: Precision, fixed: Option<u64>) -> Self {
        let per_unit = if info.is_gpu && precision == Precision::F32 { 100_000_000 } else { 10_000_000 };
        Self { learned: AtomicU64::new(per_unit * info.compute_units.max(1) as u64), fixed }
    }

    pub fn most_work(&self) -> u64 {
        self.fixed.unwrap_or_else(|| self.learned.load(Relaxed))
    }

    /// Learns from a launch of `work` that took `time`.
    pub fn record(&self, work: u64, time: Duration) {
        let fits = (work as f64 * LAUNCH_TIME.div_duration_f64(time.max(Duration::from_micros(10)))) as u64;
        // A short launch is mostly overhead, so it can show that the device is fast but not that it is slow.
        if time > LAUNCH_TIME || fits > self.most_work() {
            self.learned.store(fits, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_speed_of_the_device() {
        let budget = LaunchBudget { learned: AtomicU64::new(1000), fixed: None };
        budget.record(1000, Duration::from_millis(25));
        assert_eq!(budget.most_work(), 4000);
        budget.record(1, Duration::from_millis(1));
        assert_eq!(budget.most_work(), 4000);
        budget.record(4000, Duration::from_millis(800));
        assert_eq!(budget.most_work(), 500);
    }
}
