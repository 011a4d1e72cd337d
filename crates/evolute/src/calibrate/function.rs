//! A model that is a function, and not a formula.

use std::fmt;
use std::sync::Arc;

/// It is called with the number of an output, the inputs and the parameters.
type Call = dyn Fn(usize, &[&[f64]], &[f64]) -> Vec<f64> + Send + Sync;

/// A model that Evolute can only call. Its fit has all that a formula's has, but cannot be saved or exported.
///
/// ```
/// let decay = evolute::ModelFunction::new(["time"], ["start", "life"], |inputs, values| {
///     inputs[0].iter().map(|time| values[0] * (-time / values[1]).exp()).collect()
/// });
/// let time: Vec<f64> = (0..20).map(f64::from).collect();
/// let mass = time.iter().map(|time| 5e6 * (-time / 7.0).exp()).collect();
/// let table = evolute::Table::from_columns([("time", time), ("mass", mass)])?;
/// let fit = evolute::Calibrate::function(decay).run(&table)?;
/// assert!((fit.parameters[1].value - 7.0).abs() < 1e-6);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFunction {
    pub(super) name: String,
    pub(super) inputs: Vec<String>,
    pub(super) parameters: Vec<String>,
    /// It has an output for each of these columns, or else one for the usual target.
    pub(super) targets: Vec<String>,
    pub(super) call: Arc<Call>,
}

impl ModelFunction {
    /// Makes a model of some columns, the `inputs`, and of `parameters` such as `k` or `a[site]`.
    ///
    /// `call` is given all the rows of one group at a time, in the table's order, and returns a value for each. Where
    /// it has none, that is NaN.
    pub fn new(
        inputs: impl IntoIterator<Item = impl Into<String>>,
        parameters: impl IntoIterator<Item = impl Into<String>>,
        call: impl Fn(&[&[f64]], &[f64]) -> Vec<f64> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: "f".to_owned(),
            inputs: inputs.into_iter().map(Into::into).collect(),
            parameters: parameters.into_iter().map(Into::into).collect(),
            targets: Vec::new(),
            call: Arc::new(move |_, inputs, parameters| call(inputs, parameters)),
        }
    }

    /// Makes a model that has a `name`, and an output for each of the `targets` if there are any. `call` is first
    /// given the number of the output.
    #[doc(hidden)]
    pub fn of_outputs(
        name: String,
        [inputs, parameters, targets]: [Vec<String>; 3],
        call: impl Fn(usize, &[&[f64]], &[f64]) -> Vec<f64> + Send + Sync + 'static,
    ) -> Self {
        Self { name, inputs, parameters, targets, call: Arc::new(call) }
    }
}

impl fmt::Debug for ModelFunction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}({})", self.name, [&self.inputs[..], &self.parameters].concat().join(", "))
    }
}
