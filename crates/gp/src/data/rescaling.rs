//! The change of scale and origin under which the search sees the table, so that float32 can hold it.
//!
//! Every scale is a power of two, which loses no digit.

use evolute_core::{Expr, GivenLoss, Interval, Loss, OwnedData, Precision};
use rayon::prelude::*;

use super::statistics::ranked;
use super::{NoiseShape, Stencil};
use crate::config::Settings;

/// The squares of weighted residuals stay within float32's range if the largest target is at most so many floors.
const WIDEST_WEIGHTED_RANGE: f64 = 1e10;

/// The search sees `(x - centre) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Affine {
    centre: f64,
    scale: f64,
}

impl Affine {
    const IDENTITY: Self = Self { centre: 0.0, scale: 1.0 };
    /// Centring hides product laws, so it is only for values so many times further from zero than they are wide.
    const FAR_FROM_ZERO: f64 = 2000.0;
    /// Within this many powers of two of 1, a column keeps the units in which 1 may be a natural constant.
    const ORDINARY: f64 = 4.0;

    /// The map that suits `values`.
    fn of(values: &[f64]) -> Self {
        let Interval { low, high } = Interval::around(values.iter().copied());
        let range = high - low;
        let middle = ranked(&mut values.to_vec(), values.len() / 2);
        let mut centre = 0.0;
        if range > 0.0 && middle.abs() > Self::FAR_FROM_ZERO * range {
            let step = range.log2().ceil().exp2();
            centre = (middle / step).round() * step;
        }
        Self::about(centre, values)
    }

    /// The map with this `centre` that brings the upper quartile of `values` near 1.
    fn about(centre: f64, values: &[f64]) -> Self {
        let mut sizes: Vec<f64> =
            values.iter().map(|value| (value - centre).abs()).filter(|size| *size > 0.0).collect();
        let quartile = sizes.len() * 3 / 4;
        let exponent = if sizes.is_empty() { 0.0 } else { binary_exponent(ranked(&mut sizes, quartile)) };
        Self { centre, scale: if exponent.abs() > Self::ORDINARY { (-exponent).exp2() } else { 1.0 } }
    }

    /// Whether float32 cannot do without it.
    fn is_needed(&self) -> bool {
        self.centre != 0.0 || self.scale.log2().abs() > 20.0
    }

    fn apply(self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value = (*value - self.centre) * self.scale);
    }
}

/// The power of two that is nearest to `size`, within what float64 can invert.
fn binary_exponent(size: f64) -> f64 {
    size.log2().round().clamp(-1000.0, 1000.0)
}

/// The maps of every input and of the target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rescaling {
    /// There are none under a template, whose constants have a meaning in the table's own units.
    inputs: Option<Vec<Affine>>,
    target: Affine,
    /// The precision in which the rescaled rows must be searched.
    pub precision: Precision,
}

impl Rescaling {
    /// Chooses a rescaling for `rows`, which are weighted for this `noise`, and applies it. Where one is needed and not allowed, the search runs in float64.
    pub fn apply_to(rows: &mut OwnedData, noise: NoiseShape, settings: &Settings) -> Self {
        let mut inputs: Vec<Affine> = rows.columns.par_iter().map(|column| Affine::of(column)).collect();
        let loss_columns = inputs.split_off(rows.inputs().len());
        let mut target = Affine::of(&rows.target);
        // A given loss sees the table's own units.
        let mut needs_float64 = matches!(rows.loss, Loss::Given(_))
            && loss_columns.iter().chain([&target]).any(Affine::is_needed);

        let largest_size = rows.target.iter().fold(0.0, |most, y| y.abs().max(most));
        if !noise.is_even() {
            // Here every row counts by its own size, so only the range of float32 matters, and not its digits.
            needs_float64 |= largest_size > WIDEST_WEIGHTED_RANGE * noise.floor || target.centre != 0.0;
            target.centre = 0.0;
        }
        let precision = |rows: &OwnedData, needs_float64: bool| {
            precision(rows, needs_float64 || (noise.is_even() && loses_most_of(&rows.target)))
        };

        if !settings.genome.takes_any_formula() {
            needs_float64 |= inputs.iter().chain([&target]).any(Affine::is_needed);
            return Self {
                inputs: None,
                target: Affine::IDENTITY,
                precision: precision(rows, needs_float64),
            };
        }
        if settings.rules.strict().is_some() {
            // Moving a column's origin would take a constant with its dimension.
            needs_float64 |= inputs.iter().chain([&target]).any(|map| map.centre != 0.0);
            inputs = rows.inputs().iter().map(|column| Affine::about(0.0, column)).collect();
            target.centre = 0.0;
        }
        for (map, column) in inputs.iter().zip(&mut rows.columns) {
            map.apply(column);
        }
        let largest = rows.target.iter().fold(0.0, |most, y| (y - target.centre).abs().max(most));
        if largest > 0.0 {
            // The target is always scaled, so that one in other units is the same search.
            let size = if noise.is_even() { largest } else { largest.sqrt() * noise.floor.sqrt() };
            target.scale = (-binary_exponent(size)).exp2();
        }
        target.apply(&mut rows.target);
        if let Loss::Given(given) = &rows.loss {
            rows.loss = Loss::Given(of_rescaled_target(given, target).into());
        }
        Self { inputs: Some(inputs), target, precision: precision(rows, needs_float64) }
    }

    /// The rows of `stencil` under the same maps, with these `sums` of the target and these `weights`.
    pub fn of_stencil(&self, stencil: &Stencil, sums: &[f64], weights: Option<Vec<f64>>) -> OwnedData {
        let mut rows = OwnedData {
            columns: stencil.columns.clone(),
            target: sums.to_vec(),
            weights,
            loss: Loss::Squared,
        };
        for (map, column) in self.inputs.iter().flatten().cycle().zip(&mut rows.columns) {
            map.apply(column);
        }
        Affine { centre: self.target.centre * stencil.factors.iter().sum::<f64>(), ..self.target }
            .apply(&mut rows.target);
        rows
    }

    /// What the target is multiplied by.
    pub fn target_scale(&self) -> f64 {
        self.target.scale
    }

    /// What the input in this `column` is multiplied by.
    pub fn input_scale(&self, column: usize) -> f64 {
        self.inputs.as_ref().map_or(1.0, |inputs| inputs[column].scale)
    }

    /// Whether the search sees the table as it is.
    pub fn is_absent(&self) -> bool {
        self.inputs.is_none()
    }

    /// A formula of the search, in the table's own units.
    pub fn restore(&self, expr: &Expr) -> Expr {
        let Some(inputs) = &self.inputs else { return expr.clone() };
        let restored = expr.substitute(|column| {
            let Affine { centre, scale } = inputs[column];
            shifted(Expr::variable(column), -centre) * scale
        });
        restored / self.target.scale + self.target.centre
    }

    /// The inverse of [`Rescaling::restore`].
    pub fn rescale(&self, expr: &Expr) -> Expr {
        let Some(inputs) = &self.inputs else { return expr.clone() };
        let rescaled = expr.substitute(|column| {
            let Affine { centre, scale } = inputs[column];
            shifted(Expr::variable(column) / scale, centre)
        });
        (rescaled - self.target.centre) * self.target.scale
    }
}

/// The same loss, for a prediction and a target (its variables 0 and 1) that have both been mapped.
fn of_rescaled_target(given: &GivenLoss, target: Affine) -> GivenLoss {
    let value = given.value.substitute(|at| match at {
        0 | 1 => shifted(Expr::variable(at) * target.scale.recip(), target.centre),
        _ => Expr::variable(at),
    });
    GivenLoss::new(&value, given.columns, given.spread * target.scale)
}

/// Adding 0 would make a sum, which a register program keeps whole.
fn shifted(expr: Expr, shift: f64) -> Expr {
    if shift == 0.0 { expr } else { expr + shift }
}

/// Whether most of `target` would be lost in float32's rounding of its largest values.
fn loses_most_of(target: &[f64]) -> bool {
    let largest = target.iter().fold(0.0, |most, y| y.abs().max(most));
    2 * target.iter().filter(|y| **y != 0.0 && y.abs() < 1e-6 * largest).count() > target.len()
}

/// float32, unless it cannot hold a column.
fn precision(rows: &OwnedData, needs_float64: bool) -> Precision {
    let overflows = rows.columns.iter().flatten().any(|x| x.abs() > 1e30 || (*x != 0.0 && x.abs() < 1e-30));
    if needs_float64 || overflows { Precision::F64 } else { Precision::F32 }
}
