//! The predictions of a network or of neighbours.

use evolute_core::{Feature, Halt};
use rayon::prelude::*;

use super::{batches, knn};
use crate::device::cpu_name;
use crate::model::Estimator;
use crate::predict::matching::MatchedInputs;
use crate::predict::values::softmax;
use crate::{BlackBox, Device, Error, Input, Neighbours, Signals, Table, Values};

impl BlackBox {
    /// Returns a prediction for each row of `table`, in float64: a value, or the position of the likeliest of
    /// the classes. Columns are matched by header. A row with a missing or infinite input gives NaN.
    pub fn predict(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let computed = self.outputs(table, device)?;
        Ok(if self.classes().is_empty() {
            computed
        } else {
            Values { values: computed.likeliest(self.classes().len()), ..computed }
        })
    }

    /// Returns the probability of each class on the first row of `table`, then on the next, and so on.
    pub fn probabilities(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.classes().is_empty() {
            return Err(Error::Option("the model is a regression, and gives no probabilities".to_owned()));
        }
        self.outputs(table, device)
    }

    /// Returns the `k` nearest training rows to each row of `inputs`, or else to each training row, as a
    /// model of neighbours measures distance. They are counted among the rows that were kept.
    pub fn neighbours(&self, inputs: Option<&[f64]>, k: usize, device: Device) -> Result<Neighbours, Error> {
        match &*self.estimator {
            Estimator::Neighbours(knn_model) => knn_model.nearest(inputs, k, device),
            Estimator::Network(_) | Estimator::Convolutional(_) => {
                Err(Error::Option("a network keeps no rows to be neighbours".to_owned()))
            }
        }
    }

    pub(crate) fn outputs(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if let Estimator::Convolutional(_) = &*self.estimator {
            let mut notes = Vec::new();
            let computed = self.predict_signals(&self.signals_in(table, &mut notes)?, device)?;
            return Ok(Values { notes: [notes, computed.notes].concat(), ..computed });
        }
        let MatchedInputs { values, columns, notes, warnings } =
            self.schema.values_in(table, &Vec::from_iter(0..self.inputs().len()))?;
        let features: Vec<Feature<'_>> = values.iter().map(|cells| cells.feature(None)).collect();
        if let Estimator::Neighbours(knn_model) = &*self.estimator {
            knn::check_directions(knn_model.metric, &features, |row| table.place(row, columns[0]))?;
        }
        let rows = Vec::from_iter(0..table.rows());
        let computed = self.outputs_on(&features, &rows, usize::MAX, device, &Halt::default())?;
        Ok(Values { notes: [notes, computed.notes].concat(), warnings, ..computed })
    }

    /// Returns the rows that it predicts in about a tenth of a second.
    pub(crate) fn short_batch(&self) -> usize {
        match &*self.estimator {
            Estimator::Network(network) => batches::for_network(network.weights.len()),
            Estimator::Convolutional(network) => batches::for_network(network.architecture.products()),
            Estimator::Neighbours(knn_model) => batches::for_neighbours(knn_model.points.len()),
        }
    }

    /// Returns the outputs on `rows` of its inputs, `batch` at a time, or on those that are done when `halt`
    /// is due.
    pub(crate) fn outputs_on(
        &self,
        features: &[Feature<'_>],
        rows: &[usize],
        batch: usize,
        device: Device,
        halt: &Halt,
    ) -> Result<Values, Error> {
        let mut values = Vec::new();
        let mut notes = Vec::new();
        let mut name = cpu_name();
        let mut missing = 0;
        let done = batches::in_batches(features, rows, batch, halt, |inputs| {
            let (mut computed, incomplete) = self.compute(inputs, device)?;
            values.append(&mut computed.values);
            notes.append(&mut computed.notes);
            name = computed.device;
            missing += incomplete;
            Ok(())
        })?;
        notes.dedup();
        notes.extend(missing_note(missing, done));
        Ok(Values { values, device: name, notes, warnings: Vec::new() })
    }

    /// Returns the prediction, or the probability of each class, on the first row of `inputs` and then on the
    /// next. A row has all the model's inputs, in order.
    pub fn evaluate(&self, inputs: &[f64], device: Device) -> Result<Values, Error> {
        if let Estimator::Convolutional(network) = &*self.estimator {
            let values = inputs.iter().map(|&value| value as f32).collect();
            return self.predict_signals(&Signals::of(values, network.front_end.input)?, device);
        }
        let width = self.inputs().len();
        if !inputs.len().is_multiple_of(width) {
            return Err(Error::Table(format!("{} numbers do not make rows of {width} inputs", inputs.len())));
        }
        let (mut computed, missing) = self.compute(inputs, device)?;
        computed.notes.extend(missing_note(missing, inputs.len() / width));
        Ok(computed)
    }

    /// Returns the outputs on whole rows of `inputs`, and how many of those lack a value.
    fn compute(&self, inputs: &[f64], device: Device) -> Result<(Values, usize), Error> {
        let width = self.inputs().len();
        let classes = self.classes().len();
        let marks: Vec<Vec<f64>> = self.inputs().iter().map(Input::missing_values).collect();
        let is_complete = |row: &[f64]| {
            row.iter().zip(&marks).all(|(value, marks)| value.is_finite() && !marks.contains(value))
        };
        let complete: Vec<bool> = inputs.par_chunks(width).with_min_len(4096).map(is_complete).collect();
        let mut computed = match &*self.estimator {
            Estimator::Neighbours(knn_model) => knn_model.outputs(inputs, &complete, classes, device)?,
            Estimator::Convolutional(_) => unreachable!("it predicts from signals"),
            Estimator::Network(network) => {
                let mut notes = Vec::new();
                if device != Device::Auto && !device.open_trainer(false, &mut notes)?.is_host() {
                    notes.push(
                        "a GPU only trains this kind of network: it predicts on the CPU, in float64"
                            .to_owned(),
                    );
                }
                let mut values = network.outputs(inputs);
                if classes > 0 {
                    values.par_chunks_mut(classes).with_min_len(1024).for_each(softmax);
                }
                Values { values, device: cpu_name(), notes, warnings: Vec::new() }
            }
        };
        let incomplete =
            computed.values.chunks_mut(classes.max(1)).zip(&complete).filter(|(_, whole)| !**whole);
        let missing = incomplete.map(|(values, _)| values.fill(f64::NAN)).count();
        Ok((computed, missing))
    }
}

pub(super) fn missing_note(missing: usize, rows: usize) -> Option<String> {
    (missing > 0).then(|| format!("{missing} of {rows} rows have a missing or infinite value, and give nan"))
}
