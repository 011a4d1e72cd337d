//! The `predict` command.

use std::path::PathBuf;

use evolute::{BlackBox, Calibration, Error, Kind, Model, SavedModel, Signals};

use crate::args::Shared;
use crate::args::data::Data;
use crate::error::Failure;
use crate::output::{self, values};

/// A solved input's interval has this level, unless a flag gives one.
const SOLVED_LEVEL: f64 = 0.95;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file saved by --out of fit, calibrate or invariant. For a cnn, the data may also be PNG, JPEG or WAV files
    pub model: PathBuf,
    #[command(flatten)]
    pub data: Data,
    /// Use the best formula of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    pub size: Option<usize>,
    /// Use this rival of the recommended formula, from 1
    #[arg(long, value_name = "N", conflicts_with = "size")]
    pub rival: Option<usize>,
    /// Use only this output of a calibration that has several
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// Also give the bounds that hold a new observation with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub interval: Option<f64>,
    /// Also give the bounds that hold the mean with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL", conflicts_with = "interval")]
    pub band: Option<f64>,
    /// Give the value of this input at which the model has each row's target, with a 95% interval. With --band the
    /// targets are taken as exact, and else as new observations
    #[arg(long, value_name = "COL")]
    pub solve: Option<String>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    match SavedModel::load(&arguments.model)? {
        SavedModel::Formulas(model) => predict_formula(&model, arguments, shared),
        SavedModel::Calibration(model) => predict_calibration(&model, arguments, shared),
        SavedModel::BlackBox(model) => predict_black_box(&model, arguments, shared),
        SavedModel::Dynamics(_) => {
            Err(Error::Option("the model is of differential equations: use evolute simulate".to_owned())
                .into())
        }
        _ => unreachable!("the command is built with the library"),
    }
}

/// Refuses the first of some `flags` that is given, for a `reason`.
pub fn refuse_flags(flags: &[(&str, bool)], reason: &str) -> Result<(), Error> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Error::Option(format!("{flag} is only for {reason}"))),
        None => Ok(()),
    }
}

fn predict_formula(model: &Model, arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { size, rival, target, interval, band, solve, .. } = arguments;
    refuse_flags(&[("--target", target.is_some())], "a calibration, and this model is none")?;
    let formula = match rival {
        Some(number) => model.rival(*number)?,
        None => size.map_or(Ok(model.recommended()), |size| model.within(size))?,
    };
    if size.is_some_and(|size| size != formula.cost()) {
        output::tell(
            "note",
            &format!("using the formula of size {}, the best within that limit", formula.cost()),
        );
    }
    let table = arguments.data.read_for(model.inputs())?;
    let predicted = || formula.predict(&table, shared.device);
    Ok(match (solve, *interval, *band, model.classes()) {
        (Some(column), _, Some(level), _) => {
            values::solved(&formula.solve_exact(&table, column, level)?, shared.json)
        }
        (Some(column), level, ..) => {
            values::solved(&formula.solve(&table, column, level.unwrap_or(SOLVED_LEVEL))?, shared.json)
        }
        (_, Some(level), ..) => {
            values::intervals(&predicted()?, &formula.intervals(&table, level)?, shared.json)
        }
        (_, _, Some(level), _) => {
            values::intervals(&predicted()?, &formula.band(&table, level)?, shared.json)
        }
        (.., []) => values::predictions(&predicted()?, shared.json),
        (.., classes) => {
            values::classes(classes, &formula.probabilities(&table, shared.device)?, shared.json)
        }
    }?)
}

fn predict_calibration(model: &Calibration, arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { size, rival, target, interval, band, solve, .. } = arguments;
    refuse_flags(
        &[("--size", size.is_some()), ("--rival", rival.is_some())],
        "the result of a search, and this model is a calibration",
    )?;
    shared.require_cpu("a calibration")?;
    let chosen = target.as_ref().map(|target| model.output(target)).transpose()?;
    let model = chosen.as_ref().unwrap_or(model);
    let table = arguments.data.read_for(&model.inputs())?;
    if let Some(column) = solve {
        let solved = match *band {
            Some(level) => model.solve_exact(&table, column, level),
            None => model.solve(&table, column, interval.unwrap_or(SOLVED_LEVEL)),
        };
        return Ok(values::solved(&solved?, shared.json)?);
    }
    let mut outputs = Vec::new();
    for output in &model.outputs {
        let model = model.output(&output.target)?;
        let bounds = match (*interval, *band) {
            (Some(level), _) => Some(model.intervals(&table, level)?),
            (_, Some(level)) => Some(model.band(&table, level)?),
            _ => None,
        };
        outputs.push(values::Output { target: &output.target, predicted: model.predict(&table)?, bounds });
    }
    Ok(match &outputs[..] {
        [values::Output { predicted, bounds: None, .. }] => values::predictions(predicted, shared.json),
        [values::Output { predicted, bounds: Some(bounds), .. }] => {
            values::intervals(predicted, bounds, shared.json)
        }
        several => values::outputs(several, shared.json),
    }?)
}

fn predict_black_box(model: &BlackBox, arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { size, rival, target, interval, band, solve, .. } = arguments;
    let flags = [
        ("--size", size.is_some()),
        ("--rival", rival.is_some()),
        ("--target", target.is_some()),
        ("--interval", interval.is_some()),
        ("--band", band.is_some()),
        ("--solve", solve.is_some()),
    ];
    refuse_flags(&flags, "formulas, and this model has none")?;
    if model.kind() == Kind::Cnn && Signals::are_at(&arguments.data.path) {
        let signals = model.read_signals(&arguments.data.path)?;
        output::notes(signals.notes());
        let outputs = model.predict_signals(&signals, shared.device)?;
        return Ok(values::of_files(signals.files(), model.classes(), &outputs, shared.json)?);
    }
    let table = arguments.data.read_for(model.inputs())?;
    if model.classes().is_empty() {
        return Ok(values::predictions(&model.predict(&table, shared.device)?, shared.json)?);
    }
    Ok(values::classes(model.classes(), &model.probabilities(&table, shared.device)?, shared.json)?)
}
