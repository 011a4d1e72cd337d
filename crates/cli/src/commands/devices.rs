//! The `devices` command.

use evolute::json;

use crate::args::Shared;
use crate::error::Failure;
use crate::output;

pub fn run(shared: &Shared) -> Result<(), Failure> {
    let devices = evolute::devices();
    if shared.json {
        return Ok(output::json(json::devices(&devices))?);
    }
    Ok(output::print(|out| {
        devices.iter().try_for_each(|device| {
            writeln!(
                out,
                "{:10}{}{}",
                device.name,
                if device.available { "" } else { "not available: " },
                device.description
            )
        })
    })?)
}
