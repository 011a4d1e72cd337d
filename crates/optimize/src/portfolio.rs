//! Chooses the next run.
//!
//! Each kind of run has a share of the evaluations, and the kind that is furthest below its share
//! goes next. CMA-ES's two kinds are those of BIPOP (Hansen, 2009). `auto` has all kinds, and
//! follows each run that finds a new best with a local finish.
//!
//! Shares follow success. Of the kinds that start afresh, the one with the best result is favoured.
//! Those that start from the best point would always be that one, so they are favoured only for as
//! long as they keep improving it.

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use crate::cma_es::{self, CmaEs};
use crate::coordinates::Coordinates;
use crate::fireworks::{self, Fireworks};
use crate::genetic::{self, Genetic};
use crate::l_shade::{self, LShade};
use crate::method::{Context, Run};
use crate::nsga_ii::{self, NsgaII};
use crate::optimizer::{Best, Settings};
use crate::quasi_newton::QuasiNewton;
use crate::score::{Level, Score};
use crate::space::Space;
use crate::swarm::{self, Swarm};
use crate::{Algorithm, MOST_COORDINATES};

/// Added to the share of a kind that is favoured.
const FAVOUR: f64 = 0.4;
/// A large run of CMA-ES has this many times the population of the one before.
const GROWTH: usize = 3;
/// Restarts do not grow a population past this many coordinates.
const MOST_GROWN: usize = MOST_COORDINATES / 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    /// A quasi-Newton descent from a new start.
    Local,
    /// The same from the best point.
    Finish,
    /// The same from the best point, after a jump in one coordinate or a small one in all.
    Hop,
    Coordinates,
    /// CMA-ES with a larger population each time.
    LargeCmaEs,
    /// CMA-ES with a small population, and often a small step.
    SmallCmaEs,
    /// CMA-ES from the best point, at a random scale.
    Zoom,
    LShade,
    Genetic,
    Swarm,
    Fireworks,
    NsgaII,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Account {
    kind: Kind,
    share: f64,
    spent: u64,
    runs: u32,
    best: Score,
    /// What it had spent at the end of its last run that improved on all before.
    spent_at_gain: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portfolio {
    accounts: Vec<Account>,
    /// The account of the present run.
    present: usize,
    /// The population of the latest large run of CMA-ES.
    large: usize,
    /// Whether the best point has yet to get a local finish.
    rough: bool,
    /// Whether the present run has improved on all before it by more than rounding.
    gained: bool,
}

impl Portfolio {
    pub fn new(settings: &Settings, dimensions: usize) -> Self {
        let shares: &[(Kind, f64)] = match settings.algorithm {
            Algorithm::Auto if settings.objectives > 1 => &[(Kind::NsgaII, 1.0)],
            Algorithm::Auto | Algorithm::CmaEs if settings.noisy => &[(Kind::LargeCmaEs, 1.0)],
            Algorithm::Auto => &[
                (Kind::Local, 0.1),
                (Kind::LargeCmaEs, 0.4),
                (Kind::Coordinates, 0.05),
                (Kind::SmallCmaEs, 0.07),
                (Kind::LShade, 0.1),
                (Kind::Hop, 0.07),
                (Kind::Zoom, 0.15),
                (Kind::Finish, 0.0),
            ],
            Algorithm::CmaEs => &[(Kind::LargeCmaEs, 0.6), (Kind::SmallCmaEs, 0.4)],
            Algorithm::LShade => &[(Kind::LShade, 1.0)],
            Algorithm::Genetic => &[(Kind::Genetic, 1.0)],
            Algorithm::Swarm => &[(Kind::Swarm, 1.0)],
            Algorithm::Fireworks => &[(Kind::Fireworks, 1.0)],
            Algorithm::NsgaII => &[(Kind::NsgaII, 1.0)],
        };
        let mut accounts: Vec<Account> = shares
            .iter()
            .map(|&(kind, share)| Account {
                kind,
                share,
                spent: 0,
                runs: 0,
                best: Score::WORST,
                spent_at_gain: 0,
            })
            .collect();
        // Kinds first run in their order. Among many variables a sweep of them is the quicker of these two.
        let affordable = settings.max_evaluations.is_none_or(|most| most >= 1000 * dimensions as u64);
        if accounts.len() > 2 && dimensions > 30 && affordable {
            accounts.swap(1, 2);
        }
        Self { accounts, present: 0, large: 0, rough: false, gained: false }
    }

    fn kind(&self) -> Kind {
        self.accounts[self.present].kind
    }

    fn finisher(&self) -> Option<usize> {
        self.accounts.iter().position(|account| account.kind == Kind::Finish).filter(|_| self.rough)
    }

    /// Books a generation of the present run. It may have `improved` on all before it, and `gained`
    /// more than rounding by that.
    pub fn spend(&mut self, evaluations: usize, best: Score, improved: bool, gained: bool) {
        let account = &mut self.accounts[self.present];
        account.spent += evaluations as u64;
        self.gained |= gained;
        if self.gained {
            account.spent_at_gain = account.spent;
        }
        if Level::STRICT.beats(best, account.best) {
            account.best = best;
        }
        if improved {
            self.rough = !matches!(account.kind, Kind::Local | Kind::Finish | Kind::Hop);
        }
    }

    /// The account that is furthest below its share.
    fn neediest(&self, least_size: f64) -> usize {
        let fresh = |account: &&Account| !matches!(account.kind, Kind::Finish | Kind::Hop | Kind::Zoom);
        let bests: Vec<Score> = self.accounts.iter().filter(fresh).map(|account| account.best).collect();
        let leader = bests[Level::STRICT.best(&bests)];
        let used = |account: &Account| {
            let favoured = if fresh(&account) {
                account.best.is_near(leader, 1e-7, least_size)
            } else {
                account.spent < 2 * account.spent_at_gain
            };
            account.spent as f64 / (account.share + if favoured { FAVOUR } else { 0.0 })
        };
        let shared = self.accounts.iter().enumerate().filter(|(_, account)| account.share > 0.0);
        shared.min_by(|a, b| used(a.1).total_cmp(&used(b.1))).map_or(0, |(at, _)| at)
    }

    /// Whether to end a run of CMA-ES that has equalities to follow. It can creep along a curved one
    /// for ever, where a descent or a larger population takes a few steps.
    pub fn is_creeping(&self, dimensions: usize) -> bool {
        let Account { kind, spent, runs, .. } = self.accounts[self.present];
        // With no descent to take over, a run has time to learn its whole matrix.
        let has_descent = self.accounts.iter().any(|account| account.kind == Kind::Finish);
        let patience = (150 * (dimensions as u64).pow(if has_descent { 1 } else { 2 }))
            .saturating_mul(u64::from(runs).pow(2));
        matches!(kind, Kind::LargeCmaEs | Kind::SmallCmaEs | Kind::Zoom) && spent > patience
    }

    /// Whether to cut the present run short, so that the `left` evaluations go to the finish.
    pub fn must_finish(&self, settings: &Settings, dimensions: usize, left: u64) -> bool {
        let reserve = (settings.max_evaluations.unwrap_or(0) / 10).min(50 * dimensions as u64 + 100);
        left <= reserve && left > 3 * dimensions as u64 && self.finisher().is_some()
    }

    /// The run to follow `last`, with `left` evaluations in the budget.
    pub fn next(
        &mut self,
        settings: &Settings,
        context: &mut Context<'_>,
        last: Option<Run>,
        best: Option<&Best>,
        left: u64,
    ) -> Run {
        self.present = self.finisher().unwrap_or_else(|| self.neediest(context.least_size));
        (self.rough, self.gained) = (false, false);
        let Account { kind, runs, .. } = self.accounts[self.present];
        self.accounts[self.present].runs += 1;

        let space = context.space;
        let n = space.dimensions();
        let given = (runs == 0 && space.has_start()).then(|| space.start.clone());
        let fresh = if runs == 0 { space.start.clone() } else { space.scatter(1, None, &mut context.rng) };
        let from_best = || best.map_or(&fresh, |best| &best.point).clone();
        let population = |default: usize| settings.population.unwrap_or(default);
        // A method that plans ahead, and has the budget to itself, plans for that. Else it plans for
        // twice as long each time.
        let horizon = match settings.max_evaluations {
            Some(_) if self.accounts.len() == 1 => left,
            _ => ((1000 * n).max(100 * population(0)) as u64)
                .saturating_mul(1 << runs.min(30))
                .min(left / 2 + 1),
        };
        let usual = population(cma_es::default_population(n));
        let deviations = |share: f64| (0..n).map(|at| share * space.width(at)).collect();
        let cma_es = |start: &[f64], deviations, size| {
            Run::CmaEs(Box::new(CmaEs::new(space, start, deviations, size)))
        };
        let descent = |start| Run::QuasiNewton(Box::new(QuasiNewton::new(start)));
        match kind {
            Kind::Local => descent(fresh),
            Kind::Finish => descent(from_best()),
            Kind::Hop => descent(hop(space, from_best(), &mut context.rng)),
            Kind::Coordinates => Run::Coordinates(Coordinates::new(fresh)),
            Kind::LargeCmaEs => {
                // A run that the budget cuts short gives nothing, and one takes about this many generations.
                let affordable = (left as f64 / (40.0 * (n as f64).sqrt())) as usize;
                let first = if settings.noisy { population(4 * usual) } else { usual };
                self.large = (GROWTH * self.large).min(affordable).min(MOST_GROWN / n).max(first);
                match last {
                    Some(Run::CmaEs(last)) if settings.noisy && last.is_sound() => {
                        Run::CmaEs(Box::new(last.grown(self.large)))
                    }
                    _ => cma_es(
                        &fresh,
                        if runs == 0 { space.step.clone() } else { deviations(0.2) },
                        self.large,
                    ),
                }
            }
            Kind::SmallCmaEs => {
                let power = context.rng.uniform(0.0, 1.0).powi(2);
                let size = usual as f64 * (self.large as f64 / (2 * usual) as f64).max(1.0).powf(power);
                cma_es(&fresh, deviations(log_uniform(&mut context.rng, 0.002, 0.2)), size as usize)
            }
            Kind::Zoom => {
                let size =
                    ((2.0 * usual as f64 * 1.5_f64.powi(runs as i32)) as usize).min(self.large).max(usual);
                cma_es(&from_best(), deviations(log_uniform(&mut context.rng, 0.002, 0.06)), size)
            }
            Kind::LShade => {
                Run::LShade(LShade::new(given, population(l_shade::default_population(n, horizon)), horizon))
            }
            Kind::Genetic => Run::Genetic(Genetic::new(given, population(genetic::DEFAULT_POPULATION))),
            Kind::Swarm => Run::Swarm(Swarm::new(given, population(swarm::DEFAULT_POPULATION))),
            Kind::Fireworks => {
                let sparks = population(fireworks::DEFAULT_POPULATION.min((horizon / 200) as usize));
                Run::Fireworks(Fireworks::new(context, given, sparks, horizon.max(10_000)))
            }
            Kind::NsgaII => Run::NsgaII(NsgaII::new(given, population(nsga_ii::DEFAULT_POPULATION))),
        }
    }

    /// The level with which the present run starts, if there are equalities.
    pub fn first_level(&self) -> Level {
        match self.kind() {
            Kind::Local | Kind::Finish | Kind::Hop | Kind::Coordinates => Level::STRICT,
            _ => Level(f64::MAX / 2.0),
        }
    }
}

/// `point` with one coordinate drawn afresh, or with all of them moved a little.
fn hop(space: &Space, mut point: Vec<f64>, rng: &mut Rng) -> Vec<f64> {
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

fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    rng.uniform(low.ln(), high.ln()).exp()
}
