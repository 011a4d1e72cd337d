//! A driver that fails on demand, so that tests can see what a full or dying device does to a run.
//!
//! `EVOLUTE_FAULT` sets the same options from outside. It is for tests, and no part of the interface.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use evolute_core::{BackendError, Op};

use crate::Options;
use crate::drivers::{Driver, Fault, Launch, Properties};
use crate::formulas::encode::is_function;

const VARIABLE: &str = "EVOLUTE_FAULT";

/// The setting under which any device passes for a GPU, and any job for one that is worth it.
const POSE: &str = "gpu";

pub(crate) fn poses_as_gpu() -> bool {
    std::env::var(VARIABLE).is_ok_and(|settings| settings.split(',').any(|setting| setting == POSE))
}

impl Options {
    /// With what the variable asks for.
    pub(crate) fn with_faults(self) -> Result<Self, BackendError> {
        self.with(&std::env::var(VARIABLE).unwrap_or_default())
    }

    fn with(mut self, settings: &str) -> Result<Self, BackendError> {
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let function = Op::ALL.iter().copied().find(|&op| is_function(op) && name_in_c(op) == value);
            match (name, value.parse()) {
                ("fail-after", Ok(launch)) => self.fail_at_launch = Some(launch),
                ("memory", Ok(bytes)) => self.free_memory = Some(bytes),
                ("width", Ok(width @ 1..)) => self.width = Some(width as usize),
                ("inexact", _) if function.is_some() => self.inexact_function = function,
                ("flush", _) => self.flush_subnormals = true,
                ("no-fitting", _) => self.without_fitting = true,
                (POSE, _) => {}
                _ => {
                    return Err(BackendError::Unavailable(format!(
                        "{VARIABLE} holds `{setting}`, which is not fail-after=N, memory=BYTES, width=N, \
                         inexact=FUNCTION, flush, no-fitting or {POSE}"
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

/// `source` with each call of `function` made wrong by a thousandth.
fn spoiled(source: &str, function: Op) -> String {
    let name = name_in_c(function);
    [' ', '('].iter().fold(source.to_owned(), |source, before| {
        source.replace(&format!("{before}{name}("), &format!("{before}(real)1.001f*{name}("))
    })
}

pub(crate) struct Faulty<D> {
    driver: D,
    options: Options,
    properties: Properties,
    allocated: Arc<AtomicU64>,
    launches: AtomicU64,
    /// The self-tests that are running, during which launches are not counted.
    tests: AtomicU64,
}

pub(crate) struct Counted<B> {
    buffer: B,
    _claim: Claim,
}

/// Bytes that count toward a total until this is dropped.
struct Claim(u64, Arc<AtomicU64>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0, Relaxed);
    }
}

impl<D: Driver> Faulty<D> {
    pub fn new(driver: D, options: Options) -> Self {
        let mut properties = driver.properties().clone();
        if let Some(function) = options.inexact_function {
            // The cache must keep spoiled kernels apart from sound ones.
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

    fn alive(&self) -> Result<&D, Fault> {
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

impl<D: Driver> Driver for Faulty<D> {
    type Buffer = Counted<D::Buffer>;
    type Kernel = D::Kernel;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compile(&self, source: &str, to_keep: bool) -> Result<(D::Kernel, Option<Vec<u8>>), Fault> {
        match self.options.inexact_function {
            Some(function) => self.alive()?.compile(&spoiled(source, function), to_keep),
            None => self.alive()?.compile(source, to_keep),
        }
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<D::Kernel, Fault> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.alive()?.load(binary) }
    }

    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, Fault> {
        let (driver, size) = (self.alive()?, bytes as u64);
        let total = self.allocated.fetch_add(size, Relaxed) + size;
        let claim = Claim(size, Arc::clone(&self.allocated));
        if self.options.free_memory.is_some_and(|free| total > free) {
            return Err(Fault::OutOfMemory);
        }
        Ok(Counted { buffer: driver.allocate(bytes)?, _claim: claim })
    }

    fn write(&self, buffer: &Self::Buffer, bytes: &[u8]) -> Result<(), Fault> {
        self.alive()?.write(&buffer.buffer, bytes)
    }

    fn read(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<(), Fault> {
        self.alive()?.read(&buffer.buffer, bytes)
    }

    unsafe fn launch_all(
        &self,
        kernel: &D::Kernel,
        buffers: &[&Self::Buffer],
        launches: &[Launch<'_>],
    ) -> Result<(), Fault> {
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
