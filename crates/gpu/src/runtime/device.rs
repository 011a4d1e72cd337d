//! An open device: its driver, its compiled kernels and its memory.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use evolute_core::{BackendError, Precision};

use crate::drivers::fault_injection::FaultInjector;
use crate::drivers::{DeviceError, Driver};
use crate::runtime::cache::Cache;
use crate::runtime::launch_budget::LaunchBudget;
use crate::runtime::memory::{Limits, Memory, Residents, Segment};
use crate::runtime::modules::Modules;
use crate::runtime::variant::Variant;
use crate::{DeviceInfo, Options, lock};

/// With a budget below this, every launch is already as small as it can be.
const LEAST_BUDGET: u64 = 1 << 10;

/// Each kind of work has a [`LaunchBudget`] of its own, since their speeds differ.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Workload {
    Interpreting,
    Compiled,
    Fitting,
    Arrays,
    Generation,
    Neighbours,
    Enumeration,
    Evolution,
}

pub(crate) struct Device<D: Driver> {
    pub driver: D,
    pub info: DeviceInfo,
    /// This says whether kernels use the layout for GPUs.
    pub for_gpu: bool,
    pub local_memory: usize,
    /// The backend counts on this many bytes of memory.
    memory_budget: AtomicU64,
    launch_budgets: [[LaunchBudget; 2]; 8],
    modules: Modules<D>,
    residents: Mutex<Residents<D>>,
    /// Two callers can work at once, so that one's copies overlap the other's launch.
    memories: [Mutex<Memory<D>>; 2],
    /// Once memory has run out, only the first of those is used.
    is_short: AtomicBool,
}

impl<D: Driver> Device<FaultInjector<D>> {
    pub fn open(driver: D, mut info: DeviceInfo, options: Options) -> Arc<Self> {
        info.float64 &= !options.without_float64;
        Arc::new(Self::new(FaultInjector::new(driver, options), info, options))
    }

    pub fn self_test<R>(&self, test: impl FnOnce() -> Result<R, String>) -> Result<R, BackendError> {
        self.driver.uncounted(test).map_err(|error| {
            BackendError::Failed(format!(
                "the self-test failed on {error}\nUnless the device lacks memory, update its driver or use another."
            ))
        })
    }
}

impl<D: Driver> Device<D> {
    fn new(driver: D, info: DeviceInfo, options: Options) -> Self {
        let launch_budgets = |()| {
            [Precision::F32, Precision::F64]
                .map(|precision| LaunchBudget::new(&info, precision, options.launch_work))
        };
        Self {
            for_gpu: info.is_gpu || options.gpu_layout,
            local_memory: driver.properties().local_memory.min(options.local_memory.unwrap_or(usize::MAX)),
            memory_budget: driver.properties().memory.min(options.memory_limit.unwrap_or(u64::MAX)).into(),
            launch_budgets: [(); 8].map(launch_budgets),
            modules: Modules::new(if options.without_cache { None } else { Cache::of_user() }),
            residents: Mutex::new(Residents::new()),
            memories: [(); 2].map(|()| Mutex::new(Memory::new())),
            is_short: false.into(),
            driver,
            info,
        }
    }

    pub fn launch_budget(&self, workload: Workload, precision: Precision) -> &LaunchBudget {
        &self.launch_budgets[workload as usize][usize::from(precision == Precision::F64)]
    }

    pub fn limits(&self) -> Limits {
        Limits::new(self.memory_budget.load(Relaxed))
    }

    /// Locks a set of working buffers. Nothing may use rayon while it holds this: that could start another caller's task on
    /// its thread.
    pub fn memory(&self) -> MutexGuard<'_, Memory<D>> {
        let [first, second] = &self.memories;
        let spare = || if self.is_short.load(Relaxed) { None } else { second.try_lock().ok() };
        first.try_lock().ok().or_else(spare).unwrap_or_else(|| lock(first))
    }

    /// Keeps `bytes` on the device if there is room, and on the host if not.
    pub fn place(&self, bytes: Vec<u8>, limits: Limits) -> Arc<Segment<D>> {
        lock(&self.residents).place(&self.driver, bytes, limits)
    }

    /// Frees the working buffers, and moves segments to the host until the rest are within `limits`.
    pub fn make_room(&self, limits: Limits) -> Result<(), DeviceError> {
        self.is_short.store(true, Relaxed);
        let mut memories = self.memories.each_ref().map(lock);
        memories.iter_mut().for_each(|memory| **memory = Memory::new());
        lock(&self.residents).shrink(&self.driver, limits)
    }

    pub fn kernel(&self, variant: Variant) -> Result<Arc<D::Kernel>, DeviceError> {
        self.modules.fixed(&self.driver, variant)
    }

    /// Returns the kernel of generated source, which starts with [`crate::runtime::source::preamble`].
    pub fn generated_kernel(&self, source: &str) -> Result<Arc<D::Kernel>, DeviceError> {
        self.modules.generated(&self.driver, source)
    }

    /// Calls `attempt` with ever smaller limits until the device has the memory for it.
    pub fn within_memory<R>(
        &self,
        mut attempt: impl FnMut(Limits) -> Result<R, DeviceError>,
    ) -> Result<R, BackendError> {
        let first = self.memory_budget.load(Relaxed);
        let mut budget = first;
        loop {
            let error = match attempt(Limits::new(budget)) {
                Ok(result) => return Ok(result),
                Err(DeviceError::OutOfMemory) if budget >= LEAST_BUDGET => {
                    budget = self.memory_budget.fetch_min(budget / 2, Relaxed).min(budget / 2);
                    self.modules.release();
                    self.make_room(Limits::new(budget)).err()
                }
                Err(error) => Some(error),
            };
            match error {
                None => {}
                Some(DeviceError::Other(error)) => return Err(error),
                Some(DeviceError::OutOfMemory) => {
                    // One request that can never fit must not slow down all the later ones.
                    self.memory_budget.store(first, Relaxed);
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
