//! What the residuals of each output come to.

use evolute_core::median;

use super::distributions::chi_squared_tail;
use crate::scatter::{Fitted, least_floor, may_be_counts};
use crate::solve::growth::Growth;
use crate::solve::objective::FittedRow;
use crate::{NoiseKind, Output};

/// Counts are taken to scatter as Poisson's do unless their chi-squared is in a tail of this size.
const POISSON_TAIL: f64 = 1e-3;

/// A summary describes one output's residuals.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// This is the sum of their squares under the user's weights.
    pub rss: f64,
    /// This is the same about the mean.
    pub total_squares: f64,
    /// This is the sum of the losses under the user's weights.
    pub loss: f64,
    /// A row of weight 1 has the standard deviation `scale` times that of the `growth`.
    pub scale: f64,
    /// Its floor is 0 unless the data ask for one.
    pub growth: Growth,
    /// This is the scale and the growth of a row whose weight is not known.
    pub typical: (f64, Growth),
    /// So many rows lay far off, and counted less.
    pub outliers: usize,
    /// This says whether the scale was known: from error bars, or for counts.
    pub is_absolute: bool,
    /// The residuals clearly ask for this kind of noise, though they were fitted as even.
    pub likelier_kind: Option<NoiseKind>,
}

/// Summarises each output. The `weighted` rows are those of least squares, and leave so many degrees of `freedom`.
pub(super) fn of(fitted: &Fitted<'_>, weighted: &[Vec<FittedRow>], freedom: usize) -> Vec<Summary> {
    let summary = |(index, (output, rows)): (usize, (&Output, &Vec<FittedRow>))| {
        let weighting = &fitted.objective.weightings[index];
        let spare = if weighted.len() == 1 { freedom as f64 } else { fitted.spare_rows(index) };
        let squares: f64 = rows.iter().map(|row| row.residual * row.residual).sum();
        let is_poisson = weighted.len() == 1
            && weighting.growth.kind == NoiseKind::Counts
            && weighting.growth.floor <= least_floor(output, NoiseKind::Counts)
            && may_be_counts(output)
            && (POISSON_TAIL..1.0 - POISSON_TAIL).contains(&chi_squared_tail(squares, freedom));
        let is_absolute = output.is_absolute || is_poisson;
        let variance = if is_absolute { 1.0 } else { squares / spare };
        let residuals = rows.iter().zip(&output.data.target).map(|(row, target)| target - row.prediction);
        let rss: f64 =
            residuals.enumerate().map(|(row, residual)| output.weight(row) * residual * residual).sum();
        let scale =
            if weighting.is_squared { (variance / weighting.precision).sqrt() } else { (rss / spare).sqrt() };
        let has_floor = !weighting.growth.is_even()
            && weighting.growth.floor > least_floor(output, weighting.growth.kind);
        let deviations = rows.iter().enumerate().map(|(at, row)| match weighting.is_squared {
            true => (
                row.prediction,
                scale * weighting.growth.deviation(row.prediction) / output.weight(at).sqrt(),
            ),
            false => (row.prediction, variance.sqrt() / row.root),
        });
        let is_shaped = output.data.weights.is_some() || !weighting.is_squared;
        Summary {
            rss,
            total_squares: output.total_squares(),
            loss: fitted.rows[index].iter().map(|row| row.loss).sum::<f64>() / weighting.precision,
            scale,
            growth: Growth {
                floor: if has_floor { weighting.growth.floor } else { 0.0 },
                ..weighting.growth
            },
            typical: if is_shaped {
                typical(deviations.step_by(rows.len().div_ceil(2000)).collect())
            } else {
                (scale, weighting.growth)
            },
            outliers: fitted.outliers(index),
            is_absolute,
            likelier_kind: fitted.likelier_kind(index),
        }
    };
    fitted.objective.outputs.iter().zip(weighted).enumerate().map(summary).collect()
}

/// Returns the scale and the growth that come nearest to pairs of a prediction and a standard deviation.
fn typical(pairs: Vec<(f64, f64)>) -> (f64, Growth) {
    let count = pairs.len() as f64;
    let ratios = |growth: Growth| {
        pairs.iter().map(move |&(prediction, deviation)| deviation / growth.deviation(prediction))
    };
    let misfit = |growth: Growth| {
        let mean = ratios(growth).map(f64::ln).sum::<f64>() / count;
        ratios(growth).map(|ratio| (ratio.ln() - mean).powi(2)).sum::<f64>()
    };
    let size = median(pairs.iter().map(|(prediction, _)| prediction.abs()).collect()).unwrap_or_default();
    let floors = [1e-6, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0, 2.0, 4.0].map(|share| share * size);
    let growing = [NoiseKind::Counts, NoiseKind::Proportional]
        .into_iter()
        .flat_map(|kind| floors.map(|floor| Growth { kind, floor }));
    let even = misfit(Growth::default());
    let better = growing
        .map(|growth| (misfit(growth), growth))
        .filter(|(misfit, _)| *misfit < 0.5 * even && even > 1e-12);
    let growth = better.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Growth::default(), |(_, growth)| growth);
    ((ratios(growth).map(|ratio| ratio * ratio).sum::<f64>() / count).sqrt(), growth)
}
