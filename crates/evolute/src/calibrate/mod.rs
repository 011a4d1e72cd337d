//! Fits the parameters of the user's own formula to a table, without starting values.
//!
//! [`parsed`] sorts the formula's names into columns and parameters. [`options`] selects the rows and calls the
//! crate `evolute_calibrate`, which does the search. [`calibration`] is the result, with a warning for each
//! reason to doubt it.

mod calibration;
mod options;
mod parsed;

pub use calibration::{Calibration, Estimate};
pub use options::{Calibrate, CalibrateProgress};
