//! The backends that kernels run on. They stay open, since arrays and compiled code live in them.

use std::sync::{Arc, Mutex, PoisonError};

use evolute_core::{ArrayError, Backend, Precision};

use crate::{Device, Error};

type Opened = ((Device, Precision), Arc<dyn Backend>);

static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

/// The one backend of `device`, where `Auto` is a GPU if there is one.
pub(super) fn lasting(
    device: Device,
    precision: Precision,
    notes: &mut Vec<String>,
) -> Result<Arc<dyn Backend>, Error> {
    let opened = || OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, backend)) = opened().iter().find(|(key, _)| *key == (device, precision)) {
        return Ok(backend.clone());
    }
    // Opening runs a self-test on rayon's threads, which must not wait for the lock meanwhile.
    let fresh = device.open(precision, usize::MAX, usize::MAX, notes)?;
    let mut opened = opened();
    let same = opened.iter().map(|(_, backend)| backend).find(|backend| backend.name() == fresh.name());
    let backend = same.cloned().unwrap_or_else(|| fresh.into());
    opened.push(((device, precision), backend.clone()));
    Ok(backend)
}

pub(super) fn failure(error: ArrayError) -> Error {
    match error {
        ArrayError::OutOfMemory => Error::Device(format!("{error}; arrays on the host are sent in chunks")),
        ArrayError::Backend(error) => Error::backend(error),
    }
}
