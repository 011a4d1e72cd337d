//! The CUDA driver. It loads NVIDIA's library at run time, and works on the card's primary context. Launches
//! are on the default stream, and copies on one that does not wait for it.
//!
//! `cudarc` panics on a missing library or symbol. So [`driver_version`] comes before any other call,
//! and the others are all in every CUDA 12 driver.
#![allow(unsafe_code)]

mod nvrtc;
#[cfg(test)]
mod tests;

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use evolute_core::BackendError;

use crate::drivers::{DeviceError, Driver, ENTRY, Grid, Launch, Properties};
use crate::{Api, DeviceInfo};
use nvrtc::Nvrtc;

/// `Capability` is a card's compute capability, as major x 10 + minor.
pub(crate) struct Capability(i32);

/// Returns the major version of CUDA that the installed driver runs.
fn driver_version() -> Result<i32, BackendError> {
    let unavailable = |why: String| Err(BackendError::Unavailable(why));
    // SAFETY: this only tries to load NVIDIA's library, which is sound to load.
    if !unsafe { sys::is_culib_present() } {
        return unavailable("NVIDIA's driver was not found; CUDA needs an NVIDIA card and its driver".into());
    }
    match result::init() {
        Ok(()) => {}
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => return Err(no_card()),
        Err(error) => {
            let error = explain(error);
            return unavailable(format!(
                "NVIDIA's driver did not start: {error}; see whether `nvidia-smi` works"
            ));
        }
    }
    let mut version = 0;
    // SAFETY: the library is present, and the pointer is valid for the call.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }
        .result()
        .map_err(failed("read the driver's version"))?;
    match version / 1000 {
        major @ 12.. => Ok(major),
        major => {
            unavailable(format!("NVIDIA's driver runs CUDA {major}; update it to one for CUDA 12 or later"))
        }
    }
}

fn no_card() -> BackendError {
    BackendError::Unavailable(
        "NVIDIA's driver sees no card; check `nvidia-smi` and CUDA_VISIBLE_DEVICES".into(),
    )
}

fn explain(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("error {}", error.0 as u32), |text| text.to_string_lossy().into())
}

fn failed(task: &'static str) -> impl Fn(DriverError) -> BackendError {
    move |error| BackendError::Failed(format!("CUDA could not {task}: {}", explain(error)))
}

fn device_error(task: &'static str) -> impl Fn(DriverError) -> DeviceError {
    move |error| match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => DeviceError::OutOfMemory,
        _ => failed(task)(error).into(),
    }
}

/// Returns every card, if an installed NVRTC can compile for any of them. It creates no context.
pub(crate) fn devices() -> Result<Vec<(DeviceInfo, Capability)>, BackendError> {
    let version = driver_version()?;
    let list = || {
        (0..result::device::get_count()?).map(|card| describe(card, version)).collect::<Result<Vec<_>, _>>()
    };
    let cards = list().map_err(failed("list the cards"))?;
    let compilers = cards.iter().map(|(_, capability)| Nvrtc::choose(version, capability.0));
    compilers.reduce(|first, next| first.or(next)).unwrap_or_else(|| Err(no_card()))?;
    Ok(cards)
}

fn describe(ordinal: i32, version: i32) -> Result<(DeviceInfo, Capability), DriverError> {
    let device = result::device::get(ordinal)?;
    // SAFETY: the driver has just given out `device`.
    let (memory, units, integrated, major, minor) = unsafe {
        (
            result::device::total_mem(device)?,
            result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)?,
            result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        )
    };
    let info = DeviceInfo {
        api: Api::Cuda,
        index: ordinal as usize,
        name: result::device::get_name(device)?,
        driver: format!("CUDA {version}, sm_{major}{minor}"),
        memory: memory as u64,
        float64: true,
        compute_units: units as usize,
        is_gpu: true,
        is_integrated: integrated != 0,
    };
    Ok((info, Capability(major * 10 + minor)))
}

pub(crate) struct Cuda {
    context: Arc<CudaContext>,
    copies: Stream,
    nvrtc: &'static Nvrtc,
    architecture: i32,
    properties: Properties,
}

struct Stream {
    stream: sys::CUstream,
    context: Arc<CudaContext>,
}

// SAFETY: the handle belongs to the context and not to a thread, and each use binds the context first.
unsafe impl Send for Stream {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Stream {}

impl Stream {
    /// Waits for the end of a copy, even if there was an error as it was `enqueued`.
    fn finish(&self, enqueued: Result<(), DriverError>) -> Result<(), DriverError> {
        // SAFETY: the stream is live.
        enqueued.and(unsafe { result::stream::synchronize(self.stream) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this owns the stream, and no copy outlasts the call that made it.
        let _ = self.context.bind_to_thread().and_then(|()| unsafe { result::stream::destroy(self.stream) });
    }
}

pub(crate) struct Memory {
    address: sys::CUdeviceptr,
    bytes: usize,
    context: Arc<CudaContext>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns the allocation, and no launch outlasts the call that made it. A failure
        // means that the context is lost, and its memory with it.
        let _ = self.context.bind_to_thread().and_then(|()| unsafe { result::free_sync(self.address) });
    }
}

pub(crate) struct Function {
    function: sys::CUfunction,
    module: sys::CUmodule,
    context: Arc<CudaContext>,
}

// SAFETY: the handles belong to the context and not to a thread, and each use binds the context first.
unsafe impl Send for Function {}
// SAFETY: a launch only reads the handles, and the driver's calls are thread-safe.
unsafe impl Sync for Function {}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: this owns the module, and no launch outlasts the call that made it.
        let _ = self.context.bind_to_thread().and_then(|()| unsafe { result::module::unload(self.module) });
    }
}

impl Cuda {
    pub fn open(index: usize, capability: Capability) -> Result<Self, BackendError> {
        let (nvrtc, architecture) = Nvrtc::choose(driver_version()?, capability.0)?;
        let context = CudaContext::new(index).map_err(failed("open the card"))?;
        let (free, _) = context.mem_get_info().map_err(failed("measure the card's memory"))?;
        let properties = Properties {
            memory: free as u64,
            // What every card gives a block unasked.
            local_memory: 48 << 10,
            rounds_exactly: true,
            // A cubin is machine code, which the driver's version has no part in.
            compiler: format!("NVRTC {:?} sm_{architecture} {:?}", nvrtc.version, nvrtc::OPTIONS),
        };
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking)
            .map_err(failed("open the card"))?;
        let copies = Stream { stream, context: Arc::clone(&context) };
        Ok(Self { context, copies, nvrtc, architecture, properties })
    }

    /// A context is current for one thread, and calls come from any.
    fn bind(&self) -> Result<(), BackendError> {
        self.context.bind_to_thread().map_err(failed("reach the card"))
    }
}

impl Driver for Cuda {
    type Buffer = Memory;
    type Kernel = Function;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compile(&self, source: &str, _: bool) -> Result<(Function, Option<Vec<u8>>), DeviceError> {
        let cubin = self.nvrtc.compile(source, self.architecture, &[])?.cubin()?;
        // SAFETY: NVRTC has just made it.
        Ok((unsafe { self.load(&cubin) }?, Some(cubin)))
    }

    unsafe fn load(&self, cubin: &[u8]) -> Result<Function, DeviceError> {
        let entry = CString::new(ENTRY).expect("an entry point's name holds no zero byte");
        self.bind()?;
        // SAFETY: the image is a whole cubin, which the driver copies.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }
            .map_err(device_error("load the kernel"))?;
        let mut loaded = Function { function: ptr::null_mut(), module, context: Arc::clone(&self.context) };
        // SAFETY: the module has just been loaded.
        loaded.function = unsafe { result::module::get_function(module, entry) }
            .map_err(device_error("find the kernel"))?;
        Ok(loaded)
    }

    fn allocate(&self, bytes: usize) -> Result<Memory, DeviceError> {
        self.bind()?;
        // SAFETY: the memory is unset, and the host only ever reads it as plain bytes.
        let address = unsafe { result::malloc_sync(bytes) }.map_err(device_error("allocate memory"))?;
        Ok(Memory { address, bytes, context: Arc::clone(&self.context) })
    }

    fn write(&self, buffer: &Memory, bytes: &[u8]) -> Result<(), DeviceError> {
        assert!(bytes.len() <= buffer.bytes);
        self.bind()?;
        // SAFETY: the buffer is live and large enough, and the copy has ended before `bytes` is given back.
        let enqueued = unsafe { result::memcpy_htod_async(buffer.address, bytes, self.copies.stream) };
        self.copies.finish(enqueued).map_err(device_error("copy to the card"))
    }

    fn read(&self, buffer: &Memory, bytes: &mut [u8]) -> Result<(), DeviceError> {
        assert!(bytes.len() <= buffer.bytes);
        self.bind()?;
        // SAFETY: the buffer is live and large enough, and the copy has ended before `bytes` is given back.
        let enqueued = unsafe { result::memcpy_dtoh_async(bytes, buffer.address, self.copies.stream) };
        self.copies.finish(enqueued).map_err(device_error("read the results"))
    }

    unsafe fn launch_all(
        &self,
        kernel: &Function,
        buffers: &[&Memory],
        launches: &[Launch<'_>],
    ) -> Result<(), DeviceError> {
        let stream = result::stream::null();
        self.bind()?;
        let enqueued = launches.iter().try_for_each(
            |&Launch { grid: Grid { groups, threads, local_bytes }, numbers }| {
                let addresses = buffers.iter().map(|buffer| ptr::from_ref(&buffer.address).cast::<c_void>());
                let numbers = numbers.iter().map(|number| ptr::from_ref(number).cast::<c_void>());
                let mut arguments: Vec<*mut c_void> =
                    addresses.chain(numbers).map(<*const c_void>::cast_mut).collect();
                let (grid, block) = ((groups[0] as u32, groups[1] as u32, 1), (threads as u32, 1, 1));
                // SAFETY: the caller vouches for the arguments. Each pointer is to a live value of the argument's
                // type, which the driver only reads, before the call returns.
                unsafe {
                    result::launch_kernel(
                        kernel.function,
                        grid,
                        block,
                        local_bytes as u32,
                        stream,
                        &mut arguments,
                    )
                }
            },
        );
        // SAFETY: the default stream is always valid.
        let ended = unsafe { result::stream::synchronize(stream) };
        enqueued.and(ended).map_err(device_error("run the kernel"))
    }
}
