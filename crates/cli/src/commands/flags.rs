//! Refuses a flag of `fit` that the chosen kind of model would ignore.
//!
//! The table of options says which of its flags a black box takes. Of the others, the heading says it.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use evolute::options::{Job, Spec};
use evolute::{Device, Error, Kind, Signals};

use super::{Command, fit};
use crate::args::Shared;
use crate::args::data::READING;

pub const NETWORKS: &str = "With --model mlp or cnn";
pub const DENSE: &str = "With --model mlp";
pub const CONVOLUTIONAL: &str = "With --model cnn";
pub const NEIGHBOURS: &str = "With --model knn";

pub fn check(command: &Command, matches: &ArgMatches) -> Result<(), Error> {
    let (Command::Fit(arguments), Some((_, matches))) = (command, matches.subcommand()) else {
        return Ok(());
    };
    let model = arguments.options.kind();
    if model != Kind::Cnn && arguments.data.path.is_dir() {
        let folder = arguments.data.path.display();
        return Err(Error::Option(format!(
            "{folder} is a directory: name a table, or give --model cnn to learn from images or sounds"
        )));
    }
    for flag in fit::Arguments::augment_args(clap::Command::new("fit")).get_arguments() {
        let id = flag.get_id().as_str();
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let (suits, purpose) = match flag.get_help_heading() {
            Some(NETWORKS) => (matches!(model, Kind::Mlp | Kind::Cnn), "--model mlp or cnn"),
            Some(DENSE) => (model == Kind::Mlp, "--model mlp"),
            Some(CONVOLUTIONAL) => (model == Kind::Cnn, "--model cnn"),
            Some(READING) if model == Kind::Cnn && Signals::are_at(&arguments.data.path) => {
                return Err(Error::Option(format!(
                    "--{} is only for a table",
                    flag.get_long().unwrap_or(id)
                )));
            }
            Some(NEIGHBOURS) => (model == Kind::Knn, "--model knn"),
            _ if is_for_formulas(id) => (!model.is_black_box(), "a search for formulas"),
            _ => continue,
        };
        if !suits {
            let name = flag.get_long().unwrap_or(id);
            return Err(Error::Option(format!("--{name} is only for {purpose}, and the model is {model}")));
        }
    }
    Ok(())
}

fn is_for_formulas(id: &str) -> bool {
    match id {
        "profile" => true,
        // It is this flag that chooses a black box.
        "model" => false,
        _ => Spec::named(id).is_some_and(|spec| !spec.jobs.contains(&Job::Learner)),
    }
}

/// Returns the one device of a command that has no islands, which must not name several.
pub fn sole_device(command: &Command, shared: &Shared) -> Result<Device, Error> {
    match (command, shared.devices().single()) {
        (_, Some(device)) => Ok(device),
        (Command::Dynamics(_) | Command::Invariant(_), None) => Ok(Device::default()),
        (Command::Fit(fit), None) if !fit.options.kind().is_black_box() => Ok(Device::default()),
        _ => Err(Error::Option(format!(
            "--device {} is only for a search for formulas: other work runs on one device",
            shared.devices()
        ))),
    }
}
