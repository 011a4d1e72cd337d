//! Runs programs on GPUs, through CUDA or OpenCL.
//!
//! [`devices`] lists what is there, and [`open`] gives one of them as a [`Backend`]. [`open_neighbours`] and
//! [`open_trainer`] give one for nearest neighbours and for networks, and [`check`] tests them all. A call then goes through these stages,
//! each a folder of the source:
//!
//! 1. `backend` runs a self-test at the first use of each part, and sends to the CPU the formulas that need a
//!    function which the device computes inexactly.
//! 2. One of six kinds of work prepares its launches. Each has its kernels in a `kernels/` folder of its own.
//!    - `formulas` scores a batch of formulas, and fits their constants.
//!    - `screening` enumerates formulas, and evolves islands of programs.
//!    - `arrays` runs a pass over whole arrays.
//!    - `swarm` moves and evaluates the points of a particle swarm or of differential evolution.
//!    - `knn` filters the points that may be a query's nearest neighbours.
//!    - `network` trains a multilayer network.
//! 3. `runtime` compiles and caches the kernel, provides the memory, and keeps each launch short.
//! 4. `drivers` makes the calls to CUDA or OpenCL.
//!
//! Kernels are written in the C that CUDA and OpenCL share. They are compiled for the device at run time, and
//! both drivers are loaded at run time, so this crate builds and starts on a machine with neither. On one
//! device a result never depends on the rest of its batch, on the memory, or on where launches were cut.

mod arrays;
mod backend;
mod drivers;
mod formulas;
mod knn;
mod network;
mod report;
mod runtime;
mod screening;
mod swarm;

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use evolute_core::{Backend, BackendError, Mode, Op};
use evolute_network::Trainer;

use crate::drivers::{cuda, fault_injection, fork, opencl};
pub use crate::report::{Check, check};
use crate::runtime::device::Device;

/// `Api` is a way to reach a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// NVIDIA's driver runs the kernels, and NVRTC compiles them.
    Cuda,
    /// Any vendor's OpenCL 1.2 driver compiles and runs the kernels.
    OpenCl,
}

impl Api {
    /// This lists every API, the preferred one first.
    pub const ALL: [Api; 2] = [Api::Cuda, Api::OpenCl];

    /// Returns `cuda` or `opencl`, as in a device's name.
    pub const fn name(self) -> &'static str {
        match self {
            Api::Cuda => "cuda",
            Api::OpenCl => "opencl",
        }
    }
}

/// `DeviceInfo` holds what is known of a device without opening it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The device is reached through this API.
    pub api: Api,
    /// This is the `N` of `cuda:N` or `opencl:N`.
    pub index: usize,
    /// This is the name that its driver gives it.
    pub name: String,
    /// This names the driver and its version.
    pub driver: String,
    /// The device has this many bytes of memory.
    pub memory: u64,
    /// This says whether it can compute in float64.
    pub float64: bool,
    /// The device has this many multiprocessors, or cores if it is a CPU.
    pub compute_units: usize,
    /// This is false for a CPU or a simulator behind OpenCL, which is slower than the CPU backend.
    pub is_gpu: bool,
    /// This says whether it shares the host's memory, and so its power and its bandwidth too.
    pub is_integrated: bool,
}

/// A device is shown as [`Backend::name`] gives it: `cuda:0 (NVIDIA H100)`.
impl fmt::Display for DeviceInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{} ({})", self.api.name(), self.index, self.name)
    }
}

/// `Options` says how to use a device. All but `mode` make it behave like another kind, for tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// This says whether programs are interpreted or compiled. Both give the same bits. Fits are always
    /// interpreted.
    pub mode: Mode,
    /// Behave as a device that has no float64.
    pub without_float64: bool,
    /// Behave as a device with only this many bytes of memory.
    pub memory_limit: Option<u64>,
    /// Run the kernels as they are laid out for a GPU, even on a CPU, where that is much slower.
    pub gpu_layout: bool,
    /// Behave as a device with only this many bytes of local memory for a group.
    pub local_memory: Option<usize>,
    /// Behave as if others held all but this many bytes of the memory, so that allocations past it fail.
    pub free_memory: Option<u64>,
    /// Behave as a device that is lost at this launch, counted from 1 and without the self-tests.
    pub fail_at_launch: Option<u64>,
    /// Skip the self-tests, for a simulator that takes minutes over them.
    pub without_self_test: bool,
    /// Neither read kernels from the disk nor keep them there.
    pub without_cache: bool,
    /// Give this as [`Backend::width`].
    pub width: Option<usize>,
    /// Give this as [`Backend::breadth`].
    pub breadth: Option<usize>,
    /// Give each launch this much work, in instructions x rows, however long it takes.
    pub launch_work: Option<u64>,
    /// Say that no group may have more threads than this.
    pub most_threads: Option<usize>,
    /// Have OpenCL flush subnormal numbers to zero.
    pub flush_subnormals: bool,
    /// Behave as a device whose library gets this function wrong by a thousandth.
    pub inexact_function: Option<Op>,
    /// Behave as a device that can score formulas but not fit them.
    pub without_fitting: bool,
}

/// Returns the devices behind `api`, real GPUs first. The list is never empty: the error says why there are
/// none, and how to get them. It compiles nothing.
pub fn devices(api: Api) -> Result<Vec<DeviceInfo>, BackendError> {
    Ok(match api {
        Api::Cuda => fork::listed(cuda::devices)?.into_iter().map(|(info, _)| info).collect(),
        Api::OpenCl => fork::listed(opencl::devices)?.into_iter().map(|(info, _)| info).collect(),
    })
}

/// Returns the GPUs to try for a job, the preferred one first. There are none unless the job is `large`
/// enough to repay starting one, and then no driver is loaded.
pub fn gpus_for(large: bool) -> Vec<DeviceInfo> {
    let pretending = fault_injection::pretends_gpu();
    if !large && !pretending {
        return Vec::new();
    }
    let found = Api::ALL.into_iter().flat_map(|api| devices(api).unwrap_or_default());
    if pretending {
        let is_integrated = fault_injection::pretends_integrated();
        return found.map(|info| DeviceInfo { is_integrated, ..info }).collect();
    }
    found.filter(|info| info.is_gpu).collect()
}

/// Opens a device, and gives it to a function that is generic over the driver.
macro_rules! with_device {
    ($api:expr, $index:expr, $options:expr, $then:path) => {{
        let options = $options.with_faults()?;
        match $api {
            Api::Cuda => {
                let (info, capability) = pick($api, fork::listed(cuda::devices)?, $index)?;
                $then(Device::open(cuda::Cuda::open($index, capability)?, info, options), options)
            }
            Api::OpenCl => {
                let (info, device) = pick($api, fork::listed(opencl::devices)?, $index)?;
                $then(
                    Device::open(opencl::OpenCl::open(device, options.flush_subnormals)?, info, options),
                    options,
                )
            }
        }
    }};
}

/// Opens device `index` of [`devices`], and tests it in float32. Float64 is tested at its first use.
pub fn open(api: Api, index: usize) -> Result<Box<dyn Backend>, BackendError> {
    open_with(api, index, Options::default())
}

/// Opens a device as [`open`] does, with `options`.
pub fn open_with(api: Api, index: usize, options: Options) -> Result<Box<dyn Backend>, BackendError> {
    with_device!(api, index, options, backend::open)
}

/// Opens a device to search for neighbours, and tests it. It needs no float64.
pub fn open_neighbours(
    api: Api,
    index: usize,
    options: Options,
) -> Result<Box<dyn evolute_neighbours::Accelerator>, BackendError> {
    with_device!(api, index, options, knn::open)
}

/// Opens a device to train dense networks, and tests it. It needs no float64.
pub fn open_trainer(api: Api, index: usize, options: Options) -> Result<Box<dyn Trainer>, BackendError> {
    with_device!(api, index, options, network::open_dense)
}

/// Does the same for convolutional networks.
pub fn open_convolutions(api: Api, index: usize, options: Options) -> Result<Box<dyn Trainer>, BackendError> {
    with_device!(api, index, options, network::open_layered)
}

fn pick<T>(api: Api, mut found: Vec<(DeviceInfo, T)>, index: usize) -> Result<(DeviceInfo, T), BackendError> {
    if index < found.len() {
        return Ok(found.swap_remove(index));
    }
    let known: Vec<String> = found.iter().map(|(info, _)| info.to_string()).collect();
    Err(BackendError::Unavailable(format!("there is no {}:{index}; use {}", api.name(), known.join(" or "))))
}

/// Nothing behind this crate's locks relies on what an earlier holder left, so a panic spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
