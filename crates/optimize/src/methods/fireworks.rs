//! The loser-out tournament fireworks algorithm, LoTFWA (Li and Tan, 2018).
//!
//! Each firework throws sparks into a box, then one guiding spark, and moves to the best of them.
//! Its box grows after a success and shrinks after a failure. A firework that cannot catch the
//! leader at its present rate of improvement, in the generations that are left, starts again somewhere else.

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::ranking::score::Score;

/// A generation has this many sparks by default.
const DEFAULT_POPULATION: usize = 300;
const FIREWORKS: usize = 5;
/// A run plans for at least this many evaluations.
const LEAST_HORIZON: u64 = 10_000;
const GROWTH: f64 = 1.2;
const SHRINKAGE: f64 = 0.9;
/// The guiding spark points from the worst to the best of this many parts of the sparks.
const PARTS: usize = 5;
/// Below this share of the starting box, sparks differ by rounding alone.
const LEAST_AMPLITUDE: f64 = 1e-17;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Firework {
    position: Vec<f64>,
    score: Score,
    /// This is half the side of its box, as a share of the starting box.
    amplitude: f64,
    /// This is what its latest success gained.
    #[serde(rename = "pace")]
    last_gain: f64,
    /// This is the best of this generation's sparks so far.
    spark: (Vec<f64>, Score),
}

impl Firework {
    fn at(position: &[f64]) -> Self {
        let spark = (Vec::new(), Score::WORST);
        Self {
            position: position.to_vec(),
            score: Score::WORST,
            amplitude: 1.0,
            last_gain: f64::INFINITY,
            spark,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fireworks {
    fireworks: Vec<Firework>,
    /// Each firework throws this many sparks.
    sparks: usize,
    /// These are the guiding sparks, row by row, while they wait to be evaluated.
    guides: Vec<f64>,
    generations_left: u64,
}

impl NamedMethod for Fireworks {
    const NAMES: &[&str] = &["fireworks", "fwa", "lotfwa"];

    fn start(Restart { start, population, horizon }: Restart, context: &mut Context<'_>) -> Self {
        let population = population.unwrap_or(DEFAULT_POPULATION.min((horizon / 200) as usize));
        let horizon = horizon.max(LEAST_HORIZON);
        let positions = context.space.sample(FIREWORKS, start.as_deref(), &mut context.rng);
        let sparks = (population / FIREWORKS).max(PARTS);
        Self {
            fireworks: positions.chunks(context.space.dimensions()).map(Firework::at).collect(),
            sparks,
            guides: Vec::new(),
            generations_left: horizon.div_ceil(((sparks + 1) * FIREWORKS) as u64),
        }
    }
}

impl Fireworks {
    fn guide(&mut self, context: &Context<'_>, evaluated: &Evaluated<'_>) {
        let n = context.space.dimensions();
        let part = self.sparks / PARTS;
        let thrown = evaluated.points.chunks(self.sparks * n).zip(evaluated.scores.chunks(self.sparks));
        for (firework, (points, scores)) in self.fireworks.iter_mut().zip(thrown) {
            let ranking = context.level.ranking(scores);
            firework.spark = (points[ranking[0] * n..][..n].to_vec(), scores[ranking[0]]);
            self.guides.extend((0..n).map(|at| {
                let pairs = ranking.iter().zip(ranking.iter().rev()).take(part);
                let shift: f64 = pairs.map(|(good, bad)| points[good * n + at] - points[bad * n + at]).sum();
                context.space.clamp(at, firework.position[at] + shift / part as f64)
            }));
        }
    }

    fn select(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let Context { space, level, rng, .. } = context;
        let guides = evaluated.points.chunks(space.dimensions()).zip(evaluated.scores);
        for (firework, (guide, &guided)) in self.fireworks.iter_mut().zip(guides) {
            let (spark, sparked) = &firework.spark;
            let (position, score) =
                if level.beats(guided, *sparked) { (guide, guided) } else { (&**spark, *sparked) };
            if level.beats(score, firework.score) {
                firework.position.copy_from_slice(position);
                firework.last_gain = level.gap(score, firework.score);
                firework.score = score;
                firework.amplitude = (firework.amplitude * GROWTH).min(1e100);
            } else if score.is_finite() || firework.score.is_finite() {
                firework.amplitude *= SHRINKAGE;
            }
        }
        self.guides.clear();
        self.generations_left -= 1;
        let scores: Vec<Score> = self.fireworks.iter().map(|firework| firework.score).collect();
        let leader = level.best(&scores);
        let spent = self.fireworks[leader].amplitude < LEAST_AMPLITUDE;
        for firework in &mut self.fireworks {
            let behind = level.gap(scores[leader], firework.score);
            if firework.last_gain * (self.generations_left as f64) < behind {
                *firework = Firework::at(&space.sample(1, None, rng));
            }
        }
        Status::finished_if(spent || self.generations_left == 0)
    }
}

impl Method for Fireworks {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, rng, .. } = context;
        points.clone_from(&self.guides);
        if !self.guides.is_empty() {
            return None;
        }
        for firework in &self.fireworks {
            // A new firework's own position is its first spark.
            let new = firework.score == Score::WORST && firework.amplitude == 1.0;
            if new {
                points.extend_from_slice(&firework.position);
            }
            for _ in usize::from(new)..self.sparks {
                points.extend(firework.position.iter().enumerate().map(|(at, &x)| {
                    let reach = firework.amplitude * space.width(at);
                    space.clamp(at, rng.uniform(space.clamp(at, x - reach), space.clamp(at, x + reach)))
                }));
            }
        }
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        if !self.guides.is_empty() {
            return self.select(context, evaluated);
        }
        self.guide(context, evaluated);
        Status::Running
    }
}
