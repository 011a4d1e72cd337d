//! Makes the calibration that the user gets from the engine's answer.

use std::sync::Arc;
use std::time::Duration;

use evolute_calibrate::{Calibrated, Summary};
use evolute_core::{Digits, Expr, Loss, print};
use evolute_gp::Noise;

use super::derived::Quantity;
use super::equations::Candidate;
use super::plan::Plan;
use super::rows::OutputRows;
use super::warnings;
use crate::model::Schema;
use crate::options::Options;
use crate::{Calibration, ChiSquared, Estimate, Kind, NoiseModel, Output};

/// Returns the calibration that was `found` for `plan`. Nothing is yet said of the run but how its search ended.
pub(super) fn calibration(plan: Plan<'_>, found: Calibrated, options: &Options) -> Calibration {
    let warnings = warnings::of(&plan, &found);
    let mut notes = plan.motion.as_ref().map_or(Vec::new(), |(_, bound)| bound.notes.clone());
    notes.extend(warnings::notes(&plan, &found, options));
    let rows = plan.rows.count();
    let estimate = |(name, own): (String, &evolute_calibrate::Estimate)| Estimate {
        name,
        value: own.value,
        standard_error: own.standard_error,
        interval: own.interval.filter(|ends| !ends.iter().any(|end| end.is_nan())),
        is_profiled: own.is_profiled,
        is_fixed: false,
    };
    let names_of = |quantity: &Quantity| {
        Vec::from_iter(Quantity::names(&quantity.name, quantity.grouping.map(|at| &plan.groupings[at])))
    };
    let derived = plan.derived.iter().flat_map(names_of).zip(&found.derived).map(estimate).collect();
    let outputs: Vec<Output> = (0..found.outputs.len()).map(|index| output(&plan, &found, index)).collect();
    let independent = (rows - found.degrees_of_freedom) as f64;
    let deviance = deviance(&plan, &found);
    // An unknown variance is one more thing that few rows must give.
    let estimated = independent + f64::from(found.chi_squared.is_none());
    let correction = 2.0 * estimated * (estimated + 1.0) / (rows as f64 - estimated - 1.0).max(0.0);
    let loss = mean_loss(&plan, &found);

    let Plan { model, inputs, symbols, groupings, names, bounds, motion, .. } = plan;
    let fixed = |(estimate, bounds): (Estimate, &evolute_core::Interval)| Estimate {
        is_fixed: bounds.low == bounds.high,
        ..estimate
    };
    let mut calibration = Calibration {
        equation: String::new(),
        parameters: names.into_iter().zip(&found.values).map(estimate).zip(&bounds).map(fixed).collect(),
        derived,
        level: options.level(),
        formula: String::new(),
        target: Vec::from_iter(outputs.iter().map(|output| &*output.target)).join(", "),
        rss: outputs.iter().map(|output| output.rss).sum(),
        r2: outputs.iter().map(|output| output.r2).fold(f64::NAN, f64::min),
        loss,
        rows,
        degrees_of_freedom: found.degrees_of_freedom,
        chi_squared: found.chi_squared.map(|value| ChiSquared {
            value: value.min(f64::MAX),
            degrees_of_freedom: found.degrees_of_freedom,
        }),
        lack_of_fit: found.lack_of_fit.filter(|test| (test.f + test.p_value).is_finite()),
        aic: deviance + 2.0 * independent,
        aicc: if correction.is_finite() { deviance + 2.0 * independent + correction } else { f64::INFINITY },
        bic: deviance + independent * (rows as f64).ln(),
        weight: 1.0,
        rivals: Vec::new(),
        device: String::new(),
        generations: found.generations,
        repeatable: true,
        stop: found.stop,
        elapsed: Duration::ZERO,
        notes,
        warnings,
        schema: Arc::new(Schema {
            kind: Kind::Calibration,
            target: outputs[0].target.clone(),
            classes: Vec::new(),
            inputs,
        }),
        outputs,
        symbols,
        groupings,
        covariance: Some(found.covariance).filter(|factor| factor.suits(bounds.len())),
        options: options.stored(),
        motion: motion.map(|(motion, _)| motion),
    };
    write_formulas(&mut calibration, &model.candidate);
    calibration
}

fn output(plan: &Plan<'_>, found: &Calibrated, index: usize) -> Output {
    let OutputRows { selection, sigma, weight, .. } = &plan.rows.outputs[index];
    let Summary { rss, total_squares, scale, growth, typical, outliers, .. } = found.outputs[index];
    let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
    let noise = |scale: f64, growth| scale.is_finite().then(|| Noise::normal(scale, growth, found.freedom));
    Output {
        target: selection.target.to_owned(),
        formula: String::new(),
        rows: selection.rows(),
        rss,
        r2: if total_squares > 0.0 { 1.0 - rss / total_squares } else { f64::NAN },
        noise: NoiseModel {
            kind: if sigma.is_some() { "sigma" } else { growth.kind.name() }.to_owned(),
            scale: finite(scale),
            floor: growth.floor,
            outliers,
            is_exact: rss <= 1e-24 * total_squares,
            chi_squared: None,
        },
        sigma: sigma.clone(),
        shape: None,
        expr: plan.exprs[index].clone(),
        curve: plan.motion.is_none().then(|| plan.curve(index)),
        typical: noise(typical.0, typical.1),
        weighted: weight.clone().filter(|_| selection.loss == Loss::Squared).zip(noise(scale, growth)),
    }
}

/// Writes out the equations of the `candidate`, and the formulas with their values. Those of a function are its signature.
fn write_formulas(calibration: &mut Calibration, candidate: &Candidate) {
    let [plain, indexed] = [false, true].map(|indexed| calibration.variable_names(indexed));
    let mut equations = Vec::new();
    for index in 0..calibration.outputs.len() {
        let output = &calibration.outputs[index];
        let text = |expr: Option<Expr>| match (expr, candidate) {
            (Some(expr), _) => print(&expr, &indexed, Digits::All),
            (None, Candidate::Function(function)) => format!("{function:?}"),
            (None, Candidate::Text(..)) => unreachable!("an equation of text has a formula"),
        };
        equations.push(format!("{} = {}", output.target, text(output.expr.clone())));
        let formula = text(output.expr.as_ref().map(|expr| calibration.with_values(expr)));
        let output = &mut calibration.outputs[index];
        output.formula = formula;
        output.shape = output.expr.as_ref().map(|expr| print(expr, &plain, Digits::All));
    }
    calibration.equation = equations.join("; ");
    if let (Some(motion), Candidate::Text(text, _)) = (&mut calibration.motion, candidate) {
        motion.formulas = motion.exprs.iter().map(|expr| print(expr, &plain, Digits::All)).collect();
        calibration.equation.clone_from(text);
    }
    calibration.formula = match &calibration.outputs[..] {
        [only] if calibration.motion.is_none() => only.formula.clone(),
        _ => calibration.fitted_equations().join("; "),
    };
}

/// Returns the weighted mean of the user's own loss, over all outputs.
fn mean_loss(plan: &Plan<'_>, found: &Calibrated) -> Option<f64> {
    let of_output = |(rows, summary): (&OutputRows<'_>, &Summary)| {
        let count = rows.selection.rows() as f64;
        let weight = rows.selection.row_weights.as_ref().map_or(count, |weights| weights.iter().sum());
        rows.loss.as_ref().map(|(_, scale)| count * scale.of(summary.loss / weight))
    };
    let total: f64 = plan.rows.outputs.iter().zip(&found.outputs).map(of_output).sum::<Option<f64>>()?;
    Some(total / plan.rows.count() as f64).filter(|loss| loss.is_finite())
}

/// Returns minus twice the log of the likelihood. A loss stands for the distribution whose log it is, at its best scale.
fn deviance(plan: &Plan<'_>, found: &Calibrated) -> f64 {
    let of_output = |(rows, summary): (&OutputRows<'_>, &Summary)| {
        let (name, _) = rows.loss.as_ref().filter(|_| rows.selection.loss != Loss::Squared)?;
        let count = rows.selection.rows() as f64;
        Some(match name.split('(').next() {
            Some("poisson") => summary.loss,
            Some("absolute" | "quantile") => 2.0 * count * (summary.loss / count).ln(),
            _ => count * (summary.loss / count).ln(),
        })
    };
    plan.rows.outputs.iter().zip(&found.outputs).map(of_output).sum::<Option<f64>>().unwrap_or(found.deviance)
}
