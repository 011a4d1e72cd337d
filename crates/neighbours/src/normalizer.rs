//! Rows as the filter sees them: centred, scaled and in float32, with a bound on what that loses.
//!
//! The filter works on a *reduced distance*, which grows with the distance: the sum of absolute differences
//! for Manhattan, and else the squared Euclidean distance, of the rows brought to length 1 under cosine. A
//! row's *size* is its reduced distance from the centre. For rows `a` and `b` the filter computes a *term*,
//! which is `Σ|a - b|` for Manhattan and else `-2 Σ a b`. If the term's error is at most `tolerance x
//! (size(a) + size(b))`, then by [`Bounds`]
//!
//! ```text
//! 0  <=  reduced distance - (offset(a) + offset(b) + term)  <=  slack(a) + slack(b)
//! ```
//!
//! The centre and the scale decide how tight that is, and never whether it holds.

use evolute_core::Floats;

use crate::metric::{Direction, inverse_length, sum};
use crate::points::{either, wide};
use crate::shuffle::Shuffle;
use crate::{Metric, Points};

/// The centre and the scale are estimated from this many rows.
const SAMPLE: usize = 31;
/// A row of this size could overflow float32, so nothing is assumed of it.
const OVERFLOW_SIZE: f64 = 1e30;
/// Covers all that underflows in float32, or is flushed to zero.
const UNDERFLOW: f64 = 1e-30;
/// This is the tolerance for rounding the rows, offsets and limits to float32, and for the error of the
/// float64 distance itself. Together they come to less than 16 roundings.
const ROUNDINGS: f64 = 16.0 * f32::EPSILON as f64;

/// `Bounds` says what a row adds to the bounds on its reduced distance from any other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    /// This is its share of the lower bound. It is finite.
    pub offset: f32,
    /// This is its share of the gap to the upper bound. It may be infinite.
    pub slack: f32,
}

#[derive(Clone, Debug)]
pub(crate) struct Normalizer {
    pub metric: Metric,
    centre: Vec<f64>,
    /// The scale is a power of two.
    scale: f64,
    tolerance: f64,
    /// This is the error that does not shrink with a row's size.
    floor: f64,
}

impl Normalizer {
    /// Returns a normalizer that is centred on `middle`, and scaled to suit `points`. Medians keep outliers
    /// from deciding either.
    pub fn new(metric: Metric, middle: Points<'_>, points: Points<'_>, tolerance: f64) -> Self {
        let sample = |points: Points<'_>| -> Vec<Vec<f64>> {
            let order = Shuffle::new(points.rows());
            let rows = (0..points.rows().min(SAMPLE)).map(|place| points.widened(order.at(place)));
            rows.map(|row| if metric == Metric::Cosine { unit(&row) } else { row }).collect()
        };
        let rows = sample(middle);
        let column = |column: usize| median(rows.iter().map(|row| row[column]).collect()).unwrap_or(0.0);
        let centre: Vec<f64> = (0..points.dimensions()).map(column).collect();
        let spread = |row: &Vec<f64>| row.iter().zip(&centre).map(|(x, c)| (x - c).abs()).fold(0.0, f64::max);
        let spread = median(sample(points).iter().map(spread).filter(|&spread| spread > 0.0).collect());
        // Up to 2^960, the rounding of a subnormal distance stays below `UNDERFLOW`.
        let most = if metric == Metric::Cosine { 40.0 } else { 960.0 };
        let scale = 2f64.powi((-spread.unwrap_or(1.0).log2()).clamp(-1020.0, most) as i32);
        // Bringing rows to length 1 moves their chord by under 2^-45, and 2 e x <= e^2 / r + r x^2.
        let floor = UNDERFLOW + if metric == Metric::Cosine { scale * scale * 2f64.powi(-64) } else { 0.0 };
        Self { metric, centre, scale, tolerance: tolerance + ROUNDINGS, floor }
    }

    /// Writes `row` to `normalized`. Gives its bounds, and a number that is at least its size.
    #[inline(always)]
    pub fn normalize(&self, row: Floats<'_>, normalized: &mut [f32]) -> (Bounds, f32) {
        either!(row, |row| {
            let factor = if self.metric == Metric::Cosine { inverse_length(row) } else { Some(1.0) };
            match factor {
                Some(factor) => self.shift(row, factor, normalized),
                None => self.shift(&unit(row), 1.0, normalized),
            }
        });
        let squared = self.metric != Metric::Manhattan;
        let size = if squared {
            sum(normalized, normalized, |x, _| x * x)
        } else {
            sum(normalized, normalized, |x, _| x.abs())
        };
        if size < OVERFLOW_SIZE {
            let margin = self.tolerance * size + self.floor;
            let offset = if squared { size - margin } else { -margin };
            (Bounds { offset: offset as f32, slack: (2.0 * margin) as f32 }, (size + UNDERFLOW) as f32)
        } else {
            normalized.fill(0.0);
            (Bounds { offset: -1e37, slack: f32::INFINITY }, 1.0)
        }
    }

    #[inline(always)]
    fn shift<T: Copy + Into<f64>>(&self, row: &[T], factor: f64, normalized: &mut [f32]) {
        for ((normalized, &x), centre) in normalized.iter_mut().zip(row).zip(&self.centre) {
            *normalized = ((wide(x) * factor - centre) * self.scale) as f32;
        }
    }

    /// Returns the reduced distance of two rows that are `distance` apart.
    #[inline]
    pub fn reduced_distance(&self, distance: f64) -> f64 {
        let scaled = distance * self.scale;
        match self.metric {
            Metric::Euclidean => scaled * scaled,
            Metric::Manhattan => scaled,
            Metric::Cosine => 2.0 * scaled * self.scale,
        }
    }
}

/// Returns the tolerance of a term that is summed in float32, in any order, on top of an offset.
pub(crate) fn float32_tolerance(dimensions: usize) -> f64 {
    // No partial sum is above twice the sizes, and each step rounds at most twice.
    (2.0 * (dimensions + 2) as f64 * f64::from(f32::EPSILON)).exp_m1().min(OVERFLOW_SIZE)
}

#[inline(never)]
fn unit<T: Copy + Into<f64>>(row: &[T]) -> Vec<f64> {
    let direction = Direction::of(row);
    row.iter().map(|&x| direction.part(x.into())).collect()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    let middle = values.len() / 2;
    let (_, median, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
    Some(*median)
}
