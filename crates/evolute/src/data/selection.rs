//! Which rows and columns of a table a search uses, and what it makes of the target.

use std::borrow::Cow;
use std::sync::Arc;

use evolute_core::{Feature, Interval, Loss, Observations};
use evolute_table::{Form, Values};
use rayon::prelude::*;

use super::categories::{MOST_GROUPS, indicator_names, lookalikes};
use super::cells::Cells;
use super::sampling::RowSampling;
use super::sigma::Sigma;
use super::special::SpecialColumns;
use crate::error::list;
use crate::options::Options;
use crate::{Error, Input, Table, Task};

/// Beyond this factor from 1, the squares of a target leave float64's range.
const LARGEST_TARGET: f64 = 1e140;

#[derive(Clone)]
pub(crate) struct Selection<'a> {
    pub inputs: Vec<Input>,
    pub target: &'a str,
    /// These are the target's labels. A regression has none.
    pub classes: Vec<String>,
    pub weights: Option<&'a str>,
    /// The target's error bars, which then give the weights of the rows.
    pub sigma: Option<Sigma>,
    pub sampling: RowSampling,
    /// The headers of the columns that describe the rows and are no inputs: those of the weights, the sigma, the
    /// groups and the order.
    pub auxiliary: Vec<&'a str>,
    /// These hold the values of each input, on every row of the table.
    cells: Vec<Cells<'a>>,
    /// Each row's target is a value, or a position in `classes`.
    pub targets: Cow<'a, [f64]>,
    pub row_weights: Option<Cow<'a, [f64]>>,
    pub loss: Loss,
    /// The columns that the loss reads.
    pub loss_columns: Vec<Cow<'a, [f64]>>,
    /// The headers of the identifiers and sparse columns that were left out unasked.
    pub doubtful: Vec<&'a str>,
    /// The headers of the columns that hold the errors of others.
    pub errors: Vec<&'a str>,
    /// The rows of the table that it has, unless it has all.
    kept: Option<Vec<usize>>,
}

/// The columns that a fit reads, by their positions in the table.
#[derive(Default)]
pub(crate) struct ChosenColumns {
    pub inputs: Vec<usize>,
    /// Each label of these columns becomes an input.
    pub groups: Vec<usize>,
    /// The loss reads these columns.
    pub loss_columns: Vec<usize>,
    /// The identifiers and sparse columns that were left out unasked.
    pub doubtful: Vec<usize>,
    /// A row must also have a label in each of these columns, whose codes are given.
    pub complete: Vec<(usize, Vec<f64>)>,
}

impl<'a> Selection<'a> {
    /// Selects the complete rows of the columns that `inputs` chooses, given the special ones. With
    /// no task, a target of text is classified. What is left out is said in `notes`.
    pub fn new(
        table: &'a Table,
        options: &Options,
        notes: &mut Vec<String>,
        inputs: impl FnOnce(&SpecialColumns, &mut Vec<String>) -> Result<ChosenColumns, Error>,
    ) -> Result<Self, Error> {
        let task = options.task;
        let header = |column: usize| table.columns()[column].name.as_str();
        let special = SpecialColumns::new(table, options)?;
        let SpecialColumns { target, weights, .. } = special;
        notes.extend(special.note_on_target(table));
        let is_text = matches!(table.columns()[target].values, Values::Text(_))
            || table.columns()[target].form == Some(Form::Boolean);
        let ChosenColumns { inputs, groups, loss_columns, doubtful, complete } = inputs(&special, notes)?;
        let grouped = groups.iter().map(|&column| table.labels(column)).collect::<Result<Vec<_>, _>>()?;
        let labels =
            task.map_or(is_text, |task| task == Task::Classify).then(|| table.labels(target)).transpose()?;
        if task.is_none() && !is_text && table.numbers(target).is_ok_and(is_zeros_and_ones) {
            notes.push(format!(
                "`{}` holds only 0 and 1, and is fitted as a number; to predict classes, give {} classify",
                header(target),
                table.option("task")
            ));
        }
        let row_weights = weights.map(|column| checked_weights(table, column, notes)).transpose()?;
        let mut wanted = inputs
            .iter()
            .chain(loss_columns.iter().filter(|column| !inputs.contains(column) && **column != target))
            .map(|&column| Ok((column, table.numbers(column)?)))
            .collect::<Result<Vec<_>, Error>>()?;
        wanted.push((
            target,
            labels.as_ref().map_or_else(|| table.target_numbers(target), |labels| Ok(&labels.codes))?,
        ));
        wanted.extend(weights.zip(row_weights));
        wanted.extend(groups.iter().zip(&grouped).map(|(&column, labels)| (column, &labels.codes[..])));
        let further =
            complete.iter().filter(|(column, _)| !inputs.contains(column) && !groups.contains(column));
        wanted.extend(further.map(|(column, codes)| (*column, &codes[..])));
        let sampling = RowSampling::read(table, special.groups, special.order)?;
        let sampled_by = special.groups.or(special.order);
        let of_sigma = special.sigma.iter().flat_map(Sigma::columns);
        let of_sigma = of_sigma.map(|column| Ok((column, table.numbers(column)?)));
        for further in of_sigma.chain(sampled_by.zip(sampling.values()).map(Ok::<_, Error>)) {
            let (column, values) = further?;
            if wanted.iter().all(|(other, _)| *other != column) {
                wanted.push((column, values));
            }
        }
        let kept = table.complete_rows(
            &wanted,
            |row| row_weights.is_none_or(|weights| weights[row] > 0.0),
            notes,
        )?;
        let rows = kept.count();
        if rows < 2 {
            return Err(Error::Table(format!(
                "a fit needs at least 2 complete rows, and {} has {rows}",
                table.name()
            )));
        }
        let numbers = |&column: &usize| Ok((column, None, Cells::Numbers(table.numbers(column)?.into())));
        let mut sources: Vec<(usize, Option<String>, Cells<'_>)> =
            inputs.iter().map(numbers).collect::<Result<_, Error>>()?;
        let loss_columns = loss_columns.iter().map(|&column| Ok(kept.of(table.numbers(column)?)));
        let loss_columns = loss_columns.collect::<Result<Vec<_>, Error>>()?;
        for (&column, labels) in groups.iter().zip(&grouped) {
            let occurring = occurring(labels.names.len(), &kept.of(&labels.codes));
            if occurring.len() > MOST_GROUPS {
                let header = header(column);
                let count = occurring.len();
                return Err(Error::Table(format!(
                    "`{header}` makes {count} groups of rows, and the most is {MOST_GROUPS}"
                )));
            }
            let names: Vec<String> = occurring.iter().map(|&code| labels.names[code].clone()).collect();
            notes.extend(lookalikes(header(column), &names));
            let codes = Arc::new(labels.codes.clone());
            for (name, code) in names.into_iter().zip(occurring) {
                sources.push((column, Some(name), Cells::Indicator { codes: codes.clone(), code }));
            }
        }
        let labelled = sources.iter().filter_map(|(column, label, _)| Some((*column, label.as_deref()?)));
        let mut spare = indicator_names(table, labelled).into_iter();
        let (classes, targets) = match &labels {
            Some(labels) => present(&labels.names, kept.of(&labels.codes).into_owned()),
            None => (Vec::new(), kept.of(table.numbers(target)?)),
        };
        notes.extend(lookalikes(header(target), &classes));
        let mut row_weights = row_weights.map(|weights| kept.of(weights));
        let sampling = match sampled_by {
            Some(column) => sampling.of_kept(&kept, header(column))?,
            None => RowSampling::Unknown,
        };
        let kept = kept.rows();
        if let (Some(sigma), []) = (&special.sigma, &*classes) {
            row_weights = Some(sigma.weights(table, kept.as_deref(), target)?.into());
        }
        let auxiliary = [weights, special.sigma_column(), sampled_by].into_iter().flatten();
        let auxiliary = auxiliary.filter(|column| sources.iter().all(|(input, ..)| input != column));
        let auxiliary = auxiliary.map(header).collect();
        let ranges: Vec<Interval> =
            sources.par_iter().map(|(.., cells)| cells.feature(kept.as_deref()).range()).collect();
        let input = |((column, category, cells), range): ((usize, Option<String>, Cells<'a>), Interval)| {
            let input = table.input(column, range);
            match category {
                Some(_) => {
                    (Input { name: spare.next().expect("each label has a name"), category, ..input }, cells)
                }
                None => (input, cells),
            }
        };
        let mut inputs: Vec<(Input, Cells<'_>)> = sources.into_iter().zip(ranges).map(input).collect();
        // Exports take the inputs in the table's order.
        inputs.sort_by_key(|(input, _)| input.position);
        let (inputs, cells) = inputs.into_iter().unzip();
        let mut selection = Self {
            inputs,
            target: header(target),
            classes,
            weights: weights.map(header),
            sigma: special.sigma,
            sampling,
            auxiliary,
            cells,
            targets,
            row_weights,
            loss: Loss::Squared,
            loss_columns,
            doubtful: doubtful.into_iter().map(header).collect(),
            errors: special.errors.iter().map(|error| header(error.column)).collect(),
            kept,
        };
        if let Some(fault) = selection.fault(task.is_none()) {
            return Err(Error::Table(format!(
                "the target `{}` of {} {fault}",
                selection.target,
                table.name()
            )));
        }
        if !selection.classes.is_empty() {
            selection.normalise_weights();
        }
        Ok(selection)
    }

    /// Returns a selection of only these `rows`, with the classes that they have and the squared loss.
    pub fn subset(&self, rows: &[usize]) -> Self {
        let gather = |values: &[f64]| Feature::new(values, None).gather(rows);
        let (classes, targets) = match &*self.classes {
            [] => (Vec::new(), gather(&self.targets).into()),
            classes => present(classes, gather(&self.targets)),
        };
        Self {
            inputs: self.inputs.clone(),
            target: self.target,
            classes,
            weights: self.weights,
            sigma: self.sigma.clone(),
            sampling: self.sampling.subset(rows),
            auxiliary: self.auxiliary.clone(),
            cells: self.cells.clone(),
            targets,
            row_weights: self.row_weights.as_deref().map(|weights| gather(weights).into()),
            loss: Loss::Squared,
            loss_columns: Vec::new(),
            doubtful: Vec::new(),
            errors: Vec::new(),
            kept: Some(rows.iter().map(|&row| self.table_row(row)).collect()),
        }
    }

    /// Brings the heaviest weight near 1, so that sums of weights are finite. Only their ratios matter to
    /// classes, and a power of two changes no digit.
    fn normalise_weights(&mut self) {
        let Some(weights) = &mut self.row_weights else { return };
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        let factor = (-heaviest.log2().round().clamp(-1000.0, 1000.0)).exp2();
        weights.to_mut().iter_mut().for_each(|weight| *weight = (*weight * factor).max(f64::MIN_POSITIVE));
    }

    /// Returns what is wrong with the target, as the end of a sentence. `guessed` if nobody named the task.
    fn fault(&self, guessed: bool) -> Option<String> {
        let largest = self.targets.iter().fold(0.0, |most, value| value.abs().max(most));
        let classes = self.classes.len();
        let rows = self.rows();
        let names = list(self.classes.iter().map(String::as_str));
        Some(match classes {
            0 if largest > LARGEST_TARGET || (largest > 0.0 && largest < LARGEST_TARGET.recip()) => {
                format!(
                    "reaches {largest:e}, and its squared errors would not fit in float64: change its unit"
                )
            }
            1 => format!("has only one class, {names}, so there is nothing to tell apart"),
            3.. if guessed && 2 * classes > rows => {
                format!(
                    "holds text that looks like names, not classes ({classes} different in {rows} rows): name another with --target, or give --task classify"
                )
            }
            _ => return None,
        })
    }

    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    /// Returns where the target of one of its rows is in `table`, for a message.
    pub fn place(&self, table: &Table, row: usize) -> String {
        table.place(self.table_row(row), table.headers().take_while(|header| *header != self.target).count())
    }

    /// Returns the row of the table that one of its rows is.
    pub fn table_row(&self, row: usize) -> usize {
        self.kept.as_ref().map_or(row, |kept| kept[row])
    }

    /// Scales the weights so that each class has the same total.
    pub fn balance(&mut self) {
        let weights = self.row_weights.get_or_insert_with(|| vec![1.0; self.targets.len()].into()).to_mut();
        balance(weights, &self.targets, self.classes.len());
    }

    pub fn with_observations<R>(&self, work: impl FnOnce(Observations<'_>) -> R) -> R {
        work(self.observations(&self.features()))
    }

    /// Returns the inputs, and then the columns that the loss reads.
    pub fn features(&self) -> Vec<Feature<'_>> {
        let inputs = self.cells.iter().map(|cells| cells.feature(self.kept.as_deref()));
        inputs.chain(self.loss_columns.iter().map(|own| Feature::new(own, None))).collect()
    }

    /// Returns the selected rows, with its own [`Selection::features`] as their columns.
    pub fn observations<'s>(&'s self, features: &'s [Feature<'s>]) -> Observations<'s> {
        Observations {
            columns: features,
            target: &self.targets,
            weights: self.row_weights.as_deref(),
            loss: &self.loss,
        }
    }
}

/// Scales the `weights` of rows that have these `targets`, so that each of the `classes` has the same total.
pub(crate) fn balance(weights: &mut [f64], targets: &[f64], classes: usize) {
    let mut totals = vec![0.0; classes];
    weights.iter().zip(targets).for_each(|(weight, &class)| totals[class as usize] += weight);
    weights.iter_mut().zip(targets).for_each(|(weight, &class)| *weight /= totals[class as usize]);
}

/// Returns those of `count` codes that some row has, in order.
fn occurring(count: usize, codes: &[f64]) -> Vec<usize> {
    let mut occurs = vec![false; count];
    codes.iter().for_each(|&code| occurs[code as usize] = true);
    (0..count).filter(|&code| occurs[code]).collect()
}

/// Returns those of `names` that some row has, and the rows' positions among them.
pub(crate) fn present(names: &[String], mut codes: Vec<f64>) -> (Vec<String>, Cow<'static, [f64]>) {
    let kept = occurring(names.len(), &codes);
    codes.iter_mut().for_each(|code| *code = kept.partition_point(|&other| other < *code as usize) as f64);
    (kept.into_iter().map(|code| names[code].clone()).collect(), codes.into())
}

fn checked_weights<'a>(table: &'a Table, column: usize, notes: &mut Vec<String>) -> Result<&'a [f64], Error> {
    let weights = table.numbers(column)?;
    if let Some(row) = weights.iter().position(|weight| *weight < 0.0) {
        return Err(Error::Table(format!(
            "{}: the weight {} is negative",
            table.place(row, column),
            weights[row]
        )));
    }
    let zeros = weights.iter().filter(|weight| **weight == 0.0).count();
    if zeros > 0 {
        notes.push(format!("left out {zeros} of {} rows for a weight of 0", table.rows()));
    }
    Ok(weights)
}

/// Returns whether the `values` that are not missing are 0 and 1, with some of each.
fn is_zeros_and_ones(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_nan() || [0.0, 1.0].contains(value))
        && values.contains(&0.0)
        && values.contains(&1.0)
}
