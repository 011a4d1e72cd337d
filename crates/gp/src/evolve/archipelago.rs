//! The islands of a search as plain data, and who sends formulas to whom.
//!
//! The islands form a binary tree, and formulas migrate only toward its root. A search escapes an
//! imitation of a law by starting afresh, and in a ring the imitation would come straight back.
//! Here half the islands take nothing from any other, and the root builds on the best of all.

use std::collections::HashSet;

use evolute_core::Expr;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::config::TUNING;

/// One search for each part of the formula, with random streams of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Island {
    pub(super) number: usize,
    pub(super) parts: Vec<State>,
    /// The steps that it has made, in some of which a part may have had no turn.
    #[serde(default)]
    pub(super) steps: u64,
}

impl Island {
    pub(super) fn new(number: usize, parts: usize) -> Self {
        Self { number, parts: vec![State::default(); parts], steps: 0 }
    }

    /// Its place in the archipelago.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Forgets which formulas it has fitted or bred ahead, which is most of its size.
    pub fn forget(&mut self) {
        for state in &mut self.parts {
            state.seen = HashSet::new();
            state.clear_waiting();
        }
    }
}

/// The whole state of a search. The default one has no island yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Archipelago {
    /// Each island is at the place of its number.
    pub islands: Vec<Island>,
    /// The islands of the GPUs that work beside the host. Each [follows](super::followers) the root.
    #[serde(default)]
    pub(super) followers: Vec<Island>,
    /// The steps that the islands have made together on one machine.
    pub(super) rounds: u64,
}

impl Archipelago {
    /// Whether a GPU has worked beside the islands.
    pub fn has_followers(&self) -> bool {
        !self.followers.is_empty()
    }

    /// Sends the island of this number the fronts of the two below it.
    pub fn migrate_to(&mut self, number: usize) {
        for part in 0..self.islands[number].parts.len() {
            let donors = self.islands.iter().skip(2 * number + 1).take(2);
            let arrivals: Vec<Expr> = donors.flat_map(|donor| donor.parts[part].emigrants()).collect();
            self.islands[number].parts[part].arrivals = arrivals;
        }
    }

    /// Sends every island the fronts of the two below it.
    pub fn migrate(&mut self) {
        for number in 0..self.islands.len() {
            self.migrate_to(number);
        }
    }

    /// Counts a round, and migrates after every few.
    pub(super) fn end_round(&mut self) {
        self.rounds += 1;
        if self.rounds.is_multiple_of(TUNING.restarts.migration_interval) {
            self.migrate();
        }
    }

    /// The state of one part on every island.
    pub(super) fn states(&self, part: usize) -> impl Iterator<Item = &State> {
        self.islands.iter().map(move |island| &island.parts[part])
    }

    /// The state of every part on every island and follower.
    pub(super) fn all_states(&self) -> impl Iterator<Item = &State> {
        self.islands.iter().chain(&self.followers).flat_map(|island| &island.parts)
    }
}
