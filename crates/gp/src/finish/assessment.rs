//! What the user is told of a finished formula: its error on rows that are left out, and its standard errors.

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Observations, OwnedData, dot};

use super::dependence::DependentRows;
use super::inference::{Evidence, infer};
use super::jacobian::Jacobian;
use super::polish::{Candidate, Polisher};
use super::{NoiseModel, Solution};
use crate::config::TUNING;
use crate::data::{AllRows, LoweringFitter, mean, predictions, weight_of};
use crate::job::{Overtime, Step};

pub(super) struct Assessor<'a> {
    pub polisher: &'a Polisher<'a>,
    /// The rows of the sample from here on were kept from the search.
    pub training: usize,
    /// The rows of the whole table.
    pub table_rows: usize,
    pub dependent: Option<&'a DependentRows>,
}

/// A formula's residuals on some rows, each times the root of its weight over the mean weight.
struct LeftOut {
    fitted: Vec<f64>,
    left_out: Vec<f64>,
}

impl Assessor<'_> {
    /// All that is known of `candidate`. Only the recommended one was fitted to the whole table.
    pub fn solution(&self, candidate: &Candidate, is_recommended: bool) -> Result<Solution, BackendError> {
        let Polisher { job, domain, transform, weights, weighting, .. } = self.polisher;
        let formula = &candidate.formula;
        let (optimism, scatter) = self.optimism_and_scatter(candidate);
        let mut expected_loss = transform.loss(formula.loss + optimism);
        if is_recommended || !job.overtime.cuts(Step::Scoring) {
            // Each estimate can be too low: one is noisy on few rows, and the other ignores the search.
            expected_loss = expected_loss.max(self.held_out_loss(&formula.genotype)?);
        }
        let evidence = Evidence {
            rows: &domain.sample,
            noise_weights: weights.as_deref(),
            weighting,
            fitted: if is_recommended { self.table_rows } else { domain.sample.count() },
            dependent: self.dependent,
        };
        Ok(Solution {
            expected_loss: expected_loss.is_finite().then_some(expected_loss),
            scatter: scatter.is_finite().then_some(scatter),
            inference: Some(infer(&formula.genotype, &job.settings.genome, &evidence, job.cpu)?),
            ..self.polisher.solution(formula)
        })
    }

    /// The noise about the recommended formula.
    pub fn noise(&self, best: &Candidate) -> Result<NoiseModel, BackendError> {
        let Polisher { job, domain, weighting, .. } = self.polisher;
        let predictions = predictions(&best.formula.shown, &domain.sample, job.cpu)?;
        let model = weighting.model(&domain.sample, &predictions, best.constants, self.table_rows);
        Ok(NoiseModel { is_exact: self.polisher.is_exact(best), ..model })
    }

    /// What leaving rows out adds to the loss that the user sees, and the size of those residuals beside the noise's shape.
    fn optimism_and_scatter(&self, candidate: &Candidate) -> (f64, f64) {
        let Polisher { job, domain, weights, .. } = self.polisher;
        let genome = &job.settings.genome;
        let genotype = &candidate.formula.genotype;
        let sample = &domain.sample;
        if let Some(dependent) = self.dependent {
            let jacobian =
                Jacobian::of(genotype, &genome.counted_constants(genotype), genome, &dependent.rows);
            let residuals = LeftOut { left_out: dependent.left_out(&jacobian), fitted: jacobian.residuals };
            let weights =
                Vec::from_iter((0..dependent.rows.count()).map(|row| weight_of(&dependent.rows, row)));
            return residuals.optimism_and_scatter(&weights, &dependent.user_weights);
        }
        let Some(weights) = weights else {
            let left_out = candidate.weighted_loss + candidate.optimism;
            return (candidate.optimism, (left_out * crate::data::mean_weight(sample)).sqrt());
        };
        let rows = self.polisher.fitter.influence(genotype, &genome.counted_constants(genotype));
        let residuals = LeftOut {
            fitted: rows.iter().map(|row| row.residual).collect(),
            left_out: self.polisher.spread.left_out(&rows),
        };
        residuals.optimism_and_scatter(
            weights,
            &Vec::from_iter((0..sample.count()).map(|row| weight_of(sample, row))),
        )
    }

    /// The loss on the held-out rows with constants fitted to the training rows, or 0 if none are held out.
    fn held_out_loss(&self, genotype: &Expr) -> Result<f64, BackendError> {
        let Polisher { job, domain, transform, weights, .. } = self.polisher;
        let sample: &OwnedData = &domain.sample;
        if self.training == sample.count() {
            return Ok(0.0);
        }
        let cpu = job.cpu;
        let genome = &job.settings.genome;
        let overtime = &Overtime::default();
        let fit = Fit::new(genotype.clone(), genome.free_constants(genotype));
        let mut fits =
            [Fit { steps: TUNING.finish.held_out_steps, tolerance: TUNING.finish.held_out_tolerance, ..fit }];
        sample.with_part(0..self.training, |data| {
            let weights = weights.as_ref().map(|weights| &weights[..self.training]).or(data.weights);
            let inner: Box<dyn BatchFitter> =
                Box::new(AllRows { data: Observations { weights, ..data }, cpu, overtime });
            LoweringFitter::new(inner, *transform, job).fit(&mut fits)
        })?;
        let phenotype = genome.phenotype(&fits[0].expr);
        let losses = sample.with_part(self.training..sample.count(), |data| {
            AllRows { data, cpu, overtime }.losses([&*phenotype])
        })?;
        Ok(losses[0])
    }
}

impl LeftOut {
    /// See [`Assessor::optimism_and_scatter`]. The fit had these `weights`, of which the user gave `user_weights`.
    fn optimism_and_scatter(&self, weights: &[f64], user_weights: &[f64]) -> (f64, f64) {
        let mean_weight = mean(weights);
        let added = |row: usize| {
            (self.left_out[row].powi(2) - self.fitted[row].powi(2))
                * (mean_weight / weights[row])
                * user_weights[row]
        };
        let optimism = (0..weights.len()).map(added).sum::<f64>() / user_weights.iter().sum::<f64>();
        let mean_square = dot(&self.left_out, &self.left_out) / weights.len() as f64;
        (optimism.max(0.0), (mean_square * mean_weight).sqrt())
    }
}
