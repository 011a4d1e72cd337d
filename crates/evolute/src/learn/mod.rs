//! Networks and neighbours: the black boxes that a formula is measured against.

pub(crate) mod batches;
mod black_box;
pub(crate) mod copies;
mod index;
mod knn;
mod learner;
mod method;
mod mlp;
mod policy;
pub(crate) mod processor;
pub(crate) mod quality;
mod stored;

pub(crate) use black_box::Body;
pub use black_box::{BlackBox, Learning};
pub use evolute_neighbours::Metric;
pub use index::{NeighbourIndex, Neighbours};
pub use learner::{LearnProgress, Learned, Learner};
pub use method::{Activation, Knn, Method, Mlp};
pub use policy::Policy;
pub use stored::SavedModel;
