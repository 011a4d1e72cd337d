//! The [`Driver`] trait is all that the rest of the crate asks of [`cuda`] or [`opencl`]: to compile, to
//! allocate, to copy and to launch.
//!
//! Both libraries are loaded at run time, and [`fork`] keeps a forked child away from them. Every open driver
//! is wrapped by [`fault_injection`], which passes its calls on unless a test has asked for a failure.

#[cfg(test)]
mod amd_tests;
pub(crate) mod cuda;
pub(crate) mod fault_injection;
pub(crate) mod fork;
pub(crate) mod opencl;
#[cfg(test)]
#[path = "../../tests/support/skip.rs"]
mod skip;

use bytemuck::Pod;
use evolute_core::BackendError;

/// This is the name of every kernel's entry point.
pub(crate) const ENTRY: &str = "run";

/// `DeviceError` says why an operation on a device failed.
#[derive(Debug, PartialEq)]
pub(crate) enum DeviceError {
    /// Less work at a time might succeed. OpenCL allocates late, so any operation can report it.
    OutOfMemory,
    Other(BackendError),
}

impl From<BackendError> for DeviceError {
    fn from(error: BackendError) -> Self {
        DeviceError::Other(error)
    }
}

/// A grid gives the groups and the threads of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub groups: [usize; 2],
    /// Each group has this many threads.
    pub threads: usize,
    /// This is the size of the kernel's `SIZED_LOCAL_ARRAY`, or 0 if it has none.
    pub local_bytes: usize,
}

/// `Launch` is one run of a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch<'a> {
    pub grid: Grid,
    /// These are the arguments that follow the buffers.
    pub numbers: &'a [u32],
}

/// `Properties` holds what a driver says of its device.
#[derive(Clone, Debug)]
pub(crate) struct Properties {
    /// The backend may count on this many bytes of device memory.
    pub memory: u64,
    /// One group may have this many bytes of local memory.
    pub local_memory: usize,
    /// This says whether float32 division and square root are correctly rounded.
    pub rounds_exactly: bool,
    /// This is all but the source that decides what compiling gives: the device, the compiler and its
    /// options.
    pub compiler: String,
}

/// `Driver` is one open device. Each operation sees the effect of those that returned before it. One thread's copy
/// may run during another's launch.
pub(crate) trait Driver: Send + Sync + 'static {
    /// `Buffer` is device memory, freed when dropped. It may outlive the driver.
    type Buffer: Send + Sync;
    /// `Kernel` is a compiled entry point.
    type Kernel: Send + Sync;

    fn properties(&self) -> &Properties;

    /// Returns the kernel, and a binary that [`Driver::load`] accepts, if the driver gives one. Unless it is
    /// `to_keep` there need be none: PoCL compiles a second time to make it.
    fn compile(&self, source: &str, to_keep: bool) -> Result<(Self::Kernel, Option<Vec<u8>>), DeviceError>;

    /// # Safety
    ///
    /// [`Driver::compile`] must have made `binary`. Drivers trust what they load.
    #[allow(unsafe_code)]
    unsafe fn load(&self, binary: &[u8]) -> Result<Self::Kernel, DeviceError>;

    /// Returns the most threads that a group of `kernel` may have. CUDA's compiler is told how many it needs.
    fn most_threads(&self, _kernel: &Self::Kernel) -> usize {
        usize::MAX
    }

    /// Allocates at least `bytes` of memory, aligned for any vector type.
    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, DeviceError>;

    /// Copies `bytes`, of which there is at least one, to the start of `buffer`.
    fn write(&self, buffer: &Self::Buffer, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Returns a new buffer that holds `values`, of which there is at least one.
    fn upload<T: Pod>(&self, values: &[T]) -> Result<Self::Buffer, DeviceError> {
        let buffer = self.allocate(size_of_val(values))?;
        self.write(&buffer, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    /// Fills `bytes` from the start of `buffer`.
    fn read(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<(), DeviceError>;

    /// Runs a kernel to its end. The arguments are `buffers`, then `numbers`.
    ///
    /// # Safety
    ///
    /// The kernel must take exactly these arguments, and stay inside the buffers when given them.
    #[allow(unsafe_code)]
    unsafe fn launch(
        &self,
        kernel: &Self::Kernel,
        grid: Grid,
        buffers: &[&Self::Buffer],
        numbers: &[u32],
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.launch_all(kernel, buffers, &[Launch { grid, numbers }]) }
    }

    /// Runs a kernel several times in turn, and waits only for the end of the last.
    ///
    /// # Safety
    ///
    /// As for [`Driver::launch`], for each launch.
    #[allow(unsafe_code)]
    unsafe fn launch_all(
        &self,
        kernel: &Self::Kernel,
        buffers: &[&Self::Buffer],
        launches: &[Launch<'_>],
    ) -> Result<(), DeviceError>;
}
