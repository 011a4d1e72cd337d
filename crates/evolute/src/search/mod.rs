//! From a table to a model, by a search for formulas.
//!
//! 1. A [`Search`] collects the options, and `plan` checks them against the table.
//! 2. `run` steps the search of `gp`, on this machine or through a `cluster` whose `worker`s get `messages`.
//!    Its `log` keeps the checkpoint and the `history`, and tells the observer and any watcher of the `live` front.
//! 3. `result` makes a [`Fit`] of what was found, with the `recall` of each class.
//!
//! [`dynamics`] and [`invariant`] give the same run another `assignment`, and `refit` gives it one formula.

mod assignment;
mod cluster;
mod dynamics;
mod history;
mod invariant;
mod late_gpu;
mod live;
mod log;
mod messages;
mod plan;
mod recall;
mod refit;
mod result;
mod run;
mod run_options;
mod worker;

use std::ops::{ControlFlow, RangeInclusive};
use std::time::Instant;

use evolute_core::Expr;

use crate::data::selection::Selection;
use crate::error::list;
use crate::options::{Options, setters};
use crate::run::checkpoint::with_stored_columns;
use crate::{Error, Fit, Input, Model, Table};
pub use cluster::Cluster;
pub use dynamics::Dynamics;
pub use invariant::Invariant;
pub use live::{Leader, LiveFront};
pub use log::Progress;
use plan::SearchPlan;
use run_options::RunOptions;
pub use worker::Worker;

/// The options of a search for a formula.
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    options: Options,
    start: Option<Model>,
    /// Whether it refits a formula in place of a search that had trends to keep.
    drops_trends: bool,
    pub(crate) run_options: RunOptions,
}

impl Search {
    /// A search of 10 seconds for the last column, from all the others that suit.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(Search);

    /// Keeps a constant of the template, or one group's value such as `k[north]`, within a range whose ends may be
    /// infinite. Equal ends fix it.
    pub fn bound(mut self, constant: impl Into<String>, range: RangeInclusive<f64>) -> Self {
        self.options.bounds.push(crate::parameters::bounds::text(&constant.into(), range));
        self
    }

    /// Orders the rows by a column that is no input. Python gives an order so, apart from its inputs.
    #[doc(hidden)]
    pub fn order_apart(mut self, column: impl Into<String>) -> Self {
        self.options.is_order_apart = true;
        self.order(column)
    }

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
        if self.drops_trends {
            notes.push("an edited formula is not held to the search's trends: it may not rise, fall or stay positive as they ask".to_owned());
        }
        let options = with_stored_columns(&self.options, self.run_options.checkpoint.as_ref());
        let mut plan = SearchPlan::new(&options, table, &mut notes)?;
        if let Some(model) = &self.start {
            if options.template.is_some() {
                return Err(Error::Option("a search with a template cannot start from a model".to_owned()));
            }
            plan.start.extend(carried_over(model, &plan.selection)?);
        }
        let ran = self.run_options.run(table, plan.assignment(), started, &mut notes, &mut observer)?;
        result::fit(plan, ran, table, notes)
    }

    /// Runs the search on rows of `table` that are chosen already, with nothing known of the formula.
    pub(crate) fn run_on(
        &self,
        selection: Selection<'_>,
        table: &Table,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let mut plan = SearchPlan::without_priors(&self.options, selection)?;
        let mut notes = Vec::new();
        let ran = self.run_options.run(table, plan.assignment(), Instant::now(), &mut notes, observer)?;
        result::fit(plan, ran, table, notes)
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
    let is_same = |new: &Input, old: &Input| (&new.column, &new.category) == (&old.column, &old.category);
    let place = |input: usize| selection.inputs.iter().position(|new| is_same(new, &model.inputs()[input]));
    let moved = |part: &Expr| match part.variables().find(|&input| place(input).is_none()) {
        Some(input) => Err(refuse(format!("it reads `{}`, which is no input now", header(input)))),
        None => Ok(part.renumber(|input| place(input).expect("no input is missing"))),
    };
    model.front().iter().map(|formula| formula.parts.iter().map(moved).collect()).collect()
}
