//! Bounds about a curve: a band that holds its mean, and an interval that holds a new observation.
//!
//! Both take the curve's shape to be right, and its errors from those of the parameters by the delta method.

use evolute_gp::Noise;

use super::curve::{FittedCurve, Point, Uncertainty};
use crate::{Calibration, Device, Error, Formula, Table, Values};

/// This says what bounds are to hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    Mean,
    Observation,
}

pub(crate) fn check_level(level: f64) -> Result<(), Error> {
    if level > 0.0 && level < 1.0 {
        return Ok(());
    }
    Err(Error::Option(format!("an interval's level must lie between 0 and 1, such as 0.95, and is {level}")))
}

/// This gives the bounds about a point on each row of one table.
pub(crate) struct Bounds<'a> {
    uncertainty: &'a Uncertainty<'a>,
    coverage: Coverage,
    /// This is the weight of each row, if the table has what that needs.
    weights: Option<Values>,
    /// These are the noise of a row whose weight is unknown and known, each with its limits in standard deviations.
    noises: [(&'a Noise, [f64; 2]); 2],
}

impl<'a> Bounds<'a> {
    pub fn new(
        curve: &'a FittedCurve<'a>,
        table: &Table,
        level: f64,
        coverage: Coverage,
    ) -> Result<Self, Error> {
        check_level(level)?;
        let uncertainty = curve.uncertainty()?;
        let weighted = uncertainty.weighted.map_or(uncertainty.typical, |(_, noise)| noise);
        let weight = uncertainty.weighted.filter(|_| coverage == Coverage::Observation);
        let noises = [uncertainty.typical, weighted].map(|noise| match coverage {
            Coverage::Observation => (noise, noise.limits(level)),
            Coverage::Mean => (noise, [-weighted.student(level), weighted.student(level)]),
        });
        let weights = weight.and_then(|(weight, _)| crate::eval(weight, table, Device::Cpu).ok());
        Ok(Self { uncertainty, coverage, weights, noises })
    }

    pub fn about(&self, Point { value, error }: Point, row: usize) -> [f64; 2] {
        let weight = self
            .weights
            .as_ref()
            .map(|weights| weights.values[row])
            .filter(|weight| *weight > 0.0 && weight.is_finite());
        let (noise, limits) = self.noises[usize::from(weight.is_some())];
        let deviation = match self.coverage {
            Coverage::Mean => error,
            Coverage::Observation => (noise.deviation(value) / weight.unwrap_or(1.0).sqrt()).hypot(error),
        };
        limits
            .map(|limit| value + limit * deviation)
            .map(|bound| if self.uncertainty.is_positive && bound < 0.0 { 0.0 } else { bound })
    }
}

impl FittedCurve<'_> {
    fn bounds(&self, table: &Table, level: f64, coverage: Coverage) -> Result<Vec<[f64; 2]>, Error> {
        let bounds = Bounds::new(self, table, level, coverage)?;
        let points = self.on(&self.rows(table, None)?, &Vec::from_iter(0..table.rows()), true);
        Ok(points.into_iter().enumerate().map(|(row, point)| bounds.about(point, row)).collect())
    }
}

impl Formula {
    /// Returns, for each row of `table`, the lower and upper bound between which a new observation lies with
    /// the probability `level`, such as 0.95. They allow for the noise and for the uncertainty of the
    /// constants, but take the formula's shape to be right. They are NaN where the prediction is.
    ///
    /// A row's scatter follows its weight, if training had weights or a sigma and the table has their
    /// columns. A sigma that reads the target is taken at the prediction.
    pub fn intervals(&self, table: &Table, level: f64) -> Result<Vec<[f64; 2]>, Error> {
        check_level(level)?;
        self.curve()?.bounds(table, level, Coverage::Observation)
    }

    /// Returns the same bounds for the mean of many observations, which only the constants leave in doubt.
    pub fn band(&self, table: &Table, level: f64) -> Result<Vec<[f64; 2]>, Error> {
        check_level(level)?;
        self.curve()?.bounds(table, level, Coverage::Mean)
    }
}

impl Calibration {
    /// Returns what [`Formula::intervals`] does.
    pub fn intervals(&self, table: &Table, level: f64) -> Result<Vec<[f64; 2]>, Error> {
        self.only_curve(table)?.bounds(table, level, Coverage::Observation)
    }

    /// Returns what [`Formula::band`] does.
    pub fn band(&self, table: &Table, level: f64) -> Result<Vec<[f64; 2]>, Error> {
        self.only_curve(table)?.bounds(table, level, Coverage::Mean)
    }
}
