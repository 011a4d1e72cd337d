//! Where a run keeps its state, and how often.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// A file from which a run can go on after it is stopped or killed.
///
/// It is written after the first generation, at intervals, and when the run ends for any reason.
/// Limits on time and generations count from the start of the first run.
#[derive(Clone)]
#[must_use = "give it to a search"]
pub struct Checkpoint {
    pub(super) path: PathBuf,
    pub(super) every: Option<Duration>,
    pub(super) resume: bool,
    pub(super) warn: Option<Warn>,
}

impl Checkpoint {
    /// Makes the checkpoint of a new run, which is refused if the file exists.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), every: None, resume: false, warn: None }
    }

    /// Sets the time between writes. By default it is 30 seconds, or as much more as keeps their cost under
    /// 1%.
    pub fn every(mut self, interval: Duration) -> Self {
        self.every = Some(interval);
        self
    }

    /// Sets whether to go on from the file, if there is one. It must be of the same data and options, but the
    /// limits and the device may differ.
    pub fn resume(mut self, resume: bool) -> Self {
        self.resume = resume;
        self
    }

    /// Calls `warn` at once when writes begin to fail, as on a full disk. The run goes on, and the notes of
    /// its result say so too.
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warn = Some(Arc::new(warn));
        self
    }

    /// Returns the path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Checkpoint");
        fields.field("path", &self.path).field("every", &self.every).field("resume", &self.resume);
        fields.finish_non_exhaustive()
    }
}
