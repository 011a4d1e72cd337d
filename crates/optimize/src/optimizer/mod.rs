//! The ask and tell over all runs. It keeps the best point, and holds the budget even in mid-generation.
//!
//! 1. [`ask`] decides which points come next, and restarts if the last run has ended.
//! 2. [`tell`] scores them, keeps the best, and passes them on to the present run.
//! 3. [`result`] gives the best point or the Pareto front, in the user's variables.
//!
//! [`device`] does the first two with the points on a GPU. Where evaluations are expensive, the [`schedule`] stands
//! between the caller and both. This file has the state, and the reasons to stop.

mod ask;
mod device;
mod result;
mod schedule;
mod tell;

use evolute_core::{Rng, Stop};
use serde::{Deserialize, Serialize};

use crate::Settings;
use crate::archive::Archive;
use crate::method::Member;
use crate::methods::Run;
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::noise::Noise;
use crate::ranking::scales::Scales;
use crate::ranking::score::{EpsilonLevel, Score};
use crate::restarts::guided::Guided;
use crate::restarts::portfolio::Portfolio;
use crate::restarts::stagnation::Stagnation;
use crate::space::Space;
use crate::trials::Trials;

pub use result::Solution;
use schedule::Schedule;

/// `Asked` holds points that wait for their values.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Asked {
    /// This many are asked for, which is fewer than were made if the budget ends among them.
    count: usize,
    made: usize,
    /// The points are here if they are no method's, but re-evaluations or probes of the scales.
    #[serde(rename = "contest")]
    own_points: Option<Vec<f64>>,
}

impl Asked {
    /// Asks for as many of the points that were `made` as the `left` evaluations allow.
    fn new(made: usize, left: u64, own_points: Option<Vec<f64>>) -> Self {
        Self { count: left.min(made as u64) as usize, made, own_points }
    }
}

/// `Optimizer` is the whole state of an optimisation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Optimizer {
    settings: Settings,
    space: Space,
    portfolio: Portfolio,
    run: Option<Run>,
    /// This says whether `run` has ended.
    ended: bool,
    level: EpsilonLevel,
    #[serde(rename = "stall")]
    stagnation: Stagnation,
    noise: Option<Noise>,
    /// There are some once equalities have been told, if the tolerance follows them.
    #[serde(default)]
    scales: Option<Scales>,
    /// This is the largest size of a generation's best value.
    #[serde(default)]
    magnitude: f64,
    trials: Trials,
    asked: Option<Asked>,
    /// These are the asked points as variables, unless they are that already.
    decoded: Vec<f64>,
    best: Option<EvaluatedPoint>,
    /// This is the best score of the present run.
    run_best: Score,
    /// The last gain that was more than rounding came after this many evaluations.
    last_gain: u64,
    /// This many runs have ended at the best value since then.
    #[serde(rename = "agreeing")]
    agreeing_runs: u32,
    evaluations: u64,
    generations: u64,
    /// This many more generations were answered from the archive alone.
    #[serde(default)]
    recalled: u64,
    /// This chooses the runs in place of `portfolio`, while there is one.
    #[serde(default)]
    guided: Option<Guided>,
    /// Without one, a generation is asked for and told whole, and nothing is added to `archive`.
    #[serde(default)]
    schedule: Option<Schedule>,
    #[serde(default)]
    archive: Archive,
    /// This is the front of the points that are in no population, such as those that a model chose.
    #[serde(default)]
    other_front: Vec<Member>,
}

impl Optimizer {
    /// Returns an optimiser that has evaluated nothing.
    pub fn new(space: Space, settings: Settings) -> Self {
        let guided = Guided::new(&settings, space.dimensions());
        let keeps_archive =
            settings.expensive || guided.is_some() || settings.algorithm.properties().fits_models;
        Self {
            guided,
            schedule: keeps_archive.then(Schedule::default),
            archive: Archive::default(),
            recalled: 0,
            other_front: Vec::new(),
            portfolio: Portfolio::new(&settings, space.dimensions()),
            noise: settings.noisy.then(Noise::default),
            settings,
            space,
            run: None,
            ended: true,
            level: EpsilonLevel::STRICT,
            stagnation: Stagnation::default(),
            scales: None,
            magnitude: 0.0,
            trials: Trials::default(),
            asked: None,
            decoded: Vec::new(),
            best: None,
            run_best: Score::WORST,
            last_gain: 0,
            agreeing_runs: 0,
            evaluations: 0,
            generations: 0,
        }
    }

    /// Replaces the limits, for a run that resumes. Those of its points that are asked for follow suit.
    pub fn set_limits(&mut self, max_evaluations: Option<u64>, target: Option<f64>) {
        self.settings.max_evaluations = max_evaluations.map(|most| most.max(self.evaluations));
        self.settings.target = target;
        if self.schedule.is_some() {
            return self.withdraw_beyond_budget();
        }
        let left = self.left();
        if left == 0 {
            self.asked = None;
        }
        if let Some(asked) = &mut self.asked {
            asked.count = left.min(asked.made as u64) as usize;
        }
        self.decode();
    }

    /// Returns whether to tell `count` values would leave some of the generation's points without one.
    pub fn would_cut(&self, count: usize) -> bool {
        self.schedule.is_none() && self.asked.as_ref().is_some_and(|asked| count < asked.made)
    }

    /// Returns whether the next points measure the constraints' scales. They are asked for and told on the
    /// host, and until then the best point is not known to be feasible.
    pub fn is_probing(&self) -> bool {
        self.scales.as_ref().is_some_and(|scales| scales.is_due) && self.left() > 0
    }

    /// Returns the evaluations that the budget still allows.
    pub fn left(&self) -> u64 {
        self.settings.max_evaluations.map_or(u64::MAX, |most| most.saturating_sub(self.evaluations))
    }

    fn incumbent(&self) -> Score {
        // A lucky value is no measure of what a run can reach.
        match &self.best {
            Some(best) if !self.settings.noisy => best.score,
            _ => Score::WORST,
        }
    }

    /// Returns how far from 0 an equality holds at present.
    fn tolerance_of(&self, equality: usize) -> f64 {
        self.scales.as_ref().map_or(self.settings.tolerance, |scales| scales.tolerance_of(equality))
    }

    /// Values below this size count as alike: 0.001, or less if the objective never reaches 1.
    fn least_size(&self) -> f64 {
        1e-3 * self.magnitude.min(1.0)
    }

    fn is_level_with_best(&self, score: Score) -> bool {
        score.is_near(self.incumbent(), 1e-12, self.least_size())
    }

    /// Returns why there is no reason to go on, if there is none.
    pub fn finished(&self) -> Option<Stop> {
        let reaches = |target: f64| {
            let measured = self.noise.as_ref().is_none_or(Noise::has_reevaluated) && !self.is_probing();
            let reaches = |best: &EvaluatedPoint| {
                best.score.violation == 0.0 && best.score.value <= self.signed(target)
            };
            measured && self.leader().is_some_and(reaches)
        };
        if self.settings.target.is_some_and(reaches) {
            Some(Stop::Target)
        } else if self.left() == 0 {
            Some(Stop::Evaluations)
        } else if (self.space.dimensions() == 0 && self.evaluations > 0) || self.is_exhausted() {
            Some(Stop::Converged)
        } else {
            None
        }
    }

    /// Returns whether models choose the next points, which they do one at a time unless more are asked for.
    pub fn fits_models(&self) -> bool {
        self.guided.is_some() || self.settings.algorithm.properties().fits_models
    }

    /// Returns whether every point that there is has been evaluated.
    pub fn is_exhausted(&self) -> bool {
        !self.settings.noisy
            && !self.archive.is_empty()
            && self.archive.distinct() as f64 >= self.space.cardinality()
    }

    /// Returns the random numbers for one `purpose` in the present generation.
    fn stream(&self, purpose: u64) -> Rng {
        // A run that starts over from a longer history has had no more generations, and must draw other points.
        let replanned = if self.replans_for_new_points() { self.evaluations } else { 0 };
        Rng::stream(self.settings.seed, &[self.generations + self.recalled + replanned, purpose])
    }

    /// Returns whether so many restarts have ended at the best value, and it has stood for so long, that a
    /// better one is unlikely.
    pub fn restarts_agree(&self) -> bool {
        let least = 20_000 * self.space.dimensions().min(50) as u64;
        self.agreeing_runs >= 8 && self.evaluations >= least.max(10 * self.last_gain)
    }

    fn signed(&self, value: f64) -> f64 {
        if self.settings.maximize { -value } else { value }
    }

    /// Returns the options.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the variables.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Returns the number of points that have been told.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    /// Returns the number of batches that have been told.
    pub fn generations(&self) -> u64 {
        self.generations
    }
}
