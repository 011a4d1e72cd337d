//! Devices as the user names them, and the list of those that a machine has.
//!
//! A [`Device`] is only a name, and naming one loads no driver. [`open`] turns it into something that does work,
//! and is the only place that does.

mod open;

use std::fmt;
use std::str::FromStr;

use evolute_cpu::Cpu;
use evolute_gpu::{Api, DeviceInfo};

use crate::Error;
pub(crate) use open::{Processor, cpu_name};

/// Where formulas run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if there is one and the job is large enough to repay starting it, else the CPU. A search
    /// for formulas takes the CPU, since no GPU has been measured to be faster at it. If a GPU
    /// that it chose fails, the CPU takes over.
    #[default]
    Auto,
    /// The CPU's vector units.
    Cpu,
    /// An NVIDIA GPU, by its number.
    Cuda(usize),
    /// An OpenCL device, by its number in [`devices`].
    OpenCl(usize),
}

impl Device {
    fn gpu(api: Api, index: usize) -> Self {
        match api {
            Api::Cuda => Device::Cuda(index),
            Api::OpenCl => Device::OpenCl(index),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (kind, number) = text.split_once(':').unwrap_or((text, "0"));
        match (text, kind, number.parse()) {
            ("auto", ..) => Ok(Device::Auto),
            ("cpu", ..) => Ok(Device::Cpu),
            (_, "cuda", Ok(index)) => Ok(Device::Cuda(index)),
            (_, "opencl", Ok(index)) => Ok(Device::OpenCl(index)),
            _ => Err(Error::Option(format!(
                "unknown device `{text}`: choose auto, cpu, cuda, cuda:N, opencl or opencl:N"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Auto => f.write_str("auto"),
            Device::Cpu => f.write_str("cpu"),
            Device::Cuda(index) => write!(f, "cuda:{index}"),
            Device::OpenCl(index) => write!(f, "opencl:{index}"),
        }
    }
}

/// The devices that the islands of a search run on. As text: `cuda:0,cuda:1,cpu`, or `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Devices(
    /// None for all, and otherwise never empty.
    Option<Vec<Device>>,
);

impl Devices {
    /// Every GPU in the machine, and the CPU.
    pub const ALL: Self = Self(None);

    /// The device, if just one is named.
    pub fn single(&self) -> Option<Device> {
        self.0.as_deref().and_then(|named| <[Device; 1]>::try_from(named).ok()).map(|[device]| device)
    }

    /// Returns the device for the worker of this `rank` among those on this machine. They take the devices in
    /// turn, and for `all` the GPUs.
    pub(crate) fn for_worker(&self, rank: usize) -> Device {
        let on = |info: &DeviceInfo| Device::gpu(info.api, info.index);
        let choices = self.0.clone().unwrap_or_else(|| gpus().iter().map(on).collect());
        rank.checked_rem(choices.len()).map_or(Device::Cpu, |place| choices[place])
    }
}

impl Default for Devices {
    fn default() -> Self {
        Device::Auto.into()
    }
}

impl From<Device> for Devices {
    fn from(device: Device) -> Self {
        Self(Some(vec![device]))
    }
}

impl FromStr for Devices {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "all" {
            return Ok(Self::ALL);
        }
        let mut named = Vec::new();
        for name in text.split(',').map(str::trim) {
            if matches!(name, "auto" | "all") && text.contains(',') {
                return Err(Error::Option(format!("`{name}` cannot be one of several devices: name each")));
            }
            let device: Device = name.parse()?;
            if named.contains(&device) {
                return Err(Error::Option(format!(
                    "the device {device} is named twice: ask for more islands instead"
                )));
            }
            named.push(device);
        }
        Ok(Self(Some(named)))
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(named) = &self.0 else { return f.write_str("all") };
        f.write_str(&named.iter().map(Device::to_string).collect::<Vec<_>>().join(","))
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
}

/// What can run on this machine, and why the rest cannot.
pub fn devices() -> Vec<DeviceStatus> {
    let description = format!("{}, threads: {}", Cpu::best().level_name(), rayon::current_num_threads());
    let mut all = vec![DeviceStatus { name: "cpu".to_owned(), available: true, description }];
    for api in Api::ALL {
        match evolute_gpu::devices(api) {
            Ok(found) => all.extend(found.into_iter().map(|info| {
                let float64 = if info.float64 { "" } else { ", no float64" };
                let kind = if info.is_gpu { "" } else { "; not a GPU, so auto never picks it" };
                let description = format!(
                    "{}, {:.1} GiB{float64}{kind}",
                    info.name,
                    info.memory as f64 / f64::from(1 << 30)
                );
                DeviceStatus { name: format!("{}:{}", api.name(), info.index), available: true, description }
            })),
            Err(error) => all.push(DeviceStatus {
                name: api.name().to_owned(),
                available: false,
                description: error.to_string(),
            }),
        }
    }
    all
}
