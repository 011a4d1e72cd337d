//! Fitting the constants of a formula to data.
//!
//! 1. [`Parameters`] says which constants are free, and which of them the formula is linear in.
//! 2. A [`Loss`] gives each row a quadratic [`Expansion`], so that every loss is fitted as least squares.
//! 3. A processor's [`Fitter`] sums the rows into [`NormalEquations`], which a [`Cholesky`] factor solves.
//! 4. [`levenberg_marquardt()`] with variable projection (Golub and Pereyra, 1973), or [`newton`], runs a [`Fit`].
//!
//! A [`Multinomial`] regression fits the coefficients of a classifier, through the same factor.
//!
//! No solve fails: a constant that is redundant to rounding keeps its value.

mod fitter;
mod levenberg_marquardt;
mod loss;
mod multinomial;
mod normal_equations;
mod parameters;

pub use fitter::{Differentiator, Fit, Fitter, Influence, Join, PredictedGain, Probe};
pub use levenberg_marquardt::{LeastSquares, levenberg_marquardt, newton};
pub use loss::{Expansion, GivenLoss, Loss};
pub use multinomial::{Covariance, Design, Multinomial, axpy, softmax_log_loss};
pub use normal_equations::{Cholesky, NormalEquations, dot};
pub use parameters::Parameters;
