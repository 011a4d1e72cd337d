//! Turns the search's best formulas into the front that the user sees, and recommends one.
//!
//! Constants are fitted to a sample of the rows, and those of the recommended formula then to all.

use std::sync::atomic::{AtomicBool, Ordering};

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Parameters, Precision};
use rayon::prelude::*;

use crate::blocks::AllRows;
use crate::choice::{Entry, LeftOut, fitted, front, lengths};
use crate::dimensions::INCONSISTENCY;
use crate::gauge::Gauge;
use crate::hurry::Step;
use crate::polish::{Candidate, Finalist, Formula, Polisher};
use crate::snap::free;
use crate::stress::Stress;
use crate::translated::Translated;
use crate::{Hurry, Settings, child};

/// A fit this close may keep a pole: it is exact for a table that was written with four digits.
const NEARLY_EXACT: f64 = 1e-7;

#[derive(Default)]
pub(crate) struct Finished {
    /// Empty if no formula keeps the rules.
    pub front: Vec<Formula>,
    pub recommended: usize,
    /// The recommended formula's loss with each row left out in turn.
    pub left_out: f64,
    /// A short formula that would have been a rival, but for its pole.
    pub singular: Option<Formula>,
}

pub(crate) struct Finisher<'a> {
    pub rows: AllRows<'a>,
    pub polisher: &'a Polisher<'a>,
}

impl Finisher<'_> {
    /// The `given` formulas also compete as they are, so that finishing them again loses nothing.
    pub fn finish<'e>(
        &self,
        finalists: Vec<Finalist>,
        given: impl Iterator<Item = &'e Expr>,
    ) -> Result<Finished, BackendError> {
        let (polisher @ Polisher { settings, domain, exact, .. }, mut candidates) =
            (self.polisher, Vec::new());
        candidates.extend(self.constant());
        candidates.extend(self.polished(finalists));
        let as_given = |expr: &Expr| {
            let loss = polisher.gauge.squared(polisher.fitter.linearise(expr, &Parameters::default()).loss());
            polisher.candidate(expr.clone(), loss, domain.has_pole(expr), false)
        };
        candidates.extend(given.filter(|expr| settings.operators.admit(expr.nodes())).filter_map(as_given));
        let losses = self.losses(self.rows, candidates.iter().map(|candidate| &candidate.formula.shown))?;
        candidates.iter_mut().zip(losses).for_each(|(candidate, loss)| candidate.formula.loss = loss);
        candidates.retain(|candidate| candidate.formula.loss.is_finite());
        let nearly_exact = exact.max(NEARLY_EXACT * polisher.target.variance());
        // A pole that every candidate has is the template's own.
        let avoidable =
            candidates.iter().any(|candidate| !candidate.pole) || settings.form.template().is_none();
        let refused: Vec<Candidate> = candidates
            .extract_if(.., |candidate| avoidable && candidate.pole && candidate.formula.loss > nearly_exact)
            .collect();
        let mut ranked = self.rank(candidates)?;
        let best = loop {
            let Some(best) = ranked.first_mut() else { return Ok(Finished::default()) };
            self.converge(best)?;
            if best.formula.loss.is_finite() {
                break best;
            }
            // In a hurry it was ranked by only some of the rows.
            ranked.remove(0);
        };
        let (loss, left_out, chosen) =
            (best.formula.loss, best.formula.loss + best.optimism, best.formula.cost);
        let missed = refused.into_iter().map(|candidate| candidate.formula).filter(|other| {
            (other.cost < chosen && other.loss < 1.1 * loss) || (other.cost <= 12 && other.loss < 0.1 * loss)
        });
        let formulas = ranked.into_iter().map(|candidate| candidate.formula).collect();
        let (front, recommended) =
            front(formulas, |formula: &Formula| (formula.cost, formula.loss.max(*exact)));
        Ok(Finished { front, recommended, left_out, singular: missed.min_by_key(|formula| formula.cost) })
    }

    /// The finalists that keep the rules, in their order. The most promising are taken first, so a hurry
    /// costs the others.
    fn polished(&self, finalists: Vec<Finalist>) -> Vec<Candidate> {
        let mut queue: Vec<(usize, Finalist)> = finalists.into_iter().enumerate().collect();
        queue.sort_by(|a, b| a.1.score.total_cmp(&b.1.score));
        let has_one = AtomicBool::new(false);
        let polish = |(place, Finalist { expr, linear, .. })| {
            if has_one.load(Ordering::Relaxed) && self.rows.hurry.cuts(Step::Refitting) {
                return None;
            }
            let candidate = self.polisher.polish(expr, linear)?;
            has_one.fetch_or(!candidate.pole, Ordering::Relaxed);
            Some((place, candidate))
        };
        let mut polished: Vec<(usize, Candidate)> =
            queue.into_iter().par_bridge().filter_map(polish).collect();
        polished.sort_by_key(|(place, _)| *place);
        polished.into_iter().map(|(_, candidate)| candidate).collect()
    }

    fn losses<'e>(
        &self,
        rows: AllRows<'_>,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<f64>, BackendError> {
        let losses = rows.losses(exprs)?;
        Ok(losses.into_iter().map(|loss| self.polisher.gauge.squared(loss)).collect())
    }

    /// The formula that every other has to beat, unless it breaks a rule.
    fn constant(&self) -> Option<Candidate> {
        let Polisher { settings, fitter, target, gauge, constant, .. } = self.polisher;
        settings.form.template().is_none().then_some(())?;
        let (formula, loss) =
            (self.polisher.formula(Expr::constant(*constant), target.variance())?, target.variance());
        let rows = || fitter.influence(&formula.bred, &child::parameters(&formula.bred, &settings.form));
        let LeftOut { loss: left_out, kurtosis } = LeftOut::generalised(loss, 1, self.rows.data.rows());
        let kurtosis = if *gauge == Gauge::PLAIN { LeftOut::of(&rows(), loss).kurtosis } else { kurtosis };
        Some(Candidate { formula, optimism: left_out - loss, kurtosis, pole: false, linear: true })
    }

    /// The candidates in order of description length.
    fn rank(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, BackendError> {
        let Polisher {
            settings: settings @ Settings { form, rules, .. }, domain, cpu, target, exact, ..
        } = *self.polisher;
        let formulas: Vec<(&Expr, f64)> = candidates
            .iter()
            .map(|Candidate { formula, .. }| (&formula.bred, formula.loss.max(exact)))
            .collect();
        let handicaps = Stress::new(&domain.sample, settings).handicaps(&formulas, cpu, Precision::F64)?;
        let entries = candidates.iter().zip(handicaps).map(|(candidate, handicap)| {
            let Candidate {
                formula: Formula { ref bred, ref shown, loss, .. },
                optimism,
                kurtosis,
                linear,
                ..
            } = *candidate;
            let unexplained = ((loss + optimism) * handicap).max(exact) / target.variance().max(exact);
            let consistent =
                rules.dimensions.as_ref().is_none_or(|dimensions| dimensions.is_consistent(shown));
            Entry {
                nodes: form.nodes(std::slice::from_ref(bred)),
                size: settings.cost(bred),
                charge: if consistent { 0.0 } else { INCONSISTENCY },
                constants: fitted(bred, form),
                unexplained,
                kurtosis,
                linear,
            }
        });
        let lengths =
            lengths(&entries.collect::<Vec<_>>(), self.rows.data.rows(), self.rows.data.inputs().len());
        let mut ranked: Vec<(f64, Candidate)> = lengths.into_iter().zip(candidates).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(ranked.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// Takes the constants to their optimum on every row. Even in a hurry, the loss is then that on every row.
    fn converge(&self, Candidate { formula, pole, .. }: &mut Candidate) -> Result<(), BackendError> {
        let Polisher { settings: Settings { form, .. }, domain, gauge, exact, .. } = *self.polisher;
        let mut refitted = None;
        if formula.loss > exact && !self.rows.hurry.cuts(Step::Scoring) {
            // From so near the optimum each step gains several digits.
            let steps = if self.rows.data.rows() > domain.sample.count() { 2 } else { 20 };
            let mut fits = [Fit { steps, ..Fit::new(formula.bred.clone(), free(&formula.bred, form)) }];
            let inner: Box<dyn BatchFitter> = Box::new(self.rows);
            Translated { inner, form: form.clone(), gauge }.fit(&mut fits)?;
            let [Fit { expr, .. }] = fits;
            refitted = self.polisher.formula(expr, 0.0);
        }
        let shown = [&*formula].into_iter().chain(&refitted).map(|formula| &formula.shown);
        let losses = self.losses(AllRows { hurry: &Hurry::default(), ..self.rows }, shown)?;
        formula.loss = losses[0];
        if let Some(refitted) = refitted
            && losses[1] < losses[0]
            && (*pole || !domain.has_pole(&refitted.shown))
        {
            *formula = Formula { loss: losses[1], ..refitted };
        }
        Ok(())
    }
}
