//! CMA-ES with a linear-quadratic surrogate (Hansen, 2019).
//!
//! A [regression] on the latest evaluations ranks each population. Its best points are evaluated, more and more
//! of them, until the model ranks the latest evaluations as their values do. CMA-ES then goes by the model's
//! ranks, and the model's own minimum joins the next population. Where no quadratic fits, as under jitter or on a
//! plateau, every point is evaluated and this is plain CMA-ES.
//!
//! Inequalities are modelled too. Equalities have too little width for that.

use std::collections::VecDeque;

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use super::cma_es::{self, CmaEs};
use crate::archive::PointOutputs;
use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::models::matrix::Matrix;
use crate::models::quadratic::Quadratic;
use crate::models::regression;
use crate::models::subproblem::{Ball, Linear};
use crate::ranking::score::{EpsilonLevel, Score};
use crate::restarts::stagnation::Stagnation;

/// It keeps so many evaluations for each coefficient, and fits the next share of them that are best.
const SAMPLES_PER_TERM: f64 = 1.6;
const FITTED_SHARE: f64 = 0.8;
/// The model ranks a population once it agrees this well with at least the next number of evaluations.
const ENOUGH_AGREEMENT: f64 = 0.83;
const LEAST_COMPARED: usize = 13;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    point: Vec<f64>,
    /// These are the objective, and then the inequalities.
    outputs: Vec<f64>,
}

/// Returns the score of an objective and its inequalities.
fn score_of(mut outputs: impl Iterator<Item = f64>) -> Score {
    let value = outputs.next().expect("there is an objective");
    Score { value, violation: outputs.map(|value| value.max(0.0)).sum() }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LqCmaEs {
    strategy: CmaEs,
    /// These are the latest evaluations, oldest first.
    samples: VecDeque<Sample>,
    /// These are the points of the population, and the scores of those that have been evaluated.
    population: Vec<Vec<f64>>,
    scores: Vec<Option<Score>>,
    /// These members have no score yet, best first by the model. The first `batch` of them are asked for.
    queue: Vec<usize>,
    batch: usize,
    /// This is the model's minimum after the last generation.
    minimum: Option<Vec<f64>>,
    /// This says whether there are equalities, or a member of this population has failed.
    needs_all: bool,
    stagnation: Stagnation,
}

/// `Surrogate` is a model of each output, in the coordinates in which the population is standard normal.
struct Surrogate(Vec<(f64, Quadratic)>);

impl Surrogate {
    fn score(&self, strategy: &CmaEs, point: &[f64]) -> Score {
        let whitened = strategy.whitened(point);
        score_of(self.0.iter().map(|(constant, model)| (constant + model.value(&whitened)).min(f64::MAX)))
    }

    /// Returns the least of the model, within the distance that a sample may have.
    fn minimum(&self, strategy: &CmaEs) -> Option<Vec<f64>> {
        let (_, objective) = &self.0[0];
        let n = objective.gradient.len();
        let radius = cma_es::longest_sample(n);
        let linear = |(constant, model): &(f64, Quadratic)| Linear {
            value: constant / radius,
            normal: model.gradient.clone(),
            is_equality: false,
        };
        let ball = Ball::new(&objective.gradient, &objective.hessian.with_rows_scaled(|_| radius))?;
        let step = ball.solve(&Vec::from_iter(self.0[1..].iter().map(linear))).step;
        Some(strategy.unwhitened(&Vec::from_iter(step.iter().map(|part| radius * part))))
    }
}

impl LqCmaEs {
    pub fn new(strategy: CmaEs) -> Self {
        Self {
            strategy,
            samples: VecDeque::new(),
            population: Vec::new(),
            scores: Vec::new(),
            queue: Vec::new(),
            batch: 0,
            minimum: None,
            needs_all: false,
            stagnation: Stagnation::default(),
        }
    }

    fn fit(&self) -> Option<Surrogate> {
        let n = self.samples.front()?.point.len();
        let mut best: Vec<&Sample> = self.samples.iter().collect();
        best.sort_by(|a, b| {
            EpsilonLevel::STRICT
                .order(score_of(a.outputs.iter().copied()), score_of(b.outputs.iter().copied()))
        });
        best.truncate(((FITTED_SHARE * best.len() as f64) as usize).max(3));
        let points = Matrix::from_rows(n, best.iter().map(|sample| self.strategy.whitened(&sample.point)));
        let column = |at: usize| best.iter().map(|sample| sample.outputs[at]).collect();
        regression::fit(&points, &Vec::from_iter((0..best[0].outputs.len()).map(column))).map(Surrogate)
    }

    /// Returns the model's score of each member, and sorts the queue by those.
    fn rank(&mut self, surrogate: &Surrogate) -> Vec<Score> {
        let scores: Vec<Score> =
            self.population.iter().map(|point| surrogate.score(&self.strategy, point)).collect();
        self.queue.sort_by(|&a, &b| EpsilonLevel::STRICT.order(scores[a], scores[b]));
        scores
    }

    /// Returns Kendall's rank correlation of the model with the latest evaluations. A tie counts as 0.
    fn agreement(&self, surrogate: &Surrogate) -> f64 {
        let evaluated = self.population.len() - self.queue.len();
        let count = (evaluated * 6 / 5).min(self.population.len() * 3 / 4).max(LEAST_COMPARED);
        let both = |sample: &Sample| {
            [score_of(sample.outputs.iter().copied()), surrogate.score(&self.strategy, &sample.point)]
        };
        let scores: Vec<[Score; 2]> = self.samples.iter().rev().take(count).map(both).collect();
        let pairs = (0..scores.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let order = |a: usize, b: usize, side: usize| {
            EpsilonLevel::STRICT.order(scores[a][side], scores[b][side]) as i32
        };
        let concordance: i32 = pairs.map(|(a, b)| order(a, b, 0) * order(a, b, 1)).sum();
        f64::from(2 * concordance) / (scores.len() * (scores.len() - 1)).max(1) as f64
    }

    fn begin_generation(&mut self, context: &mut Context<'_>) {
        let n = context.space.dimensions();
        let mut points = Vec::new();
        self.strategy.unfold();
        self.strategy.ask(context, &mut points);
        if let Some(minimum) = self.minimum.take() {
            self.strategy.inject(&minimum, &mut points[..n]);
        }
        self.population = points.chunks(n).map(|point| context.space.snapped(point)).collect();
        let size = self.population.len();
        self.scores = vec![None; size];
        self.queue = (0..size).collect();
        self.batch = size;
        if let Some(surrogate) = self.fit().filter(|_| !self.needs_all) {
            self.rank(&surrogate);
            self.batch = 1 + size / 50;
        }
        self.needs_all = false;
    }

    fn end_generation(
        &mut self,
        context: &mut Context<'_>,
        scores: &[Score],
        surrogate: Option<&Surrogate>,
    ) -> Status {
        self.minimum = surrogate.and_then(|surrogate| surrogate.minimum(&self.strategy));
        self.queue.clear();
        let known: Vec<Score> = self.scores.iter().flatten().copied().collect();
        let patience = self.strategy.patience().expect("CMA-ES has patience");
        let stagnated = self.stagnation.observe(context, patience, &known);
        Status::finished_if(self.strategy.update(context, scores) == Status::Finished || stagnated)
    }
}

impl NamedMethod for LqCmaEs {
    const NAMES: &[&str] = &["lq-cma-es", "lq-cma"];
    const FITS_MODELS: bool = true;

    /// Later runs have a larger population, by the evaluations that those before them have taken.
    fn start(Restart { start, population, .. }: Restart, context: &mut Context<'_>) -> Self {
        let space = context.space;
        let n = space.dimensions();
        let spent = context.archive.len();
        let start = start.unwrap_or_else(|| {
            if spent == 0 { space.start.clone() } else { space.sample(1, None, &mut context.rng) }
        });
        let size = population.unwrap_or(cma_es::default_population(n) * (1 + spent / (100 * n)).min(8));
        Self::new(CmaEs::new(space, &start, space.step.clone(), size))
    }
}

impl Method for LqCmaEs {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        if self.queue.is_empty() {
            self.begin_generation(context);
        }
        // With other workers busy beside this one, their points are known by now or soon.
        self.batch = self.batch.max(context.waiting.len()).min(self.queue.len());
        *points =
            self.queue[..self.batch].iter().flat_map(|&member| &self.population[member]).copied().collect();
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let n = context.space.dimensions();
        for (row, member) in self.queue.drain(..self.batch).enumerate() {
            self.scores[member] = Some(evaluated.scores[row]);
            let outputs = PointOutputs::at(row, evaluated.values);
            if outputs.is_finite() && outputs.equalities.is_empty() {
                self.samples.push_back(Sample {
                    point: evaluated.points[row * n..][..n].to_vec(),
                    outputs: outputs.values().collect(),
                });
            } else {
                self.needs_all = true;
            }
        }
        let most =
            ((SAMPLES_PER_TERM * regression::most_terms(n) as f64) as usize).max(self.population.len());
        self.samples.drain(..self.samples.len().saturating_sub(most));
        let surrogate = self.fit();
        if self.queue.is_empty() {
            let scores: Vec<Score> = self.scores.iter().flatten().copied().collect();
            return self.end_generation(context, &scores, surrogate.as_ref());
        }
        let Some(surrogate) = surrogate.filter(|_| !self.needs_all) else {
            self.batch = self.queue.len();
            return Status::Running;
        };
        let scores = self.rank(&surrogate);
        if self.agreement(&surrogate) >= ENOUGH_AGREEMENT {
            return self.end_generation(context, &scores, Some(&surrogate));
        }
        self.batch = (self.population.len() - self.queue.len()).div_ceil(2);
        Status::Running
    }

    fn spare_points(&self) -> Vec<&[f64]> {
        self.queue.iter().skip(self.batch).map(|&member| &self.population[member][..]).collect()
    }

    fn holds_scores(&self) -> bool {
        false
    }
}
