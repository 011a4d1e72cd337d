//! The parents: a front of size against loss for each kind of structure (as in MAP-Elites), so
//! that a formula of a new kind need only beat its own kind to survive.

use std::collections::BTreeMap;

use evolute_core::{Expr, Family, Node, Op, Rng};
use serde::{Deserialize, Serialize};

/// A fitted formula in the search's units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub expr: Expr,
    /// As the form of the search counts it.
    pub size: usize,
    pub loss: f64,
    /// The level of the handicapped loss plus a charge for the shape, on the confirming rows. Less is better.
    pub score: f64,
    /// The same on the few rows on which children are screened.
    pub screened: f64,
}

/// Members in order of size, each with a better score than all before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Front {
    members: Vec<Member>,
}

impl Front {
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The best member that is no larger than `size`.
    pub fn best_within(&self, size: usize) -> Option<&Member> {
        self.members[..self.members.partition_point(|member| member.size <= size)].last()
    }

    /// Adds `member` unless one as small is as good, and says whether it did.
    pub fn offer(&mut self, member: &Member) -> bool {
        let size = member.size;
        let better = self.best_within(size).is_none_or(|rival| member.score < rival.score);
        if better {
            self.members.retain(|other| other.size < size || other.score < member.score);
            self.members.insert(self.members.partition_point(|other| other.size < size), member.clone());
        }
        better
    }
}

/// In the niche of a formula that keeps the columns' dimensions.
pub(crate) const CONSISTENT: u32 = 1 << 8;
/// The one niche of all that lack a required column or break a trend. They are only ever parents.
pub(crate) const OUTLAWS: u32 = u32::MAX;

/// A kind of structure: which families of functions a formula holds, and how many terms and brackets.
pub(crate) fn niche(nodes: &[Node]) -> u32 {
    let (mut families, mut brackets) = (0, 0);
    for (position, node) in nodes.iter().enumerate() {
        if let Node::Op(op) = node {
            families |= match op.family() {
                Family::Arithmetic => 0,
                Family::Exponential => 1,
                Family::Logarithmic => 2,
                Family::Periodic => 4,
                Family::Root => 8,
                Family::InverseSine | Family::Sigmoid | Family::Piecewise => 16,
                Family::Defined => 1 << 7,
            };
        }
        brackets += u32::from(*node == Node::Op(Op::Add) && position + 1 < nodes.len());
    }
    families | brackets.min(3) << 5
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Archive {
    places: BTreeMap<u32, usize>,
    fronts: Vec<Front>,
    /// The front of all niches together.
    pub overall: Front,
}

impl Archive {
    pub fn is_empty(&self) -> bool {
        self.fronts.is_empty()
    }

    /// Those of every niche.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.fronts.iter().flat_map(Front::members)
    }

    /// The member that a formula of this niche and size has to beat.
    pub fn rival(&self, niche: u32, size: usize) -> Option<&Member> {
        self.fronts[*self.places.get(&niche)?].best_within(size)
    }

    pub fn offer(&mut self, niche: u32, member: &Member) {
        let place = *self.places.entry(niche).or_insert(self.fronts.len());
        self.fronts.resize_with(self.fronts.len().max(place + 1), Front::default);
        if self.fronts[place].offer(member) && (niche != OUTLAWS || self.overall.members.is_empty()) {
            self.overall.offer(member);
        }
    }

    /// Those of its niches whose formulas keep the columns' dimensions.
    pub fn consistent(&self) -> Self {
        let mut archive = Self::default();
        for (&niche, &place) in self.places.iter().filter(|(niche, _)| *niche & CONSISTENT != 0) {
            self.fronts[place].members.iter().for_each(|member| archive.offer(niche, member));
        }
        archive
    }

    /// A tournament among niches, each of which enters its best member under a random size
    /// near or below `cap`. Tournaments of 1 to 64 mix exploring with climbing.
    pub fn select(&self, cap: usize, rng: &mut Rng) -> &Member {
        let largest = self.overall.members.last().expect("the archive is not empty");
        let size = 4 + rng.below((largest.size + 4).min(cap));
        let entrants = 1 << rng.below(7);
        let overall = rng.chance(0.2).then(|| self.overall.best_within(size)).flatten();
        let entered = (0..entrants).filter_map(|_| rng.pick(&self.fronts).best_within(size));
        overall.or(entered.min_by(|a, b| a.score.total_cmp(&b.score))).unwrap_or(largest)
    }
}
