//! The finish on every row: the last digits of the parameters, and how well the data determine them.
//!
//! 1. [`qr`] reduces the Jacobian and the residuals of all rows to one small factor.
//! 2. [`svd`] splits that into the directions that the data determine and those that they leave open.
//! 3. [`refine`] takes Levenberg-Marquardt steps along the first kind.
//! 4. [`covariance`] gives the standard errors, and [`uncertainty`] warns of the second kind of direction.
//!
//! A calibration forms no normal equations here, so an ill-conditioned problem keeps its digits.

pub(crate) mod covariance;
pub(crate) mod qr;
pub(crate) mod refine;
pub(crate) mod svd;
pub(crate) mod uncertainty;
