//! A whole regression: set rows aside, search, finish, and estimate the error on new data.

use evolute_core::{BackendError, Data, Expr, Fit, Fitter, Precision, Stop};
use rayon::prelude::*;

use crate::domain::Domain;
use crate::finish::Finisher;
use crate::inference::infer;
use crate::job::{Driver, Found, Job, Solution, Split};
use crate::polish::{Finalist, Formula, Polisher};
use crate::problem::Problem;
use crate::profile::Profile;
use crate::rows::Rows;
use crate::snap;
use crate::translated::Translated;

/// Searches for formulas that predict the target of `data`, which has at least two rows.
pub fn regress(data: Data<'_>, job: Job<'_>, driver: Driver<'_>) -> Result<Found, BackendError> {
    let (profile, form) = (Profile::default(), &job.settings.form);
    let split = job.split(data);
    let domain = Domain::new(data, &split.sample(), job.settings);
    let polisher = profile.time("prepare", || Polisher::new(data, &domain, job.settings, job.cpu))?;
    let (gauge, variance) = (polisher.gauge, polisher.target.variance());
    let has_holes =
        form.template().is_none_or(|template| !template.arities.is_empty() && !polisher.starts.is_empty());
    let prepare = |job| {
        let problem =
            || Problem::new(Rows::gather(data, &split.searched), 0, &domain, Some(&polisher), job, &profile);
        profile.time("prepare", || (variance > 0.0 && has_holes).then(problem).into_iter().collect())
    };
    let finish = 7e-5 * domain.sample.count() as f64 + 7e-7 * data.target.len() as f64;
    let (problems, states, mut effort) = job.evolve(prepare, finish, driver)?;
    if !has_holes {
        effort.outcome.stop = Stop::Converged;
    }
    let mut finalists =
        Vec::from_iter(polisher.starts.iter().map(|expr| Finalist { expr: expr.clone(), linear: false }));
    for (problem, state) in problems.iter().zip(&states) {
        let linear = problem.openings.iter().filter(|_| form.template().is_none()).map(|expr| (expr, true));
        let all = state.finalists().into_iter().map(|expr| (expr, false)).chain(linear);
        finalists.extend(all.map(|(expr, linear)| Finalist { expr: problem.units.restore(expr), linear }));
    }
    let solution = |Formula { bred, shown, cost, loss, proved }| {
        let holes = form.template().into_iter().flat_map(|template| template.holes(&bred)).collect();
        Solution { parts: vec![shown], cost, loss: gauge.loss(loss), holes, proved, ..Solution::default() }
    };
    let (finished, front, measured) = profile.time("finish", || {
        let finisher = Finisher { data, polisher: &polisher };
        let finished = finisher.finish(finalists, job.start.iter().map(|parts| &parts[0]))?;
        let inferred = |(place, formula): (usize, &Formula)| {
            let fitted =
                if place == finished.recommended { data.target.len() } else { domain.sample.count() };
            let inference = infer(&formula.bred, form, &domain.sample, fitted, job.cpu)?;
            Ok(Solution { inference: Some(inference), ..solution(formula.clone()) })
        };
        let front = finished.front.par_iter().enumerate().map(inferred).collect::<Result<Vec<_>, _>>()?;
        let best = finished.front.get(finished.recommended);
        let measured = best.map_or(Ok(0.0), |best| held_out_loss(&best.bred, data, &split, &polisher))?;
        Ok::<_, BackendError>((finished, front, measured))
    })?;
    Ok(Found {
        front,
        recommended: finished.recommended,
        baseline: gauge.loss(variance),
        // Each estimate can be too low: one is noisy on few rows, and the other ignores the search.
        expected_loss: measured.max(gauge.loss(finished.left_out)),
        held_out: split.held_out.len(),
        singular: finished.singular.map(solution),
        effort,
        profile: profile.stages(),
    })
}

/// The loss on the rows held out, with constants fitted to the training rows alone, or else 0.
fn held_out_loss(
    bred: &Expr,
    data: Data<'_>,
    split: &Split,
    polisher: &Polisher<'_>,
) -> Result<f64, BackendError> {
    if split.held_out.is_empty() {
        return Ok(0.0);
    }
    let (cpu, form) = (polisher.cpu, &polisher.settings.form);
    let fit = Fit { steps: 10, tolerance: 1e-6, ..Fit::new(bred.clone(), snap::free(bred, form)) };
    let inner = Rows::gather(data, &split.training).all(|data| cpu.fitter(data, Precision::F64));
    let fitter = Translated { inner, form: form.clone(), gauge: polisher.gauge };
    let scorer = Rows::gather(data, &split.held_out).all(|data| cpu.load(data, Precision::F64))?;
    Ok(scorer.losses(&[form.compile(&fitter.fit_one(fit).expr)])?[0])
}
