//! Rows copied out of a table, and the change of units in which the search sees them.

use std::ops::Range;

use evolute_core::{
    Data, Expr, Extremes, Feature, GivenLoss, Interval, Loss, Observations, Precision, TargetSummary,
};
use rayon::prelude::*;

use crate::Settings;

/// Some rows of a table.
pub(crate) struct Rows {
    /// The inputs, and then the columns of the loss.
    pub columns: Vec<Vec<f64>>,
    pub target: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub loss: Loss,
}

impl Rows {
    pub fn gather(data: Data<'_>, rows: &[usize]) -> Self {
        Observations::of(data, |data| Self::among(data, rows))
    }

    pub fn among(data: Observations<'_>, rows: &[usize]) -> Self {
        let gather = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        Self {
            columns: data.columns.par_iter().with_min_len(16).map(|column| column.gather(rows)).collect(),
            target: gather(data.target),
            weights: data.weights.map(gather),
            loss: data.loss.clone(),
        }
    }

    pub fn count(&self) -> usize {
        self.target.len()
    }

    pub fn inputs(&self) -> &[Vec<f64>] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }

    /// The first `count` rows, or all if there are fewer. Of two classes it takes as nearly equal
    /// numbers as it can, so that a rare one is seen, and weights them back to their shares.
    pub fn sample(&self, count: usize) -> Self {
        let take = |rows: &[usize]| self.all(|data| Self::gather(data, rows));
        if self.loss != Loss::Logistic || count >= self.count() {
            return take(&Vec::from_iter(0..count.min(self.count())));
        }
        let (mut rare, mut common): (Vec<usize>, Vec<usize>) =
            (0..self.count()).partition(|&row| self.target[row] > 0.0);
        if rare.len() > common.len() {
            std::mem::swap(&mut rare, &mut common);
        }
        let few = rare.len().min(count / 2);
        let mut sample = take(&[&rare[..few], &common[..count - few]].concat());
        for (row, weight) in sample.weights.get_or_insert_with(|| vec![1.0; count]).iter_mut().enumerate() {
            *weight *= if row < few {
                rare.len() as f64 / few as f64
            } else {
                common.len() as f64 / (count - few) as f64
            };
        }
        sample
    }

    pub fn all<R>(&self, work: impl FnOnce(Data<'_>) -> R) -> R {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        work(Data {
            columns: &columns,
            target: &self.target,
            weights: self.weights.as_deref(),
            loss: &self.loss,
        })
    }

    /// Calls `work` with a run of the rows.
    pub fn part<R>(&self, rows: Range<usize>, work: impl FnOnce(Observations<'_>) -> R) -> R {
        let feature = |column| Feature::new(&Vec::as_slice(column)[rows.clone()], None);
        let columns: Vec<Feature<'_>> = self.columns.iter().map(feature).collect();
        let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
        work(Observations { columns: &columns, target: &self.target[rows], weights, loss: &self.loss })
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }
}

/// The search sees `(x - centre) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Unit {
    centre: f64,
    scale: f64,
}

impl Unit {
    /// Centring hides product laws, so it is only for values whose variation float32 would lose.
    const FAR_FROM_ZERO: f64 = 2000.0;
    /// Within this many powers of two of 1, a column keeps the units in which 1 may be a natural constant.
    const ORDINARY: f64 = 4.0;

    fn of(values: &[f64], centres: bool) -> Self {
        let ranked =
            |mut values: Vec<f64>, rank: usize| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        let Interval { low, high } = Interval::around(values.iter().copied());
        let (range, middle) = (high - low, ranked(values.to_vec(), values.len() / 2));
        let mut centre = 0.0;
        if centres && range > 0.0 && middle.abs() > Self::FAR_FROM_ZERO * range {
            let step = range.log2().ceil().exp2();
            centre = (middle / step).round() * step;
        }
        let sizes: Vec<f64> =
            values.iter().map(|value| (value - centre).abs()).filter(|size| *size > 0.0).collect();
        let quartile = sizes.len() * 3 / 4;
        let exponent = if sizes.is_empty() {
            0.0
        } else {
            ranked(sizes, quartile).log2().round().clamp(-1000.0, 1000.0)
        };
        Self { centre, scale: if exponent.abs() > Self::ORDINARY { (-exponent).exp2() } else { 1.0 } }
    }

    /// Whether float32 cannot do without it.
    fn is_needed(self) -> bool {
        self.centre != 0.0 || self.scale.log2().abs() > 20.0
    }

    fn apply(self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value = (*value - self.centre) * self.scale);
    }
}

/// The units of every column and of the target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Units {
    /// None under a template, whose constants have a meaning in the table's own units.
    columns: Option<Vec<Unit>>,
    target: Unit,
    /// That in which the converted rows must be searched.
    pub precision: Precision,
}

impl Units {
    /// Chooses units for `rows`, and converts them.
    pub fn convert(rows: &mut Rows, settings: &Settings) -> Self {
        // Moving a column's origin takes a constant with its dimension.
        let centres = settings.rules.strict().is_none();
        let mut columns: Vec<Unit> = rows.columns.par_iter().map(|column| Unit::of(column, true)).collect();
        let (own, mut target) = (columns.split_off(rows.inputs().len()), Unit::of(&rows.target, true));
        let (is_template, is_given) =
            (settings.form.template().is_some(), matches!(rows.loss, Loss::Given(_)));
        let refused =
            |unit: &Unit| if is_template { unit.is_needed() } else { !centres && unit.centre != 0.0 };
        // A given loss sees the table's own units.
        let wide = columns.iter().chain([&target]).any(refused)
            || (is_given && own.iter().chain([&target]).any(|unit| unit.is_needed()));
        let precision = |rows: &Rows| if wide { Precision::F64 } else { search_precision(rows) };
        if is_template {
            return Self {
                columns: None,
                target: Unit { centre: 0.0, scale: 1.0 },
                precision: precision(rows),
            };
        } else if !centres {
            columns = rows.inputs().iter().map(|column| Unit::of(column, false)).collect();
            target.centre = 0.0;
        }
        columns.iter().zip(&mut rows.columns).for_each(|(unit, column)| unit.apply(column));
        let largest = rows.target.iter().fold(0.0, |most, y| (y - target.centre).abs().max(most));
        if largest > 0.0 {
            // Always scaled, so that a target in other units is the same search.
            target.scale = (-largest.log2().round().clamp(-1000.0, 1000.0)).exp2();
        }
        target.apply(&mut rows.target);
        if let Loss::Given(given) = &rows.loss {
            let restored = |at: usize| match at {
                0 | 1 => shifted(Expr::variable(at) * target.scale.recip(), target.centre),
                _ => Expr::variable(at),
            };
            let value = given.value.substitute(restored);
            rows.loss =
                Loss::Given(GivenLoss::new(&value, given.columns, given.spread * target.scale).into());
        }
        Self { columns: Some(columns), target, precision: precision(rows) }
    }

    /// What the target is multiplied by.
    pub fn scale(&self) -> f64 {
        self.target.scale
    }

    /// The formula in the table's own units.
    pub fn restore(&self, expr: &Expr) -> Expr {
        let Some(columns) = &self.columns else { return expr.clone() };
        let inputs = expr.substitute(|column| {
            let Unit { centre, scale } = columns[column];
            shifted(Expr::variable(column), -centre) * scale
        });
        inputs / self.target.scale + self.target.centre
    }

    /// The inverse of [`Units::restore`].
    pub fn adopt(&self, expr: &Expr) -> Expr {
        let Some(columns) = &self.columns else { return expr.clone() };
        let inputs = expr.substitute(|column| {
            let Unit { centre, scale } = columns[column];
            shifted(Expr::variable(column) / scale, centre)
        });
        (inputs - self.target.centre) * self.target.scale
    }
}

/// Adding 0 would make a sum, which a register program keeps whole.
fn shifted(expr: Expr, shift: f64) -> Expr {
    if shift == 0.0 { expr } else { expr + shift }
}

/// float32, unless most of the target would be lost in the rounding of its largest values.
fn search_precision(rows: &Rows) -> Precision {
    let largest = rows.target.iter().fold(0.0, |most, y| y.abs().max(most));
    let lost = rows.target.iter().filter(|y| **y != 0.0 && y.abs() < 1e-6 * largest).count();
    let overflows = rows.columns.iter().flatten().any(|x| x.abs() > 1e30 || (*x != 0.0 && x.abs() < 1e-30));
    if 2 * lost > rows.count() || overflows { Precision::F64 } else { Precision::F32 }
}

/// The loss that rounding alone leaves in `precision`: below it, one formula is as good as another.
pub(crate) fn rounding_loss(target: &TargetSummary, precision: Precision) -> f64 {
    let epsilons = if precision == Precision::F32 { 8.0 } else { 1000.0 };
    let rounding = precision.epsilon() * f64::hypot(epsilons * target.variance().sqrt(), 8.0 * target.mean());
    (rounding * rounding).max(f64::MIN_POSITIVE)
}

/// Rows outside `sample` that could make a formula that is finite on it fail: those that give a
/// column a sign, or a zero, that it lacks there. With `extremes`, each column's least and greatest too.
pub(crate) fn witnesses(columns: &[Feature<'_>], sample: &[usize], extremes: bool) -> Vec<usize> {
    let of_column = |column: &Feature<'_>| {
        let sign = |row: usize| column.at(row).partial_cmp(&0.0);
        let is_new = |&row: &usize| {
            sample.iter().all(|&other| sign(other) != sign(row))
                || (extremes && sample.iter().all(|&other| column.at(other) != column.at(row)))
        };
        let Extremes { least, greatest, nearest_zero } = column.extremes();
        Vec::from_iter([least, greatest, nearest_zero].into_iter().filter(is_new))
    };
    let mut rows: Vec<usize> = columns.par_iter().flat_map_iter(of_column).collect();
    rows.sort_unstable();
    rows.dedup();
    rows
}
