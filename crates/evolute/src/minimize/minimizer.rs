//! A problem and the options of its search, and their checks.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use evolute_optimize::{Algorithm, MOST_COORDINATES, MOST_MODELLED, Settings};

use super::formulas::OutputRole;
use super::optimizer::{MOST_ASKED, Optimizer};
use super::problem::Problem;
use super::program::Program;
use super::variable::Variables;
use super::{MinimizeProgress, Minimum, Variable, run, variable, workers};
use crate::{Checkpoint, Device, Error};

const DEFAULT_TOLERANCE: f64 = 1e-8;
const LEAST_POPULATION: usize = 5;
/// With no budget a program is run this many times for each variable, and at least the second number of times.
const DEFAULT_CALLS: [u64; 2] = [20, 100];

pub(super) type Function<'a> = (OutputRole, Box<dyn Fn(&[f64]) -> f64 + Sync + 'a>);

/// Finds the global minimum of a formula or a function.
///
/// ```
/// use evolute::{Minimizer, Variable};
///
/// let x = Variable::new("x", -5.0, 5.0).array(3);
/// let minimum = Minimizer::new([x])
///     .function(|x| x.iter().map(|x| (x - 2.0).powi(2)).sum())
///     .constraint("sum(x) <= 3")
///     .run()?;
/// assert!(minimum.success && minimum.x.iter().all(|x| (x - 1.0).abs() < 1e-6));
/// # Ok::<(), evolute::Error>(())
/// ```
///
/// With no budget a run ends once its restarts keep agreeing, or after 10 seconds. Any budget of
/// time, evaluations or generations is used in full, unless a target is reached.
#[must_use = "it does nothing until it is run"]
pub struct Minimizer<'a> {
    variables: Vec<Variable>,
    functions: Vec<Function<'a>>,
    problem: Problem,
    settings: Settings,
    told: Option<usize>,
    tells_constraints: Option<bool>,
    expensive: Option<bool>,
    workers: usize,
    timeout: Option<Duration>,
    history: Option<PathBuf>,
    checkpoint: Option<Checkpoint>,
    interrupt: Option<Arc<AtomicBool>>,
}

impl<'a> Minimizer<'a> {
    /// Makes a problem in these variables. A point has their values in this order.
    pub fn new(variables: impl IntoIterator<Item = Variable>) -> Self {
        let settings = Settings {
            algorithm: Algorithm::Auto,
            objectives: 0,
            maximize: false,
            noisy: false,
            expensive: false,
            population: None,
            max_evaluations: None,
            target: None,
            tolerance: DEFAULT_TOLERANCE,
            scaled: true,
            seed: 0,
        };
        let problem = Problem { device: Device::Auto.to_string(), ..Problem::default() };
        Self {
            variables: variables.into_iter().collect(),
            functions: Vec::new(),
            problem,
            settings,
            told: None,
            tells_constraints: None,
            expensive: None,
            workers: 1,
            timeout: None,
            history: None,
            checkpoint: None,
            interrupt: None,
        }
    }

    /// Adds an objective. With several, the result is a Pareto front, in which functions come before formulas.
    pub fn formula(mut self, text: impl Into<String>) -> Self {
        self.problem.objectives.push(text.into());
        self
    }

    /// Adds an objective. If it is slow, several threads call it at once.
    pub fn function(self, objective: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        self.with(OutputRole::Objective, objective)
    }

    /// Makes a program the objective. The `line` is split into words as a shell would, but no shell runs it. Each
    /// `{name}` in a word becomes that variable's value, and the last line that the program prints is the result.
    /// With no budget it is run 20 times for each variable, and at least 100 times.
    pub fn command(mut self, line: impl Into<String>) -> Self {
        self.problem.command = Some(line.into());
        self
    }

    /// Names the numbers on the [program](Self::command)'s last line, so that formulas and constraints can read them.
    /// With no formula, the first is the objective.
    pub fn outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.problem.outputs = names.into_iter().map(Into::into).collect();
        self
    }

    /// Ends a call of the [program](Self::command) that takes longer than this, and counts it as failed.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Sets how many points are evaluated at once: 1 by default. Models then propose so many at a time.
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = count;
        self
    }

    /// Sets whether an evaluation may take longer than the milliseconds that a model of it does. By default all may
    /// but formulas. A small budget is guided by models in any case.
    pub fn expensive(mut self, expensive: bool) -> Self {
        self.expensive = Some(expensive);
        self
    }

    /// Keeps each evaluation in a CSV file as it arrives. If the file exists the search goes on from its rows, which
    /// count toward the budget.
    pub fn history(mut self, path: impl Into<PathBuf>) -> Self {
        self.history = Some(path.into());
        self
    }

    /// Adds a comparison of formulas that must hold, such as `"x + y <= 1"`, `"x*y == 2"` or `"0 <= x - y <= 1"`.
    pub fn constraint(mut self, text: impl Into<String>) -> Self {
        self.problem.constraints.push(text.into());
        self
    }

    /// Adds a function that must be at most 0.
    pub fn inequality(self, function: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        self.with(OutputRole::Inequality, function)
    }

    /// Adds a function that must be 0, to within the [tolerance](Self::tolerance).
    pub fn equality(self, function: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        self.with(OutputRole::Equality, function)
    }

    fn with(mut self, role: OutputRole, function: impl Fn(&[f64]) -> f64 + Sync + 'a) -> Self {
        self.functions.push((role, Box::new(function)));
        self
    }

    /// Sets how many objectives an [`Optimizer`] will be told: by default 1, or none if there is a formula.
    pub fn objectives(mut self, count: usize) -> Self {
        self.told = Some(count);
        self
    }

    /// Says whether an [`Optimizer`] will be told constraints, so that a history which differs in that is refused at once.
    #[doc(hidden)]
    pub fn tells_constraints(mut self, tells: Option<bool>) -> Self {
        self.tells_constraints = tells;
        self
    }

    /// Sets how far from 0 every equality still holds. By default each holds to 1e-8 of its own scale or
    /// better, whatever its units are. Inequalities hold exactly.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = tolerance;
        self.settings.scaled = false;
        self
    }

    /// Sets how to search.
    pub fn algorithm(mut self, algorithm: Algorithm) -> Self {
        self.settings.algorithm = algorithm;
        self
    }

    /// Sets whether to look for the largest value instead.
    pub fn maximize(mut self, maximize: bool) -> Self {
        self.settings.maximize = maximize;
        self
    }

    /// Sets whether the objective gives another value each time. The result is then a mean of repeats.
    pub fn noisy(mut self, noisy: bool) -> Self {
        self.settings.noisy = noisy;
        self
    }

    /// Sets the points in a generation at the start. By default each algorithm chooses.
    pub fn population(mut self, points: usize) -> Self {
        self.settings.population = Some(points);
        self
    }

    /// Evaluates no more points than this. The algorithms plan for it.
    pub fn max_evaluations(mut self, count: u64) -> Self {
        self.settings.max_evaluations = Some(count);
        self
    }

    /// Stops after this long.
    pub fn time(mut self, limit: Duration) -> Self {
        self.problem.time = Some(limit);
        self
    }

    /// Stops after this many batches of points. It repeats a run that the clock stopped.
    pub fn generations(mut self, count: u64) -> Self {
        self.problem.generations = Some(count);
        self
    }

    /// Stops at a feasible point whose value is at least this good.
    pub fn target(mut self, value: f64) -> Self {
        self.settings.target = Some(value);
        self
    }

    /// Sets the source of every random choice: 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Sets where formulas are evaluated.
    pub fn device(mut self, device: Device) -> Self {
        self.problem.device = device.to_string();
        self
    }

    /// Keeps the search's state in a file. If it resumes with no limit given, the stored limits hold.
    /// Functions are then called at the stored best point, and must give what they gave before. The caller of an
    /// [`Optimizer`] does that with [`Optimizer::check_resumed`], and writes the file last in [`Optimizer::finish`].
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Ends a [run](Self::run) with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Runs the search.
    pub fn run(&self) -> Result<Minimum, Error> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        observer: impl FnMut(MinimizeProgress<'_>) -> ControlFlow<()>,
    ) -> Result<Minimum, Error> {
        if let Some(line) = &self.problem.command {
            if !self.functions.is_empty() {
                return Err(Error::Option(
                    "a problem with a command can have formulas, but no functions".to_owned(),
                ));
            }
            let optimizer = self.checked(usize::from(self.problem.outputs.is_empty()), Some(false))?;
            let program =
                Program::new(line, &optimizer.state.problem, self.timeout).map_err(Error::Option)?;
            return workers::run(optimizer, &program, self.interrupt.clone(), observer);
        }
        let functions = self.functions.iter().filter(|(role, _)| *role == OutputRole::Objective).count();
        run::run(
            self.checked(functions, Some(self.functions.len() > functions))?,
            &self.functions,
            self.interrupt.clone(),
            observer,
        )
    }

    /// Returns the same search, for a caller who evaluates the points.
    pub fn optimizer(&self) -> Result<Optimizer, Error> {
        if !self.functions.is_empty() || self.problem.command.is_some() {
            return Err(Error::Option(
                "an optimizer calls no functions: tell it their values instead".to_owned(),
            ));
        }
        let mut optimizer = self.checked(
            self.told.unwrap_or(usize::from(self.problem.objectives.is_empty())),
            self.tells_constraints,
        )?;
        optimizer.open(false)?;
        Ok(optimizer)
    }

    /// Checks the options, and makes an optimiser that has `told` objectives beside the formulas.
    fn checked(&self, told: usize, tells_constraints: Option<bool>) -> Result<Optimizer, Error> {
        let Variables { names, labels, space } = variable::checked(&self.variables)?;
        let mut problem = Problem { names, labels, ..self.problem.clone() };
        if problem.objectives.is_empty() {
            problem.objectives.extend(problem.outputs.first().cloned());
        }
        let mut settings = self.settings;
        settings.objectives = told.saturating_add(problem.objectives.len());
        settings.expensive = self.history.is_some()
            || self.expensive.unwrap_or(told > 0 || !self.functions.is_empty() || problem.command.is_some());
        if problem.command.is_some() && problem.time.is_none() && problem.generations.is_none() {
            let [each, least] = DEFAULT_CALLS;
            settings.max_evaluations.get_or_insert((each * problem.names.len() as u64).max(least));
        }
        let Settings { algorithm, objectives, noisy, population, max_evaluations, target, tolerance, .. } =
            settings;
        let Problem { time, generations, .. } = problem;
        let most_points = MOST_COORDINATES / problem.names.len().max(10);
        let fault = if !(1..=100).contains(&objectives) {
            format!("there must be from 1 to 100 objectives, not {objectives}")
        } else if !settings.algorithm_suits_objectives() {
            format!("{algorithm} takes one objective, not {objectives}: use nsga-ii")
        } else if !settings.algorithm_suits(&space) {
            format!("{algorithm} takes at most {MOST_MODELLED} variables: use auto or cma-es")
        } else if !(1..=MOST_ASKED).contains(&self.workers) {
            format!("there must be from 1 to {MOST_ASKED} workers, not {}", self.workers)
        } else if problem.command.is_none() && !problem.outputs.is_empty() {
            "outputs are the numbers that a program prints, and there is no command".to_owned()
        } else if let Some(name) = problem.outputs.iter().enumerate().find_map(|(at, name)| {
            (problem.names.contains(name) || problem.outputs[..at].contains(name)).then_some(name)
        }) {
            format!("the output `{}` has the name of a variable or of another output", name.escape_debug())
        } else if self.history.is_some() && self.checkpoint.is_some() {
            "a run goes on from its history, so it takes no checkpoint beside that".to_owned()
        } else if objectives > 1 && (noisy || target.is_some()) {
            "a problem with several objectives can have no target, and cannot be noisy".to_owned()
        } else if let Some(points) =
            population.filter(|points| !(LEAST_POPULATION..=most_points).contains(points))
        {
            format!(
                "the population must be from {LEAST_POPULATION} to {most_points} for so many variables, not {points}"
            )
        } else if max_evaluations == Some(0)
            || generations == Some(0)
            || [time, self.timeout].contains(&Some(Duration::ZERO))
        {
            "a limit on evaluations, generations or time must be above 0".to_owned()
        } else if target.is_some_and(f64::is_nan) {
            "the target is NaN".to_owned()
        } else if !(tolerance > 0.0 && tolerance.is_finite()) {
            format!("the tolerance must be finite and above 0, not {tolerance:?}")
        } else {
            let mut optimizer = Optimizer::new(problem, evolute_optimize::Optimizer::new(space, settings));
            optimizer.workers = self.workers;
            self.history.iter().try_for_each(|path| optimizer.open_history(path, tells_constraints))?;
            self.checkpoint.iter().try_for_each(|checkpoint| optimizer.open_checkpoint(checkpoint))?;
            return Ok(optimizer);
        };
        Err(Error::Option(fault))
    }
}
