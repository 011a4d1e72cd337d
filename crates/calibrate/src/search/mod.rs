//! The global search on a table of any size.
//!
//! 1. [`starts`] draws values at the magnitudes that the formula and the data suggest, guided by the [`misfits`]
//!    and the [`periodogram`] of the residuals.
//! 2. [`chains`] of local fits improve on them, on a sample.
//! 3. [`canonical`] chooses among values that fit equally well.
//! 4. [`GlobalSearch`] reviews the best of them on all rows.
//!
//! The sample may lack a narrow peak, or be too small for a faint wave. So now and then, and always before the
//! search counts as converged, the chains' best is fitted to all rows and its residuals are reviewed. A wave in them
//! is tried on all rows. A stretch that it misses joins the sample, and the chains begin again.

mod canonical;
mod chains;
mod misfits;
pub(crate) mod periodogram;
pub(crate) mod starts;

use evolute_core::{BackendError, Differentiator, Expr, Fit, Halt, Rng, Search, Stop};

use crate::all_rows::AllRows;
use crate::model::Model;
use crate::sample::{SAMPLE_SIZE, Sample};
use crate::search::canonical::canonicalise;
use crate::search::chains::{Chains, STEPS};
use crate::search::misfits::{misfits, order};
use crate::search::periodogram::peaks;

/// Reviews come after this many generations on a sample, and then after each further doubling.
const FIRST_REVIEW: u64 = 4;
/// A stretch or a wave must beat the gain that noise alone would offer by this many variances.
const SIGNIFICANT: f64 = 6.0;
/// At most this many stretches of one column join the sample at once.
const MISFITS: usize = 6;
/// A stretch brings at least this many rows, if it and its surroundings have them.
const MIN_ADDED: f64 = 96.0;
/// It also brings enough for a fit of it to gain a third of this many variances.
const ADDED_GAIN: f64 = 200.0;
/// The sample grows by at most this many rows at once, and only while it has under twice as many.
const MAX_ADDED: usize = 3 * SAMPLE_SIZE;
/// Each wave is tuned to this many peaks of a periodogram, and the next constant is the number of phases that
/// are tried for each.
const TRIED_PEAKS: usize = 2;
const TRIED_PHASES: usize = 2;

pub(crate) struct GlobalSearch<'a> {
    pub chains: Chains<'a>,
    table: &'a AllRows<'a>,
    processor: &'a dyn Differentiator,
    seed: u64,
    /// It cuts a generation short.
    halt: Halt,
    /// This many generations have counted.
    pub generations: u64,
    /// This many generations came before the present sample.
    earlier_generations: u64,
    /// This is the best fit to all rows so far.
    best: Option<Fit>,
    /// This was its loss when the sample last grew.
    loss_at_growth: f64,
    converged: bool,
}

impl<'a> GlobalSearch<'a> {
    pub fn new(
        model: &'a Model,
        table: &'a AllRows<'a>,
        sample: Sample,
        processor: &'a dyn Differentiator,
        seed: u64,
        halt: Halt,
    ) -> Self {
        Self {
            chains: Chains::new(model, sample, processor),
            table,
            processor,
            seed,
            halt,
            generations: 0,
            earlier_generations: 0,
            best: None,
            loss_at_growth: f64::INFINITY,
            converged: false,
        }
    }

    fn rows(&self) -> usize {
        self.table.data.target.len()
    }

    fn is_sampled(&self) -> bool {
        self.chains.starts.rows.data.count() < self.rows()
    }

    /// Returns the best fit to all rows, or to the sample if `halt` leaves no time for that.
    pub fn winner(&mut self, halt: &Halt) -> Option<Expr> {
        if !self.converged || self.best.is_none() {
            self.compare_finalists(usize::MAX, halt);
        }
        self.best.as_ref().or(self.chains.finalists().next()).map(|fit| fit.expr.clone())
    }

    /// Fits up to `count` of the sample's optima to all rows.
    fn compare_finalists(&mut self, count: usize, halt: &Halt) {
        let finalists: Vec<Fit> = self.chains.finalists().take(count).cloned().collect();
        for finalist in finalists {
            let canonical = canonicalise(&self.chains, finalist, halt).expr;
            self.offer(self.fitted(canonical, STEPS, halt));
        }
    }

    fn fitted(&self, expr: Expr, steps: usize, halt: &Halt) -> Fit {
        let model = self.chains.starts.model;
        let mut fits = [Fit { tolerance: 1e-10, ..model.fit(expr, steps) }];
        model.fit_locally(&mut fits, |fits| fits.iter_mut().for_each(|fit| self.table.fit(fit, halt)));
        let [mut fit] = fits;
        self.chains.make_comparable(&mut fit, self.rows());
        fit
    }

    fn offer(&mut self, fit: Fit) {
        if fit.loss.is_finite() && self.best.as_ref().is_none_or(|best| self.chains.prefers(&fit, best)) {
            self.best = Some(fit);
        }
    }

    /// Says whether the best loss is below `earlier` by more than one row's share.
    fn has_gained_on(&self, earlier: f64) -> bool {
        let cutoff = earlier * (1.0 - 1.0 / self.rows() as f64);
        self.best.as_ref().is_some_and(|best| self.chains.tolerance.is_better(best.loss, cutoff))
    }

    fn is_significant(&self, gain: f64) -> bool {
        gain > 2.0 * (self.rows() as f64).ln() + SIGNIFICANT
    }

    /// Looks in the residuals on all rows for what the sample lacks. It gives nothing if it is halted.
    fn review(&mut self) -> Option<()> {
        let halt = self.halt.clone();
        let mut rng = Rng::stream(self.seed, &[self.generations, u64::MAX]);
        self.compare_finalists(if self.chains.agree() { usize::MAX } else { 1 }, &halt);
        let Some(mut best) = self.best.clone() else { return self.learn_domain() };
        let mut residuals = self.table.residuals(&best.expr, &halt)?;
        for _ in 0..self.chains.starts.waves.all.len() {
            self.try_waves(&best.expr, &residuals, &mut rng);
            if !self.has_gained_on(best.loss) {
                break;
            }
            best = self.best.clone()?;
            self.chains.begin_from(&best.expr);
            residuals = self.table.residuals(&best.expr, &halt)?;
        }
        if self.has_gained_on(self.loss_at_growth) {
            let missed = self.missed_rows(&residuals, &mut rng)?;
            if self.grow(&missed) {
                self.chains.begin_from(&best.expr);
                self.loss_at_growth = best.loss;
            }
        }
        Some(())
    }

    /// Adds rows on which the sample's best fit is not finite.
    fn learn_domain(&mut self) -> Option<()> {
        let first = self.chains.finalists().next()?;
        let residuals = self.table.residuals(&first.expr, &self.halt)?;
        let outside = (0..residuals.len()).filter(|&row| !residuals[row].is_finite());
        self.grow(&outside.take(MIN_ADDED as usize).collect::<Vec<_>>());
        Some(())
    }

    /// Begins again on a sample that has `more` rows, and says whether any of them was new.
    fn grow(&mut self, more: &[usize]) -> bool {
        let model = self.chains.starts.model;
        let sample = &self.chains.starts.rows;
        let grown = sample.with(self.table.data, more);
        let grows = sample.data.count() < grown.data.count().min(2 * MAX_ADDED);
        if grows {
            self.chains = Chains::new(model, grown, self.processor);
            self.earlier_generations = self.generations;
        }
        grows
    }

    /// Tunes each wave of `best` in turn to the peaks of the periodogram of its `residuals`.
    fn try_waves(&mut self, best: &Expr, residuals: &[f64], rng: &mut Rng) {
        let starts = &self.chains.starts;
        let data = self.table.data;
        let mut screened = Vec::new();
        for (index, abscissa) in starts.waves.abscissas.iter().enumerate() {
            if self.halt.is_due() {
                break;
            }
            let places = abscissa.values(starts.model, data.columns, self.rows());
            let found = peaks(&places, residuals, data.weights, &self.halt).into_iter().take(TRIED_PEAKS);
            for peak in found.filter(|peak| self.is_significant(peak.share * self.rows() as f64)) {
                for wave in starts.waves.all.iter().filter(|wave| wave.abscissa == index) {
                    let tuned = (0..TRIED_PHASES).map(|_| starts.tuned(best, wave, peak.frequency, rng));
                    screened.extend(tuned.map(|expr| self.fitted(expr, 1, &self.halt)));
                }
            }
        }
        if let Some(start) = screened.into_iter().min_by(|a, b| a.loss.total_cmp(&b.loss)) {
            let fit = self.fitted(start.expr, STEPS, &self.halt);
            let on_sample =
                self.chains.fit_locally(vec![starts.model.fit(fit.expr.clone(), 0)], &self.halt).pop();
            let canonical =
                on_sample.map_or(fit.expr, |fit| canonicalise(&self.chains, fit, &self.halt).expr);
            self.offer(self.fitted(canonical, STEPS, &self.halt));
        }
    }

    /// Returns rows from the stretches that the `residuals` show and the sample is too sparse to show.
    fn missed_rows(&self, residuals: &[f64], rng: &mut Rng) -> Option<Vec<usize>> {
        let data = self.table.data;
        let mut missed = Vec::new();
        for column in self.chains.starts.model.shaped_columns() {
            if self.halt.is_due() {
                return None;
            }
            let order = order(data.columns[column]);
            for misfit in misfits(&order, residuals, data.weights, MISFITS) {
                let around = misfit.surroundings(&order);
                let wanted = MIN_ADDED.max(ADDED_GAIN * misfit.width() as f64 / misfit.gain) as usize;
                let wanted = wanted.min(around.len());
                if self.is_significant(misfit.gain) && around.len() * SAMPLE_SIZE < wanted * self.rows() {
                    let rows: Vec<usize> =
                        rng.sample(around.len(), wanted).into_iter().map(|at| around[at]).collect();
                    missed.push((misfit.gain, rows));
                }
            }
        }
        missed.sort_by(|(gain, _), (other, _)| other.total_cmp(gain));
        Some(missed.into_iter().flat_map(|(_, rows)| rows).take(MAX_ADDED).collect())
    }
}

impl Search for GlobalSearch<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        if !self.chains.step(self.seed, self.generations, &self.halt) {
            return Ok(());
        }
        self.generations += 1;
        let age = self.generations - self.earlier_generations;
        let is_review_due = self.chains.agree() || (age >= FIRST_REVIEW && age.is_power_of_two());
        // A table that the sample has grown to cover still needs its finalists compared.
        if is_review_due && (self.is_sampled() || self.best.is_some()) {
            self.review();
        }
        self.converged = self.chains.agree() && !self.halt.is_due();
        Ok(())
    }

    fn solved(&self) -> bool {
        self.converged
    }

    fn reason(&self) -> Stop {
        Stop::Converged
    }
}
