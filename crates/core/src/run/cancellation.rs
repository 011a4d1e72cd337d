//! Ends work whose result is no longer wanted, such as a prediction after Ctrl-C.
//!
//! A search that has a best so far to keep asks a [`Halt`](crate::Halt). Work that has nothing to keep only calls
//! [`unwind_if_cancelled`] now and then, and so needs no way to return half a result. Rayon carries the unwinding
//! from any of its threads to the caller.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static WATCHED: OnceCell<Cancellation> = const { OnceCell::new() };
}

/// Cancelled work unwinds with this.
struct Cancelled;

/// A cancellation is a flag that the threads of one pool share.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Makes this thread heed it from now on, unless it heeds another already.
    pub fn heed(&self) {
        WATCHED.with(|watched| drop(watched.set(self.clone())));
    }

    /// Says whether the work on those threads should end.
    pub fn set(&self, cancelled: bool) {
        self.0.store(cancelled, Ordering::Relaxed);
    }

    /// Returns the result of `work`, unless it was cancelled. A panic is passed on.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => Some(result),
            Err(payload) if payload.is::<Cancelled>() => None,
            Err(payload) => resume_unwind(payload),
        }
    }
}

/// Unwinds to [`Cancellation::catch`] if this thread's work has been cancelled. It takes about a nanosecond.
pub fn unwind_if_cancelled() {
    if WATCHED.with(|watched| watched.get().is_some_and(|flag| flag.0.load(Ordering::Relaxed))) {
        resume_unwind(Box::new(Cancelled));
    }
}
