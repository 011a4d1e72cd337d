//! The part of a device that screens formulas by the million.

use evolute_core::islands::Screener;
use evolute_core::{Backend, BackendError};

pub(crate) struct Wide {
    pub screener: Box<dyn Screener>,
    /// The islands of programs that it evolves at once.
    pub breadth: usize,
}

impl Wide {
    /// That part of `device`, if it has one.
    pub fn of(device: &dyn Backend) -> Result<Option<Self>, BackendError> {
        let breadth = device.breadth();
        if breadth == 0 {
            return Ok(None);
        }
        Ok(device.screener()?.map(|screener| Self { screener, breadth }))
    }
}
