//! Runs formulas on a table.

mod formula;
mod intervals;
pub(crate) mod kernels;
pub(crate) mod matching;
pub(crate) mod scoring;
pub(crate) mod values;
