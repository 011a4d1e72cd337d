//! What is to be fitted: curves, their parameters, and the rows that each curve explains.
//!
//! A [`Problem`] has an [`Output`] for each measured quantity, and all of them share one list of parameters. A
//! parameter has one value, or one for each group of rows, and the [`Layout`] puts all those values in one vector.
//! A [`Curve`] is a formula, whose slopes come from the [`tape`], or a function, whose slopes are [`differences`],
//! or a trajectory, whose slopes are solved for with it.

mod curve;
mod differences;
mod layout;
mod noise;
mod tape;

use std::sync::Arc;

use evolute_core::{Expr, Interval, OwnedData};

use crate::ode::{Accuracy, Trajectory};
pub use curve::{Curve, Evaluator, Function, Variable};
pub(crate) use differences::largest;
pub use layout::Layout;
pub use noise::{NoiseChoice, NoiseKind};

/// A problem is everything that decides a calibration's answer.
#[derive(Clone)]
pub struct Problem {
    /// There is at least one. All have the same inputs, and curves of the same kind.
    pub outputs: Vec<Output>,
    /// This says which values there are.
    pub layout: Layout,
    /// Each value stays within its bounds. Equal ends fix it.
    pub bounds: Vec<Interval>,
    /// A value may have a start, within its bounds, which is tried beside the search.
    pub starts: Vec<Option<f64>>,
    /// This says how rows scatter, where they have no error bars.
    pub noise: NoiseChoice,
    /// This says what the outputs' `keys` mean, if the rows are not independent.
    pub dependence: Option<Dependence>,
    /// These formulas over the values get standard errors and intervals too.
    pub derived: Vec<Expr>,
    /// Intervals hold the truth with this probability. With none, there are no intervals.
    pub level: Option<f64>,
}

/// This is a way in which rows share their errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// Rows with the same key are one batch.
    Batches,
    /// The keys put the rows in order, and errors persist along it.
    Series,
}

/// An output is one measured quantity, and the curve that explains it.
#[derive(Clone)]
pub struct Output {
    /// It reads the inputs of `data`, and after them the parameters.
    pub curve: Curve,
    /// These are its rows.
    pub data: Arc<OwnedData>,
    /// This says whether each weight is 1 over the row's variance, and not only in proportion to that.
    pub is_absolute: bool,
    /// These inputs have errors, with a standard deviation on each row. The weights are then absolute.
    pub input_sigmas: Vec<(usize, Vec<f64>)>,
    /// For each grouping, this has the group of each row. No parameter need follow it.
    pub groups: Vec<Vec<usize>>,
    /// Each row has a key if the problem has a [`Dependence`].
    pub keys: Vec<f64>,
}

impl Problem {
    /// Makes a problem of plain least squares, with no starts and no intervals.
    pub fn new(outputs: Vec<Output>, layout: Layout, bounds: Vec<Interval>) -> Self {
        Self {
            outputs,
            layout,
            starts: vec![None; bounds.len()],
            bounds,
            noise: NoiseChoice::Fixed(NoiseKind::Even),
            dependence: None,
            derived: Vec::new(),
            level: None,
        }
    }

    /// Puts the rows of each group together, those of the main grouping first. Within a group they keep their
    /// order, which a function may rely on.
    pub(crate) fn sort_rows(&mut self) {
        let main = self.layout.main_grouping().unwrap_or(0);
        for output in self.outputs.iter_mut().filter(|output| !output.groups.is_empty()) {
            let groups = &output.groups;
            let order = |a: &usize, b: &usize| {
                let each = std::iter::once(&groups[main]).chain(groups);
                each.clone().map(|groups| groups[*a]).cmp(each.map(|groups| groups[*b]))
            };
            let mut rows = Vec::from_iter(0..output.rows());
            if !rows.is_sorted_by(|a, b| order(a, b).is_le()) {
                rows.sort_by(order);
                *output = output.subset(&rows);
            }
        }
    }
}

impl Output {
    /// Makes an output of independent rows in one group, whose inputs are exact.
    pub fn new(curve: Curve, data: impl Into<Arc<OwnedData>>) -> Self {
        Self {
            curve,
            data: data.into(),
            is_absolute: false,
            input_sigmas: Vec::new(),
            groups: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.data.count()
    }

    pub(crate) fn inputs(&self) -> &[Vec<f64>] {
        self.data.inputs()
    }

    /// Returns the weight that the user gave a row.
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.data.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Returns the weighted sum of the squared deviations of the target from its mean.
    pub(crate) fn total_squares(&self) -> f64 {
        let weighted = || self.data.target.iter().enumerate().map(|(row, &y)| (self.weight(row), y));
        let first = self.data.target.first().copied().unwrap_or_default();
        let total: f64 = weighted().map(|(weight, _)| weight).sum();
        let mean = first + weighted().map(|(weight, y)| weight / total * (y - first)).sum::<f64>();
        weighted().map(|(weight, y)| weight * (y - mean).powi(2)).sum()
    }

    /// Returns it with this `accuracy`, if it is a trajectory.
    pub(crate) fn solved_to(&self, accuracy: Accuracy) -> Option<Self> {
        let Curve::Trajectory(trajectory) = &self.curve else { return None };
        Some(Self { curve: Curve::Trajectory(Trajectory { accuracy, ..trajectory.clone() }), ..self.clone() })
    }

    pub(crate) fn subset(&self, rows: &[usize]) -> Self {
        fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { rows.iter().map(|&row| values[row]).collect() }
        }
        let sigmas = self.input_sigmas.iter().map(|(input, sigmas)| (*input, gather(sigmas, rows)));
        Self {
            curve: self.curve.clone(),
            data: self.data.with_data(|data| OwnedData::from_data(data, rows)).into(),
            is_absolute: self.is_absolute,
            input_sigmas: sigmas.collect(),
            groups: self.groups.iter().map(|groups| gather(groups, rows)).collect(),
            keys: gather(&self.keys, rows),
        }
    }
}
