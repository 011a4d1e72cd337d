//! Ask and tell, with the problem's formulas, its checks, and its stored form.

use std::path::PathBuf;
use std::time::Duration;

use evolute_core::{Backend, BackendError, Halt, Population, Precision, Stop};
use evolute_optimize::{Evaluator, Outputs};
use serde::{Deserialize, Serialize};

use super::Minimum;
use super::checkpoint::Checkpointing;
use super::formulas::{CompiledFormulas, OutputRole};
use super::history::HistoryFile;
use super::problem::Problem;
use crate::error::list;
use crate::run::limits::DEFAULT_TIME;
use crate::{Device, Error};

/// With fewer coordinates than this in a generation, launching a GPU takes longer than the CPU's whole step.
const WORTH_A_LAUNCH: usize = 1 << 18;
/// Each point of a batch keeps its distance from all the others, which takes time in the square of their number.
pub(super) const MOST_ASKED: usize = 10_000;
/// Moving a coordinate costs about as much as this many operators.
const MOVE: usize = 20;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub problem: Problem,
    pub search: evolute_optimize::Optimizer,
    /// Evaluations, and the best feasible value after them. Each is 1% further than the one before the last.
    pub history: Vec<(u64, f64)>,
    /// The numbers of inequalities and equalities that the caller tells.
    told_constraints: Option<[usize; 2]>,
}

/// The formulas on their device.
struct LoadedFormulas {
    evaluator: Evaluator,
    roles: Vec<OutputRole>,
}

/// A search whose caller evaluates the points. [`Minimizer::optimizer`](super::Minimizer::optimizer) makes one.
///
/// ```
/// use evolute::{Minimizer, Variable};
///
/// let mut optimizer = Minimizer::new([Variable::new("x", -5.0, 5.0)]).max_evaluations(500).optimizer()?;
/// while optimizer.stop().is_none() {
///     let values: Vec<f64> = optimizer.ask().iter().map(|x| (x - 1.0).powi(2)).collect();
///     optimizer.tell(values)?;
/// }
/// assert!(optimizer.result().value < 1e-12);
/// # Ok::<(), evolute::Error>(())
/// ```
pub struct Optimizer {
    pub(super) state: State,
    loaded: Option<LoadedFormulas>,
    pub(super) notes: Vec<String>,
    pub(super) checkpointing: Option<Checkpointing>,
    /// The notes may name it, also after the checkpoint is closed.
    pub(super) checkpoint_path: Option<PathBuf>,
    /// The time of the runs that this one resumes.
    pub(super) earlier: Duration,
    pub(super) history_file: Option<HistoryFile>,
    /// So many points are evaluated at once.
    pub(super) workers: usize,
}

impl Optimizer {
    pub(super) fn new(problem: Problem, search: evolute_optimize::Optimizer) -> Self {
        Self::of(State { problem, search, history: Vec::new(), told_constraints: None })
    }

    fn of(state: State) -> Self {
        Self {
            state,
            loaded: None,
            notes: Vec::new(),
            checkpointing: None,
            checkpoint_path: None,
            earlier: Duration::ZERO,
            history_file: None,
            workers: 1,
        }
    }

    /// Returns the number of values in a point.
    pub fn variables(&self) -> usize {
        self.state.problem.names.len()
    }

    /// Returns the points to evaluate, one after another. They stay the same until they are told, and there
    /// are none once the most evaluations have been made.
    pub fn ask(&mut self) -> &[f64] {
        let is_fresh = self.asked().is_empty();
        let count = self.state.search.ask().len() / self.variables();
        let idle = count.next_multiple_of(self.workers) - count;
        if is_fresh && idle > 0 && self.state.search.fits_models() {
            self.state.search.ask_new(idle);
        }
        self.asked()
    }

    /// Returns `count` further points, whether or not earlier ones have been told. There are fewer if the budget
    /// has no room for them beside those that wait.
    pub fn ask_new(&mut self, count: usize) -> Result<Vec<f64>, Error> {
        if count > MOST_ASKED {
            return Err(Error::Option(format!(
                "at most {MOST_ASKED} points can be asked for at once, not {count}"
            )));
        }
        Ok(self.state.search.ask_new(count))
    }

    /// Returns the points that were asked for and not yet told.
    pub fn asked(&self) -> &[f64] {
        self.state.search.asked()
    }

    /// Takes what the asked points gave, in their order: a `Vec<f64>` if there is one objective and
    /// no constraint. The problem's formulas are evaluated here. Tell NaN for a point that failed.
    pub fn tell(&mut self, outputs: impl Into<Outputs>) -> Result<(), Error> {
        self.tell_first(self.asked().len() / self.variables(), outputs)
    }

    /// Does the same for the first `count` points alone, when there is no time for the others.
    #[doc(hidden)]
    pub fn tell_first(&mut self, count: usize, outputs: impl Into<Outputs>) -> Result<(), Error> {
        let outputs = outputs.into();
        match self.asked().len() / self.variables() {
            0 => return Err(Error::Option("no points are waiting for values: ask first".to_owned())),
            asked => self.check(count.min(asked), &outputs).map_err(Error::Option)?,
        }
        self.ensure_open()?;
        self.evaluate_and_tell(count, outputs, &Halt::default())
            .and_then(|()| self.save_if_due(None))
            .map_err(Error::backend)
    }

    /// Takes what any `points` gave: some of those that wait, in any order and however late, or points that were
    /// never asked for. One that is near a waiting point takes its place, as a setting that had to be rounded does.
    pub fn tell_points(&mut self, points: &[f64], outputs: impl Into<Outputs>) -> Result<(), Error> {
        self.tell_with_failure(points, outputs.into(), "")
    }

    /// Does the same, with the reason for the history if the evaluation has failed.
    pub(super) fn tell_with_failure(
        &mut self,
        points: &[f64],
        outputs: Outputs,
        failure: &str,
    ) -> Result<(), Error> {
        let State { problem, search, .. } = &self.state;
        let n = problem.names.len();
        if !points.len().is_multiple_of(n) {
            return Err(Error::Option(format!(
                "{} numbers are no whole points of {n} variables",
                points.len()
            )));
        }
        for (row, point) in points.chunks(n).enumerate() {
            if let Some(misfit) = problem.misfit(search.space(), point) {
                return Err(Error::Option(format!(
                    "nothing was told, because in point {} {misfit}",
                    row + 1
                )));
            }
        }
        self.check(points.len() / n, &outputs).map_err(Error::Option)?;
        self.ensure_open()?;
        if points.is_empty() {
            return Ok(());
        }
        let told = outputs.clone();
        let outputs = self.with_formulas(points, outputs, &Halt::default()).map_err(Error::backend)?;
        self.keep_in_history(points, &told, &outputs, failure);
        self.state.search.tell_points(points, outputs);
        self.after_telling(points, &told);
        self.record();
        self.save_if_due(None).map_err(Error::backend)
    }

    fn ensure_open(&mut self) -> Result<(), Error> {
        if self.loaded.is_none() {
            self.open(false)?;
        }
        Ok(())
    }

    /// Returns how many objectives are told, or how many outputs a program gives in their place.
    pub(super) fn told_columns(&self) -> usize {
        let State { problem, search, .. } = &self.state;
        search.settings().objectives - problem.objectives.len() + problem.outputs.len()
    }

    fn check(&mut self, count: usize, outputs: &Outputs) -> Result<(), String> {
        let told = outputs.objectives.len();
        let objectives = self.told_columns();
        let constraints = [outputs.inequalities.len(), outputs.equalities.len()];
        if let Some(length) = outputs.columns().map(Vec::len).find(|&length| length != count) {
            return Err(format!("{length} values were told for {count} points"));
        } else if told != objectives {
            return Err(format!("{told} objectives were told, and the problem has {objectives}"));
        }
        // Points that all failed may have given no sign of their constraints.
        let failed = |column: &Vec<f64>| column.iter().all(|value| !value.is_finite());
        if outputs.columns().all(failed) || outputs.objectives.iter().any(failed) {
            return Ok(());
        }
        match *self.state.told_constraints.get_or_insert(constraints) {
            earlier if earlier == constraints => Ok(()),
            [inequalities, equalities] => Err(format!(
                "{} inequalities and {} equalities were told, after {inequalities} and {equalities} before{}",
                constraints[0],
                constraints[1],
                if self.history_file.is_some() { ": is the history from another problem?" } else { "" }
            )),
        }
    }

    /// Returns why [`Minimizer::run`](super::Minimizer::run) would stop here, other than for time.
    pub fn stop(&self) -> Option<Stop> {
        let State { problem, search, .. } = &self.state;
        let spent = problem.generations.is_some_and(|most| search.generations() >= most);
        let agreed = !self.has_budget() && search.settings().target.is_none() && search.restarts_agree();
        search.finished().or(spent.then_some(Stop::Generations)).or(agreed.then_some(Stop::Converged))
    }

    /// Returns how long [`Minimizer::run`](super::Minimizer::run) would go on. An optimizer never stops for
    /// the clock.
    pub fn time(&self) -> Option<Duration> {
        let limit = self.state.problem.time.or((!self.has_budget()).then_some(DEFAULT_TIME));
        limit.map(|limit| limit.saturating_sub(self.earlier))
    }

    pub(super) fn has_budget(&self) -> bool {
        let State { problem, search, .. } = &self.state;
        problem.time.is_some() || problem.generations.is_some() || search.settings().max_evaluations.is_some()
    }

    /// Returns whether asking and telling may hand work to the current thread pool.
    #[doc(hidden)]
    pub fn is_parallel(&self) -> bool {
        let Problem { objectives, constraints, .. } = &self.state.problem;
        self.state.search.is_parallel() || !objectives.is_empty() || !constraints.is_empty()
    }

    /// Returns the notes so far, which no later result then has.
    #[doc(hidden)]
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Returns the best result so far.
    pub fn result(&self) -> Minimum {
        self.result_after(self.stop())
    }

    /// Returns the best so far, of a run that the caller has ended for a reason of its own.
    #[doc(hidden)]
    pub fn result_after(&self, stop: Option<Stop>) -> Minimum {
        Minimum::new(self, self.backend().map_or_else(|| "cpu".to_owned(), Backend::name), stop)
    }

    /// Returns the processor of the formulas, once it is open.
    pub(super) fn backend(&self) -> Option<&dyn Backend> {
        self.loaded.as_ref().map(|loaded| loaded.evaluator.backend())
    }

    /// Moves the formulas to the CPU.
    pub(super) fn use_cpu(&mut self) -> Result<(), Error> {
        let asked = std::mem::replace(&mut self.state.problem.device, Device::Cpu.to_string());
        let opened = self.open(false);
        self.state.problem.device = asked;
        opened.map(drop)
    }

    /// Returns the whole state. Every later release can go on from it.
    pub fn to_bytes(&self) -> Vec<u8> {
        evolute_optimize::store(&self.state)
    }

    /// Reads what [`Optimizer::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        evolute_optimize::restore(bytes).map(Self::of).map_err(Error::Model)
    }

    /// Compiles the formulas and opens their device. If they are `alone` in judging the points,
    /// the population may stay on that device, and is then returned.
    pub(super) fn open(&mut self, alone: bool) -> Result<Option<Box<dyn Population>>, Error> {
        let State { problem, search, .. } = &self.state;
        let device: Device = problem.device.parse()?;
        if problem.objectives.is_empty() && problem.constraints.is_empty() {
            return match device {
                Device::Auto | Device::Cpu => Ok(None),
                _ => {
                    Err(Error::Option(format!("only formulas can run on {device}, and the problem has none")))
                }
            };
        }
        let formulas = CompiledFormulas::compile(
            &problem.objectives,
            &problem.constraints,
            &[&problem.names[..], &problem.outputs].concat(),
        )?;
        let unread = formulas.unread();
        if let Some(&read) = problem.labels.keys().find(|variable| unread.binary_search(variable).is_err()) {
            let name = &problem.names[read];
            return Err(Error::Formula(format!(
                "a formula cannot read `{name}`, because its choices are not numbers"
            )));
        }
        if alone && !unread.is_empty() {
            let unread = list(unread.into_iter().map(|variable| problem.names[variable].as_str()));
            self.notes.push(format!("no formula reads {unread}, so any value there is as good"));
        }
        // A GPU repays its start only if the points never have to be copied to it.
        let bounds = if alone && self.history_file.is_none() { search.resident_bounds() } else { None };
        let population =
            search.settings().population.filter(|points| points * self.variables() >= WORTH_A_LAUNCH);
        let points = match population {
            Some(population) if bounds.is_some() => {
                let planned = problem.generations.unwrap_or(u64::MAX).saturating_mul(population as u64);
                planned.min(search.settings().max_evaluations.unwrap_or(u64::MAX))
            }
            _ => 0,
        };
        let work = formulas.stages.stages.iter().map(|stage| stage.rows() * stage.body.size()).sum::<usize>()
            + MOVE * self.variables();
        // Only a whole run can go on after its GPU fails.
        let device = if device == Device::Auto && !alone { Device::Cpu } else { device };
        let backend =
            device.open(Precision::F64, work, points.try_into().unwrap_or(usize::MAX), &mut self.notes)?;
        let resident = bounds.map(|[low, high]| backend.population(&formulas.stages, low, high));
        self.loaded = Some(LoadedFormulas {
            evaluator: Evaluator::new(formulas.stages, backend),
            roles: formulas.roles,
        });
        Ok(resident.transpose().map_err(Error::backend)?.flatten())
    }

    /// Adds the formulas' values to what was told of the `points`, or of as many as there is time for before `halt`.
    fn with_formulas(
        &self,
        points: &[f64],
        mut outputs: Outputs,
        halt: &Halt,
    ) -> Result<Outputs, BackendError> {
        let Some(LoadedFormulas { evaluator, roles }) = &self.loaded else { return Ok(outputs) };
        let columns = if self.state.problem.outputs.is_empty() {
            evaluator.evaluate_until(points, halt)?
        } else {
            // A program's outputs are further variables, and where it has failed, so has every formula.
            let printed = std::mem::take(&mut outputs.objectives);
            let extended = |(row, point): (usize, &[f64])| {
                [point, &Vec::from_iter(printed.iter().map(|column| column[row]))].concat()
            };
            let mut columns = evaluator
                .evaluate(&Vec::from_iter(points.chunks(self.variables()).enumerate().flat_map(extended)))?;
            for row in (0..printed[0].len()).filter(|&row| printed.iter().all(|column| column[row].is_nan()))
            {
                columns.iter_mut().for_each(|column| column[row] = f64::NAN);
            }
            columns
        };
        let Outputs { objectives, inequalities, equalities, .. } = &mut outputs;
        objectives
            .iter_mut()
            .chain(inequalities)
            .chain(equalities)
            .for_each(|column| column.truncate(columns[0].len()));
        OutputRole::arrange(roles.iter().copied(), columns, &mut outputs);
        Ok(outputs)
    }

    /// Tells the first `count` asked points, with the formulas' values, or as many as there is time for before `halt`.
    pub(super) fn evaluate_and_tell(
        &mut self,
        count: usize,
        outputs: Outputs,
        halt: &Halt,
    ) -> Result<(), BackendError> {
        let points = &self.asked()[..count * self.variables()];
        let is_kept = self.checkpointing.is_some() || self.history_file.is_some();
        let told = is_kept.then(|| (points.to_vec(), outputs.clone()));
        let outputs = self.with_formulas(points, outputs, halt)?;
        if let Some((points, told)) = &told {
            self.keep_in_history(points, told, &outputs, "");
        }
        self.before_telling(self.state.search.would_cut(outputs.objectives[0].len()));
        self.state.search.tell(outputs);
        if let Some((points, told)) = told {
            self.after_telling(&points, &told);
        }
        self.record();
        Ok(())
    }

    /// Runs one generation on the device that holds `population`.
    pub(super) fn advance_on(&mut self, population: &mut dyn Population) -> Result<(), BackendError> {
        let LoadedFormulas { roles, .. } = self.loaded.as_ref().expect("a population comes with an engine");
        self.state.search.advance_on(population, |columns, outputs| {
            OutputRole::arrange(roles.iter().copied(), columns, outputs)
        })?;
        self.record();
        Ok(())
    }

    fn record(&mut self) {
        let State { search, history, .. } = &mut self.state;
        let Some(value) = search.feasible_value() else { return };
        match history[..] {
            [.., (_, last)] if last == value => return,
            [.., (earlier, _), (last, _)] if last - earlier <= earlier / 100 => drop(history.pop()),
            _ => {}
        }
        history.push((search.evaluations(), value));
    }
}
