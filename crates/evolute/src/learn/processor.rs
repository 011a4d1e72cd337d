//! Chooses and opens the device that trains a network or searches for neighbours.

use evolute_core::{Backend, BackendError};
use evolute_cpu::Cpu;
use evolute_gpu::{Api, Options};

use crate::{Device, Error};

pub(crate) fn cpu_name() -> String {
    Cpu::best().name()
}

/// What `open` makes of a GPU, or nothing for the CPU. `Auto` takes a GPU only for a `large` job, and
/// names in `notes` those that it tried in vain.
pub(crate) fn gpu<T>(
    device: Device,
    large: bool,
    open: impl Fn(Api, usize, Options) -> Result<T, BackendError>,
    notes: &mut Vec<String>,
) -> Result<Option<T>, Error> {
    let named = |api, index| open(api, index, Options::default()).map(Some).map_err(Error::backend);
    match device {
        Device::Cuda(index) => named(Api::Cuda, index),
        Device::OpenCl(index) => named(Api::OpenCl, index),
        Device::Auto => Ok(evolute_gpu::gpus_for(large).into_iter().find_map(|info| {
            let opened = named(info.api, info.index);
            opened.inspect_err(|error| notes.push(format!("{info} is passed over: {error}"))).ok()?
        })),
        Device::Cpu => Ok(None),
    }
}
