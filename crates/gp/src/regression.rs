//! A whole regression: set rows aside, search, finish, and estimate the error on new data.

use evolute_core::{BackendError, Data, Expr, Fit, Precision, Program};

use crate::domain::Domain;
use crate::finish::{Finalist, Finisher, Formula};
use crate::job::{Driver, Found, Job, Solution, Split};
use crate::problem::Problem;
use crate::profile::Profile;
use crate::rows::Rows;
use crate::snap;

/// Searches for formulas that predict the target of `data`, which has at least two rows.
pub fn regress(data: Data<'_>, job: Job<'_>, driver: Driver<'_>) -> Result<Found, BackendError> {
    let profile = Profile::default();
    let split = job.split(data);
    let domain = Domain::new(data, &split.sample());
    let finisher = Finisher::new(data, &domain, job.settings, job.cpu);
    let baseline = finisher.target.variance();
    let prepare = |job| {
        let problem =
            || Problem::new(Rows::gather(data, &split.searched), 0, &domain, Some(&finisher), job, &profile);
        profile.time("prepare", || (baseline > 0.0).then(problem).into_iter().collect())
    };
    let finish = 6e-5 * domain.sample.count() as f64 + 7e-7 * data.target.len() as f64;
    let (problems, states, effort) = job.evolve(prepare, finish, driver)?;
    let mut finalists = Vec::new();
    for (problem, state) in problems.iter().zip(&states) {
        let linear = problem.linear_models.iter().map(|expr| (expr, true));
        let all = state.finalists().into_iter().map(|expr| (expr, false)).chain(linear);
        finalists.extend(all.map(|(expr, linear)| Finalist { expr: problem.units.restore(expr), linear }));
    }
    let (finished, measured) = profile.time("finish", || {
        let finished = finisher.finish(finalists, job.start.iter().map(|parts| &parts[0]))?;
        let measured = held_out_loss(&finished.front[finished.recommended].expr, data, &split, job)?;
        Ok::<_, BackendError>((finished, measured))
    })?;
    let solution = |Formula { expr, loss }| Solution { parts: vec![expr], loss, accuracy: None };
    Ok(Found {
        front: finished.front.into_iter().map(solution).collect(),
        recommended: finished.recommended,
        baseline,
        // Each estimate can be too low: one is noisy on few rows, and the other ignores the search.
        expected_loss: measured.max(finished.left_out),
        held_out: split.held_out.len(),
        singular: finished.singular.map(solution),
        effort,
        profile: profile.stages(),
    })
}

/// The loss on the rows held out, with constants fitted to the training rows alone, or else 0.
fn held_out_loss(expr: &Expr, data: Data<'_>, split: &Split, job: Job<'_>) -> Result<f64, BackendError> {
    if split.held_out.is_empty() {
        return Ok(0.0);
    }
    let fit =
        Fit { steps: 10, tolerance: 1e-6, ..Fit::new(expr.clone(), snap::free(expr, job.settings.form)) };
    let fitter = Rows::gather(data, &split.training).all(|data| job.cpu.fitter(data, Precision::F64));
    let scorer = Rows::gather(data, &split.held_out).all(|data| job.cpu.load(data, Precision::F64))?;
    Ok(scorer.losses(&[Program::compile(&fitter.fit_one(fit).expr)])?[0])
}
