//! Evolute's exact nearest neighbours.
//!
//! A search has the two stages of filter and refine, and an [`Index`] runs both:
//!
//! 1. The filter compares every query with every point in low precision, and rules out the points that a bound
//!    on its error proves too far (see [`Bounds`]). It runs on the CPU's vector units, or on an
//!    [`Accelerator`].
//! 2. The few points that are left are refined: the host computes their [`Metric`] in float64.
//!
//! So the result is that of a float64 brute force, ordered by distance and then by index, on every processor
//! and any number of threads. [`check_neighbours`] holds an accelerator to that.

mod conformance;
mod device;
mod error;
mod filter;
mod index;
mod metric;
mod nearest;
mod normalizer;
mod points;
mod scan;
mod shuffle;
#[cfg(test)]
mod tests;

pub use conformance::check_neighbours;
pub use device::{Accelerator, Filter, NormalizedRows, Shortlist};
pub use error::{Error, Side};
pub use index::{Index, Neighbours};
pub use metric::Metric;
pub use normalizer::Bounds;
pub use points::Points;
