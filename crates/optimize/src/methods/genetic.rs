//! A real-coded genetic algorithm with tournaments, in which the best of parents and children survive.
//!
//! Crossover coordinate by coordinate stalls in a valley that follows no axis. So half of the
//! children lie on the line through their parents (Muehlenbein and Schlierkamp-Voosen, 1993).

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::ranking::score::Score;
use crate::restarts::stagnation::Patience;
use crate::trials::repair_bounds;
use crate::variation::breed;

const DEFAULT_POPULATION: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Genetic {
    start: Option<Vec<f64>>,
    population: usize,
    /// The members are stored row by row, best first.
    members: Vec<f64>,
    scores: Vec<Score>,
}

impl NamedMethod for Genetic {
    const NAMES: &[&str] = &["genetic", "ga"];

    fn start(Restart { start, population, .. }: Restart, _: &mut Context<'_>) -> Self {
        let population = population.unwrap_or(DEFAULT_POPULATION);
        Self { start, population, members: Vec::new(), scores: Vec::new() }
    }
}

impl Method for Genetic {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, rng, .. } = context;
        if self.members.is_empty() {
            *points = space.sample(self.population, self.start.as_deref(), rng);
            return None;
        }
        let n = space.dimensions();
        let count = self.population;
        let member = |rank: usize| &self.members[rank * n..][..n];
        points.clear();
        while points.len() < count * n {
            let mother = rng.below(count).min(rng.below(count));
            let father = (mother + 1 + rng.below(count - 1)) % count;
            let (better, worse) = (member(mother.min(father)), member(mother.max(father)));
            breed(space, rng, better, worse, points);
            for reach in [rng.uniform(-0.5, 0.0), rng.uniform(0.0, 2.0)] {
                let along = |at: usize| better[at] + reach * (better[at] - worse[at]);
                points.extend(
                    (0..n).map(|at| repair_bounds(along(at), better[at], space.low[at], space.high[at])),
                );
            }
        }
        points.truncate(count * n);
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let n = context.space.dimensions();
        // Children come first and so win ties, which lets the population cross a plateau.
        let points = [evaluated.points, &self.members].concat();
        let scores = [evaluated.scores, &self.scores].concat();
        let survivors = &context.level.ranking(&scores)[..self.population];
        self.members = survivors.iter().flat_map(|at| &points[at * n..][..n]).copied().collect();
        self.scores = survivors.iter().map(|&at| scores[at]).collect();
        Status::Running
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 20, spans: 5 })
    }
}
