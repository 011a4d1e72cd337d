//! Models of the objective and the constraints, which stand in for evaluations that are expensive.
//!
//! - [`quadratic`] fits a quadratic to the points around a centre, and [`subproblem`] minimises it within a ball.
//! - [`regression`] fits polynomials by weighted least squares, to rank the points of CMA-ES.
//! - [`gaussian_process`] gives a mean and a variance anywhere, of values that [`warp`] has made nearer to
//!   normal. [`acquisition`] turns those into the point that is most worth evaluating, within a [`frame`].
//!
//! All work with the dense matrices of [`matrix`].

pub(crate) mod acquisition;
mod frame;
mod gaussian_process;
pub(crate) mod matrix;
pub(crate) mod quadratic;
pub(crate) mod regression;
pub(crate) mod subproblem;
mod warp;
