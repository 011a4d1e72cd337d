//! NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), for several objectives.
//!
//! Fronts are found by binary search (Zhang, Tian, Cheng and Jin, 2015), which takes N log N for two
//! objectives. The last front is thinned one point at a time (Kukkonen and Deb, 2006), because
//! dropping all the crowded points at once leaves gaps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::archive::PointOutputs;
use crate::method::{Context, Evaluated, Member, Method, NamedMethod, Restart, Status};
use crate::ranking::front::undominated;
use crate::ranking::score::EpsilonLevel;
use crate::variation::breed;

const DEFAULT_POPULATION: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NsgaII {
    start: Option<Vec<f64>>,
    population: usize,
    members: Vec<Member>,
    /// This holds each member's front and crowding distance.
    #[serde(rename = "standing")]
    ranks: Vec<(usize, f64)>,
}

impl NamedMethod for NsgaII {
    const NAMES: &[&str] = &["nsga-ii", "nsga2"];
    const IS_MULTI_OBJECTIVE: bool = true;

    /// It begins with the front of the evaluations so far, if there are any.
    fn start(Restart { mut start, population, .. }: Restart, context: &mut Context<'_>) -> Self {
        let population = population.unwrap_or(DEFAULT_POPULATION);
        let is_feasible = |outputs: &PointOutputs| {
            outputs.is_finite() && outputs.inequalities.iter().all(|value| *value <= 0.0)
        };
        let feasible = context.archive.iter().filter(|evaluation| is_feasible(&evaluation.outputs));
        let front = undominated(feasible, |evaluation| &evaluation.outputs.objectives);
        if !front.is_empty() {
            let spread = front.iter().step_by(front.len().div_ceil(population));
            start = Some(spread.flat_map(|evaluation| &evaluation.point).copied().collect());
        }
        Self { start, population, members: Vec::new(), ranks: Vec::new() }
    }
}

impl Method for NsgaII {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, rng, .. } = context;
        if self.members.is_empty() {
            *points = space.sample(self.population, self.start.as_deref(), rng);
            return None;
        }
        let size = self.population * space.dimensions();
        points.clear();
        while points.len() < size {
            let [mother, father] = [(); 2].map(|()| {
                let [a, b] = [(); 2].map(|()| rng.below(self.members.len()));
                let key = |at: usize| {
                    let (front, distance) = self.ranks[at];
                    (front, -distance)
                };
                &self.members[if key(a) < key(b) { a } else { b }].point
            });
            breed(space, rng, mother, father, points);
        }
        points.truncate(size);
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let children = evaluated.points.chunks(context.space.dimensions()).zip(evaluated.scores).enumerate();
        self.members.extend(children.map(|(at, (point, &score))| Member {
            point: point.to_vec(),
            objectives: evaluated.values.objectives.iter().map(|column| column[at] + 0.0).collect(),
            score,
        }));
        let mut ranks = vec![None; self.members.len()];
        let mut room = self.population;
        for (rank, front) in fronts(&self.members, context.level).into_iter().enumerate() {
            if room == 0 {
                break;
            }
            for (at, distance) in thin(&self.members, &front, room) {
                ranks[at] = Some((rank, distance));
                room -= 1;
            }
        }
        let mut survives = ranks.iter();
        self.members.retain(|_| survives.next().is_some_and(Option::is_some));
        self.ranks = ranks.into_iter().flatten().collect();
        Status::Running
    }

    fn takes_partial_generations(&self) -> bool {
        true
    }

    fn front(&self) -> Vec<&Member> {
        let first = fronts(&self.members, EpsilonLevel::STRICT).into_iter().next().unwrap_or_default();
        first.into_iter().map(|at| &self.members[at]).filter(|member| member.score.violation == 0.0).collect()
    }
}

/// Returns the members, front by front. A copy of a member is behind it, and each infeasible one is a front.
fn fronts(members: &[Member], level: EpsilonLevel) -> Vec<Vec<usize>> {
    let (mut feasible, mut others): (Vec<usize>, Vec<usize>) =
        (0..members.len()).partition(|&at| level.admits(members[at].score));
    let objectives = |at: usize| &members[at].objectives;
    feasible.sort_by(|&a, &b| objectives(a).partial_cmp(objectives(b)).expect("feasible values are finite"));
    let mut fronts: Vec<Vec<usize>> = Vec::new();
    for at in feasible {
        let dominates = |&other: &usize| objectives(other).iter().zip(objectives(at)).all(|(a, b)| a <= b);
        // With two objectives, the last member of a front has its least second value.
        let compared = if objectives(at).len() <= 2 { 1 } else { usize::MAX };
        match fronts.partition_point(|front| front.iter().rev().take(compared).any(dominates)) {
            rank if rank < fronts.len() => fronts[rank].push(at),
            _ => fronts.push(vec![at]),
        }
    }
    others.sort_by(|&a, &b| level.order(members[a].score, members[b].score));
    fronts.extend(others.into_iter().map(|at| vec![at]));
    fronts
}

/// Returns the `room` least crowded members of `front`, with their crowding distances.
fn thin(members: &[Member], front: &[usize], room: usize) -> Vec<(usize, f64)> {
    const END: usize = usize::MAX;
    let value = |at: usize, objective: usize| members[front[at]].objectives[objective];
    // For each objective that varies on the front: its range, and each member's neighbours in it.
    let mut chains = Vec::new();
    for objective in 0..members[front[0]].objectives.len() {
        let mut order: Vec<usize> = (0..front.len()).collect();
        order.sort_by(|&a, &b| value(a, objective).total_cmp(&value(b, objective)));
        let mut neighbours = vec![[END; 2]; front.len()];
        for pair in order.windows(2) {
            (neighbours[pair[0]][1], neighbours[pair[1]][0]) = (pair[1], pair[0]);
        }
        let range = value(order[front.len() - 1], objective) - value(order[0], objective);
        if range > 0.0 && range.is_finite() {
            chains.push((objective, range, neighbours));
        }
    }
    let distance = |chains: &[(usize, f64, Vec<[usize; 2]>)], at: usize| {
        chains.iter().fold(0.0, |sum, (objective, range, neighbours)| match neighbours[at] {
            [END, _] | [_, END] => f64::INFINITY,
            [below, above] => sum + (value(above, *objective) - value(below, *objective)) / range,
        })
    };
    // Numbers that are not negative are ordered as their bits are.
    let mut queue: BinaryHeap<_> =
        (0..front.len()).map(|at| Reverse((distance(&chains, at).to_bits(), at))).collect();
    while queue.len() > room {
        let Some(Reverse((known, at))) = queue.pop() else { break };
        // A distance only grows, so a member whose entry is still right is the most crowded.
        let present = distance(&chains, at).to_bits();
        if present != known {
            queue.push(Reverse((present, at)));
            continue;
        }
        for (.., neighbours) in &mut chains {
            let [below, above] = neighbours[at];
            for (member, side, neighbour) in [(below, 1, above), (above, 0, below)] {
                if member != END {
                    neighbours[member][side] = neighbour;
                }
            }
        }
    }
    queue.into_iter().map(|Reverse((_, at))| (front[at], distance(&chains, at))).collect()
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;
    use crate::ranking::score::Score;

    #[test]
    fn a_front_is_what_nothing_left_dominates() {
        let mut rng = Rng::stream(0, &[]);
        for objectives in [2, 3, 4] {
            let member = |_| Member {
                point: Vec::new(),
                objectives: (0..objectives).map(|_| rng.below(12) as f64).collect(),
                score: Score { violation: 0.0, value: 0.0 },
            };
            let members: Vec<Member> = (0..200).map(member).collect();
            let covers = |a: usize, b: usize| {
                members[a].objectives.iter().zip(&members[b].objectives).all(|(a, b)| a <= b)
            };
            let fronts = fronts(&members, EpsilonLevel::STRICT);
            assert_eq!(fronts.concat().len(), members.len());
            for (rank, front) in fronts.iter().enumerate() {
                for &at in front {
                    assert!(front.iter().all(|&other| other == at || !covers(other, at)));
                    assert!(rank == 0 || fronts[rank - 1].iter().any(|&other| covers(other, at)));
                }
            }
        }
    }

    #[test]
    fn thinning_keeps_the_ends_and_ignores_a_constant_objective() {
        let member = |x: f64| Member { point: Vec::new(), objectives: vec![x, -x, 7.0], score: Score::WORST };
        let members = [0.0, 0.1, 0.15, 0.5, 0.55, 1.0].map(member);
        let mut kept = thin(&members, &[0, 1, 2, 3, 4, 5], 3);
        kept.sort_by_key(|(at, _)| *at);
        assert_eq!(kept, [(0, f64::INFINITY), (4, 2.0), (5, f64::INFINITY)]);
    }
}
