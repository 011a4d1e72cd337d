//! Runs formulas on a table.

pub(crate) mod intervals;
pub(crate) mod kernels;
pub(crate) mod matching;
pub(crate) mod scoring;
