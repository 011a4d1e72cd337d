//! The values of a formula on rows that the host holds.

use evolute_core::{BackendError, Expr, OwnedData, Precision, Program};

use crate::job::Host;

/// The value of `phenotype` on each of `rows`, in float64.
pub(crate) fn predictions(
    phenotype: &Expr,
    rows: &OwnedData,
    cpu: &dyn Host,
) -> Result<Vec<f64>, BackendError> {
    let program = [Program::compile(phenotype)];
    rows.with_data(|data| cpu.evaluate(&program, data.inputs(), rows.count(), Precision::F64))
}

/// The weight of one of `rows`.
pub(crate) fn weight_of(rows: &OwnedData, row: usize) -> f64 {
    rows.weights.as_ref().map_or(1.0, |weights| weights[row])
}

/// The mean weight of `rows`.
pub(crate) fn mean_weight(rows: &OwnedData) -> f64 {
    rows.weights.as_deref().map_or(1.0, super::mean)
}
