//! Prediction intervals, from the noise of the rows and the covariance of the constants (the delta method).

use evolute_core::{Node, reference};
use rayon::prelude::*;

use crate::model::Scatter;
use crate::{Device, Error, Formula, Table};

impl Formula {
    /// Returns, for each row of `table`, the lower and upper bound between which a new observation lies with
    /// the probability `level`, such as 0.95. They allow for the noise and for the uncertainty of the
    /// constants, but take the formula's shape to be right. They are NaN where the prediction is.
    ///
    /// A row's scatter follows its weight, if training had weights or a sigma and the table has their
    /// columns. A sigma that reads the target is taken at the prediction.
    pub fn intervals(&self, table: &Table, level: f64) -> Result<Vec<[f64; 2]>, Error> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::Option(format!(
                "an interval's level must lie between 0 and 1, such as 0.95, and not be {level}"
            )));
        }
        let scatter = self.details.scatter.as_ref().and_then(|scatter| Some((scatter, scatter.shape(self)?)));
        let Some((Scatter { covariance, noise, weighted, .. }, shape)) = scatter else {
            let reason = if self.schema.classes.is_empty() {
                "its training left no row to spare"
            } else {
                "it predicts classes"
            };
            return Err(Error::Option(format!("the formula gives no intervals, since {reason}")));
        };
        let weights = weighted.as_ref().and_then(|(weight, _)| crate::eval(weight, table, Device::Cpu).ok());
        let noises = [noise, weighted.as_ref().map_or(noise, |(_, noise)| noise)];
        let inputs = self.schema.inputs.len();
        let noises = noises.map(|noise| (noise, noise.limits(level)));
        let is_positive = matches!(self.details.loss.as_deref(), Some("poisson" | "logarithmic"));
        let read: Vec<usize> = shape
            .variables()
            .filter(|at| *at < inputs)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        let columns = self.schema.values_in(table, &read)?.values;
        let blank: Vec<f64> = vec![0.0; inputs]
            .into_iter()
            .chain(self.constants().iter().map(|constant| constant.value))
            .collect();
        let bounds = |point: &mut Vec<f64>, row: usize| {
            read.iter().zip(&columns).for_each(|(&input, column)| point[input] = column.at(row));
            evolute_core::unwind_if_cancelled();
            let mut slopes = vec![0.0; covariance.len()];
            for (node, slope) in shape.nodes().iter().zip(reference::derivatives(&shape, point)) {
                // One that is infinite at a zero base counts as 0, as it did in the fit.
                if let Node::Var(at) = *node
                    && at as usize >= inputs
                    && slope.is_finite()
                {
                    slopes[at as usize - inputs] += slope;
                }
            }
            let missing = point.iter().any(|value| value.is_nan());
            let prediction = if missing { f64::NAN } else { reference::value(&shape, point) };
            let standard_error = evolute_calibrate::propagated_error(covariance, &slopes);
            let weight = weights
                .as_ref()
                .map(|weights| weights.values[row])
                .filter(|weight| *weight > 0.0 && weight.is_finite());
            let (noise, limits) = noises[usize::from(weight.is_some())];
            let deviation =
                (noise.deviation(prediction) / weight.unwrap_or(1.0).sqrt()).hypot(standard_error);
            limits
                .map(|limit| prediction + limit * deviation)
                .map(|bound| if is_positive && bound < 0.0 { 0.0 } else { bound })
        };
        Ok((0..table.rows()).into_par_iter().map_init(|| blank.clone(), bounds).collect())
    }
}
