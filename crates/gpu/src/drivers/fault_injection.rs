//! A driver that fails on demand, so that tests can see what a full or dying device does to a run.
//!
//! `EVOLUTE_FAULT` sets the same options from outside. It is for tests, and no part of the interface.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use evolute_core::{BackendError, Op};

use crate::Options;
use crate::drivers::{DeviceError, Driver, Launch, Properties};
use crate::formulas::operators::is_function;

const VARIABLE: &str = "EVOLUTE_FAULT";

/// This is the setting under which any device passes for a GPU, and any job for one that is worth it.
const PRETEND_GPU: &str = "gpu";
/// With this too, that GPU has no memory of its own.
const PRETEND_INTEGRATED: &str = "integrated";

fn is_set(name: &str) -> bool {
    std::env::var(VARIABLE).is_ok_and(|settings| settings.split(',').any(|setting| setting == name))
}

pub(crate) fn pretends_gpu() -> bool {
    is_set(PRETEND_GPU)
}

pub(crate) fn pretends_integrated() -> bool {
    is_set(PRETEND_INTEGRATED)
}

impl Options {
    /// Returns these options, changed as the environment variable asks.
    pub(crate) fn with_faults(self) -> Result<Self, BackendError> {
        self.with(&std::env::var(VARIABLE).unwrap_or_default())
    }

    fn with(mut self, settings: &str) -> Result<Self, BackendError> {
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let function =
                Op::ELEMENTARY.iter().copied().find(|&op| is_function(op) && name_in_c(op) == value);
            match (name, value.parse()) {
                ("fail-after", Ok(launch)) => self.fail_at_launch = Some(launch),
                ("memory", Ok(bytes)) => self.free_memory = Some(bytes),
                ("width", Ok(width @ 1..)) => self.width = Some(width as usize),
                ("breadth", Ok(breadth)) => self.breadth = Some(breadth as usize),
                ("launch-work", Ok(work @ 1..)) => self.launch_work = Some(work),
                ("inexact", _) if function.is_some() => self.inexact_function = function,
                ("flush", _) => self.flush_subnormals = true,
                ("no-fitting", _) => self.without_fitting = true,
                (PRETEND_GPU | PRETEND_INTEGRATED, _) => {}
                _ => {
                    return Err(BackendError::Unavailable(format!(
                        "{VARIABLE} holds `{setting}`, which is not fail-after=N, memory=BYTES, width=N, \
                         breadth=N, launch-work=N, inexact=FUNCTION, flush, no-fitting, {PRETEND_GPU} or {PRETEND_INTEGRATED}"
                    )));
                }
            }
        }
        Ok(self)
    }
}

fn name_in_c(function: Op) -> String {
    format!("{function:?}").to_lowercase()
}

/// Returns `source` with each call of `function` made wrong by a thousandth.
fn with_inexact(source: &str, function: Op) -> String {
    let name = name_in_c(function);
    [' ', '('].iter().fold(source.to_owned(), |source, before| {
        source.replace(&format!("{before}{name}("), &format!("{before}(real)1.001f*{name}("))
    })
}

pub(crate) struct FaultInjector<D> {
    driver: D,
    options: Options,
    properties: Properties,
    allocated: Arc<AtomicU64>,
    launches: AtomicU64,
    /// These are the self-tests that are running, during which launches are not counted.
    tests: AtomicU64,
}

pub(crate) struct Counted<B> {
    buffer: B,
    _allocation: Allocation,
}

/// An allocation counts its bytes toward a total until it is dropped.
struct Allocation {
    bytes: u64,
    total: Arc<AtomicU64>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}

impl<D: Driver> FaultInjector<D> {
    pub fn new(driver: D, options: Options) -> Self {
        let mut properties = driver.properties().clone();
        if let Some(function) = options.inexact_function {
            // The cache must keep inexact kernels apart from correct ones.
            properties.compiler += &format!(" with an inexact {function:?}");
        }
        Self { driver, options, properties, allocated: Arc::default(), launches: 0.into(), tests: 0.into() }
    }

    pub fn uncounted<R>(&self, test: impl FnOnce() -> R) -> R {
        self.tests.fetch_add(1, Relaxed);
        let outcome = test();
        self.tests.fetch_sub(1, Relaxed);
        outcome
    }

    fn alive(&self) -> Result<&D, DeviceError> {
        crate::drivers::fork::check()?;
        match self.options.fail_at_launch {
            Some(fatal) if self.launches.load(Relaxed) >= fatal.max(1) => Err(BackendError::Failed(format!(
                "the device was lost at launch {fatal} (an injected fault)"
            ))
            .into()),
            _ => Ok(&self.driver),
        }
    }
}

impl<D: Driver> Driver for FaultInjector<D> {
    type Buffer = Counted<D::Buffer>;
    type Kernel = D::Kernel;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compile(&self, source: &str, to_keep: bool) -> Result<(D::Kernel, Option<Vec<u8>>), DeviceError> {
        match self.options.inexact_function {
            Some(function) => self.alive()?.compile(&with_inexact(source, function), to_keep),
            None => self.alive()?.compile(source, to_keep),
        }
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<D::Kernel, DeviceError> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.alive()?.load(binary) }
    }

    fn most_threads(&self, kernel: &D::Kernel) -> usize {
        self.driver.most_threads(kernel).min(self.options.most_threads.unwrap_or(usize::MAX))
    }

    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, DeviceError> {
        let driver = self.alive()?;
        let size = bytes as u64;
        let total = self.allocated.fetch_add(size, Relaxed) + size;
        let allocation = Allocation { bytes: size, total: Arc::clone(&self.allocated) };
        if self.options.free_memory.is_some_and(|free| total > free) {
            return Err(DeviceError::OutOfMemory);
        }
        Ok(Counted { buffer: driver.allocate(bytes)?, _allocation: allocation })
    }

    fn write(&self, buffer: &Self::Buffer, bytes: &[u8]) -> Result<(), DeviceError> {
        self.alive()?.write(&buffer.buffer, bytes)
    }

    fn read(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<(), DeviceError> {
        self.alive()?.read(&buffer.buffer, bytes)
    }

    unsafe fn launch_all(
        &self,
        kernel: &D::Kernel,
        buffers: &[&Self::Buffer],
        launches: &[Launch<'_>],
    ) -> Result<(), DeviceError> {
        if self.tests.load(Relaxed) == 0 {
            self.launches.fetch_add(launches.len() as u64, Relaxed);
        }
        let buffers: Vec<_> = buffers.iter().map(|counted| &counted.buffer).collect();
        // SAFETY: the caller's promise is passed on, with the same buffers.
        unsafe { self.alive()?.launch_all(kernel, &buffers, launches) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_is_read_or_refused() {
        let read = Options::default().with("fail-after=3,memory=1000,width=64").unwrap();
        assert_eq!((read.fail_at_launch, read.free_memory, read.width), (Some(3), Some(1000), Some(64)));
        for wrong in ["width=0", "memory=1MB", "fail", "inexact=abs"] {
            assert!(Options::default().with(wrong).unwrap_err().to_string().contains(wrong));
        }
    }
}
