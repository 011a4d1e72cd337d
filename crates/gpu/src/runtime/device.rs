//! An open device: its driver, its compiled kernels and its memory, which one caller has at a time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use evolute_core::{BackendError, Precision};

use crate::drivers::faults::Faulty;
use crate::drivers::{Driver, Fault};
use crate::runtime::cache::Cache;
use crate::runtime::memory::{Limits, Memory};
use crate::runtime::modules::Modules;
use crate::runtime::pace::Pace;
use crate::runtime::source::Variant;
use crate::{DeviceInfo, Options, lock};

/// With a budget below this, every launch is already as small as it can be.
const LEAST_BUDGET: u64 = 1 << 10;

/// Work whose speed is followed apart from the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Job {
    Interpreting,
    Compiled,
    Fitting,
    Arrays,
    Generation,
    Neighbours,
}

pub(crate) struct Device<D: Driver> {
    pub driver: D,
    pub info: DeviceInfo,
    /// Whether kernels use the layout for GPUs.
    pub for_gpu: bool,
    pub local_memory: usize,
    /// The bytes of memory that the backend counts on.
    budget: AtomicU64,
    paces: [[Pace; 2]; 6],
    modules: Modules<D>,
    memory: Mutex<Memory<D>>,
}

impl<D: Driver> Device<Faulty<D>> {
    pub fn open(driver: D, mut info: DeviceInfo, options: Options) -> Arc<Self> {
        info.float64 &= !options.without_float64;
        Arc::new(Self::new(Faulty::new(driver, options), info, options))
    }

    pub fn self_test<R>(&self, test: impl FnOnce() -> Result<R, String>) -> Result<R, BackendError> {
        self.driver.uncounted(test).map_err(|fault| {
            BackendError::Failed(format!(
                "the self-test failed on {fault}\nUnless the device lacks memory, update its driver or use another."
            ))
        })
    }
}

impl<D: Driver> Device<D> {
    fn new(driver: D, info: DeviceInfo, options: Options) -> Self {
        let paces = |()| [Precision::F32, Precision::F64].map(|precision| Pace::new(&info, precision));
        Self {
            for_gpu: info.is_gpu || options.gpu_layout,
            local_memory: driver.properties().local_memory.min(options.local_memory.unwrap_or(usize::MAX)),
            budget: driver.properties().memory.min(options.memory_limit.unwrap_or(u64::MAX)).into(),
            paces: [(); 6].map(paces),
            modules: Modules::new(Cache::of_user().filter(|_| !options.without_cache)),
            memory: Mutex::new(Memory::new()),
            driver,
            info,
        }
    }

    pub fn pace(&self, job: Job, precision: Precision) -> &Pace {
        &self.paces[job as usize][usize::from(precision == Precision::F64)]
    }

    pub fn limits(&self) -> Limits {
        Limits::new(self.budget.load(Relaxed))
    }

    /// Nothing may use rayon while it holds this: that could start another caller's task on its thread.
    pub fn memory(&self) -> MutexGuard<'_, Memory<D>> {
        lock(&self.memory)
    }

    pub fn kernel(&self, variant: Variant) -> Result<Arc<D::Kernel>, Fault> {
        self.modules.fixed(&self.driver, variant)
    }

    /// The kernel of generated source, which starts with [`crate::runtime::source::preamble`].
    pub fn generated_kernel(&self, source: &str) -> Result<Arc<D::Kernel>, Fault> {
        self.modules.generated(&self.driver, source)
    }

    /// Calls `attempt` with ever smaller limits until the device has the memory for it.
    pub fn within_memory<R>(
        &self,
        mut attempt: impl FnMut(Limits) -> Result<R, Fault>,
    ) -> Result<R, BackendError> {
        let first = self.budget.load(Relaxed);
        let mut budget = first;
        loop {
            let fault = match attempt(Limits::new(budget)) {
                Ok(result) => return Ok(result),
                Err(Fault::OutOfMemory) if budget >= LEAST_BUDGET => {
                    budget = self.budget.fetch_min(budget / 2, Relaxed).min(budget / 2);
                    self.modules.release();
                    self.memory().shrink(&self.driver, Limits::new(budget)).err()
                }
                Err(fault) => Some(fault),
            };
            match fault {
                None => {}
                Some(Fault::Other(error)) => return Err(error),
                Some(Fault::OutOfMemory) => {
                    // One request that can never fit must not slow down all the later ones.
                    self.budget.store(first, Relaxed);
                    return Err(BackendError::Failed(format!(
                        "{} is out of memory, even for one formula or query at a time; close other programs that use \
                         it, or use the device `cpu`",
                        self.info
                    )));
                }
            }
        }
    }
}
