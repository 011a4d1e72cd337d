//! Applies the options that say what is predicted from what, which every kind of fit shares.

use super::roles::ColumnChoice;
use super::selection::Selection;
use crate::options::Options;
use crate::{Error, Table, Task};

/// Chooses the target, the inputs and the rows. What is left out of the table is said in `notes`.
pub(crate) fn select<'t>(
    table: &'t Table,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Selection<'t>, Error> {
    let choice = ColumnChoice::new(table, options)?;
    let mut selection =
        Selection::new(table, options, notes, |special, notes| choice.inputs(table, special, notes))?;
    balance(&mut selection, options)?;
    Ok(selection)
}

/// Weights the rows so that every class counts alike, if the options ask for that.
pub(crate) fn balance(selection: &mut Selection<'_>, options: &Options) -> Result<(), Error> {
    if !options.balanced {
        return Ok(());
    }
    if selection.classes.is_empty() {
        let target = selection.target;
        return Err(Error::Option(format!("classes cannot be balanced in a regression of `{target}`")));
    }
    selection.balance();
    Ok(())
}

/// Returns the options with the target, the task and the seed written out. A run that names those defaults
/// then has the same identity as one that does not.
pub(crate) fn with_defaults(options: &Options, selection: &Selection<'_>) -> Options {
    Options {
        target: Some(selection.target.to_owned()),
        task: Some(if selection.classes.is_empty() { Task::Regress } else { Task::Classify }),
        seed: Some(options.seed()),
        ..options.clone()
    }
}
