//! A processor that screens many times as many formulas as the host's threads can spare the time for.

use evolute_core::islands::Screener;
use evolute_core::{Backend, BackendError};

use crate::config::Settings;

pub(crate) struct Wide {
    pub screener: Box<dyn Screener>,
    /// The multiple of the usual screening that it does.
    pub breadth: usize,
}

impl Wide {
    /// That part of `device`, if it has one. The host has one only when the `settings` give it a breadth.
    pub fn of(device: &dyn Backend, settings: &Settings) -> Result<Option<Self>, BackendError> {
        let breadth = settings.breadth.unwrap_or(device.breadth());
        if breadth == 0 {
            return Ok(None);
        }
        Ok(device.screener()?.map(|screener| Self { screener, breadth }))
    }
}
