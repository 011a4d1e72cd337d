//! How well the data determine a formula's constants, given its shape.
//!
//! Under the squared loss with even scatter, the covariance is the textbook one. Otherwise it is Huber's
//! sandwich, in which a loss's curvature is a difference of slopes across the scatter (Powell, 1991), since
//! the absolute loss has none at a point. Rows that are not independent fill the sandwich with their correlation.

use evolute_calibrate::Covariance;
use evolute_core::{
    BackendError, Data, Expr, GivenLoss, Loss, Lowered, Node, NormalEquations, OwnedData, Parameters,
    Precision, Program, dot,
};

use super::Noise;
use super::dependence::DependentRows;
use super::jacobian::Jacobian;
use super::weighting::Weighting;
use crate::config::TUNING;
use crate::data::{inputs, mean_weight, predictions, stratified_sample};
use crate::genome::Genome;
use crate::job::Host;

/// The most constants for which a Jacobian is decomposed, where normal equations leave one of them open.
const MOST_DECOMPOSED: usize = 16;

/// A formula's constants, and the scatter about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    /// The formula over the table's inputs, and after them a variable for each constant.
    pub shape: Expr,
    /// The template's constants, if there is one, and then the others that were fitted, as they are written.
    pub values: Vec<f64>,
    /// Each constant has one, unless others can undo a change in it or no row is to spare.
    pub standard_errors: Vec<Option<f64>>,
    /// The constants' covariance, row by row and each as far as the diagonal. It is empty if there is no `noise`.
    pub covariance: Vec<Vec<f64>>,
    /// The scatter of the rows about the formula. There is none if no row is to spare.
    pub noise: Option<Noise>,
    /// The scatter of a row of weight 1, if weights are taken for 1 over variances.
    pub weighted_noise: Option<Noise>,
}

impl Inference {
    /// Takes the first constants' `calibrated` errors, times `factor`, if those determine more of them.
    /// Normal equations lose a constant of 1e-200, or a polynomial in Unix time, where a calibration does not.
    pub(crate) fn complete_errors(&mut self, calibrated: &[Option<f64>], factor: f64) {
        if self.standard_errors.iter().zip(calibrated).any(|(own, other)| own.is_none() && other.is_some()) {
            for (own, other) in self.standard_errors.iter_mut().zip(calibrated) {
                *own = other.map(|error| error * factor);
            }
        }
    }
}

/// The rows to which constants were fitted, and what is assumed of them.
pub(super) struct Evidence<'a> {
    /// Some or all of those rows, under the user's weights.
    pub rows: &'a OwnedData,
    /// Their weights in the fit, unless those were the user's.
    pub noise_weights: Option<&'a [f64]>,
    pub weighting: &'a Weighting,
    /// The number of all the rows.
    pub fitted: usize,
    pub dependent: Option<&'a DependentRows>,
}

/// The inference for `genotype`.
pub(super) fn infer(
    genotype: &Expr,
    genome: &Genome,
    evidence: &Evidence<'_>,
    cpu: &dyn Host,
) -> Result<Inference, BackendError> {
    let rows = evidence.rows;
    let free = genome.inferred_constants(genotype);
    let phenotype = genome.traced(genotype);
    let positions = listed_positions(genotype, genome, &free);
    let mut inference = Inference {
        shape: shape(&phenotype, &positions, &free, rows.inputs().len()),
        values: positions.iter().filter_map(|&position| genotype.constant_at(position)).collect(),
        standard_errors: vec![None; positions.len()],
        covariance: Vec::new(),
        noise: None,
        weighted_noise: None,
    };
    if rows.count() <= free.count() {
        return Ok(inference);
    }
    let phenotype = phenotype.inlined();
    let fit = Linearised::new(&phenotype, &free, evidence, cpu)?;
    let covariance = match evidence.dependent {
        Some(dependent) => correlated_covariance(
            &Jacobian::of(genotype, &free, genome, &dependent.rows),
            dependent,
            evidence,
        ),
        None => fit.covariance(|rows| Jacobian::of(genotype, &free, genome, rows))?,
    };
    let is_finite = (0..free.count()).all(|index| covariance.entry(index, index).is_finite());
    if !is_finite || !fit.residuals.iter().all(|residual| residual.is_finite()) {
        return Ok(inference);
    }
    // For each listed constant, this is its place among the free ones. A template's may have none.
    let indices: Vec<Option<usize>> =
        positions.iter().map(|at| free.positions().iter().position(|other| other == at)).collect();
    let entry = |a: Option<usize>, b: Option<usize>| a.zip(b).map_or(0.0, |(a, b)| covariance.entry(a, b));
    let row = |last: usize| indices[..=last].iter().map(|&other| entry(indices[last], other)).collect();
    inference.covariance = (0..indices.len()).map(row).collect();
    inference.standard_errors = indices.iter().map(|&index| covariance.standard_error(index?)).collect();
    if let Some(weights) = &rows.weights {
        let residuals: Vec<f64> = fit.residuals.iter().zip(weights).map(|(r, w)| r * w.sqrt()).collect();
        let noise = if evidence.weighting.is_absolute {
            Noise::normal(1.0, Default::default(), None)
        } else {
            Noise::of(&residuals, &fit.predictions, free.count(), evidence.weighting.shape)
        };
        if noise.deviation(1.0).is_finite() {
            inference.weighted_noise = Some(noise);
        }
    }
    inference.noise = Some(fit.noise);
    Ok(inference)
}

/// The covariance of constants that have this `jacobian` on the `dependent` rows.
fn correlated_covariance(
    jacobian: &Jacobian,
    dependent: &DependentRows,
    evidence: &Evidence<'_>,
) -> Covariance {
    let spare_rows = jacobian.residuals.len().saturating_sub(jacobian.columns.len()).max(1);
    let mut variance = dot(&jacobian.residuals, &jacobian.residuals) / spare_rows as f64;
    if evidence.weighting.is_absolute {
        // An error that rows share comes on top of their error bars.
        variance = variance.max(mean_weight(&dependent.rows).recip());
    }
    Covariance::of_columns(&jacobian.columns)
        .sandwich(dependent.correlated(jacobian, evidence.fitted).equations())
        .times(variance)
}

/// The positions of the constants that the user is shown: the named ones, and then the other `free` ones in order.
fn listed_positions(genotype: &Expr, genome: &Genome, free: &Parameters) -> Vec<usize> {
    let mut positions: Vec<usize> = genome.named_constants(genotype).collect();
    let mut others: Vec<usize> =
        free.positions().iter().copied().filter(|at| !positions.contains(at)).collect();
    others.sort_unstable();
    positions.extend(others);
    positions
}

/// The phenotype over so many `inputs`, with a further variable for the constant at each of these `positions`
/// and for every copy of it.
fn shape(phenotype: &Lowered, positions: &[usize], free: &Parameters, inputs: usize) -> Expr {
    let mut nodes = phenotype.expr.nodes().to_vec();
    let originals = positions.iter().map(|&position| (position, position));
    let copies = free.copies().iter().map(|&(copy, index)| (copy, free.positions()[index]));
    for (position, original) in originals.chain(copies) {
        let variable = inputs + positions.iter().take_while(|other| **other != original).count();
        for place in phenotype.places(position) {
            nodes[place] = Node::Var(variable as u32);
        }
    }
    Expr::new(nodes)
}

/// A formula in built-in operators, at its optimum.
struct Linearised<'a> {
    expr: &'a Expr,
    parameters: Parameters,
    rows: &'a OwnedData,
    evidence: &'a Evidence<'a>,
    predictions: Vec<f64>,
    residuals: Vec<f64>,
    noise: Noise,
    cpu: &'a dyn Host,
}

impl<'a> Linearised<'a> {
    fn new(
        phenotype: &'a Lowered,
        free: &Parameters,
        evidence: &'a Evidence<'a>,
        cpu: &'a dyn Host,
    ) -> Result<Self, BackendError> {
        let rows = evidence.rows;
        let predictions = predictions(&phenotype.expr, rows, cpu)?;
        let residuals: Vec<f64> = rows.target.iter().zip(&predictions).map(|(y, p)| y - p).collect();
        let noise = Noise::of(&residuals, &predictions, free.count(), evidence.weighting.shape);
        Ok(Self {
            expr: &phenotype.expr,
            parameters: phenotype.parameters(free),
            rows,
            evidence,
            predictions,
            residuals,
            noise,
            cpu,
        })
    }

    /// The normal equations of least squares under `weights`, and the total by which they are divided.
    fn equations(&self, weights: Option<&[f64]>) -> (NormalEquations, f64) {
        let total = weights.map_or(self.rows.count() as f64, |weights| weights.iter().sum());
        let read = inputs::read_by([self.expr]);
        let columns: Vec<&[f64]> = read.iter().map(|&input| &*self.rows.columns[input]).collect();
        let data = Data { columns: &columns, target: &self.rows.target, weights, loss: &Loss::Squared };
        let expr = inputs::narrowed(self.expr, &read);
        (self.cpu.fitter(data, Precision::F64).linearise(&expr, &self.parameters), total)
    }

    /// The covariance of the constants on independent rows. It is given a way to take the formula's `jacobian`.
    fn covariance(&self, jacobian: impl Fn(&OwnedData) -> Jacobian) -> Result<Covariance, BackendError> {
        let count = self.parameters.count();
        let weights = self.evidence.noise_weights.or(self.rows.weights.as_deref());
        let spare = (self.evidence.fitted - count) as f64;
        let [curvatures, squares] = match &self.rows.loss {
            Loss::Given(given) => self.curvatures_and_squares(given)?,
            _ if self.noise.grows() && weights.is_none() => {
                let share = (self.rows.count() - count) as f64 / self.rows.count() as f64;
                let variance = |&prediction: &f64| share * self.noise.deviation(prediction).powi(2);
                [vec![1.0; self.rows.count()], self.predictions.iter().map(variance).collect()]
            }
            _ => return Ok(self.textbook_covariance(weights, jacobian)),
        };
        let (bread, outer) = self.equations(Some(&curvatures));
        let (meat, inner) = self.equations(Some(&squares));
        let sandwich = Covariance::of_normal_equations(bread).sandwich(meat);
        Ok(sandwich.times(inner / outer / outer * self.rows.count() as f64 / spare))
    }

    /// The covariance if each row's variance is in proportion to 1 over its weight, or is just that.
    fn textbook_covariance(
        &self,
        weights: Option<&[f64]>,
        jacobian: impl Fn(&OwnedData) -> Jacobian,
    ) -> Covariance {
        let count = self.parameters.count();
        let fitted = self.evidence.fitted;
        let (equations, total) = self.equations(weights);
        let variance = if self.evidence.weighting.is_absolute {
            self.rows.count() as f64 / total / fitted as f64
        } else {
            equations.loss() / (fitted - count) as f64
        };
        let covariance = Covariance::of_normal_equations(equations);
        if count > MOST_DECOMPOSED || (0..count).all(|index| covariance.standard_error(index).is_some()) {
            return covariance.times(variance);
        }
        // Normal equations have half the digits, and so lose a line in Unix time whose rows are seconds apart.
        let mut rows = stratified_sample(self.rows, TUNING.rows.dependence).into_owned();
        rows.weights = weights.map(|weights| weights[..rows.count()].to_vec());
        Covariance::of_columns(&jacobian(&rows).columns).times(variance * rows.count() as f64)
    }

    /// For each row, the curvature and the squared slope of its weighted loss.
    fn curvatures_and_squares(&self, given: &GivenLoss) -> Result<[Vec<f64>; 2], BackendError> {
        let rows = self.rows;
        let count = rows.count();
        let at = |expr: &Expr, shifts: &[f64], factor: f64| {
            let moved: Vec<f64> =
                self.predictions.iter().zip(shifts).map(|(p, shift)| p + factor * shift).collect();
            let own = &rows.columns[rows.inputs().len()..];
            let columns: Vec<&[f64]> =
                [&moved, &rows.target].into_iter().chain(own).map(Vec::as_slice).collect();
            self.cpu.evaluate(&[Program::compile(expr)], &columns, count, Precision::F64)
        };
        let deviations = self.predictions.iter().map(|&prediction| self.noise.deviation(prediction));
        let scores = deviations.clone().zip(&self.residuals).map(|(deviation, r)| r.abs() / deviation);
        let mut scores: Vec<f64> = scores.collect();
        scores.sort_unstable_by(f64::total_cmp);
        // A loss with a corner puts the formula through a row for each constant.
        let share = 2.0 * scores[(count + self.parameters.count()) / 2] * (count as f64).powf(-0.2);
        let mut widths: Vec<f64> =
            deviations.map(|deviation| (share * deviation).max(1e-12 * given.spread)).collect();
        // Near the edge of its domain a loss is smooth and steep.
        for (value, width) in at(&given.value, &widths, -4.0)?.into_iter().zip(&mut widths) {
            *width *= if value.is_finite() { 1.0 } else { 1e-3 };
        }
        let [below, slopes, above] = [
            at(&given.slope, &widths, -1.0)?,
            at(&given.slope, &widths, 0.0)?,
            at(&given.slope, &widths, 1.0)?,
        ];
        let weight = |row: usize| rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let curvatures = (0..count).map(|row| weight(row) * (above[row] - below[row]) / (2.0 * widths[row]));
        let squares = (0..count).map(|row| (weight(row) * slopes[row]).powi(2));
        let usable = |value: f64| if value.is_finite() { value.max(1e-300) } else { 1e-300 };
        Ok([curvatures.map(usable).collect(), squares.map(usable).collect()])
    }
}
