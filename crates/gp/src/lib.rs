//! Genetic programming, of trees and of register programs: from rows to a front of formulas, and one to recommend.

mod archive;
mod blocks;
mod breeding;
mod child;
mod choice;
mod classes;
mod colony;
mod dimensions;
mod domain;
mod finish;
mod form;
mod gauge;
mod grammar;
mod hurry;
mod inference;
mod inputs;
mod islands;
mod job;
mod noise;
mod poles;
mod polish;
mod probes;
mod problem;
mod profile;
mod registers;
mod regression;
mod relaxation;
mod rows;
mod rules;
mod search;
mod seeds;
mod seen;
mod settings;
mod snap;
mod spelling;
mod state;
mod stress;
mod template;
mod translated;
mod trends;
mod variation;

pub use classes::classify;
pub use colony::{Colony, Island};
pub use dimensions::{Dimension, Dimensions};
pub use form::Form;
pub use gauge::median;
pub use hurry::Hurry;
pub use inference::Inference;
pub use islands::{Islands, Status};
pub use job::{Driver, Effort, Found, Job, Solution, WIDEST_SCALE, scale_of};
pub use noise::Noise;
pub use regression::regress;
pub use rules::{Costs, Nesting, Rules};
pub use settings::{Operators, Settings, Technique, UnknownName};
pub use template::{Slot, Template};
pub use trends::Trend;

/// The processor that breeds, and runs all that must be in float64.
pub trait Host: evolute_core::Backend + evolute_core::Differentiator {}

impl<T: evolute_core::Backend + evolute_core::Differentiator> Host for T {}
