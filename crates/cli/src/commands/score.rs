//! The `score` command.

use std::io;
use std::path::PathBuf;

use clap::ValueEnum;
use evolute::{Error, Precision, Scoring, json};

use crate::args::Shared;
use crate::args::data::{Data, STANDARD_INPUT, is_stdin};
use crate::error::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file with one formula on each line, or - for standard input
    pub formulas: PathBuf,
    #[command(flatten)]
    pub data: Data,
    /// The column to compare with [default: the last]
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// A loss by name or as a formula, as for fit [default: squared]
    #[arg(long, value_name = "NAME|FORMULA", allow_hyphen_values = true)]
    pub loss: Option<String>,
    /// Compute in float64, or in float32, which is faster and keeps 7 digits
    #[arg(long, value_enum, default_value = "64")]
    pub precision: Bits,
    /// Whether a GPU interprets the formulas or compiles them
    #[arg(long, value_enum, default_value = "auto")]
    pub mode: Mode,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Bits {
    #[value(name = "32")]
    Single,
    #[value(name = "64")]
    Double,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    Auto,
    Interpret,
    Compile,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let path = &arguments.formulas;
    if is_stdin(path) && is_stdin(&arguments.data.path) {
        return Err(Error::Option(
            "the formulas and the table cannot both come from standard input".to_owned(),
        )
        .into());
    }
    let table = arguments.data.read()?;
    let precision = match arguments.precision {
        Bits::Single => Precision::F32,
        Bits::Double => Precision::F64,
    };
    let mode = match arguments.mode {
        Mode::Auto => evolute::Mode::Auto,
        Mode::Interpret => evolute::Mode::Interpret,
        Mode::Compile => evolute::Mode::Compile,
    };
    let mut scoring = Scoring::new().precision(precision).device(shared.device).mode(mode);
    if let Some(loss) = &arguments.loss {
        scoring = scoring.loss(loss);
    }
    if let Some(target) = &arguments.target {
        scoring = scoring.target(target);
    }
    let scores = if is_stdin(path) {
        scoring.score_from(io::stdin().lock(), STANDARD_INPUT, &table)
    } else {
        scoring.score_file(path, &table)
    }?;
    output::notes(&scores.notes);
    if shared.json {
        return Ok(output::json(json::scores(&scores))?);
    }
    output::tell("note", &format!("scored on {} rows, on {}", scores.rows, scores.device));
    Ok(output::column("loss", scores.losses.into_iter().map(|loss| loss.unwrap_or(f64::NAN)))?)
}
