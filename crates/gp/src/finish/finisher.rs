//! Turns a regression's finalists into a front, and recommends one member.
//!
//! Constants are fitted to a sample of the rows, and those of the recommended formula then to all.

use std::sync::atomic::{AtomicBool, Ordering};

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Parameters, Precision};
use rayon::prelude::*;

use super::choice::{Description, Standing, front_around_first, lengths};
use super::leave_one_out::LeaveOneOut;
use super::polish::{Candidate, Formula, Polisher};
use crate::config::TUNING;
use crate::data::{AllRows, ExtrapolationPenalty, LoweringFitter};
use crate::job::{Overtime, Step};

/// A formula to finish.
pub(crate) struct Unpolished<'a> {
    pub genotype: &'a Expr,
    pub is_linear_model: bool,
    /// Its score in the search, if it has one. The lowest is finished first.
    pub score: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Finished {
    /// It is empty if no formula keeps the rules.
    pub front: Vec<Formula>,
    pub recommended: usize,
    /// The recommended formula's leave-one-out loss.
    pub leave_one_out: f64,
    /// A short formula that would have been a rival, but for its pole.
    pub with_pole: Option<Formula>,
}

pub(crate) struct Finisher<'a> {
    pub rows: AllRows<'a>,
    pub polisher: &'a Polisher<'a>,
}

impl Finisher<'_> {
    /// Finishes `formulas`. Those that the user gave to start from also compete as they are, so that finishing
    /// them again loses nothing.
    pub fn finish(&self, formulas: Vec<Unpolished<'_>>) -> Result<Finished, BackendError> {
        let mut candidates = Vec::from_iter(self.constant());
        candidates.extend(self.polished(formulas));
        candidates.extend(self.polisher.job.start.iter().filter_map(|parts| self.as_given(&parts[0])));
        let losses = self.losses(self.rows, candidates.iter().map(|candidate| &candidate.formula.shown))?;
        for (candidate, loss) in candidates.iter_mut().zip(losses) {
            candidate.formula.loss = loss;
        }
        candidates.retain(|candidate| candidate.formula.loss.is_finite());
        let with_poles = self.take_out_poles(&mut candidates);

        let mut ranked = self.rank(candidates)?;
        let best = loop {
            let Some(best) = ranked.first_mut() else { return Ok(Finished::default()) };
            self.converge(best)?;
            if best.formula.loss.is_finite() {
                break best;
            }
            // In overtime it was ranked by only some of the rows.
            ranked.remove(0);
        };
        let leave_one_out = best.formula.loss + best.optimism;
        let with_pole = with_poles
            .into_iter()
            .filter(|other| rivals(other, &best.formula))
            .min_by_key(|other| other.cost);
        let standing = |formula: &Formula| Standing {
            size: formula.cost,
            loss: formula.loss.max(self.polisher.exact_loss),
        };
        let formulas = ranked.into_iter().map(|candidate| candidate.formula).collect();
        let (front, recommended) = front_around_first(formulas, standing);
        Ok(Finished { front, recommended, leave_one_out, with_pole })
    }

    /// The formula that every other has to beat, unless it breaks a rule.
    fn constant(&self) -> Option<Candidate> {
        let Polisher { job, fitter, target, transform, constant, .. } = self.polisher;
        let genome = &job.settings.genome;
        if !genome.takes_any_formula() {
            return None;
        }
        let loss = target.variance();
        let formula = self.polisher.formula(Expr::constant(*constant), loss)?;
        let mut leave_one_out = LeaveOneOut::generalised(loss, 1, self.rows.data.rows());
        if transform.is_identity() {
            let rows = fitter.influence(&formula.genotype, &genome.searched_constants(&formula.genotype));
            leave_one_out.kurtosis = LeaveOneOut::of(&rows, loss).kurtosis;
        }
        Some(Candidate {
            formula,
            optimism: leave_one_out.loss - loss,
            kurtosis: leave_one_out.kurtosis,
            has_pole: false,
            is_linear_model: true,
        })
    }

    /// Those of `formulas` that keep the rules, in their order. The most promising are taken first, so
    /// overtime costs the others.
    fn polished(&self, formulas: Vec<Unpolished<'_>>) -> Vec<Candidate> {
        let mut queue: Vec<(usize, Unpolished<'_>)> = formulas.into_iter().enumerate().collect();
        let urgency = |formula: &Unpolished<'_>| formula.score.unwrap_or(f64::MAX);
        queue.sort_by(|(_, a), (_, b)| urgency(a).total_cmp(&urgency(b)));
        let has_usable = AtomicBool::new(false);
        let polish = |(place, formula): (usize, Unpolished<'_>)| {
            if has_usable.load(Ordering::Relaxed) && self.rows.overtime.cuts(Step::Refitting) {
                return None;
            }
            let candidate = self.polisher.polish(formula.genotype, formula.is_linear_model)?;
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

    /// Removes and returns the candidates that have a pole and are not nearly exact.
    fn take_out_poles(&self, candidates: &mut Vec<Candidate>) -> Vec<Formula> {
        let Polisher { job, target, exact_loss, .. } = self.polisher;
        if !job.settings.genome.takes_any_formula() && candidates.iter().all(|candidate| candidate.has_pole) {
            // The pole is in the shape that the user asked for.
            return Vec::new();
        }
        let nearly_exact = exact_loss.max(TUNING.exactness.nearly_exact * target.variance());
        let is_refused =
            |candidate: &mut Candidate| candidate.has_pole && candidate.formula.loss > nearly_exact;
        candidates.extract_if(.., is_refused).map(|candidate| candidate.formula).collect()
    }

    /// The candidates in order of description length.
    fn rank(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, BackendError> {
        let Polisher { job, domain, exact_loss, .. } = self.polisher;
        let formulas: Vec<(&Expr, f64)> = candidates
            .iter()
            .map(|Candidate { formula, .. }| (&formula.genotype, formula.loss.max(*exact_loss)))
            .collect();
        let penalty = ExtrapolationPenalty::of_values(&domain.sample, job.settings);
        let factors = penalty.factors(&formulas, job.cpu, Precision::F64)?;
        let descriptions: Vec<Description<'_>> = candidates
            .iter()
            .zip(factors)
            .map(|(candidate, factor)| self.describe(candidate, factor))
            .collect();
        let lengths = lengths(&descriptions, self.rows.data.rows(), self.rows.data.inputs().len());
        let mut ranked: Vec<(f64, Candidate)> = lengths.into_iter().zip(candidates).collect();
        ranked.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        Ok(ranked.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// The description of a candidate whose loss is raised by the factor `extrapolation`.
    fn describe<'c>(&self, candidate: &'c Candidate, extrapolation: f64) -> Description<'c> {
        let Polisher { job, target, exact_loss, .. } = self.polisher;
        let Formula { genotype, shown, loss, .. } = &candidate.formula;
        let settings = job.settings;
        let is_consistent =
            settings.rules.dimensions.as_ref().is_none_or(|dimensions| dimensions.is_consistent(shown));
        let expected_loss = (loss + candidate.optimism) * extrapolation;
        Description {
            nodes: settings.genome.nodes(genotype),
            size: settings.cost(genotype),
            surcharge: if is_consistent { 0.0 } else { TUNING.prices.inconsistent_dimensions },
            constants: settings.genome.counted_constants(genotype),
            unexplained: expected_loss.max(*exact_loss) / target.variance().max(*exact_loss),
            kurtosis: candidate.kurtosis,
            linear: candidate.is_linear_model,
        }
    }

    /// Takes the constants to their optimum on every row. Even in overtime, the loss is then that on every row.
    fn converge(&self, candidate: &mut Candidate) -> Result<(), BackendError> {
        let formula = &mut candidate.formula;
        let mut refitted = None;
        if formula.loss > self.polisher.exact_loss && !self.rows.overtime.cuts(Step::Scoring) {
            refitted = self.polisher.formula(self.fitted_to_all_rows(&formula.genotype)?, 0.0);
        }
        let shown = [&*formula].into_iter().chain(&refitted).map(|formula| &formula.shown);
        let losses = self.losses(AllRows { overtime: &Overtime::default(), ..self.rows }, shown)?;
        formula.loss = losses[0];
        if let Some(refitted) = refitted
            && losses[1] < losses[0]
            && (candidate.has_pole || !self.polisher.domain.has_pole(&refitted.shown))
        {
            *formula = Formula { loss: losses[1], ..refitted };
        }
        Ok(())
    }

    fn fitted_to_all_rows(&self, genotype: &Expr) -> Result<Expr, BackendError> {
        let Polisher { job, domain, transform, .. } = self.polisher;
        let is_sampled = self.rows.data.rows() > domain.sample.count();
        let steps =
            if is_sampled { TUNING.finish.final_steps_on_all_rows } else { TUNING.finish.final_steps };
        let mut fits =
            [Fit { steps, ..Fit::new(genotype.clone(), job.settings.genome.free_constants(genotype)) }];
        let inner: Box<dyn BatchFitter> = Box::new(self.rows);
        LoweringFitter::new(inner, *transform, job).fit(&mut fits)?;
        let [fit] = fits;
        Ok(fit.expr)
    }
}

/// Whether the user should hear of `other`: it is shorter than the `recommended` formula and about as good,
/// or it is short and far better.
fn rivals(other: &Formula, recommended: &Formula) -> bool {
    (other.cost < recommended.cost && other.loss < 1.1 * recommended.loss)
        || (other.cost <= 12 && other.loss < 0.1 * recommended.loss)
}
