//! A fitted network or set of neighbours, and its predictions.

use std::sync::Arc;

use evolute_core::{Feature, Halt};
use evolute_network::Network;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::knn::{self, Memory};
use super::{batches, processor};
use crate::model::Schema;
use crate::model::formula::softmax;
use crate::predict::matching::Matched;
use crate::{Device, Error, Input, Kind, Method, Neighbours, Table, Values};

/// A model without a formula. A [`Learner`](crate::Learner) makes one.
#[derive(Clone, Debug)]
pub struct BlackBox {
    pub(crate) schema: Arc<Schema>,
    pub(crate) body: Arc<Body>,
    pub(crate) training: Learning,
}

#[derive(Debug)]
pub(crate) enum Body {
    Network(Network),
    Memory(Memory),
}

/// How a black box was fitted, and how well it should do.
///
/// A loss is the weighted mean squared error, or the log loss if there are classes. It is `None` if
/// it is not finite. A score is R2, or the weighted accuracy if there are classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Learning {
    /// What was asked for.
    pub method: Method,
    /// The rows that were kept.
    pub rows: usize,
    /// The loss of the best constant.
    pub baseline: f64,
    /// On the training rows, or on a sample of them if they are many.
    pub loss: Option<f64>,
    /// On those same rows.
    pub score: Option<f64>,
    /// On the rows that chose the best epoch or number of neighbours, which flatters it a little.
    pub expected_loss: Option<f64>,
    /// On those same rows.
    pub expected_score: Option<f64>,
    /// How many those were. Neighbours leave them out one at a time.
    pub held_out_rows: usize,
    /// Whether a second network was then trained on all rows, and is the model.
    pub refitted: bool,
    /// The epoch or the number of neighbours that did best, or the number that was asked for.
    pub chosen: u64,
    /// Some epochs or numbers of neighbours, each with its loss on those rows. Neighbours of classes
    /// are judged by the squared error of their probabilities. At most 200.
    pub history: Vec<(u64, f64)>,
    /// The source of every random choice.
    pub seed: u64,
    /// The epochs that it ran. With the seed and the device, they repeat it.
    pub generations: u64,
    /// The device that it ran on.
    pub device: String,
    /// The columns that were chosen as inputs by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The columns that were left out of the inputs by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The column of weights, if there was one.
    pub weights: Option<String>,
    /// Whether the rows were weighted so that every class counts alike.
    pub balanced: bool,
}

impl BlackBox {
    /// [`Kind::Mlp`] or [`Kind::Knn`].
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// The labels that it chooses among, in order. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.schema.classes
    }

    /// The header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.schema.target
    }

    /// The columns that it reads, in the table's order.
    pub fn inputs(&self) -> &[Input] {
        &self.schema.inputs
    }

    /// How it was fitted.
    pub fn training(&self) -> &Learning {
        &self.training
    }

    /// A network's weights, or the inputs and targets of the rows that neighbours are found among.
    pub fn size(&self) -> usize {
        match &*self.body {
            Body::Network(network) => network.weights.len(),
            Body::Memory(memory) => memory.points.len() + memory.targets.len(),
        }
    }

    /// What it is, in a few words: `the 7 nearest of 342 rows`.
    pub fn description(&self) -> String {
        match &*self.body {
            Body::Network(Network { shape, weights, .. }) => {
                let widths: Vec<String> = shape.widths.iter().map(usize::to_string).collect();
                format!(
                    "a {} network of {} weights ({})",
                    widths.join("-"),
                    weights.len(),
                    shape.activation.name()
                )
            }
            Body::Memory(Memory { k, targets, metric, scaling, .. }) => {
                let scaled = if scaling.is_some() { ", on scaled columns" } else { "" };
                format!("the {k} nearest of {} rows ({metric}{scaled})", targets.len())
            }
        }
    }

    /// A prediction for each row of `table`, in float64: a value, or the position of the likeliest of
    /// the classes. Columns are matched by header. A row with a missing or infinite input gives NaN.
    pub fn predict(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let computed = self.outputs(table, device)?;
        Ok(if self.classes().is_empty() {
            computed
        } else {
            Values { values: computed.likeliest(self.classes().len()), ..computed }
        })
    }

    /// The probability of each class on the first row of `table`, then on the next, and so on.
    pub fn probabilities(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.classes().is_empty() {
            return Err(Error::Option("the model is a regression, and gives no probabilities".to_owned()));
        }
        self.outputs(table, device)
    }

    /// The `k` nearest training rows to each row of `inputs`, or else to each training row, as a model of
    /// neighbours measures distance. They are counted among the rows that were kept.
    pub fn neighbours(&self, inputs: Option<&[f64]>, k: usize, device: Device) -> Result<Neighbours, Error> {
        match &*self.body {
            Body::Memory(memory) => memory.nearest(inputs, k, device),
            Body::Network(_) => Err(Error::Option("a network keeps no rows to be neighbours".to_owned())),
        }
    }

    pub(crate) fn outputs(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let Matched { values, columns, notes, warnings } =
            self.schema.values_in(table, &Vec::from_iter(0..self.inputs().len()))?;
        let features: Vec<Feature<'_>> = values.iter().map(|cells| cells.feature(None)).collect();
        if let Body::Memory(memory) = &*self.body {
            knn::check_directions(memory.metric, &features, |row| table.place(row, columns[0]))?;
        }
        let rows = Vec::from_iter(0..table.rows());
        let computed = self.outputs_on(&features, &rows, usize::MAX, device, &Halt::default())?;
        Ok(Values { notes: [notes, computed.notes].concat(), warnings, ..computed })
    }

    /// The rows that it predicts in about a tenth of a second.
    pub(crate) fn brief_batch(&self) -> usize {
        match &*self.body {
            Body::Network(network) => batches::for_network(network.weights.len()),
            Body::Memory(memory) => batches::for_neighbours(memory.points.len()),
        }
    }

    /// The outputs on `rows` of its inputs, `batch` at a time, or on those that are done when `halt` is due.
    pub(crate) fn outputs_on(
        &self,
        features: &[Feature<'_>],
        rows: &[usize],
        batch: usize,
        device: Device,
        halt: &Halt,
    ) -> Result<Values, Error> {
        let (mut values, mut notes, mut name, mut missing) =
            (Vec::new(), Vec::new(), processor::cpu_name(), 0);
        let done = batches::in_batches(features, rows, batch, halt, |inputs| {
            let (mut computed, incomplete) = self.compute(inputs, device)?;
            values.append(&mut computed.values);
            notes.append(&mut computed.notes);
            (name, missing) = (computed.device, missing + incomplete);
            Ok(())
        })?;
        notes.dedup();
        notes.extend(missing_note(missing, done));
        Ok(Values { values, device: name, notes, warnings: Vec::new() })
    }

    /// The prediction, or the probability of each class, on the first row of `inputs` and then on the
    /// next. A row has all the model's inputs, in order.
    pub fn evaluate(&self, inputs: &[f64], device: Device) -> Result<Values, Error> {
        let width = self.inputs().len();
        if !inputs.len().is_multiple_of(width) {
            return Err(Error::Table(format!("{} numbers do not make rows of {width} inputs", inputs.len())));
        }
        let (mut computed, missing) = self.compute(inputs, device)?;
        computed.notes.extend(missing_note(missing, inputs.len() / width));
        Ok(computed)
    }

    /// The outputs on whole rows of `inputs`, and how many of those lack a value.
    fn compute(&self, inputs: &[f64], device: Device) -> Result<(Values, usize), Error> {
        let (width, classes) = (self.inputs().len(), self.classes().len());
        let marks: Vec<Vec<f64>> = self.inputs().iter().map(Input::missing_values).collect();
        let is_complete = |row: &[f64]| {
            row.iter().zip(&marks).all(|(value, marks)| value.is_finite() && !marks.contains(value))
        };
        let complete: Vec<bool> = inputs.par_chunks(width).with_min_len(4096).map(is_complete).collect();
        let mut computed = match &*self.body {
            Body::Memory(memory) => memory.outputs(inputs, &complete, classes, device)?,
            Body::Network(network) => {
                let mut notes = Vec::new();
                if device != Device::Auto
                    && processor::gpu(device, false, evolute_gpu::open_trainer, &mut notes)?.is_some()
                {
                    notes.push("a GPU only trains a network: it predicts on the CPU, in float64".to_owned());
                }
                let mut values = network.outputs(inputs);
                if classes > 0 {
                    values.par_chunks_mut(classes).with_min_len(1024).for_each(softmax);
                }
                Values { values, device: processor::cpu_name(), notes, warnings: Vec::new() }
            }
        };
        let incomplete =
            computed.values.chunks_mut(classes.max(1)).zip(&complete).filter(|(_, whole)| !**whole);
        let missing = incomplete.map(|(values, _)| values.fill(f64::NAN)).count();
        Ok((computed, missing))
    }
}

fn missing_note(missing: usize, rows: usize) -> Option<String> {
    (missing > 0).then(|| format!("{missing} of {rows} rows have a missing or infinite value, and give nan"))
}
