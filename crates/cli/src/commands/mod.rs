//! The commands. Each file holds one command's arguments, its `run`, and its result as text for people.
//!
//! A command checks that it can write its files before it starts work. Afterwards it tries every output before it
//! reports a failure, so that neither a full disk nor a closed pipe loses the result.

pub mod calibrate;
pub mod compare;
pub mod devices;
pub mod dynamics;
pub mod eval;
pub mod export;
pub mod fit;
pub mod flags;
pub mod inspect;
pub mod invariant;
pub mod learn;
pub mod minimize;
pub mod predict;
pub mod refit;
pub mod score;
pub mod select;
pub mod simulate;
pub mod targets;
pub mod tour;

use clap::{Parser, Subcommand};

use crate::args::Shared;
use crate::args::data::Data;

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

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Command {
    /// Find formulas that predict one column from the others
    Fit(fit::Arguments),
    /// Show how a table is understood
    Inspect(Data),
    /// Apply a saved model to a table
    Predict(predict::Arguments),
    /// Make another formula of a saved model the one that it uses
    Select(select::Arguments),
    /// Fit an edited formula as a saved model was fitted
    Refit(refit::Arguments),
    /// Give the mean loss of each formula in a file
    Score(score::Arguments),
    /// Give a formula's value on each row of a table
    Eval(eval::Arguments),
    /// Write a saved model as code, a cell formula, LaTeX or ONNX
    Export(export::Arguments),
    /// Find a formula's global minimum
    Minimize(minimize::Arguments),
    /// Fit the parameters of your own formula to a table
    Calibrate(calibrate::Arguments),
    /// Find the differential equations of time series
    Dynamics(dynamics::Arguments),
    /// Solve a saved model's differential equations, from a table's first row
    Simulate(simulate::Arguments),
    /// Find a formula that stays constant, such as an energy or a conic
    Invariant(invariant::Arguments),
    /// Find a short round trip through points
    Tour(tour::Arguments),
    /// Score every kind of model on the same folds
    Compare(compare::Arguments),
    /// List what can run here, and why the rest cannot
    Devices(devices::Arguments),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(evolute completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
