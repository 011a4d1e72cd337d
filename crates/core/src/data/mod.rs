//! The rows that formulas are fitted to: columns, a target, optional weights and a loss.
//!
//! [`Observations`] read all the rows of a job in place, through a [`Feature`] for each input.

mod observations;

pub use observations::{Extremes, Feature, Observations, row_major};
