//! The rows that formulas are fitted to: columns, a target, optional weights and a loss.
//!
//! 1. [`Observations`] read all the rows of a job in place, through a [`Feature`] for each input.
//! 2. [`OwnedData`] is a copy of some of them, such as a sample.
//! 3. [`Data`] borrows rows as plain slices, for a backend to load.
//!
//! Only samples and blocks are copied, so a job needs little more memory than its table.

mod borrowed;
mod observations;
mod owned;

pub use borrowed::Data;
pub use observations::{Extremes, Feature, Observations, row_major};
pub use owned::OwnedData;
