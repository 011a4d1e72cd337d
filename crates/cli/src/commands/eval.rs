//! The `eval` command.

use crate::args::Shared;
use crate::args::data::Data;
use crate::error::Failure;
use crate::output::values;

#[derive(clap::Args)]
pub struct Arguments {
    /// A formula over the table's columns, such as "sqrt(x**2 + y**2)"
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    #[command(flatten)]
    pub data: Data,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let table = arguments.data.read_for(&[])?;
    let computed = evolute::eval(&arguments.formula, &table, shared.device)?;
    Ok(values::values(&computed, shared.json)?)
}
