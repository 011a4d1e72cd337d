//! The OpenCL driver. It needs only OpenCL 1.2, and loads the system's ICD loader at run time.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::ptr;
use std::sync::Mutex;

use evolute_core::BackendError;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device,
};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::driver::Driver;
use crate::{Api, DeviceInfo};

const GET_A_DRIVER: &str = "your GPU's OpenCL driver (on Debian: nvidia-opencl-icd, mesa-opencl-icd or \
                            intel-opencl-icd, or pocl-opencl-icd to run on the CPU)";

/// Every usable device: GPUs with memory of their own, then other GPUs, then the rest.
pub(crate) fn devices() -> Result<Vec<(DeviceInfo, Device)>, BackendError> {
    // Drivers set themselves up in the first listing, and some show no devices to a second thread meanwhile.
    static LISTING: Mutex<()> = Mutex::new(());
    let _alone = LISTING.lock();
    let platforms = match opencl3::platform::get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(BackendError::Unavailable(format!(
                "the OpenCL library was not found; install an ICD loader (on Debian: ocl-icd-libopencl1) and \
                 {GET_A_DRIVER}"
            )));
        }
        // A loader that finds no driver reports it as an error.
        platforms => platforms.unwrap_or_default(),
    };
    // One broken driver must not hide the devices of the others.
    let ids =
        platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut found: Vec<_> =
        ids.map(Device::new).filter_map(|device| Some((describe(device).ok()??, device))).collect();
    found.sort_by_key(|(info, device)| (!info.is_gpu, device.host_unified_memory().unwrap_or(false)));
    for (index, (info, _)) in found.iter_mut().enumerate() {
        info.index = index;
    }
    if found.is_empty() {
        return Err(BackendError::Unavailable(format!("no OpenCL device was found; install {GET_A_DRIVER}")));
    }
    Ok(found)
}

/// Nothing, if the device cannot run kernels from source or reads the host's words in another order.
fn describe(device: Device) -> Result<Option<DeviceInfo>, ClError> {
    if !(device.available()? && device.compiler_available()? && device.endian_little()?) {
        return Ok(None);
    }
    Ok(Some(DeviceInfo {
        api: Api::OpenCl,
        index: 0,
        name: device.name()?.trim().to_owned(),
        memory: device.global_mem_size()?,
        float64: device.extensions()?.split_whitespace().any(|extension| extension == "cl_khr_fp64"),
        compute_units: device.max_compute_units()? as usize,
        // A simulator claims to be every type at once.
        is_gpu: device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) == CL_DEVICE_TYPE_GPU,
    }))
}

pub(crate) struct OpenCl {
    /// In order, so each command waits for those before it.
    queue: CommandQueue,
    context: Context,
    memory: u64,
    rounds_exactly: bool,
}

fn failed<E: Display>(task: &'static str) -> impl Fn(E) -> BackendError {
    move |error| BackendError::Failed(format!("OpenCL could not {task}: {error}"))
}

impl OpenCl {
    pub fn open(device: Device) -> Result<Self, BackendError> {
        let open = || -> Result<Self, ClError> {
            let context = Context::from_device(&device)?;
            Ok(Self {
                queue: CommandQueue::create_default(&context, 0)?,
                context,
                memory: device.global_mem_size()?,
                rounds_exactly: device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            })
        };
        open().map_err(failed("open the device"))
    }
}

impl Driver for OpenCl {
    type Buffer = Buffer<u8>;
    type Kernel = Kernel;

    fn memory(&self) -> u64 {
        self.memory
    }

    fn rounds_exactly(&self) -> bool {
        self.rounds_exactly
    }

    fn compile(&mut self, source: &str, entry: &str) -> Result<Kernel, BackendError> {
        // Some drivers print their warnings to the user's terminal.
        let mut options = "-cl-std=CL1.2 -w".to_owned();
        if self.rounds_exactly {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        let program = Program::create_and_build_from_source(&self.context, source, &options);
        Kernel::create(&program.map_err(failed("compile the kernel"))?, entry)
            .map_err(failed("load the kernel"))
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer<u8>, BackendError> {
        // SAFETY: the flags ask for no host memory, so the null pointer is never read.
        unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut()) }
            .map_err(failed("allocate memory"))
    }

    fn write(&mut self, buffer: &mut Buffer<u8>, bytes: &[u8]) -> Result<(), BackendError> {
        // SAFETY: the call blocks until it has done with `bytes`, and OpenCL checks the buffer's size.
        let written = unsafe { self.queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) };
        written.map(drop).map_err(failed("copy to the device"))
    }

    fn read(&mut self, buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<(), BackendError> {
        // SAFETY: the call blocks until it has filled `bytes`, and OpenCL checks the buffer's size.
        let read = unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) };
        read.map(drop).map_err(failed("read the results"))
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        groups: [usize; 2],
        threads: usize,
        buffers: &[&Buffer<u8>],
        numbers: &[u32],
    ) -> Result<(), BackendError> {
        let (global, local) = ([groups[0] * threads, groups[1]], [threads, 1]);
        // SAFETY: the caller vouches for the arguments, which OpenCL copies, and both sizes have the two
        // dimensions that the call names.
        let launch = || unsafe {
            for (index, buffer) in (0..).zip(buffers) {
                kernel.set_arg(index, &buffer.get())?;
            }
            for (index, number) in (buffers.len() as u32..).zip(numbers) {
                kernel.set_arg(index, number)?;
            }
            // Waiting on the event reports a kernel that was killed, which a later read need not.
            self.queue
                .enqueue_nd_range_kernel(kernel.get(), 2, ptr::null(), global.as_ptr(), local.as_ptr(), &[])?
                .wait()
        };
        launch().map_err(failed("run the kernel"))
    }
}
