//! Makes the model that the user gets from a finished search.

use std::sync::Arc;

use evolute_core::Stop;
use evolute_gp::{Solution, Trend};

use super::plan::SearchPlan;
use super::run::{Finished, RunResult};
use crate::model::{Details, Scatter, Schema};
use crate::options::{Flag, Options, Spec};
use crate::{Error, Fit, Formula, Model, Table, Training};

/// The fit that the search of `plan` over `table` gave, with the `notes` so far.
pub(super) fn fit(
    mut plan: SearchPlan<'_>,
    ran: RunResult,
    table: &Table,
    mut notes: Vec<String>,
) -> Result<Fit, Error> {
    let training = training(&plan, &ran, table);
    let Finished { result, failure, fitted, yields, profile, .. } = ran.finished;
    if let Some(refusal) = result.recentred.and_then(|recentred| plan.priors.beyond_float64(&recentred)) {
        return Err(refusal);
    }
    if result.front.is_empty() {
        return Err(failure.map_or_else(|| nothing_found(&plan.options, result.stop), Error::backend));
    }
    let schema = Arc::new(Schema {
        kind: plan.options.kind(),
        target: plan.selection.target.to_owned(),
        classes: std::mem::take(&mut plan.selection.classes),
        inputs: std::mem::take(&mut plan.selection.inputs),
    });
    if let Some(with_pole) = result.with_pole {
        let with_pole = formula(with_pole, &schema, &plan);
        notes.push(format!(
            "{} fits well (R2 {:.6}), but is left out: it has a pole between rows, and is not exact",
            with_pole.rounded(6),
            training.r2(with_pole.loss)
        ));
    }
    let front = result.front.into_iter().map(|solution| formula(solution, &schema, &plan)).collect();
    let fit = Fit {
        model: Model { front, schema, recommended: result.recommended, training },
        stop: result.stop,
        elapsed: ran.elapsed,
        formulas_tried: fitted,
        notes,
        profile,
        yields,
        halt: ran.halt,
    };
    match failure {
        Some(error) => Err(Error::DeviceFailed { message: error.to_string(), best: Box::new(fit) }),
        None => Ok(fit),
    }
}

/// The model's record of how it was found.
fn training(plan: &SearchPlan<'_>, ran: &RunResult, table: &Table) -> Training {
    let SearchPlan { options, selection, settings, priors, start, .. } = plan;
    let result = &ran.finished.result;
    let loss_scale = priors.loss_scale;
    let mut headers = Vec::new();
    if options.template.is_some() || !options.ignore.is_empty() {
        let is_input = |header: &&str| *header != selection.target && Some(*header) != selection.weights;
        headers.extend(table.headers().filter(is_input).map(str::to_owned));
    }
    let history = ran.history.losses(result.baseline);
    Training {
        rows: selection.rows(),
        baseline: loss_scale.of(result.baseline),
        least_loss: loss_scale.offset,
        expected_loss: result.expected_loss.is_finite().then(|| loss_scale.of(result.expected_loss)),
        held_out_rows: result.held_out,
        seed: options.seed(),
        generations: ran.generations,
        device: ran.device.clone(),
        operators: settings.operators.to_string(),
        max_size: settings.max_size,
        weights: selection.weights.map(str::to_owned),
        balanced: options.balanced,
        spread: ran.spread.clone(),
        warm_start: start.len() > priors.start.len(),
        history: history.into_iter().map(|(generation, loss)| (generation, loss_scale.of(loss))).collect(),
        headers,
        options: plan.recorded_options(),
    }
}

/// A solution as the user sees it.
fn formula(solution: Solution, schema: &Arc<Schema>, plan: &SearchPlan<'_>) -> Formula {
    let SearchPlan { options, settings, priors, .. } = plan;
    let trend = |(trend, &proved): (&Trend, &bool)| {
        let (trend, input) = match *trend {
            Trend::Rising(input) => ("rising", Some(input)),
            Trend::Falling(input) => ("falling", Some(input)),
            Trend::Positive => ("positive", None),
        };
        crate::Trend {
            trend: trend.to_owned(),
            column: input.map(|at| schema.inputs[at].column.clone()),
            proved,
        }
    };
    let holes = priors.holes(&solution);
    let Solution { parts, cost, loss, accuracy, proved, inference, .. } = solution;
    let details = Details {
        cost: if options.costs.is_some() { Some(cost) } else { None },
        holes,
        trends: settings.rules.trends.iter().zip(&proved).map(trend).collect(),
        constants: inference
            .as_ref()
            .map(|inference| priors.constants(&parts[0], inference))
            .unwrap_or_default(),
        scatter: inference.and_then(|inference| Scatter::of(inference, priors.weight.clone(), schema)),
        loss: priors.loss.clone(),
    };
    Formula { parts, schema: schema.clone(), loss: priors.loss_scale.of(loss), accuracy, details }
}

/// The error for a search whose front is empty. It names the user's limits.
fn nothing_found(options: &Options, stop: Stop) -> Error {
    const CONSTRAINTS: [&str; 6] = ["no_nest", "require", "rising", "falling", "strict_units", "positive"];
    let what = if options.template.is_some() { "formula of the template's shape" } else { "formula" };
    let mut limits = String::new();
    for Flag { name, value } in
        CONSTRAINTS.into_iter().flat_map(Spec::named).flat_map(|spec| spec.flags(options))
    {
        let name = name.trim_start_matches('-');
        limits += &match value {
            Some(value) => format!(", {name} {value}"),
            None => format!(", {name}"),
        };
    }
    let advice = if matches!(stop, Stop::Converged | Stop::Exact) { "" } else { ", or search for longer" };
    Error::Option(format!(
        "no {what} was found that, with its best constants, is finite on every row and keeps the limits \
         (its size{limits}): loosen one{advice}"
    ))
}
