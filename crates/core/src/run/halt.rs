//! Tells any loop that grows with the input when to stop: at a deadline, or on an interruption.
//!
//! A run may end a little late, so that it can finish what it has found. Its *overtime* is a second and a
//! quarter of its time after the deadline, or two seconds after an interruption. Each finishing step takes a
//! share of that, and whatever cannot be cut short must fit in the rest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::Stop;

const OVERTIME_AFTER_INTERRUPTION: Duration = Duration::from_secs(2);

/// A halt is a test of whether to stop, which threads may share. The default one is never due.
#[derive(Clone, Debug, Default)]
pub struct Halt {
    /// These are the deadline, and the whole overtime after it.
    deadline: Option<(Instant, Duration)>,
    interrupt: Option<Arc<AtomicBool>>,
    /// This is when the interruption was first seen, by this test or by any that shares its origin.
    interrupted: Arc<OnceLock<Instant>>,
    /// This is the share of the overtime that it allows.
    share: f64,
}

impl Halt {
    /// Makes a halt that is due at the `deadline`, or once `interrupt` is set.
    pub fn new(deadline: Option<Instant>, interrupt: Option<Arc<AtomicBool>>) -> Self {
        Self { interrupt, ..Self::default() }.until(deadline)
    }

    /// Returns the same interruption with another deadline, for a part of the run.
    pub fn until(&self, deadline: Option<Instant>) -> Self {
        let overtime =
            |end: Instant| Duration::from_secs(1) + end.saturating_duration_since(Instant::now()) / 4;
        Self { deadline: deadline.map(|end| (end, overtime(end))), ..self.clone() }
    }

    /// Returns a halt that is due only when `share` of the overtime has passed as well.
    pub fn overtime(&self, share: f64) -> Self {
        Self { share, ..self.clone() }
    }

    /// Says why to stop now, if at all. It reads the clock, which takes about as long as a few dozen
    /// additions.
    pub fn reason(&self) -> Option<Stop> {
        let is_over = |since: Instant, overtime: Duration| {
            Instant::now()
                .checked_duration_since(since)
                .is_some_and(|late| late >= overtime.mul_f64(self.share))
        };
        let is_interrupted = self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        if is_interrupted && is_over(*self.interrupted.get_or_init(Instant::now), OVERTIME_AFTER_INTERRUPTION)
        {
            Some(Stop::Interrupted)
        } else if self.deadline.is_some_and(|(deadline, overtime)| is_over(deadline, overtime)) {
            Some(Stop::Time)
        } else {
            None
        }
    }

    /// Says whether to stop now.
    pub fn is_due(&self) -> bool {
        self.reason().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_due_at_the_deadline_or_an_interruption_and_its_overtime_later() {
        let flag = Arc::new(AtomicBool::new(false));
        let hour = Duration::from_secs(3600);
        let halt = Halt::new(Some(Instant::now() + hour), Some(flag.clone()));
        assert_eq!((halt.reason(), Halt::default().reason()), (None, None));
        let late = halt.until(Some(Instant::now()));
        assert_eq!((late.reason(), late.overtime(3600.0).reason()), (Some(Stop::Time), None));
        flag.store(true, Ordering::Relaxed);
        assert_eq!((halt.reason(), halt.overtime(3600.0).reason()), (Some(Stop::Interrupted), None));
    }
}
