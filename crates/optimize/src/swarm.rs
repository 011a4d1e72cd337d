//! Particle swarm optimisation with constriction (Clerc and Kennedy, 2002).
//!
//! At first a particle follows the best of a few others, drawn afresh each generation, which keeps
//! the swarm spread out. As the run ages, more and more particles follow the best of all.

use evolute_core::{Generation, Update};
use serde::{Deserialize, Serialize};

use crate::method::{Context, Method, Status, Told};
use crate::score::Score;
use crate::stall::Patience;
use crate::trials;

pub(crate) const DEFAULT_POPULATION: usize = 40;
const INFORMANTS: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swarm {
    start: Option<Vec<f64>>,
    /// The score of each particle's best position, which is the kept point of its number.
    bests: Vec<Score>,
    improved: Vec<[u32; 2]>,
    age: usize,
}

impl Swarm {
    pub fn new(start: Option<Vec<f64>>, population: usize) -> Self {
        Self { start, bests: vec![Score::WORST; population], improved: Vec::new(), age: 0 }
    }
}

impl Method for Swarm {
    fn ask(&mut self, context: &mut Context<'_>, _: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, level, rng, .. } = context;
        let (bests, count) = (&self.bests, self.bests.len());
        let update = if self.age == 0 {
            trials::scatter(space, count, count, self.start.take())
        } else {
            let champion = level.best(bests);
            let unity = (self.age as f64 / 400.0).min(0.5);
            let better = |a: usize, b: usize| if level.beats(bests[b], bests[a]) { b } else { a };
            let mut leader = |particle: usize| {
                if rng.chance(unity) {
                    return champion;
                }
                (0..INFORMANTS).map(|_| rng.below(count)).fold(particle, better)
            };
            Update::ParticleSwarm((0..count).map(|particle| leader(particle) as u32).collect())
        };
        Some(Generation { keep: std::mem::take(&mut self.improved), key: rng.bits() as u32, update })
    }

    fn tell(&mut self, context: &mut Context<'_>, told: &Told<'_>) -> Status {
        for ((best, &score), particle) in self.bests.iter_mut().zip(told.scores).zip(0..) {
            // A tie moves on, so that the swarm can cross a plateau.
            if !context.level.beats(*best, score) {
                *best = score;
                self.improved.push([particle; 2]);
            }
        }
        self.age += 1;
        Status::Going
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 30, spans: 8 })
    }
}
