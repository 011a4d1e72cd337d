//! The short formulas that are likeliest to be recommended, or to be rivals of the one that is.
//!
//! A Pareto front keeps one formula of each size, and on few rows an imitation often fits a little better than
//! the law. The shortlist keeps one of each shape, by an estimate of its description length. Each number of constants
//! has places of its own, or the best formula with one needless term or another would fill them all.

use serde::{Deserialize, Serialize};

use super::Member;
use crate::config::TUNING;

/// What a formula competes as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key {
    /// A hash of its shape.
    pub shape: u64,
    /// The number of its fitted constants.
    pub constants: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    length: f64,
    key: Key,
    member: Member,
}

/// The entries are in order of length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Shortlist(Vec<Entry>);

impl Shortlist {
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.0.iter().map(|entry| &entry.member)
    }

    /// The members whose lengths are below `limit`.
    pub fn members_below(&self, limit: f64) -> impl Iterator<Item = &Member> {
        self.0.iter().take_while(move |entry| entry.length < limit).map(|entry| &entry.member)
    }

    /// The place of the entry that a formula with this `key` would push out, if there is one.
    fn displaced_by(&self, key: Key) -> Option<usize> {
        let mut peers = (0..self.0.len()).filter(|&place| self.0[place].key.constants == key.constants);
        self.0
            .iter()
            .position(|entry| entry.key == key)
            .or_else(|| peers.nth(TUNING.archive.shortlist_places - 1))
    }

    /// The length that a formula with this `key` has to beat.
    pub fn cutoff(&self, key: Key) -> f64 {
        let within_reach =
            self.0.first().map_or(f64::INFINITY, |best| best.length + TUNING.archive.shortlist_margin);
        self.displaced_by(key).map_or(within_reach, |place| within_reach.min(self.0[place].length))
    }

    /// Adds `member` if its `length` is below its cutoff.
    pub fn offer(&mut self, length: f64, key: Key, member: &Member) {
        if length < self.cutoff(key) {
            if let Some(place) = self.displaced_by(key) {
                self.0.remove(place);
            }
            self.0.retain(|entry| entry.length < length + TUNING.archive.shortlist_margin);
            let place = self.0.partition_point(|entry| entry.length <= length);
            self.0.insert(place, Entry { length, key, member: member.clone() });
        }
    }

    /// Offers it every member of `other`.
    pub fn merge(&mut self, other: &Self) {
        for Entry { length, key, member } in &other.0 {
            self.offer(*length, *key, member);
        }
    }
}
