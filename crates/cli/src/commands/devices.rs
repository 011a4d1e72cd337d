//! The `devices` command.

use std::io::Write;

use evolute::{DeviceStatus, Error, json};

use crate::args::Shared;
use crate::error::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run each GPU's self-tests and a short benchmark, or only those of --device
    #[arg(long)]
    test: bool,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let devices = if arguments.test { evolute::test_devices(shared.device)? } else { evolute::devices() };
    if shared.json {
        output::json(json::devices(&devices))?;
    } else {
        output::print(|out| {
            if arguments.test {
                let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
                writeln!(out, "evolute {} on {system}, {processor}", env!("CARGO_PKG_VERSION"))?;
            }
            devices.iter().try_for_each(|device| write_status(out, device))
        })?;
    }
    match devices.iter().find(|device| device.checks.iter().any(|check| !check.passed)) {
        Some(device) => Err(Error::Device(format!("{} failed a check", device.name)).into()),
        None => Ok(()),
    }
}

fn write_status(out: &mut (impl Write + ?Sized), device: &DeviceStatus) -> std::io::Result<()> {
    let absence = if device.available { "" } else { "not available: " };
    writeln!(out, "{:10}{absence}{}", device.name, device.description)?;
    for check in &device.checks {
        let verdict = if check.passed { "ok" } else { "FAILED" };
        let line =
            format!("  {verdict:8}{:21}{:6.1} s  {}", check.name, check.time.as_secs_f64(), check.remark);
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
