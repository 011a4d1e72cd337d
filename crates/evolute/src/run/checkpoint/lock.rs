//! Keeps a second run away from a checkpoint.
//!
//! Each write replaces the checkpoint, so the lock is on an empty file beside it. The system lets go of the
//! lock when its process dies, so a file that a killed run leaves behind is in nobody's way.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::files::hidden_beside;

pub(super) struct Lock {
    file: Handle,
    path: PathBuf,
}

impl Lock {
    /// Locks `checkpoint`, in whose path there is no link. It gives `None` if another run holds the lock.
    pub fn take(checkpoint: &Path) -> io::Result<Option<Self>> {
        let path = hidden_beside(checkpoint, "lock");
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => {
                    drop(fs::remove_file(&path));
                    return Err(error);
                }
            }
            // The run that held it may have removed the file since it was opened here.
            let file = Handle::from_file(file)?;
            match Handle::from_path(&path) {
                Ok(named) if named == file => return Ok(Some(Self { file, path })),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
        // A forked child shares the open file, so closing it here might not be enough.
        drop(self.file.as_file().unlock());
    }
}
