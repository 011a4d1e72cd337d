//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use evolute::{Device, Devices, Kind};

use crate::data::{Aim, Data};
use crate::effort::Effort;

/// Finds a short formula that explains a table, or the optimum of a formula.
#[derive(Parser)]
#[command(
    name = "evolute",
    version,
    max_term_width = 100,
    after_help = "Example:\n  evolute inspect data.csv\n  evolute fit data.csv --target y --out model.json\n  evolute predict model.json new.csv"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// Where formulas run: auto, cpu, cuda[:N] or opencl[:N]. For fit, also a list with commas, or all
    #[arg(long = "device", id = "device", global = true, default_value = "auto", value_name = "DEVICE")]
    pub devices: Devices,
    /// The one of them, for any work but a search for formulas.
    #[arg(skip)]
    pub device: Device,
    #[arg(skip)]
    pub connect: Option<crate::islands::Connect>,
    /// CPU threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<usize>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Command {
    /// Find formulas that predict one column from the others
    Fit(Fit),
    /// Show how a table is understood
    Inspect(Data),
    /// Apply a saved model to a table
    Predict(Predict),
    /// Give the mean loss of each formula in a file
    Score(Score),
    /// Give a formula's value on each row of a table
    Eval(Eval),
    /// Write a saved model as code, a cell formula, LaTeX or ONNX
    Export(crate::export::Arguments),
    /// Find a formula's global minimum
    Minimize(crate::minimize::Arguments),
    /// Fit the parameters of your own formula to a table
    Calibrate(crate::calibrate::Arguments),
    /// Find a short round trip through points
    Tour(crate::tour::Arguments),
    /// Score every kind of model on the same folds
    Compare(crate::compare::Arguments),
    /// List what can run here, and why the rest cannot
    Devices,
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(evolute completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    pub data: Data,
    #[command(flatten)]
    pub aim: Aim,
    /// The kind of model: tree, linear-gp, mlp or knn
    #[arg(long, value_name = "KIND", default_value = "tree")]
    pub model: Kind,
    /// The operators to use besides + - * [default: /,**,sqrt,exp,log,sin,cos,tanh]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub ops: Option<String>,
    /// The most operators, variables and constants in a formula, for each class [default: 64]
    #[arg(long, value_name = "N")]
    pub max_size: Option<usize>,
    #[command(flatten)]
    pub effort: Effort,
    /// Save the model here, for predict
    #[arg(long, value_name = "MODEL")]
    pub out: Option<PathBuf>,
    /// Write a page about the result here, to open in a browser
    #[arg(long, value_name = "HTML")]
    pub report: Option<PathBuf>,
    /// Show where the time went
    #[arg(long)]
    pub profile: bool,
    #[command(flatten)]
    pub learn: crate::learn::Arguments,
    #[command(flatten)]
    pub checkpoint: crate::checkpoint::Arguments,
    #[command(flatten)]
    pub islands: crate::islands::Arguments,
    #[command(flatten)]
    pub knowledge: crate::knowledge::Arguments,
}

#[derive(Args)]
pub struct Predict {
    /// A file saved by fit --out
    pub model: PathBuf,
    #[command(flatten)]
    pub data: Data,
    /// Use the best formula of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    pub size: Option<usize>,
    /// Also give the bounds that hold a new observation with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub interval: Option<f64>,
}

#[derive(Args)]
pub struct Score {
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

#[derive(Args)]
pub struct Eval {
    /// A formula over the table's columns, such as "sqrt(x**2 + y**2)"
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    #[command(flatten)]
    pub data: Data,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "give a number of seconds above 0 and below 1e19".to_owned())
}
