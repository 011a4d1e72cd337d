//! A formula that predicts a number, under the squared error or a loss that the user gives.

use std::time::Duration;

use evolute_core::{
    Backend, BackendError, BatchFitter, Expr, Fit, Loss, Observations, OwnedData, Stop, TargetSummary,
};
use rayon::prelude::*;

use super::evaluator::LossScale;
use super::template_starts::TemplateStarts;
use super::{Loaded, LossTraits, Objective};
use crate::config::TUNING;
use crate::data::{AllRows, Domain, ExtrapolationPenalty, LoweringFitter, SearchRows, Split};
use crate::finish::{Finalists, Finisher, Formula, Polisher, SearchResult, Solution, Unpolished, infer};
use crate::job::{Job, Overtime};

/// The objective of predicting a table's target.
pub struct Regression<'a> {
    job: &'a Job<'a>,
    data: Observations<'a>,
    split: Split,
    polisher: Polisher<'a>,
    starts: TemplateStarts,
}

impl<'a> Regression<'a> {
    /// The regression of the target of `data`, which has at least two rows.
    pub fn new(data: Observations<'a>, job: &'a Job<'a>) -> Result<Self, BackendError> {
        job.profile.time("prepare", || {
            let split = Split::new(data, job);
            let domain = Domain::new(data, &split.sample(), job.settings);
            let polisher = Polisher::new(data, domain, job)?;
            let starts = TemplateStarts::calibrate(&polisher.domain.sample, job)?;
            Ok(Self { job, data, split, polisher, starts })
        })
    }

    /// Whether there is a shape to search for, and a genotype from which to start.
    fn can_search(&self) -> bool {
        let genome = &self.job.settings.genome;
        genome.has_open_shape() && (genome.takes_any_formula() || !self.starts.genotypes.is_empty())
    }

    /// Every formula that competes: a template's calibrations, the search's finalists and the linear models.
    fn unpolished<'f>(&'f self, finalists: &'f [Finalists]) -> Vec<Unpolished<'f>> {
        let unscored = |genotype, is_linear_model| Unpolished { genotype, is_linear_model, score: None };
        let mut formulas: Vec<_> = self.starts.genotypes.iter().map(|start| unscored(start, false)).collect();
        for Finalists { front, others, linear_models, .. } in finalists {
            for finalist in front.iter().chain(others) {
                formulas
                    .push(Unpolished { score: Some(finalist.score), ..unscored(&finalist.genotype, false) });
            }
            formulas.extend(linear_models.iter().map(|model| unscored(model, true)));
        }
        formulas
    }

    fn solution(&self, formula: &Formula) -> Solution {
        Solution {
            parts: vec![formula.shown.clone()],
            cost: formula.cost,
            loss: self.polisher.transform.loss(formula.loss),
            holes: self.job.settings.genome.holes(&formula.genotype),
            proved: formula.proved.clone(),
            ..Solution::default()
        }
    }

    /// The solution with standard errors, for a formula whose constants were fitted to so many rows.
    fn with_inference(&self, formula: &Formula, fitted_rows: usize) -> Result<Solution, BackendError> {
        let sample = &self.domain().sample;
        let mut inference =
            infer(&formula.genotype, &self.job.settings.genome, sample, fitted_rows, self.job.cpu)?;
        if self.loss_traits().is_least_squares {
            let share = sample.count() as f64 / fitted_rows as f64;
            inference.complete_errors(&self.starts.standard_errors, share.sqrt());
        }
        Ok(Solution { inference: Some(inference), ..self.solution(formula) })
    }

    /// The loss on the held-out rows with constants fitted to the training rows, or 0 if none are held out.
    fn held_out_loss(&self, genotype: &Expr) -> Result<f64, BackendError> {
        if self.split.held_out.is_empty() {
            return Ok(0.0);
        }
        let cpu = self.job.cpu;
        let genome = &self.job.settings.genome;
        let sample = &self.domain().sample;
        let training = self.split.training.len();
        let overtime = &Overtime::default();
        let fit = Fit::new(genotype.clone(), genome.free_constants(genotype));
        let mut fits = [Fit { steps: TUNING.finish.held_out_steps, tolerance: 1e-6, ..fit }];
        sample.with_part(0..training, |data| {
            let inner: Box<dyn BatchFitter> = Box::new(AllRows { data, cpu, overtime });
            LoweringFitter::new(inner, self.polisher.transform, self.job).fit(&mut fits)
        })?;
        let phenotype = genome.phenotype(&fits[0].expr);
        let losses = sample.with_part(training..sample.count(), |data| {
            AllRows { data, cpu, overtime }.losses([&*phenotype])
        })?;
        Ok(losses[0])
    }
}

impl Objective for Regression<'_> {
    fn job(&self) -> &Job<'_> {
        self.job
    }

    fn domain(&self) -> &Domain {
        &self.polisher.domain
    }

    fn parts(&self) -> usize {
        usize::from(self.polisher.target.variance() > 0.0 && self.can_search())
    }

    fn load(&self, _part: usize, device: &dyn Backend) -> Result<Loaded, BackendError> {
        let rows =
            SearchRows::new(OwnedData::from_observations(self.data, &self.split.searched), self.job, device);
        let target = rows.confirming.with_data(TargetSummary::of);
        let transform = self.polisher.transform.scaled(rows.rescaling.target_scale());
        let scale = LossScale {
            transform,
            floor: transform.floor(&rows.screening, &target, rows.rescaling.precision, self.job.cpu)?,
            baseline: target.variance(),
            spread: self.polisher.target.variance().sqrt(),
        };
        let extrapolation = ExtrapolationPenalty::of_values(&rows.confirming, self.job.settings);
        Loaded::new(rows, scale, extrapolation, self.job, device)
    }

    fn loss_traits(&self) -> LossTraits {
        let is_least_squares = *self.data.loss == Loss::Squared;
        LossTraits { is_least_squares, predicts_the_target: true, needs_close_starts: !is_least_squares }
    }

    fn calibrated_genotypes(&self) -> &[Expr] {
        &self.starts.genotypes
    }

    /// This is the deviance of Gaussian errors whose variance is fitted too.
    fn deviance(&self, loss: f64) -> f64 {
        loss.ln()
    }

    fn loss_at(&self, deviance: f64) -> f64 {
        deviance.exp()
    }

    /// It is exact if it fits to rounding in float64.
    fn is_exact(&self, genotype: &Expr, loss: f64, floor: f64) -> bool {
        loss <= TUNING.exactness.worth_testing * floor && self.polisher.is_exact(genotype)
    }

    /// Each finalist is polished on the sample, and then scored on every row.
    fn finish_time(&self) -> Duration {
        Duration::from_secs_f64(7e-5 * self.domain().sample.count() as f64 + 7e-7 * self.data.rows() as f64)
    }

    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError> {
        let rows = AllRows { data: self.data, cpu: self.job.cpu, overtime: &self.job.overtime };
        let finished = Finisher { rows, polisher: &self.polisher }.finish(self.unpolished(finalists))?;
        let member = |(place, formula): (usize, &Formula)| {
            let is_recommended = place == finished.recommended;
            self.with_inference(
                formula,
                if is_recommended { self.data.rows() } else { self.domain().sample.count() },
            )
        };
        let held_out_loss = match finished.front.get(finished.recommended) {
            Some(recommended) => self.held_out_loss(&recommended.genotype)?,
            None => 0.0,
        };
        let transform = self.polisher.transform;
        Ok(SearchResult {
            front: finished.front.par_iter().enumerate().map(member).collect::<Result<_, _>>()?,
            recommended: finished.recommended,
            baseline: transform.loss(self.polisher.target.variance()),
            // Each estimate can be too low: one is noisy on few rows, and the other ignores the search.
            expected_loss: held_out_loss.max(transform.loss(finished.leave_one_out)),
            held_out: self.split.held_out.len(),
            with_pole: finished.with_pole.map(|formula| self.solution(&formula)),
            recentred: self.starts.recentred.clone(),
            stop: if self.can_search() { stop } else { self.starts.shortfall.unwrap_or(Stop::Converged) },
        })
    }
}
