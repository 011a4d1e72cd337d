//! A formula's slopes by some of its constants, from the reference evaluator.

use evolute_core::{Data, Expr, reference};

/// Returns, on the rows of `data`, a column for the slope of `expr` by each constant that stands at some `places`,
/// and a last one for its residuals.
pub(super) fn slopes(expr: &Expr, places: &[Vec<usize>], data: Data<'_>) -> Vec<Vec<f64>> {
    let mut columns = vec![Vec::new(); places.len() + 1];
    let mut inputs = Vec::new();
    for (row, target) in data.target.iter().enumerate() {
        inputs.clear();
        inputs.extend(data.columns.iter().map(|column| column[row]));
        let derivatives = reference::derivatives(expr, &inputs);
        for (column, places) in columns.iter_mut().zip(places) {
            let slope: f64 = places.iter().map(|&place| derivatives[place]).sum();
            // As in the fitter, a row such as x = 0 in (x/c)**0.5 leaves the others to fit c.
            column.push(if slope.is_finite() { slope } else { 0.0 });
        }
        columns[places.len()].push(target - reference::value(expr, &inputs));
    }
    columns
}
