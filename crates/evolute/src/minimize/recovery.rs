//! Lets a run go on with the CPU when the GPU that `auto` chose for it fails.
//!
//! The points live on the device and are lost with it, so the host takes a copy of the search now and
//! then. The CPU makes the same points from that copy as the device would have.

use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Population};

use super::Optimizer;
use crate::{Device, Error};

/// The most work that a failure costs, unless a generation takes longer.
const INTERVAL: Duration = Duration::from_secs(1);
/// The interval is at least this many times as long as a copy takes.
const INTERVAL_PER_COST: u32 = 20;

/// The search as it last was with all its points on the host.
pub(super) struct Snapshot {
    search: evolute_optimize::Optimizer,
    history: Vec<(u64, f64)>,
    next: Instant,
}

impl Snapshot {
    /// Returns the start of a run, if `auto` has put it on a GPU.
    pub fn first(optimizer: &Optimizer) -> Option<Self> {
        let state = &optimizer.state;
        if state.problem.device != Device::Auto.to_string()
            || optimizer.backend().is_none_or(Backend::is_host)
        {
            return None;
        }
        Some(Self {
            search: state.search.clone(),
            history: state.history.clone(),
            next: Instant::now() + INTERVAL,
        })
    }

    pub fn renew_if_due(
        &mut self,
        optimizer: &Optimizer,
        population: Option<&dyn Population>,
    ) -> Result<(), BackendError> {
        let start = Instant::now();
        if start < self.next {
            return Ok(());
        }
        let mut search = optimizer.state.search.clone();
        if let Some(population) = population {
            search.download(population)?;
        }
        let next = Instant::now() + INTERVAL.max(INTERVAL_PER_COST * start.elapsed());
        *self = Self { search, history: optimizer.state.history.clone(), next };
        Ok(())
    }

    /// Puts `optimizer` back to this state, on the CPU, after its GPU gave `error`.
    pub fn restore(self, optimizer: &mut Optimizer, error: Error) -> Result<(), Error> {
        let backend = optimizer.backend().expect("a snapshot is taken only once a GPU is open");
        let mut notes = Vec::new();
        Device::Auto.fall_back(backend, error, &mut notes)?;
        optimizer.notes.append(&mut notes);
        optimizer.state.search = self.search;
        optimizer.state.history = self.history;
        optimizer.before_telling(false);
        optimizer.use_cpu()
    }
}
