//! The groups of flags that several commands share.

pub mod data;
pub mod destination;
pub mod options;

use std::sync::Arc;

use clap::Args;
use evolute::{Cluster, Device, Devices, Error};

use options::{EveryCommand, Flags};

/// Reaches the Dask scheduler at an address. Only the Python package can.
pub type Connect = fn(&str) -> Result<Arc<dyn Cluster>, Error>;

#[derive(Args)]
#[command(next_help_heading = options::SHARED)]
pub struct Shared {
    #[command(flatten)]
    pub options: Flags<EveryCommand>,
    /// The one device that is named, for any work but a search for formulas.
    #[arg(skip)]
    pub device: Device,
    #[arg(skip)]
    pub connect: Option<Connect>,
    /// CPU threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<usize>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

impl Shared {
    /// Returns the devices that `--device` names.
    pub fn devices(&self) -> Devices {
        self.options.device.clone().unwrap_or_default()
    }

    /// Refuses a GPU for a command that has no use for one.
    pub fn require_cpu(&self, command: &str) -> Result<(), Error> {
        match self.device {
            Device::Auto | Device::Cpu => Ok(()),
            device => Err(Error::Unavailable(format!(
                "{command} runs only on the CPU, not on {device}: leave out --device"
            ))),
        }
    }

    /// Connects to the Dask scheduler at `address`.
    pub fn cluster(&self, address: &str) -> Result<Arc<dyn Cluster>, Error> {
        match self.connect {
            Some(connect) => connect(address),
            None => Err(Error::Option(
                "--scheduler needs Dask, which this build of the command cannot use: install the Python \
                 package with its extra, as `evolute[dask]`, and run `python -m evolute` with the same arguments"
                    .to_owned(),
            )),
        }
    }
}
