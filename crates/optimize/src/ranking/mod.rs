//! Decides which of two points is better. Methods compare points through this, and never by their raw values.
//!
//! 1. [`scales`] measures the size of each constraint, if there are equalities.
//! 2. [`score`] reduces a point's outputs to a violation and a value, and ranks by Deb's (2000) feasibility
//!    rules.
//! 3. [`noise`] evaluates the best points again, if the objective is noisy.
//!
//! A score is never NaN, so the order is total. An [`evaluated_point`] is a point that is kept with its score.
//! Several objectives give a [`front`].

pub(crate) mod evaluated_point;
pub(crate) mod front;
pub(crate) mod noise;
pub(crate) mod scales;
pub(crate) mod score;
