//! The short formulas that are likeliest to be recommended, or to be rivals of the one that is.
//!
//! A Pareto front keeps one formula of each size, and on few rows an imitation often fits a little better than
//! the law. The shortlist keeps one of each shape, by an estimate of its description length.

use serde::{Deserialize, Serialize};

use super::Member;
use crate::config::TUNING;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    length: f64,
    /// A hash of its shape, without its constants.
    shape: u64,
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

    /// The length that a formula of this `shape` has to beat.
    pub fn cutoff(&self, shape: u64) -> f64 {
        let tuning = &TUNING.archive;
        let own = self.0.iter().find(|entry| entry.shape == shape);
        let last = self.0.get(tuning.shortlist_length - 1);
        let within_reach = self.0.first().map_or(f64::INFINITY, |best| best.length + tuning.shortlist_margin);
        own.or(last).map_or(within_reach, |entry| within_reach.min(entry.length))
    }

    /// Adds `member` if its `length` is below its cutoff.
    pub fn offer(&mut self, length: f64, shape: u64, member: &Member) {
        if length < self.cutoff(shape) {
            let tuning = &TUNING.archive;
            self.0.retain(|entry| entry.shape != shape && entry.length < length + tuning.shortlist_margin);
            let place = self.0.partition_point(|entry| entry.length <= length);
            self.0.insert(place, Entry { length, shape, member: member.clone() });
            self.0.truncate(tuning.shortlist_length);
        }
    }

    /// Offers it every member of `other`.
    pub fn merge(&mut self, other: &Self) {
        for Entry { length, shape, member } in &other.0 {
            self.offer(*length, *shape, member);
        }
    }
}
