//! The size of the noise, and polynomials through windows of rows.
//!
//! The noise shows in divided differences of a high order, which a smooth signal hardly enters (Gasser, Sroka and
//! Jennen-Steinmetz, 1986). A window is *smooth* if a quartic follows it to within that noise, so a wide window is
//! taken where the motion is slow, and a narrow one where it is fast (after Lepski).

use std::ops::Range;

use evolute_core::{Cholesky, NormalEquations, dot, median};

use super::Series;
use crate::config::NoiseKind;
use crate::data::{NoiseShape, mean};

/// A window's polynomial has so many coefficients, of which the next number make up its quartic.
const COEFFICIENTS: usize = 7;
const QUARTIC: usize = 5;
/// Windows have 7, 13, 25 rows and so on, up to this.
const WIDEST: usize = 769;
/// No gap between rows may be more than this share of a window, unless it is the narrowest.
const WIDEST_GAP: f64 = 0.3;
/// The noise is estimated from at most so many differences.
const MOST_DIFFERENCES: usize = 8192;
/// Noise that grows must gain this much, in units of chi-squared.
const KIND_PRICE: f64 = 8.0;
/// The median size of a standard normal variable.
const MEDIAN_SIZE: f64 = 0.6745;

/// How the measurements of one quantity scatter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scatter {
    pub shape: NoiseShape,
    pub scale: f64,
}

impl Scatter {
    pub fn deviation(&self, value: f64) -> f64 {
        self.scale * self.shape.deviation(value)
    }

    /// The likeliest scatter of `residuals` at their values, each of which counts for the share `trust` of a row. No
    /// floor is below the share `least_floor` of a typical value. The likelihood is Laplace's, which an outlier sways less.
    pub fn likeliest(residuals: &[(f64, f64)], least_floor: f64, trust: f64) -> Self {
        let size = mean(&Vec::from_iter(residuals.iter().map(|(value, _)| value * value))).sqrt();
        let floors =
            [1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001].into_iter().filter(|floor| *floor >= least_floor);
        let growing = floors.flat_map(|floor| {
            [(NoiseKind::Proportional, 0.0), (NoiseKind::Counts, KIND_PRICE)]
                .map(|(kind, price)| (NoiseShape { kind, floor: floor * size }, KIND_PRICE + price))
        });
        let sizes = |shape: NoiseShape| {
            Vec::from_iter(residuals.iter().map(|(value, residual)| residual.abs() / shape.deviation(*value)))
        };
        let deviance = |(shape, price): (NoiseShape, f64)| {
            let logs: f64 = residuals.iter().map(|(value, _)| shape.deviation(*value).ln()).sum();
            (2.0 * trust * (residuals.len() as f64 * mean(&sizes(shape)).ln() + logs) + price, shape)
        };
        let shapes = [(NoiseShape::EVEN, 0.0)].into_iter().chain(growing).map(deviance);
        let best = shapes.filter(|(deviance, _)| deviance.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
        let shape = best.map_or(NoiseShape::EVEN, |(_, shape)| shape);
        // Counts and rounded readings often have a median difference of zero.
        let scale =
            median(sizes(shape)).filter(|median| *median > 0.0).unwrap_or_else(|| mean(&sizes(shape)));
        Self { shape, scale: if scale.is_finite() { scale / MEDIAN_SIZE } else { 0.0 } }
    }
}

/// Legendre's polynomials at `u`, or their first or second `derivative`.
fn legendre(u: f64, derivative: usize) -> [f64; COEFFICIENTS] {
    let mut rows = [[0.0; COEFFICIENTS]; 3];
    (rows[0][0], rows[0][1], rows[1][1]) = (1.0, u, 1.0);
    for degree in 2..COEFFICIENTS {
        let n = degree as f64;
        rows[0][degree] = ((2.0 * n - 1.0) * u * rows[0][degree - 1] - (n - 1.0) * rows[0][degree - 2]) / n;
        for order in 1..=derivative {
            rows[order][degree] = rows[order][degree - 2] + (2.0 * n - 1.0) * rows[order - 1][degree - 1];
        }
    }
    rows[derivative]
}

/// A polynomial through one column on a window, whose time runs from -1 to 1.
pub(crate) struct Polynomial {
    coefficients: Vec<f64>,
    factor: Cholesky,
    half_width: f64,
    /// The variance of a row about it: that of the noise, and of what the polynomial cannot follow.
    variance: f64,
    pub is_smooth: bool,
}

impl Polynomial {
    /// Its value at `u`, or its first or second `derivative` by the time.
    pub fn at(&self, u: f64, derivative: usize) -> f64 {
        dot(&self.coefficients, &legendre(u, derivative)) / self.half_width.powi(derivative as i32)
    }

    /// The sum of that over some places with their weights, and the variance of that sum.
    pub fn sum(&self, places: &[(f64, f64)], derivative: usize) -> (f64, f64) {
        let mut functional = [0.0; COEFFICIENTS];
        for &(u, weight) in places {
            evolute_core::axpy(
                &mut functional,
                weight / self.half_width.powi(derivative as i32),
                &legendre(u, derivative),
            );
        }
        let value = dot(&self.coefficients, &functional);
        self.factor.forward(&mut functional);
        (value, self.variance * dot(&functional, &functional))
    }
}

pub(crate) struct Smoother<'a> {
    pub series: &'a Series,
    /// There is one for each measured state, and then for each input.
    pub scatters: Vec<Scatter>,
}

impl<'a> Smoother<'a> {
    pub fn new(series: &'a Series) -> Self {
        let scatter = |column: usize| Scatter::likeliest(&differences(series, column), 0.03, 0.5);
        Self { series, scatters: (0..series.equations() + series.inputs()).map(scatter).collect() }
    }

    /// The number of rows in a window of each width, for a run of so many `rows`.
    pub fn widths(rows: usize) -> impl Iterator<Item = usize> {
        let widths = std::iter::successors(Some(COEFFICIENTS), |width| Some(2 * width - 1));
        widths.take_while(move |width| *width <= rows.min(WIDEST))
    }

    /// The polynomial through a `column` on these `rows` of a run, unless it has too few values there.
    pub fn fit(&self, run: usize, column: usize, rows: Range<usize>) -> Option<Polynomial> {
        let run = &self.series.runs[run];
        let (times, values) = (&run.times()[rows.clone()], &run.column(column)[rows]);
        let half_width = (times[times.len() - 1] - times[0]) / 2.0;
        let place = |(time, value): (&f64, &f64)| ((time - times[0]) / half_width - 1.0, *value);
        let points = Vec::from_iter(times.iter().zip(values).map(place).filter(|(_, value)| !value.is_nan()));
        if points.len() < 3 {
            return None;
        }
        let offset = points[points.len() / 2].1;
        let mut equations = NormalEquations::new(COEFFICIENTS, 1e-10);
        let mut noise = 0.0;
        for &(u, value) in &points {
            let mut row = [value - offset; COEFFICIENTS + 1];
            row[..COEFFICIENTS].copy_from_slice(&legendre(u, 0));
            equations.add_row(&row);
            noise += self.scatters[column].deviation(value).powi(2) / points.len() as f64;
        }
        let count = COEFFICIENTS.min(points.len());
        let factor = equations.leading(count);
        let left = |count: usize| (equations.loss() - factor.gain(count)).max(0.0);
        let highest = left(QUARTIC.min(count - 1)) - left(count);
        let spare = (points.len() - count) as f64;
        let ends =
            [-1.0].into_iter().chain(points.iter().map(|(u, _)| *u)).chain([1.0]).collect::<Vec<f64>>();
        let has_gap = ends.windows(2).any(|pair| pair[1] - pair[0] > 2.0 * WIDEST_GAP);
        let is_smooth = highest <= 9.0 * noise && left(count) <= (1.6 * spare + 6.0) * noise && !has_gap;
        let mut coefficients = factor.step(count);
        coefficients[0] += offset;
        // What lies beyond the highest degrees is taken to be a third as large as they are.
        let variance = if is_smooth { noise } else { noise + 0.1 * highest };
        Some(Polynomial { coefficients, factor, half_width, variance, is_smooth })
    }

    /// The value of a measured `state` on a `row` of a run, and its velocity.
    pub fn estimate(&self, run: usize, state: usize, row: usize) -> [f64; 2] {
        let times = self.series.runs[run].times();
        let mut best = None;
        for width in Self::widths(times.len()).chain([times.len()]) {
            if best.is_some() && width == times.len() {
                break;
            }
            let first = row.saturating_sub(width / 2).min(times.len() - width);
            let Some(polynomial) = self.fit(run, state, first..first + width) else { continue };
            if best.is_some() && !polynomial.is_smooth {
                break;
            }
            let u = (times[row] - times[first]) / polynomial.half_width - 1.0;
            // Near a window's end a polynomial of a high degree follows the noise.
            let kept = if polynomial.is_smooth { QUARTIC } else { COEFFICIENTS };
            let mut polynomial = polynomial;
            polynomial.coefficients.truncate(kept);
            best = Some([polynomial.at(u, 0), polynomial.at(u, 1)]);
        }
        best.expect("a run has values of each state")
    }
}

/// Divided differences of a `column`, each scaled to have the noise of one row, and the size of its values.
fn differences(series: &Series, column: usize) -> Vec<(f64, f64)> {
    let stride = series.rows().div_ceil(MOST_DIFFERENCES);
    let mut differences = Vec::new();
    for run in &series.runs {
        let present = run.times().iter().zip(run.column(column)).filter(|(_, value)| !value.is_nan());
        for points in Vec::from_iter(present).windows(COEFFICIENTS).step_by(stride) {
            let width = points[COEFFICIENTS - 1].0 - points[0].0;
            let factor = |&(time, _): &(&f64, &f64)| {
                let others = points.iter().filter(|(other, _)| *other != time);
                others.map(|(other, _)| width / (time - *other)).product::<f64>()
            };
            let factors = Vec::from_iter(points.iter().map(factor));
            let length = dot(&factors, &factors).sqrt();
            let parts = Vec::from_iter(
                factors.iter().zip(points).map(|(factor, (_, value))| factor / length * *value),
            );
            differences.push((dot(&parts, &parts).sqrt(), parts.iter().sum()));
        }
    }
    differences.retain(|(size, difference): &(f64, f64)| (size + difference).is_finite());
    differences
}
