//! What a search is given besides the options of the table: the objects through which it reaches its caller,
//! its checkpoint and its cluster.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use evolute_core::Halt;

use super::live::Watcher;
use crate::{Checkpoint, Cluster, Dynamics, Invariant, Search};

#[derive(Clone, Debug, Default)]
pub(crate) struct RunOptions {
    pub(super) interrupt: Option<Arc<AtomicBool>>,
    /// That of a larger job, which then decides when steps are cut short.
    pub(super) outer: Option<Halt>,
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(super) cluster: Option<Arc<dyn Cluster>>,
    pub(super) watcher: Option<Watcher>,
}

/// Gives each builder of a search the methods that all have.
macro_rules! run_methods {
    ($($builder:ty),+) => {$(
        impl $builder {
            /// Ends the search with the best that it has, within about two seconds of when `flag` is set.
            pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
                self.run_options.interrupt = Some(flag);
                self
            }

            /// Keeps the search's state in a file. If it resumes with no limit given, the stored limits hold.
            pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
                self.run_options.checkpoint = Some(checkpoint);
                self
            }
        }
    )+};
}

run_methods!(Search, Dynamics, Invariant);

impl Search {
    /// Makes it a part of a larger job.
    pub(crate) fn within(mut self, outer: Halt) -> Self {
        self.run_options.outer = Some(outer);
        self
    }

    /// Runs the islands on a cluster's workers, whose devices [`Search::device`] then names.
    #[doc(hidden)]
    pub fn cluster(mut self, cluster: Arc<dyn Cluster>) -> Self {
        self.run_options.cluster = Some(cluster);
        self
    }
}
