//! Chooses the noise model, together with the formula whose predictions give the weights.

use evolute_core::{Expr, Fit, Fitter, OwnedData, Precision};
use rayon::prelude::*;

use super::likelihood::{Fitted, Hypothesis, Likelihood};
use super::shortfall::{handicap, shortfall};
use super::{NoiseModel, Weighting};
use crate::config::{NoiseChoice, NoiseKind, TUNING};
use crate::data::{LossTransform, LoweringFitter, NoiseShape, inputs, predictions, stratified_sample};
use crate::finish::Polisher;
use crate::finish::choice::Shape;
use crate::job::Step;

const KINDS: [NoiseKind; 3] = [NoiseKind::Even, NoiseKind::Counts, NoiseKind::Proportional];
/// Neighbours are sought in all inputs if there are at most so many, and else in those that the formula reads.
const FEW_INPUTS: usize = 8;

/// A noise model, and the formula from whose predictions its weights follow.
pub(crate) struct Pilot {
    pub weighting: Weighting,
    pub phenotype: Expr,
    /// The scale of the noise about that formula, with an allowance for its constants.
    scale: f64,
}

/// A finalist on the rows that decide the noise.
#[derive(Clone)]
struct Entrant {
    genotype: Expr,
    shape: Shape,
    predictions: Vec<f64>,
}

struct Contest<'a> {
    polisher: &'a Polisher<'a>,
    likelihood: Likelihood<'a>,
}

impl Pilot {
    /// The likeliest pair of a noise model and one of `genotypes`, or nothing if that is plain least squares.
    pub fn choose<'e>(
        polisher: &Polisher<'_>,
        genotypes: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Self> {
        let choice = polisher.job.settings.noise;
        let hypotheses: Vec<Hypothesis> = match choice {
            _ if !polisher.transform.is_identity() || polisher.target.variance() == 0.0 => return None,
            NoiseChoice::Known | NoiseChoice::Fixed(NoiseKind::Even) => return None,
            NoiseChoice::Fixed(kind) => vec![Hypothesis { kind, has_outliers: false }],
            NoiseChoice::Auto => [false, true]
                .into_iter()
                .flat_map(|has_outliers| KINDS.map(|kind| Hypothesis { kind, has_outliers }))
                .collect(),
        };
        let rows = stratified_sample(&polisher.domain.sample, TUNING.rows.noise);
        let contest = Contest { polisher, likelihood: Likelihood::new(&rows) };
        let genome = &polisher.job.settings.genome;
        let mut genotypes: Vec<Expr> = genotypes.into_iter().cloned().collect();
        if genome.takes_any_formula() {
            genotypes.push(Expr::constant(polisher.constant));
        }
        let entrants: Vec<Entrant> =
            genotypes.par_iter().filter_map(|genotype| contest.entrant(genotype)).collect();
        let winners: Vec<(Entrant, Fitted)> =
            hypotheses.par_iter().filter_map(|&hypothesis| contest.winner(hypothesis, &entrants)).collect();

        let (entrant, fitted) = match winners.first() {
            Some(forced) if choice != NoiseChoice::Auto => forced,
            Some((even, _)) if matches_every_row(&rows.target, &even.predictions) => return None,
            _ => contest.likeliest(&winners)?,
        };
        let phenotype = genome.phenotype(&entrant.genotype).into_owned();
        let spare_share =
            rows.count().saturating_sub(entrant.shape.constants).max(1) as f64 / rows.count() as f64;
        let pilot = Self {
            weighting: fitted.weighting,
            phenotype,
            scale: fitted.weighting.scale / spare_share.sqrt(),
        };
        if pilot.weighting.changes_nothing() { None } else { Some(pilot) }
    }

    pub fn has_outliers(&self) -> bool {
        self.weighting.outlier_limit.is_finite()
    }

    /// Whether the `noise` about the formula that was recommended in the end bears this model out. It does not if the
    /// pilot had followed errors that rows share.
    pub fn is_borne_out_by(&self, noise: &NoiseModel, rows: usize) -> bool {
        let tuning = &TUNING.noise;
        noise.is_exact
            || (noise.scale <= tuning.most_scatter_growth * self.scale
                && noise.outliers as f64 <= 2.0 * tuning.most_outliers * rows as f64)
    }
}

impl Contest<'_> {
    /// `genotype` in its normal form, if it is finite on every row.
    fn entrant(&self, genotype: &Expr) -> Option<Entrant> {
        let genotype = self.polisher.normal_form(genotype)?;
        let shape = self.polisher.shape_of_normal_form(&genotype);
        Some(Entrant { predictions: self.predictions(&genotype)?, genotype, shape })
    }

    fn predictions(&self, genotype: &Expr) -> Option<Vec<f64>> {
        let job = self.polisher.job;
        let values =
            predictions(&job.settings.genome.phenotype(genotype), self.likelihood.rows, job.cpu).ok()?;
        values.iter().all(|value| value.is_finite()).then_some(values)
    }

    /// The best formula under `hypothesis`, of the few that are best before they are refitted.
    fn winner(&self, hypothesis: Hypothesis, entrants: &[Entrant]) -> Option<(Entrant, Fitted)> {
        let tuning = &TUNING.noise;
        let fit = |hypothesis, entrant: &Entrant| {
            self.likelihood.fit(hypothesis, entrant.shape, &entrant.predictions)
        };
        let mut ranked: Vec<(&Entrant, Fitted)> =
            entrants.par_iter().map(|entrant| (entrant, fit(hypothesis, entrant))).collect();
        // No outlier shows about these, though one may yet once it pulls less.
        for (entrant, fitted) in ranked.iter_mut().filter(|(_, fitted)| fitted.length == f64::INFINITY) {
            *fitted = fit(Hypothesis { has_outliers: false, ..hypothesis }, entrant);
        }
        ranked.sort_by(|(_, a), (_, b)| a.length.total_cmp(&b.length));
        ranked.truncate(
            (tuning.refitted_rows / self.likelihood.rows.count())
                .clamp(tuning.least_pilots, tuning.most_pilots),
        );
        let refitted =
            ranked.into_par_iter().map(|(entrant, fitted)| self.refit(hypothesis, entrant.clone(), fitted));
        refitted.min_by(|(_, a), (_, b)| a.length.total_cmp(&b.length))
    }

    /// Fits the constants and the noise in turn (iteratively reweighted least squares).
    fn refit(&self, hypothesis: Hypothesis, mut entrant: Entrant, mut fitted: Fitted) -> (Entrant, Fitted) {
        let tuning = &TUNING.noise;
        let job = self.polisher.job;
        let rows = self.likelihood.rows;
        let passes = match hypothesis {
            Hypothesis { has_outliers: true, .. } => tuning.outlier_passes,
            Hypothesis { kind: NoiseKind::Even, .. } => 1,
            _ => tuning.passes,
        };
        for pass in 0..passes {
            let is_wary = hypothesis.has_outliers && pass + 1 < passes;
            let weighting = if is_wary {
                self.likelihood.wary(fitted.weighting, &entrant.predictions)
            } else {
                fitted.weighting
            };
            if job.overtime.cuts(Step::Snapping) {
                break;
            }
            let genotype = self.fitted(&entrant.genotype, weighting.weights(rows, &entrant.predictions));
            let Some(predictions) = self.predictions(&genotype) else { break };
            entrant = Entrant { genotype, predictions, ..entrant };
            fitted = self.likelihood.fit(hypothesis, entrant.shape, &entrant.predictions);
        }
        let fitted = self.likelihood.fit(hypothesis, entrant.shape, &entrant.predictions);
        (entrant, fitted)
    }

    /// `genotype` after a few steps under these `weights`.
    fn fitted(&self, genotype: &Expr, weights: Vec<f64>) -> Expr {
        let (job, rows) = (self.polisher.job, self.likelihood.rows);
        let genome = &job.settings.genome;
        // A fitter copies its rows, which on a wide table would cost more than the fit.
        let narrows = genome.takes_any_formula();
        let read = if narrows { inputs::read_by([genotype]) } else { Vec::from_iter(0..rows.inputs().len()) };
        let rows = OwnedData { weights: Some(weights), ..inputs::first_rows_of(rows, &read, rows.count()) };
        let fit = genome.fit_of(if narrows { inputs::narrowed(genotype, &read) } else { genotype.clone() });
        let fitter = LoweringFitter::on_host(&rows, Precision::F64, LossTransform::IDENTITY, job);
        let fitted = fitter.fit_one(Fit { steps: TUNING.noise.steps, tolerance: 1e-6, ..fit }).expr;
        if narrows { fitted.renumber(|place| read[place]) } else { fitted }
    }

    /// Whether the rows that are outliers about `entrant` are none after all, since another of the `winners` predicts
    /// them, or since all that is left is rounding.
    fn has_no_outliers(
        &self,
        entrant: &Entrant,
        weighting: &Weighting,
        winners: &[(Entrant, Fitted)],
    ) -> bool {
        let squares = |entrant: &Entrant| self.likelihood.squares(weighting.shape, &entrant.predictions);
        let own = squares(entrant);
        let outliers: Vec<usize> =
            (0..own.len()).filter(|&row| own[row].sqrt() > weighting.outlier_limit).collect();
        let sum = |squares: &[f64]| outliers.iter().map(|&row| squares[row]).sum::<f64>();
        let mut without_outliers =
            winners.iter().filter(|(_, fitted)| fitted.weighting.outlier_limit.is_infinite());
        without_outliers.any(|(other, fitted)| {
            fitted.unexplained < TUNING.exactness.rounded
                || (outliers.len() >= TUNING.noise.outliers_for_a_pattern
                    && 4.0 * sum(&squares(other)) < sum(&own))
        })
    }

    /// The best of `winners`, once each that is not plain least squares has its handicap.
    fn likeliest<'w>(&self, winners: &'w [(Entrant, Fitted)]) -> Option<&'w (Entrant, Fitted)> {
        let rows = self.likelihood.rows;
        let length = |(entrant, Fitted { weighting, length, unexplained }): &(Entrant, Fitted)| {
            if weighting.changes_nothing() || length.is_infinite() {
                return *length;
            }
            let read = match rows.inputs().len() {
                inputs @ ..=FEW_INPUTS => Vec::from_iter(0..inputs),
                _ => inputs::read_by([&*self.polisher.job.settings.genome.phenotype(&entrant.genotype)]),
            };
            let shortfall =
                shortfall(rows, &read, &self.likelihood.standardised(weighting.shape, &entrant.predictions));
            // Rows that lie off together, or off a loose fit, are no outliers but something that the formula lacks.
            let is_lacking =
                shortfall > TUNING.noise.most_shortfall_of_outliers || *unexplained > TUNING.noise.loose_fit;
            if weighting.outlier_limit.is_finite()
                && (is_lacking || self.has_no_outliers(entrant, weighting, winners))
            {
                return f64::INFINITY;
            }
            // Counts that scatter just as Poisson's do leave no room for a shortfall.
            let handicap = if weighting.is_absolute { 0.0 } else { handicap(*unexplained, shortfall) };
            length + rows.count() as f64 * handicap
        };
        let lengths: Vec<f64> = winners.par_iter().map(length).collect();
        crate::finish::choice::shortest(&lengths).map(|best| &winners[best])
    }
}

/// Whether each prediction is its `target` but for rounding, however small that row is beside the others.
pub(crate) fn matches_every_row(target: &[f64], predictions: &[f64]) -> bool {
    let shape = NoiseShape::of_target(NoiseKind::Proportional, target);
    let matches = |(&y, prediction): (&f64, &f64)| {
        (y - prediction).abs() <= TUNING.exactness.each_row * shape.deviation(y)
    };
    shape.is_even() || target.iter().zip(predictions).all(matches)
}
