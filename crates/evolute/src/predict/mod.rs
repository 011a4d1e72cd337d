//! Runs formulas on a table: those of a fitted model, and the user's own.
//!
//! 1. [`matching`] finds a model's inputs in the new table by header, and warns where they leave their range in
//!    training.
//! 2. [`kernels`] computes the formulas in float64, which gives [`values`].
//! 3. [`formula`] turns those into predictions or probabilities.
//! 4. A [`curve`] is a formula or a [`calibration`] with the errors of its parameters. [`intervals`] puts bounds about
//!    it, and [`solve`] reads an input off it. A calibration can also stand [`as_model`].
//!
//! Differential equations give a [`simulation`] by a [`simulator`], and the curve of a calibration's is a [`trajectory`].
//!
//! [`scoring`] gives the values or the losses of formulas that come as text. A row on which a formula lacks an
//! input is always predicted as NaN, even if the arithmetic could make a number of it.

mod as_model;
mod calibration;
mod choice;
pub(crate) mod curve;
mod formula;
pub(crate) mod intervals;
pub(crate) mod kernels;
pub(crate) mod matching;
pub(crate) mod scoring;
pub(crate) mod simulation;
mod simulator;
pub(crate) mod solve;
pub(crate) mod trajectory;
pub(crate) mod values;

pub(crate) use intervals::check_level;
