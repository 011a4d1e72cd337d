//! What every long computation shares: its random numbers, its loop, and the ways in which it ends early.
//!
//! 1. An [`Rng`] is a stream that is named by a seed and a path, so no result depends on threads.
//! 2. [`run()`] steps a [`Search`] a generation at a time, until it is solved or its [`Budget`] is spent.
//! 3. A [`Halt`] cuts short a step that has a best result so far, and a [`Cancellation`] unwinds one that has none.

mod cancellation;
mod generations;
mod halt;
mod random;

pub use cancellation::{Cancellation, unwind_if_cancelled};
pub use generations::{Budget, Outcome, Progress, Search, Stop, resume, run};
pub use halt::Halt;
pub use random::{Rng, mix};
