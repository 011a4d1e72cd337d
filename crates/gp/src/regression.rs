//! The whole job: set rows aside, search, finish, and estimate the error on new data.

use std::ops::ControlFlow;
use std::time::Duration;

use evolute_core::{
    Backend, BackendError, Budget, Data, Differentiator, Expr, Fit, Outcome, Precision, Program, Progress,
    Rng, Stop, Target, run,
};

use crate::finish::{Formula, Validation, finish};
use crate::grammar::Grammar;
use crate::problem::Problem;
use crate::rows::{Rows, Units};
use crate::search::{State, TreeSearch};
use crate::{Settings, knob, snap};

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Regression {
    /// In order of size, each with a lower loss than all before it. The first is a constant.
    pub front: Vec<Formula>,
    /// Which member of the front to use.
    pub recommended: usize,
    /// The loss to expect of that member on new rows.
    pub expected_loss: f64,
    /// How that was estimated.
    pub validation: Validation,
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

/// Searches for formulas that predict the target of `data`. `device` scores formulas, and `cpu`
/// fits their constants. `observer` is called after each generation, and may end the search.
pub fn regress(
    data: Data<'_>,
    settings: &Settings,
    budget: Budget,
    device: &dyn Backend,
    cpu: &(impl Backend + Differentiator),
    observer: &mut dyn FnMut(Status) -> ControlFlow<()>,
) -> Result<Regression, BackendError> {
    let count = data.target.len();
    let order = Rng::stream(settings.seed, &[]).sample(count, count.min(20_000));
    let held = if count < 40 { 0 } else { (order.len() as f64 * knob!("HOLD", 0.1)) as usize };
    let (training, held_out) = order.split_at(order.len() - held);
    let mut rows = Rows::gather(data, &training[..training.len().min(knob!("CONFIRM", 4096.0) as usize)]);
    let units = Units::convert(&mut rows);
    let grammar = Grammar::new(&rows, &settings.operators).filter(|_| Target::of(data).variance() > 0.0);
    let mut state = State::default();
    let mut outcome =
        Outcome { stop: Stop::Exact, progress: Progress { generations: 0, elapsed: Duration::ZERO } };
    if let Some(grammar) = &grammar {
        let problem = Problem::new(&rows, grammar, settings, device, cpu)?;
        let mut search = TreeSearch { problem: &problem, grammar, state };
        outcome = run(&mut search, budget, |search, progress| {
            let loss = search.state.best[0]
                .members()
                .last()
                .map_or(f64::INFINITY, |member| units.restore_loss(member.loss));
            observer(Status { progress, loss, fitted: search.state.fitted })
        })?;
        state = search.state;
    }
    let found = state.best[0]
        .members()
        .iter()
        .chain(state.best[1].members().last())
        .map(|member| units.restore(&member.expr))
        .collect();
    let finished = finish(found, data, &Rows::gather(data, &order), settings, cpu)?;
    let (expected_loss, validation) = match held {
        0 => (finished.left_out, Validation::LeaveOneOut),
        _ => (
            held_out_loss(&finished.front[finished.recommended].expr, data, training, held_out, cpu)?,
            Validation::HeldOut(held),
        ),
    };
    Ok(Regression {
        front: finished.front,
        recommended: finished.recommended,
        expected_loss,
        validation,
        outcome,
        fitted: state.fitted,
    })
}

/// The loss on the `held_out` rows, with constants fitted to the `training` rows alone.
fn held_out_loss(
    expr: &Expr,
    data: Data<'_>,
    training: &[usize],
    held_out: &[usize],
    cpu: &(impl Backend + Differentiator),
) -> Result<f64, BackendError> {
    let mut fits = [Fit { steps: 10, tolerance: 1e-6, ..Fit::new(expr.clone(), snap::free(expr)) }];
    Rows::gather(data, training).all(|data| cpu.fitter(data, Precision::F64)).fit(&mut fits);
    let scorer = Rows::gather(data, held_out).all(|data| cpu.load(data, Precision::F64))?;
    Ok(scorer.losses(&[Program::compile(&fits[0].expr)])?[0])
}
