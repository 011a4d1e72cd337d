//! Keeps a forked child away from the drivers that its parent has loaded. Their threads do not come through a
//! fork, so a call could wait for ever.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use evolute_core::BackendError;

/// This is the process in which a driver first showed a device, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Returns an error if this process is a fork of one that had loaded a driver.
pub(crate) fn check() -> Result<(), BackendError> {
    if [0, std::process::id()].contains(&OWNER.load(Relaxed)) {
        return Ok(());
    }
    Err(BackendError::Unavailable(
        "this process is a fork of one that had loaded a GPU's driver, which does not survive that: start the \
         process by `spawn`, or use the device `cpu`"
            .to_owned(),
    ))
}

/// Returns what `list` finds, which loads a driver.
pub(crate) fn listed<T>(list: fn() -> Result<T, BackendError>) -> Result<T, BackendError> {
    check()?;
    let found = list()?;
    OWNER.store(std::process::id(), Relaxed);
    Ok(found)
}
