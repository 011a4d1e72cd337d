//! The loss that a fit minimises, and its Jacobian on some cells.

use std::sync::Arc;

use evolute_core::{Interval, Loss, Precision};
use rayon::prelude::*;

use super::growth::Growth;
use super::levenberg_marquardt::Domain;
use super::orthogonal::nearest_points;
use super::partition::{Cell, Partition};
use super::triangle::Matrix;
use crate::ode::Accuracy;
use crate::{Curve, Evaluator, Layout, Output, Variable};

/// A direction is redundant if its slope is below this share of the others': for exact slopes, and for differences
/// and sensitivities.
const RESOLUTIONS: [f64; 2] = [1e-12, 1e-8];

/// A weighting says how much the rows of one output count, beyond the user's weights.
#[derive(Clone)]
pub(crate) struct Weighting {
    pub growth: Growth,
    /// This is 1 over the output's variance, which weighs it against the others.
    pub precision: f64,
    /// Each row has a further factor, if some lie far off.
    pub factors: Option<Arc<Vec<f64>>>,
    /// This says whether the squared loss stands in for the output's own.
    pub is_squared: bool,
}

#[derive(Clone)]
pub(crate) struct Objective<'a> {
    pub outputs: &'a [Output],
    pub layout: &'a Layout,
    /// There is one for each value.
    pub domains: Vec<Domain>,
    /// There is one for each output.
    pub weightings: Vec<Weighting>,
}

/// This is what the fit makes of one row.
#[derive(Clone, Copy, Default)]
pub(crate) struct FittedRow {
    /// The curve has this value at the row's own inputs.
    pub prediction: f64,
    /// Its slopes are multiplied by this root of its whole weight.
    pub root: f64,
    /// This residual has been multiplied so already.
    pub residual: f64,
    pub loss: f64,
}

impl<'a> Objective<'a> {
    /// Makes an objective under the user's weights alone.
    pub fn new(outputs: &'a [Output], layout: &'a Layout, bounds: &[Interval]) -> Self {
        let weighting = |output: &Output| Weighting {
            growth: Growth::default(),
            precision: 1.0,
            factors: None,
            is_squared: output.data.loss == Loss::Squared,
        };
        let domains = bounds.iter().copied().map(Domain::within).collect();
        Self { outputs, layout, domains, weightings: outputs.iter().map(weighting).collect() }
    }

    pub fn rows(&self) -> usize {
        self.outputs.iter().map(Output::rows).sum()
    }

    pub fn is_formula(&self) -> bool {
        matches!(self.outputs[0].curve, Curve::Formula(_))
    }

    pub fn is_trajectory(&self) -> bool {
        matches!(self.outputs[0].curve, Curve::Trajectory(_))
    }

    /// Returns its outputs with this `accuracy`, if they are trajectories.
    pub fn solved_to(&self, accuracy: Accuracy) -> Option<Vec<Output>> {
        self.outputs.iter().map(|output| output.solved_to(accuracy)).collect()
    }

    pub fn resolution(&self) -> f64 {
        RESOLUTIONS[usize::from(!self.is_formula())]
    }

    /// Returns a row's weight, before the growth of the noise.
    pub fn weight(&self, output: usize, row: usize) -> f64 {
        let Weighting { precision, factors, .. } = &self.weightings[output];
        self.outputs[output].weight(row) * precision * factors.as_ref().map_or(1.0, |factors| factors[row])
    }

    /// Returns the weighted squares of the targets in these `cells`.
    pub fn squares(&self, cells: &[Cell]) -> f64 {
        let of_cell = |cell: &Cell| {
            let growth = self.weightings[cell.output].growth;
            let target = &self.outputs[cell.output].data.target;
            let of_row =
                |row| self.weight(cell.output, row) * (target[row] / growth.deviation(target[row])).powi(2);
            cell.rows.clone().map(of_row).sum::<f64>()
        };
        cells.iter().map(of_cell).sum()
    }

    /// Returns the loss that rounding the target alone, or a solver's error, would give these `cells`.
    pub fn rounding(&self, cells: &[Cell]) -> f64 {
        let error = match &self.outputs[0].curve {
            Curve::Trajectory(trajectory) => trajectory.accuracy.tolerance / 10.0,
            _ => f64::EPSILON / 4.0,
        };
        error.powi(2) * self.squares(cells)
    }

    /// Returns what the fit with these `values` makes of each row of each output.
    pub fn fitted_rows(&self, values: &[f64]) -> Vec<Vec<FittedRow>> {
        let mut fitted =
            Vec::from_iter(self.outputs.iter().map(|output| vec![FittedRow::default(); output.rows()]));
        let mut rests: Vec<&mut [FittedRow]> = fitted.iter_mut().map(Vec::as_mut_slice).collect();
        let blocks = Partition::all_border(self.outputs, self.layout).blocks;
        let cells = blocks.iter().flat_map(|block| &block.cells);
        let parts = cells.map(|cell| (cell, rests[cell.output].split_off_mut(..cell.rows.len())));
        parts.collect::<Vec<_>>().into_par_iter().with_min_len(16).for_each_init(
            || Workspace::new(self),
            |workspace, (cell, out)| {
                let out = out.expect("the cells cover the rows");
                workspace.evaluate(cell, |place| (values[place], None));
                out.copy_from_slice(&workspace.rows);
                let output = &self.outputs[cell.output];
                if !output.input_sigmas.is_empty() {
                    let evaluator = &mut workspace.evaluators[cell.output];
                    evaluator.run(output.inputs(), cell.rows.clone(), &workspace.parameters, &[]);
                    out.iter_mut().zip(&evaluator.values).for_each(|(row, value)| row.prediction = *value);
                }
            },
        );
        fitted
    }
}

/// A workspace is what one thread needs to linearise one block after another.
pub(crate) struct Workspace<'a> {
    pub objective: &'a Objective<'a>,
    /// This is the latest Jacobian, with the residuals in its last column.
    pub matrix: Matrix,
    evaluators: Vec<Evaluator<'a>>,
    parameters: Vec<f64>,
    wanted: Vec<Variable>,
    /// Each wanted variable is the value at this place.
    places: Vec<usize>,
    rows: Vec<FittedRow>,
}

impl<'a> Workspace<'a> {
    pub fn new(objective: &'a Objective<'a>) -> Self {
        let evaluator = |output: &'a Output| Evaluator::new(&output.curve, output.inputs().len());
        Self {
            objective,
            matrix: Matrix::default(),
            evaluators: objective.outputs.iter().map(evaluator).collect(),
            parameters: Vec::new(),
            wanted: Vec::new(),
            places: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Fills the matrix for these `cells`, and returns their loss. For each place, `value` gives the value there
    /// and its domain.
    pub fn linearise(
        &mut self,
        partition: &Partition,
        cells: &[Cell],
        value: impl Fn(usize) -> (f64, Domain),
    ) -> f64 {
        self.matrix.reset(cells.iter().map(|cell| cell.rows.len()).sum(), partition.width());
        let mut first = 0;
        let mut loss = 0.0;
        for cell in cells {
            self.evaluate(cell, |place| {
                let (value, domain) = value(place);
                (value, Some(domain).filter(|domain| !domain.is_held))
            });
            for (index, &place) in self.places.iter().enumerate() {
                let column = &mut self.matrix.column_mut(partition.columns[place])[first..];
                let slopes = self.evaluators[cell.output].slopes(index);
                column
                    .iter_mut()
                    .zip(slopes)
                    .zip(&self.rows)
                    .for_each(|((out, slope), row)| *out = row.root * slope);
            }
            for (out, row) in
                self.matrix.column_mut(partition.width() - 1)[first..].iter_mut().zip(&self.rows)
            {
                *out = row.residual;
                loss += row.loss;
            }
            first += cell.rows.len();
        }
        if loss.is_finite() { loss } else { f64::INFINITY }
    }

    /// Runs the curve on a cell, with slopes by the values that have a domain.
    fn evaluate(&mut self, cell: &Cell, value: impl Fn(usize) -> (f64, Option<Domain>)) {
        let objective = self.objective;
        let output = &objective.outputs[cell.output];
        self.parameters.clear();
        self.wanted.clear();
        self.places.clear();
        for parameter in objective.layout.parameters() {
            let place =
                objective.layout.place(parameter, |grouping| output.groups[grouping][cell.rows.start]);
            let (value, domain) = value(place);
            self.parameters.push(value);
            if let Some(Domain { bounds, is_linear, .. }) = domain {
                self.wanted.push(Variable { number: output.inputs().len() + parameter, bounds, is_linear });
                self.places.push(place);
            }
        }

        let evaluator = &mut self.evaluators[cell.output];
        self.rows.clear();
        if !output.input_sigmas.is_empty() {
            let (points, distances) = nearest_points(evaluator, output, cell.rows.clone(), &self.parameters);
            evaluator.run(&points, 0..cell.rows.len(), &self.parameters, &self.wanted);
            return self.rows.extend(distances.iter().zip(&evaluator.values).map(
                |(distance, &prediction)| {
                    let root = distance.variance.sqrt().recip();
                    FittedRow { prediction, root, residual: root * distance.residual, loss: distance.squares }
                },
            ));
        }
        evaluator.run(output.inputs(), cell.rows.clone(), &self.parameters, &self.wanted);
        let Weighting { growth, is_squared, precision, ref factors } = objective.weightings[cell.output];
        let predictions = evaluator.values.iter().copied();
        let target = &output.data.target;
        if is_squared && growth.is_even() && factors.is_none() && output.data.weights.is_none() {
            let root = precision.sqrt();
            return self.rows.extend(predictions.zip(&target[cell.rows.clone()]).map(
                |(prediction, target)| {
                    let residual = root * (target - prediction);
                    FittedRow { prediction, root, residual, loss: residual * residual }
                },
            ));
        }
        self.rows.extend(predictions.zip(cell.rows.clone()).map(|(prediction, row)| {
            let weight = objective.weight(cell.output, row);
            if is_squared {
                let root = weight.sqrt() / growth.deviation(prediction);
                let loss = weight * growth.deviance(prediction, target[row]);
                return FittedRow { prediction, root, residual: root * (target[row] - prediction), loss };
            }
            let own = output.data.loss.expand(prediction, target[row], &output.data.row(row), Precision::F64);
            let root = weight.sqrt();
            FittedRow {
                prediction,
                root: root * own.root,
                residual: root * own.residual,
                loss: weight * own.surrogate,
            }
        }));
    }
}
