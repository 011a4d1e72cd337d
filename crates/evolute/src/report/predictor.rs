//! What the charts need of a formula or a black box.

use evolute_core::{Feature, Halt};

use crate::model::Schema;
use crate::{BlackBox, Device, Error, Formula};

pub(super) trait Predictor {
    fn schema(&self) -> &Schema;

    /// Returns the inputs that it reads, in order.
    fn read(&self) -> Vec<usize>;

    /// Returns the prediction, or the probability of each class, on each row of the model's `inputs`. Once
    /// `halt` is due, a slow model gives those of only the first rows.
    fn outputs(&self, inputs: &[Feature<'_>], halt: &Halt) -> Result<Vec<f64>, Error>;
}

impl Predictor for Formula {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Vec<usize> {
        self.inputs_read()
    }

    fn outputs(&self, inputs: &[Feature<'_>], _: &Halt) -> Result<Vec<f64>, Error> {
        self.outputs_on(inputs)
    }
}

impl Predictor for BlackBox {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Vec<usize> {
        (0..self.inputs().len()).collect()
    }

    fn outputs(&self, inputs: &[Feature<'_>], halt: &Halt) -> Result<Vec<f64>, Error> {
        let rows = Vec::from_iter(0..inputs[0].rows());
        Ok(self.outputs_on(inputs, &rows, self.short_batch(), Device::Cpu, halt)?.values)
    }
}
