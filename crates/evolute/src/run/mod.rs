//! What every kind of run shares: its limits and its checkpoint.

pub(crate) mod checkpoint;
pub(crate) mod limits;
