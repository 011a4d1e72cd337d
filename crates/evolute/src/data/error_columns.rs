//! Tells the columns that hold another's errors, which are no target and no input unless the user says so.
//!
//! A name such as `y_err` beside `y` is enough, if no value is negative. But `sigma` is also a stress or a width,
//! `dy` a step or a derivative, and `error` the result of a study. To drop such a column would lose the law, so
//! its values must look like error bars too.

use evolute_gp::median;
use evolute_table::{Form, Values};

use super::association::{follows, follows_beyond, is_explained, rank_correlation, roughness, sample};
use super::error_names::{self, ErrorName};
use super::roles::{cells, may_be_target};
use crate::Table;

/// The target's errors are at most this share of its values or of their spread.
const LARGEST_OF_TARGET: f64 = 0.5;
/// Inputs are set more exactly than a target is measured.
const LARGEST_OF_INPUT: f64 = 0.15;
/// Values scatter by at least their errors, so those are seldom this many times their standard deviation.
const LARGEST_OF_SPREAD: f64 = 1.5;
/// Errors are a fixed share of the values if half of the shares are within this fraction of the median one.
const FIXED_SHARE: f64 = 0.15;
/// A column that is smoother than this, in units of its supposed errors, does not have those errors.
const LEAST_ROUGHNESS: f64 = 0.15;
/// Up to this roughness, the supposed errors account for a column's scatter.
const USUAL_ROUGHNESS: f64 = 2.5;
/// Beyond this one they are far too small for it.
const MOST_ROUGHNESS: f64 = 10.0;
/// Errors that are computed from the values, as those of counts are, have at least this rank correlation with them.
const COMPUTED: f64 = 0.95;
/// A column is compared with at most this many others.
const MOST_OTHERS: usize = 30;

/// A column that holds the errors of another.
#[derive(Clone, Copy)]
pub(crate) struct ErrorColumn {
    pub column: usize,
    pub of: usize,
    /// Whether its name promises one standard deviation, in the unit of the other column.
    pub is_standard: bool,
}

/// Returns the last column that may be a target and is not `taken`.
pub(super) fn last_target(table: &Table, taken: &[usize]) -> usize {
    let is_free = |column: &usize| !taken.contains(column) && may_be_target(table, *column);
    (0..table.columns().len()).rfind(is_free).unwrap_or(0)
}

/// Returns the target and the columns of errors. Unless it is `named`, the target is the last column that holds
/// no errors and is not `taken`. To name that same target changes nothing.
pub(super) fn find(table: &Table, named: Option<usize>, taken: &[usize]) -> (usize, Vec<ErrorColumn>) {
    let mut names = error_names::find(table);
    if let Some(target) = named.filter(|_| !table.is_from_file()) {
        attach_last_to_target(table, &mut names, target, taken);
    }
    names.retain(|name| is_candidate(table, name));
    // A fit needs a target and an input.
    if names.len() + 2 > table.columns().len() {
        names.clear();
    }
    let last_beside = |errors: Vec<usize>| last_target(table, &[taken, &errors].concat());
    let target = named.unwrap_or_else(|| {
        let likely = last_beside(names.iter().map(|name| name.column).collect());
        // A plainly named error may turn out to be an input, but not the target.
        let plain = names.iter().filter(|name| !name.is_ambiguous).map(|name| name.column);
        last_beside(confirmed(table, &names, likely).iter().map(|error| error.column).chain(plain).collect())
    });
    (target, confirmed(table, &names, target))
}

/// Returns the columns of errors of a table that has no target. Only plain names such as `y_err` count.
pub(crate) fn plainly_named(table: &Table) -> Vec<usize> {
    let is_plain = |name: &ErrorName| !name.is_ambiguous && !name.is_bare && is_candidate(table, name);
    error_names::find(table).into_iter().filter(is_plain).map(|name| name.column).collect()
}

/// Reads a bare name that ends the inputs as the error of the `target`, if its values bear that out. Python gives
/// the target apart, so no column can stand after it.
fn attach_last_to_target(table: &Table, names: &mut [ErrorName], target: usize, taken: &[usize]) {
    let last = (0..target).rfind(|column| !taken.contains(column));
    let Some(at) = names.iter().position(|name| name.is_bare && Some(name.column) == last) else { return };
    let name = ErrorName { of: target, ..names[at] };
    if !is_candidate(table, &name) || !behaves_as_error_bars(table, &name, names) {
        return;
    }
    let [errors, targets] = [name.column, target].map(|column| cells(&table.columns()[column]));
    let inputs = inputs_beside(table, &name, names);
    // Inputs are expected here, so a word such as `sigma` needs evidence in its favour.
    let is_scatter = |input: &&[f64]| roughness(targets, input, errors).is_some_and(|r| r < USUAL_ROUGHNESS);
    let is_input = |input: &&[f64]| follows_beyond(targets, input, errors) && !follows(errors, input);
    if (!name.is_ambiguous || inputs.iter().any(is_scatter)) && !inputs.iter().any(is_input) {
        names[at] = name;
    }
}

/// Returns a column's values, if they are quantities.
fn quantities(table: &Table, column: usize) -> Option<&[f64]> {
    let column = &table.columns()[column];
    match &column.values {
        Values::Numbers(numbers) if column.form != Some(Form::Boolean) => Some(numbers),
        _ => None,
    }
}

/// Returns whether the signs and the size of a column allow it to be the error that it is named as.
fn is_candidate(table: &Table, name: &ErrorName) -> bool {
    let (Some(errors), Some(_)) = (quantities(table, name.column), quantities(table, name.of)) else {
        return false;
    };
    let is_plain = !name.is_ambiguous && !name.is_bare;
    errors.iter().all(|error| error.is_nan() || *error >= 0.0)
        && errors.iter().any(|error| *error > 0.0)
        && (is_plain || relative_size(table, name) <= LARGEST_OF_TARGET)
}

/// Returns the typical error as a share of the values or of their standard deviation, whichever is less.
fn relative_size(table: &Table, name: &ErrorName) -> f64 {
    let rows = sample([name.column, name.of].map(|column| cells(&table.columns()[column])));
    let spread = spread(&rows);
    let shares = rows.iter().map(|[error, value]| error / value.abs().max(spread));
    median(shares.filter(|share| !share.is_nan()).collect()).unwrap_or(f64::INFINITY)
}

/// Returns the standard deviation of the values in pairs of an error and a value.
fn spread(rows: &[[f64; 2]]) -> f64 {
    let count = rows.len() as f64;
    let mean = rows.iter().map(|[_, value]| value).sum::<f64>() / count;
    (rows.iter().map(|[_, value]| (value - mean).powi(2)).sum::<f64>() / count).sqrt()
}

/// Returns those of the candidates that hold errors, if this is the `target`.
fn confirmed(table: &Table, names: &[ErrorName], target: usize) -> Vec<ErrorColumn> {
    let is_of_target = |name: &ErrorName| {
        name.of == target && (!name.is_ambiguous || behaves_as_error_bars(table, name, names))
    };
    let target_has_errors = names.iter().any(is_of_target);
    let is_of_input = |name: &ErrorName| {
        // The last of `x, y, dx` is more likely a result, unless there is a `dy` too.
        let is_in_place = !name.is_bare && (name.column < target || target_has_errors);
        name.of != target
            && (!name.is_ambiguous || (is_in_place && relative_size(table, name) <= LARGEST_OF_INPUT))
            && !informs(table, name, target)
    };
    let errors =
        names.iter().filter(|name| name.column != target && (is_of_target(name) || is_of_input(name)));
    errors.map(|&ErrorName { column, of, is_standard, .. }| ErrorColumn { column, of, is_standard }).collect()
}

/// Returns the values of the columns that could explain the one whose error `name` would be.
fn inputs_beside<'t>(table: &'t Table, name: &ErrorName, names: &[ErrorName]) -> Vec<&'t [f64]> {
    let is_input = |column: &usize| *column != name.of && names.iter().all(|name| name.column != *column);
    let inputs = (0..table.columns().len()).filter(is_input).map(|column| cells(&table.columns()[column]));
    inputs.filter(|cells| !cells.is_empty()).take(MOST_OTHERS).collect()
}

/// Returns whether a column stands to the target as error bars do. Those follow nothing, or follow the inputs as
/// the target does, or are a fixed share of it. A further input follows only the target, and a result follows
/// columns that are independent of each other.
fn behaves_as_error_bars(table: &Table, name: &ErrorName, names: &[ErrorName]) -> bool {
    let [errors, target] = [name.column, name.of].map(|column| cells(&table.columns()[column]));
    let inputs = inputs_beside(table, name, names);
    let follows_an_input = |column: &[f64]| inputs.iter().any(|input| follows(column, input));
    let follows_the_target = follows(errors, target);
    let rows = sample([errors, target]);
    let is_share = follows_the_target && is_fixed_share(&rows);
    if !is_share && !follows_an_input(errors) {
        if follows_the_target {
            return false;
        }
        // On few rows, a result may follow no single column clearly.
        if !is_explained(errors, &[&inputs[..], &[target]].concat()) {
            return true;
        }
    }
    let roughnesses: Vec<f64> = inputs.iter().filter_map(|input| roughness(target, input, errors)).collect();
    let is_too_smooth = roughnesses.iter().any(|roughness| *roughness < LEAST_ROUGHNESS);
    // Along one of several inputs, the others make a target rough whatever its errors are.
    let is_too_rough = inputs.len() == 1
        && roughnesses.iter().any(|roughness| *roughness > MOST_ROUGHNESS)
        && !is_share
        && rank_correlation(errors, target) < COMPUTED;
    let is_too_narrow =
        median(rows.iter().map(|[error, _]| *error).collect()) > Some(LARGEST_OF_SPREAD * spread(&rows));
    (is_share || follows_an_input(target) || is_explained(target, &inputs))
        && !(is_too_narrow || is_too_smooth || is_too_rough)
}

/// Returns whether pairs of an error and a value have about one ratio.
fn is_fixed_share(rows: &[[f64; 2]]) -> bool {
    let shares = rows.iter().map(|[error, value]| error / value.abs());
    let shares: Vec<f64> = shares.filter(|share| share.is_normal()).collect();
    let Some(typical) = median(shares.clone()) else { return false };
    2 * shares.iter().filter(|&share| (share / typical - 1.0).abs() < FIXED_SHARE).count() > shares.len()
}

/// Returns whether a supposed error of an input says something of the `target` that the input does not.
fn informs(table: &Table, name: &ErrorName, target: usize) -> bool {
    let [errors, input, target] =
        [name.column, name.of, target].map(|column| cells(&table.columns()[column]));
    !target.is_empty()
        && (follows(target, errors) || follows_beyond(target, input, errors))
        && !follows(errors, input)
}
