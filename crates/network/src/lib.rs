//! Neural networks. Each is an [`Architecture`]: a list of layers over tensors. Those for signals and images are
//! [`convolutional`], and those for tables are a [`DenseShape`].
//!
//! Training on a table goes through these stages, in order:
//!
//! 1. A [`Dataset`] merges equal rows, holds some out for validation, and applies a [`Scaling`].
//! 2. A [`Trainer`] loads those rows on a processor, and runs Adam in float32 on a flat vector of weights,
//!    whose layout is a [`DenseShape`].
//! 3. A [`TrainingRun`] sets the learning rate of each epoch, keeps the best epoch, and decides when to stop.
//!    Its recipe follows RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024).
//! 4. The result is a [`Network`], which predicts in float64.
//!
//! No result depends on the number of threads. The [`reference`](mod@reference) defines the right answer in
//! float64, and [`conformance`] holds every trainer to it. [`Linear`] is the baseline to compare a network
//! with.

pub mod conformance;
pub mod convolutional;

mod architecture;
mod cpu;
mod dataset;
mod dense_shape;
mod elementary;
mod forward;
mod linear;
mod network;
mod placement;
mod product;
pub mod reference;
mod scaling;
mod schedule;
#[cfg(test)]
mod tests;
mod trainer;
mod training;

pub use architecture::{Architecture, Layer, Stage, TensorShape, groups};
pub use cpu::CpuTrainer;
pub use dataset::{Dataset, Quality, row_hashes};
pub use dense_shape::{Activation, DenseLayer, DenseShape};
pub use forward::{is_single_threaded, population};
pub use linear::Linear;
pub use network::{Network, TargetScaling};
pub use placement::{Patches, Placement};
pub use scaling::Scaling;
pub use trainer::{Adam, Examples, LoadedNetwork, LossFunction, Parameters, Shifts, Step, Trainer};
pub use training::{State, TrainingConfig, TrainingRun};
