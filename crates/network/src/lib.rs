//! Multilayer networks for tables.
//!
//! A [`Shape`] says how a flat vector of weights is read. A [`Trainer`] is a processor that runs
//! Adam on them in float32. The [`reference`](mod@reference) defines the right answer in float64,
//! and [`conformance`] holds every trainer to it.
//!
//! A [`Course`] trains on a [`Dataset`] an epoch at a time, and gives a [`Network`], which predicts
//! in float64. [`Linear`] is the model to compare it with.

pub mod conformance;
mod course;
mod cpu;
mod dataset;
mod elementary;
mod forward;
mod linear;
mod network;
mod product;
pub mod reference;
mod scaling;
mod schedule;
mod shape;
#[cfg(test)]
mod tests;
mod trainer;

pub use course::{Course, Plan, Quality, State};
pub use cpu::Cpu;
pub use dataset::{Dataset, row_hashes};
pub use forward::{is_brief, population};
pub use linear::Linear;
pub use network::Network;
pub use scaling::Scaling;
pub use shape::{Activation, Layer, Shape};
pub use trainer::{Adam, Examples, Loaded, Objective, Parameters, Step, Trainer};
