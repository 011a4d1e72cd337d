//! L-SHADE (Tanabe and Fukunaga, 2014): differential evolution that draws its scale and crossover
//! rate around values that worked, and shrinks its population over a given number of evaluations.
//!
//! Members and the archive are numbers of kept points, so a replaced parent is never copied.

use std::f64::consts::FRAC_PI_2;

use evolute_core::{DifferentialTrial, Generation, Rng, Update};
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::ranking::score::Score;
use crate::restarts::stagnation::Patience;
use crate::trials;

const LEAST_POPULATION: usize = 4;
const MEMORY: usize = 6;
/// This is the share of the population from which the point to move toward is drawn.
const ELITE: f64 = 0.11;
/// This is the size of the archive over that of the population.
const ARCHIVE: f64 = 1.4;

/// Returns the paper's 18 points a variable, if `horizon` evaluations are enough for those to converge.
pub(crate) fn default_population(dimensions: usize, horizon: u64) -> usize {
    (18 * dimensions).min((horizon / 200) as usize).clamp(10, 1000)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct ControlParameters {
    scale: f64,
    rate: f64,
}

impl ControlParameters {
    fn near(self, rng: &mut Rng) -> Self {
        let cauchy = std::iter::repeat_with(|| self.scale + 0.1 * rng.uniform(-FRAC_PI_2, FRAC_PI_2).tan());
        let scale = cauchy.into_iter().find(|scale| *scale > 0.0).unwrap_or(self.scale).min(1.0);
        Self { scale, rate: (self.rate + 0.1 * rng.normal()).clamp(0.0, 1.0) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LShade {
    start: Option<Vec<f64>>,
    first_population: usize,
    horizon: u64,
    spent: u64,
    members: Vec<(u32, Score)>,
    archive: Vec<u32>,
    /// These are kept points that are neither members nor archived.
    unused: Vec<u32>,
    memory: Vec<ControlParameters>,
    /// Each trial of the present generation was made with one of these.
    controls: Vec<ControlParameters>,
    keep: Vec<[u32; 2]>,
}

impl NamedMethod for LShade {
    const NAMES: &[&str] = &["l-shade", "de", "differential-evolution"];
    const RUNS_ON_DEVICES: bool = true;

    fn start(Restart { start, population, horizon }: Restart, context: &mut Context<'_>) -> Self {
        let population = population.unwrap_or(default_population(context.space.dimensions(), horizon));
        Self {
            start,
            first_population: population,
            horizon,
            spent: 0,
            members: Vec::new(),
            archive: Vec::new(),
            unused: Vec::new(),
            memory: vec![ControlParameters { scale: 0.5, rate: 0.5 }; MEMORY],
            controls: Vec::new(),
            keep: Vec::new(),
        }
    }
}

impl LShade {
    /// Draws the vectors and the parameters of each trial, for current-to-pbest/1 with binomial crossover.
    fn draw_trials(&mut self, context: &mut Context<'_>) -> Vec<DifferentialTrial> {
        let Context { space, level, rng, .. } = context;
        let count = self.members.len();
        let elite = ((ELITE * count as f64).round() as usize).max(2);
        self.members.select_nth_unstable_by(elite, |&(_, a), &(_, b)| level.order(a, b));
        self.controls = (0..count).map(|_| rng.pick(&self.memory).near(rng)).collect();
        let row = |at: usize| match self.members.get(at) {
            Some(&(row, _)) => row,
            None => self.archive[at - count],
        };
        let trial = |(parent, control): (usize, &ControlParameters)| {
            let mut other = |among: usize, taken: usize| loop {
                match rng.below(among) {
                    other if other != parent && other != taken => break other,
                    _ => {}
                }
            };
            let plus = other(count, parent);
            DifferentialTrial {
                parent: row(parent),
                plus: row(plus),
                minus: row(other(count + self.archive.len(), plus)),
                best: row(rng.below(elite)),
                scale: control.scale,
                rate: (control.rate * f64::from(u32::MAX)) as u32,
                forced: rng.below(space.dimensions()) as u32,
            }
        };
        self.controls.iter().enumerate().map(trial).collect()
    }

    /// Replaces the oldest memory by Lehmer means, weighted by the gain that each control brought.
    fn remember(&mut self, successes: &[(ControlParameters, f64)]) {
        let Some(largest) = successes.iter().map(|(_, gain)| *gain).reduce(f64::max) else { return };
        let mean = |part: fn(&ControlParameters) -> f64| {
            let sum = |power| {
                successes
                    .iter()
                    .map(|(control, gain)| gain / largest * part(control).powi(power))
                    .sum::<f64>()
            };
            sum(2) / sum(1).max(f64::MIN_POSITIVE)
        };
        self.memory.rotate_left(1);
        self.memory[MEMORY - 1] = ControlParameters { scale: mean(|c| c.scale), rate: mean(|c| c.rate) };
    }

    fn shrink(&mut self, context: &mut Context<'_>) {
        let left = 1.0 - self.spent as f64 / self.horizon as f64;
        let count =
            LEAST_POPULATION + ((self.first_population - LEAST_POPULATION) as f64 * left).round() as usize;
        if count < self.members.len() {
            self.members.select_nth_unstable_by(count, |&(_, a), &(_, b)| context.level.order(a, b));
            self.members.truncate(count);
        }
        while self.archive.len() as f64 > ARCHIVE * count as f64 {
            self.unused.push(self.archive.swap_remove(context.rng.below(self.archive.len())));
        }
    }
}

impl Method for LShade {
    fn ask(&mut self, context: &mut Context<'_>, _: &mut Vec<f64>) -> Option<Generation> {
        let update = if self.members.is_empty() {
            // Room for the members, the archive, and a generation in which every trial wins.
            let count = self.first_population;
            let kept = (count as f64 * (2.0 + ARCHIVE)) as usize + 1;
            self.unused = (0..kept as u32).rev().collect();
            trials::uniform_update(context.space, count, kept, self.start.take())
        } else {
            Update::DifferentialEvolution(self.draw_trials(context))
        };
        Some(Generation { keep: std::mem::take(&mut self.keep), key: context.rng.bits() as u32, update })
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let mut successes = Vec::new();
        for (trial, &score) in evaluated.scores.iter().enumerate() {
            let parent = self.members.get(trial).copied();
            if parent.is_some_and(|(_, parent)| context.level.beats(parent, score)) {
                continue;
            }
            let row = self.unused.pop().expect("there is room for every trial");
            self.keep.push([trial as u32, row]);
            let Some((parent_row, parent)) = parent else {
                self.members.push((row, score));
                continue;
            };
            self.members[trial] = (row, score);
            self.archive.push(parent_row);
            // Leaving a point that is not finite is an infinite gain, which would make the means NaN.
            let gain = context.level.gap(score, parent);
            if gain > 0.0 && gain.is_finite() {
                successes.push((self.controls[trial], gain));
            }
        }
        self.spent += evaluated.scores.len() as u64;
        self.remember(&successes);
        self.shrink(context);
        Status::finished_if(self.spent >= self.horizon)
    }

    fn patience(&self) -> Option<Patience> {
        // It often pauses for long, and its horizon ends it anyway.
        Some(Patience { span: 20, spans: 200 })
    }
}
