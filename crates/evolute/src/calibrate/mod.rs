//! Fits the parameters of the user's own model to a table, without starting values.
//!
//! 1. [`options`] is the builder, whose model is a formula or a [`function`].
//! 2. [`equations`] sorts each candidate's names into columns and parameters, and [`rows`] selects the rows that all
//!    candidates are fitted to. Equations may be [`differential`], and [`motion`] then puts them on the table's runs.
//! 3. A [`plan`] puts one candidate and those rows as a problem of the crate `evolute_calibrate`, which does the
//!    search and the statistics. It has the quantities that are to be [`derived`], and gives a function its [`unmeasured`] rows too.
//! 4. [`result`] makes a [`Calibration`](crate::Calibration) of the answer, with [`warnings`] for each reason to
//!    doubt it, and [`ranking`] puts the candidates in order.

mod derived;
mod differential;
mod equations;
mod function;
mod motion;
mod options;
mod plan;
mod ranking;
mod result;
mod rows;
mod unmeasured;
mod warnings;

pub use function::ModelFunction;
pub use options::{Calibrate, CalibrateProgress};
