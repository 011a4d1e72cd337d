//! The global search on a sample: chains of local fits, each restarted when it stops gaining.
//!
//! In a generation a chain screens many starts by one linear solve each, and runs
//! Levenberg-Marquardt from a few. Most starts keep the chain's best values and redraw one part, so
//! a sum of peaks or waves is found a term at a time. The residuals guide them: to the stretches
//! that a fit misses, and to the frequencies that it lacks. Chains share nothing else, which makes
//! the number that end at one optimum evidence that there is no better one.

use evolute_core::{Data, Differentiator, Expr, Fit, Fitter, Halt, Loss, Precision, Rng};
use rayon::prelude::*;

use crate::all_rows::AllRows;
use crate::model::Model;
use crate::model::waves::{Phase, alias_penalty};
use crate::sample::Sample;
use crate::search::canonical::TieBreak;
use crate::search::misfits::{misfits, order};
use crate::search::starts::Starts;

const CHAINS: usize = 8;
const SCREENED: usize = 48;
/// A halt is looked for after this many screened starts.
const BATCH: usize = 6;
pub(crate) const STEPS: usize = 30;
/// A chain must gain this share of its loss to count as making progress.
const PROGRESS: f64 = 1e-3;
/// The search is over when this many chains have ended at the best optimum.
const AGREEING: usize = 24;
/// It is also over when this many have ended since that was found.
const MAX_RESTARTS: usize = 200;
/// At most this many optima are compared on all rows.
const FINALISTS: usize = 6;
/// A chain aims starts at this many stretches, and the next constant is the share of its varied starts that
/// it aims so.
const MISFITS: usize = 3;
const AIMED: f64 = 0.25;
/// The residuals get a new periodogram once the loss is below this share of what it was at the last.
const NEW_PERIODOGRAM: f64 = 0.95;

/// A tolerance decides whether two losses are the same.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    /// This is the residual that rounding alone may leave.
    rounding: f64,
    /// Local fits end within this share of the root of their optimum's loss.
    share: f64,
}

impl Tolerance {
    pub fn of(rows: &Sample) -> Self {
        let size = rows.data.target.iter().map(|value| value.abs()).sum::<f64>() / rows.data.count() as f64;
        // A loss with a corner is approached slowly.
        Self { rounding: 1e-13 * size, share: if rows.data.loss == Loss::Squared { 1e-7 } else { 1e-3 } }
    }

    pub fn is_better(self, loss: f64, than: f64) -> bool {
        loss.sqrt() * (1.0 + self.share) + self.rounding < than.sqrt()
    }

    pub fn is_same(self, loss: f64, other: f64) -> bool {
        !self.is_better(loss, other) && !self.is_better(other, loss)
    }
}

#[derive(Clone, Default)]
struct Chain {
    best: Option<Fit>,
    /// This many generations have passed without progress.
    idle: usize,
}

pub(crate) struct Chains<'a> {
    pub starts: Starts<'a>,
    pub tolerance: Tolerance,
    processor: &'a dyn Differentiator,
    fitter: Box<dyn Fitter>,
    /// These are the rows in the order of each column along which the formula has a shape to place.
    orders: Vec<Vec<usize>>,
    chains: Vec<Chain>,
    /// These are the best few different optima, best first.
    optima: Vec<Fit>,
    /// These are the losses at which chains have ended since the best optimum was found.
    endings: Vec<f64>,
    /// This is the least loss when the last periodogram was made.
    periodogram_loss: Option<f64>,
}

impl<'a> Chains<'a> {
    pub fn new(model: &'a Model, rows: Sample, processor: &'a dyn Differentiator) -> Self {
        let count = if model.nonlinear().next().is_some() { CHAINS } else { 1 };
        Self {
            tolerance: Tolerance::of(&rows),
            processor,
            fitter: rows.data.with_data(|data| processor.fitter(data, Precision::F64)),
            orders: model.shaped_columns().map(|column| order(&rows.data.columns[column])).collect(),
            starts: Starts::new(model, rows),
            chains: vec![Chain::default(); count],
            optima: Vec::new(),
            endings: Vec::new(),
            periodogram_loss: None,
        }
    }

    /// Has every chain begin from `expr`, and later starts favour its frequencies.
    pub fn begin_from(&mut self, expr: &Expr) {
        self.starts.remember_frequencies(expr);
        let solved = self.fit_locally(vec![self.starts.model.fit(expr.clone(), 0)], &Halt::default());
        solved.iter().for_each(|fit| self.record(fit));
        self.chains.fill(Chain { best: solved.into_iter().next(), idle: 0 });
    }

    pub fn least_loss(&self) -> f64 {
        self.optima.first().map_or(f64::INFINITY, |fit| fit.loss)
    }

    /// Returns the optima, best first, that are close enough to the best to be its betters on all rows.
    pub fn finalists(&self) -> impl Iterator<Item = &Fit> {
        self.optima.iter().filter(|fit| fit.loss <= 1.5 * self.least_loss())
    }

    /// Says whether a divisor of `expr` changes its sign over the rows.
    pub fn has_pole(&self, expr: &Expr) -> bool {
        self.fitter.fit_one(Fit::new(expr.clone(), Default::default())).pole
    }

    fn residuals(&self, expr: &Expr) -> Vec<f64> {
        let residuals = |data: Data<'_>| AllRows::new(data, self.processor).residuals(expr, &Halt::default());
        self.starts.rows.data.with_data(residuals).expect("nothing halts it")
    }

    /// Returns the rows around the stretches that `expr` misses most, in one of the columns.
    fn missed_stretches(&self, expr: &Expr, rng: &mut Rng) -> Vec<&[usize]> {
        if self.orders.is_empty() {
            return Vec::new();
        }
        let order = rng.pick(&self.orders);
        let found = misfits(order, &self.residuals(expr), self.starts.rows.data.weights.as_deref(), MISFITS);
        found.iter().map(|misfit| misfit.surroundings(order)).collect()
    }

    /// Returns the local optima that one chain reaches in this generation. If `halt` comes first, they are
    /// the starts that it has screened, of which there are always a few.
    fn explore(&self, best: Option<&Expr>, rng: &mut Rng, halt: &Halt) -> Vec<Fit> {
        let model = self.starts.model;
        let stretches = best.map(|best| self.missed_stretches(best, rng)).unwrap_or_default();
        // A cutoff of 0 spares the pass that would confirm a squared loss. Any other needs its steps.
        let cutoff = if self.starts.rows.data.loss == Loss::Squared { 0.0 } else { f64::INFINITY };
        let mut start = |_| {
            let expr = match best {
                Some(best) if rng.chance(0.75) => {
                    let is_aimed = !stretches.is_empty() && rng.chance(AIMED);
                    let stretch = is_aimed.then(|| *rng.pick(&stretches));
                    self.starts.varied(best, stretch, rng)
                }
                _ => self.starts.fresh(rng),
            };
            Fit { steps: 0, cutoff, ..Fit::new(expr, model.linear.clone()) }
        };
        let mut screened = self.fit_locally(vec![start(0)], &Halt::default());
        if model.nonlinear().next().is_some() && !halt.is_due() {
            screened.extend(self.fit_locally((1..SCREENED).map(start).collect(), halt));
        }
        // The best of each of several groups, and not the best overall, which tend to be alike.
        let groups =
            [0..1, 1..4, 4..16, 16..SCREENED].map(|group| screened.iter().take(group.end).skip(group.start));
        let chosen = groups.into_iter().filter_map(|group| group.min_by(|a, b| a.loss.total_cmp(&b.loss)));
        let request = |expr: &Expr| Fit { tolerance: 1e-10, ..model.fit(expr.clone(), STEPS) };
        let requests = best.into_iter().chain(chosen.map(|fit| &fit.expr)).map(request).collect();
        let fits = self.fit_locally(requests, halt);
        if fits.is_empty() && halt.is_due() { screened } else { fits }
    }

    /// Runs the fits, and keeps the finite ones with the losses by which they are to be compared.
    pub fn fit_locally(&self, mut fits: Vec<Fit>, halt: &Halt) -> Vec<Fit> {
        let batch = if fits.iter().all(|fit| fit.steps == 0) { BATCH } else { 1 };
        fits.par_chunks_mut(batch).for_each(|fits| {
            self.starts.model.fit_locally(fits, |fits| {
                if halt.is_due() {
                    fits.iter_mut().for_each(|fit| fit.loss = f64::INFINITY);
                } else {
                    self.fitter.fit(fits);
                }
            });
        });
        fits.retain(|fit| fit.loss.is_finite());
        fits.iter_mut().for_each(|fit| self.make_comparable(fit, self.starts.rows.data.count()));
        fits.retain(|fit| fit.loss.is_finite());
        fits
    }

    /// Wraps the phases of a fit to so many `rows`, and charges it for waves that are faster than they are.
    pub fn make_comparable(&self, fit: &mut Fit, rows: usize) {
        let model = self.starts.model;
        Phase::wrap_all(model, &mut fit.expr, &self.starts.rows);
        let penalty = |(turns, most)| alias_penalty(turns, most, rows.saturating_sub(model.free.count()));
        fit.loss *= self.starts.turns(&fit.expr).map(penalty).product::<f64>();
    }

    /// Says whether `fit` has a lower loss than `other`, or the same with plainer values.
    pub fn prefers(&self, fit: &Fit, other: &Fit) -> bool {
        if self.tolerance.is_same(fit.loss, other.loss) {
            TieBreak::of(&self.starts, &fit.expr) < TieBreak::of(&self.starts, &other.expr)
        } else {
            fit.loss < other.loss
        }
    }

    fn record(&mut self, fit: &Fit) {
        if self.tolerance.is_better(fit.loss, self.least_loss()) {
            self.endings.clear();
        }
        match self.optima.iter().position(|known| self.tolerance.is_same(known.loss, fit.loss)) {
            Some(same) if self.prefers(fit, &self.optima[same]) => self.optima[same] = fit.clone(),
            Some(_) => return,
            None => self.optima.push(fit.clone()),
        }
        self.optima.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        self.optima.truncate(FINALISTS);
    }

    /// Looks for waves in what the best fit leaves, or at first in the target.
    fn update_periodogram(&mut self, halt: &Halt) {
        let least = self.least_loss();
        let is_stale = |earlier: f64| self.tolerance.is_better(least, NEW_PERIODOGRAM * earlier);
        if !self.starts.waves.all.is_empty() && self.periodogram_loss.is_none_or(is_stale) {
            let residuals = match self.optima.first() {
                Some(best) => self.residuals(&best.expr),
                None => self.starts.rows.data.target.clone(),
            };
            self.starts.learn_frequencies(&residuals, halt);
            self.periodogram_loss = Some(least);
        }
    }

    /// Runs a generation, whose random streams are named by `seed` and `generation`, and says whether
    /// it counts. One that `halt` cuts short is dropped, unless nothing was found before it.
    pub fn step(&mut self, seed: u64, generation: u64, halt: &Halt) -> bool {
        self.update_periodogram(halt);
        let explore = |(index, chain): (usize, &Chain)| {
            let mut rng = Rng::stream(seed, &[generation, index as u64]);
            self.explore(chain.best.as_ref().map(|fit| &fit.expr), &mut rng, halt)
        };
        let found: Vec<Vec<Fit>> = self.chains.par_iter().enumerate().map(explore).collect();
        if halt.is_due() && !self.optima.is_empty() {
            return false;
        }
        let patience = 3 + 2 * self.starts.model.nonlinear().count();
        for (index, fits) in found.into_iter().enumerate() {
            fits.iter().for_each(|fit| self.record(fit));
            let chain = &mut self.chains[index];
            let loss = |chain: &Chain| chain.best.as_ref().map_or(f64::INFINITY, |fit| fit.loss);
            let before = loss(chain);
            chain.best = chain.best.take().into_iter().chain(fits).min_by(|a, b| a.loss.total_cmp(&b.loss));
            let gained = self.tolerance.is_better(loss(chain), before * (1.0 - PROGRESS));
            chain.idle = if gained { 0 } else { chain.idle + 1 };
            if chain.idle >= patience {
                self.endings.push(loss(chain));
                *chain = Chain::default();
            }
        }
        true
    }

    /// Says whether more generations on these rows would not help. A linear model has one optimum, so one
    /// chain tells.
    pub fn agree(&self) -> bool {
        let least = self.least_loss();
        let agreeing =
            self.endings.iter().filter(|&&loss| loss.is_finite() && self.tolerance.is_same(loss, least));
        (self.starts.model.nonlinear().next().is_none() && !self.endings.is_empty())
            || agreeing.count() >= AGREEING
            || self.endings.len() >= MAX_RESTARTS
    }
}
