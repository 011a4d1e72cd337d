//! Refuses a flag of `fit` that the chosen kind of model would ignore.
//!
//! A flag is for formulas alone unless it is listed here or stands under the heading of a black box or of the table.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use evolute::{Device, Error, Kind};

use super::{Command, fit};
use crate::args::Shared;
use crate::args::data::READING;

pub const NETWORKS: &str = "With --model mlp";
pub const NEIGHBOURS: &str = "With --model knn";
const FOR_ALL: [&str; 15] = [
    "target",
    "columns",
    "ignore",
    "weights",
    "model",
    "task",
    "balanced",
    "time",
    "generations",
    "seed",
    "out",
    "report",
    "checkpoint",
    "checkpoint-every",
    "resume",
];

pub fn check(command: &Command, matches: &ArgMatches) -> Result<(), Error> {
    let (Command::Fit(fit::Arguments { model, .. }), Some((_, matches))) = (command, matches.subcommand())
    else {
        return Ok(());
    };
    for flag in fit::Arguments::augment_args(clap::Command::new("fit")).get_arguments() {
        let given = matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let Some(name) = flag.get_long().filter(|name| given && !FOR_ALL.contains(name)) else { continue };
        let (suits, purpose) = match flag.get_help_heading() {
            Some(READING) => continue,
            Some(NETWORKS) => (*model == Kind::Mlp, "--model mlp"),
            Some(NEIGHBOURS) => (*model == Kind::Knn, "--model knn"),
            _ => (!model.is_black_box(), "a search for formulas"),
        };
        if !suits {
            let model = model.name();
            return Err(Error::Option(format!("--{name} is only for {purpose}, and the model is {model}")));
        }
    }
    Ok(())
}

/// The one device of a command that has no islands, which must not name several.
pub fn sole_device(command: &Command, shared: &Shared) -> Result<Device, Error> {
    match (command, shared.devices.single()) {
        (_, Some(device)) => Ok(device),
        (Command::Fit(fit), None) if !fit.model.is_black_box() => Ok(Device::default()),
        _ => Err(Error::Option(format!(
            "--device {} is only for a search for formulas: other work runs on one device",
            shared.devices
        ))),
    }
}
