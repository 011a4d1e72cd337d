//! Runs formulas on a table: those of a fitted model, and the user's own.
//!
//! 1. [`matching`] finds a model's inputs in the new table by header, and warns where they leave their range in
//!    training.
//! 2. [`kernels`] computes the formulas in float64, which gives [`values`].
//! 3. [`formula`] turns those into predictions or probabilities, and [`intervals`] puts bounds about them.
//!
//! [`scoring`] gives the values or the losses of formulas that come as text. A row on which a formula lacks an
//! input is always predicted as NaN, even if the arithmetic could make a number of it.

mod formula;
mod intervals;
pub(crate) mod kernels;
pub(crate) mod matching;
pub(crate) mod scoring;
pub(crate) mod values;
