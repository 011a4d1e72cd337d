//! What every kind of run shares: its [`limits`] on time and generations, and its [`checkpoint`].
//!
//! Limits count from the start of the first run, however often that was stopped and resumed.

pub(crate) mod checkpoint;
pub(crate) mod limits;
