//! Checkpoints of any kind of run: the user's choices, the file, and when it is written.

mod format;
mod identity;
mod lock;
mod options;
#[cfg(test)]
pub(crate) mod samples;
mod writer;

pub(crate) use identity::Identity;
pub use options::Checkpoint;
pub(crate) use writer::CheckpointWriter;
