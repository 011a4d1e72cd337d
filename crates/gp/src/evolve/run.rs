//! A search that its caller steps, reads and finishes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Expr, Stop};

use super::archipelago::{Archipelago, Island};
use super::device_slot::{DeviceSlot, DeviceSlots};
use super::evolution::Evolution;
use super::followers::{self, Followers};
use super::state::State;
use crate::archive::Member;
use crate::config::TUNING;
use crate::finish::{Finalist, Finalists, SearchResult};
use crate::job::Step;
use crate::objective::Objective;
use crate::problem::Problem;
use crate::sources::{Yield, Yields};

/// The finish gains little from more threads than this.
const MOST_FINISHING_THREADS: usize = 8;

/// A prepared search on the devices of one machine.
///
/// The caller owns the loop, so budgets, checkpoints and clusters are no concern of the search's. It gives the run
/// its islands with [`resize`](Self::resize), calls [`step`](Self::step) for as long as it likes, and may read or
/// [`finish`](Self::finish) the run between any two steps.
pub struct SearchRun<'a> {
    objective: &'a dyn Objective,
    slots: DeviceSlots<'a>,
    followers: Followers<'a>,
    archipelago: Archipelago,
    /// Whether faster devices wait for the slowest, so that the result does not depend on their speed. They do by default.
    pub in_step: bool,
    /// The same for followers, which then work only in every few rounds.
    pub followers_in_step: bool,
    /// When followers that are not in step are recalled, so that their round ends.
    pub deadline: Option<Instant>,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// The lowest loss so far on the search's rows, as a share of a constant's.
    pub unexplained: f64,
    /// How many formulas have had their constants fitted.
    pub fitted: u64,
}

/// A member of a running search's front. It is not yet refitted, snapped or simplified.
#[derive(Clone, Debug, PartialEq)]
pub struct Leader {
    /// The formula over the table's columns.
    pub formula: Expr,
    /// Its size as the search counts it.
    pub size: usize,
    /// Its loss on the search's rows, as a share of a constant's.
    pub unexplained: f64,
}

impl<'a> SearchRun<'a> {
    /// Prepares `objective` on `devices`, at least one, to go on from the `stored` state. It fails only if no
    /// device can be prepared.
    pub fn new(
        objective: &'a dyn Objective,
        devices: &[&dyn Backend],
        mut stored: Archipelago,
    ) -> Result<Self, BackendError> {
        // A part that the stored state lacks starts afresh.
        for island in stored.islands.iter_mut().chain(&mut stored.followers) {
            island.parts.resize_with(objective.parts(), State::default);
        }
        Ok(Self {
            objective,
            slots: DeviceSlots::new(objective, devices)?,
            followers: Followers::default(),
            archipelago: stored,
            in_step: true,
            followers_in_step: true,
            deadline: None,
        })
    }

    /// Gives a GPU an island that follows the root. If it fails later, the run goes on without it.
    pub fn add_follower(&mut self, device: &dyn Backend) -> Result<(), BackendError> {
        self.followers.add(DeviceSlot::new(self.objective, device, true)?, &mut self.archipelago.followers)
    }

    /// Whether a follower would have work that the host has no time for: a law to screen terms for.
    pub fn has_work_for_a_follower(&self) -> bool {
        let has_work = |problem: &Problem<'_>| {
            let mut states = self.archipelago.states(problem.part);
            states.any(|state| state.exact.is_none() && problem.may_follow_a_law(state.best.best()))
        };
        self.problems().filter(|problem| problem.sparse.is_some()).any(has_work)
    }

    /// Founds new islands until there are `count`, or merges those beyond into the root. Each then has a device.
    pub fn resize(&mut self, count: usize) {
        let parts = self.objective.parts();
        if self.archipelago.islands.len() > count {
            let mut merging = self.archipelago.islands.split_off(count);
            merging.insert(0, self.archipelago.islands.remove(0));
            let steps = merging[0].steps;
            let merged = self.merged(merging.into_iter().map(|island| island.parts));
            self.archipelago.islands.insert(0, Island { number: 0, parts: merged, steps });
        }
        let present = self.archipelago.islands.len();
        self.archipelago.islands.extend((present..count).map(|number| Island::new(number, parts)));
        self.slots.house(count);
    }

    /// Makes one round: a generation of every island on the slowest device, and as many as fit on the others.
    /// It fails only when the last device does, and the run can then still be read and finished.
    pub fn step(&mut self) -> Result<(), BackendError> {
        self.slots.house(self.archipelago.islands.len());
        let solved = self.solved_parts();
        let round = self.archipelago.rounds + 1;
        let has_turn = !self.followers_in_step || round.is_multiple_of(TUNING.device.pace);
        let is_followed = has_turn
            && self.followers.are_working()
            && !is_answered(&self.archipelago.islands, self.objective);
        let outcomes = if is_followed {
            self.round_with_followers(&solved)
        } else {
            self.slots.make_round(&mut self.archipelago.islands, &solved)
        };
        self.slots.end_round(outcomes, !self.in_step)?;
        self.archipelago.end_round();
        if is_followed {
            followers::report(&mut self.archipelago);
        }
        Ok(())
    }

    /// Makes a generation of each follower. Unless those are in step, the other islands go on for as long as it takes.
    fn round_with_followers(&mut self, solved: &[bool]) -> Vec<Result<Duration, BackendError>> {
        let Self { slots, followers, archipelago, followers_in_step, deadline, objective, .. } = self;
        let mut following = std::mem::take(&mut archipelago.followers);
        let have_turns = followers::brief(&mut following, &archipelago.islands[0]);
        let outcomes = followers.work_beside(&mut following, &have_turns, |shift| {
            loop {
                let outcomes = slots.make_round(&mut archipelago.islands, solved);
                if *followers_in_step || shift.is_over() {
                    return outcomes;
                }
                if is_answered(&archipelago.islands, *objective)
                    || deadline.is_some_and(|deadline| Instant::now() >= deadline)
                    || outcomes.iter().any(Result::is_err)
                    || objective.job().overtime.cuts(Step::Searching)
                {
                    shift.recall();
                    return outcomes;
                }
                archipelago.end_round();
            }
        });
        archipelago.followers = following;
        outcomes
    }

    /// Makes one generation of an island that is kept elsewhere, on the first device, in the parts that
    /// are not `solved`. Says whether any part was left to search for.
    pub fn advance(&self, island: &mut Island, solved: &[bool]) -> Result<bool, BackendError> {
        self.slots.first().advance(island, solved)
    }

    /// All that a checkpoint needs in order to go on from here.
    pub fn state(&self) -> &Archipelago {
        &self.archipelago
    }

    /// The state, for a caller that lends its islands to other machines and takes them back.
    pub fn state_mut(&mut self) -> &mut Archipelago {
        &mut self.archipelago
    }

    /// Whether there is nothing to search for, as when the target is a constant.
    pub fn is_trivial(&self) -> bool {
        self.objective.parts() == 0
    }

    /// For each part of the formula, whether some island has solved it, or has settled on an answer.
    pub fn solved_parts(&self) -> Vec<bool> {
        (0..self.objective.parts()).map(|part| self.archipelago.states(part).any(State::is_solved)).collect()
    }

    /// Whether there is nothing left to gain.
    pub fn is_solved(&self) -> bool {
        let solved = self.solved_parts();
        if self.objective.has_alternatives() { solved.contains(&true) } else { !solved.contains(&false) }
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        let mut loss = 0.0;
        let mut baseline = 0.0;
        // Of alternatives only the first is under the user's own loss, and it is sent the best formulas of the others.
        let counted = if self.objective.has_alternatives() { 1 } else { self.objective.parts() };
        for problem in self.problems().take(counted) {
            let scale = problem.evaluator.scale;
            let best = self.archipelago.states(problem.part).filter_map(|state| state.best.best());
            loss += scale
                .transform
                .loss(best.map(|member| member.loss).reduce(f64::min).unwrap_or(scale.baseline));
            baseline += scale.transform.loss(scale.baseline);
        }
        Status {
            unexplained: loss / baseline,
            fitted: self.archipelago.all_states().map(|state| state.fitted).sum(),
        }
    }

    /// For each part of the formula, the best formulas so far on all islands, in order of size.
    pub fn front(&self) -> Vec<Vec<Leader>> {
        let of_part = |(problem, state): (&Problem<'_>, State)| {
            let scale = problem.evaluator.scale;
            let leader = |member: &Member| Leader {
                formula: problem.restore(&problem.genome().phenotype(&member.expr)),
                size: member.size,
                unexplained: scale.transform.loss(member.loss) / scale.transform.loss(scale.baseline),
            };
            state.best.members().iter().map(leader).collect()
        };
        self.problems().zip(self.merged_records()).map(of_part).collect()
    }

    /// What each source's children have come to, on all islands and since the search first began.
    pub fn yields(&self) -> Vec<(String, Yield)> {
        let mut total = Yields::default();
        for state in self.archipelago.all_states() {
            total.add(&state.yields);
        }
        total.into_list()
    }

    /// The time in each stage on this machine. Stages that run at once each count in full.
    pub fn profile(&self) -> Vec<(&'static str, Duration)> {
        self.objective.job().profile.stages()
    }

    /// The names of the devices that have islands.
    pub fn devices(&self) -> BTreeSet<String> {
        self.slots.names().into_iter().chain(self.followers.names.iter().cloned()).collect()
    }

    /// Whether neither a clock nor a failure has a part in its rounds.
    pub fn is_repeatable(&self) -> bool {
        self.failures().is_empty()
            && (self.in_step || self.slots.names().len() <= 1)
            && (self.followers_in_step || self.followers.names.is_empty())
    }

    /// A line for each device that failed while others went on.
    pub fn failures(&self) -> Vec<String> {
        [&self.slots.failures[..], &self.followers.failures].concat()
    }

    /// About how long [`SearchRun::finish`] takes.
    pub fn finish_time(&self) -> Duration {
        self.objective.finish_time() / rayon::current_num_threads().min(MOST_FINISHING_THREADS) as u32
    }

    /// Makes a result of the best so far, for a search that stopped for the reason `stop`. The state does not change.
    /// A search that [is solved](Self::is_solved) without an exact formula has converged.
    pub fn finish(&self, stop: Stop) -> Result<SearchResult, BackendError> {
        let job = self.objective.job();
        let has_exact = self.is_trivial() || self.archipelago.all_states().any(|state| state.exact.is_some());
        let stop = if stop == Stop::Exact && !has_exact { Stop::Converged } else { stop };
        job.overtime.finishing(|| {
            let finalists: Vec<Finalists> = self
                .problems()
                .zip(self.merged_records())
                .map(|(problem, state)| finalists(problem, &state))
                .collect();
            job.profile.time("finish", || self.objective.finish(&finalists, stop))
        })
    }

    /// The problem of each part, on the first device.
    fn problems(&self) -> impl Iterator<Item = &Problem<'a>> {
        self.slots.first().parts.iter().map(|prepared| &prepared.problem)
    }

    /// For each part, the records of all islands together.
    fn merged_records(&self) -> Vec<State> {
        self.merged(
            (self.archipelago.islands.iter().chain(&self.archipelago.followers))
                .map(|island| island.parts.iter().map(State::records).collect()),
        )
    }

    /// For each part, the state of the first of these islands with the records of them all.
    fn merged(&self, islands: impl Iterator<Item = Vec<State>>) -> Vec<State> {
        // For each part, there is one state for each set of rows on which members were scored.
        let mut by_rows: Vec<Vec<State>> = vec![Vec::new(); self.objective.parts()];
        for parts in islands {
            for (groups, state) in by_rows.iter_mut().zip(parts) {
                match groups.iter_mut().find(|group| group.shares_rows_with(&state)) {
                    Some(group) => group.merge(state),
                    None => groups.push(state),
                }
            }
        }
        let slots = self.slots.working().chain(self.followers.slots());
        let widest = slots.max_by_key(|slot| slot.parts.first().map(|prepared| prepared.problem.scale));
        let merge = |(part, mut groups): (usize, Vec<State>)| {
            if groups.len() > 1
                && let Some(widest) = widest
            {
                for state in &mut groups {
                    // Should the device fail now, scores from other rows are still the best guide that there is.
                    drop(Evolution::new(&widest.parts[part], 0, state).rescore());
                }
            }
            let mut groups = groups.into_iter();
            let mut merged = groups.next().unwrap_or_default();
            groups.for_each(|other| merged.merge(other));
            merged
        };
        by_rows.into_iter().enumerate().map(merge).collect()
    }
}

/// Whether some of `islands` have answers enough, so that all that is left is to shorten them.
fn is_answered(islands: &[Island], objective: &dyn Objective) -> bool {
    let has_answer = |part: usize| islands.iter().any(|island| island.parts[part].has_answer());
    let mut parts = 0..objective.parts();
    if objective.has_alternatives() { parts.any(has_answer) } else { parts.all(has_answer) }
}

fn finalists(problem: &Problem<'_>, state: &State) -> Finalists {
    let finalist = |member: &Member| Finalist {
        genotype: problem.restore(&member.expr),
        size: member.size,
        score: member.score,
    };
    let limit = state.answer.map_or(f64::INFINITY, |(_, length)| length + TUNING.archive.shortlist_margin);
    let nominees = state.nominees.members_below(limit).take(TUNING.archive.finished_nominees);
    Finalists {
        nominees: nominees.map(finalist).collect(),
        front: state.best.members().iter().map(finalist).collect(),
        others: state.runners_up().into_iter().map(finalist).collect(),
        linear_models: problem.linear_models.iter().map(|model| problem.restore(model)).collect(),
        variables: problem.grammar().variables.clone(),
    }
}
