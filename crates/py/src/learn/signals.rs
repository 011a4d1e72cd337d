//! Signals or images made of a NumPy array.

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{packed, to_vec};
use crate::error::to_python;

#[pyclass(frozen, module = "evolute._native.learn")]
pub struct Signals(pub evolute::Signals);

#[pymethods]
impl Signals {
    /// The first axis counts the examples.
    #[new]
    fn new(examples: PyReadonlyArrayDyn<'_, f32>) -> PyResult<Self> {
        let values = packed(&examples)?.as_slice()?.to_vec();
        evolute::Signals::new(values, examples.shape().get(1..).unwrap_or_default())
            .map(Self)
            .map_err(to_python)
    }

    /// Returns the same examples with a target. With `labels`, its values are positions among them.
    fn with_target(
        &self,
        name: &str,
        values: Bound<'_, PyAny>,
        labels: Option<Vec<String>>,
        weights: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (signals, values) = (self.0.clone(), to_vec(&values)?);
        let mut signals = match labels {
            Some(labels) => {
                signals.with_labels(name, values.iter().filter_map(|&position| labels.get(position as usize)))
            }
            None => signals.with_targets(name, values),
        };
        if let Some(weights) = weights {
            let weights = to_vec(&weights)?;
            signals = signals.and_then(|signals| signals.with_weights(weights));
        }
        signals.map(Self).map_err(to_python)
    }
}

/// What a black box learns from.
#[derive(FromPyObject)]
pub enum Data {
    Table(Py<crate::search::Table>),
    Signals(Py<Signals>),
}
