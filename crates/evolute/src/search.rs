//! From a table to a model: the options of a search, and its run.

use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Expr, Precision, Stop};
use evolute_cpu::Cpu;
use evolute_gp::{Form, Found, Job, Settings, Solution, Status, UnknownName, classify, regress};

use crate::error::list;
use crate::history::History;
use crate::limits::Limits;
use crate::model::Schema;
use crate::selection::Selection;
use crate::{Device, Error, Formula, Kind, Model, Table, Training};

const LARGEST_MAX_SIZE: usize = 500;
/// About how many nodes a search runs over each row. `Auto` takes a GPU from 20,000 rows on with this.
const NODES_OF_A_SEARCH: usize = 5_000_000;

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// A number, under squared error.
    Regress,
    /// One of a few labels, under log loss.
    Classify,
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "regress" => Ok(Task::Regress),
            "classify" => Ok(Task::Classify),
            _ => Err(Error::Option(format!("unknown task `{name}`: choose regress or classify"))),
        }
    }
}

/// The options of a search for a formula.
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    target: Option<String>,
    weights: Option<String>,
    kind: Kind,
    task: Option<Task>,
    balanced: bool,
    start: Option<Model>,
    operators: Option<String>,
    max_size: Option<usize>,
    limits: Limits,
    seed: u64,
    device: Device,
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// What it found.
    pub model: Model,
    /// Why it ended.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// How many different formulas had their constants fitted.
    pub formulas_tried: u64,
    /// What the user should be told: rows and columns that were left out.
    pub notes: Vec<String>,
    /// The time in each stage. Stages that run at once each count in full, and their names may change.
    pub profile: Vec<(&'static str, Duration)>,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Generations finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The best formula's [`Training::r2`], on the search's rows.
    pub r2: f64,
    /// How many different formulas have had their constants fitted.
    pub formulas_tried: u64,
}

impl Search {
    /// A search of 10 seconds for the last column, from all the other numeric ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// The column to predict.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.target = Some(column.into());
        self
    }

    /// A column with each row's weight in the loss, such as 1 over its variance.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(column.into());
        self
    }

    /// How formulas are bred: as trees by default.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// By default a target of text is classified, and one of numbers is not.
    pub fn task(mut self, task: Task) -> Self {
        self.task = Some(task);
        self
    }

    /// Whether to weight the rows so that every class counts alike.
    pub fn balanced(mut self, balanced: bool) -> Self {
        self.balanced = balanced;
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
        self.operators = Some(list.into());
        self
    }

    /// The most operators, variables and constants in a formula, or in that of each class.
    pub fn max_size(mut self, size: usize) -> Self {
        self.max_size = Some(size);
        self
    }

    /// Stops after this long.
    pub fn time(mut self, limit: Duration) -> Self {
        self.limits.time = Some(limit);
        self
    }

    /// Stops after this many generations, and lifts the default limit on time.
    pub fn generations(mut self, count: u64) -> Self {
        self.limits.generations = Some(count);
        self
    }

    /// The source of every random choice: 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Where formulas are fitted and scored.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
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
        let settings = self.settings()?;
        let mut notes = Vec::new();
        let mut selection =
            Selection::new(table, self.target.as_deref(), self.weights.as_deref(), self.task, &mut notes)?;
        if self.balanced && selection.classes.is_empty() {
            return Err(Error::Option(format!(
                "classes cannot be balanced in a regression of `{}`",
                selection.target
            )));
        } else if self.balanced {
            selection.balance();
        }
        let start = self.start.as_ref().map_or(Ok(Vec::new()), |model| carried_over(model, &selection))?;
        let mut device = self.device.open(Precision::F32, NODES_OF_A_SEARCH, selection.rows(), &mut notes)?;

        let began = Instant::now();
        let budget = self.limits.budget(began)?;
        let mut history = History::default();
        let mut report = |Status { progress, unexplained, fitted }| {
            let generations = progress.generations;
            history.record(generations, unexplained);
            let share = self.limits.share(began, generations);
            observer(Progress { generations, share, r2: 1.0 - unexplained, formulas_tried: fitted })
        };
        let mut search = |device: &dyn Backend| {
            let overlap = !device.name().starts_with("cpu");
            let job = Job { settings: &settings, budget, device, cpu: &Cpu::best(), overlap, start: &start };
            selection.with_data(|data| match selection.classes.len() {
                0 => regress(data, job, &mut report),
                classes => classify(data, classes, job, &mut report),
            })
        };
        let found = match search(&*device) {
            // The table needs float64, which the GPU lacks.
            Err(BackendError::Unavailable(reason)) if self.device == Device::Auto => {
                notes.push(format!("the search ran on the CPU: {reason}"));
                device = Box::new(Cpu::best());
                search(&*device)
            }
            found => found,
        };
        let Found { front, recommended, baseline, expected_loss, held_out, singular, effort, profile } =
            found.map_err(Error::backend)?;

        let training = Training {
            rows: selection.rows(),
            baseline,
            expected_loss: expected_loss.is_finite().then_some(expected_loss),
            held_out_rows: held_out,
            seed: self.seed,
            generations: effort.outcome.progress.generations,
            device: device.name(),
            operators: settings.operators.to_string(),
            max_size: settings.max_size,
            weights: selection.weights.map(str::to_owned),
            balanced: self.balanced,
            warm_start: self.start.is_some(),
            history: history.losses(baseline),
        };
        let Selection { target, classes, inputs, .. } = selection;
        let schema = Arc::new(Schema { kind: self.kind, target: target.to_owned(), classes, inputs });
        let formula =
            |Solution { parts, loss, accuracy }| Formula { parts, schema: schema.clone(), loss, accuracy };
        notes.extend(singular.map(formula).map(|singular| {
            let (text, r2) = (singular.rounded(6), training.r2(singular.loss));
            format!(
                "{text} fits well (R2 {r2:.6}), but is left out: it has a pole between rows, and is not exact"
            )
        }));
        let model = Model { front: front.into_iter().map(formula).collect(), schema, recommended, training };
        let fit = Fit {
            model,
            stop: effort.outcome.stop,
            elapsed: began.elapsed(),
            formulas_tried: effort.fitted,
            notes,
            profile,
        };
        match effort.failure {
            Some(error) => Err(Error::DeviceFailed { message: error.to_string(), best: Box::new(fit) }),
            None => Ok(fit),
        }
    }

    fn settings(&self) -> Result<Settings, Error> {
        let unknown = |error: UnknownName| Error::Option(error.to_string());
        let form = match self.kind {
            Kind::Tree => Form::Tree,
            Kind::LinearGp => Form::Registers,
            other => {
                let name = other.name();
                return Err(Error::Option(format!("`{name}` has no formula: choose tree or linear-gp")));
            }
        };
        let mut settings = Settings { form, seed: self.seed, ..Settings::default() };
        if let Some(list) = &self.operators {
            settings.operators = list.parse().map_err(unknown)?;
        }
        settings.max_size = self.max_size.unwrap_or(settings.max_size);
        if !(1..=LARGEST_MAX_SIZE).contains(&settings.max_size) {
            return Err(Error::Option(format!(
                "the largest size must be from 1 to {LARGEST_MAX_SIZE}, not {}",
                settings.max_size
            )));
        }
        // For the benchmarks, which measure what each technique is worth. It is no part of the interface.
        let without = std::env::var("EVOLUTE_WITHOUT").unwrap_or_default();
        settings.without =
            without.split_terminator(',').map(str::parse).collect::<Result<_, _>>().map_err(unknown)?;
        Ok(settings)
    }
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
    let place = |input: usize| selection.inputs.iter().position(|new| new.column == *header(input));
    let moved = |part: &Expr| match part.variables().find(|&input| place(input).is_none()) {
        Some(input) => Err(refuse(format!("it reads `{}`, which is no input now", header(input)))),
        None => Ok(part.renumber(|input| place(input).expect("no input is missing"))),
    };
    model.front().iter().map(|formula| formula.parts.iter().map(moved).collect()).collect()
}
