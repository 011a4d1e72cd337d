//! Opens the devices of a search for formulas.
//!
//! A GPU stays open from one search to the next, since starting it and testing its kernels takes longer than many a
//! search. A GPU has no islands of its own but on a cluster: it follows the CPU's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use evolute_core::{Backend, BackendError, Data, Loss, Precision};
use evolute_cpu::Cpu;
use evolute_gpu::Api;

use super::gpus;
use super::open::{note_inexact_functions, try_gpu};
use crate::{Device, Devices, Error, with_threads};

type Open = Vec<(Device, Arc<dyn Backend>)>;

fn open_gpus() -> MutexGuard<'static, Open> {
    static OPEN: Mutex<Open> = Mutex::new(Vec::new());
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(api: Api, index: usize, notes: &mut Vec<String>) -> Result<Arc<dyn Backend>, BackendError> {
    // In a fork this is an error, and what the parent opened must not be touched.
    evolute_gpu::devices(api)?;
    let device = Device::gpu(api, index);
    let kept = open_gpus().iter().find(|(own, _)| *own == device).map(|(_, backend)| Arc::clone(backend));
    let backend = match kept {
        Some(backend) => backend,
        None => {
            // Its self-test runs on rayon's threads, which must not wait for the lock meanwhile.
            let backend: Arc<dyn Backend> = evolute_gpu::open(api, index)?.into();
            let mut all = open_gpus();
            all.retain(|(own, _)| *own != device);
            all.push((device, Arc::clone(&backend)));
            backend
        }
    };
    note_inexact_functions(&*backend, Precision::F32, notes);
    Ok(backend)
}

/// Compiles and tests the kernels that a search would otherwise wait for, as long as it `is_wanted`.
fn test_kernels(backend: &Arc<dyn Backend>, is_wanted: impl Fn() -> bool) -> Result<(), BackendError> {
    let test = || {
        if is_wanted() {
            let data = Data { columns: &[], target: &[0.0], weights: None, loss: &Loss::Squared };
            backend.load_for_fitting(data, Precision::F32)?;
        }
        if is_wanted() {
            backend.screener()?;
        }
        Ok(())
    };
    test().inspect_err(|_| close([backend]))
}

/// Has the next search open these `backends` afresh, since one of them has failed.
pub(crate) fn close<'a>(backends: impl IntoIterator<Item = &'a Arc<dyn Backend>>) {
    for closed in backends {
        open_gpus().retain(|(_, backend)| !Arc::ptr_eq(backend, closed));
    }
}

/// Goes on without a `gpu` that could not be prepared, and says why in `notes`.
pub(crate) fn pass_over(gpu: &Arc<dyn Backend>, error: &BackendError, notes: &mut Vec<String>) {
    notes.push(format!("{} is passed over: {error}", gpu.name()));
    close([gpu]);
}

impl Device {
    /// Opens the backend that a search starts on, which for `Auto` is the CPU.
    pub(crate) fn open_for_search(self, notes: &mut Vec<String>) -> Result<Arc<dyn Backend>, Error> {
        match self {
            Device::Auto | Device::Cpu => Ok(Arc::new(Cpu::best())),
            Device::Cuda(index) => open(Api::Cuda, index, notes).map_err(Error::backend),
            Device::OpenCl(index) => open(Api::OpenCl, index, notes).map_err(Error::backend),
        }
    }
}

/// The devices that a search starts with.
pub(crate) struct SearchDevices {
    /// These have islands of their own. There is at least one.
    pub leading: Vec<Arc<dyn Backend>>,
    /// Each of these has one island that follows those.
    pub following: Vec<Arc<dyn Backend>>,
}

impl SearchDevices {
    /// Shares out the parts among `backends`, and makes the followers ready. The CPU leads if no other would.
    pub fn of(backends: Vec<Arc<dyn Backend>>) -> Self {
        let (mut leading, following): (Vec<_>, Vec<_>) =
            backends.into_iter().partition(|backend| backend.breadth() == 0);
        for gpu in &following {
            // A failure shows again when the search is prepared.
            drop(test_kernels(gpu, || true));
        }
        if leading.is_empty() {
            leading.push(Arc::new(Cpu::best()));
        }
        Self { leading, following }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Backend>> {
        self.leading.iter().chain(&self.following)
    }
}

impl Devices {
    /// Opens a backend on each. `all` leaves out the GPUs that fail their self-test, and names them in `notes`.
    pub(crate) fn open_for_search(&self, notes: &mut Vec<String>) -> Result<Vec<Arc<dyn Backend>>, Error> {
        if let Some(named) = &self.0 {
            return named.iter().map(|device| device.open_for_search(notes)).collect();
        }
        let mut backends: Vec<_> = gpus().iter().filter_map(|info| try_gpu(info, open, notes)).collect();
        backends.push(Arc::new(Cpu::best()));
        Ok(backends)
    }
}

/// A GPU if one works, and the notes on those that do not.
type Outcome = (Option<Arc<dyn Backend>>, Vec<String>);

/// The first discrete GPU that works, while a thread of its own opens it and compiles its kernels.
pub(crate) struct Opening {
    thread: Option<JoinHandle<Outcome>>,
    is_given_up: Arc<AtomicBool>,
}

impl Opening {
    pub fn start() -> Self {
        let is_given_up = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_given_up);
        let ready = move |api, index, notes: &mut Vec<String>| {
            let backend = open(api, index, notes)?;
            test_kernels(&backend, || !flag.load(Relaxed))?;
            Ok(backend)
        };
        let first = move || {
            let mut notes = Vec::new();
            let mut discrete = gpus().into_iter().filter(|info| !info.is_integrated);
            (discrete.find_map(|info| try_gpu(&info, &ready, &mut notes)), notes)
        };
        let thread = std::thread::spawn(|| with_threads(1, first).unwrap_or_default());
        Self { thread: Some(thread), is_given_up }
    }

    pub fn is_over(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Has it leave out what it has not begun.
    pub fn give_up(&self) {
        self.is_given_up.store(true, Relaxed);
    }

    /// Waits for the GPU, if there is one. Those that were passed over are named in `notes`.
    pub fn finish(mut self, notes: &mut Vec<String>) -> Option<Arc<dyn Backend>> {
        let joined = self.thread.take()?.join();
        let (backend, mut own) = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        notes.append(&mut own);
        backend
    }
}

impl Drop for Opening {
    /// A process that ended while a thread was inside a driver could crash.
    fn drop(&mut self) {
        self.give_up();
        drop(self.thread.take().map(JoinHandle::join));
    }
}
