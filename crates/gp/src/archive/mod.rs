//! The parents: a [`ParetoFront`] of size against score for each [`Niche`], so that a formula of a new kind
//! need only beat its own kind to survive. It follows MAP-Elites (Mouret and Clune, 2015).

mod front;
mod niche;
mod shortlist;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use crate::config::TUNING;
pub(crate) use front::{Member, ParetoFront};
pub(crate) use niche::Niche;
pub(crate) use shortlist::{Key, Shortlist};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Archive {
    /// For each niche, its place in `fronts`.
    places: BTreeMap<Niche, usize>,
    fronts: Vec<ParetoFront>,
    /// The front of all niches together. It holds an infeasible formula only if that came first.
    pub overall: ParetoFront,
}

impl Archive {
    pub fn is_empty(&self) -> bool {
        self.fronts.is_empty()
    }

    /// The members of every niche.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.fronts.iter().flat_map(ParetoFront::members)
    }

    /// The member that a formula of this niche and size has to beat.
    pub fn elite(&self, niche: Niche, size: usize) -> Option<&Member> {
        self.fronts[*self.places.get(&niche)?].best_within(size)
    }

    /// Adds `member` if it beats its elite, and says whether it did.
    pub fn offer(&mut self, niche: Niche, member: &Member) -> bool {
        let place = *self.places.entry(niche).or_insert(self.fronts.len());
        if place == self.fronts.len() {
            self.fronts.push(ParetoFront::default());
        }
        let is_taken = self.fronts[place].offer(member);
        if is_taken && (niche != Niche::INFEASIBLE || self.overall.best().is_none()) {
            self.overall.offer(member);
        }
        is_taken
    }

    /// The archive of those niches whose formulas keep the columns' dimensions.
    pub fn consistent(&self) -> Self {
        let mut archive = Self::default();
        for (&niche, &place) in self.places.iter().filter(|(niche, _)| niche.is_consistent()) {
            for member in self.fronts[place].members() {
                archive.offer(niche, member);
            }
        }
        archive
    }

    /// Draws a parent by a tournament among niches. Each enters its best member under a random size, which is
    /// near or below `size_limit`. The archive must not be empty.
    pub fn select(&self, size_limit: usize, rng: &mut Rng) -> &Member {
        let tuning = &TUNING.archive;
        let best = self.overall.best().expect("the archive is not empty");
        let size =
            tuning.least_parent_size + rng.below((best.size + tuning.least_parent_size).min(size_limit));
        let entrants = 1 << rng.below(tuning.tournament_powers);
        if rng.chance(tuning.overall_share)
            && let Some(member) = self.overall.best_within(size)
        {
            return member;
        }
        let entered = (0..entrants).filter_map(|_| rng.pick(&self.fronts).best_within(size));
        entered.min_by(|a, b| a.score.total_cmp(&b.score)).unwrap_or(best)
    }
}
