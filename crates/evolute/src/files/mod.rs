//! Reading and writing whole files.
//!
//! Every file that Evolute writes goes through [`write()`], so it is replaced whole or not at all. Every file but
//! a table or a checkpoint is read through [`read`], which bounds its size.

mod read;
mod write;

pub(crate) use read::{LARGEST, START, decode, fill, open, text, too_large};
pub use write::{check, write};
pub(crate) use write::{hidden_beside, tried};
