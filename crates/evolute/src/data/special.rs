//! The columns that have a part of their own in a fit: the target, the weights, error bars, groups and an order.

use super::error_columns::{self, ErrorColumn};
use super::sigma::Sigma;
use crate::error::list;
use crate::options::Options;
use crate::{Error, Table};

/// Those columns, by their positions in the table.
pub(crate) struct SpecialColumns {
    pub target: usize,
    pub weights: Option<usize>,
    pub sigma: Option<Sigma>,
    pub groups: Option<usize>,
    pub order: Option<usize>,
    /// Every column that holds another's errors.
    pub errors: Vec<ErrorColumn>,
    /// Those of the `errors` to which the user has given no part.
    pub unused_errors: Vec<ErrorColumn>,
    is_target_named: bool,
}

impl SpecialColumns {
    /// Finds the columns that the `options` name, and the target if they name none.
    pub fn new(table: &Table, options: &Options) -> Result<Self, Error> {
        let find =
            |name: &Option<String>, role| name.as_deref().map(|name| table.find(name, role)).transpose();
        let weights = find(&options.weights, "the weights")?;
        let groups = find(&options.groups, "the groups")?;
        let order = find(&options.order, "the order")?;
        let named = find(&options.target, "the target")?;
        let sigma = options.sigma.as_deref().map(|text| Sigma::read(text, table)).transpose()?;
        if groups.is_some() && order.is_some() {
            return Err(Error::Option(
                "rows are held out either by groups or by an order: give only one of them".to_owned(),
            ));
        }
        let parts = [
            (weights, "the weights"),
            (sigma.as_ref().and_then(Sigma::column), "its sigma"),
            (groups, "the groups"),
            (order, "the order"),
        ];
        let taken: Vec<usize> = parts.iter().filter_map(|(column, _)| *column).collect();
        let (target, errors) = if options.keeps_errors {
            (named.unwrap_or_else(|| error_columns::last_target(table, &taken)), Vec::new())
        } else {
            error_columns::find(table, named, &taken)
        };
        if let Some((_, part)) = parts.iter().find(|(column, _)| *column == Some(target)) {
            let header = &table.columns()[target].name;
            return Err(Error::Option(format!("`{header}` cannot be both the target and {part}")));
        }
        let is_unused =
            |error: &&ErrorColumn| !taken.contains(&error.column) && !is_named(table, options, error.column);
        let unused_errors = errors.iter().filter(is_unused).copied().collect();
        Ok(Self {
            target,
            weights,
            sigma,
            groups,
            order,
            errors,
            unused_errors,
            is_target_named: named.is_some(),
        })
    }

    /// Returns the column that the sigma is, unless it is a formula.
    pub fn sigma_column(&self) -> Option<usize> {
        self.sigma.as_ref().and_then(Sigma::column)
    }

    /// Returns a note if the last column would have been the target, had it not held errors.
    pub fn note_on_target(&self, table: &Table) -> Option<String> {
        let last = self.unused_errors.last()?;
        if self.is_target_named || last.column < self.target {
            return None;
        }
        let [target, error, of] = [self.target, last.column, last.of].map(|column| header(table, column));
        let advice =
            if table.is_from_file() { "--target overrides this" } else { "name a target to override this" };
        Some(format!("took {target} as the target, since {error} looks like the error of {of} ({advice})"))
    }

    /// Returns a note on the columns of errors that are no inputs, but for the `ignored` ones.
    pub fn note_on_errors(&self, table: &Table, ignored: &[usize]) -> Option<String> {
        let errors: Vec<_> =
            self.unused_errors.iter().filter(|error| !ignored.contains(&error.column)).collect();
        let name = |column: usize| &*table.columns()[column].name;
        let columns = list(errors.iter().map(|error| name(error.column)));
        let owners = list(errors.iter().map(|error| name(error.of)));
        let advice =
            if table.is_from_file() { "--columns overrides this" } else { "rename it to make it an input" };
        match errors.len() {
            0 => None,
            1 => Some(format!("left out {columns}, as the error of {owners} ({advice})")),
            _ => Some(format!("left out {columns}, as the errors of {owners} ({advice})")),
        }
    }
}

/// Returns a column's header as a message quotes it.
pub(crate) fn header(table: &Table, column: usize) -> String {
    list([&*table.columns()[column].name])
}

/// Returns whether the `options` ask for a column as an input.
fn is_named(table: &Table, options: &Options, column: usize) -> bool {
    let mut names =
        [&options.columns, &options.require, &options.rising, &options.falling].into_iter().flatten();
    let formulas = options.start.iter().chain(&options.template);
    let mut words = formulas.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    names.any(|name| table.find(name, "an input").is_ok_and(|named| named == column))
        || words.any(|word| table.position(word) == Some(column))
}
