//! From a model and a table to a calibration: its options, and the run over its candidates.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use evolute_calibrate::Run;
use evolute_core::{Backend, Halt, Progress, Stop};
use evolute_cpu::Cpu;

use super::equations::{Candidate, EULER_NOTE, ParsedModel, Scope};
use super::plan::Plan;
use super::rows::Rows;
use super::{ModelFunction, ranking, result, warnings};
use crate::options::{Options, setters};
use crate::parameters::bounds::{self, Ranges};
use crate::run::limits::Limits;
use crate::{Calibration, Error, Noise, Table, priors};

const MOST_CANDIDATES: usize = 100;

/// Fits each name in a formula that is no column, with no starting values.
///
/// ```
/// let time: Vec<f64> = (0..20).map(f64::from).collect();
/// let mass = time.iter().map(|time| 5e6 * (-time / 7.0).exp()).collect();
/// let table = evolute::Table::from_columns([("time", time), ("mass", mass)])?;
/// let fit = evolute::Calibrate::new("start*exp(-time/life)").derive("half = life*log(2)").run(&table)?;
/// assert!((fit.parameters[1].value - 7.0).abs() < 1e-9);
/// assert!((fit.derived[0].value - 4.852).abs() < 1e-3);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a calibration does nothing until it is run"]
pub struct Calibrate {
    /// The options may name further formulas.
    candidates: Vec<Candidate>,
    options: Options,
    interrupt: Option<Arc<AtomicBool>>,
}

/// Where a running calibration stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CalibrateProgress {
    /// This many generations have finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The least root mean squared error so far, on the search's rows.
    pub rmse: f64,
}

impl Calibrate {
    /// Makes a fit of `formula` to the last column by least squares, which ends when restarts agree or after 10
    /// seconds. A parameter such as `k[site]` has a value for each label of that column. Equations such as
    /// `u = a*x; v = a*x**2` explain several columns at once, and those such as `x' = -k*x` are differential.
    pub fn new(formula: impl Into<String>) -> Self {
        Self::of_none().declared(formula.into(), Vec::new())
    }

    /// Makes the same fit of a `function`.
    pub fn function(function: ModelFunction) -> Self {
        Self::of_none().candidate_function(function)
    }

    /// Makes a calibration that has no candidate yet.
    #[doc(hidden)]
    pub fn of_none() -> Self {
        Self { candidates: Vec::new(), options: Options::default(), interrupt: None }
    }

    /// Adds a formula whose `parameters`, such as `k` and `a[site]`, are declared in their order.
    #[doc(hidden)]
    pub fn declared(mut self, formula: String, parameters: Vec<String>) -> Self {
        self.candidates.push(Candidate::Text(formula, parameters));
        self
    }

    setters!(Calibrate);

    /// Adds a `function` to the candidates that are ranked on the same rows.
    pub fn candidate_function(mut self, function: ModelFunction) -> Self {
        self.candidates.push(Candidate::Function(function));
        self
    }

    /// Keeps a parameter, or one group's value such as `k[north]`, within a range whose ends may be infinite. Equal
    /// ends fix it.
    pub fn bound(mut self, parameter: impl Into<String>, range: RangeInclusive<f64>) -> Self {
        self.options.bounds.push(bounds::text(&parameter.into(), range));
        self
    }

    /// Gives a parameter a value to start from. The nearest optimum to it stands, unless the search finds a better.
    pub fn start(mut self, parameter: impl Into<String>, value: f64) -> Self {
        self.options.starts.push(format!("{}={value:?}", parameter.into()));
        self
    }

    /// Ends the calibration with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Runs the calibration.
    pub fn run(&self, table: &Table) -> Result<Calibration, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the calibration, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(CalibrateProgress) -> ControlFlow<()>,
    ) -> Result<Calibration, Error> {
        let start = Instant::now();
        let options = &self.options;
        let limits = Limits::of(options);
        let budget = limits.budget(start)?;
        let halt = Halt::new(budget.deadline, self.interrupt.clone());
        crate::predict::check_level(options.level())?;
        let defined = priors::definitions(&options.define)?;
        let bounds = Ranges::bounds(&options.bounds)?;
        let starts = Ranges::starts(&options.starts)?;
        let models = self.models(&Scope { table, defined: &defined, bounds: &bounds, options })?;
        let mut notes =
            Vec::from_iter(models.iter().any(|model| model.has_euler).then(|| EULER_NOTE.to_owned()));
        let rows = Rows::select(table, &models, options, &defined, &mut notes)?;
        let plans = models.iter().map(|model| Plan::new(model, &rows, table, options, &bounds, &defined));
        let mut plans = plans.collect::<Result<Vec<_>, _>>()?;
        check_names(&mut plans, [&bounds, &starts])?;
        let suspicions = models
            .iter()
            .map(|model| model.misspelling_warnings(table, |column| rows.is_described(table, column)));
        let suspicions = suspicions.collect::<Result<Vec<_>, _>>()?;

        let cpu = Cpu::best();
        let run = Run { seed: options.seed(), budget, halt: &halt, processor: &cpu };
        let mut is_broken = false;
        let mut report = |progress: Progress, loss: f64| {
            let generations = progress.generations;
            let now =
                CalibrateProgress { generations, share: limits.share(start, generations), rmse: loss.sqrt() };
            is_broken = is_broken || halt.reason() == Some(Stop::Interrupted) || observer(now).is_break();
            if is_broken { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut fits = Vec::new();
        let mut failures = Vec::new();
        for (index, (plan, suspicions)) in plans.into_iter().zip(suspicions).enumerate() {
            let run = run.with_share_of_time(((models.len() - index) as f64).recip());
            let found = plan.problem(options, &starts, table).and_then(|problem| {
                evolute_calibrate::calibrate(problem, &run, &mut report)
                    .map_err(|failure| warnings::refusal(&plan, failure, table))
            });
            match found {
                Ok(found) => {
                    let mut fit = result::calibration(plan, found, options);
                    fit.warnings.splice(..0, suspicions);
                    fits.push(fit);
                }
                Err(error @ Error::Option(_)) => return Err(error),
                Err(error) => failures.push((plan.model.title(), error)),
            }
        }

        // The clock has no part in the result if it stops only one search, whose generations can then be counted.
        let has_one_search = models.len() == 1
            && rows.groupings.is_empty()
            && starts.is_empty()
            && options.noise != Some(Noise::Auto);
        let is_cut = fits.iter().any(|fit| matches!(fit.stop, Stop::Time | Stop::Interrupted));
        let repeatable = run.is_repeatable()
            && (!is_cut || (has_one_search && fits[0].outputs[0].expr.is_some() && fits[0].motion.is_none()));
        let generations = fits.iter().map(|fit| fit.generations).max().unwrap_or(0);
        let file =
            Path::new(table.name()).file_name().map_or(table.name().into(), |name| name.to_string_lossy());
        let left_out =
            failures.iter().map(|(title, error)| format!("{title} is left out of the ranking: {error}"));
        let left_out: Vec<String> = left_out.collect();
        for fit in &mut fits {
            fit.warnings.extend(left_out.iter().cloned());
            // Warnings are saved and reported, and folders often give away a user's name.
            fit.warnings.iter_mut().for_each(|warning| *warning = warning.replace(table.name(), &file));
            fit.notes.splice(..0, notes.iter().cloned());
            fit.device = cpu.name();
            fit.generations = generations;
            fit.repeatable = repeatable;
            fit.elapsed = start.elapsed();
        }
        ranking::best_of(fits).ok_or_else(|| failures.swap_remove(0).1)
    }

    fn models(&self, scope: &Scope<'_>) -> Result<Vec<ParsedModel>, Error> {
        let further = self.options.candidates.iter().map(|text| Candidate::Text(text.clone(), Vec::new()));
        let candidates: Vec<Candidate> = self.candidates.iter().cloned().chain(further).collect();
        if !(1..=MOST_CANDIDATES).contains(&candidates.len()) {
            return Err(Error::Option(format!(
                "there must be from 1 to {MOST_CANDIDATES} models, not {}",
                candidates.len()
            )));
        }
        let models =
            candidates.iter().map(|candidate| scope.parse(candidate)).collect::<Result<Vec<_>, _>>()?;
        let Options { along, runs, x_sigma, .. } = &self.options;
        match models.iter().any(|model| model.motion.is_some()) {
            false if along.is_some() || runs.is_some() => Err(Error::Option(
                "a time and runs are for differential equations, such as x' = -k*x, and the model has none"
                    .to_owned(),
            )),
            true if !x_sigma.is_empty() => {
                Err(Error::Option("differential equations take no errors in their inputs".to_owned()))
            }
            _ => Ok(models),
        }
    }
}

/// Refuses a bound, a start or a derived quantity with a name that none of the candidates has.
fn check_names(plans: &mut [Plan<'_>], ranges: [&Ranges; 2]) -> Result<(), Error> {
    for ranges in ranges {
        ranges.check(plans.iter().flat_map(|plan| &plan.names).map(String::as_str))?;
    }
    let unknown =
        (0..plans[0].underived.len()).find(|&at| plans.iter().all(|plan| plan.underived[at].is_some()));
    unknown.and_then(|at| plans[0].underived[at].take()).map_or(Ok(()), Err)
}
