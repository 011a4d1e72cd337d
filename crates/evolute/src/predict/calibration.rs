//! The predictions of a calibration.

use std::sync::Arc;

use evolute_core::Backend;
use evolute_cpu::Cpu;

use super::curve::FittedCurve;
use crate::error::list;
use crate::model::Schema;
use crate::{Calibration, Error, Table, Values};

impl Calibration {
    /// Returns a prediction for each row of `table`. Columns are matched by header, and a row of a group that the fit
    /// never saw gives NaN.
    pub fn predict(&self, table: &Table) -> Result<Values, Error> {
        let curve = self.only_curve(table)?;
        let mut rows = curve.rows(table, None)?;
        let values: Vec<f64> = curve
            .on(&rows, &Vec::from_iter(0..table.rows()), false)
            .iter()
            .map(|point| point.value)
            .collect();
        let lost = (0..table.rows())
            .find(|&row| self.motion.is_some() && values[row].is_nan() && rows.is_complete(row));
        rows.warnings.extend(lost.map(|row| {
            format!("the equations give no value on {}: it lies before their initial values, or after a breakdown that a simulation will show", table.source.place(row))
        }));
        Ok(Values { values, device: Cpu::best().name(), notes: rows.notes, warnings: rows.warnings })
    }

    /// Returns the calibration of only the output whose column is `target`. One of several outputs must be chosen so
    /// before it is predicted, solved or exported as code.
    pub fn output(&self, target: &str) -> Result<Calibration, Error> {
        let Some(index) = self.outputs.iter().position(|output| output.target == target) else {
            return Err(Error::Option(format!(
                "the model has no output {}; it has {}",
                list([target]),
                self.listed_outputs()
            )));
        };
        let output = self.outputs[index].clone();
        let schema = Schema {
            target: output.target.clone(),
            classes: Vec::new(),
            inputs: self.schema.inputs.clone(),
            ..*self.schema
        };
        let equation =
            self.equation.split("; ").find(|equation| equation.starts_with(&format!("{target} = ")));
        Ok(Calibration {
            equation: equation.filter(|_| self.motion.is_none()).unwrap_or(&self.equation).to_owned(),
            formula: if self.motion.is_some() { &self.formula } else { &output.formula }.clone(),
            target: output.target.clone(),
            rss: output.rss,
            r2: output.r2,
            outputs: vec![output],
            schema: Arc::new(schema),
            ..self.clone()
        })
    }

    fn listed_outputs(&self) -> String {
        list(self.outputs.iter().map(|output| output.target.as_str()))
    }

    pub(crate) fn only_curve(&self, table: &Table) -> Result<FittedCurve<'_>, Error> {
        self.require_one_output()?;
        self.curve(0, table)
    }

    pub(super) fn require_one_output(&self) -> Result<(), Error> {
        if self.outputs.len() > 1 {
            return Err(Error::Option(format!(
                "the model has the outputs {}: choose one as the target",
                self.listed_outputs()
            )));
        }
        Ok(())
    }
}
