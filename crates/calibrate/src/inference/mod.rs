//! How well the data determine a fit's values, and how well the fit agrees with the data.
//!
//! 1. [`losses`] turns a fit under a loss of the user's into the weighted least squares that has the same covariance.
//! 2. [`linearisation`] gives that covariance as a [`factor`], and finds what the data leave open. Rows that are
//!    [`dependent`] fill Huber's sandwich with their correlation.
//! 3. [`intervals`] come from the standard errors, or from the likelihood's [`profile`] where that differs.
//! 4. [`summary`] describes each output's residuals, and [`lack_of_fit`] compares them with those of replicates.
//!
//! The search for formulas takes its standard errors from the same [`covariance`] and [`dependent`] rows.

pub(crate) mod covariance;
pub(crate) mod dependent;
pub(crate) mod distributions;
pub(crate) mod factor;
pub(crate) mod intervals;
pub(crate) mod lack_of_fit;
pub(crate) mod linearisation;
mod losses;
mod profile;
pub(crate) mod summary;

use evolute_core::{Halt, Stop};

use crate::scatter::Fitted;
use crate::solve::levenberg_marquardt::Stopping;
use crate::solve::partition::Partition;
use crate::{Calibrated, Dependence, IMMATERIAL, PROFILE_OVERTIME, Problem, REFINING_OVERTIME, Warning};
use intervals::Intervals;
use linearisation::Linearisation;

/// Up to so many values are treated as one block, so that any function of them has a profile.
const FEW_VALUES: usize = 32;
/// So many groups of trajectories stay apart, or each step of each profile would simulate them all.
const MANY_RUNS: usize = 8;
/// The correlation of dependent rows is allowed for with up to so many values.
pub const MAX_DEPENDENT_VALUES: usize = 100;

/// Assesses the `fitted` values of `problem`, which were found by the blocks of `partition`.
pub(crate) fn assess(
    problem: &Problem,
    partition: Partition,
    mut fitted: Fitted<'_>,
    halt: &Halt,
) -> Calibrated {
    let late = halt.overtime(REFINING_OVERTIME);
    let rows = fitted.objective.rows();
    let mut warnings = Vec::new();
    let stop = stop(&fitted, halt);
    if fitted.solution.is_partial {
        warnings.push(Warning::Unfinished);
    }

    let dependence = problem.dependence.filter(|_| problem.layout.count() <= MAX_DEPENDENT_VALUES);
    if dependence != problem.dependence {
        warnings.push(Warning::TakenAsIndependent);
    }
    let is_costly =
        fitted.objective.is_trajectory() && partition.blocks.len() >= MANY_RUNS && problem.derived.is_empty();
    let is_few = problem.layout.count() <= FEW_VALUES && !is_costly;
    let is_joined = !partition.own.is_empty() && (is_few || dependence.is_some());
    let partition =
        if is_joined { Partition::all_border(&problem.outputs, &problem.layout) } else { partition };
    let own_losses = losses::as_least_squares(&fitted);
    let objective = own_losses.as_ref().map_or(&fitted.objective, |(objective, _)| objective).clone();
    if is_joined || own_losses.is_some() {
        let stopping = Stopping { steps: 0, ..objective.to_convergence(&partition, &late) };
        fitted.solution = objective.minimise(&partition, fitted.solution.values, stopping);
    }

    // Near origins far from the rows, slopes are too nearly parallel to show how many of them are independent.
    let redundant = fitted.found.origins.as_ref().map(|origins| origins.redundant);
    let redundant = redundant.filter(|&redundant| redundant == 0 || problem.layout.main_grouping().is_none());
    let mut linearisation = Linearisation::of(&objective, &partition, &fitted.solution, redundant);
    let degrees_of_freedom = rows.saturating_sub(linearisation.rank);
    let weighted = own_losses.as_ref().map(|(objective, _)| objective.fitted_rows(&fitted.solution.values));
    let weighted = weighted.as_ref().unwrap_or(&fitted.rows);
    let outputs = summary::of(&fitted, weighted, degrees_of_freedom);
    let squares: f64 = weighted.iter().flatten().map(|row| row.residual * row.residual).sum();
    let is_absolute = outputs.iter().all(|output| output.is_absolute);
    let mut variance = match &own_losses {
        Some((_, squared_slopes)) => squared_slopes / degrees_of_freedom as f64,
        None if outputs.len() == 1 && !is_absolute => squares / degrees_of_freedom as f64,
        None => 1.0,
    };
    if degrees_of_freedom == 0 && !is_absolute {
        variance = f64::NAN;
    }
    let mut freedom = if is_absolute { None } else { Some(degrees_of_freedom) };
    if let Some(dependence) = dependence.filter(|_| degrees_of_freedom > 0) {
        let (filling, batches) =
            dependent::filling(&objective, &partition, &fitted.solution.values, dependence);
        linearisation.factor.sandwich(&filling);
        // An error that rows share comes on top of their error bars.
        variance = variance.max(if is_absolute { squares / degrees_of_freedom as f64 } else { 0.0 });
        if dependence == Dependence::Batches {
            freedom = Some(degrees_of_freedom.min(batches.max(2) - 1));
        }
    }
    linearisation.factor.scale(variance.sqrt());
    warnings.splice(..0, linearisation.warnings(&fitted));

    let halt = halt.overtime(PROFILE_OVERTIME);
    let intervals = Intervals {
        problem,
        partition: &partition,
        fitted: &fitted,
        linearisation: &linearisation,
        variance,
        freedom,
        has_likelihood: own_losses.is_none(),
        halt: &halt,
    };
    let (values, derived, are_all_profiled) = intervals.estimates();
    if !are_all_profiled {
        warnings.push(Warning::NotProfiled);
    }
    if fitted.found.has_pole {
        warnings.push(Warning::Pole);
    }
    let recentred = fitted.found.origins.as_ref().and_then(|origins| origins.recentred.clone());
    warnings.extend(recentred.map(Warning::Rounding));
    let has_exact_inputs = problem.outputs.iter().all(|output| output.input_sigmas.is_empty());
    let is_testable = own_losses.is_none() && has_exact_inputs && problem.dependence.is_none();
    Calibrated {
        values,
        derived,
        degrees_of_freedom,
        freedom,
        deviance: fitted.deviance(),
        chi_squared: is_absolute.then(|| if has_exact_inputs { squares } else { fitted.deviance() }),
        lack_of_fit: if is_testable { lack_of_fit::test(&fitted, degrees_of_freedom) } else { None },
        covariance: linearisation.factor,
        outputs,
        warnings,
        stop,
        generations: fitted.found.generations,
    }
}

/// Returns why the calibration ended.
fn stop(fitted: &Fitted<'_>, halt: &Halt) -> Stop {
    let Fitted { objective, solution, found, .. } = fitted;
    if found.stop != Stop::Converged {
        return found.stop;
    }
    if halt.overtime(REFINING_OVERTIME).is_due() {
        return halt.reason().unwrap_or(Stop::Time);
    }
    let outputs = objective.outputs.iter().zip(&objective.weightings);
    let total: f64 = outputs.map(|(output, weighting)| weighting.precision * output.total_squares()).sum();
    let is_smooth = objective.weightings.iter().all(|weighting| weighting.is_squared);
    let is_stalled =
        is_smooth && found.origins.is_none() && solution.is_stalled(objective.rows(), IMMATERIAL * total);
    if is_stalled { Stop::Stalled } else { Stop::Converged }
}
