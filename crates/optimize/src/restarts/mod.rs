//! Ends a run that has nothing more to give, and starts the next, so that no budget is left unspent.
//!
//! 1. [`stagnation`] watches the scores of the present run, and ends it.
//! 2. The [`portfolio`] chooses the next method and its start, after BIPOP (Hansen, 2009). While evaluations are
//!    few or expensive, [`guided`] chooses in its place.
//!
//! All go by scores and counts of evaluations alone, and never by a clock.

pub(crate) mod guided;
pub(crate) mod portfolio;
pub(crate) mod stagnation;
