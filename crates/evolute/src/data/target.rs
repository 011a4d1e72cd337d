//! The options that say what is predicted from what, which every kind of fit shares.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::roles::Choice;
use super::selection::Selection;
use crate::{Error, Table};

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// A number, by default under squared error.
    Regress,
    /// One of a few labels, under log loss.
    Classify,
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "regress" => Ok(Task::Regress),
            "classify" => Ok(Task::Classify),
            _ => Err(Error::Option(format!("unknown task `{name}`: choose regress or classify"))),
        }
    }
}

/// Messages about a checkpoint call each field by its name here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TargetOptions {
    pub target: Option<String>,
    pub weights: Option<String>,
    pub task: Option<Task>,
    pub balanced: bool,
    pub columns: Vec<String>,
    pub ignore: Vec<String>,
    /// Whether identifiers and sparse columns are inputs, as they are in the checkpoint that the run resumes.
    pub keeps_doubtful: bool,
}

impl TargetOptions {
    /// What is left out of the table is said in `notes`.
    pub fn select<'t>(&self, table: &'t Table, notes: &mut Vec<String>) -> Result<Selection<'t>, Error> {
        let choice = Choice::new(table, self)?;
        let mut selection = Selection::new(table, self, notes, |target, weights, notes| {
            choice.inputs(table, target, weights, notes)
        })?;
        self.balance(&mut selection)?;
        Ok(selection)
    }

    pub fn balance(&self, selection: &mut Selection<'_>) -> Result<(), Error> {
        if self.balanced && selection.classes.is_empty() {
            let target = selection.target;
            return Err(Error::Option(format!("classes cannot be balanced in a regression of `{target}`")));
        } else if self.balanced {
            selection.balance();
        }
        Ok(())
    }

    /// With the target and the task that were found, so that to name them makes no other run of it.
    pub fn resolved(&self, selection: &Selection<'_>) -> Self {
        let task = Some(if selection.classes.is_empty() { Task::Regress } else { Task::Classify });
        Self { target: Some(selection.target.to_owned()), task, ..self.clone() }
    }
}

/// The methods that set the [`TargetOptions`] in these fields of a builder.
macro_rules! target_setters {
    ($($field:ident).+) => {
        /// The column to predict: by default the last.
        pub fn target(mut self, column: impl Into<String>) -> Self {
            self.$($field).+.target = Some(column.into());
            self
        }

        /// A column with each row's weight, such as 1 over its variance.
        pub fn weights(mut self, column: impl Into<String>) -> Self {
            self.$($field).+.weights = Some(column.into());
            self
        }

        /// Chooses a column as an input. Once any is chosen, the rest are left out.
        pub fn column(mut self, column: impl Into<String>) -> Self {
            self.$($field).+.columns.push(column.into());
            self
        }

        /// Leaves a column out of the inputs.
        pub fn ignore(mut self, column: impl Into<String>) -> Self {
            self.$($field).+.ignore.push(column.into());
            self
        }

        /// By default a target of text or of truth values is classified, and one of numbers is not.
        pub fn task(mut self, task: $crate::Task) -> Self {
            self.$($field).+.task = Some(task);
            self
        }

        /// Whether to weight the rows so that every class counts alike.
        pub fn balanced(mut self, balanced: bool) -> Self {
            self.$($field).+.balanced = balanced;
            self
        }
    };
}
pub(crate) use target_setters;
