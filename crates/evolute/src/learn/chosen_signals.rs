//! The examples that a convolutional network learns from, among signals or among the rows of a table.

use evolute_core::{Loss, Observations};

use super::convolutional::signals_of;
use crate::data::selection::{Selection, balance, present};
use crate::error::list;
use crate::options::Options;
use crate::signals::{Target, spelled, tensor_shape};
use crate::{Cnn, Error, Signals, Table, Task};

/// These are the signals that have a weight above 0.
pub(super) struct ChosenSignals {
    pub rows: Vec<usize>,
    /// It has only these rows, and their classes.
    pub target: Target,
    weights: Option<Vec<f64>>,
}

impl ChosenSignals {
    pub fn new(signals: &Signals, options: &Options, notes: &mut Vec<String>) -> Result<Self, Error> {
        let refuse = |fault: String| Err(Error::Table(fault));
        let Some(Target { name, classes, values }) = &signals.target else {
            return refuse("the signals have no labels and no targets to learn from".to_owned());
        };
        let task = if classes.is_empty() { Task::Regress } else { Task::Classify };
        if options.target.is_some()
            || options.weights.is_some()
            || !options.columns.is_empty()
            || !options.ignore.is_empty()
        {
            return Err(Error::Option(
                "a target, weights or inputs are named as columns, and signals or a folder have none"
                    .to_owned(),
            ));
        }
        if options.task.is_some_and(|asked| asked != task) || (options.balanced && classes.is_empty()) {
            let kind = if classes.is_empty() {
                "numbers, and have no classes"
            } else {
                "classes, and cannot be regressed on"
            };
            return Err(Error::Option(format!("the targets of these examples are {kind}")));
        }
        if let Some(index) = signals.are_finite().iter().position(|is_finite| !is_finite) {
            return refuse(format!(
                "the example at {} has a value that is not finite in float32",
                signals.name_of(index)
            ));
        }
        let rows = Vec::from_iter(
            (0..signals.count())
                .filter(|&row| signals.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)),
        );
        if rows.len() < signals.count() {
            notes.push(format!(
                "left out {} of {} examples for a weight of 0",
                signals.count() - rows.len(),
                signals.count()
            ));
        }
        if rows.len() < 2 {
            return refuse(format!("a fit needs at least 2 examples, and has {}", rows.len()));
        }
        let kept = |all: &Vec<f64>| Vec::from_iter(rows.iter().map(|&row| all[row]));
        let (classes, values) = if classes.is_empty() {
            (Vec::new(), kept(values).into())
        } else {
            present(classes, kept(values))
        };
        if let [only] = &classes[..] {
            return refuse(format!(
                "there is only one class, {}, so there is nothing to tell apart",
                list([&**only])
            ));
        }
        let mut weights = signals.weights.as_ref().map(kept);
        if options.balanced {
            balance(weights.get_or_insert_with(|| vec![1.0; rows.len()]), &values, classes.len());
        }
        Ok(Self {
            target: Target { name: name.clone(), classes, values: values.into_owned() },
            rows,
            weights,
        })
    }

    /// Returns the targets and the weights, without columns.
    pub fn observations(&self) -> Observations<'_> {
        Observations {
            columns: &[],
            target: &self.target.values,
            weights: self.weights.as_deref(),
            loss: &Loss::Squared,
        }
    }

    /// Returns a text that differs if the data do.
    pub fn checksum(&self, signals: &Signals) -> String {
        let mut sum = crc32fast::Hasher::new();
        for &row in &self.rows {
            sum.update(
                Vec::from_iter(signals.example(row).iter().map(|value| value.to_le_bytes())).as_flattened(),
            );
        }
        self.target
            .values
            .iter()
            .chain(self.weights.iter().flatten())
            .for_each(|value| sum.update(&value.to_le_bytes()));
        format!(
            "{} examples of {} with the checksum {:08x}",
            self.rows.len(),
            spelled(signals.shape),
            sum.finalize()
        )
    }
}

/// Returns the selected rows of a `table` as signals.
pub(super) fn signals_in(options: &Cnn, selection: &Selection<'_>, table: &Table) -> Result<Signals, Error> {
    let inputs = &selection.inputs;
    if let Some(input) = inputs.iter().find(|input| input.category.is_some()) {
        return Err(Error::Table(format!(
            "the column {} holds categories, which are no part of a signal: ignore it",
            list([&*input.column])
        )));
    }
    if let Some(input) = inputs.iter().find(|input| input.max.max(-input.min) > f64::from(f32::MAX)) {
        return Err(Error::Table(format!(
            "{} of {} is too large for float32: change the unit",
            list([&*input.column]),
            table.name()
        )));
    }
    let whole = [inputs.len()];
    let shape = tensor_shape(if options.shape.is_empty() { &whole } else { &options.shape })?;
    if shape.size() != inputs.len() {
        return Err(Error::Option(format!(
            "the shape {} has {} values, and {} has {} inputs for {}, from {} to {}",
            spelled(shape),
            shape.size(),
            table.name(),
            inputs.len(),
            list([selection.target]),
            list([&*inputs[0].column]),
            list([&*inputs[inputs.len() - 1].column])
        )));
    }
    signals_of(&selection.features(), shape)
}
