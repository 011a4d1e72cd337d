//! Turns a regression's finalists into a front, and recommends one member.
//!
//! Constants are fitted to a sample of the rows, and those of the recommended formula then to all.

use std::sync::atomic::{AtomicBool, Ordering};

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Observations, Parameters, Precision, Stop};
use rayon::prelude::*;

use super::assessment::Assessor;
use super::choice::{Description, Lengths, lengths, shortest};
use super::dependence::{Contender, DependentRows};
use super::front::{self, Standing};
use super::leave_one_out::LeaveOneOut;
use super::polish::{Candidate, Polisher, Treatment};
use super::{Dependence, SearchResult, Solution};
use crate::config::TUNING;
use crate::data::{AllRows, ExtrapolationPenalty, LoweringFitter, Sampling, Split};
use crate::job::{Overtime, Step};

/// A formula to finish.
pub(crate) struct Unpolished<'a> {
    pub genotype: &'a Expr,
    pub treatment: Treatment,
    /// Its score in the search, if it has one. The lowest is finished first.
    pub score: Option<f64>,
}

pub(crate) struct Finisher<'a> {
    /// The whole table, under the user's weights alone.
    pub rows: AllRows<'a>,
    pub polisher: &'a Polisher<'a>,
    pub sampling: Sampling<'a>,
    pub split: &'a Split,
}

/// The candidates in order of description length.
struct Ranking {
    candidates: Vec<(Candidate, f64)>,
    /// The number of independent rows that the table is worth.
    effective_rows: f64,
    dependent: Option<DependentRows>,
}

impl Finisher<'_> {
    /// Finishes `formulas`. Those that the user gave to start from also compete as they are, so that finishing
    /// them again loses nothing. The result has no baseline yet, and its front is empty if no formula keeps the rules.
    pub fn finish(&self, formulas: &[Unpolished<'_>], stop: Stop) -> Result<SearchResult, BackendError> {
        let mut candidates = self.scored_candidates(formulas)?;
        let with_poles = self.take_out_poles(&mut candidates);
        let Ranking { candidates: mut ranked, effective_rows, dependent } = self.rank(candidates)?;
        let mut result = SearchResult {
            front: Vec::new(),
            recommended: 0,
            rivals: Vec::new(),
            noise: None,
            dependence: dependent
                .as_ref()
                .map_or_else(|| Dependence::given(self.sampling), |rows| rows.dependence),
            baseline: 0.0,
            expected_loss: f64::INFINITY,
            held_out: self.split.held_out.len(),
            with_pole: None,
            recentred: None,
            stop,
        };
        self.put_recommended_first(&mut ranked)?;
        let Some((best, _)) = ranked.first() else { return Ok(result) };

        let assessor = Assessor {
            polisher: self.polisher,
            training: self.split.training.len(),
            table_rows: self.rows.data.rows(),
            dependent: dependent.as_ref(),
        };
        let solutions = |places: &[usize]| -> Result<Vec<Solution>, BackendError> {
            places.par_iter().map(|&place| assessor.solution(&ranked[place].0, place == 0)).collect()
        };
        let standings = self.standings(&ranked);
        let (front, recommended) = front::front_around_first(&standings);
        let noise = assessor.noise(best)?;
        result.front = solutions(&front)?;
        result.recommended = recommended;
        result.expected_loss = result.front[result.recommended].expected_loss.unwrap_or(f64::INFINITY);
        // What rivals an exact formula is only another spelling of it, and what rivals a constant follows noise.
        if !noise.is_exact && best.formula.shown.variables().next().is_some() {
            result.rivals = solutions(&front::rivals(&standings, effective_rows))?;
        }
        result.noise = Some(noise);
        let with_pole = with_poles
            .iter()
            .filter(|other| is_worth_a_note(other, best))
            .min_by_key(|other| other.formula.cost);
        result.with_pole = with_pole.map(|other| self.polisher.solution(&other.formula));
        Ok(result)
    }

    /// Every candidate that is finite on all rows, with its loss there.
    fn scored_candidates(&self, formulas: &[Unpolished<'_>]) -> Result<Vec<Candidate>, BackendError> {
        let mut candidates = Vec::from_iter(self.constant());
        candidates.extend(self.polished(formulas));
        candidates.extend(self.polisher.job.start.iter().filter_map(|parts| self.as_given(&parts[0])));
        let losses = self.losses(self.rows, candidates.iter().map(|candidate| &candidate.formula.shown))?;
        for (candidate, loss) in candidates.iter_mut().zip(losses) {
            self.set_loss(candidate, loss);
        }
        candidates.retain(|candidate| candidate.formula.loss.is_finite());
        Ok(candidates)
    }

    /// Takes note of a `loss` on every row. Under a noise model's weights, formulas are compared on the sample alone.
    fn set_loss(&self, candidate: &mut Candidate, loss: f64) {
        candidate.formula.loss = loss;
        if self.polisher.weights.is_none() {
            candidate.weighted_loss = loss;
        }
    }

    /// The formula that every other has to beat, unless it breaks a rule.
    fn constant(&self) -> Option<Candidate> {
        let Polisher { job, fitter, target, transform, constant, weights, .. } = self.polisher;
        let genome = &job.settings.genome;
        if !genome.takes_any_formula() {
            return None;
        }
        let loss =
            target.variance() + if weights.is_some() { (constant - target.mean()).powi(2) } else { 0.0 };
        let formula = self.polisher.formula(Expr::constant(*constant), loss)?;
        let mut leave_one_out = LeaveOneOut::generalised(loss, 1, self.rows.data.rows());
        if transform.is_identity() {
            let rows = fitter.influence(&formula.genotype, &genome.searched_constants(&formula.genotype));
            leave_one_out.kurtosis = LeaveOneOut::of(&rows, &self.polisher.spread).kurtosis;
        }
        Some(Candidate {
            constants: genome.counted_constants(&formula.genotype).count(),
            formula,
            weighted_loss: loss,
            optimism: leave_one_out.loss - loss,
            kurtosis: leave_one_out.kurtosis,
            has_pole: false,
            is_linear_model: true,
        })
    }

    /// Those of `formulas` that keep the rules, in their order. The most promising are taken first, so
    /// overtime costs the others.
    fn polished(&self, formulas: &[Unpolished<'_>]) -> Vec<Candidate> {
        let mut queue: Vec<(usize, &Unpolished<'_>)> = formulas.iter().enumerate().collect();
        let urgency = |formula: &Unpolished<'_>| formula.score.unwrap_or(f64::MAX);
        queue.sort_by(|(_, a), (_, b)| urgency(a).total_cmp(&urgency(b)));
        let has_usable = AtomicBool::new(false);
        let polish = |(place, formula): (usize, &Unpolished<'_>)| {
            if has_usable.load(Ordering::Relaxed) && self.rows.overtime.cuts(Step::Refitting) {
                return None;
            }
            let candidate = self.polisher.polish(formula.genotype, formula.treatment)?;
            has_usable.fetch_or(!candidate.has_pole, Ordering::Relaxed);
            Some((place, candidate))
        };
        let mut polished: Vec<(usize, Candidate)> =
            queue.into_iter().par_bridge().filter_map(polish).collect();
        polished.sort_by_key(|(place, _)| *place);
        polished.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// A formula of the user's with its constants as they are, if it keeps the rules.
    fn as_given(&self, formula: &Expr) -> Option<Candidate> {
        let Polisher { job, domain, fitter, transform, .. } = self.polisher;
        if !job.settings.operators.admit(formula.nodes()) {
            return None;
        }
        let loss = transform.squared(fitter.linearise(formula, &Parameters::default()).loss());
        self.polisher.candidate(formula.clone(), loss, domain.has_pole(formula))
    }

    /// The loss of each formula on `rows`, as a squared error.
    fn losses<'e>(
        &self,
        rows: AllRows<'_>,
        formulas: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<f64>, BackendError> {
        let losses = rows.losses(formulas)?;
        Ok(losses.into_iter().map(|loss| self.polisher.transform.squared(loss)).collect())
    }

    /// Removes and returns the candidates that have a pole which the rows do not show.
    fn take_out_poles(&self, candidates: &mut Vec<Candidate>) -> Vec<Candidate> {
        let Polisher { job, target, exact_loss, weighting, .. } = self.polisher;
        if !job.settings.genome.takes_any_formula() && candidates.iter().all(|candidate| candidate.has_pole) {
            // The pole is in the shape that the user asked for.
            return Vec::new();
        }
        let tuning = &TUNING.noise;
        let mut most_loss = exact_loss.max(TUNING.exactness.nearly_exact * target.variance());
        if !weighting.shape.is_even() && self.rows.data.rows() >= tuning.pole_rows {
            let without_poles = candidates.iter().filter(|candidate| !candidate.has_pole);
            let to_beat = without_poles.map(|candidate| candidate.weighted_loss / tuning.pole_factor);
            most_loss = most_loss.max(to_beat.fold(tuning.pole_share * target.variance(), f64::min));
        }
        candidates
            .extract_if(.., |candidate| candidate.has_pole && candidate.weighted_loss > most_loss)
            .collect()
    }

    fn rank(&self, candidates: Vec<Candidate>) -> Result<Ranking, BackendError> {
        let polisher = self.polisher;
        let Polisher { job, domain, exact_loss, weights, .. } = polisher;
        let formulas: Vec<(&Expr, f64)> = candidates
            .iter()
            .map(|candidate| (&candidate.formula.genotype, candidate.weighted_loss.max(*exact_loss)))
            .collect();
        let penalty = ExtrapolationPenalty::of_values(&domain.sample, weights.as_deref(), job.settings);
        let factors = penalty.factors(&formulas, job.cpu, Precision::F64)?;
        let contenders: Vec<Contender<'_>> = candidates
            .iter()
            .zip(factors)
            .map(|(candidate, extrapolation)| Contender {
                genotype: &candidate.formula.genotype,
                shape: polisher.shape(candidate),
                extrapolation,
                optimism: 1.0 + candidate.optimism / candidate.weighted_loss.max(*exact_loss),
            })
            .collect();
        let descriptions: Vec<Description> = candidates
            .iter()
            .zip(&contenders)
            .map(|(candidate, contender)| self.describe(candidate, contender))
            .collect();
        let rows = if weights.is_some() { domain.sample.count() } else { self.rows.data.rows() };
        let mut lengths = lengths(&descriptions, rows);

        let mut dependent = None;
        // Rounding is no error that rows could share, and blocks are left out by least squares.
        if let Some(best) = shortest(&lengths.lengths)
            && candidates[best].weighted_loss > *exact_loss
            && polisher.transform.is_identity()
            && !job.overtime.cuts(Step::Refitting)
            && let Some((rows, own_lengths)) =
                DependentRows::find(polisher, self.sampling, &self.split.sample(), &contenders, best)
        {
            dependent = Some(rows);
            lengths = own_lengths;
        }
        let Lengths { lengths, effective_rows } = lengths;
        let mut candidates: Vec<(Candidate, f64)> = candidates.into_iter().zip(lengths).collect();
        candidates.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        Ok(Ranking { candidates, effective_rows, dependent })
    }

    fn describe(&self, candidate: &Candidate, contender: &Contender<'_>) -> Description {
        let Polisher { domain, target, exact_loss, weighting, .. } = self.polisher;
        let loss = candidate.weighted_loss;
        let expected_loss = (loss + candidate.optimism) * contender.extrapolation;
        let rows = domain.sample.count();
        let spare_share = rows.saturating_sub(candidate.constants).max(1) as f64 / rows as f64;
        Description {
            shape: contender.shape,
            unexplained: expected_loss.max(*exact_loss) / target.variance().max(*exact_loss),
            kurtosis: candidate.kurtosis,
            reduced_chi_squared: weighting
                .is_absolute
                .then(|| expected_loss.max(*exact_loss) * spare_share * self.polisher.mean_weight()),
        }
    }

    fn standings(&self, ranked: &[(Candidate, f64)]) -> Vec<Standing> {
        let exact_loss = self.polisher.exact_loss;
        let standing = |(candidate, length): &(Candidate, f64)| Standing {
            size: candidate.formula.cost,
            constants: candidate.constants,
            loss: candidate.formula.loss,
            weighted_loss: candidate.weighted_loss.max(exact_loss),
            left_out: candidate.weighted_loss + candidate.optimism,
            length: *length,
        };
        ranked.iter().map(standing).collect()
    }

    /// Moves the formula to recommend to the front of `ranked`, and fits it to every row.
    fn put_recommended_first(&self, ranked: &mut Vec<(Candidate, f64)>) -> Result<(), BackendError> {
        while !ranked.is_empty() {
            let best = front::recommended(&self.standings(ranked));
            ranked[..=best].rotate_right(1);
            self.converge(&mut ranked[0].0)?;
            if ranked[0].0.formula.loss.is_finite() {
                break;
            }
            // In overtime it was ranked by only some of the rows.
            ranked.remove(0);
        }
        Ok(())
    }

    /// Takes the constants to their optimum on every row, under the weights that its own predictions give. Even in
    /// overtime, the loss is then that on every row.
    fn converge(&self, candidate: &mut Candidate) -> Result<(), BackendError> {
        let Polisher { job, domain, exact_loss, weighting, weights, .. } = self.polisher;
        let mut refitted = None;
        if candidate.weighted_loss > *exact_loss && !self.rows.overtime.cuts(Step::Scoring) {
            let own_weights = weights
                .as_ref()
                .map(|_| weighting.all_weights(self.rows.data, &candidate.formula.shown, job.cpu))
                .transpose()?;
            let data =
                Observations { weights: own_weights.as_deref().or(self.rows.data.weights), ..self.rows.data };
            let genotype = self.fitted_to(AllRows { data, ..self.rows }, &candidate.formula.genotype)?;
            refitted = self.polisher.formula(genotype, 0.0);
        }
        let shown = [&candidate.formula].into_iter().chain(&refitted).map(|formula| &formula.shown);
        let losses = self.losses(AllRows { overtime: &Overtime::default(), ..self.rows }, shown)?;
        self.set_loss(candidate, losses[0]);
        if let Some(refitted) = refitted
            && losses[1] < if weights.is_some() { f64::INFINITY } else { losses[0] }
            && (candidate.has_pole || !domain.has_pole(&refitted.shown))
        {
            candidate.formula = refitted;
            self.set_loss(candidate, losses[1]);
        }
        Ok(())
    }

    fn fitted_to(&self, rows: AllRows<'_>, genotype: &Expr) -> Result<Expr, BackendError> {
        let Polisher { job, domain, transform, .. } = self.polisher;
        let is_sampled = rows.data.rows() > domain.sample.count();
        let steps =
            if is_sampled { TUNING.finish.final_steps_on_all_rows } else { TUNING.finish.final_steps };
        let mut fits =
            [Fit { steps, ..Fit::new(genotype.clone(), job.settings.genome.free_constants(genotype)) }];
        let inner: Box<dyn BatchFitter> = Box::new(rows);
        LoweringFitter::new(inner, *transform, job).fit(&mut fits)?;
        let [fit] = fits;
        Ok(fit.expr)
    }
}

/// Whether the user should hear of `other`, which has a pole: it is shorter than the `recommended` formula and about
/// as good, or it is short and far better.
fn is_worth_a_note(other: &Candidate, recommended: &Candidate) -> bool {
    let share = other.weighted_loss / recommended.weighted_loss;
    (other.formula.cost < recommended.formula.cost && share < 1.1)
        || (other.formula.cost <= 12 && share < 0.1)
}
