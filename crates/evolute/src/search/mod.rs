//! From a table to a model: the options of a search, and what is made of its result.

mod cluster;
mod history;
mod log;
mod messages;
mod plan;
mod run;
mod run_options;
mod worker;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{Expr, Stop};
use evolute_gp::{SearchResult, Settings, Solution, Trend};

use crate::data::selection::Selection;
use crate::error::list;
use crate::model::{Details, Scatter, Schema};
use crate::options::{Flag, Options, Spec, setters};
use crate::priors::Priors;
use crate::{Checkpoint, Error, Fit, Formula, Input, Model, Table, Training};
pub use cluster::Cluster;
pub use log::Progress;
use plan::SearchPlan;
use run::{Finished, RunResult};
use run_options::RunOptions;
pub use worker::Worker;

/// The options of a search for a formula.
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    options: Options,
    start: Option<Model>,
    pub(crate) run_options: RunOptions,
}

impl Search {
    /// A search of 10 seconds for the last column, from all the others that suit.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(Search);

    /// Starts from the formulas of `model`, whose inputs are matched to the table's by header.
    pub fn start_from(mut self, model: &Model) -> Self {
        self.start = Some(model.clone());
        self
    }

    /// Runs the search.
    pub fn run(&self, table: &Table) -> Result<Fit, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let started = Instant::now();
        let mut notes = Vec::new();
        let keeps_doubtful = self.run_options.checkpoint.as_ref().is_some_and(Checkpoint::left_nothing_out);
        let options = Options { keeps_doubtful, ..self.options.clone() };
        let mut plan = SearchPlan::new(&options, table, &mut notes)?;
        if let Some(model) = &self.start {
            if options.template.is_some() {
                return Err(Error::Option("a search with a template cannot start from a model".to_owned()));
            }
            plan.start.extend(carried_over(model, &plan.selection)?);
        }
        self.carry_out(plan, table, started, notes, &mut observer)
    }

    /// Runs the search on rows of `table` that are chosen already, with nothing known of the formula.
    pub(crate) fn run_on(
        &self,
        selection: Selection<'_>,
        table: &Table,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let plan = SearchPlan::without_priors(&self.options, selection)?;
        self.carry_out(plan, table, Instant::now(), Vec::new(), observer)
    }

    fn carry_out(
        &self,
        mut plan: SearchPlan<'_>,
        table: &Table,
        started: Instant,
        mut notes: Vec<String>,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let RunResult { finished, generations, device, history, elapsed, spread, halt } =
            self.run_options.run(table, &mut plan, started, &mut notes, observer)?;
        let Finished { result, failure, fitted, yields, profile, .. } = finished;
        let SearchResult {
            front,
            recommended,
            baseline,
            expected_loss,
            held_out,
            with_pole,
            recentred,
            stop,
        } = result;
        let recorded_options = plan.recorded_options();
        let SearchPlan { options, selection, settings, priors, start, .. } = plan;
        if let Some(refusal) = recentred.and_then(|recentred| priors.beyond_float64(&recentred)) {
            return Err(refusal);
        } else if front.is_empty() {
            return Err(failure.map_or_else(|| nothing_found(&options, stop), Error::backend));
        }
        let loss_scale = priors.loss_scale;
        let leaves_out = options.template.is_some() || !options.ignore.is_empty();
        let is_input = |header: &&str| *header != selection.target && Some(*header) != selection.weights;

        let training = Training {
            rows: selection.rows(),
            baseline: loss_scale.of(baseline),
            least_loss: loss_scale.offset,
            expected_loss: expected_loss.is_finite().then(|| loss_scale.of(expected_loss)),
            held_out_rows: held_out,
            seed: options.seed(),
            generations,
            device,
            operators: settings.operators.to_string(),
            max_size: settings.max_size,
            weights: selection.weights.map(str::to_owned),
            balanced: options.balanced,
            spread,
            warm_start: start.len() > priors.start.len(),
            history: history
                .losses(baseline)
                .into_iter()
                .map(|(at, loss)| (at, loss_scale.of(loss)))
                .collect(),
            headers: if leaves_out {
                table.headers().filter(is_input).map(str::to_owned).collect()
            } else {
                Vec::new()
            },
            options: recorded_options,
        };
        let Selection { target, classes, inputs, .. } = selection;
        let schema = Arc::new(Schema { kind: options.kind(), target: target.to_owned(), classes, inputs });
        let formula = |solution| member(solution, &schema, &options, &settings, &priors);
        notes.extend(with_pole.map(formula).map(|with_pole| {
            let (text, r2) = (with_pole.rounded(6), training.r2(with_pole.loss));
            format!(
                "{text} fits well (R2 {r2:.6}), but is left out: it has a pole between rows, and is not exact"
            )
        }));
        let model = Model { front: front.into_iter().map(formula).collect(), schema, recommended, training };
        let fit = Fit { model, stop, elapsed, formulas_tried: fitted, notes, profile, yields, halt };
        match failure {
            Some(error) => Err(Error::DeviceFailed { message: error.to_string(), best: Box::new(fit) }),
            None => Ok(fit),
        }
    }
}

/// A solution as the user sees it.
fn member(
    solution: Solution,
    schema: &Arc<Schema>,
    options: &Options,
    settings: &Settings,
    priors: &Priors,
) -> Formula {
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
    let (holes, Solution { parts, cost, loss, accuracy, proved, inference, .. }) =
        (priors.holes(&solution), solution);
    let details = Details {
        cost: options.costs.is_some().then_some(cost),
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

/// The parts of each of the model's formulas, over the inputs of `selection`.
fn carried_over(model: &Model, selection: &Selection<'_>) -> Result<Vec<Vec<Expr>>, Error> {
    let refuse = |reason: String| Error::Option(format!("the search cannot start from that model: {reason}"));
    if model.classes() != selection.classes {
        let named = |classes: &[String]| {
            if classes.is_empty() { "none".to_owned() } else { list(classes.iter().map(String::as_str)) }
        };
        return Err(refuse(format!(
            "its classes are {}, and the table's are {}",
            named(model.classes()),
            named(&selection.classes)
        )));
    }
    let header = |input: usize| &model.inputs()[input].column;
    let is_same = |new: &Input, old: &Input| (&new.column, &new.category) == (&old.column, &old.category);
    let place = |input: usize| selection.inputs.iter().position(|new| is_same(new, &model.inputs()[input]));
    let moved = |part: &Expr| match part.variables().find(|&input| place(input).is_none()) {
        Some(input) => Err(refuse(format!("it reads `{}`, which is no input now", header(input)))),
        None => Ok(part.renumber(|input| place(input).expect("no input is missing"))),
    };
    model.front().iter().map(|formula| formula.parts.iter().map(moved).collect()).collect()
}
