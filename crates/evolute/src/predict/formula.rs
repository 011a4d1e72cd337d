//! The predictions of a front's formulas.

use evolute_core::Feature;

use super::kernels;
use super::matching::MatchedInputs;
use super::values::softmax;
use crate::data::cells::{self, Cells};
use crate::{Device, Error, Formula, Model, Table, Values};

impl Model {
    /// Returns the most accurate formula of at most this `size`, with each node at its cost.
    pub fn within(&self, size: usize) -> Result<&Formula, Error> {
        self.front.iter().rfind(|formula| formula.cost() <= size).ok_or_else(|| {
            Error::Option(format!(
                "the model has no formula of size {size} or less; its smallest has size {}",
                self.front[0].cost()
            ))
        })
    }

    /// Returns the [rival](Self::rivals) of this `number`, from 1.
    pub fn rival(&self, number: usize) -> Result<&Formula, Error> {
        rival(&self.rivals, number)
    }
}

impl Formula {
    /// Returns a prediction for each row of `table`, in float64: a value, or the position of the likeliest of
    /// the model's classes. Columns are matched by header, and only those that the formula reads need be
    /// there.
    pub fn predict(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.schema.classes.is_empty() {
            return self.values(table, device);
        }
        let computed = self.probabilities(table, device)?;
        Ok(Values { values: computed.likeliest(self.schema.classes.len()), ..computed })
    }

    /// Returns the probability of each class on the first row of `table`, then on the next, and so on.
    pub fn probabilities(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.schema.classes.is_empty() {
            return Err(Error::Option("the model is a regression, and gives no probabilities".to_owned()));
        }
        let scores = self.values(table, device)?;
        Ok(Values { values: self.softmax_of(&scores.values), ..scores })
    }

    /// Returns the prediction, or the probability of each class, on each row of the model's inputs.
    pub(crate) fn outputs_on(&self, inputs: &[Feature<'_>]) -> Result<Vec<f64>, Error> {
        let values = cells::values(&self.expanded().parts, inputs)?;
        Ok(if self.schema.classes.is_empty() { values } else { self.softmax_of(&values) })
    }

    /// Turns the values of each part in turn into the probabilities on each row in turn.
    fn softmax_of(&self, scores: &[f64]) -> Vec<f64> {
        let classes = self.schema.classes.len();
        let rows = scores.len() / self.parts.len();
        let mut values = vec![0.0; rows * classes];
        for (row, values) in values.chunks_mut(classes).enumerate() {
            let scored = values.iter_mut().skip(classes - self.parts.len());
            scored.zip(scores.chunks(rows)).for_each(|(value, part)| *value = part[row]);
            softmax(values);
        }
        values
    }

    /// Returns the values of each part in turn.
    fn values(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let read = self.inputs_read();
        let MatchedInputs { values, notes, warnings, .. } = self.schema.values_in(table, &read)?;
        let names = read.iter().map(|&input| &*self.schema.inputs[input].name);
        let values: Vec<_> = values.iter().map(Cells::numbers).collect();
        let columns: Vec<_> = names.zip(values.iter().map(AsRef::as_ref)).collect();
        let computed = kernels::values(&self.expanded().parts, &read, &columns, table.rows(), device)?;
        Ok(Values { notes: [notes, computed.notes].concat(), warnings, ..computed })
    }
}

/// Returns the one of the `rivals` that has this `number`, from 1.
pub(super) fn rival<T>(rivals: &[T], number: usize) -> Result<&T, Error> {
    number.checked_sub(1).and_then(|index| rivals.get(index)).ok_or_else(|| {
        Error::Option(match rivals.len() {
            0 => format!("the model has no rival {number}, nor any other"),
            count => format!("the model has no rival {number}; it has {count}, counted from 1"),
        })
    })
}
