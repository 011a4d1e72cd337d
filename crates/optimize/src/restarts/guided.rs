//! Chooses the runs of `auto` for as long as models guide it: while evaluations are worth more than a fit.
//!
//! Gaussian processes open the search. A trust region follows from each best point that it has not seen, and
//! converges in a few steps if the objective is smooth there. Jitter, rounded values and plateaus end it soon,
//! because its models stop predicting. The rest of the budget goes by turns to lq-CMA-ES, which minds none of those,
//! to more Gaussian processes, and to trust regions from new starts.

use serde::{Deserialize, Serialize};

use super::portfolio::log_uniform;
use crate::method::Context;
use crate::methods::Run;
use crate::methods::bayesian::{Bayesian, SPARE_DESIGN};
use crate::methods::cma_es::{self, CmaEs};
use crate::methods::lq_cma_es::LqCmaEs;
use crate::methods::trust_region::TrustRegion;
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::space::Space;
use crate::{Algorithm, MOST_MODELLED, Settings};

/// Gaussian processes alone take so many evaluations of a noisy objective, or of several objectives.
const MOST_BAYESIAN: u64 = 400;
/// Each objective has a process of its own, so there may be this many.
const MOST_OBJECTIVES: usize = 6;
/// Each run of lq-CMA-ES has this many times the population of the one before.
const GROWTH: f64 = 1.6;
/// An integer with fewer values than this is too coarse for methods that follow slopes.
const COARSE: f64 = 8.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guided {
    /// Models guide this many evaluations.
    until: u64,
    /// This is the best point as it was after the last run that converged.
    polished: Option<Vec<f64>>,
    /// This says whether points that no run asked for have been told since the last run began.
    has_news: bool,
    turns: u32,
    cma_es_runs: i32,
}

impl Guided {
    /// Returns the plan for a search, if models are to guide any of it.
    pub fn new(settings: &Settings, dimensions: usize) -> Option<Self> {
        let Settings { algorithm, objectives, population, noisy, expensive, max_evaluations, .. } = *settings;
        let n = dimensions as u64;
        if algorithm != Algorithm::Auto
            || population.is_some()
            || objectives > MOST_OBJECTIVES
            || !(1..=MOST_MODELLED).contains(&dimensions)
        {
            return None;
        }
        // A small budget is guided whole. Of a large or open one only a start is, which takes about a second.
        let (small, start) = match (noisy, objectives) {
            (true, _) => (MOST_BAYESIAN, 0),
            (false, 1) if expensive => ((1000 * n).min(10_000), (200 * n).min(20_000 / n)),
            (false, 1) => ((200 * n).min(2_000), 0),
            (false, _) => (MOST_BAYESIAN, 150),
        };
        let until = match max_evaluations {
            Some(budget) if budget <= small => budget,
            _ if expensive && start > 0 => start,
            _ => return None,
        };
        Some(Self { until, polished: None, has_news: false, turns: 0, cma_es_runs: 0 })
    }

    /// Returns whether to leave the search to the portfolio, after so many `evaluations` of which the last were `idle`.
    pub fn is_over(&self, evaluations: u64, idle: u64, dimensions: usize) -> bool {
        evaluations >= self.until || idle > 60 * dimensions as u64 + 200
    }

    /// Lets Gaussian processes go next, which make the most of points from elsewhere.
    pub fn hear_news(&mut self) {
        self.has_news = true;
    }

    /// Returns the run to follow `last`, after so many `evaluations`.
    pub fn next(
        &mut self,
        settings: &Settings,
        context: &mut Context<'_>,
        last: Option<&Run>,
        best: Option<&EvaluatedPoint>,
        evaluations: u64,
    ) -> Run {
        let space = context.space;
        let n = space.dimensions();
        let known = context.archive.len();
        let left = (self.until - evaluations) as usize;
        let bayesian = |count: usize| Run::Bayesian(Box::new(Bayesian::new(known + count)));
        if settings.noisy || settings.objectives > 1 {
            return bayesian(left);
        }
        let coarse = (0..n).filter(|&at| is_coarse(space, at)).count();
        // Only a trust region can meet an equality, so it must have time.
        let fifths = if best.is_some_and(|best| !best.equalities.is_empty()) { 1 } else { 3 };
        let opening = (4 * n + 15 * coarse + 15).min(self.until as usize * fifths / 5);
        let has_news = std::mem::take(&mut self.has_news);
        let Some(best) = best.filter(|_| known >= opening) else {
            // The design comes by itself, and shows what kind of problem this is.
            return bayesian(if known == 0 {
                (n + SPARE_DESIGN).min(opening / 2 + SPARE_DESIGN)
            } else {
                opening.saturating_sub(known).max(n + 1)
            });
        };
        if has_news && best.equalities.is_empty() {
            return bayesian(n + 5);
        }
        if matches!(last, Some(Run::TrustRegion(_))) {
            self.polished = Some(best.point.clone());
        }
        let suits_cma_es = left >= 30 * n + 100 && 2 * coarse < n && n > 1 && best.equalities.is_empty();
        // Its radii are this share of the usual steps.
        let trust_region = |context: &Context<'_>, start: &[f64], share: f64| {
            let radii: Vec<f64> = space.step.iter().map(|step| share * step).collect();
            let method = TrustRegion::new(context, start, &radii);
            // Only on a constraint does it converge more exactly than CMA-ES.
            let is_brief = suits_cma_es && best.inequalities.is_empty();
            Run::TrustRegion(Box::new(if is_brief { method.brief() } else { method }))
        };
        if self.polished.as_ref() != Some(&best.point) && coarse < n && 2 * left > 5 * (n - coarse) + 6 {
            let has_converged = matches!(last, Some(Run::LqCmaEs(_)));
            let share = if has_converged { 0.0 } else { 0.5 * spacing(context, &best.point) };
            return trust_region(context, &best.point, share.clamp(0.01, 0.6));
        }
        self.turns += 1;
        match self.turns % 3 {
            1 if suits_cma_es => self.lq_cma_es(context, last, &best.point, left),
            0 if coarse == 0 && left > 15 * n && context.rng.chance(0.5) => {
                let start = space.sample(1, None, &mut context.rng);
                trust_region(context, &start, 0.5)
            }
            0 if coarse < n && left > 6 * n => {
                let share = log_uniform(&mut context.rng, 0.1, 1.0);
                trust_region(context, &best.point, share)
            }
            _ => bayesian(3 * n / 2 + 5 * coarse + 10),
        }
    }

    /// The first run goes on from the `best` point, in the shape that a trust region has learnt there. It takes short
    /// steps if that was still on its way. Later runs start afresh, each with a larger population.
    fn lq_cma_es(&mut self, context: &mut Context<'_>, last: Option<&Run>, best: &[f64], left: usize) -> Run {
        let space = context.space;
        let n = space.dimensions();
        let usual = cma_es::default_population(n);
        let grown = (usual as f64 * GROWTH.powi(self.cma_es_runs)) as usize;
        let size = grown.min(left / (4 * n)).max(usual);
        let around = |start: &[f64], share: f64| {
            CmaEs::new(space, start, space.step.iter().map(|step| share * step).collect(), size)
        };
        let strategy = match last {
            _ if self.cma_es_runs > 0 => around(&space.sample(1, None, &mut context.rng), 1.0),
            Some(Run::TrustRegion(last)) => {
                let strategy = around(best, if last.is_out_of_steps() { 0.12 } else { 0.7 });
                last.shape(n).into_iter().fold(strategy, CmaEs::shaped)
            }
            _ => around(best, 0.7),
        };
        self.cma_es_runs += 1;
        Run::LqCmaEs(Box::new(LqCmaEs::new(strategy)))
    }
}

fn is_coarse(space: &Space, at: usize) -> bool {
    space.is_unordered(at) || COARSE * space.integer_step(at, space.start[at]) > space.width(at)
}

/// Returns the distance from `point` within which the archive has a point for each coordinate, in usual steps.
fn spacing(context: &Context<'_>, point: &[f64]) -> f64 {
    let space = context.space;
    let fine: Vec<usize> = (0..point.len()).filter(|&at| !is_coarse(space, at)).collect();
    let distance = |other: &[f64]| {
        fine.iter().map(|&at| ((other[at] - point[at]) / space.step[at]).powi(2)).sum::<f64>().sqrt()
    };
    let mut distances: Vec<f64> =
        context.archive.iter().map(|evaluation| distance(&evaluation.point)).collect();
    distances.sort_unstable_by(f64::total_cmp);
    distances.get(fine.len() + 1).copied().filter(|distance| !distance.is_nan()).unwrap_or(f64::INFINITY)
}
