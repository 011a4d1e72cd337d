//! Opens a device for each kind of work, and hands that work to the CPU if a GPU fails.
//!
//! Every GPU is chosen by [`Device::open_gpu`], or for a [`search`](super::search). A GPU that the user named must work,
//! or that is an error. One that Evolute chose is passed over, with a note.

use std::sync::{Arc, Mutex, PoisonError};

use evolute_core::{Backend, BackendError, Mode, Precision};
use evolute_cpu::Cpu;
use evolute_gpu::{Api, DeviceInfo, Options};
use evolute_neighbours::Accelerator;
use evolute_network::{CpuTrainer, Trainer};

use crate::error::list;
use crate::{Device, Error};

/// This many node-rows take a few cores about as long as a GPU takes to start and compile its kernels.
const WORTH_A_GPU: f64 = 1e11;
/// With fewer nodes in a batch, copying a row to a GPU costs more than the CPU spends on it.
const WORTH_THE_COPY: usize = 2000;

/// Something that is open on a device, as [`Device::fall_back`] needs to know it.
pub(crate) trait Processor {
    /// Returns the device's name for the user.
    fn name(&self) -> String;

    /// Returns whether it runs on the CPU.
    fn is_host(&self) -> bool;
}

impl Processor for dyn Backend + '_ {
    fn name(&self) -> String {
        Backend::name(self)
    }

    fn is_host(&self) -> bool {
        Backend::is_host(self)
    }
}

impl Processor for dyn Trainer + '_ {
    fn name(&self) -> String {
        Trainer::name(self)
    }

    fn is_host(&self) -> bool {
        Trainer::is_host(self)
    }
}

/// A backend with the device that it is on, which is never `Auto`.
struct Opened {
    device: Device,
    backend: Box<dyn Backend>,
}

/// A backend that stays open, with the request that it answered.
struct Shared {
    asked: Device,
    precision: Precision,
    device: Device,
    backend: Arc<dyn Backend>,
}

static SHARED: Mutex<Vec<Shared>> = Mutex::new(Vec::new());

impl Device {
    /// Returns what `open` makes of a GPU, or `None` if the work is for the CPU. `Auto` tries each of the
    /// `candidates` in turn, and names in `notes` those that it tried in vain.
    fn open_gpu<T>(
        self,
        candidates: impl FnOnce() -> Vec<DeviceInfo>,
        open: impl Fn(Api, usize, &mut Vec<String>) -> Result<T, BackendError>,
        notes: &mut Vec<String>,
    ) -> Result<Option<T>, Error> {
        let (api, index) = match self {
            Device::Cuda(index) => (Api::Cuda, index),
            Device::OpenCl(index) => (Api::OpenCl, index),
            Device::Auto => return Ok(candidates().iter().find_map(|info| try_gpu(info, &open, notes))),
            Device::Cpu => return Ok(None),
        };
        open(api, index, notes).map(Some).map_err(Error::backend)
    }

    /// Opens the backend for a batch of `nodes` nodes in all on `rows` rows.
    pub(crate) fn open(
        self,
        precision: Precision,
        nodes: usize,
        rows: usize,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Backend>, Error> {
        self.open_in(Mode::Auto, precision, nodes, rows, notes)
    }

    /// Does as [`Device::open`], for a GPU to work in `mode`. To compile, `Auto` takes a GPU for a job of any
    /// size.
    pub(crate) fn open_in(
        self,
        mode: Mode,
        precision: Precision,
        nodes: usize,
        rows: usize,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Backend>, Error> {
        let is_large = nodes >= WORTH_THE_COPY && nodes as f64 * rows as f64 >= WORTH_A_GPU;
        Ok(self.open_backend(mode, precision, is_large || mode == Mode::Compile, notes)?.backend)
    }

    /// Returns the process's one lasting backend on this device, where `Auto` is a GPU if there is one. It
    /// stays open, since arrays and compiled kernels live in it.
    pub(crate) fn open_shared(
        self,
        precision: Precision,
        notes: &mut Vec<String>,
    ) -> Result<Arc<dyn Backend>, Error> {
        let lock = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) =
            lock().iter().find(|shared| shared.asked == self && shared.precision == precision)
        {
            return Ok(Arc::clone(&shared.backend));
        }
        // Opening runs a self-test on rayon's threads, which must not wait for the lock meanwhile.
        let Opened { device, backend } = self.open_backend(Mode::Auto, precision, true, notes)?;
        let mut all = lock();
        let backend = match all.iter().find(|shared| shared.device == device) {
            Some(shared) => Arc::clone(&shared.backend),
            None => backend.into(),
        };
        all.push(Shared { asked: self, precision, device, backend: Arc::clone(&backend) });
        Ok(backend)
    }

    fn open_backend(
        self,
        mode: Mode,
        precision: Precision,
        is_worth_a_gpu: bool,
        notes: &mut Vec<String>,
    ) -> Result<Opened, Error> {
        let candidates = || {
            let mut gpus = evolute_gpu::gpus_for(is_worth_a_gpu);
            gpus.retain(|info| info.float64 || precision == Precision::F32);
            gpus
        };
        if let Some(gpu) = self.open_gpu(candidates, tested_backend(mode, precision), notes)? {
            return Ok(gpu);
        }
        if mode == Mode::Compile {
            notes.push("only a GPU compiles formulas, so the CPU interprets them".to_owned());
        }
        Ok(Opened { device: Device::Cpu, backend: Box::new(Cpu::best()) })
    }

    /// Opens the processor that trains a network. `Auto` takes a GPU only if the job `is_large`.
    pub(crate) fn open_trainer(
        self,
        is_large: bool,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Trainer>, Error> {
        let open = |api, index, _: &mut _| evolute_gpu::open_trainer(api, index, Options::default());
        let gpu = self.open_gpu(|| evolute_gpu::gpus_for(is_large), open, notes)?;
        Ok(gpu.unwrap_or_else(|| Box::new(CpuTrainer { name: cpu_name() })))
    }

    /// Does the same for a convolutional network, which also predicts there.
    pub(crate) fn open_for_convolutions(
        self,
        is_large: bool,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Trainer>, Error> {
        let open = |api, index, _: &mut _| evolute_gpu::open_convolutions(api, index, Options::default());
        let gpu = self.open_gpu(|| evolute_gpu::gpus_for(is_large), open, notes)?;
        Ok(gpu.unwrap_or_else(|| Box::new(CpuTrainer { name: cpu_name() })))
    }

    /// Opens a GPU to search for neighbours, or returns `None` if the CPU is to do that.
    pub(crate) fn open_for_neighbours(
        self,
        notes: &mut Vec<String>,
    ) -> Result<Option<Box<dyn Accelerator>>, Error> {
        let open = |api, index, _: &mut _| evolute_gpu::open_neighbours(api, index, Options::default());
        self.open_gpu(|| evolute_gpu::gpus_for(true), open, notes)
    }

    /// Gives the CPU to go on with, if `error` is the fault of a GPU that `Auto` chose, and says so in
    /// `notes`. Any other error comes back. `failed` is the processor that was at work.
    pub(crate) fn fall_back(
        self,
        failed: &(impl Processor + ?Sized),
        error: Error,
        notes: &mut Vec<String>,
    ) -> Result<Cpu, Error> {
        let is_the_gpus = matches!(error, Error::Device(_) | Error::Unavailable(_)) && !failed.is_host();
        if self != Device::Auto || !is_the_gpus {
            return Err(error);
        }
        notes.push(format!("{} failed, and the CPU took over: {error}", failed.name()));
        Ok(Cpu::best())
    }
}

/// Returns the name by which results tell the user that the CPU did the work.
pub(crate) fn cpu_name() -> String {
    Cpu::best().name()
}

/// Returns what `open` makes of a GPU, or else says in `notes` why that GPU is passed over.
pub(super) fn try_gpu<T>(
    info: &DeviceInfo,
    open: impl Fn(Api, usize, &mut Vec<String>) -> Result<T, BackendError>,
    notes: &mut Vec<String>,
) -> Option<T> {
    match open(info.api, info.index, notes) {
        Ok(opened) => Some(opened),
        Err(error) => {
            notes.push(format!("{info} is passed over: {error}"));
            None
        }
    }
}

/// Returns a function that opens a GPU's backend, tests it in `precision`, and notes the functions that it
/// turns off.
fn tested_backend(
    mode: Mode,
    precision: Precision,
) -> impl Fn(Api, usize, &mut Vec<String>) -> Result<Opened, BackendError> {
    move |api, index, notes| {
        let backend = evolute_gpu::open_with(api, index, Options { mode, ..Options::default() })?;
        let name = backend.name();
        if !backend.supports(precision) {
            return Err(BackendError::Unavailable(format!(
                "{name} has no float64, which this job needs: use the device `cpu`, or float32 where the job offers it"
            )));
        }
        // An empty batch runs the self-test and nothing else.
        backend.evaluate(&[], &[], 1, precision)?;
        note_inexact_functions(&*backend, precision, notes);
        Ok(Opened { device: Device::gpu(api, index), backend })
    }
}

pub(super) fn note_inexact_functions(backend: &dyn Backend, precision: Precision, notes: &mut Vec<String>) {
    let inexact = backend.inexact_functions(precision);
    if !inexact.is_empty() {
        let functions = list(inexact.iter().map(|function| function.name()));
        let name = backend.name();
        notes.push(format!(
            "{name} computes {functions} inexactly, so the CPU runs the formulas that need that"
        ));
    }
}
