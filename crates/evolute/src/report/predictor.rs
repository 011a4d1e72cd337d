//! What the charts need of a formula or a black box.

use crate::model::Schema;
use crate::{BlackBox, Device, Error, Formula, Table};

pub(super) trait Predictor {
    fn schema(&self) -> &Schema;

    /// The inputs that it reads, in order.
    fn read(&self) -> Vec<usize>;

    /// The prediction, or the probability of each class, on each row.
    fn outputs(&self, table: &Table) -> Result<Vec<f64>, Error>;
}

impl Predictor for Formula {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Vec<usize> {
        self.inputs_read()
    }

    fn outputs(&self, table: &Table) -> Result<Vec<f64>, Error> {
        let compute = if self.schema.classes.is_empty() { Formula::predict } else { Formula::probabilities };
        Ok(compute(self, table, Device::Cpu)?.values)
    }
}

impl Predictor for BlackBox {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Vec<usize> {
        (0..self.inputs().len()).collect()
    }

    fn outputs(&self, table: &Table) -> Result<Vec<f64>, Error> {
        Ok(BlackBox::outputs(self, table, Device::Cpu)?.values)
    }
}
