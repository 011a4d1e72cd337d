//! Tree genetic programming: from rows to a front of formulas, and one to recommend.

mod archive;
mod breeding;
mod child;
mod choice;
mod finish;
mod grammar;
mod poles;
mod probes;
mod problem;
mod regression;
mod relaxation;
mod rows;
mod search;
mod seeds;
mod settings;
mod snap;
mod spelling;
mod stress;
mod variation;

pub use finish::Formula;
pub use regression::{Regression, Status, regress};
pub use settings::{Operators, Settings, Technique, UnknownName};

/// The processor that fits constants, and runs all that must be in float64.
pub trait Host: evolute_core::Backend + evolute_core::Differentiator {}

impl<T: evolute_core::Backend + evolute_core::Differentiator> Host for T {}
