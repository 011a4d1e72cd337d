//! Networks and nearest neighbours: the black boxes that a formula is measured against.
//!
//! The [`learner`] selects the rows and hands them to a method: [`mlp`] and [`cnn`] train networks, and [`knn`] chooses the
//! number of neighbours by leave-one-out error. [`black_box`] predicts with the result, or [`convolutional`] on signals. No row is validated
//! against one of its own [`duplicates`], unless most rows are duplicates.
//!
//! Two parts serve without a table: the [`index`] of exact neighbours, and the [`policy`] that an optimiser evolves.
//! The arithmetic is in the crates `evolute_network` and `evolute_neighbours`.

mod activation;
pub(crate) mod batches;
mod black_box;
mod chosen_signals;
mod cnn;
pub(crate) mod convolutional;
pub(crate) mod duplicates;
mod index;
mod knn;
mod learner;
mod mlp;
mod policy;
pub(crate) mod quality;
mod training;

pub use index::{NeighbourIndex, Neighbours};
pub use learner::{LearnProgress, Learner};
pub use policy::Policy;
