//! A whole regression: set rows aside, search, finish, and estimate the error on new data.

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Loss, Observations, Stop};
use rayon::prelude::*;

use crate::blocks::AllRows;
use crate::domain::Domain;
use crate::finish::Finisher;
use crate::inference::infer;
use crate::job::{Driver, Found, Job, Solution};
use crate::polish::{Finalist, Formula, Polisher};
use crate::problem::Problem;
use crate::profile::Profile;
use crate::rows::Rows;
use crate::translated::Translated;
use crate::{Hurry, snap};

/// Searches for formulas that predict the target of `data`, which has at least two rows.
pub fn regress(data: Observations<'_>, job: Job<'_>, driver: Driver<'_>) -> Result<Found, BackendError> {
    let (profile, form) = (Profile::default(), &job.settings.form);
    let split = job.split(data);
    let domain = Domain::new(data, &split.sample(), job.settings);
    let polisher = profile.time("prepare", || Polisher::new(data, &domain, job))?;
    let (gauge, variance) = (polisher.gauge, polisher.target.variance());
    let has_holes = form
        .template()
        .is_none_or(|template| !template.arities.is_empty() && !polisher.starts.genomes.is_empty());
    let prepare = |job| {
        let problem = || {
            Problem::new(Rows::among(data, &split.searched), (0, 1), &domain, Some(&polisher), job, &profile)
        };
        profile.time("prepare", || (variance > 0.0 && has_holes).then(problem).into_iter().collect())
    };
    let finish = 7e-5 * domain.sample.count() as f64 + 7e-7 * data.target.len() as f64;
    let (problems, states, mut effort) = job.evolve(prepare, finish, driver)?;
    if !has_holes {
        effort.outcome.stop = polisher.starts.shortfall.unwrap_or(Stop::Converged);
    }
    let start = |expr: &Expr| Finalist { expr: expr.clone(), linear: false, score: f64::MAX };
    let mut finalists: Vec<Finalist> = polisher.starts.genomes.iter().map(start).collect();
    for (problem, state) in problems.iter().zip(&states) {
        let finalist = |expr, linear, score| Finalist { expr: problem.units.restore(expr), linear, score };
        finalists
            .extend(state.finalists().into_iter().map(|member| finalist(&member.expr, false, member.score)));
        if form.template().is_none() {
            finalists.extend(problem.openings.iter().map(|expr| finalist(expr, true, f64::MAX)));
        }
    }
    let solution = |Formula { bred, shown, cost, loss, proved }| {
        let holes = form.template().into_iter().flat_map(|template| template.holes(&bred)).collect();
        Solution { parts: vec![shown], cost, loss: gauge.loss(loss), holes, proved, ..Solution::default() }
    };
    let (finished, front, measured) = profile.time("finish", || {
        let finisher = Finisher { rows: job.all_rows(data), polisher: &polisher };
        let finished = finisher.finish(finalists, job.start.iter().map(|parts| &parts[0]))?;
        let inferred = |(place, formula): (usize, &Formula)| {
            let fitted =
                if place == finished.recommended { data.target.len() } else { domain.sample.count() };
            let mut inference = infer(&formula.bred, form, &domain.sample, fitted, job.cpu)?;
            if domain.sample.loss == Loss::Squared {
                let share = domain.sample.count() as f64 / fitted as f64;
                inference.complete_errors(&polisher.starts.standard_errors, share.sqrt());
            }
            Ok(Solution { inference: Some(inference), ..solution(formula.clone()) })
        };
        let front = finished.front.par_iter().enumerate().map(inferred).collect::<Result<Vec<_>, _>>()?;
        let best = finished.front.get(finished.recommended);
        let measured =
            best.map_or(Ok(0.0), |best| held_out_loss(&best.bred, split.training.len(), &polisher))?;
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
        recentred: polisher.starts.recentred.clone(),
        effort,
        profile: profile.stages(),
    })
}

/// The loss on the rows of the sample from `training` on, with constants fitted to those before, or else 0.
fn held_out_loss(bred: &Expr, training: usize, polisher: &Polisher<'_>) -> Result<f64, BackendError> {
    let (cpu, form, sample) = (polisher.cpu, &polisher.settings.form, &polisher.domain.sample);
    if training == sample.count() {
        return Ok(0.0);
    }
    let mut fits = [Fit { steps: 10, tolerance: 1e-6, ..Fit::new(bred.clone(), snap::free(bred, form)) }];
    let hurry = &Hurry::default();
    sample.part(0..training, |data| {
        let inner: Box<dyn BatchFitter> = Box::new(AllRows { data, cpu, hurry });
        Translated { inner, form: form.clone(), gauge: polisher.gauge }.fit(&mut fits)
    })?;
    let whole = form.whole(&fits[0].expr);
    Ok(sample.part(training..sample.count(), |data| AllRows { data, cpu, hurry }.losses([&*whole]))?[0])
}
