//! Hands out points and takes in values one at a time, in any order, for methods that think in generations.
//!
//! A generation's points that the archive knows are answered from it. The others are pending until they are told,
//! and the method hears of the generation once none is. A caller who wants more points meanwhile gets extra ones,
//! which belong to no generation. Those, and points that were never asked for, reach the methods through the
//! archive and the best point. So every value counts as soon as it is told, and none is ever dropped.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Optimizer;
use crate::Algorithm;
use crate::archive::{Archive, Evaluation, Key, PointOutputs, key};
use crate::method::Member;
use crate::methods::Run;
use crate::models::acquisition::Acquisition;
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::front::undominated;
use crate::ranking::noise::Noise;
use crate::ranking::score::{EpsilonLevel, Outputs, Score};
use crate::restarts::guided::Guided;
use crate::restarts::portfolio::hop;

/// A run that asks for so many generations in a row with no new point has nothing more to give.
const MOST_RECALLED: usize = 30;
/// A told point stands for an asked one if no coordinate differs by more than this share of its range.
const MOST_ROUNDING: f64 = 0.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pending {
    variables: Vec<f64>,
    point: Vec<f64>,
    /// It answers these rows of the present generation, or none if it is an extra point.
    rows: Vec<usize>,
    /// This says whether the caller has it.
    is_issued: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Schedule {
    pending: Vec<Pending>,
    /// This holds what is known of each row of the present generation.
    answers: Vec<Option<PointOutputs>>,
    /// This is the best of those, which becomes the best point when the generation ends.
    interim: Option<EvaluatedPoint>,
    /// This says whether any of them took an evaluation.
    is_paid: bool,
    /// This says whether the best point has been chosen by its mean, before any re-evaluation.
    has_mean: bool,
    /// So many values have been told since the generation began.
    waited: usize,
    /// This chooses the extra points while models guide the search, and counts all of them.
    acquisition: Acquisition,
    extras: u64,
}

impl Schedule {
    fn issued(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter().filter(|pending| pending.is_issued)
    }
}

impl Optimizer {
    /// Returns `count` points that have not been handed out before, row by row, whatever is still waiting for its
    /// value. There are fewer if the budget, or the space, has no more.
    pub fn ask_new(&mut self, count: usize) -> Vec<f64> {
        self.ensure_schedule();
        let count = count.min(self.room());
        let mut variables = Vec::new();
        let mut issued = 0;
        while issued < count {
            self.stop_waiting_if_late();
            self.open_generation();
            if self.schedule().pending.iter().all(|pending| pending.is_issued) && !self.add_extra() {
                break;
            }
            let unissued = self.schedule().pending.iter_mut().filter(|pending| !pending.is_issued);
            for pending in unissued.take(count - issued) {
                pending.is_issued = true;
                variables.extend_from_slice(&pending.variables);
                issued += 1;
            }
        }
        self.list_issued();
        variables
    }

    /// Takes the `values` of any `points`, row by row: all or some of those that wait, in any order, or others. A
    /// point near one that waits is taken to be that one, as it was really set.
    ///
    /// # Panics
    /// It may panic if the space does not [admit](crate::Space::admits) a point, or if `values` has columns of other
    /// lengths.
    pub fn tell_points(&mut self, points: &[f64], mut values: Outputs) {
        self.ensure_schedule();
        self.count(&mut values);
        self.begin_scales(&values);
        let evaluation = |(row, variables): (usize, &[f64])| Evaluation {
            variables: variables.to_vec(),
            point: self.space.encode(variables),
            outputs: PointOutputs::at(row, &values),
        };
        let told: Vec<Evaluation> =
            points.chunks(self.space.axes().len()).enumerate().map(evaluation).collect();
        let answered = self.take_pending(&told);
        let mut is_repeated = false;
        let is_unforeseen = answered.iter().any(Option::is_none);
        for (row, (score, (evaluation, pending))) in
            self.scores(&values).into_iter().zip(told.into_iter().zip(answered)).enumerate()
        {
            let rows = pending.as_ref().map_or(&[][..], |pending| &pending.rows);
            if pending.as_ref().is_some_and(|pending| pending.point != evaluation.point) {
                self.move_rows(rows, &evaluation.point);
            }
            let schedule = self.schedule();
            rows.iter().for_each(|&row| schedule.answers[row] = Some(evaluation.outputs.clone()));
            schedule.is_paid |= !rows.is_empty();
            schedule.waited += 1;
            self.keep_if_best(
                &evaluation,
                score,
                || EvaluatedPoint::at(row, evaluation.point.clone(), score, &values),
                !rows.is_empty(),
            );
            is_repeated |= self.settings.noisy && self.archive.find(&evaluation.point).is_some();
            self.archive.push(evaluation);
        }
        if is_repeated && !self.noise.as_ref().is_some_and(Noise::has_reevaluated) {
            self.take_best_mean();
        }
        if is_unforeseen && self.replans_for_new_points() {
            self.abandon_generation_if_idle();
        }
        self.close_generation_if_answered();
        self.list_issued();
    }

    /// Returns whether points that were never asked for change which points come next.
    pub fn replans_for_new_points(&self) -> bool {
        self.guided.is_some() || self.settings.algorithm == Algorithm::Bayesian
    }

    /// Ends the run, which was planned without some points that have since been told, unless its own are out.
    fn abandon_generation_if_idle(&mut self) {
        let is_probe = self.asked.as_ref().is_some_and(|asked| asked.own_points.is_some());
        if is_probe || self.schedule().issued().any(|pending| !pending.rows.is_empty()) {
            return;
        }
        self.best = self.leader().cloned();
        self.asked = None;
        self.ended = true;
        self.guided.iter_mut().for_each(Guided::hear_news);
        self.schedule().interim = None;
        self.schedule().pending.retain(|pending| pending.is_issued);
    }

    /// Takes back the points that have been handed out, so that they are asked for anew.
    pub fn withdraw(&mut self) {
        if let Some(schedule) = &mut self.schedule {
            schedule.pending.retain(|pending| !pending.rows.is_empty());
            schedule.pending.iter_mut().for_each(|pending| pending.is_issued = false);
            self.list_issued();
        }
    }

    pub(super) fn withdraw_beyond_budget(&mut self) {
        let left = usize::try_from(self.left()).unwrap_or(usize::MAX);
        let issued = self.schedule().pending.iter_mut().filter(|pending| pending.is_issued);
        issued.skip(left).for_each(|pending| pending.is_issued = false);
        self.list_issued();
    }

    /// Hands out all of a generation that the budget allows, unless some points are out already.
    pub(super) fn issue_generation(&mut self) {
        if self.schedule().issued().next().is_none() && self.left() > 0 {
            self.open_generation();
            let room = self.room();
            self.schedule().pending.iter_mut().take(room).for_each(|pending| pending.is_issued = true);
            self.list_issued();
        }
    }

    /// Lets go of a full archive once nothing waits. Evaluations that are so many are cheap.
    pub(super) fn retire_full_archive(&mut self) {
        let is_idle = self.schedule.as_ref().is_some_and(|schedule| schedule.pending.is_empty());
        if is_idle && self.archive.is_full() {
            self.archive = Archive::default();
            if !self.settings.algorithm.properties().fits_models {
                self.schedule = None;
                self.guided = None;
            }
        }
    }

    /// Returns the best point, which may be one of a generation that has not ended.
    pub(super) fn leader(&self) -> Option<&EvaluatedPoint> {
        let interim = self.schedule.as_ref().and_then(|schedule| schedule.interim.as_ref());
        match (interim, &self.best) {
            (Some(interim), Some(best)) if !EpsilonLevel::STRICT.beats(interim.score, best.score) => {
                Some(best)
            }
            _ => interim.or(self.best.as_ref()),
        }
    }

    /// Returns whether the best value is a mean of repeats, as it should be under noise.
    pub fn is_best_a_mean(&self) -> bool {
        self.noise.as_ref().is_some_and(Noise::has_reevaluated)
            || self.schedule.as_ref().is_some_and(|schedule| schedule.has_mean)
    }

    /// Of the points that have been evaluated more than once, makes the one with the best mean the best point.
    fn take_best_mean(&mut self) {
        let mut repeats: BTreeMap<Key, Vec<&Evaluation>> = BTreeMap::new();
        self.archive
            .iter()
            .for_each(|evaluation| repeats.entry(key(&evaluation.point)).or_default().push(evaluation));
        let mean = |repeats: &Vec<&Evaluation>| {
            let outputs = Vec::from_iter(repeats.iter().map(|evaluation| evaluation.outputs.clone()));
            EvaluatedPoint::new(
                repeats[0].point.clone(),
                Score::mean(&self.scores(&PointOutputs::columns(&outputs))),
            )
        };
        let means = repeats
            .values()
            .filter(|repeats| repeats.len() > 1)
            .map(mean)
            .filter(|mean| mean.score.is_finite());
        if let Some(best) = means.min_by(|a, b| EpsilonLevel::STRICT.order(a.score, b.score)) {
            self.best = Some(best);
            self.schedule().has_mean = true;
        }
    }

    /// Returns the points that the caller is evaluating.
    pub(super) fn waiting_points(&self) -> Vec<Vec<f64>> {
        self.schedule.iter().flat_map(Schedule::issued).map(|pending| pending.point.clone()).collect()
    }

    /// Returns the feasible points of a generation that has not ended.
    pub(super) fn unreported_members(&self) -> Vec<Member> {
        let (Some(schedule), Some(None)) =
            (&self.schedule, self.asked.as_ref().map(|asked| &asked.own_points))
        else {
            return Vec::new();
        };
        let member = |(point, answer): (&[f64], &Option<PointOutputs>)| {
            let answer = answer.as_ref()?;
            let score = self.scores(&PointOutputs::columns(std::slice::from_ref(answer)))[0];
            (score.violation == 0.0).then(|| Member {
                point: point.to_vec(),
                objectives: answer.objectives.clone(),
                score,
            })
        };
        self.trials
            .points
            .chunks(self.space.dimensions().max(1))
            .zip(&schedule.answers)
            .filter_map(member)
            .collect()
    }

    fn schedule(&mut self) -> &mut Schedule {
        self.schedule.as_mut().expect("this is called only with a schedule")
    }

    fn ensure_schedule(&mut self) {
        if self.schedule.is_none() {
            self.schedule = Some(Schedule::default());
            if self.asked.is_some() {
                self.enrol(true);
            }
        }
    }

    /// Returns how many more points the budget lets out.
    pub(super) fn room(&self) -> usize {
        usize::try_from(self.left())
            .unwrap_or(usize::MAX)
            .saturating_sub(self.schedule.iter().flat_map(Schedule::issued).count())
    }

    fn list_issued(&mut self) {
        self.decoded = self.schedule().issued().flat_map(|pending| &pending.variables).copied().collect();
    }

    /// Makes generations until one has a point that the archive lacks. If the methods find none, it adds a new
    /// point at random.
    fn open_generation(&mut self) {
        for attempt in 1..=2 * MOST_RECALLED {
            if self.asked.is_some() || self.is_exhausted() {
                return;
            }
            self.make_generation();
            self.enrol(false);
            self.close_generation_if_answered();
            self.ended |= self.asked.is_none() && attempt % MOST_RECALLED == 0;
        }
        if self.asked.is_none() {
            self.add_unexplored();
        }
    }

    /// Answers the rows of a new generation from the archive, and makes the others pending. If the caller has them
    /// already, as `is_issued` says, or has set the size of a population, each row stays a point of its own.
    fn enrol(&mut self, is_issued: bool) {
        let Self { asked: Some(asked), schedule: Some(schedule), space, archive, .. } = self else { return };
        let repeats = self.settings.noisy || self.settings.population.is_some() || is_issued;
        if !self.settings.noisy && !is_issued {
            // The budget holds as points are issued. A run that resumes with more thus finds the generation whole.
            asked.count = asked.made;
        }
        let n = space.dimensions();
        let points = asked.own_points.as_ref().unwrap_or(&self.trials.points);
        let mut places: HashMap<Key, usize> =
            schedule.pending.iter().map(|pending| key(&pending.point)).zip(0..).collect();
        (schedule.answers, schedule.is_paid, schedule.waited) = (vec![None; asked.count], false, 0);
        for row in 0..asked.count {
            let variables = space.variables(&points[row * n..][..n]);
            let point = space.encode(&variables);
            if let Some(known) = archive.find(&point).filter(|_| !repeats) {
                schedule.answers[row] = Some(known.outputs.clone());
            } else if let Some(&place) = places.get(&key(&point)).filter(|_| !repeats) {
                schedule.pending[place].rows.push(row);
            } else {
                places.insert(key(&point), schedule.pending.len());
                schedule.pending.push(Pending { variables, point, rows: vec![row], is_issued });
            }
        }
    }

    fn close_generation_if_answered(&mut self) {
        let Self { asked: Some(_), schedule: Some(schedule), .. } = self else { return };
        let Some(answers) = schedule.answers.iter().cloned().collect::<Option<Vec<PointOutputs>>>() else {
            return;
        };
        schedule.interim = None;
        *(if schedule.is_paid { &mut self.generations } else { &mut self.recalled }) += 1;
        self.end_generation(PointOutputs::columns(&answers));
    }

    /// Ends a generation whose last points have been out for long, as though those had failed. Their values still
    /// count if they come.
    fn stop_waiting_if_late(&mut self) {
        let failed = PointOutputs::failed(self.settings.objectives);
        let schedule = self.schedule();
        let is_late = schedule.waited > 2 * (schedule.answers.len() + schedule.pending.len());
        if is_late && schedule.pending.iter().all(|pending| pending.is_issued) {
            for row in schedule.pending.iter_mut().flat_map(|pending| pending.rows.drain(..)) {
                schedule.answers[row] = Some(failed.clone());
            }
            self.close_generation_if_answered();
        }
    }

    /// Returns how many of the last evaluations no extra point may take, because the answer depends on steps that
    /// must follow one another: the re-evaluations under noise, or a trust region's way onto the equalities.
    fn reserve(&self) -> usize {
        let Some(budget) = self.settings.max_evaluations else { return 0 };
        let has_equalities = self.leader().is_some_and(|leader| !leader.equalities.is_empty());
        if self.settings.noisy {
            Noise::reserve(budget) as usize
        } else if has_equalities && self.guided.is_some() && !matches!(self.run, Some(Run::Bayesian(_))) {
            6 * self.space.dimensions() + 16
        } else {
            0
        }
    }

    /// Adds a pending point that is in no generation, and returns whether there was one.
    fn add_extra(&mut self) -> bool {
        if self.room() <= self.reserve() {
            return false;
        }
        let (waiting, fits_models) = (self.waiting_points(), self.fits_models());
        let Self { schedule: Some(schedule), space, archive, .. } = self else { return false };
        schedule.extras += 1;
        let mut rng = evolute_core::Rng::stream(self.settings.seed, &[schedule.extras, self.evaluations, 2]);
        let is_new = |point: &Vec<f64>| archive.find(point).is_none() && !waiting.contains(point);
        let spares = self.run.iter().filter(|_| !self.ended).flat_map(|run| run.method().spare_points());
        let mut point = spares.map(|point| space.snapped(point)).find(is_new);
        if point.is_none() && fits_models {
            point = schedule.acquisition.propose(space, archive, &waiting, &mut rng);
        } else if let (None, Some(best)) = (&point, &self.best) {
            point = Some(space.snapped(&hop(space, best.point.clone(), &mut rng))).filter(is_new);
        }
        match point {
            Some(point) => self.add_pending(&point),
            None => return self.add_unexplored(),
        }
        true
    }

    /// Adds a random point that is neither evaluated nor pending, and returns whether there was one.
    fn add_unexplored(&mut self) -> bool {
        let Self { schedule: Some(schedule), space, archive, .. } = self else { return false };
        schedule.extras += 1;
        let mut rng = evolute_core::Rng::stream(self.settings.seed, &[schedule.extras, self.evaluations, 3]);
        let mut point = space.snapped(&space.sample(1, None, &mut rng));
        let is_known = |point: &Vec<f64>| {
            archive.find(point).is_some() || schedule.pending.iter().any(|pending| pending.point == *point)
        };
        if space.cardinality().is_finite() && !self.settings.noisy {
            let mut tries = archive.distinct() + schedule.pending.len();
            while is_known(&point) {
                if tries == 0 {
                    return false;
                }
                space.count_on(&mut point);
                tries -= 1;
            }
        }
        self.add_pending(&point);
        true
    }

    fn add_pending(&mut self, point: &[f64]) {
        let variables = self.space.variables(point);
        let point = self.space.encode(&variables);
        self.schedule().pending.push(Pending { variables, point, rows: Vec::new(), is_issued: false });
    }

    /// Removes the pending point that each of the `told` evaluations stands for, and returns it.
    fn take_pending(&mut self, told: &[Evaluation]) -> Vec<Option<Pending>> {
        let mut pending: Vec<Option<Pending>> = self.schedule().pending.drain(..).map(Some).collect();
        let mut places: HashMap<Key, Vec<usize>> = HashMap::new();
        for (place, point) in pending.iter().flatten().enumerate().collect::<Vec<_>>().into_iter().rev() {
            places.entry(key(&point.point)).or_default().push(place);
        }
        let same = |evaluation: &Evaluation| pending[places.get_mut(&key(&evaluation.point))?.pop()?].take();
        let mut answered: Vec<Option<Pending>> = told.iter().map(same).collect();
        let space = &self.space;
        for (answered, Evaluation { point, .. }) in
            answered.iter_mut().zip(told).filter(|(answered, _)| answered.is_none())
        {
            let rounding = |(place, other): (usize, &Option<Pending>)| {
                let other = &other.as_ref().filter(|other| other.is_issued)?.point;
                let apart = |at: usize| {
                    if space.is_unordered(at) {
                        f64::from(point[at] != other[at])
                    } else {
                        (point[at] - other[at]).abs() / space.width(at)
                    }
                };
                Some((place, (0..point.len()).map(apart).fold(0.0, f64::max)))
            };
            let nearest = pending.iter().enumerate().filter_map(rounding).min_by(|a, b| a.1.total_cmp(&b.1));
            if let Some((place, _)) = nearest.filter(|(_, rounding)| *rounding <= MOST_ROUNDING) {
                *answered = pending[place].take();
            }
        }
        self.schedule().pending = pending.into_iter().flatten().collect();
        answered
    }

    /// Puts the `point` that was really evaluated in these `rows` of the generation.
    fn move_rows(&mut self, rows: &[usize], point: &[f64]) {
        let own = self.asked.as_mut().and_then(|asked| asked.own_points.as_mut());
        let points = own.unwrap_or(&mut self.trials.points);
        rows.iter().for_each(|row| points[row * point.len()..][..point.len()].copy_from_slice(point));
    }

    /// Keeps a told point as the best, or on the front. If it `is_of_generation`, its method is credited later.
    fn keep_if_best(
        &mut self,
        evaluation: &Evaluation,
        score: Score,
        evaluated: impl FnOnce() -> EvaluatedPoint,
        is_of_generation: bool,
    ) {
        let is_probe =
            is_of_generation && self.asked.as_ref().is_some_and(|asked| asked.own_points.is_some());
        if !score.is_finite() || is_probe || self.is_best_a_mean() {
            return;
        }
        let is_in_population = is_of_generation && matches!(self.run, Some(Run::NsgaII(_)));
        if self.settings.objectives > 1 && score.violation == 0.0 && !is_in_population {
            let member = Member {
                point: evaluation.point.clone(),
                objectives: evaluation.outputs.objectives.clone(),
                score,
            };
            let members: Vec<Member> = self.other_front.drain(..).chain([member]).collect();
            self.other_front =
                undominated(members.iter(), |member| &member.objectives).into_iter().cloned().collect();
        }
        if self.leader().is_none_or(|leader| EpsilonLevel::STRICT.beats(score, leader.score)) {
            let is_credited = is_of_generation && !self.settings.noisy;
            *(if is_credited { &mut self.schedule().interim } else { &mut self.best }) = Some(evaluated());
        }
    }
}
