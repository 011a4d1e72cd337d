//! Multilayer networks for tables.
//!
//! A [`Shape`] says how a flat vector of weights is read. A [`Trainer`] is a processor that runs
//! Adam on them in float32. The [`reference`](mod@reference) defines the right answer in float64,
//! and [`conformance`] holds every trainer to it.

pub mod conformance;
pub mod reference;
mod shape;
mod trainer;

pub use shape::{Activation, Layer, Shape};
pub use trainer::{Adam, Examples, Loaded, Objective, Parameters, Step, Trainer};
