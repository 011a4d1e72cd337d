//! Runs programs on GPUs, through CUDA or OpenCL.

use evolute_core::{Backend, BackendError};

/// A way to reach a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// NVIDIA's driver, with NVRTC to compile the kernels.
    Cuda,
    /// Any vendor's OpenCL 1.2 driver.
    OpenCl,
}

impl Api {
    /// Every API, the preferred one first.
    pub const ALL: [Api; 2] = [Api::Cuda, Api::OpenCl];

    /// `cuda` or `opencl`, as in a device's name.
    pub const fn name(self) -> &'static str {
        match self {
            Api::Cuda => "cuda",
            Api::OpenCl => "opencl",
        }
    }
}

/// What is known of a device without opening it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// How it is reached.
    pub api: Api,
    /// The `N` of `cuda:N` or `opencl:N`.
    pub index: usize,
    /// The name that its driver gives it.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// Whether it can compute in float64.
    pub float64: bool,
    /// Its multiprocessors, or its cores if it is a CPU.
    pub compute_units: usize,
    /// False for a CPU or a simulator behind OpenCL, which is slower than the CPU backend.
    pub is_gpu: bool,
}

/// The devices behind `api`, real GPUs first. The list is never empty: the error says why there
/// are none, and how to get them. It compiles nothing.
pub fn devices(api: Api) -> Result<Vec<DeviceInfo>, BackendError> {
    Err(BackendError::Unavailable(format!("the {} driver is not built yet", api.name())))
}

/// Opens device `index` of [`devices`], and tests it in float32. Float64 is tested at its first use.
pub fn open(api: Api, index: usize) -> Result<Box<dyn Backend>, BackendError> {
    Err(BackendError::Unavailable(format!("the driver for {}:{index} is not built yet", api.name())))
}
