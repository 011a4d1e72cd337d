//! Evolute's exact nearest neighbours.
//!
//! A fast, rough pass over every pair rules out the points that a bound on its error proves too far.
//! The few that are left are measured in float64. So the result is that of a float64 brute force,
//! ordered by distance and then by index, on every processor and any number of threads.
//!
//! An [`Index`] runs the rough pass on the CPU's vector units, or on a [`Device`].

mod conformance;
mod device;
mod error;
mod filter;
mod frame;
mod index;
mod metric;
mod nearest;
mod points;
mod scan;
mod shuffle;
#[cfg(test)]
mod tests;

pub use conformance::check_neighbours;
pub use device::{Device, Placed, Shortlist, Sieve};
pub use error::{Error, Side};
pub use frame::Bounds;
pub use index::{Index, Neighbours};
pub use metric::Metric;
pub use points::Points;
