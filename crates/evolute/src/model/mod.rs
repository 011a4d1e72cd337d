//! What a fit gives, as plain data: a front of formulas, a network, neighbours, a calibration or differential equations, and the record of its run.
//!
//! This layer lies below even [`Error`](crate::Error), because the error of a device that fails in
//! mid-run carries the best result until then. So nothing here can fail. What can be done with a model is
//! added by the layers above: [`predict`](crate::predict), [`model_file`](crate::model_file),
//! [`export`](crate::export) and [`report`](crate::report).
//!
//! Every model has a [`Schema`], which names its inputs, its target and its classes. The names of all fields
//! that are serialised here are part of the model file, and so may not change.

mod black_box;
mod calibration;
mod dependence;
mod details;
mod equations;
mod fit;
mod formula;
mod front;
mod method;
mod neighbours;
mod noise;
mod recall;
mod schema;
mod system;
mod training;
mod uncertainty;

pub(crate) use black_box::Estimator;
pub use black_box::{BlackBox, Learning};
pub use calibration::{Calibration, Estimate, Output};
pub(crate) use calibration::{Grouping, Symbol};
pub(crate) use details::Details;
pub use details::Trend;
pub(crate) use equations::{Equations, Motion, velocity_name};
pub use fit::{Fit, InvariantFit, Learned, Level};
pub use formula::Formula;
pub use front::Model;
pub(crate) use method::checked_shape;
pub use method::{Activation, Cnn, Knn, Method, Mlp};
pub(crate) use neighbours::{KnnModel, LoadedIndex, LoadedIndexes};
pub use noise::{ChiSquared, NoiseModel};
pub use recall::ClassScore;
pub use schema::Input;
pub(crate) use schema::Schema;
pub use system::{OdeSystem, SystemModel};
pub(crate) use system::{Segment, StateSpace};
pub use training::{Spread, Training};
pub use uncertainty::Constant;
pub(crate) use uncertainty::Scatter;
