//! Fitting the parameters of the user's own formula to a table, without starting values.

mod calibration;
mod options;
mod reading;

pub use calibration::{Calibration, Estimate};
pub use options::{Calibrate, CalibrateProgress};
