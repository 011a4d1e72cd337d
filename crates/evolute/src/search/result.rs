//! Makes the model that the user gets from a finished search.

use std::sync::Arc;

use evolute_core::{Digits, Loss, Lowered, Stop, print};
use evolute_gp::{Settings, Solution, Trend};

use super::plan::SearchPlan;
use super::recall::class_scores;
use super::run::{Finished, RunResult};
use crate::model::{Details, Scatter, Schema};
use crate::options::{Flag, Options, Spec};
use crate::priors::noise::advice_on_guess;
use crate::{ChiSquared, Error, Fit, Formula, Model, NoiseModel, Table, Training};

/// The fit that the search of `plan` over `table` gave, with the `notes` so far.
pub(super) fn fit(
    plan: SearchPlan<'_>,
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
        classes: plan.selection.classes.clone(),
        inputs: plan.selection.inputs.clone(),
    });
    let noise = result.noise.map(|found| noise(&found, &result.front[result.recommended], &plan));
    let is_proportional = noise.as_ref().is_some_and(NoiseModel::is_proportional);
    let formula = |solution: Solution| {
        let scatter = if is_proportional { solution.scatter } else { None };
        formula(Solution { scatter, ..solution }, &schema, &plan, table)
    };
    if let Some(with_pole) = result.with_pole {
        let with_pole = formula(with_pole);
        notes.push(format!(
            "{} fits well (R2 {:.6}), but is left out: it has a pole between rows, and is not exact",
            with_pole.rounded(6),
            training.r2(with_pole.loss)
        ));
    }
    let front: Vec<Formula> = result.front.into_iter().map(formula).collect();
    let mut warnings = Vec::from_iter(noise.as_ref().and_then(|noise| noise.chi_squared?.warning()));
    if let (Some(warning), Some(sigma)) = (warnings.first_mut(), &plan.guessed_sigma) {
        *warning += &format!("; {}", advice_on_guess(table, sigma));
    }
    let model = Model {
        class_scores: class_scores(&front[result.recommended], &plan.selection)?,
        front,
        recommended: result.recommended,
        rivals: result.rivals.into_iter().map(formula).collect(),
        noise,
        dependence: result.dependence,
        schema,
        training,
    };
    let fit = Fit {
        model,
        stop: result.stop,
        elapsed: ran.elapsed,
        formulas_tried: fitted,
        formulas_screened: yields.iter().map(|(_, counts)| counts.screened).sum(),
        notes,
        warnings,
        profile,
        yields,
        halt: ran.halt,
    };
    match failure {
        Some(error) => Err(Error::DeviceFailed { message: error.to_string(), best: Box::new(fit) }),
        None => Ok(fit),
    }
}

impl RunResult {
    /// The record of this run over so many `rows`, with nothing said of weights, a loss or a start.
    pub(super) fn training(&self, rows: usize, options: &Options, settings: &Settings) -> Training {
        let result = &self.finished.result;
        Training {
            rows,
            baseline: result.baseline,
            least_loss: 0.0,
            expected_loss: None,
            held_out_rows: result.held_out,
            seed: options.seed(),
            generations: self.generations,
            device: self.device.clone(),
            operators: settings.operators.to_string(),
            max_size: settings.max_size,
            weights: None,
            balanced: false,
            spread: self.spread.clone(),
            warm_start: false,
            history: Vec::new(),
            headers: Vec::new(),
            only_holds_out: false,
            is_selected: false,
            options: Options { operators: None, max_size: None, seed: None, ..options.stored() },
        }
    }
}

/// The model's record of how it was found.
fn training(plan: &SearchPlan<'_>, ran: &RunResult, table: &Table) -> Training {
    let SearchPlan { options, selection, settings, priors, start, .. } = plan;
    let result = &ran.finished.result;
    let loss_scale = priors.loss_scale;
    let mut headers = Vec::new();
    if options.template.is_some() || !options.ignore.is_empty() {
        let is_input = |header: &&str| *header != selection.target && !selection.auxiliary.contains(header);
        headers.extend(table.headers().filter(is_input).map(str::to_owned));
    }
    let history = ran.history.losses(result.baseline);
    Training {
        baseline: loss_scale.of(result.baseline),
        least_loss: loss_scale.offset,
        expected_loss: result.expected_loss.is_finite().then(|| loss_scale.of(result.expected_loss)),
        weights: selection.weights.map(str::to_owned),
        balanced: options.balanced,
        warm_start: start.len() > priors.start.len(),
        history: history.into_iter().map(|(generation, loss)| (generation, loss_scale.of(loss))).collect(),
        headers,
        only_holds_out: selection.loss != Loss::Squared
            && (options.groups.is_some() || options.order.is_some()),
        options: plan.recorded_options(),
        ..ran.training(selection.rows(), options, settings)
    }
}

/// The noise that was `found` about the `recommended` solution, with its chi-squared if the rows had error bars.
fn noise(found: &evolute_gp::NoiseModel, recommended: &Solution, plan: &SearchPlan<'_>) -> NoiseModel {
    let selection = &plan.selection;
    let mut chi_squared = None;
    if let (Some(_), Some(weights)) = (&selection.sigma, &selection.row_weights) {
        let constants = recommended.inference.as_ref().map_or(0, |inference| inference.values.len());
        chi_squared = Some(ChiSquared {
            value: (recommended.loss * weights.iter().sum::<f64>()).min(f64::MAX),
            degrees_of_freedom: selection.rows().saturating_sub(constants),
        });
    }
    // JSON has no other numbers.
    let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
    NoiseModel {
        kind: if chi_squared.is_some() { "sigma" } else { found.kind.name() }.to_owned(),
        scale: finite(found.scale),
        floor: finite(found.floor),
        outliers: found.outliers,
        is_exact: found.is_exact,
        chi_squared,
    }
}

/// A solution as the user sees it. Its `scatter`, if it has one, is a relative error.
fn formula(solution: Solution, schema: &Arc<Schema>, plan: &SearchPlan<'_>, table: &Table) -> Formula {
    let SearchPlan { options, settings, priors, selection, .. } = plan;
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
    let Solution { parts, cost, loss, accuracy, proved, mut inference, expected_loss, scatter, .. } =
        solution;
    if let Some(inference) = &mut inference {
        priors.sign_constants(inference, schema.inputs.len());
    }
    let weight_by_sigma = selection.sigma.as_ref().map(|sigma| {
        let names: Vec<&str> = schema.inputs.iter().map(|input| &*input.name).collect();
        sigma.weight(table, selection.target, &print(&Lowered::inline(&parts[0]).expr, &names, Digits::All))
    });
    let weight = weight_by_sigma.or_else(|| priors.weight.clone());
    let details = Details {
        expected_loss: expected_loss.map(|loss| priors.loss_scale.of(loss)).filter(|loss| loss.is_finite()),
        relative_error: scatter.filter(|scatter| scatter.is_finite()),
        cost: if options.costs.is_some() { Some(cost) } else { None },
        holes,
        trends: settings.rules.trends.iter().zip(&proved).map(trend).collect(),
        constants: inference
            .as_ref()
            .map(|inference| priors.constants(&parts[0], inference))
            .unwrap_or_default(),
        scatter: inference.and_then(|inference| Scatter::of(inference, weight, schema)),
        loss: priors.loss.clone(),
        named_shape: None,
    };
    Formula { parts, schema: schema.clone(), loss: priors.loss_scale.of(loss), accuracy, details }
}

/// The error for a search whose front is empty. It names the user's limits.
pub(super) fn nothing_found(options: &Options, stop: Stop) -> Error {
    const CONSTRAINTS: [&str; 6] = ["no_nest", "require", "rising", "falling", "strict_units", "positive"];
    if options.is_edited {
        return Error::Formula(
            "no constants were found with which the formula is finite on every row".to_owned(),
        );
    }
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
