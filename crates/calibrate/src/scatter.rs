//! The fit under a model of the noise, and the choice of that model.
//!
//! Each output has a variance of its own, which weighs it against the others. Noise that grows has a floor. Where
//! the kind is left to the data, rows that lie far off may get a variance of their own too. All these compete by one
//! Gaussian likelihood, which counts the log of each row's scatter.

use std::sync::Arc;

use evolute_core::{Halt, Loss, Stop, median};

use crate::global::{self, Found, Observer};
use crate::solve::border::Solution;
use crate::solve::growth::Growth;
use crate::solve::objective::{FittedRow, Objective};
use crate::solve::partition::Partition;
use crate::{Failure, NoiseChoice, NoiseKind, Output, Problem, REFINING_OVERTIME, Run};

/// These are what a kind other than even, a floor and an outlier must gain, in units of chi-squared. An outlier
/// also pays for naming its row.
const KIND_PRICE: f64 = 6.0;
const FLOOR_PRICE: f64 = 8.0;
const OUTLIER_PRICE: f64 = 6.0;
/// Floors are tried at these quantiles of the target's size.
const FLOOR_QUANTILES: [f64; 4] = [0.02, 0.1, 0.3, 0.6];
/// Beyond so many standard deviations a row counts less while outliers are sought, and beyond the second it is one.
const WARY_LIMIT: f64 = 2.5;
const OUTLIER_LIMIT: f64 = 3.5;
/// At most this share of the spare rows are outliers.
const MOST_OUTLIERS: f64 = 0.2;
/// Weights that differ by this factor may lead a search to another optimum.
const CONTRAST: f64 = 20.0;
const MAX_REWEIGHTINGS: usize = 50;
/// The median size of a standard normal variable is this.
const MEDIAN_SIZE: f64 = 0.6745;

/// This is a fit under one model of the noise.
#[derive(Clone)]
pub(crate) struct Fitted<'a> {
    pub objective: Objective<'a>,
    pub solution: Solution,
    /// These are the rows of each output.
    pub rows: Vec<Vec<FittedRow>>,
    pub found: Found,
}

/// Returns the best fit to `problem`, whose rows are sorted.
pub(crate) fn fit<'a>(
    problem: &'a Problem,
    partition: &Partition,
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Fitted<'a>, Failure> {
    let fitter = Fitter { problem, partition, halt: run.halt.overtime(REFINING_OVERTIME) };
    let mut searched = |kind: NoiseKind, run: &Run<'_>| {
        let found = global::search(&fitter.first_objective(kind), &problem.starts, run, observer)?;
        fitter.under(kind, found).ok_or(Failure::NowhereFinite)
    };
    let even = match problem.noise {
        NoiseChoice::Fixed(kind) => return searched(kind, run),
        NoiseChoice::Known => return searched(NoiseKind::Even, run),
        NoiseChoice::Auto => searched(NoiseKind::Even, &run.with_share_of_time(0.5))?,
    };
    let mut found = Found { values: even.solution.values.clone(), ..even.found.clone() };
    let mut fits = vec![even];
    let has_contrast = |output: &Output| size_at(output, 0.9) > CONTRAST * size_at(output, 0.1);
    if problem.outputs.iter().any(has_contrast) && found.stop != Stop::Interrupted {
        fits.extend(searched(NoiseKind::Proportional, run).ok());
    }
    found.stop =
        fits.iter().map(|fit| fit.found.stop).find(|stop| *stop != Stop::Converged).unwrap_or(found.stop);
    fits.extend(
        [NoiseKind::Counts, NoiseKind::Proportional]
            .into_iter()
            .filter_map(|kind| fitter.under(kind, found.clone())),
    );
    let robust: Vec<Fitted<'_>> = fits.iter().filter_map(|fit| fitter.with_outliers(fit)).collect();
    let priced = fits.into_iter().chain(robust).map(|fit| (fit.deviance() + fit.price(), fit));
    let (_, best) = priced.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is the even fit");
    Ok(Fitted { found: Found { stop: found.stop, ..best.found.clone() }, ..best })
}

struct Fitter<'a, 'p> {
    problem: &'a Problem,
    partition: &'p Partition,
    halt: Halt,
}

impl<'a> Fitter<'a, '_> {
    /// Returns an objective under this `kind` of noise that needs no predictions.
    fn first_objective(&self, kind: NoiseKind) -> Objective<'a> {
        let Problem { outputs, layout, bounds, .. } = self.problem;
        let mut objective = Objective::new(outputs, layout, bounds);
        for (output, weighting) in outputs.iter().zip(&mut objective.weightings) {
            if kind != NoiseKind::Even && !output.is_absolute && weighting.is_squared {
                weighting.growth = Growth { kind, floor: size_at(output, 0.1) };
            }
            if outputs.len() > 1 && !output.is_absolute {
                // Until the residuals are known, each output is taken to be measured to a few percent of its spread.
                let variance = 1e-3 * output.total_squares() / output.rows() as f64;
                let variance = variance / weighting.growth.deviation(size_at(output, 0.5)).powi(2);
                weighting.precision = if variance.is_normal() { variance.recip() } else { 1.0 };
            }
        }
        objective
    }

    /// Returns the fit under this `kind` of noise that is nearest to what was `found`.
    fn under(&self, kind: NoiseKind, found: Found) -> Option<Fitted<'a>> {
        let mut objective = self.first_objective(kind);
        found.prepare(&mut objective);
        let mut fitted = self.settled(objective, found.values.clone(), found)?;
        for _ in 0..3 {
            let mut objective = fitted.objective.clone();
            let mut has_changed = false;
            for (index, weighting) in objective.weightings.iter_mut().enumerate() {
                let (growth, _) = fitted.likeliest_growth(index, weighting.growth.kind);
                has_changed |= std::mem::replace(&mut weighting.growth, growth) != growth;
            }
            if !has_changed {
                break;
            }
            fitted = self.settled(objective, fitted.solution.values.clone(), fitted.found.clone())?;
        }
        Some(fitted)
    }

    /// Returns the nearest minimum to `values`, at which each output's precision agrees with its residuals.
    fn settled(
        &self,
        mut objective: Objective<'a>,
        mut values: Vec<f64>,
        found: Found,
    ) -> Option<Fitted<'a>> {
        for round in 1.. {
            let solution = objective.minimise(
                self.partition,
                values,
                objective.to_convergence(self.partition, &self.halt),
            );
            let rows = objective.fitted_rows(&solution.values);
            if !solution.loss.is_finite() || rows.iter().flatten().any(|row| !row.loss.is_finite()) {
                break;
            }
            let fitted = Fitted { objective, solution, rows, found: found.clone() };
            let variances: Vec<f64> = (0..fitted.rows.len()).map(|output| fitted.variance(output)).collect();
            let is_settled =
                variances.len() == 1 || variances.iter().all(|variance| (variance - 1.0).abs() < 1e-7);
            if is_settled || round == MAX_REWEIGHTINGS || self.halt.is_due() {
                return Some(fitted);
            }
            objective = fitted.objective;
            values = fitted.solution.values;
            objective
                .weightings
                .iter_mut()
                .zip(variances)
                .for_each(|(weighting, variance)| weighting.precision /= variance);
        }
        None
    }

    /// Returns the fit in which each row that lies far off has its own residual for its scatter, if there is any.
    fn with_outliers(&self, fit: &Fitted<'a>) -> Option<Fitted<'a>> {
        let mut fitted = fit.clone();
        // An outlier that has pulled the curve to itself hides from the stricter limit at first.
        for limit in [WARY_LIMIT, WARY_LIMIT, WARY_LIMIT, OUTLIER_LIMIT, OUTLIER_LIMIT] {
            let mut objective = fitted.objective.clone();
            for (index, (weighting, rows)) in objective.weightings.iter_mut().zip(&fitted.rows).enumerate() {
                let factor = |row: usize| weighting.factors.as_ref().map_or(1.0, |factors| factors[row]);
                let sizes: Vec<f64> =
                    (0..rows.len()).map(|row| rows[row].residual.abs() / factor(row).sqrt()).collect();
                let spare = fitted.spare_rows(index);
                let scale = median(sizes.clone())? / MEDIAN_SIZE * (rows.len() as f64 / spare).sqrt();
                let count = sizes.iter().filter(|size| **size > OUTLIER_LIMIT * scale).count();
                if !scale.is_normal() || (limit == OUTLIER_LIMIT && count as f64 > MOST_OUTLIERS * spare) {
                    return None;
                }
                let factor = |size: &f64| if *size > limit * scale { (scale / size).powi(2) } else { 1.0 };
                let factors: Vec<f64> = sizes.iter().map(factor).collect();
                weighting.factors = factors.iter().any(|factor| *factor < 1.0).then(|| Arc::new(factors));
            }
            if objective.weightings.iter().all(|weighting| weighting.factors.is_none()) || self.halt.is_due()
            {
                return None;
            }
            fitted = self.settled(objective, fitted.solution.values, fitted.found)?;
        }
        Some(fitted)
    }
}

/// Returns this `quantile` of the sizes of an output's targets that are not zero, or 1.
fn size_at(output: &Output, quantile: f64) -> f64 {
    let mut sizes: Vec<f64> = output.data.target.iter().map(|y| y.abs()).filter(|size| *size > 0.0).collect();
    let rank = (quantile * sizes.len() as f64) as usize;
    if sizes.is_empty() { 1.0 } else { *sizes.select_nth_unstable_by(rank, f64::total_cmp).1 }
}

/// Says whether an output's targets could be counts that scatter as Poisson's do.
pub(crate) fn may_be_counts(output: &Output) -> bool {
    output.data.weights.is_none() && output.data.target.iter().all(|y| *y >= 0.0 && y.fract() == 0.0)
}

/// Returns a floor that changes nothing, unless the target reaches zero and so needs one.
pub(crate) fn least_floor(output: &Output, kind: NoiseKind) -> f64 {
    let target = &output.data.target;
    let reaches_zero = target.iter().any(|y| y * target[0] <= 0.0);
    let is_poisson = kind == NoiseKind::Counts && may_be_counts(output);
    size_at(output, 0.0) * if reaches_zero && !is_poisson { 0.5 } else { 1e-9 }
}

impl Fitted<'_> {
    /// Returns an output's rows, less its share of the values.
    pub fn spare_rows(&self, output: usize) -> f64 {
        let Objective { outputs, layout, domains, .. } = &self.objective;
        let reads = |output: &Output, parameter: usize| match &output.curve {
            crate::Curve::Formula(formula) => {
                formula.variables().any(|read| read == output.inputs().len() + parameter)
            }
            crate::Curve::Function(_) | crate::Curve::Trajectory(_) => true,
        };
        let share = |parameter: usize| {
            let free = layout.places(parameter).filter(|&place| !domains[place].is_held).count();
            free as f64 / outputs.iter().filter(|output| reads(output, parameter)).count() as f64
        };
        let used: f64 =
            layout.parameters().filter(|&parameter| reads(&outputs[output], parameter)).map(share).sum();
        (outputs[output].rows() as f64 - used).max(1.0)
    }

    /// Returns the sum of an output's squared residuals under its weights, or of its losses if it has its own.
    pub fn squares(&self, output: usize) -> f64 {
        let is_squared = self.objective.weightings[output].is_squared;
        self.rows[output]
            .iter()
            .map(|row| if is_squared { row.residual * row.residual } else { row.loss })
            .sum()
    }

    /// Returns the factor by which an output's residuals say that its variance is off, which is 1 for error bars.
    fn variance(&self, index: usize) -> f64 {
        let output = &self.objective.outputs[index];
        if output.is_absolute || self.rows.len() == 1 {
            return 1.0;
        }
        // An output that is fitted exactly would take an infinite weight.
        let sizes =
            self.rows[index].iter().zip(&output.data.target).map(|(row, y)| (1e-10 * row.root * y).powi(2));
        let variance = self.squares(index).max(sizes.sum()) / self.spare_rows(index);
        if variance.is_normal() { variance } else { 1.0 }
    }

    /// Returns minus twice the log of the likelihood of an output's residuals under this `growth`, less a constant.
    fn deviance_under(&self, index: usize, growth: Growth) -> f64 {
        let output = &self.objective.outputs[index];
        if output.is_absolute {
            return self.rows[index].iter().map(|row| row.loss).sum();
        }
        // A Gaussian of no width would make a count of zero infinitely likely.
        let is_poisson =
            growth.kind == NoiseKind::Counts && may_be_counts(output) && output.data.target.contains(&0.0);
        let growth = Growth { floor: growth.floor.max(if is_poisson { 0.25 } else { 0.0 }), ..growth };
        let factors = self.objective.weightings[index].factors.as_ref();
        let mut squares = 0.0;
        let mut log_variances = 0.0;
        for (row, (fitted, target)) in self.rows[index].iter().zip(&output.data.target).enumerate() {
            let variance =
                growth.deviation(fitted.prediction).powi(2) / factors.map_or(1.0, |factors| factors[row]);
            squares += output.weight(row) * (target - fitted.prediction).powi(2) / variance;
            log_variances += if variance == 1.0 { 0.0 } else { variance.ln() };
        }
        let rows = output.rows() as f64;
        rows * (squares / rows).ln() + log_variances
    }

    /// Returns the same of all outputs, under the fit's own noise.
    pub fn deviance(&self) -> f64 {
        let weightings = self.objective.weightings.iter().enumerate();
        weightings.map(|(index, weighting)| self.deviance_under(index, weighting.growth)).sum()
    }

    /// Returns the noise of this `kind` with the floor that suits an output's residuals best, and its deviance.
    fn likeliest_growth(&self, index: usize, kind: NoiseKind) -> (Growth, f64) {
        let output = &self.objective.outputs[index];
        if kind == NoiseKind::Even {
            return (Growth::default(), 0.0);
        }
        let priced = FLOOR_QUANTILES.map(|quantile| (size_at(output, quantile), FLOOR_PRICE));
        let floors = [(least_floor(output, kind), 0.0)].into_iter().chain(priced);
        let tried = floors.map(|(floor, price)| {
            (Growth { kind, floor }, self.deviance_under(index, Growth { kind, floor }) + price)
        });
        tried.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a floor")
    }

    /// Returns the kind of noise that an output's residuals clearly ask for, if it was fitted as even.
    pub fn likelier_kind(&self, index: usize) -> Option<NoiseKind> {
        /// On more rows this would take as long as the fit, and a negligible growth would show.
        const MOST_ROWS: usize = 20_000;
        let output = &self.objective.outputs[index];
        let is_open =
            output.data.weights.is_none() && output.data.loss == Loss::Squared && output.rows() <= MOST_ROWS;
        let is_exact = self.squares(index) <= 1e-20 * output.total_squares();
        if !is_open || is_exact || !self.objective.weightings[index].growth.is_even() {
            return None;
        }
        let cutoff = self.deviance_under(index, Growth::default()) - 3.0 * KIND_PRICE;
        let tried =
            [NoiseKind::Counts, NoiseKind::Proportional].map(|kind| self.likeliest_growth(index, kind));
        let better = tried.into_iter().filter(|(_, deviance)| *deviance < cutoff);
        better.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(growth, _)| growth.kind)
    }

    pub fn outliers(&self, output: usize) -> usize {
        self.objective.weightings[output]
            .factors
            .iter()
            .flat_map(|factors| factors.iter())
            .filter(|factor| **factor < 1.0)
            .count()
    }

    /// Returns what its model of the noise costs before any row is seen.
    fn price(&self) -> f64 {
        let of_output = |(index, output): (usize, &Output)| {
            let Growth { kind, floor } = self.objective.weightings[index].growth;
            let growth = match kind {
                NoiseKind::Even => 0.0,
                _ if floor > least_floor(output, kind) => KIND_PRICE + FLOOR_PRICE,
                _ => KIND_PRICE,
            };
            growth + self.outliers(index) as f64 * (OUTLIER_PRICE + 2.0 * (output.rows() as f64).ln())
        };
        self.objective.outputs.iter().enumerate().map(of_output).sum()
    }
}
