//! The global search: chains of local fits, each restarted when it stops gaining.
//!
//! In a generation a chain screens many starts by one linear solve each, and runs
//! Levenberg-Marquardt from a few. Most starts keep the chain's best values and redraw one part, so
//! a sum of peaks or waves is found a term at a time. Chains share nothing, which makes the number
//! that end at one optimum evidence that there is no better one.

use evolute_core::{BackendError, Expr, Fit, Fitter, Rng, Search, Stop};
use rayon::prelude::*;

use crate::model::Model;
use crate::plainness::Plainness;
use crate::rows::Rows;
use crate::starts::Starts;

const CHAINS: usize = 8;
const SCREENED: usize = 48;
const STEPS: usize = 30;
/// The share of its loss that a chain must gain to count as making progress.
const PROGRESS: f64 = 1e-3;
/// The search is over when this many chains have ended at the best optimum,
const AGREEING: usize = 24;
/// or when this many have ended since it was found.
const FRUITLESS: usize = 200;
/// The variances of one row's noise that a wave must explain beyond its rivals, if it is faster than
/// the rows. Rounding in the inputs lets some alias of the true wave fit a little better by chance.
const ALIAS_MARGIN: f64 = 10.0;
/// The most optima that are compared on all rows.
const FINALISTS: usize = 6;

/// Decides whether two losses are the same.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    /// The residual that rounding alone may leave.
    rounding: f64,
}

impl Tolerance {
    pub fn of(rows: &Rows) -> Self {
        let size = rows.target.iter().map(|value| value.abs()).sum::<f64>() / rows.count() as f64;
        Self { rounding: 1e-13 * size }
    }

    pub fn is_better(self, loss: f64, than: f64) -> bool {
        loss.sqrt() * (1.0 + 1e-7) + self.rounding < than.sqrt()
    }

    pub fn is_same(self, loss: f64, other: f64) -> bool {
        !self.is_better(loss, other) && !self.is_better(other, loss)
    }
}

#[derive(Default)]
struct Chain {
    best: Option<Fit>,
    /// Generations without progress.
    idle: usize,
}

pub(crate) struct Chains<'a> {
    model: &'a Model,
    starts: Starts<'a>,
    fitter: &'a dyn Fitter,
    tolerance: Tolerance,
    /// What the loss of such a wave is multiplied by.
    handicap: f64,
    seed: u64,
    generation: u64,
    chains: Vec<Chain>,
    /// The best few different optima, best first.
    optima: Vec<Fit>,
    /// The losses at which chains have ended since the best optimum was found.
    endings: Vec<f64>,
}

impl<'a> Chains<'a> {
    pub fn new(model: &'a Model, rows: &'a Rows, fitter: &'a dyn Fitter, seed: u64) -> Self {
        Self {
            model,
            starts: Starts::new(model, rows),
            fitter,
            tolerance: Tolerance::of(rows),
            handicap: 1.0 + ALIAS_MARGIN / rows.count() as f64,
            seed,
            generation: 0,
            chains: (0..CHAINS).map(|_| Chain::default()).collect(),
            optima: Vec::new(),
            endings: Vec::new(),
        }
    }

    pub fn least_loss(&self) -> f64 {
        self.optima.first().map_or(f64::INFINITY, |fit| fit.loss)
    }

    /// The best fit on all rows, which `fitter` holds. Optima that are close to the best on the
    /// sample may be its betters there, or turn out to be its equals.
    pub fn winner(mut self, fitter: &dyn Fitter) -> Option<Expr> {
        let close = self.optima.iter().filter(|fit| fit.loss <= 1.5 * self.least_loss());
        let mut finalists: Vec<Fit> = close.map(|fit| self.model.fit(fit.expr.clone(), STEPS)).collect();
        self.descend(fitter, &mut finalists);
        self.optima.clear();
        finalists.iter().for_each(|fit| self.record(fit));
        self.optima.into_iter().next().map(|fit| fit.expr)
    }

    /// The local optima that one chain reaches in this generation.
    fn explore(&self, best: Option<&Expr>, rng: &mut Rng) -> Vec<Fit> {
        let start = |_| {
            let expr = match best {
                Some(best) if rng.chance(0.75) => self.starts.varied(best, rng),
                _ => self.starts.fresh(rng),
            };
            // A bar of 0 spares the pass that would confirm the loss.
            Fit { steps: 0, bar: 0.0, ..Fit::new(expr, self.model.linear.clone()) }
        };
        let mut screened: Vec<Fit> = (0..SCREENED).map(start).collect();
        self.descend(self.fitter, &mut screened);
        // The best of each of several groups, and not the best overall, which tend to be alike.
        let groups =
            [0..1, 1..4, 4..16, 16..SCREENED].map(|group| screened.iter().take(group.end).skip(group.start));
        let chosen = groups.into_iter().filter_map(|group| group.min_by(|a, b| a.loss.total_cmp(&b.loss)));
        let request = |expr: &Expr| Fit { tolerance: 1e-10, ..self.model.fit(expr.clone(), STEPS) };
        let mut fits: Vec<Fit> = best.into_iter().chain(chosen.map(|fit| &fit.expr)).map(request).collect();
        self.descend(self.fitter, &mut fits);
        fits
    }

    /// Runs the fits, and keeps the finite ones with the losses by which they are to be compared.
    fn descend(&self, fitter: &dyn Fitter, fits: &mut Vec<Fit>) {
        self.model.descend(fitter, fits);
        for fit in fits.iter_mut() {
            if self.starts.waves(&fit.expr).any(|(turns, most)| turns > most) {
                fit.loss *= self.handicap;
            }
        }
        fits.retain(|fit| fit.loss.is_finite());
    }

    fn record(&mut self, fit: &Fit) {
        if self.tolerance.is_better(fit.loss, self.least_loss()) {
            self.endings.clear();
        }
        let plainness = |fit: &Fit| Plainness::of(self.model, &self.starts, &fit.expr);
        match self.optima.iter().position(|known| self.tolerance.is_same(known.loss, fit.loss)) {
            Some(same) if plainness(fit) < plainness(&self.optima[same]) => self.optima[same] = fit.clone(),
            Some(_) => return,
            None => self.optima.push(fit.clone()),
        }
        self.optima.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        self.optima.truncate(FINALISTS);
    }
}

impl Search for Chains<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let explore = |(index, chain): (usize, &Chain)| {
            let mut rng = Rng::stream(self.seed, &[self.generation, index as u64]);
            self.explore(chain.best.as_ref().map(|fit| &fit.expr), &mut rng)
        };
        let found: Vec<Vec<Fit>> = self.chains.par_iter().enumerate().map(explore).collect();
        let patience = 3 + 2 * self.model.nonlinear().count();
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
        self.generation += 1;
        Ok(())
    }

    fn solved(&self) -> bool {
        let least = self.least_loss();
        let agreeing =
            self.endings.iter().filter(|&&loss| loss.is_finite() && self.tolerance.is_same(loss, least));
        agreeing.count() >= AGREEING || self.endings.len() >= FRUITLESS
    }

    fn reason(&self) -> Stop {
        Stop::Converged
    }
}
