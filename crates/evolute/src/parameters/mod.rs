//! The names in a formula that are no columns, and so are parameters to fit.
//!
//! Calibrations and templates both take any unknown name for a parameter, which would hide two mistakes: `e`
//! may mean [Euler's number](euler), and a name may be a [`misspelling`] of a column. Both take [`bounds`]. After the fit, [`range`]
//! refuses values that float64 cannot hold.

pub(crate) mod bounds;
pub(crate) mod euler;
pub(crate) mod misspelling;
pub(crate) mod range;
