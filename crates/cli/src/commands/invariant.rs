//! The `invariant` command.

use std::path::PathBuf;

use evolute::{Invariant, json};

use super::dynamics::OPERATORS;
use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, laws};
use crate::{progress, signals};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  evolute invariant swings.csv --runs swing")]
#[command(mut_arg("operators", |flag| flag.help(OPERATORS)))]
#[command(mut_arg("along", |flag| flag.help("The column of the time, which is left out [default: one that looks like it]")))]
#[command(mut_arg("runs", |flag| flag.help("A column that names each row's run, in which the formula has a level of its own")))]
#[command(mut_arg("columns", |flag| flag.help("The variables, between commas [default: all that hold numbers, but the time]")))]
#[command(mut_arg("ignore", |flag| flag.help("Columns to leave out of the variables")))]
#[command(mut_arg("max_size", |flag| flag.help("The most operators, variables and constants in a formula [default: 64]")))]
pub struct Arguments {
    #[command(flatten)]
    data: Data,
    /// Save the model here, for predict and export
    #[arg(long, value_name = "MODEL", display_order = after("seed"))]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<Invariant>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { data, out, options } = arguments;
    destination::check_all(&data.path, &[(&options.checkpoint, "the checkpoint"), (out, "the model")])?;
    let table = if options.runs.is_some() { data.read_groups()? } else { data.read()? };
    let mut search = Invariant::new().with_options(options.for_table(&table)).device(shared.devices());
    if let Some(checkpoint) = options.open_checkpoint() {
        search = search.checkpoint(checkpoint);
    }
    let fit = search.interrupt(signals::interrupt()).run_with(&table, progress::observer())?;
    output::notes(&fit.notes);
    output::warnings(&fit.warnings);
    let saved = out.as_ref().map(|out| fit.model.save(out)).transpose();
    let shown = if shared.json {
        output::json(json::invariant(&fit))
    } else {
        output::print(|out| laws::write_invariant(out, &fit))
    };
    saved?;
    Ok(shown?)
}
