//! The `evolute` command. Results go to standard output, progress and notes to standard error.

mod arguments;
mod fit;
mod front;
mod output;
mod progress;
mod run;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};

// The search makes and frees many small vectors for every child, often on different threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Evolute(#[from] evolute::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
}

fn main() -> ExitCode {
    let Arguments { command, shared } = Arguments::parse();
    let run = || match &command {
        Command::Fit(arguments) => fit::fit(arguments, &shared),
        Command::Predict(arguments) => run::predict(arguments, &shared),
        Command::Score(arguments) => run::score(arguments, &shared),
        Command::Eval(arguments) => run::eval(arguments, &shared),
        Command::Devices => run::devices(&shared),
    };
    let threads =
        shared.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    match evolute::with_threads(threads, run).unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has had all that it wants.
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            output::tell("error", &failure);
            ExitCode::from(if matches!(failure, Failure::Evolute(error) if error.is_bad_input()) {
                2
            } else {
                1
            })
        }
    }
}
