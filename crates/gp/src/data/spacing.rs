//! How closely the rows lie along one quantity, which says how fast a wave they can show.

use std::f64::consts::TAU;

use super::median;

/// Values that differ by less than this share of their range are one value, apart from rounding.
const SAME: f64 = 1e-9;
/// A value may lie this share of a step off a grid, which allows for few digits and for jitter.
const OFF_GRID: f64 = 0.1;
/// Where rows are missing, the smallest gap may be up to so many steps of the grid.
const MOST_STEPS_IN_GAP: usize = 4;

/// The distinct values of a quantity, in rising order. There are at least two.
pub(crate) struct Spacing(Vec<f64>);

impl Spacing {
    /// The spacing of `values`, if they are finite and not all alike.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let range = values.last()? - values.first()?;
        if !range.is_normal() {
            return None;
        }
        values.dedup_by(|next, kept| *next - *kept < SAME * range);
        Some(Self(values))
    }

    /// The number of distinct values.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn low(&self) -> f64 {
        self.0[0]
    }

    pub fn high(&self) -> f64 {
        self.0[self.count() - 1]
    }

    /// The point below which this `share` of the distinct values lie, on a straight line between two of them.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share.clamp(0.0, 1.0) * (self.count() - 1) as f64;
        let below = (place as usize).min(self.count() - 2);
        self.0[below] + (place - below as f64) * (self.0[below + 1] - self.0[below])
    }

    fn gaps(&self) -> impl Iterator<Item = f64> {
        self.0.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The median distance between neighbouring values.
    pub fn typical_gap(&self) -> f64 {
        median(self.gaps().collect()).expect("there are two values")
    }

    /// If the values are a wave's angles on some of so many `rows`, the cycles that it makes for each row.
    pub fn cycles_per_row(&self, rows: usize) -> f64 {
        self.typical_gap() / TAU * self.count() as f64 / rows as f64
    }

    /// The step of the coarsest grid on which all the values lie, if there is one. The grid may have gaps.
    pub fn grid_step(&self) -> Option<f64> {
        let smallest = self.gaps().fold(f64::INFINITY, f64::min);
        (1..=MOST_STEPS_IN_GAP).find_map(|steps| self.grid_near(smallest / steps as f64))
    }

    /// The step of a grid that is about `step` wide. Each value in turn sharpens it for the next.
    fn grid_near(&self, mut step: f64) -> Option<f64> {
        let distances = || self.0[1..].iter().map(|value| value - self.low());
        for distance in distances() {
            step = distance / (distance / step).round().max(1.0);
        }
        let is_on_grid = |distance: f64| (distance / step - (distance / step).round()).abs() < OFF_GRID;
        if distances().all(is_on_grid) { Some(step) } else { None }
    }
}
