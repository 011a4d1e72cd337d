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

/// Returns the middle one of `values`, or the lower of the two in the middle, if there are any.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
