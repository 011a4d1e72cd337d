//! The distances, in float64. These define the right answer.
//!
//! Sums are pairwise over eight lanes and never fused, which is NumPy's order too. So a distance has
//! the same bits on every processor, and ties fall as they do in a brute force written in NumPy.

use std::fmt;
use std::str::FromStr;

use evolute_core::Floats;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::points::{either, wide};

/// A sum of squares in this range has lost nothing to underflow or overflow.
const SAFE: std::ops::Range<f64> = 1e-270..1e270;
/// Below this, one minus a cosine has lost too many digits.
const NEARLY_PARALLEL: f64 = 1e-6;
const LANES: usize = 8;
/// A longer sum is halved.
const RUN: usize = 128;

/// `Metric` says how far apart two rows are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Metric {
    /// This is the root of the sum of squared differences.
    #[default]
    Euclidean,
    /// This is the sum of absolute differences.
    Manhattan,
    /// This is one minus the cosine of the angle, from 0 to 2.
    Cosine,
}

impl Metric {
    /// This lists every metric.
    pub const ALL: &[Metric] = &[Metric::Euclidean, Metric::Manhattan, Metric::Cosine];

    /// Returns its name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Metric::Euclidean => "euclidean",
            Metric::Manhattan => "manhattan",
            Metric::Cosine => "cosine",
        }
    }

    /// Returns the distance, which is infinite only if the true one is past the largest float64.
    #[inline(always)]
    pub(crate) fn distance(self, query: &[f64], point: Floats<'_>) -> f64 {
        either!(point, |point| match self {
            Metric::Euclidean => euclidean(query, point),
            Metric::Manhattan => sum(query, point, |a, b| (a - b).abs()),
            Metric::Cosine => cosine(query, point),
        })
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = Self::ALL.iter().find(|metric| metric.name() == text);
        named.copied().ok_or_else(|| Error::Metric(text.to_owned()))
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[inline(always)]
fn euclidean<T: Copy + Into<f64>>(query: &[f64], point: &[T]) -> f64 {
    let squares = sum(query, point, |a, b| (a - b) * (a - b));
    if SAFE.contains(&squares) { squares.sqrt() } else { extreme_euclidean(query, point, squares) }
}

#[cold]
fn extreme_euclidean<T: Copy + Into<f64>>(query: &[f64], point: &[T], squares: f64) -> f64 {
    let scale = 2f64.powi(if squares < 1.0 { 600 } else { -600 });
    sum(query, point, |a, b| ((a - b) * scale).powi(2)).sqrt() / scale
}

#[inline(always)]
fn cosine<T: Copy + Into<f64>>(query: &[f64], point: &[T]) -> f64 {
    let (a, b) = (sum(query, query, |a, _| a * a), sum(query, point, |_, b| b * b));
    let distance = 1.0 - sum(query, point, |a, b| a * b) / (a.sqrt() * b.sqrt());
    if SAFE.contains(&a) && SAFE.contains(&b) && distance >= NEARLY_PARALLEL {
        return distance.min(2.0);
    }
    // Half the squared chord between the directions is the same, and does not cancel.
    let (a, b) = (Direction::of(query), Direction::of(point));
    (sum(query, point, |x, y| (a.part(x) - b.part(y)).powi(2)) / 2.0).min(2.0)
}

/// A direction brings a row of any magnitude to length 1. Exact multiples of a row come to the same bits.
#[derive(Clone, Copy)]
pub(crate) struct Direction {
    largest: f64,
    shrink: f64,
}

impl Direction {
    #[inline(always)]
    pub fn of<T: Copy + Into<f64>>(row: &[T]) -> Self {
        // Magnitudes rank as their bits do, and a maximum of integers is vectorised.
        let largest = f64::from_bits(row.iter().fold(0, |most, &x| most.max(wide(x).abs().to_bits())));
        Self { largest, shrink: sum(row, row, |x, _| (x / largest).powi(2)).sqrt().recip() }
    }

    #[inline(always)]
    pub fn part(self, value: f64) -> f64 {
        value / self.largest * self.shrink
    }
}

/// Returns the inverse of a row's length, unless that is too extreme to be had directly.
#[inline(always)]
pub(crate) fn inverse_length<T: Copy + Into<f64>>(row: &[T]) -> Option<f64> {
    let squares = sum(row, row, |x, _| x * x);
    SAFE.contains(&squares).then(|| squares.sqrt().recip())
}

/// Returns the sum of `term` over the pairs of two rows.
#[inline(always)]
pub(crate) fn sum<A, B>(a: &[A], b: &[B], term: impl Fn(f64, f64) -> f64) -> f64
where
    A: Copy + Into<f64>,
    B: Copy + Into<f64>,
{
    // The halves are walked without recursion, which would leave the caller's instruction set.
    let (mut lefts, mut path) = (Vec::new(), Vec::new());
    let (mut start, mut length) = (0, a.len());
    loop {
        while length > RUN {
            let half = length / 2 / LANES * LANES;
            path.push(length - half);
            length = half;
        }
        let mut total = short_sum(&a[start..][..length], &b[start..][..length], &term);
        start += length;
        // A step of the path holds the length of its right half, or 0 once that is under way.
        length = loop {
            match path.last_mut() {
                None => return total,
                Some(0) => total += path.pop().and(lefts.pop()).unwrap_or(0.0),
                Some(right) => break std::mem::take(right),
            }
        };
        lefts.push(total);
    }
}

#[inline(always)]
fn short_sum<A, B>(a: &[A], b: &[B], term: &impl Fn(f64, f64) -> f64) -> f64
where
    A: Copy + Into<f64>,
    B: Copy + Into<f64>,
{
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut s = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            s[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    // Otherwise the compiler pairs the lanes as the next line does, and the loop is two lanes wide.
    let s = std::hint::black_box(s);
    let mut total = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a.into(), b.into());
    }
    total
}
