//! The columns that have a part of their own in a fit: the target, the weights, error bars, groups and an order.

use evolute_table::Values;

use super::error_columns::{self, ErrorColumn};
use super::sigma::{Sigma, is_usable};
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
                "rows depend on each other either by groups or by an order: give only one of them".to_owned(),
            ));
        }
        let parts = [
            (weights, "the weights"),
            (sigma.as_ref().and_then(Sigma::column), "its sigma"),
            (groups, "the groups"),
            (order, "the order"),
        ];
        let taken: Vec<usize> = parts
            .iter()
            .filter_map(|(column, _)| *column)
            .chain(options.not_targets.iter().copied())
            .collect();
        let (target, errors) = if options.keeps_errors {
            (named.unwrap_or_else(|| error_columns::last_target(table, &taken)), Vec::new())
        } else {
            target_and_errors(table, options, named, &taken, sigma.as_ref())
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

    /// Returns the one column that can serve as the target's error bars. If a bad cell rules it out, `notes` says so.
    pub fn error_bars(
        &self,
        table: &Table,
        is_ignored: impl Fn(usize) -> bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<usize>, Error> {
        let is_own = |error: &&ErrorColumn| error.of == self.target && !is_ignored(error.column);
        let own = Vec::from_iter(self.unused_errors.iter().filter(is_own));
        let [&ErrorColumn { column, is_standard: true, .. }] = own[..] else { return Ok(None) };
        let target = &table.columns()[self.target];
        let (Values::Numbers(targets), None) = (&target.values, target.form) else { return Ok(None) };
        let sigmas = table.numbers(column)?;
        if let Some(row) = (0..table.rows()).find(|&row| !targets[row].is_nan() && !is_usable(sigmas[row])) {
            notes.push(format!(
                "{}: an error bar must be a number above 0, so this column does not weight the rows",
                table.place(row, column)
            ));
            return Ok(None);
        }
        Ok(Some(column))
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

    /// Returns a note if the target has a column of errors, for a job that does not weight the rows by it.
    pub fn note_on_unweighted(&self, table: &Table) -> Option<String> {
        let error =
            self.unused_errors.iter().find(|error| error.of == self.target && self.weights.is_none())?;
        let option = if table.is_from_file() { "--weights" } else { "weights=" };
        Some(format!(
            "every row counts alike, whatever its error in {}: to weight them, give {option} a column of 1/error**2",
            header(table, error.column)
        ))
    }

    /// Returns a note if the sigma is computed from the target.
    pub fn note_on_sigma(&self, table: &Table) -> Option<String> {
        self.sigma.as_ref().filter(|sigma| sigma.columns().contains(&self.target))?;
        let target = header(table, self.target);
        Some(format!(
            "sigma is computed from the target {target}, so rows that fell low count more than those that fell high"
        ))
    }

    /// Returns a note on the columns of errors that are no inputs, but for the `ignored` ones.
    pub fn note_on_errors(&self, table: &Table, ignored: &[usize]) -> Option<String> {
        let errors: Vec<_> =
            self.unused_errors.iter().filter(|error| !ignored.contains(&error.column)).collect();
        let name = |column: usize| &*table.columns()[column].name;
        let columns = list(errors.iter().map(|error| name(error.column)));
        let owners = list(errors.iter().map(|error| name(error.of)));
        let advice = if table.is_from_file() {
            "--columns overrides this"
        } else {
            "to make it an input, rename it, or name it in require= of a search for formulas"
        };
        match errors.len() {
            0 => None,
            1 => Some(format!("left out {columns}, as the error of {owners} ({advice})")),
            _ => Some(format!("left out {columns}, as the errors of {owners} ({advice})")),
        }
    }
}

/// Returns the target and the columns of errors, with what the template and the `sigma` say of them.
fn target_and_errors(
    table: &Table,
    options: &Options,
    named: Option<usize>,
    taken: &[usize],
    sigma: Option<&Sigma>,
) -> (usize, Vec<ErrorColumn>) {
    let last = error_columns::last_target(table, taken);
    // `2*w` is no error bar of `w`, as `0.05*y` is of `y`.
    let is_in_sigma = named != Some(last) && sigma.is_some_and(|sigma| sigma.exceeds(table, last));
    let mut taken = taken.to_vec();
    taken.extend(is_in_sigma.then_some(last));
    // A template that reads the last column is refused later. No guess may move the target to one that it reads.
    let read: Vec<usize> = options.template.iter().flat_map(|text| columns_in(table, text)).collect();
    if named.is_none() && !read.contains(&last) {
        taken.extend(read);
    }
    let (target, mut errors) = error_columns::find(table, named, &taken);
    if is_in_sigma && errors.iter().all(|error| error.column != last) {
        errors.push(ErrorColumn { column: last, of: target, is_standard: false });
    }
    (target, errors)
}

/// Returns the columns that the text of a `formula` names.
fn columns_in(table: &Table, formula: &str) -> Vec<usize> {
    formula
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter_map(|word| table.position(word))
        .collect()
}

/// Returns a column's header as a message quotes it.
pub(crate) fn header(table: &Table, column: usize) -> String {
    list([&*table.columns()[column].name])
}

/// Returns whether the `options` ask for a column as an input.
fn is_named(table: &Table, options: &Options, column: usize) -> bool {
    let mut names =
        [&options.columns, &options.require, &options.rising, &options.falling].into_iter().flatten();
    let mut formulas = options.start.iter().chain(&options.template);
    names.any(|name| table.find(name, "an input").is_ok_and(|named| named == column))
        || formulas.any(|text| columns_in(table, text).contains(&column))
}
