//! Checkpoints of any kind of run: the user's choices, the file, and when it is written.

mod format;
mod identity;
mod keeper;
mod lock;
mod options;

pub(crate) use identity::Identity;
pub(crate) use keeper::Keeper;
pub use options::Checkpoint;
