//! Reads a run's checkpoint, and writes it when it is due. The run waits only for its state to be
//! encoded, while another thread waits for the disk.

use std::fs::File;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lock::Lock;
use super::{Checkpoint, Identity, format};
use crate::options::Options;
use crate::{Error, files};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
/// By default the interval is at least this many times as long as encoding takes.
const INTERVAL_PER_COST: u32 = 100;

/// Writes a run's checkpoint, or does nothing if the run has none.
#[derive(Default)]
pub(crate) struct CheckpointWriter(Option<OpenCheckpoint>);

struct OpenCheckpoint {
    checkpoint: Checkpoint,
    /// Where its path led at the start, whatever the working folder or a link becomes.
    file: PathBuf,
    /// It is let go after the last write.
    _lock: Option<Lock>,
    identity: Identity,
    /// The last write began at this time.
    last_write: Instant,
    /// The next write is due this long after the last.
    interval: Duration,
    /// The size of the last file.
    size: usize,
    writing: Option<JoinHandle<Result<(), Error>>>,
    /// Why the last write failed.
    failing: Option<String>,
    failures: usize,
}

impl CheckpointWriter {
    /// Locks the file, and returns the stored state too if the run resumes and there is one. It never changes
    /// the file.
    pub fn open<S: DeserializeOwned>(
        checkpoint: Option<&Checkpoint>,
        identity: impl FnOnce() -> Identity,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Option<S>), Error> {
        let Some(checkpoint) = checkpoint.cloned() else { return Ok((Self(None), None)) };
        let identity = identity();
        let path = &checkpoint.path;
        let failed = |source| Error::File { path: path.clone(), source };
        let refused = |reason: &str| Err(Error::Checkpoint(format!("{} {reason}", path.display())));
        let file = files::tried(path).map_err(failed)?;
        let lock = match Lock::take(&file) {
            Ok(None) => return refused("is in use by another run: end that one, or name another checkpoint"),
            Ok(lock) => lock,
            // Some network file systems have no locks, and a full disk is no reason not to start.
            Err(error) => {
                notes.push(format!(
                    "the checkpoint {} is not locked against other runs: {error}",
                    path.display()
                ));
                None
            }
        };
        let state = if !std::fs::exists(&file).map_err(failed)? {
            None
        } else if !checkpoint.resume {
            return refused("exists already: resume from it, delete it, or name another checkpoint");
        } else {
            let body = File::open(&file).and_then(format::read_body).map_err(failed)?;
            match body.and_then(|body| decode(&body, &identity)) {
                // The fuzzer forges checksums. A state that passes its own is trusted, so it stops here.
                Ok(_) if cfg!(fuzzing) => return refused("was decoded"),
                Ok(state) => Some(state),
                Err(fault) => return refused(&format!("cannot be resumed: {fault}")),
            }
        };
        if checkpoint.resume && state.is_none() {
            notes.push(format!("there was no checkpoint {} yet, so the run began afresh", path.display()));
        }
        let open = OpenCheckpoint {
            checkpoint,
            file,
            _lock: lock,
            identity,
            last_write: Instant::now(),
            interval: Duration::ZERO,
            size: 0,
            writing: None,
            failing: None,
            failures: 0,
        };
        Ok((Self(Some(open)), state))
    }

    /// Returns whether the run has a checkpoint.
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Returns whether to [`CheckpointWriter::save`] now. It is cheap enough to ask after every generation.
    pub fn is_due(&mut self) -> bool {
        let Some(open) = &mut self.0 else { return false };
        if open.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            open.wait();
        }
        open.writing.is_none() && open.last_write.elapsed() >= open.interval
    }

    /// Begins to write `state`. If that fails, the file stays as it was and the user is warned.
    pub fn save(&mut self, state: &impl Serialize) {
        let Some(open) = &mut self.0 else { return };
        open.wait();
        let start = Instant::now();
        let mut file = Vec::with_capacity(open.size + open.size / 8);
        file.resize(format::HEADER, 0);
        rmp_serde::encode::write_named(&mut file, &open.identity)
            .and_then(|()| rmp_serde::encode::write_named(&mut file, state))
            .expect("a state is plain data");
        open.size = file.len();
        open.last_write = start;
        open.interval =
            open.checkpoint.every.unwrap_or(DEFAULT_INTERVAL.max(INTERVAL_PER_COST * start.elapsed()));
        let path = open.file.clone();
        let write = move || {
            format::write_header(&mut file);
            files::write(path, file)
        };
        match std::thread::Builder::new().spawn(write) {
            Ok(thread) => open.writing = Some(thread),
            Err(error) => open.fail(error.to_string()),
        }
    }

    /// Waits for the last write, and says in `notes` if any failed. Save the final state first.
    pub fn close(&mut self, notes: &mut Vec<String>) {
        let Some(mut open) = self.0.take() else { return };
        open.wait();
        let path = open.checkpoint.path.display();
        notes.extend(match (&open.failing, open.failures) {
            (_, 0) => None,
            (None, count) => {
                Some(format!("{count} writes of the checkpoint {path} failed, but the last did not"))
            }
            (Some(cause), _) => Some(format!("the checkpoint {path} lacks the end of this run: {cause}")),
        });
    }
}

/// Returns the `options`, set to keep the columns that the run kept which `checkpoint` resumes. A fault in the
/// file is for [`CheckpointWriter::open`].
pub(crate) fn with_stored_columns(options: &Options, checkpoint: Option<&Checkpoint>) -> Options {
    let mut options = options.clone();
    if let Some(Checkpoint { path, resume: true, .. }) = checkpoint
        && path.is_file()
        && let Ok(Ok(body)) = File::open(path).and_then(format::read_body)
        && let Ok(stored) = rmp_serde::from_read::<_, Identity>(&body[..])
    {
        stored.keep_columns(&mut options);
    }
    options
}

impl OpenCheckpoint {
    fn wait(&mut self) {
        match self.writing.take().map(|thread| thread.join().expect("writing a file does not panic")) {
            Some(Ok(())) => self.failing = None,
            Some(Err(Error::File { source, .. })) => self.fail(source.to_string()),
            Some(Err(error)) => self.fail(error.to_string()),
            None => {}
        }
    }

    fn fail(&mut self, cause: String) {
        if self.failing.is_none()
            && let Some(warn) = &self.checkpoint.warn
        {
            let path = self.checkpoint.path.display();
            warn(&format!(
                "cannot write the checkpoint {path}: {cause}; the last good one stays, and the run goes on"
            ));
        }
        self.failing = Some(cause);
        self.failures += 1;
    }
}

impl Drop for OpenCheckpoint {
    /// Waits for the last write, so that a run that ends in an error still leaves its checkpoint.
    fn drop(&mut self) {
        self.wait();
    }
}

fn decode<S: DeserializeOwned>(mut body: &[u8], identity: &Identity) -> Result<S, String> {
    let unreadable = |error| format!("it holds what this version of Evolute cannot read ({error})");
    let stored: Identity = rmp_serde::from_read(&mut body).map_err(unreadable)?;
    identity.mismatch(&stored).map_or_else(|| rmp_serde::from_slice(body).map_err(unreadable), Err)
}
