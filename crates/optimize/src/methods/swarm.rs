//! Particle swarm optimisation with an inertia weight (Shi and Eberhart, 1998).
//!
//! At first a particle follows the best of a few others, drawn afresh each generation, which keeps
//! the swarm spread out. As the run ages, more and more particles follow the best of all, and in a large swarm
//! they do so from the start.

use evolute_core::{Generation, Update};
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::ranking::score::Score;
use crate::restarts::stagnation::Patience;
use crate::trials;

pub(crate) const DEFAULT_POPULATION: usize = 40;
/// A swarm of this many particles stays spread out though all of them follow the best.
const SPREAD_POPULATION: f64 = 1000.0;
const INFORMANTS: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swarm {
    start: Option<Vec<f64>>,
    /// This is the score of each particle's best position, which is the kept point of its number.
    bests: Vec<Score>,
    improved: Vec<[u32; 2]>,
    age: usize,
}

impl NamedMethod for Swarm {
    const NAMES: &[&str] = &["swarm", "pso", "particle-swarm"];
    const RUNS_ON_DEVICES: bool = true;

    fn start(Restart { start, population, .. }: Restart, _: &mut Context<'_>) -> Self {
        let bests = vec![Score::WORST; population.unwrap_or(DEFAULT_POPULATION)];
        Self { start, bests, improved: Vec::new(), age: 0 }
    }
}

impl Method for Swarm {
    fn ask(&mut self, context: &mut Context<'_>, _: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, level, rng, .. } = context;
        let bests = &self.bests;
        let count = bests.len();
        let update = if self.age == 0 {
            trials::uniform_update(space, count, count, self.start.take())
        } else {
            let global_best = level.best(bests);
            let global_share = (self.age as f64 / 400.0).min(0.5).max(count as f64 / SPREAD_POPULATION);
            let better = |a: usize, b: usize| if level.beats(bests[b], bests[a]) { b } else { a };
            let mut leader = |particle: usize| {
                if rng.chance(global_share) {
                    return global_best;
                }
                (0..INFORMANTS).map(|_| rng.below(count)).fold(particle, better)
            };
            Update::ParticleSwarm((0..count).map(|particle| leader(particle) as u32).collect())
        };
        Some(Generation { keep: std::mem::take(&mut self.improved), key: rng.bits() as u32, update })
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        for ((best, &score), particle) in self.bests.iter_mut().zip(evaluated.scores).zip(0..) {
            // A tie moves on, so that the swarm can cross a plateau.
            if !context.level.beats(*best, score) {
                *best = score;
                self.improved.push([particle; 2]);
            }
        }
        self.age += 1;
        Status::Running
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 30, spans: 8 })
    }
}
