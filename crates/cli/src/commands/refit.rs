//! The `refit` command.

use std::path::PathBuf;
use std::time::Instant;

use evolute::Model;

use super::fit::{Results, finish};
use crate::args::data::Data;
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file saved by --out of fit, whose target, weights, error bars, loss and units are kept
    model: PathBuf,
    /// The edited formula. Numbers with a decimal point are refitted and whole ones stay, and a new name is a constant
    #[arg(allow_hyphen_values = true)]
    formula: String,
    #[command(flatten)]
    data: Data,
    /// Save the new model here
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Write a page about the result here, to open in a browser
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
}

pub fn run(
    Arguments { model, formula, data, out, report }: &Arguments,
    shared: &Shared,
) -> Result<(), Failure> {
    shared.require_cpu("a refit")?;
    for source in [model, &data.path] {
        destination::check_all(source, &[(out, "the new model"), (report, "the report")])?;
    }
    let model = Model::load(model)?;
    let start = Instant::now();
    let table = data.read_for(model.inputs())?;
    let results =
        Results { out: out.as_deref(), report: report.as_deref(), profile: false, reading: start.elapsed() };
    finish(model.refit(formula, &table), &table, results, shared, &mut |result| output::json(result))
}
