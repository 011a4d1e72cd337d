//! Fits the parameters of a given formula without starting values.
//!
//! Starts are drawn at the magnitudes that the formula and the data suggest. Chains of local fits
//! improve on them until independent chains keep ending at one optimum, which is then refined by QR
//! on every row. All of it is in float64, and nothing depends on the number of threads.

mod chains;
mod model;
mod plainness;
mod qr;
mod refine;
mod rows;
mod starts;
mod svd;
mod uncertainty;

use std::ops::ControlFlow;

use evolute_core::{BackendError, Budget, Data, Differentiator, Expr, Outcome, Precision, Progress, run};

use chains::{Chains, Tolerance};
pub use model::{MOST_NODES, MOST_PARAMETERS, Model};
use rows::Rows;
pub use uncertainty::{Doubt, Uncertainty};

/// The best parameters that were found.
#[derive(Clone, Debug)]
pub struct Calibrated {
    /// The formula with the values in it.
    pub expr: Expr,
    /// Each parameter's value.
    pub values: Vec<f64>,
    /// The weighted sum of squared residuals.
    pub rss: f64,
    /// How well the data determine the values.
    pub uncertainty: Uncertainty,
    /// Whether a divisor changes its sign over the rows.
    pub pole: bool,
    /// Why the search ended.
    pub outcome: Outcome,
}

/// Fits `model` to `data`, or gives nothing if no values were found at which it is finite on every
/// row. After each generation `observer` sees the least mean squared error so far.
pub fn calibrate(
    model: &Model,
    data: Data<'_>,
    seed: u64,
    budget: Budget,
    processor: &dyn Differentiator,
    mut observer: impl FnMut(Progress, f64) -> ControlFlow<()>,
) -> Result<Option<Calibrated>, BackendError> {
    let sample = Rows::sample(data, seed);
    let fitter = sample.with_data(|data| processor.fitter(data, Precision::F64));
    let mut chains = Chains::new(model, &sample, &*fitter, seed);
    let outcome = run(&mut chains, budget, |chains, progress| observer(progress, chains.least_loss()))?;

    let fitter = processor.fitter(data, Precision::F64);
    let Some(best) = chains.winner(&*fitter) else { return Ok(None) };
    let best = plainness::tidy(model, best, &*fitter, Tolerance::of(&sample));
    let (expr, factor) = refine::refine(model, best.expr, data);
    let values = model.values(&expr);
    let uncertainty = Uncertainty::of(model, &values, &factor, data.target.len());
    let rss = factor.rss();
    Ok(rss.is_finite().then_some(Calibrated { expr, values, rss, uncertainty, pole: best.pole, outcome }))
}
