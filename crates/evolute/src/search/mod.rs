//! From a table to a model: the options of a search, and what is made of its result.

mod cluster;
mod history;
mod log;
mod messages;
mod prior_options;
mod run;
mod run_options;
mod worker;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{BackendError, Expr, Feature, Stop};
use evolute_gp::{
    Classification, Genome, Host, Job, Objective, Overtime, Regression, SearchResult, Settings, Solution,
    Trend, UnknownName, parse_disabled,
};
use serde::{Deserialize, Serialize};

use crate::data::selection::Selection;
use crate::data::target::{TargetOptions, target_setters};
use crate::error::list;
use crate::model::{Details, PriorOptions, Scatter, Schema};
use crate::priors::Priors;
use crate::{Checkpoint, Error, Fit, Formula, Input, Kind, Model, Table, Training};
pub use cluster::Cluster;
pub use log::Progress;
use run::{Finished, RunResult};
use run_options::RunOptions;
pub use worker::Worker;

const LARGEST_MAX_SIZE: usize = 500;

/// The options of a search for a formula.
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    options: SearchOptions,
    start: Option<Model>,
    pub(crate) run_options: RunOptions,
}

/// The options that decide the result. Workers are sent them, and a checkpoint holds them.
///
/// A new one must be `None`, `false` or empty by default, which is what older checkpoints mean by
/// lacking it. Messages call each by its name here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SearchOptions {
    #[serde(flatten)]
    target_options: TargetOptions,
    model: Kind,
    operators: Option<String>,
    max_size: Option<usize>,
    seed: u64,
    #[serde(flatten)]
    prior_options: PriorOptions,
}

/// Options that have been checked against a table. A worker makes the same from the same options.
pub(crate) struct SearchPlan<'t> {
    pub selection: Selection<'t>,
    settings: Settings,
    priors: Priors,
    /// The parts of each formula to start from.
    pub start: Vec<Vec<Expr>>,
}

impl Search {
    /// A search of 10 seconds for the last column, from all the others that suit.
    pub fn new() -> Self {
        Self::default()
    }

    target_setters!(options.target_options);

    /// How formulas are bred: as trees by default.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.options.model = kind;
        self
    }

    /// Starts from the formulas of `model`, whose inputs are matched to the table's by header.
    pub fn start_from(mut self, model: &Model) -> Self {
        self.start = Some(model.clone());
        self
    }

    /// The operators to use, between commas: `"/,**,sqrt,exp,log,sin,cos,tanh"` by default.
    /// Fitted constants enter through `+`, `-` and `*`, so those are always used.
    pub fn operators(mut self, list: impl Into<String>) -> Self {
        self.options.operators = Some(list.into());
        self
    }

    /// The most operators, variables and constants in a formula, or in that of each class.
    pub fn max_size(mut self, size: usize) -> Self {
        self.options.max_size = Some(size);
        self
    }

    /// The source of every random choice: 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    pub(crate) fn prior_options(&mut self) -> &mut PriorOptions {
        &mut self.options.prior_options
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
        let (started, mut options, mut notes) = (Instant::now(), self.options.clone(), Vec::new());
        options.target_options.keeps_doubtful =
            self.run_options.checkpoint.as_ref().is_some_and(Checkpoint::left_nothing_out);
        let mut plan = options.plan(table, &mut notes)?;
        if let Some(model) = &self.start {
            if options.prior_options.template.is_some() {
                return Err(Error::Option("a search with a template cannot start from a model".to_owned()));
            }
            plan.start.extend(carried_over(model, &plan.selection)?);
        }
        self.carry_out(&options, plan, table, started, notes, &mut observer)
    }

    /// Runs the search on rows of `table` that are chosen already, with nothing known of the formula.
    pub(crate) fn run_on(
        &self,
        selection: Selection<'_>,
        table: &Table,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let plan = SearchPlan {
            selection,
            settings: self.options.settings()?,
            priors: Priors::default(),
            start: Vec::new(),
        };
        self.carry_out(&self.options, plan, table, Instant::now(), Vec::new(), observer)
    }

    fn carry_out(
        &self,
        options: &SearchOptions,
        mut plan: SearchPlan<'_>,
        table: &Table,
        started: Instant,
        mut notes: Vec<String>,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let RunResult { finished, generations, device, history, elapsed, spread, halt } =
            self.run_options.run(table, options, &mut plan, started, &mut notes, observer)?;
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
        let SearchPlan { selection, settings, priors, start } = plan;
        if let Some(refusal) = recentred.and_then(|recentred| priors.beyond_float64(&recentred)) {
            return Err(refusal);
        } else if front.is_empty() {
            return Err(failure.map_or_else(|| nothing_found(&options.prior_options, stop), Error::backend));
        }
        let loss_scale = priors.loss_scale;
        let leaves_out = priors.prior_options.template.is_some() || !options.target_options.ignore.is_empty();
        let is_input = |header: &&str| *header != selection.target && Some(*header) != selection.weights;

        let training = Training {
            rows: selection.rows(),
            baseline: loss_scale.of(baseline),
            least_loss: loss_scale.offset,
            expected_loss: expected_loss.is_finite().then(|| loss_scale.of(expected_loss)),
            held_out_rows: held_out,
            seed: options.seed,
            generations,
            device,
            operators: settings.operators.to_string(),
            max_size: settings.max_size,
            weights: selection.weights.map(str::to_owned),
            balanced: options.target_options.balanced,
            spread,
            warm_start: start.len() > priors.start.len(),
            history: history
                .losses(baseline)
                .into_iter()
                .map(|(at, loss)| (at, loss_scale.of(loss)))
                .collect(),
            columns: options.target_options.columns.clone(),
            ignore: options.target_options.ignore.clone(),
            headers: if leaves_out {
                table.headers().filter(is_input).map(str::to_owned).collect()
            } else {
                Vec::new()
            },
            prior_options: priors.prior_options.clone(),
        };
        let Selection { target, classes, inputs, .. } = selection;
        let schema = Arc::new(Schema { kind: options.model, target: target.to_owned(), classes, inputs });
        let formula = |solution| member(solution, &schema, &settings, &priors);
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

impl SearchOptions {
    /// With no model to start from. What is left out of the table is said in `notes`.
    pub fn plan<'t>(&self, table: &'t Table, notes: &mut Vec<String>) -> Result<SearchPlan<'t>, Error> {
        let mut settings = self.settings()?;
        let (mut selection, priors) = self.prior_options.read(
            table,
            &self.target_options,
            self.operators.as_deref(),
            &mut settings,
            notes,
        )?;
        self.target_options.balance(&mut selection)?;
        let start = priors.start.iter().map(|expr| vec![expr.clone()]).collect();
        Ok(SearchPlan { selection, settings, priors, start })
    }

    /// With the defaults that `plan` found, so that to name one makes no other run of it.
    pub fn resolved(&self, SearchPlan { selection, settings, .. }: &SearchPlan<'_>) -> Self {
        Self {
            target_options: self.target_options.resolved(selection),
            max_size: Some(settings.max_size),
            ..self.clone()
        }
    }

    fn settings(&self) -> Result<Settings, Error> {
        let unknown = |error: UnknownName| Error::Option(error.to_string());
        let genome = match self.model {
            Kind::Tree => Genome::Tree,
            Kind::LinearGp => Genome::Registers,
            other => {
                let name = other.name();
                return Err(Error::Option(format!("`{name}` has no formula: choose tree or linear-gp")));
            }
        };
        let mut settings = Settings { genome, seed: self.seed, ..Settings::default() };
        settings.max_size = self.max_size.unwrap_or(settings.max_size);
        if !(1..=LARGEST_MAX_SIZE).contains(&settings.max_size) {
            return Err(Error::Option(format!(
                "the largest size must be from 1 to {LARGEST_MAX_SIZE}, not {}",
                settings.max_size
            )));
        }
        // For the benchmarks, which measure what each technique is worth. It is no part of the interface.
        let without = std::env::var("EVOLUTE_WITHOUT").unwrap_or_default();
        settings.without = parse_disabled(&without).map_err(unknown)?;
        Ok(settings)
    }
}

impl SearchPlan<'_> {
    /// The job of this search, with rows for a device of the scale `row_scale`.
    pub fn job<'a>(&'a self, cpu: &'a dyn Host, row_scale: usize, overtime: Overtime) -> Job<'a> {
        Job::new(&self.settings, &self.start, cpu, row_scale, overtime)
    }

    /// What the search is for. The `features` are those of its selection.
    pub fn objective<'a>(
        &'a self,
        features: &'a [Feature<'a>],
        job: &'a Job<'a>,
    ) -> Result<Box<dyn Objective + 'a>, BackendError> {
        let data = self.selection.observations(features);
        Ok(match self.selection.classes.len() {
            0 => Box::new(Regression::new(data, job)?),
            classes => Box::new(Classification::new(data, classes, job)),
        })
    }
}

/// A solution as the user sees it.
fn member(solution: Solution, schema: &Arc<Schema>, settings: &Settings, priors: &Priors) -> Formula {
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
        cost: priors.prior_options.costs.is_some().then_some(cost),
        holes,
        trends: settings.rules.trends.iter().zip(&proved).map(trend).collect(),
        constants: inference
            .as_ref()
            .map(|inference| priors.constants(&parts[0], inference))
            .unwrap_or_default(),
        scatter: inference.and_then(|inference| Scatter::of(inference, priors.weight.clone(), schema)),
        loss: priors.prior_options.loss.clone(),
    };
    Formula { parts, schema: schema.clone(), loss: priors.loss_scale.of(loss), accuracy, details }
}

fn nothing_found(prior_options: &PriorOptions, stop: Stop) -> Error {
    let what = if prior_options.template.is_some() { "formula of the template's shape" } else { "formula" };
    let (valued, switches) = prior_options.flags();
    let limits = valued
        .into_iter()
        .filter(|(flag, _)| ["--no-nest", "--require", "--rising", "--falling"].contains(flag));
    let limits =
        limits.map(|(flag, value)| format!("{flag} {value}")).chain(switches.into_iter().map(str::to_owned));
    let limits: String = limits.map(|limit| format!(", {}", limit.replace("--", ""))).collect();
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
