//! Decides which points to evaluate next.
//!
//! Probes of the constraints' scales come first if they are due, and then re-evaluations under noise. Otherwise
//! the points are those of the present run, or of a new one if that has ended.

use evolute_core::{Generation, Rng};

use super::{Asked, Optimizer};
use crate::method::Context;
use crate::methods::{l_shade, swarm};
use crate::ranking::noise::Noise;
use crate::ranking::score::{EpsilonLevel, Score};
use crate::restarts::guided::Guided;
use crate::restarts::stagnation::Stagnation;
use crate::trials;

impl Optimizer {
    /// Returns the points to evaluate next, row by row: the same until they are told, and none once the
    /// budget is spent.
    pub fn ask(&mut self) -> &[f64] {
        self.retire_full_archive();
        if self.schedule.is_some() {
            self.issue_generation();
        } else if self.asked.is_none() && self.left() > 0 {
            self.make_generation();
            self.decode();
        }
        self.asked()
    }

    pub(super) fn make_generation(&mut self) {
        if let Some(generation) = self.plan() {
            self.trials.advance(&self.space, &generation);
        }
    }

    /// Writes the asked points to `decoded` as the user's variables, unless they are that already.
    pub(super) fn decode(&mut self) {
        if self.space.is_plain() {
            return;
        }
        let Some(asked) = &self.asked else { return };
        let points = asked.own_points.as_ref().unwrap_or(&self.trials.points);
        let n = self.space.dimensions();
        self.decoded.clear();
        for row in 0..asked.count {
            self.space.decode(&points[row * n..][..n], &mut self.decoded);
        }
    }

    /// Returns the points that wait for their values.
    pub fn asked(&self) -> &[f64] {
        if self.schedule.is_some() {
            return &self.decoded;
        }
        let Some(Asked { count, own_points, .. }) = &self.asked else { return &[] };
        let points = if self.space.is_plain() {
            own_points.as_ref().unwrap_or(&self.trials.points)
        } else {
            &self.decoded
        };
        &points[..count * self.space.axes().len()]
    }

    /// Returns whether asking may hand work to the current thread pool.
    pub fn is_parallel(&self) -> bool {
        let n = self.space.dimensions();
        let largest_default = swarm::DEFAULT_POPULATION.max(l_shade::default_population(n, u64::MAX));
        self.settings.population.unwrap_or(largest_default) * n > trials::TASK
    }

    /// Sets `asked`. The points are in `trials`, unless the way to make them is returned.
    pub(super) fn plan(&mut self) -> Option<Generation> {
        let n = self.space.dimensions();
        // Under noise the points that are out count as spent, so that the last re-evaluation has room.
        let mut left = if self.settings.noisy { self.room().max(1) as u64 } else { self.left() };
        let mut rng = self.stream(0);
        if n == 0 {
            self.asked = Some(Asked::new(1, left, None));
            return None;
        }
        if let Some(scales) = &self.scales
            && scales.is_due
        {
            let points = scales.probes(&self.space, &mut rng);
            self.asked = Some(Asked::new(points.len() / n, left, Some(points)));
            return None;
        }
        if let Some(noise) = &self.noise {
            let reserve = self.settings.max_evaluations.map_or(0, Noise::reserve);
            // A model averages the noise by itself, so only its last answer is evaluated again.
            if (self.guided.is_none() || left <= reserve)
                && let Some(points) = noise.reevaluations(self.best.as_ref(), self.evaluations, left)
            {
                self.asked = Some(Asked::new(points.len() / n, u64::MAX, Some(points)));
                return None;
            }
            if left > reserve {
                left -= reserve;
            }
        }
        self.plan_run(rng, left)
    }

    /// Asks the present run for a generation, or a new run if that has ended. It may have `left` evaluations.
    fn plan_run(&mut self, rng: Rng, left: u64) -> Option<Generation> {
        let n = self.space.dimensions();
        let idle = if self.ended { self.evaluations - self.last_gain } else { 0 };
        let is_over = |guided: &mut Guided| guided.is_over(self.evaluations, idle, n);
        let outgrown = self.guided.take_if(is_over).is_some();
        let restart = self.ended || outgrown || self.portfolio.must_polish(&self.settings, n, left);
        if restart && let Some(best) = &self.best {
            self.space.include(&best.point);
        }
        let incumbent = self.incumbent();
        let least_size = self.least_size();
        let waiting = &self.waiting_points();
        let (space, archive) = (&self.space, &self.archive);
        let mut context = Context { space, archive, waiting, level: self.level, incumbent, least_size, rng };
        if restart {
            let last = self.run.take();
            let (settings, best) = (&self.settings, self.best.as_ref());
            self.run = Some(match &mut self.guided {
                Some(guided) => guided.next(settings, &mut context, last.as_ref(), best, self.evaluations),
                None => self.portfolio.next(settings, &mut context, last, best, left),
            });
            self.ended = false;
            self.run_best = Score::WORST;
            self.level =
                if self.guided.is_some() { EpsilonLevel::STRICT } else { self.portfolio.first_level() };
            self.stagnation = Stagnation::default();
            if let Some(scales) = &mut self.scales {
                scales.begin_run();
            }
        }
        let generation = self.run.as_mut()?.method_mut().ask(&mut context, &mut self.trials.points);
        let made = generation.as_ref().map_or(self.trials.points.len() / n, Generation::count);
        self.asked = Some(Asked::new(made, left, None));
        generation
    }
}
