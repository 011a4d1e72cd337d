//! The box in which the methods search, and the way from it to the user's variables.
//!
//! A coordinate is a variable as it is, or its logarithm. It is not scaled to a unit box, which
//! would lose the digits near 0 and cost a pass over every population. Fixed variables have none.

use std::collections::BTreeMap;

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

/// This stands for a missing bound. Differences of such numbers can still be squared.
pub const LARGEST: f64 = 1e150;

/// The first box of a variable without bounds reaches this many steps from its start.
const STEPS: f64 = 2.5;

/// `Axis` is one checked variable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// The lower bound is at least `-LARGEST`. It is whole for an integer, and above 0 on a log scale.
    pub low: f64,
    /// The upper bound is from `low` to `LARGEST`. It is whole for an integer.
    pub high: f64,
    /// The start is between the bounds. It must be given if a bound is missing.
    pub start: Option<f64>,
    /// This is the expected distance from the start to the optimum, above 0.
    pub step: Option<f64>,
    /// This says whether it takes only whole values.
    pub integer: bool,
    /// This says whether it is searched by its logarithm.
    pub log: bool,
    /// This says whether its whole values number some choices, of which none is nearer to one than to another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unordered: bool,
}

impl Axis {
    fn is_free(&self) -> bool {
        self.low < self.high
    }

    fn is_open(&self) -> bool {
        self.low == -LARGEST || self.high == LARGEST
    }

    fn encode(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value }
    }

    fn decode(&self, coordinate: f64) -> f64 {
        let value = if self.log { coordinate.exp() } else { coordinate };
        // Adding 0 turns -0 into 0.
        (if self.integer { value.round() + 0.0 } else { value }).clamp(self.low, self.high)
    }
}

/// `Space` holds the variables of a problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Space {
    axes: Vec<Axis>,
    /// Some axes count through a list of numbers, in rising order. This holds those lists.
    #[serde(default)]
    levels: BTreeMap<usize, Vec<f64>>,
    /// This holds the axis of each coordinate.
    free: Vec<usize>,
    plain: bool,
    pub(crate) low: Vec<f64>,
    pub(crate) high: Vec<f64>,
    /// Methods start in the box from here to `to`: the bounds, where there are both.
    pub(crate) from: Vec<f64>,
    pub(crate) to: Vec<f64>,
    /// This is the user's start, or else the middle.
    pub(crate) start: Vec<f64>,
    /// This is the user's step, or else a fifth of the box.
    pub(crate) step: Vec<f64>,
}

impl Space {
    /// Returns the space of `axes`, of which there is at least one.
    pub fn new(axes: Vec<Axis>) -> Self {
        let free: Vec<usize> = (0..axes.len()).filter(|&axis| axes[axis].is_free()).collect();
        let plain = axes.iter().all(|axis| axis.is_free() && !axis.integer && !axis.log);
        let [mut low, mut high, mut from, mut to, mut start, mut step] = [const { Vec::new() }; 6];
        for axis in axes.iter().filter(|axis| axis.is_free()) {
            // Each whole number owns half a unit on either side, at the bounds too.
            let margin = if axis.integer { 0.499 } else { 0.0 };
            let (lowest, highest) = (axis.encode(axis.low - margin), axis.encode(axis.high + margin));
            let middle = axis.start.map_or(lowest.midpoint(highest), |start| axis.encode(start));
            let stride = match (axis.step, axis.start) {
                (Some(step), _) if axis.log => (step / middle.exp()).ln_1p(),
                (Some(step), _) => step,
                (None, Some(start)) if axis.is_open() && !axis.log && start != 0.0 => start.abs(),
                (None, _) if axis.is_open() => 1.0,
                (None, _) => (highest - lowest) / (2.0 * STEPS),
            };
            let stride = stride.max(4.0 * f64::EPSILON * middle.abs()).min(highest - lowest);
            let reach = if axis.is_open() { STEPS * stride } else { f64::INFINITY };
            low.push(lowest);
            high.push(highest);
            from.push(lowest.max(middle - reach));
            to.push(highest.min(middle + reach));
            start.push(middle);
            step.push(stride);
        }
        Self { axes, levels: BTreeMap::new(), free, plain, low, high, from, to, start, step }
    }

    /// Makes some integer axes, each from 0 to the last position in its list, stand for the numbers in that list.
    pub fn with_levels(self, levels: BTreeMap<usize, Vec<f64>>) -> Self {
        Self { levels, ..self }
    }

    /// Returns the numbers that a variable chooses from, if it has such a list.
    pub fn levels(&self, variable: usize) -> Option<&[f64]> {
        self.levels.get(&variable).map(Vec::as_slice)
    }

    /// Returns whether a variable can take this `value`.
    pub fn admits(&self, variable: usize, value: f64) -> bool {
        let Axis { low, high, integer, .. } = self.axes[variable];
        match self.levels(variable) {
            Some(levels) => levels.contains(&value),
            None => (low..=high).contains(&value) && (!integer || value.fract() == 0.0),
        }
    }

    /// Returns the variables.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// Returns the number of coordinates.
    pub(crate) fn dimensions(&self) -> usize {
        self.free.len()
    }

    /// Returns whether coordinates and variables are the same thing.
    pub(crate) fn is_plain(&self) -> bool {
        self.plain
    }

    pub(crate) fn has_start(&self) -> bool {
        self.axes.iter().any(|axis| axis.start.is_some())
    }

    pub(crate) fn width(&self, coordinate: usize) -> f64 {
        self.to[coordinate] - self.from[coordinate]
    }

    pub(crate) fn is_integer(&self, coordinate: usize) -> bool {
        self.axes[self.free[coordinate]].integer
    }

    pub(crate) fn is_unordered(&self, coordinate: usize) -> bool {
        self.axes[self.free[coordinate]].unordered
    }

    /// Returns how many points there are, which is infinite unless every coordinate is whole.
    pub(crate) fn cardinality(&self) -> f64 {
        let count = |axis: Axis| if axis.integer { axis.high - axis.low + 1.0 } else { f64::INFINITY };
        self.free.iter().map(|&axis| count(self.axes[axis])).product()
    }

    /// Counts on by one through the whole numbers of `point`, as an odometer does.
    pub(crate) fn count_on(&self, point: &mut [f64]) {
        for (coordinate, axis) in point.iter_mut().zip(self.free.iter().map(|&axis| self.axes[axis])) {
            let next = axis.decode(*coordinate) + 1.0;
            if axis.integer {
                *coordinate = axis.encode(if next <= axis.high { next } else { axis.low });
                if next <= axis.high {
                    return;
                }
            }
        }
    }

    /// Returns the position that is really evaluated for `position`: within the bounds, and whole if it must be.
    pub(crate) fn snap(&self, coordinate: usize, position: f64) -> f64 {
        let (axis, position) = (self.axes[self.free[coordinate]], self.clamp(coordinate, position));
        axis.encode(axis.decode(position))
    }

    pub(crate) fn snapped(&self, point: &[f64]) -> Vec<f64> {
        point.iter().enumerate().map(|(at, &position)| self.snap(at, position)).collect()
    }

    /// Returns the size of a coordinate near `position`: its distance from 0, but no more than its range, and
    /// enough that rounding is a negligible part. Where it can be 0, a millionth of the range is the least.
    pub(crate) fn size(&self, coordinate: usize, position: f64) -> f64 {
        let axis = self.axes[self.free[coordinate]];
        let width = self.width(coordinate);
        let least = if (axis.low..=axis.high).contains(&0.0) { 1e-6 * width } else { 0.0 };
        let size = if axis.log {
            1.0
        } else {
            position.abs().max(least).max(self.integer_step(coordinate, position))
        };
        size.min(width).max(1e-4 * position.abs())
    }

    /// Returns the distance between whole numbers near `position`, or 0 for a continuous variable.
    pub(crate) fn integer_step(&self, coordinate: usize, position: f64) -> f64 {
        match self.axes[self.free[coordinate]] {
            Axis { integer: false, .. } => 0.0,
            Axis { log: true, .. } => (-position).exp().min(1.0),
            Axis { log: false, .. } => 1.0,
        }
    }

    /// Returns the nearest position within the bounds. NaN goes to the lower bound.
    #[inline]
    pub(crate) fn clamp(&self, coordinate: usize, position: f64) -> f64 {
        position.max(self.low[coordinate]).min(self.high[coordinate])
    }

    pub(crate) fn uniform(&self, coordinate: usize, rng: &mut Rng) -> f64 {
        self.clamp(coordinate, rng.uniform(self.from[coordinate], self.to[coordinate]))
    }

    /// Returns `count` points of the starting box, of which the first is `start` if that is given.
    pub(crate) fn sample(&self, count: usize, start: Option<&[f64]>, rng: &mut Rng) -> Vec<f64> {
        let mut points = start.unwrap_or_default().to_vec();
        let dimensions = self.dimensions();
        points.extend((points.len()..count * dimensions).map(|at| self.uniform(at % dimensions, rng)));
        points
    }

    /// Appends the variables at `point` to `variables`.
    pub(crate) fn decode(&self, point: &[f64], variables: &mut Vec<f64>) {
        let first = variables.len();
        variables.extend(self.axes.iter().map(|axis| axis.low));
        for (&axis, &coordinate) in self.free.iter().zip(point) {
            variables[first + axis] = self.axes[axis].decode(coordinate);
        }
        for (&axis, levels) in &self.levels {
            variables[first + axis] = levels[variables[first + axis] as usize];
        }
    }

    pub(crate) fn variables(&self, point: &[f64]) -> Vec<f64> {
        let mut variables = Vec::with_capacity(self.axes.len());
        self.decode(point, &mut variables);
        variables
    }

    /// Returns the point of some `variables`, each of which the space [admits](Self::admits).
    pub(crate) fn encode(&self, variables: &[f64]) -> Vec<f64> {
        let coordinate = |&axis: &usize| match self.levels(axis) {
            Some(levels) => levels.partition_point(|&level| level < variables[axis]) as f64,
            None => self.axes[axis].encode(variables[axis]),
        };
        self.free.iter().map(coordinate).collect()
    }

    /// Where a bound is missing, widens the starting box until `point` is well inside it.
    pub(crate) fn include(&mut self, point: &[f64]) {
        for (at, &position) in point.iter().enumerate() {
            if self.axes[self.free[at]].is_open() {
                let beyond = self.clamp(at, position + (position - self.start[at]) / 2.0);
                (self.from[at], self.to[at]) = (self.from[at].min(beyond), self.to[at].max(beyond));
            }
        }
    }
}
