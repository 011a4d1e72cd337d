//! A formula that predicts a number, under the squared error or a loss that the user gives.

use std::sync::OnceLock;
use std::time::Duration;

use evolute_core::{
    Backend, BackendError, Expr, Interval, Loss, Observations, OwnedData, Stop, TargetSummary,
};

use super::evaluator::LossScale;
use super::template_starts::TemplateStarts;
use super::{Loaded, LossTraits, Objective};
use crate::config::{NoiseChoice, NoiseKind, TUNING};
use crate::data::{
    AllRows, Domain, ExtrapolationPenalty, NoiseShape, Sampling, SearchRows, Split, inputs, mean,
    predictions, weight_of,
};
use crate::finish::{
    Finalist, Finalists, Finisher, Pilot, Polisher, SearchResult, Treatment, Unpolished, handicap,
    matches_every_row,
};
use crate::job::{Job, Step};

/// The objective of predicting a table's target. Each part is a search under one noise model.
pub struct Regression<'a> {
    job: &'a Job<'a>,
    data: Observations<'a>,
    sampling: Sampling<'a>,
    split: Split,
    /// It has the user's weights alone.
    polisher: Polisher<'a>,
    /// The noise model of each part, which follows the observed target.
    noises: Vec<NoiseShape>,
    /// A polisher under the last of those, once a formula is close enough to be tested for exactness.
    weighted_polisher: OnceLock<Polisher<'a>>,
    starts: TemplateStarts,
}

impl<'a> Regression<'a> {
    /// The regression of the target of `data`, which has at least two rows.
    pub fn new(
        data: Observations<'a>,
        sampling: Sampling<'a>,
        job: &'a Job<'a>,
    ) -> Result<Self, BackendError> {
        job.profile.time("prepare", || {
            let split = Split::new(data, sampling, job);
            let domain = Domain::new(data, &split.sample(), job.settings);
            let polisher = Polisher::new(data, domain, job)?;
            let sample = &polisher.domain.sample;
            let starts = TemplateStarts::calibrate(sample, job)?;
            let noises = noises(data, &split.searched, job.settings.noise);
            Ok(Self {
                job,
                data,
                sampling,
                split,
                polisher,
                noises,
                weighted_polisher: OnceLock::new(),
                starts,
            })
        })
    }

    /// Whether there is a shape to search for, and a genotype from which to start.
    fn can_search(&self) -> bool {
        let genome = &self.job.settings.genome;
        genome.has_open_shape() && (genome.takes_any_formula() || !self.starts.genotypes.is_empty())
    }

    /// Every formula that competes: a template's calibrations, the search's finalists and the linear models.
    fn unpolished<'f>(&'f self, finalists: &'f [Finalists]) -> Vec<Unpolished<'f>> {
        let unscored = |treatment| move |genotype| Unpolished { genotype, treatment, score: None };
        let scored = |treatment| {
            move |finalist: &'f Finalist| Unpolished {
                genotype: &finalist.genotype,
                treatment,
                score: Some(finalist.score),
            }
        };
        let mut formulas = Vec::from_iter(self.starts.genotypes.iter().map(unscored(Treatment::Usual)));
        for Finalists { front, others, nominees, linear_models, .. } in finalists {
            formulas.extend(front.iter().chain(others).map(scored(Treatment::Usual)));
            formulas.extend(nominees.iter().map(scored(Treatment::Nominee)));
            formulas.extend(linear_models.iter().map(unscored(Treatment::LinearModel)));
        }
        formulas
    }

    /// The formulas among which the noise model is chosen.
    fn pilots<'f>(&'f self, finalists: &'f [Finalists]) -> Vec<&'f Expr> {
        let tuning = &TUNING.noise;
        let mut genotypes = Vec::from_iter(&self.starts.genotypes);
        for Finalists { front, others, .. } in finalists {
            let mut others = Vec::from_iter(others);
            if self.data.rows() > tuning.rows_for_all_finalists {
                others.sort_by(|a, b| a.score.total_cmp(&b.score));
                others.truncate(tuning.other_finalists);
            }
            genotypes.extend(front.iter().chain(others).map(|finalist| &finalist.genotype));
        }
        genotypes
    }

    fn finisher<'f>(&'f self, polisher: &'f Polisher<'f>) -> Finisher<'f> {
        let rows = AllRows { data: self.data, cpu: self.job.cpu, overtime: &self.job.overtime };
        Finisher { rows, polisher, sampling: self.sampling, split: &self.split }
    }

    /// A polisher under the last noise model, unless that is even.
    fn uneven_polisher(&self) -> Option<&Polisher<'a>> {
        let noise = self.noises[self.noises.len() - 1];
        if noise.is_even() {
            return None;
        }
        // It is made outside the lock, since meanwhile this thread may take up another island's work and come here.
        self.weighted_polisher.get().or_else(|| {
            let polisher = self.polisher.weighted_by_target(noise);
            Some(self.weighted_polisher.get_or_init(|| polisher))
        })
    }

    /// Whether the formula that `result` recommends is exact on the small rows as well as on the large ones.
    fn fits_every_row(&self, result: &SearchResult) -> bool {
        let sample = &self.domain().sample;
        let values = result
            .front
            .get(result.recommended)
            .map(|best| predictions(&best.parts[0], sample, self.job.cpu));
        matches!(values, Some(Ok(values)) if matches_every_row(&sample.target, &values))
    }

    /// Finishes `formulas` under the weights of `pilot`, unless the result speaks against those.
    fn finish_under(
        &self,
        pilot: &Pilot,
        formulas: &[Unpolished<'_>],
        stop: Stop,
    ) -> Result<Option<SearchResult>, BackendError> {
        let result = self.finisher(&self.polisher.weighted_by(pilot)?).finish(formulas, stop)?;
        let stands = result.noise.is_some_and(|noise| pilot.is_borne_out_by(&noise, self.data.rows()))
            || self.job.settings.noise != NoiseChoice::Auto
            || self.job.overtime.cuts(Step::Refitting);
        Ok(if stands { Some(result) } else { None })
    }

    /// A noise model with outliers about the formula that an `even` finish recommends, if one is likeliest.
    ///
    /// On few rows, some finalist can thread the outliers with a spike. It then hides them, and is refused in the end.
    fn outliers_about(&self, even: &SearchResult) -> Option<Pilot> {
        if self.data.rows() > TUNING.noise.rows_for_all_finalists
            || !self.job.settings.genome.takes_any_formula()
            || self.job.overtime.cuts(Step::Refitting)
        {
            return None;
        }
        Pilot::choose(&self.polisher, &even.front.get(even.recommended)?.parts).filter(Pilot::has_outliers)
    }

    /// Finishes `formulas` under the user's weights alone, under which a template was calibrated too.
    fn finish_evenly(&self, formulas: &[Unpolished<'_>], stop: Stop) -> Result<SearchResult, BackendError> {
        let mut result = self.finisher(&self.polisher).finish(formulas, stop)?;
        if self.loss_traits().is_least_squares && self.job.settings.noise != NoiseChoice::Known {
            let share = self.domain().sample.count() as f64 / self.data.rows() as f64;
            for (place, member) in result.front.iter_mut().enumerate() {
                if let Some(inference) = &mut member.inference {
                    let factor = if place == result.recommended { share.sqrt() } else { 1.0 };
                    inference.complete_errors(&self.starts.standard_errors, factor);
                }
            }
        }
        Ok(result)
    }
}

/// The noise models under which these `rows` of `data` are searched.
fn noises(data: Observations<'_>, rows: &[usize], choice: NoiseChoice) -> Vec<NoiseShape> {
    let tuning = &TUNING.noise;
    let target = &Vec::from_iter(rows.iter().map(|&row| data.target[row]));
    let proportional = NoiseShape::of_target(NoiseKind::Proportional, target);
    match choice {
        _ if *data.loss != Loss::Squared => vec![NoiseShape::EVEN],
        NoiseChoice::Fixed(kind) => vec![NoiseShape::of_target(kind, target)],
        // Counting noise lies between these two, so one of them is near enough for a search.
        NoiseChoice::Auto
            if data.inputs().len() <= tuning.most_inputs
                && proportional.contrast(target) > tuning.least_contrast =>
        {
            vec![NoiseShape::EVEN, proportional]
        }
        NoiseChoice::Auto | NoiseChoice::Known => vec![NoiseShape::EVEN],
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
        if self.polisher.target.variance() > 0.0 && self.can_search() { self.noises.len() } else { 0 }
    }

    fn has_alternatives(&self) -> bool {
        self.parts() > 1
    }

    /// It is that of Gaussian errors once both sides are on the scale on which the noise is even (Carroll and
    /// Ruppert, 1984), which is fair even to a formula that is still far off.
    fn common_deviance(&self, part: usize, genotype: &Expr) -> Option<Interval> {
        let noise = self.noises[part];
        let phenotype = self.job.settings.genome.phenotype(genotype);
        let read = inputs::read_by([&*phenotype]);
        let count = self.split.training.len().min(TUNING.rows.probing);
        let rows = &inputs::first_rows_of(&self.domain().sample, &read, count);
        let predictions = predictions(&inputs::narrowed(&phenotype, &read), rows, self.job.cpu).ok()?;
        let square = |(row, prediction): (usize, f64)| {
            weight_of(rows, row) * (noise.stabilised(rows.target[row]) - noise.stabilised(prediction)).powi(2)
        };
        let loss = mean(&Vec::from_iter(predictions.into_iter().enumerate().map(square)))
            / crate::data::mean_weight(rows);
        if !loss.is_finite() {
            return None;
        }
        let deviance = loss.max(f64::MIN_POSITIVE).ln()
            + 2.0 * mean(&Vec::from_iter(rows.target.iter().map(|&y| noise.deviation(y).ln())));
        let unexplained =
            if noise.is_even() { 0.0 } else { loss / noise.stabilised_variance(rows.target.iter().copied()) };
        let [low, high] = [unexplained.min(TUNING.noise.loose_fit), unexplained]
            .map(|share| deviance + handicap(share, 0.0));
        Some(Interval { low, high })
    }

    fn load(&self, part: usize, device: &dyn Backend) -> Result<Loaded, BackendError> {
        let rows = OwnedData::from_observations(self.data, &self.split.searched);
        let rows = SearchRows::new(rows, self.noises[part].kind, self.job, device);
        let target = rows.confirming.with_data(TargetSummary::of);
        let transform = self.polisher.transform.scaled(rows.rescaling.target_scale());
        let scale = LossScale {
            transform,
            floor: transform.floor(&rows.screening, &target, rows.rescaling.precision, self.job.cpu)?,
            baseline: target.variance(),
            spread: self.polisher.target.variance().sqrt(),
        };
        let extrapolation = ExtrapolationPenalty::of_values(&rows.confirming, None, self.job.settings);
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

    /// It is exact if it fits every row to rounding in float64.
    fn is_exact(&self, genotype: &Expr, loss: f64, floor: f64) -> bool {
        if loss > TUNING.exactness.worth_testing * floor {
            return false;
        }
        self.polisher.becomes_exact(genotype)
            || self.uneven_polisher().is_some_and(|polisher| polisher.becomes_exact(genotype))
    }

    /// Each finalist is polished on the sample, and then scored on every row.
    fn finish_time(&self) -> Duration {
        Duration::from_secs_f64(7e-5 * self.domain().sample.count() as f64 + 7e-7 * self.data.rows() as f64)
    }

    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError> {
        let formulas = self.unpolished(finalists);
        let mut result = match Pilot::choose(&self.polisher, self.pilots(finalists)) {
            Some(pilot) => match self.finish_under(&pilot, &formulas, stop)? {
                Some(weighted) => weighted,
                None => self.finish_evenly(&formulas, stop)?,
            },
            None => {
                let even = self.finish_evenly(&formulas, stop)?;
                match self.outliers_about(&even) {
                    Some(pilot) => self.finish_under(&pilot, &formulas, stop)?.unwrap_or(even),
                    None => even,
                }
            }
        };
        // Beside a few huge rows, a formula that lacks a small term is as good as the exact one, and shorter.
        if stop == Stop::Exact
            && let Some(polisher) = self.uneven_polisher()
            && !self.fits_every_row(&result)
            && !self.job.overtime.cuts(Step::Refitting)
        {
            let relative = self.finisher(polisher).finish(&formulas, stop)?;
            if self.fits_every_row(&relative) {
                result = relative;
            }
        }
        result.baseline = self.polisher.transform.loss(self.polisher.target.variance());
        result.recentred.clone_from(&self.starts.recentred);
        if !self.can_search() {
            result.stop = self.starts.shortfall.unwrap_or(Stop::Converged);
        }
        Ok(result)
    }
}
