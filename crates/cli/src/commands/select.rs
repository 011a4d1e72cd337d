//! The `select` command.

use std::path::PathBuf;

use evolute::{Model, json};

use crate::args::data::{ReaderArguments, read};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, front};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("choice").required(true))]
pub struct Arguments {
    /// A file saved by --out of fit
    model: PathBuf,
    /// The table for the report
    #[arg(requires = "report")]
    data: Option<PathBuf>,
    /// Choose the best formula of at most this size
    #[arg(long, value_name = "N", group = "choice")]
    size: Option<usize>,
    /// Choose this rival of the recommended formula, from 1
    #[arg(long, value_name = "N", group = "choice")]
    rival: Option<usize>,
    /// Save the model with that formula here
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Write a page about it here, to open in a browser
    #[arg(long, value_name = "HTML", requires = "data")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: ReaderArguments,
}

pub fn run(
    Arguments { model, data, size, rival, out, report, reading }: &Arguments,
    shared: &Shared,
) -> Result<(), Failure> {
    for source in data.iter().chain([model]) {
        destination::check_all(source, &[(out, "the new model"), (report, "the report")])?;
    }
    let model = Model::load(model)?;
    let model = match (*size, *rival) {
        (Some(size), _) => model.select(size)?,
        (_, number) => model.select_rival(number.expect("one of the two is required"))?,
    };
    let saved = out.as_ref().map(|out| model.save(out)).transpose();
    let shown = if shared.json {
        output::json(json::formula(model.recommended()))
    } else {
        output::print(|out| front::write_model(out, &model))
    };
    if let (Some(data), Some(report)) = (data, report) {
        let table = read(data, &reading.reader().like(model.inputs()))?;
        evolute::write_file(report, model.report(&table, None)?)?;
    }
    saved?;
    Ok(shown?)
}
