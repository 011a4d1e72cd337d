//! Naming, listing and choosing devices.

use std::fmt;
use std::str::FromStr;

use evolute_core::{Backend, BackendError, Mode, Precision};
use evolute_cpu::Cpu;
use evolute_gpu::{Api, DeviceInfo, Options};

use crate::Error;
use crate::error::list;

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

/// Node-rows that take a few cores about as long as a GPU takes to start and compile its kernels.
const WORTH_A_GPU: f64 = 1e11;
/// Nodes in a batch under which copying a row to a GPU costs more than the CPU spends on it.
const WORTH_THE_COPY: usize = 2000;

impl Device {
    /// The backend for a batch of `nodes` nodes in all on `rows` rows. GPUs that `Auto` tried in
    /// vain are named in `notes`.
    pub(crate) fn open(
        self,
        precision: Precision,
        nodes: usize,
        rows: usize,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Backend>, Error> {
        self.open_in(Mode::Auto, precision, nodes, rows, notes)
    }

    /// The backend for a search for formulas, which for `Auto` is the CPU.
    pub(crate) fn open_for_search(self, notes: &mut Vec<String>) -> Result<Box<dyn Backend>, Error> {
        let named = if self == Device::Auto { Device::Cpu } else { self };
        named.open(Precision::F32, 0, 0, notes)
    }

    /// [`Device::open`], for a GPU to work in `mode`. To compile, `Auto` takes a GPU for a job of any size.
    pub(crate) fn open_in(
        self,
        mode: Mode,
        precision: Precision,
        nodes: usize,
        rows: usize,
        notes: &mut Vec<String>,
    ) -> Result<Box<dyn Backend>, Error> {
        let options = Options { mode, ..Options::default() };
        let large = nodes >= WORTH_THE_COPY && nodes as f64 * rows as f64 >= WORTH_A_GPU;
        let (api, index) = match self {
            Device::Cuda(index) => (Api::Cuda, index),
            Device::OpenCl(index) => (Api::OpenCl, index),
            Device::Auto | Device::Cpu => {
                if self == Device::Auto {
                    let mut gpus = evolute_gpu::gpus_for(large || mode == Mode::Compile);
                    gpus.retain(|info| info.float64 || precision == Precision::F32);
                    if let Some(gpu) = gpus.iter().find_map(|info| tested(info, options, precision, notes)) {
                        return Ok(gpu);
                    }
                }
                if mode == Mode::Compile {
                    notes.push("only a GPU compiles formulas, so the CPU interprets them".to_owned());
                }
                return Ok(Box::new(Cpu::best()));
            }
        };
        let backend = evolute_gpu::open_with(api, index, options).map_err(Error::backend)?;
        if !backend.supports(precision) {
            return Err(Error::Unavailable(format!(
                "{} has no float64, which this job needs: use the device `cpu`, or float32 where the job offers it",
                backend.name()
            )));
        }
        self_test(&*backend, precision, notes).map_err(Error::backend)?;
        Ok(backend)
    }

    /// Gives the CPU to go on with, if `error` is the fault of a GPU that `Auto` chose, and says so in
    /// `notes`. Any other error comes back. `failed` is the name of the processor that was at work.
    pub(crate) fn fall_back(self, failed: &str, error: Error, notes: &mut Vec<String>) -> Result<Cpu, Error> {
        let cpu = Cpu::best();
        let is_the_gpus = matches!(error, Error::Device(_) | Error::Unavailable(_)) && failed != cpu.name();
        if self != Device::Auto || !is_the_gpus {
            return Err(error);
        }
        notes.push(format!("{failed} failed, and the CPU took over: {error}"));
        Ok(cpu)
    }
}

/// The GPU, or a note of why it is passed over.
fn tested(
    info: &DeviceInfo,
    options: Options,
    precision: Precision,
    notes: &mut Vec<String>,
) -> Option<Box<dyn Backend>> {
    let tested = evolute_gpu::open_with(info.api, info.index, options)
        .and_then(|gpu| self_test(&*gpu, precision, notes).map(|()| gpu));
    tested.inspect_err(|error| notes.push(format!("{info} is passed over: {error}"))).ok()
}

/// Tests a GPU in `precision`, and names in `notes` the functions that it turns off.
fn self_test(gpu: &dyn Backend, precision: Precision, notes: &mut Vec<String>) -> Result<(), BackendError> {
    // An empty batch runs the self-test and nothing else.
    gpu.evaluate(&[], &[], 1, precision)?;
    let inexact = gpu.inexact_functions(precision);
    if !inexact.is_empty() {
        notes.push(format!(
            "{} computes {} inexactly, so the CPU runs the formulas that need that",
            gpu.name(),
            list(inexact.iter().map(|function| function.name()))
        ));
    }
    Ok(())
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

    /// A backend for each. `all` leaves out the GPUs that fail their self-test, and names them in `notes`.
    pub(crate) fn open_for_search(&self, notes: &mut Vec<String>) -> Result<Vec<Box<dyn Backend>>, Error> {
        match &self.0 {
            Some(named) => named.iter().map(|device| device.open_for_search(notes)).collect(),
            None => {
                let gpus = gpus()
                    .into_iter()
                    .filter_map(|info| tested(&info, Options::default(), Precision::F32, notes));
                Ok(gpus.chain([Box::new(Cpu::best()) as Box<dyn Backend>]).collect())
            }
        }
    }

    /// The one for the worker of this `rank` among those on this machine. They take the devices in
    /// turn, and for `all` the GPUs.
    pub(crate) fn for_worker(&self, rank: usize) -> Device {
        let on = |info: &DeviceInfo| match info.api {
            Api::Cuda => Device::Cuda(info.index),
            Api::OpenCl => Device::OpenCl(info.index),
        };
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

/// Each GPU once. A card that CUDA reaches is often listed by OpenCL too, under the same name.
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
