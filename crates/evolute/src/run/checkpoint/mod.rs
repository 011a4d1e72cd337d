//! Checkpoints of any kind of run.
//!
//! The user's [`options`] name a file. The [`writer`] takes a [`lock`] on it, compares the stored run's
//! [`identity`] with this one's, and then saves the state at intervals, in one [`format`](mod@format).
//!
//! The file is always a whole checkpoint, the old one or the new. One that is damaged or from another run is
//! refused and left as it is, and a write that fails never ends the run.

mod format;
mod identity;
mod lock;
mod options;
#[cfg(test)]
pub(crate) mod samples;
mod writer;

pub(crate) use identity::Identity;
pub use options::Checkpoint;
pub(crate) use writer::{CheckpointWriter, with_stored_columns};
