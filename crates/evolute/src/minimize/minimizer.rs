//! A problem and the options of its search, and their checks.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use evolute_optimize::{Algorithm, MOST_COORDINATES, Settings, Space};

use super::formulas::OutputRole;
use super::optimizer::{Optimizer, Problem};
use super::{MinimizeProgress, Minimum, Variable, run, variable};
use crate::{Checkpoint, Device, Error};

const DEFAULT_TOLERANCE: f64 = 1e-8;
const LEAST_POPULATION: usize = 5;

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
        let functions = self.functions.iter().filter(|(role, _)| *role == OutputRole::Objective).count();
        run::run(self.checked(functions)?, &self.functions, self.interrupt.clone(), observer)
    }

    /// Returns the same search, for a caller who evaluates the points.
    pub fn optimizer(&self) -> Result<Optimizer, Error> {
        if !self.functions.is_empty() {
            return Err(Error::Option(
                "an optimizer calls no functions: tell it their values instead".to_owned(),
            ));
        }
        let mut optimizer =
            self.checked(self.told.unwrap_or(usize::from(self.problem.objectives.is_empty())))?;
        optimizer.open(false)?;
        Ok(optimizer)
    }

    /// Checks the options, and makes an optimiser that has `told` objectives beside the formulas.
    fn checked(&self, told: usize) -> Result<Optimizer, Error> {
        let (names, axes) = variable::axes(&self.variables)?;
        let settings =
            Settings { objectives: told.saturating_add(self.problem.objectives.len()), ..self.settings };
        let Settings { algorithm, objectives, noisy, population, max_evaluations, target, tolerance, .. } =
            settings;
        let Problem { time, generations, .. } = self.problem;
        let most_points = MOST_COORDINATES / axes.len().max(10);
        let fault = if !(1..=100).contains(&objectives) {
            format!("there must be from 1 to 100 objectives, not {objectives}")
        } else if !settings.algorithm_suits_objectives() {
            format!("{algorithm} takes one objective, not {objectives}: use nsga-ii")
        } else if objectives > 1 && (noisy || target.is_some()) {
            "a problem with several objectives can have no target, and cannot be noisy".to_owned()
        } else if let Some(points) =
            population.filter(|points| !(LEAST_POPULATION..=most_points).contains(points))
        {
            format!(
                "the population must be from {LEAST_POPULATION} to {most_points} for so many variables, not {points}"
            )
        } else if max_evaluations == Some(0) || generations == Some(0) || time == Some(Duration::ZERO) {
            "a limit on evaluations, generations or time must be above 0".to_owned()
        } else if target.is_some_and(f64::is_nan) {
            "the target is NaN".to_owned()
        } else if !(tolerance > 0.0 && tolerance.is_finite()) {
            format!("the tolerance must be finite and above 0, not {tolerance:?}")
        } else {
            let search = evolute_optimize::Optimizer::new(Space::new(axes), settings);
            let mut optimizer = Optimizer::new(Problem { names, ..self.problem.clone() }, search);
            self.checkpoint.iter().try_for_each(|checkpoint| optimizer.open_checkpoint(checkpoint))?;
            return Ok(optimizer);
        };
        Err(Error::Option(fault))
    }
}
