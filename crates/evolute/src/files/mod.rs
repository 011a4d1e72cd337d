//! Reading and writing whole files.

mod read;
mod write;

pub(crate) use read::{LARGEST, START, decode, fill, open, text, too_large};
pub use write::{check, write};
pub(crate) use write::{hidden_beside, tried};
