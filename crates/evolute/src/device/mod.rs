//! The devices that a machine has.
//!
//! A [`Device`] is only a name, and naming one loads no driver. [`open`] turns it into something that does
//! work, and [`search`] does so for a search for formulas. No other place does.

mod open;
mod search;

use evolute_cpu::Cpu;
use evolute_gpu::{Api, DeviceInfo};

use crate::{Device, Devices, Error};
pub use evolute_gpu::Check;
pub(crate) use open::{Processor, cpu_name};
pub(crate) use search::{Opening, SearchDevices, close, pass_over};

impl Device {
    fn gpu(api: Api, index: usize) -> Self {
        match api {
            Api::Cuda => Device::Cuda(index),
            Api::OpenCl => Device::OpenCl(index),
        }
    }
}

impl Devices {
    /// Returns the device for the worker of this `rank` among those on this machine. They take the devices in
    /// turn, and for `all` the GPUs.
    pub(crate) fn for_worker(&self, rank: usize) -> Device {
        let on = |info: &DeviceInfo| Device::gpu(info.api, info.index);
        let choices = self.0.clone().unwrap_or_else(|| gpus().iter().map(on).collect());
        rank.checked_rem(choices.len()).map_or(Device::Cpu, |place| choices[place])
    }
}

/// Lists each GPU once. A card that CUDA reaches is often listed by OpenCL too, under the same name.
fn gpus() -> Vec<DeviceInfo> {
    let (mut gpus, mut others): (Vec<_>, Vec<_>) =
        evolute_gpu::gpus_for(true).into_iter().partition(|info| info.api == Api::Cuda);
    others.retain(|info| gpus.iter().all(|known| known.name != info.name));
    gpus.extend(others);
    gpus
}

/// A device that can be used here, or a kind of device that cannot.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// What to pass as the device: `cpu`, `cuda:0`, `opencl:1`. For a missing kind, `cuda` or `opencl`.
    pub name: String,
    /// Whether it can be used.
    pub available: bool,
    /// What it is, or why it cannot be used and how to get it.
    pub description: String,
    /// How it did in [`test_devices`].
    pub checks: Vec<Check>,
}

/// What can run on this machine, and why the rest cannot.
pub fn devices() -> Vec<DeviceStatus> {
    statuses(|_| Vec::new())
}

/// The same, after the self-tests and a short benchmark of `device`, or for `Auto` of every device but the CPU.
pub fn test_devices(device: Device) -> Result<Vec<DeviceStatus>, Error> {
    let is_chosen = |info: &DeviceInfo| [Device::Auto, Device::gpu(info.api, info.index)].contains(&device);
    let all = statuses(|info| if is_chosen(info) { evolute_gpu::check(info) } else { Vec::new() });
    if all.iter().all(|status| status.checks.is_empty()) {
        // This says why a device that was named is not there.
        device.open_for_search(&mut Vec::new())?;
    }
    Ok(all)
}

fn statuses(check: impl Fn(&DeviceInfo) -> Vec<Check>) -> Vec<DeviceStatus> {
    let unchecked = |name: &str, available, description| DeviceStatus {
        name: name.to_owned(),
        available,
        description,
        checks: Vec::new(),
    };
    let threads = format!("{}, threads: {}", Cpu::best().level_name(), rayon::current_num_threads());
    let mut all = vec![unchecked("cpu", true, threads)];
    for api in Api::ALL {
        match evolute_gpu::devices(api) {
            Ok(found) => all.extend(found.iter().map(|info| DeviceStatus {
                name: format!("{}:{}", api.name(), info.index),
                available: true,
                description: description(info),
                checks: check(info),
            })),
            Err(error) => all.push(unchecked(api.name(), false, error.to_string())),
        }
    }
    all
}

fn description(info: &DeviceInfo) -> String {
    let float64 = if info.float64 { "" } else { ", no float64" };
    let kind = match (info.is_gpu, info.is_integrated) {
        (false, _) => "; not a GPU, so auto never picks it",
        (true, true) => "; integrated, so auto never searches for formulas on it",
        (true, false) => "",
    };
    format!("{}, {:.1} GiB{float64}{kind}", info.name, info.memory as f64 / f64::from(1 << 30))
}
