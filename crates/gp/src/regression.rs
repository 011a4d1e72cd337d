//! The whole job: set rows aside, search, finish, and estimate the error on new data.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::{
    Backend, BackendError, Budget, Data, Expr, Fit, Outcome, Precision, Program, Progress, Rng, Stop, run,
};

use crate::finish::{Finalist, Finisher, Formula};
use crate::grammar::Grammar;
use crate::problem::Problem;
use crate::rows::{Rows, Units, witnesses};
use crate::search::{State, TreeSearch};
use crate::{Host, Settings, snap};

/// The most rows on which formulas are finished. Beyond, a constant gains no digit that matters.
const FINISH_ROWS: usize = 20_000;
/// The most rows that the search sees.
const SEARCH_ROWS: usize = 4096;
/// With fewer rows, a tenth of them would say too little of the error, and be missed too much.
const ROWS_TO_HOLD_OUT: usize = 80;

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Regression {
    /// In order of size, each with a lower loss than all before it.
    pub front: Vec<Formula>,
    /// Which member of the front to use.
    pub recommended: usize,
    /// The loss to expect of that member on new rows.
    pub expected_loss: f64,
    /// The rows that the search never saw, on which that was checked with constants fitted to the
    /// others. With none, it is only from leaving out each row in turn, which is optimistic.
    pub held_out: usize,
    /// A short formula that rivals the recommended one, but has a pole between rows.
    pub singular: Option<Formula>,
    /// How the search ended.
    pub outcome: Outcome,
    /// How many different formulas had their constants fitted.
    pub fitted: u64,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// Generations and time.
    pub progress: Progress,
    /// The lowest loss so far, on the search's rows.
    pub loss: f64,
    /// How many different formulas have had their constants fitted.
    pub fitted: u64,
}

/// Searches for formulas that predict the target of `data`, which has at least two rows. `device`
/// scores unfitted formulas, and `cpu` does the rest. `observer` is called after each generation,
/// and may end the search.
pub fn regress(
    data: Data<'_>,
    settings: &Settings,
    budget: Budget,
    device: &dyn Backend,
    cpu: &dyn Host,
    observer: &mut dyn FnMut(Status) -> ControlFlow<()>,
) -> Result<Regression, BackendError> {
    let count = data.target.len();
    let [searched, training, held_out] = split(data, settings.seed);
    let finisher =
        Finisher::new(data, Rows::gather(data, &[&training[..], &held_out].concat()), settings, cpu);
    let mut rows = Rows::gather(data, &searched);
    let units = Units::convert(&mut rows);
    let mut finalists = Vec::new();
    let (mut outcome, mut fitted) =
        (Outcome { stop: Stop::Exact, progress: Progress { generations: 0, elapsed: Duration::ZERO } }, 0);
    if finisher.target.variance() > 0.0 {
        let grammar = Grammar::new(&rows, &settings.operators);
        let problem = Problem::new(&rows, &units, &finisher, &grammar, settings, device, cpu)?;
        let mut search = TreeSearch { problem: &problem, grammar: &grammar, state: State::default() };
        outcome = run(&mut search, less_the_finish(budget, count), |search, progress| {
            let loss = search.state.best.members().last().map_or(f64::INFINITY, |member| member.loss);
            observer(Status { progress, loss: units.restore_loss(loss), fitted: search.state.fitted })
        })?;
        fitted = search.state.fitted;
        let linear = problem.linear_models.iter().map(|expr| (expr, true));
        let all = search.state.finalists().into_iter().map(|expr| (expr, false)).chain(linear);
        finalists.extend(all.map(|(expr, linear)| Finalist { expr: units.restore(expr), linear }));
    }
    let finished = finisher.finish(finalists)?;
    let best = &finished.front[finished.recommended].expr;
    // Each estimate can be too low: one is noisy on few rows, and the other ignores the search.
    let measured =
        if held_out.is_empty() { 0.0 } else { held_out_loss(best, data, &training, &held_out, cpu)? };
    let expected_loss = measured.max(finished.left_out);
    Ok(Regression {
        front: finished.front,
        recommended: finished.recommended,
        expected_loss,
        held_out: held_out.len(),
        singular: finished.singular,
        outcome,
        fitted,
    })
}

/// The rows for the search, in random order; more rows for fitting, which include those; and the
/// rows that are held out.
fn split(data: Data<'_>, seed: u64) -> [Vec<usize>; 3] {
    let count = data.target.len();
    let mut training = Rng::stream(seed, &[]).sample(count, count.min(FINISH_ROWS));
    let spare = if count < ROWS_TO_HOLD_OUT { 0 } else { training.len() / 10 };
    let mut held_out = training.split_off(training.len() - spare);
    let mut searched = training[..training.len().min(SEARCH_ROWS)].to_vec();
    for row in witnesses(data, &searched, count > 2 * SEARCH_ROWS) {
        searched.push(row);
        held_out.retain(|other| *other != row);
        training.extend((!training.contains(&row)).then_some(row));
    }
    [searched, training, held_out]
}

/// The budget with time kept back for finishing on `rows` rows, but never more than half of it.
fn less_the_finish(budget: Budget, rows: usize) -> Budget {
    let core_seconds = 6e-5 * rows.min(FINISH_ROWS) as f64 + 7e-7 * rows as f64;
    let finish = Duration::from_secs_f64(core_seconds / rayon::current_num_threads().min(8) as f64);
    let earlier =
        |deadline: Instant| deadline - finish.min(deadline.saturating_duration_since(Instant::now()) / 2);
    Budget { deadline: budget.deadline.map(earlier), ..budget }
}

/// The loss on the `held_out` rows, with constants fitted to the `training` rows alone.
fn held_out_loss(
    expr: &Expr,
    data: Data<'_>,
    training: &[usize],
    held_out: &[usize],
    cpu: &dyn Host,
) -> Result<f64, BackendError> {
    let fit = Fit { steps: 10, tolerance: 1e-6, ..Fit::new(expr.clone(), snap::free(expr)) };
    let refitted =
        Rows::gather(data, training).all(|data| cpu.fitter(data, Precision::F64)).fit_one(fit).expr;
    let scorer = Rows::gather(data, held_out).all(|data| cpu.load(data, Precision::F64))?;
    Ok(scorer.losses(&[Program::compile(&refitted)])?[0])
}
