//! Devices as the user names them. Naming one loads no driver.

use std::fmt;

use super::Named;

/// Where formulas run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if there is one and the job is large enough to repay starting it, else the CPU. A search
    /// for formulas starts on the CPU, and a discrete GPU joins it if a law is slow to find. If a GPU
    /// that it chose fails, the CPU takes over.
    #[default]
    Auto,
    /// The CPU's vector units.
    Cpu,
    /// An NVIDIA GPU, by its number.
    Cuda(usize),
    /// An OpenCL device, by its number in [`devices`](crate::devices).
    OpenCl(usize),
}

impl Named for Device {
    fn from_name(text: &str) -> Result<Self, String> {
        let (kind, number) = text.split_once(':').unwrap_or((text, "0"));
        match (text, kind, number.parse()) {
            ("auto", ..) => Ok(Device::Auto),
            ("cpu", ..) => Ok(Device::Cpu),
            (_, "cuda", Ok(index)) => Ok(Device::Cuda(index)),
            (_, "opencl", Ok(index)) => Ok(Device::OpenCl(index)),
            _ => Err(format!("unknown device `{text}`: choose auto, cpu, cuda, cuda:N, opencl or opencl:N")),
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
    pub(crate) Option<Vec<Device>>,
);

impl Devices {
    /// Every GPU in the machine, and the CPU.
    pub const ALL: Self = Self(None);

    /// The device, if just one is named.
    pub fn single(&self) -> Option<Device> {
        self.0.as_deref().and_then(|named| <[Device; 1]>::try_from(named).ok()).map(|[device]| device)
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

impl Named for Devices {
    fn from_name(text: &str) -> Result<Self, String> {
        if text == "all" {
            return Ok(Self::ALL);
        }
        let mut named = Vec::new();
        for name in text.split(',').map(str::trim) {
            if matches!(name, "auto" | "all") && text.contains(',') {
                return Err(format!("`{name}` cannot be one of several devices: name each"));
            }
            let device = Device::from_name(name)?;
            if named.contains(&device) {
                return Err(format!("the device {device} is named twice: ask for more islands instead"));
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
