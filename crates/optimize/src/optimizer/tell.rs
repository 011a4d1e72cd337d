//! Takes in the values of the asked points: it scores them, keeps the best, and passes them on to the present
//! run.

use std::convert::Infallible;

use super::{Asked, Optimizer};
use crate::method::{Context, Evaluated, Status};
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::noise::Noise;
use crate::ranking::scales::Scales;
use crate::ranking::score::{EpsilonLevel, Outputs, Score};

impl Optimizer {
    /// Takes the values of the asked points, or of the first of them if the others will never have any.
    ///
    /// # Panics
    /// It panics if nothing was asked, or if `values` has columns of other lengths.
    pub fn tell(&mut self, mut values: Outputs) {
        if self.schedule.is_some() {
            let points = self.asked()[..values.objectives[0].len() * self.space.axes().len()].to_vec();
            return self.tell_points(&points, values);
        }
        self.count(&mut values);
        self.generations += 1;
        self.end_generation(values);
    }

    /// Counts the evaluations that gave `values`, and makes their objectives ones to be minimised.
    pub(super) fn count(&mut self, values: &mut Outputs) {
        let count = values.objectives[0].len();
        assert!(values.columns().all(|column| column.len() == count));
        if self.settings.maximize {
            values.objectives.iter_mut().flatten().for_each(|value| *value = -*value);
        }
        self.evaluations += count as u64;
    }

    /// Records the asked generation, whose `values` have been counted.
    pub(super) fn end_generation(&mut self, values: Outputs) {
        let asked = self.asked.take().expect("points were asked for");
        let trials = std::mem::take(&mut self.trials.points);
        let n = self.space.dimensions();
        let points = asked.own_points.as_ref().unwrap_or(&trials);
        let point = |row: usize| Ok::<_, Infallible>(points[row * n..][..n].to_vec());
        let Ok(()) = self.record(&asked, points, values, point);
        self.trials.points = trials;
    }

    /// Records a generation. Its `points` may be on a device, from which `point` then fetches one by its row.
    pub(super) fn record<E>(
        &mut self,
        asked: &Asked,
        points: &[f64],
        values: Outputs,
        point: impl FnOnce(usize) -> Result<Vec<f64>, E>,
    ) -> Result<(), E> {
        let count = values.objectives[0].len();
        assert!(count <= asked.count);
        if self.scales.as_ref().is_some_and(|scales| scales.is_due) {
            self.record_probes(&values);
            return Ok(());
        }
        self.begin_scales(&values);
        let is_reevaluation = asked.own_points.is_some();
        // The winner of a re-evaluation is shown, so its violation is in the constraints' own units.
        let scores = if is_reevaluation { self.unscaled_scores(&values) } else { self.scores(&values) };
        let evaluated = Evaluated { points, scores: &scores, values: &values };
        let is_whole = count == asked.made;
        if is_reevaluation {
            if is_whole {
                self.record_reevaluations(&evaluated);
            }
            return Ok(());
        }
        if count == 0 {
            self.ended = !self.run.as_ref().is_some_and(|run| run.method().takes_partial_generations());
            return Ok(());
        }

        self.update_best(&evaluated, point)?;
        self.ended = self.tell_run(&evaluated, is_whole) == Status::Finished;
        if self.ended && self.is_level_with_best(self.run_best) {
            self.agreeing_runs += 1;
        }
        if let Some(scales) = &mut self.scales {
            scales.schedule(&self.space, count, self.ended);
        }
        Ok(())
    }

    /// Takes the constraints' first scales from `values`, if those are the first with equalities.
    pub(super) fn begin_scales(&mut self, values: &Outputs) {
        let has_equalities = values.equalities.first().is_some_and(|column| !column.is_empty());
        if self.settings.scaled && self.space.dimensions() > 0 && has_equalities {
            self.scales.get_or_insert_with(|| Scales::new(values, self.settings.tolerance));
        }
    }

    pub(super) fn scores(&self, values: &Outputs) -> Vec<Score> {
        self.scales.as_ref().map_or_else(|| self.unscaled_scores(values), |scales| scales.scores(values))
    }

    fn unscaled_scores(&self, values: &Outputs) -> Vec<Score> {
        values.scores(|equality| self.tolerance_of(equality), |_| 1.0)
    }

    /// Keeps the best point of a generation if it beats the earlier ones, and credits the portfolio with it.
    fn update_best<E>(
        &mut self,
        evaluated: &Evaluated<'_>,
        point: impl FnOnce(usize) -> Result<Vec<f64>, E>,
    ) -> Result<(), E> {
        let row = EpsilonLevel::STRICT.best(evaluated.scores);
        let score = evaluated.scores[row];
        if score.is_finite() {
            self.magnitude = self.magnitude.max(score.value.abs());
        }
        // Under noise, only a re-evaluation replaces the best point.
        let beats =
            |best: &EvaluatedPoint| !self.settings.noisy && EpsilonLevel::STRICT.beats(score, best.score);
        let improved = score.is_finite() && self.best.as_ref().is_none_or(beats);
        let gained = improved && !self.is_level_with_best(score);
        if gained {
            self.last_gain = self.evaluations;
            self.agreeing_runs = 0;
        }
        let is_run_best = EpsilonLevel::STRICT.beats(score, self.run_best);
        if is_run_best {
            self.run_best = score;
        }
        if improved || (is_run_best && self.scales.is_some()) {
            let best = EvaluatedPoint::at(row, point(row)?, score, evaluated.values);
            if let Some(scales) = &mut self.scales {
                scales.run_best = Some(best.clone());
                scales.previous_best = self.best.clone();
            }
            if improved {
                self.best = Some(best);
            }
        }
        if self.guided.is_none() {
            self.portfolio.spend(evaluated.scores.len(), score, improved, gained);
        }
        Ok(())
    }

    /// Passes a generation on to the present run, and returns whether that run goes on.
    fn tell_run(&mut self, evaluated: &Evaluated<'_>, is_whole: bool) -> Status {
        let has_equalities = !evaluated.values.equalities.is_empty();
        self.level = if has_equalities {
            let least = self.scales.as_ref().map_or(self.settings.tolerance, Scales::least_level);
            self.level.tightened(evaluated.scores, self.space.dimensions(), least)
        } else {
            EpsilonLevel::STRICT
        };
        let rng = self.stream(1);
        let incumbent = self.incumbent();
        let least_size = self.least_size();
        let (space, archive) = (&self.space, &self.archive);
        let mut context =
            Context { space, archive, waiting: &[], level: self.level, incumbent, least_size, rng };
        let Some(run) = &mut self.run else { return Status::Finished };
        let method = run.method_mut();
        if !is_whole && !method.takes_partial_generations() {
            return Status::Finished;
        }
        if let Some(noise) = &mut self.noise {
            noise.observe(&self.space, self.level, evaluated);
            method.estimate().into_iter().for_each(|estimate| noise.trust(estimate));
        }
        let finished = method.tell(&mut context, evaluated) == Status::Finished;
        let stagnated = method
            .patience()
            .is_some_and(|patience| self.stagnation.observe(&context, patience, evaluated.scores));
        if self.noise.as_ref().is_some_and(|noise| noise.dominates(evaluated.scores)) {
            method.increase_step_size();
        }
        let is_slow = has_equalities
            && !self.settings.noisy
            && self.portfolio.is_slow_on_equalities(self.space.dimensions());
        Status::finished_if(finished || stagnated || is_slow)
    }

    /// Takes the candidate with the best mean as the best point, unless that mean is not finite.
    fn record_reevaluations(&mut self, evaluated: &Evaluated<'_>) {
        let Some(noise) = &mut self.noise else { return };
        let winner = noise.select(evaluated, self.evaluations);
        if winner.score.is_finite() {
            self.best = Some(winner);
        }
    }

    /// Scores the run's best point again, by the scales that the probes around it show.
    fn record_probes(&mut self, values: &Outputs) {
        let Some(scales) = &mut self.scales else { return };
        scales.measure(&self.space, values);
        let Some(mut probed) = scales.run_best.take() else { return };
        let was_feasible = probed.score.violation == 0.0;
        probed.score = scales.rescored(&probed);
        self.run_best = probed.score;
        // A run that holds scores from the old tolerances would keep its false winners.
        let holds_scores = self.run.as_ref().is_none_or(|run| run.method().holds_scores());
        if was_feasible && probed.score.violation > 0.0 && holds_scores {
            self.ended = true;
        }
        if !self.noise.as_ref().is_some_and(Noise::has_reevaluated) {
            let is_best = self.best.as_ref().is_some_and(|best| best.point == probed.point);
            let mut other = if is_best { scales.previous_best.take() } else { self.best.take() };
            // A point that is feasible is so by the scales around itself.
            if let Some(other) = &mut other
                && other.score.violation > 0.0
            {
                let violation = scales.rescored(other).violation;
                if violation > 0.0 {
                    other.score.violation = violation;
                }
            }
            self.best = match other {
                Some(other) if !EpsilonLevel::STRICT.beats(probed.score, other.score) => Some(other),
                _ => Some(probed.clone()),
            };
        }
        scales.run_best = Some(probed);
    }
}
