//! The OpenCL driver. It needs only OpenCL 1.2, and loads the system's ICD loader at run time.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Mutex;

use evolute_core::BackendError;
use opencl3::command_queue::{CommandQueue, enqueue_write_buffer};
use opencl3::context::Context;
use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device,
};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
    ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::Platform;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::drivers::{DeviceError, Driver, ENTRY, Grid, Launch, Properties};
use crate::{Api, DeviceInfo, lock};

const GET_A_DRIVER: &str = "your GPU's OpenCL driver (on Debian: nvidia-opencl-icd, mesa-opencl-icd or \
                            intel-opencl-icd, or pocl-opencl-icd to run on the CPU)";

/// This is Intel's number as a PCI vendor.
const INTEL: u32 = 0x8086;
/// Intel's GPUs count each execution unit of 8 lanes as a compute unit. So many have the lanes of another maker's one.
const UNITS_IN_INTEL_CORE: usize = 16;

/// Returns every usable device: GPUs with memory of their own, then other GPUs, then the rest.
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
    found.sort_by_key(|(info, _)| (!info.is_gpu, info.is_integrated));
    for (index, (info, _)) in found.iter_mut().enumerate() {
        info.index = index;
    }
    if found.is_empty() {
        return Err(BackendError::Unavailable(format!("no OpenCL device was found; install {GET_A_DRIVER}")));
    }
    Ok(found)
}

/// Returns `None` if the device cannot run kernels from source, or reads the host's words in another order.
fn describe(device: Device) -> Result<Option<DeviceInfo>, ClError> {
    if !(device.available()? && device.compiler_available()? && device.endian_little()?) {
        return Ok(None);
    }
    // A simulator claims to be every type at once.
    let is_gpu = device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) == CL_DEVICE_TYPE_GPU;
    let units_in_core = if is_gpu && device.vendor_id()? == INTEL { UNITS_IN_INTEL_CORE } else { 1 };
    Ok(Some(DeviceInfo {
        api: Api::OpenCl,
        index: 0,
        name: device.name()?.trim().to_owned(),
        driver: format!("{}, driver {}", device.version()?.trim(), device.driver_version()?.trim()),
        memory: device.global_mem_size()?,
        float64: device.extensions()?.split_whitespace().any(|extension| extension == "cl_khr_fp64"),
        compute_units: (device.max_compute_units()? as usize).div_ceil(units_in_core),
        is_gpu,
        is_integrated: device.host_unified_memory().unwrap_or(false),
    }))
}

pub(crate) struct OpenCl {
    /// This queue is in order, so each launch waits for those before it.
    launches: CommandQueue,
    copies: CommandQueue,
    context: Context,
    device: Device,
    options: String,
    properties: Properties,
}

pub(crate) struct Entry {
    /// A kernel holds its arguments, so it serves one launch at a time.
    kernel: Mutex<Kernel>,
    /// Its registers may leave a group fewer threads than the device allows otherwise.
    most_threads: usize,
}

fn failed(task: &'static str) -> impl Fn(ClError) -> DeviceError {
    move |error| match error.0 {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => DeviceError::OutOfMemory,
        _ => BackendError::Failed(format!("OpenCL could not {task}: {error}")).into(),
    }
}

impl OpenCl {
    pub fn open(device: Device, flush_subnormals: bool) -> Result<Self, BackendError> {
        let open = || -> Result<Self, ClError> {
            let context = Context::from_device(&device)?;
            let rounds_exactly = device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
            // Some drivers print their warnings to the user's terminal.
            let mut options = "-cl-std=CL1.2 -w".to_owned();
            if rounds_exactly {
                options += " -cl-fp32-correctly-rounded-divide-sqrt";
            }
            if flush_subnormals {
                options += " -cl-denorms-are-zero";
            }
            let platform = Platform::new(device.platform()?).version()?;
            let compiler =
                [&platform, &device.name()?, &device.version()?, &device.driver_version()?, &options];
            let properties = Properties {
                memory: device.global_mem_size()?,
                // Some drivers keep a little of it for the arguments.
                local_memory: device.local_mem_size()?.saturating_sub(1 << 10) as usize,
                rounds_exactly,
                compiler: format!("{compiler:?}"),
            };
            Ok(Self {
                launches: CommandQueue::create_default(&context, 0)?,
                copies: CommandQueue::create_default(&context, 0)?,
                context,
                device,
                options,
                properties,
            })
        };
        open().map_err(|error| BackendError::Failed(format!("OpenCL could not open the device: {error}")))
    }

    fn entry(&self, program: &Program) -> Result<Entry, DeviceError> {
        let kernel = Kernel::create(program, ENTRY).map_err(failed("load the kernel"))?;
        let most_threads = kernel.get_work_group_size(self.device.id()).map_err(failed("load the kernel"))?;
        Ok(Entry { kernel: Mutex::new(kernel), most_threads })
    }
}

impl Driver for OpenCl {
    type Buffer = Buffer<u8>;
    type Kernel = Entry;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compile(&self, source: &str, to_keep: bool) -> Result<(Self::Kernel, Option<Vec<u8>>), DeviceError> {
        let program = Program::create_and_build_from_source(&self.context, source, &self.options)
            .map_err(|log| BackendError::Failed(format!("OpenCL could not compile the kernel: {log}")))?;
        let binary = if to_keep { program.get_binaries().unwrap_or_default().pop() } else { None };
        Ok((self.entry(&program)?, binary.filter(|binary| !binary.is_empty())))
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Self::Kernel, DeviceError> {
        let program = Program::create_and_build_from_binary(&self.context, &[binary], &self.options);
        self.entry(&program.map_err(failed("load the kernel"))?)
    }

    fn most_threads(&self, kernel: &Entry) -> usize {
        kernel.most_threads
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer<u8>, DeviceError> {
        // SAFETY: the flags ask for no host memory, so the null pointer is never read.
        match unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut()) } {
            Err(ClError(CL_INVALID_BUFFER_SIZE | CL_OUT_OF_RESOURCES)) => Err(DeviceError::OutOfMemory),
            buffer => buffer.map_err(failed("allocate memory")),
        }
    }

    fn write(&self, buffer: &Buffer<u8>, bytes: &[u8]) -> Result<(), DeviceError> {
        let (queue, source) = (self.copies.get(), bytes.as_ptr().cast());
        // SAFETY: the call blocks until it has done with `bytes`, and OpenCL checks the buffer's size.
        let written = unsafe {
            enqueue_write_buffer(queue, buffer.get(), CL_BLOCKING, 0, bytes.len(), source, 0, ptr::null())
        };
        // It may return before the device has them, and the other queue would not wait for that.
        written
            .map_err(ClError)
            .and_then(|event| Event::new(event).wait())
            .map_err(failed("copy to the device"))
    }

    fn read(&self, buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<(), DeviceError> {
        // SAFETY: the call blocks until it has filled `bytes`, and OpenCL checks the buffer's size.
        let read = unsafe { self.copies.enqueue_read_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) };
        read.map(drop).map_err(failed("read the results"))
    }

    unsafe fn launch_all(
        &self,
        kernel: &Self::Kernel,
        buffers: &[&Buffer<u8>],
        launches: &[Launch<'_>],
    ) -> Result<(), DeviceError> {
        let most_threads = kernel.most_threads;
        if let Some(threads) =
            launches.iter().map(|launch| launch.grid.threads).find(|&threads| threads > most_threads)
        {
            return Err(BackendError::Unavailable(format!(
                "this work needs groups of {threads} threads, and the device allows it {most_threads}"
            ))
            .into());
        }
        let kernel = lock(&kernel.kernel);
        let mut events = Vec::new();
        // SAFETY: the caller vouches for the arguments, which OpenCL copies, and both sizes have the two
        // dimensions that the call names.
        let mut enqueue = || unsafe {
            for (index, buffer) in (0..).zip(buffers) {
                kernel.set_arg(index, &buffer.get())?;
            }
            for &Launch { grid: Grid { groups, threads, local_bytes }, numbers } in launches {
                for (index, number) in (buffers.len() as u32..).zip(numbers) {
                    kernel.set_arg(index, number)?;
                }
                if local_bytes > 0 {
                    kernel.set_arg_local_buffer((buffers.len() + numbers.len()) as u32, local_bytes)?;
                }
                let (global, local) = ([groups[0] * threads, groups[1]], [threads, 1]);
                events.push(self.launches.enqueue_nd_range_kernel(
                    kernel.get(),
                    2,
                    ptr::null(),
                    global.as_ptr(),
                    local.as_ptr(),
                    &[],
                )?);
            }
            Ok(())
        };
        let enqueued = enqueue();
        // Waiting on its event reports a kernel that was killed, which a later read need not.
        let ended = events.iter().rev().try_for_each(Event::wait);
        match enqueued.and(ended) {
            // Some drivers place a buffer at its first launch, and report a lack of room so.
            Err(ClError(CL_OUT_OF_RESOURCES)) => Err(DeviceError::OutOfMemory),
            outcome => outcome.map_err(failed("run the kernel")),
        }
    }
}
