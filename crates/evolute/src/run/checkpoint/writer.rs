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
use crate::{Error, files};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
/// By default the interval is at least this many times as long as encoding takes.
const THRIFT: u32 = 100;

/// Does nothing for a run that has no checkpoint.
#[derive(Default)]
pub(crate) struct CheckpointWriter(Option<Open>);

struct Open {
    checkpoint: Checkpoint,
    /// Where its path led at the start, whatever the working folder or a link becomes.
    file: PathBuf,
    /// It is let go after the last write.
    _lock: Option<Lock>,
    identity: Identity,
    /// When the last write began, and the time until the next.
    last: (Instant, Duration),
    /// The size of the last file.
    size: usize,
    writing: Option<JoinHandle<Result<(), Error>>>,
    /// Why the last write failed.
    failing: Option<String>,
    failures: usize,
}

impl CheckpointWriter {
    /// With the stored state, if the run resumes and there is one. It locks the file, and never changes it.
    pub fn open<S: DeserializeOwned>(
        checkpoint: Option<&Checkpoint>,
        identity: impl FnOnce() -> Identity,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Option<S>), Error> {
        let Some(checkpoint) = checkpoint.cloned() else { return Ok((Self(None), None)) };
        let (identity, path) = (identity(), &checkpoint.path);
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
            let body = File::open(&file).and_then(format::unseal).map_err(failed)?;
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
        let last = (Instant::now(), Duration::ZERO);
        let open = Open {
            checkpoint,
            file,
            _lock: lock,
            identity,
            last,
            size: 0,
            writing: None,
            failing: None,
            failures: 0,
        };
        Ok((Self(Some(open)), state))
    }

    /// Whether the run has a checkpoint.
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Whether to [`CheckpointWriter::save`] now. It is cheap enough to ask after every generation.
    pub fn is_due(&mut self) -> bool {
        let Some(open) = &mut self.0 else { return false };
        if open.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            open.wait();
        }
        open.writing.is_none() && open.last.0.elapsed() >= open.last.1
    }

    /// Begins to write `state`. If that fails, the file stays as it was and the user is warned.
    pub fn save(&mut self, state: &impl Serialize) {
        let Some(open) = &mut self.0 else { return };
        open.wait();
        let (start, mut file) = (Instant::now(), Vec::with_capacity(open.size + open.size / 8));
        file.resize(format::HEADER, 0);
        rmp_serde::encode::write_named(&mut file, &open.identity)
            .and_then(|()| rmp_serde::encode::write_named(&mut file, state))
            .expect("a state is plain data");
        open.size = file.len();
        open.last = (start, open.checkpoint.every.unwrap_or(DEFAULT_INTERVAL.max(THRIFT * start.elapsed())));
        let path = open.file.clone();
        let write = move || {
            format::seal(&mut file);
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

impl Checkpoint {
    /// Whether the run resumes one that left no column out unasked. A fault in the file is for [`CheckpointWriter::open`].
    pub(crate) fn left_nothing_out(&self) -> bool {
        if !self.resume || !self.path.is_file() {
            return false;
        }
        let Ok(Ok(body)) = File::open(&self.path).and_then(format::unseal) else { return false };
        rmp_serde::from_read(&body[..]).is_ok_and(|stored: Identity| stored.leaves_nothing_out())
    }
}

impl Open {
    fn wait(&mut self) {
        match self.writing.take().map(|thread| thread.join().expect("writing a file does not panic")) {
            Some(Ok(())) => self.failing = None,
            Some(Err(Error::File { source, .. })) => self.fail(source.to_string()),
            Some(Err(error)) => self.fail(error.to_string()),
            None => {}
        }
    }

    fn fail(&mut self, cause: String) {
        if let Some(warn) = self.checkpoint.warn.as_ref().filter(|_| self.failing.is_none()) {
            let path = self.checkpoint.path.display();
            warn(&format!(
                "cannot write the checkpoint {path}: {cause}; the last good one stays, and the run goes on"
            ));
        }
        (self.failing, self.failures) = (Some(cause), self.failures + 1);
    }
}

impl Drop for Open {
    /// A run that ends in an error still leaves its last checkpoint.
    fn drop(&mut self) {
        self.wait();
    }
}

fn decode<S: DeserializeOwned>(mut body: &[u8], identity: &Identity) -> Result<S, String> {
    let unreadable = |error| format!("it holds what this version of Evolute cannot read ({error})");
    let stored: Identity = rmp_serde::from_read(&mut body).map_err(unreadable)?;
    identity.mismatch(&stored).map_or_else(|| rmp_serde::from_slice(body).map_err(unreadable), Err)
}
