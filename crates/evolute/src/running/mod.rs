//! Where a search for formulas runs and for how long: devices, islands, clusters and checkpoints.

mod cluster;
mod journal;
mod messages;
mod options;
mod run;
mod worker;

pub use cluster::Cluster;
pub use journal::Progress;
pub(crate) use options::Running;
pub(crate) use run::Ran;
pub use run::Spread;
pub use worker::Worker;
