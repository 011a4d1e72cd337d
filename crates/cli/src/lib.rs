//! The `evolute` command. Results go to standard output, progress and notes to standard error.
//!
//! The command only translates. Each of `commands` turns its `args` into a call of the `evolute` crate, watches
//! its `progress`, and gives the result to `output`.

mod args;
mod commands;
mod error;
mod output;
mod progress;
mod signals;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::{CommandFactory, FromArgMatches};

use args::{Connect, Shared};
use commands::{
    Arguments, Command, calibrate, compare, devices, dynamics, eval, export, fit, flags, inspect, invariant,
    learn, minimize, predict, refit, score, select, simulate, tour,
};
use error::Failure;

/// Runs the command line, whose first word is the program's name, and returns its exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    main_with(words, None)
}

/// Does what [`main`] does, with a way to reach the scheduler that `--scheduler` names.
pub fn main_with(words: impl IntoIterator<Item = OsString>, connect: Option<Connect>) -> u8 {
    let matches = Arguments::command().get_matches_from(words);
    let Arguments { command, shared } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let threads =
        shared.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let run = |shared: Shared| match &command {
        Command::Fit(arguments) if arguments.options.kind().is_black_box() => learn::fit(arguments, &shared),
        Command::Fit(arguments) => fit::run(arguments, &shared),
        Command::Inspect(data) => inspect::run(data, &shared),
        Command::Predict(arguments) => predict::run(arguments, &shared),
        Command::Select(arguments) => select::run(arguments, &shared),
        Command::Refit(arguments) => refit::run(arguments, &shared),
        Command::Score(arguments) => score::run(arguments, &shared),
        Command::Eval(arguments) => eval::run(arguments, &shared),
        Command::Export(arguments) => export::run(arguments, &shared),
        Command::Minimize(arguments) => minimize::run(arguments, &shared),
        Command::Calibrate(arguments) => calibrate::run(arguments, &shared),
        Command::Dynamics(arguments) => dynamics::run(arguments, &shared),
        Command::Simulate(arguments) => simulate::run(arguments, &shared),
        Command::Invariant(arguments) => invariant::run(arguments, &shared),
        Command::Tour(arguments) => tour::run(arguments, &shared),
        Command::Compare(arguments) => compare::run(arguments, &shared),
        Command::Devices(arguments) => devices::run(arguments, &shared),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "evolute", &mut script);
            Ok(output::print(|out| out.write_all(&script))?)
        }
    };
    let ran = flags::check(&command, &matches)
        .and_then(|()| flags::sole_device(&command, &shared))
        .and_then(|device| evolute::with_threads(threads, || run(Shared { device, connect, ..shared })));
    match ran.unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => 0,
        // A reader such as `head` has had all that it wants.
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => 0,
        Err(failure) => {
            output::tell("error", &failure);
            if matches!(failure, Failure::Evolute(error) if error.is_bad_input()) { 2 } else { 1 }
        }
    }
}
