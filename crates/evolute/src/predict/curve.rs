//! A fitted curve with the errors of its parameters, as a search's formula and a calibration both have it.
//!
//! Prediction intervals, the band of the mean, solved inputs and the figure of a fit all come from this.

use std::borrow::Cow;
use std::collections::BTreeSet;

use evolute_calibrate::ode::Accuracy;
use evolute_calibrate::{CovarianceFactor, Curve, Evaluator, Layout, Variable};
use evolute_gp::Noise;
use rayon::prelude::*;

use super::matching::MatchedInputs;
use super::trajectory::{BoundMotion, DrivenRuns};
use crate::data::categories::positions;
use crate::data::cells::Cells;
use crate::model::{Grouping, Motion, Schema};
use crate::{Calibration, Error, Formula, Table};

/// A formula runs on at most so many rows at a time.
const CHUNK: usize = 4096;

pub(crate) struct FittedCurve<'a> {
    pub schema: &'a Schema,
    pub target: &'a str,
    pub groupings: &'a [Grouping],
    /// It reads these inputs, and parameters of the next field's groupings.
    pub read: Vec<usize>,
    pub read_groupings: Vec<usize>,
    curve: Cow<'a, Curve>,
    layout: Layout,
    values: Vec<f64>,
    uncertainty: Option<Uncertainty<'a>>,
    /// A trajectory is bound to the runs of one table. Their numbers then come after the groups of a row.
    pub motion: Option<BoundMotion>,
}

pub(crate) struct Uncertainty<'a> {
    covariance: Cow<'a, CovarianceFactor>,
    /// This is the noise of a row whose weight is not known.
    pub typical: &'a Noise,
    /// This is a row's weight as a formula over the table, and the noise at a weight of 1.
    pub weighted: Option<&'a (String, Noise)>,
    /// This says whether no observation is below 0.
    pub is_positive: bool,
}

/// This is a curve's value on one row, and the standard error of that.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub value: f64,
    pub error: f64,
}

/// These are the rows of a table as a curve reads them.
pub(crate) struct CurveRows<'t> {
    /// Each input that is read has its number and its values.
    inputs: Vec<(usize, Cells<'t>)>,
    /// For each grouping, this has each row's group or NaN. It is empty for one that is not read.
    groups: Vec<Vec<f64>>,
    width: usize,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl CurveRows<'_> {
    pub fn is_complete(&self, row: usize) -> bool {
        let groups = self.groups.iter().filter_map(|groups| groups.get(row).copied());
        !self.inputs.iter().map(|(_, cells)| cells.at(row)).chain(groups).any(f64::is_nan)
    }

    /// Returns a column for each of the model's inputs, which is empty unless it is read.
    pub fn gather(&self, rows: &[usize]) -> Vec<Vec<f64>> {
        let mut columns = vec![Vec::new(); self.width];
        self.inputs
            .iter()
            .for_each(|(input, cells)| columns[*input] = rows.iter().map(|&row| cells.at(row)).collect());
        columns
    }

    /// Returns a complete row's group in each grouping.
    pub fn groups_of(&self, row: usize) -> impl Iterator<Item = usize> {
        self.groups.iter().map(move |groups| groups.get(row).map_or(0, |group| *group as usize))
    }
}

impl Formula {
    /// Returns it as a curve, if it is a regression that knows its errors.
    pub(crate) fn curve(&self) -> Result<FittedCurve<'_>, Error> {
        let Some((scatter, shape)) =
            self.details.scatter.as_ref().and_then(|scatter| Some((scatter, scatter.shape(self)?)))
        else {
            let reason = if self.schema.classes.is_empty() {
                "its training left no row to spare"
            } else {
                "it predicts classes"
            };
            return Err(Error::Option(format!("the formula gives no intervals, since {reason}")));
        };
        let values: Vec<f64> =
            self.constants().iter().take(scatter.covariance.len()).map(|constant| constant.value).collect();
        let uncertainty = Uncertainty {
            covariance: Cow::Owned(CovarianceFactor::of_lower_triangle(&scatter.covariance)),
            typical: &scatter.noise,
            weighted: scatter.weighted.as_ref(),
            is_positive: is_positive(self.details.loss.as_deref()),
        };
        let curve = Cow::Owned(Curve::Formula(shape));
        Ok(FittedCurve::new(
            &self.schema,
            &self.schema.target,
            &[],
            curve,
            Layout::shared(values.len()),
            values,
            Some(uncertainty),
        ))
    }
}

impl Calibration {
    /// Returns the curve of the output at `index`, for the rows of `table`.
    pub(crate) fn curve(&self, index: usize, table: &Table) -> Result<FittedCurve<'_>, Error> {
        let output = &self.outputs[index];
        let lost = || {
            Error::Model(
                "the calibration was fitted to a function, which is not kept when it is stored".to_owned(),
            )
        };
        let inputs = &self.schema.inputs;
        let bind = |motion: &Motion| {
            let driven = DrivenRuns::of(table, inputs, motion.time, motion.runs.as_ref())?;
            Ok(motion.bind([inputs.len(), self.symbols.len()], driven, table.rows()))
        };
        let motion = self.motion.as_ref().map(bind).transpose()?;
        let curve = match motion.as_ref().zip(output.expr.as_ref()) {
            Some((motion, observed)) => Cow::Owned(motion.curve(observed, Accuracy::PATIENT)),
            None => Cow::Borrowed(output.curve.as_ref().ok_or_else(lost)?),
        };
        let uncertainty =
            self.covariance.as_ref().zip(output.typical.as_ref()).map(|(covariance, typical)| Uncertainty {
                covariance: Cow::Borrowed(covariance),
                typical,
                weighted: output.weighted.as_ref(),
                is_positive: is_positive(self.options.loss.as_deref()),
            });
        let values = self.parameters.iter().map(|estimate| estimate.value).collect();
        let mut curve = FittedCurve::new(
            &self.schema,
            &output.target,
            &self.groupings,
            curve,
            self.layout(),
            values,
            uncertainty,
        );
        // The other inputs are part of the runs.
        curve.read.retain(|input| self.motion.as_ref().is_none_or(|motion| *input == motion.time));
        Ok(FittedCurve { motion, ..curve })
    }
}

fn is_positive(loss: Option<&str>) -> bool {
    matches!(loss, Some("poisson" | "logarithmic"))
}

impl<'a> FittedCurve<'a> {
    fn new(
        schema: &'a Schema,
        target: &'a str,
        groupings: &'a [Grouping],
        curve: Cow<'a, Curve>,
        layout: Layout,
        values: Vec<f64>,
        uncertainty: Option<Uncertainty<'a>>,
    ) -> Self {
        let inputs = schema.inputs.len();
        let variables: BTreeSet<usize> = match &*curve {
            Curve::Formula(formula) => formula.variables().collect(),
            Curve::Function(_) | Curve::Trajectory(_) => (0..inputs + layout.parameters().len()).collect(),
        };
        let read_groupings: BTreeSet<usize> =
            variables.range(inputs..).filter_map(|variable| layout.grouping(variable - inputs)).collect();
        let read = variables.range(..inputs).copied().collect();
        Self {
            schema,
            target,
            groupings,
            read,
            read_groupings: Vec::from_iter(read_groupings),
            curve,
            layout,
            values,
            uncertainty,
            motion: None,
        }
    }

    pub fn is_function(&self) -> bool {
        matches!(*self.curve, Curve::Function(_))
    }

    pub fn uncertainty(&self) -> Result<&Uncertainty<'a>, Error> {
        self.uncertainty.as_ref().ok_or_else(|| {
            Error::Option("the model gives no intervals, since its fit left no row to spare".to_owned())
        })
    }

    /// Finds its inputs and its groups in `table`, but for an `unknown` input.
    pub fn rows<'t>(&self, table: &'t Table, unknown: Option<usize>) -> Result<CurveRows<'t>, Error> {
        let read: Vec<usize> = self.read.iter().copied().filter(|input| Some(*input) != unknown).collect();
        let MatchedInputs { values, mut notes, mut warnings, .. } = self.schema.values_in(table, &read)?;
        let mut groups = vec![Vec::new(); self.groupings.len()];
        for &index in &self.read_groupings {
            let Grouping { input, labels } = &self.groupings[index];
            let known = Vec::from_iter(labels.iter().map(String::as_str));
            groups[index] = positions(table, table.find(&input.column, "the model")?, &known, &mut warnings)?;
        }
        if let Some(motion) = &self.motion {
            groups.push(motion.numbers.clone());
            notes.clone_from(&motion.notes);
        }
        Ok(CurveRows {
            inputs: read.into_iter().zip(values).collect(),
            groups,
            width: self.schema.inputs.len(),
            notes,
            warnings,
        })
    }

    /// Returns its points on so many `rows` of these `inputs`, all in the same `groups`. Their errors are NaN unless
    /// they are asked for and known.
    pub fn at(&self, inputs: &[Vec<f64>], rows: usize, groups: &[usize], with_errors: bool) -> Vec<Point> {
        evolute_core::unwind_if_cancelled();
        let place = |parameter: usize| self.layout.place(parameter, |grouping| groups[grouping]);
        let parameters: Vec<f64> =
            self.layout.parameters().map(|parameter| self.values[place(parameter)]).collect();
        let covariance =
            self.uncertainty.as_ref().filter(|_| with_errors).map(|uncertainty| &uncertainty.covariance);
        let is_uncertain = |parameter: &usize| {
            covariance.is_some_and(|covariance| {
                covariance.error(place(*parameter)) > 0.0 || covariance.is_open(place(*parameter))
            })
        };
        let uncertain: Vec<usize> = self.layout.parameters().filter(is_uncertain).collect();
        let with_run = self
            .motion
            .as_ref()
            .map(|_| [inputs, &[vec![groups[self.groupings.len()] as f64; rows]]].concat());
        let inputs = with_run.as_deref().unwrap_or(inputs);
        let mut evaluator = Evaluator::new(&self.curve, inputs.len());
        let wanted =
            Vec::from_iter(uncertain.iter().map(|parameter| Variable::new(inputs.len() + parameter)));
        evaluator.run(inputs, 0..rows, &parameters, &wanted);
        let mut gradient = Vec::from_iter(uncertain.iter().map(|&parameter| (place(parameter), 0.0)));
        let point = |row: usize| {
            gradient
                .iter_mut()
                .enumerate()
                .for_each(|(index, (_, slope))| *slope = evaluator.slopes(index)[row]);
            Point {
                value: evaluator.values[row],
                error: covariance.map_or(f64::NAN, |covariance| covariance.propagate(&gradient)),
            }
        };
        (0..rows).map(point).collect()
    }

    /// Returns its points on the `chosen` ones of some `rows`. They are NaN where an input is missing.
    pub fn on(&self, rows: &CurveRows<'_>, chosen: &[usize], with_errors: bool) -> Vec<Point> {
        let mut order: Vec<usize> =
            (0..chosen.len()).into_par_iter().filter(|&at| rows.is_complete(chosen[at])).collect();
        let compare = |a: &usize, b: &usize| rows.groups_of(chosen[*a]).cmp(rows.groups_of(chosen[*b]));
        order.par_sort_by(compare);
        let longest = if self.is_function() || self.motion.is_some() { usize::MAX } else { CHUNK };
        let runs: Vec<&[usize]> =
            order.chunk_by(|a, b| compare(a, b).is_eq()).flat_map(|group| group.chunks(longest)).collect();
        let of_run = |run: &&[usize]| {
            let run = Vec::from_iter(run.iter().map(|&at| chosen[at]));
            self.at(&rows.gather(&run), run.len(), &Vec::from_iter(rows.groups_of(run[0])), with_errors)
        };
        let mut points = vec![Point { value: f64::NAN, error: f64::NAN }; chosen.len()];
        let computed: Vec<Vec<Point>> = runs.par_iter().map(of_run).collect();
        order.iter().zip(computed.into_iter().flatten()).for_each(|(&at, point)| points[at] = point);
        points
    }
}
