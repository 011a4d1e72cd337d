//! The `predict` command.

use std::path::PathBuf;

use evolute::{BlackBox, Error, SavedModel};

use crate::args::Shared;
use crate::args::data::Data;
use crate::error::Failure;
use crate::output::{self, values};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file saved by fit --out
    pub model: PathBuf,
    #[command(flatten)]
    pub data: Data,
    /// Use the best formula of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    pub size: Option<usize>,
    /// Use this rival of the recommended formula, from 1
    #[arg(long, value_name = "N", conflicts_with = "size")]
    pub rival: Option<usize>,
    /// Also give the bounds that hold a new observation with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub interval: Option<f64>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let model = match SavedModel::load(&arguments.model)? {
        SavedModel::Formulas(model) => model,
        SavedModel::BlackBox(model) => return predict_black_box(&model, arguments, shared),
        _ => unreachable!("the command is built with the library"),
    };
    let formula = match arguments.rival {
        Some(number) => model.rival(number)?,
        None => arguments.size.map_or(Ok(model.recommended()), |size| model.within(size))?,
    };
    if arguments.size.is_some_and(|size| size != formula.cost()) {
        output::tell(
            "note",
            &format!("using the formula of size {}, the best within that limit", formula.cost()),
        );
    }
    let table = arguments.data.read_for(model.inputs())?;
    Ok(match (arguments.interval, model.classes()) {
        (Some(level), _) => values::intervals(
            &formula.predict(&table, shared.device)?,
            &formula.intervals(&table, level)?,
            shared.json,
        ),
        (None, []) => values::predictions(&formula.predict(&table, shared.device)?, shared.json),
        (None, classes) => {
            values::classes(classes, &formula.probabilities(&table, shared.device)?, shared.json)
        }
    }?)
}

fn predict_black_box(model: &BlackBox, arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { size, rival, interval, .. } = arguments;
    let flags =
        [("--size", size.is_some()), ("--rival", rival.is_some()), ("--interval", interval.is_some())];
    if let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) {
        return Err(Error::Option(format!("{flag} is only for formulas, and this model has none")).into());
    }
    let table = arguments.data.read_for(model.inputs())?;
    if model.classes().is_empty() {
        return Ok(values::predictions(&model.predict(&table, shared.device)?, shared.json)?);
    }
    Ok(values::classes(model.classes(), &model.probabilities(&table, shared.device)?, shared.json)?)
}
