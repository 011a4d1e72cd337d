//! Networks and neighbours: the black boxes that a formula is measured against.

pub(crate) mod batches;
mod black_box;
mod choices;
pub(crate) mod copies;
mod index;
mod knn;
mod learner;
mod mlp;
mod policy;
pub(crate) mod quality;

pub use index::{NeighbourIndex, Neighbours};
pub use learner::{LearnProgress, Learner};
pub use policy::Policy;
