//! The `dynamics` command.

use std::path::PathBuf;

use evolute::{Dynamics, json};

use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, laws};
use crate::{progress, signals};

pub const OPERATORS: &str =
    "The operators to use besides + - * [default: /,**,sqrt,exp,log,sin,cos,tanh,abs]";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  evolute dynamics pelts.csv --along year --out model.json --report model.html"
)]
#[command(mut_arg("operators", |flag| flag.help(OPERATORS)))]
#[command(mut_arg("ignore", |flag| flag.help("Columns to leave out of the states")))]
#[command(mut_arg("max_size", |flag| flag.help("The most operators, variables and constants in each equation [default: 64]")))]
pub struct Arguments {
    #[command(flatten)]
    data: Data,
    /// Save the model here, for simulate and export
    #[arg(long, value_name = "MODEL", display_order = after("seed"))]
    out: Option<PathBuf>,
    /// Write a page with the trajectories and a phase portrait here, to open in a browser
    #[arg(long, value_name = "HTML", display_order = after("seed") + 1)]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<Dynamics>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { data, out, report, options } = arguments;
    destination::check_all(
        &data.path,
        &[(&options.checkpoint, "the checkpoint"), (out, "the model"), (report, "the report")],
    )?;
    let table = if options.runs.is_some() { data.read_groups()? } else { data.read()? };
    let mut search = Dynamics::new().with_options(options.for_table(&table)).device(shared.devices());
    if let Some(checkpoint) = options.open_checkpoint() {
        search = search.checkpoint(checkpoint);
    }
    let model = search.interrupt(signals::interrupt()).run_with(&table, progress::observer())?;
    output::notes(&model.notes);
    output::warnings(&model.warnings);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = out.as_ref().map(|out| model.save(out)).transpose();
    let shown = if shared.json {
        output::json(json::dynamics(&model))
    } else {
        output::print(|out| laws::write_system(out, &model))
    };
    let reported =
        report.as_ref().map(|path| evolute::write_file(path, model.report(&table, None)?)).transpose();
    saved?;
    reported?;
    Ok(shown?)
}
