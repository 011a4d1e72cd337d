//! Chooses the next run.
//!
//! Each strategy has a share of the evaluations, and the strategy that is furthest below its share
//! goes next. CMA-ES's two strategies are those of BIPOP (Hansen, 2009). `auto` has all strategies, and
//! follows each run that finds a new best with a local polish.
//!
//! Shares follow success. Of the strategies that start afresh, the one with the best result is favoured.
//! Those that start from the best point would always be that one, so they are favoured only for as
//! long as they keep improving it.

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Restart};
use crate::methods::Run;
use crate::methods::cma_es::{self, CmaEs};
use crate::methods::coordinates::Coordinates;
use crate::methods::quasi_newton::QuasiNewton;
use crate::methods::vkd_cma::{self, VkdCma};
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::score::{EpsilonLevel, Score};
use crate::space::Space;
use crate::{Algorithm, MOST_COORDINATES, Settings};

/// This is added to the share of a strategy that is favoured.
const SUCCESS_BONUS: f64 = 0.55;
/// A large run of CMA-ES has this many times the population of the one before.
const GROWTH: usize = 4;
/// Restarts do not grow a population past this many coordinates.
const MOST_GROWN: usize = MOST_COORDINATES / 50;

/// `Strategy` is a method, and the way in which its runs start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Strategy {
    /// A quasi-Newton descent starts from a new point.
    #[serde(rename = "Local")]
    Multistart,
    /// A descent starts from the best point.
    #[serde(rename = "Finish")]
    Polish,
    /// A descent starts from the best point, after a jump in one coordinate or a small one in all.
    #[serde(rename = "Hop")]
    BasinHopping,
    /// A search along each coordinate starts from a new point.
    Coordinates,
    /// CMA-ES has a larger population each time.
    LargeCmaEs,
    /// CMA-ES has a small population, and often a small step.
    SmallCmaEs,
    /// CMA-ES starts from the best point, at a random scale.
    #[serde(rename = "Zoom")]
    LocalCmaEs,
    /// A method from the list in [`crate::methods`] starts as it sees fit.
    #[serde(untagged)]
    Named(Algorithm),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Allocation {
    #[serde(rename = "kind")]
    strategy: Strategy,
    share: f64,
    spent: u64,
    runs: u32,
    best: Score,
    /// This is what it had spent at the end of its last run that improved on all before.
    spent_at_gain: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portfolio {
    #[serde(rename = "accounts")]
    allocations: Vec<Allocation>,
    /// This is the allocation of the present run.
    present: usize,
    /// This is the population of the latest large run of CMA-ES.
    large: usize,
    /// This says whether the best point has yet to get a local polish.
    #[serde(rename = "rough")]
    needs_polish: bool,
    /// This says whether the present run has improved on all before it by more than rounding.
    gained: bool,
}

impl Portfolio {
    pub fn new(settings: &Settings, dimensions: usize) -> Self {
        let shares: &[(Strategy, f64)] = match settings.algorithm {
            Algorithm::Auto if settings.objectives > 1 => &[(Strategy::Named(Algorithm::NsgaII), 1.0)],
            Algorithm::Auto | Algorithm::CmaEs if settings.noisy => &[(Strategy::LargeCmaEs, 1.0)],
            Algorithm::Auto => &[
                (Strategy::Multistart, 0.08),
                (Strategy::LargeCmaEs, 0.4),
                (Strategy::Coordinates, 0.04),
                (Strategy::SmallCmaEs, 0.05),
                (Strategy::Named(Algorithm::LShade), 0.08),
                (Strategy::BasinHopping, 0.1),
                (Strategy::LocalCmaEs, 0.17),
                (Strategy::Polish, 0.0),
            ],
            Algorithm::CmaEs => &[(Strategy::LargeCmaEs, 0.6), (Strategy::SmallCmaEs, 0.4)],
            algorithm => &[(Strategy::Named(algorithm), 1.0)],
        };
        let mut allocations: Vec<Allocation> = shares
            .iter()
            .map(|&(strategy, share)| Allocation {
                strategy,
                share,
                spent: 0,
                runs: 0,
                best: Score::WORST,
                spent_at_gain: 0,
            })
            .collect();
        // Strategies first run in their order. Among many variables a sweep of them is the quicker of these two.
        let affordable = settings.max_evaluations.is_none_or(|most| most >= 1000 * dimensions as u64);
        if allocations.len() > 2 && dimensions > 30 && affordable {
            allocations.swap(1, 2);
        }
        Self { allocations, present: 0, large: 0, needs_polish: false, gained: false }
    }

    fn strategy(&self) -> Strategy {
        self.allocations[self.present].strategy
    }

    fn due_polish(&self) -> Option<usize> {
        if !self.needs_polish {
            return None;
        }
        self.allocations.iter().position(|allocation| allocation.strategy == Strategy::Polish)
    }

    /// Records a generation of the present run. It may have `improved` on all before it, and `gained`
    /// more than rounding by that.
    pub fn spend(&mut self, evaluations: usize, best: Score, improved: bool, gained: bool) {
        let allocation = &mut self.allocations[self.present];
        allocation.spent += evaluations as u64;
        self.gained |= gained;
        if self.gained {
            allocation.spent_at_gain = allocation.spent;
        }
        if EpsilonLevel::STRICT.beats(best, allocation.best) {
            allocation.best = best;
        }
        if improved {
            self.needs_polish = !matches!(
                allocation.strategy,
                Strategy::Multistart | Strategy::Polish | Strategy::BasinHopping
            );
        }
    }

    /// Returns the allocation that is furthest below its share.
    fn furthest_below_share(&self, least_size: f64) -> usize {
        let fresh = |allocation: &&Allocation| {
            !matches!(allocation.strategy, Strategy::Polish | Strategy::BasinHopping | Strategy::LocalCmaEs)
        };
        let bests: Vec<Score> =
            self.allocations.iter().filter(fresh).map(|allocation| allocation.best).collect();
        let leader = bests[EpsilonLevel::STRICT.best(&bests)];
        let used = |allocation: &Allocation| {
            let favoured = if fresh(&allocation) {
                allocation.best.is_near(leader, 1e-7, least_size)
            } else {
                allocation.spent < 2 * allocation.spent_at_gain
            };
            allocation.spent as f64 / (allocation.share + if favoured { SUCCESS_BONUS } else { 0.0 })
        };
        let shared = self.allocations.iter().enumerate().filter(|(_, allocation)| allocation.share > 0.0);
        shared.min_by(|(_, a), (_, b)| used(a).total_cmp(&used(b))).map_or(0, |(at, _)| at)
    }

    /// Returns whether to end a run of CMA-ES that has equalities to follow. It can creep along a curved one
    /// for ever, where a descent or a larger population takes a few steps.
    pub fn is_slow_on_equalities(&self, dimensions: usize) -> bool {
        let Allocation { strategy, spent, runs, .. } = self.allocations[self.present];
        // With no descent to take over, a run has time to learn its whole matrix.
        let has_descent = self.allocations.iter().any(|allocation| allocation.strategy == Strategy::Polish);
        let patience = (150 * (dimensions as u64).pow(if has_descent { 1 } else { 2 }))
            .saturating_mul(u64::from(runs).pow(2));
        matches!(strategy, Strategy::LargeCmaEs | Strategy::SmallCmaEs | Strategy::LocalCmaEs)
            && spent > patience
    }

    /// Returns whether to cut the present run short, so that the `left` evaluations go to the polish.
    pub fn must_polish(&self, settings: &Settings, dimensions: usize, left: u64) -> bool {
        let reserve = (settings.max_evaluations.unwrap_or(0) / 10).min(50 * dimensions as u64 + 100);
        left <= reserve && left > 3 * dimensions as u64 && self.due_polish().is_some()
    }

    /// Returns the run to follow `last`, with `left` evaluations in the budget.
    pub fn next(
        &mut self,
        settings: &Settings,
        context: &mut Context<'_>,
        last: Option<Run>,
        best: Option<&EvaluatedPoint>,
        left: u64,
    ) -> Run {
        self.present = self.due_polish().unwrap_or_else(|| self.furthest_below_share(context.least_size));
        self.needs_polish = false;
        self.gained = false;
        let Allocation { strategy, runs, .. } = self.allocations[self.present];
        self.allocations[self.present].runs += 1;

        let space = context.space;
        let n = space.dimensions();

        let fresh = if runs == 0 { space.start.clone() } else { space.sample(1, None, &mut context.rng) };
        let from_best = || best.map_or(&fresh, |best| &best.point).clone();
        let population = |default: usize| settings.population.unwrap_or(default);
        // A method that plans ahead, and has the budget to itself, plans for that. Else it plans for
        // twice as long each time.
        let horizon = match settings.max_evaluations {
            Some(_) if self.allocations.len() == 1 => left,
            _ => ((1400 * n).max(100 * population(0)) as u64)
                .saturating_mul(1 << runs.min(30))
                .min(left / 2 + 1),
        };
        // Each worker that is busy beside this one gets a point of every generation.
        let usual = population(cma_es::default_population(n).max(context.waiting.len() + 1));
        let deviations = |share: f64| (0..n).map(|at| share * space.width(at)).collect();
        let cma_es = |start: &[f64], deviations, size| {
            if n > cma_es::MOST_FULL && size <= vkd_cma::MOST_POPULATION && !settings.noisy {
                Run::VkdCma(Box::new(VkdCma::new(space, start, deviations, size)))
            } else {
                Run::CmaEs(Box::new(CmaEs::new(space, start, deviations, size)))
            }
        };
        let descent = |start| Run::QuasiNewton(Box::new(QuasiNewton::new(space, start)));
        match strategy {
            Strategy::Multistart => descent(fresh),
            Strategy::Polish => descent(from_best()),
            Strategy::BasinHopping => descent(hop(space, from_best(), &mut context.rng)),
            Strategy::Coordinates => Run::Coordinates(Box::new(Coordinates::new(fresh))),
            Strategy::LargeCmaEs => {
                // A run that the budget cuts short gives nothing, and one takes about this many generations.
                let affordable = (left as f64 / (36.0 * (n as f64).sqrt())) as usize;
                let first = if settings.noisy { population(4 * usual) } else { usual };
                self.large = (GROWTH * self.large).min(affordable).min(MOST_GROWN / n).max(first);
                match last {
                    Some(Run::CmaEs(last)) if settings.noisy && last.is_usable() => {
                        Run::CmaEs(Box::new(last.grown(self.large)))
                    }
                    // Where minima are many, the best so far is often near the global one, and a large population
                    // then needs no long steps.
                    _ if runs >= 2 && context.rng.chance(0.8) => {
                        cma_es(&from_best(), deviations(0.1), self.large)
                    }
                    _ => cma_es(
                        &fresh,
                        if runs == 0 { space.step.clone() } else { deviations(0.2) },
                        self.large,
                    ),
                }
            }
            Strategy::SmallCmaEs => {
                let power = context.rng.uniform(0.0, 1.0).powi(2);
                let size = usual as f64 * (self.large as f64 / (2 * usual) as f64).max(1.0).powf(power);
                cma_es(&fresh, deviations(log_uniform(&mut context.rng, 0.002, 0.15)), size as usize)
            }
            Strategy::LocalCmaEs => {
                let size =
                    ((2.0 * usual as f64 * 1.5_f64.powi(runs as i32)) as usize).min(self.large).max(usual);
                cma_es(&from_best(), deviations(log_uniform(&mut context.rng, 0.003, 0.06)), size)
            }
            Strategy::Named(algorithm) => {
                let start = if runs == 0 && space.has_start() { Some(space.start.clone()) } else { None };
                algorithm.start(Restart { start, population: settings.population, horizon }, context)
            }
        }
    }

    /// Returns the level with which the present run starts, if there are equalities.
    pub fn first_level(&self) -> EpsilonLevel {
        match self.strategy() {
            Strategy::Multistart | Strategy::Polish | Strategy::BasinHopping | Strategy::Coordinates => {
                EpsilonLevel::STRICT
            }
            _ => EpsilonLevel(f64::MAX / 2.0),
        }
    }
}

/// Returns `point` with one coordinate drawn afresh, or with all of them moved a little.
pub(crate) fn hop(space: &Space, mut point: Vec<f64>, rng: &mut Rng) -> Vec<f64> {
    if rng.chance(0.7) {
        let at = rng.below(point.len());
        point[at] = space.uniform(at, rng);
    } else {
        let reach = log_uniform(rng, 0.01, 0.2);
        for (at, x) in point.iter_mut().enumerate() {
            *x = space.clamp(at, *x + reach * space.width(at) * rng.normal());
        }
    }
    point
}

pub(super) fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    rng.uniform(low.ln(), high.ln()).exp()
}
