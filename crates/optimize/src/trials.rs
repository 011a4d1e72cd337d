//! Carries out a [`Generation`] in the host's memory. A GPU's kernels do the same arithmetic.
//!
//! The loops over coordinates have no branches, so the compiler makes vectors of them at each level.

use evolute_core::{DifferentialTrial, Generation, Update};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::space::Space;

/// Fewer coordinates than this are not worth waking a thread for.
pub(crate) const TASK: usize = 16_384;

/// `Trials` holds the points that are to be evaluated, and what a population holds beside them. All are
/// stored row by row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trials {
    pub points: Vec<f64>,
    pub kept: Vec<f64>,
    pub velocities: Vec<f64>,
}

impl Trials {
    pub fn advance(&mut self, space: &Space, generation: &Generation) {
        let n = space.dimensions();
        self.keep(n, &generation.keep);
        let level = Level::new();
        self.points.resize(generation.count() * n, 0.0);
        let keys =
            (0..generation.count() as u32).into_par_iter().map(|at| Generation::bits(generation.key, at));
        let trials = self.points.par_chunks_exact_mut(n).zip(keys).with_min_len(TASK.div_ceil(n));
        match &generation.update {
            Update::Uniform { kept, from, to, start, .. } => {
                trials.for_each(|(point, key)| {
                    for (at, x) in point.iter_mut().enumerate() {
                        let share = f64::from(Generation::bits(key, at as u32)) / 4_294_967_296.0;
                        *x = (from[at] + share * (to[at] - from[at])).min(to[at]);
                    }
                });
                if let Some(start) = start {
                    self.points[..n].copy_from_slice(start);
                }
                self.kept.resize(kept * n, 0.0);
                self.velocities.clear();
            }
            Update::ParticleSwarm(leaders) => {
                self.velocities.resize(leaders.len() * n, 0.0);
                let particles = self.velocities.par_chunks_exact_mut(n).zip(self.kept.par_chunks_exact(n));
                trials.zip(particles).zip(leaders).for_each(|(((point, key), (velocity, own)), &leader)| {
                    let leader = &self.kept[leader as usize * n..][..n];
                    dispatch!(level, _ => particle_swarm_step(space, key, point, velocity, own, leader));
                });
            }
            Update::DifferentialEvolution(differences) => {
                trials.zip(differences).for_each(|((point, key), trial)| {
                    dispatch!(level, _ => differential_evolution_step(space, key, point, trial, &self.kept));
                });
            }
        }
    }

    fn keep(&mut self, n: usize, pairs: &[[u32; 2]]) {
        let mut sources = vec![None; self.kept.len() / n];
        pairs.iter().for_each(|&[trial, kept]| sources[kept as usize] = Some(trial));
        // Split as the trials are, so that few trials never wake a thread.
        let task = if self.points.len() > TASK { TASK.div_ceil(n) } else { usize::MAX };
        self.kept.par_chunks_exact_mut(n).zip(sources).with_min_len(task).for_each(|(kept, source)| {
            if let Some(trial) = source {
                kept.copy_from_slice(&self.points[trial as usize * n..][..n]);
            }
        });
    }
}

#[inline(always)]
fn particle_swarm_step(
    space: &Space,
    key: u32,
    point: &mut [f64],
    velocity: &mut [f64],
    own: &[f64],
    leader: &[f64],
) {
    let n = point.len();
    let (low, high, velocity) = (&space.low[..n], &space.high[..n], &mut velocity[..n]);
    let (own, leader) = (&own[..n], &leader[..n]);
    for at in 0..n {
        let (x, bits) = (point[at], Generation::bits(key, at as u32));
        let attraction = f64::from((bits & 0xffff) as i32) * (own[at] - x)
            + f64::from((bits >> 16) as i32) * (leader[at] - x);
        point[at] = repair_bounds(
            x + (Generation::INERTIA * velocity[at] + Generation::ACCELERATION * attraction),
            x,
            low[at],
            high[at],
        );
        velocity[at] = point[at] - x;
    }
}

#[inline(always)]
fn differential_evolution_step(
    space: &Space,
    key: u32,
    point: &mut [f64],
    trial: &DifferentialTrial,
    kept: &[f64],
) {
    let n = point.len();
    let (low, high) = (&space.low[..n], &space.high[..n]);
    let row = |row: u32| &kept[row as usize * n..][..n];
    let (parent, best, plus, minus) = (row(trial.parent), row(trial.best), row(trial.plus), row(trial.minus));
    for at in 0..n {
        let x = parent[at];
        let changes = (Generation::bits(key, at as u32) < trial.rate) | (at as u32 == trial.forced);
        let scale = if changes { trial.scale } else { 0.0 };
        point[at] =
            repair_bounds(x + scale * ((best[at] - x) + (plus[at] - minus[at])), x, low[at], high[at]);
    }
}

/// Returns `new`, or the point half way from `old` to the bound that `new` passes.
#[inline(always)]
pub(crate) fn repair_bounds(new: f64, old: f64, low: f64, high: f64) -> f64 {
    let bound = if new < low { low } else { new };
    let bound = if bound > high { high } else { bound };
    if bound == new { new } else { 0.5 * (old + bound) }
}

/// Returns the update for a first generation of `count` points, with room for `kept` more.
pub(crate) fn uniform_update(space: &Space, count: usize, kept: usize, start: Option<Vec<f64>>) -> Update {
    Update::Uniform { count, kept, from: space.from.clone(), to: space.to.clone(), start }
}
