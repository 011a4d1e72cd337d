//! The `devices` command.

use serde_json::json;

use crate::args::Shared;
use crate::error::Failure;
use crate::output;

pub fn run(shared: &Shared) -> Result<(), Failure> {
    let devices = evolute::devices();
    if shared.json {
        let listed = devices.iter().map(|device| json!({ "name": device.name, "available": device.available, "description": device.description }));
        return Ok(output::json(json!({ "devices": listed.collect::<Vec<_>>() }))?);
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
