//! The `simulate` command.

use std::path::PathBuf;

use evolute::{Error, SavedModel};

use super::predict::refuse_flags;
use crate::args::Shared;
use crate::args::data::Data;
use crate::error::Failure;
use crate::output::values;

#[derive(clap::Args)]
#[command(after_help = "The table has the times, any inputs, and the states on the first row of each run.")]
pub struct Arguments {
    /// A file saved by dynamics --out or calibrate --out
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// Use the best system of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Use this rival of the recommended system, from 1
    #[arg(long, value_name = "N", conflicts_with = "size")]
    rival: Option<usize>,
    /// Also give the bounds that hold each state with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    band: Option<f64>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { model, data, size, rival, band } = arguments;
    shared.require_cpu("simulate")?;
    let simulation = match SavedModel::load(model)? {
        SavedModel::Dynamics(model) => {
            model.choose(*size, *rival)?.simulate(&data.read_for(&model.inputs())?, *band)
        }
        SavedModel::Calibration(model) => {
            refuse_flags(
                &[("--size", size.is_some()), ("--rival", rival.is_some())],
                "the result of a search, and this model is a calibration",
            )?;
            model.simulate(&data.read_for(&model.inputs())?, *band)
        }
        _ => Err(Error::Option("the model has no differential equations: use evolute predict".to_owned())),
    };
    Ok(values::simulation(&simulation?, shared.json)?)
}
