//! The options of a search that a resumed run may change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use evolute_core::Halt;

use crate::run::limits::Limits;
use crate::{Checkpoint, Cluster, Devices, Search};

#[derive(Clone, Debug, Default)]
pub(crate) struct RunOptions {
    pub(super) limits: Limits,
    pub(super) interrupt: Option<Arc<AtomicBool>>,
    /// That of a larger job, which then decides when steps are cut short.
    pub(super) outer: Option<Halt>,
    pub(super) devices: Devices,
    pub(super) islands: Option<usize>,
    pub(super) repeatable: bool,
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(super) cluster: Option<Arc<dyn Cluster>>,
}

impl Search {
    /// Stops after this long.
    pub fn time(mut self, limit: Duration) -> Self {
        self.run_options.limits.time = Some(limit);
        self
    }

    /// Stops after this many generations, and lifts the default limit on time.
    pub fn generations(mut self, count: u64) -> Self {
        self.run_options.limits.generations = Some(count);
        self
    }

    /// Ends the search with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.run_options.interrupt = Some(flag);
        self
    }

    /// Makes it a part of a larger job.
    pub(crate) fn within(mut self, outer: Halt) -> Self {
        self.run_options.outer = Some(outer);
        self
    }

    /// Where formulas are fitted and scored: a [`Device`](crate::Device), or several [`Devices`].
    pub fn device(mut self, devices: impl Into<Devices>) -> Self {
        self.run_options.devices = devices.into();
        self
    }

    /// The number of populations that evolve apart and pass on their best. By default each device has one.
    pub fn islands(mut self, count: usize) -> Self {
        self.run_options.islands = Some(count);
        self
    }

    /// Whether islands on several devices wait for each other, so that the seed and the generations
    /// decide the result. By default each runs at its own pace.
    pub fn repeatable(mut self, repeatable: bool) -> Self {
        self.run_options.repeatable = repeatable;
        self
    }

    /// Keeps the search's state in a file. If it resumes with no limit given, the stored limits hold.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.run_options.checkpoint = Some(checkpoint);
        self
    }

    /// Runs the islands on a cluster's workers, whose devices [`Search::device`] then names.
    #[doc(hidden)]
    pub fn cluster(mut self, cluster: Arc<dyn Cluster>) -> Self {
        self.run_options.cluster = Some(cluster);
        self
    }
}
