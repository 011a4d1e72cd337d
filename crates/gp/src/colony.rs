//! The islands of a search as plain data, and who sends formulas to whom.
//!
//! The islands form a binary tree, and formulas move only toward its root. A search escapes an
//! imitation of a law by starting afresh, and in a ring the imitation would come straight back.
//! Here half the islands take nothing from any other, and the root builds on the best of all.

use evolute_core::Expr;
use serde::{Deserialize, Serialize};

use crate::state::State;

/// One search for each part of the formula, with random streams of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Island {
    pub(crate) number: usize,
    pub(crate) parts: Vec<State>,
}

impl Island {
    pub(crate) fn new(number: usize, parts: usize) -> Self {
        Self { number, parts: vec![State::default(); parts] }
    }

    /// Its place in the colony.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Forgets which formulas it has fitted or bred ahead, which is most of its size.
    pub fn forget(&mut self) {
        self.parts.iter_mut().for_each(|state| (state.seen, state.waiting) = Default::default());
    }
}

/// The whole state of a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Colony {
    /// Each at the place of its number.
    pub islands: Vec<Island>,
    /// The steps that the islands have made together on one machine.
    pub(crate) rounds: u64,
}

impl Colony {
    /// Sends the island of this number the fronts of the two below it.
    pub fn migrate_to(&mut self, number: usize) {
        for part in 0..self.islands[number].parts.len() {
            let donors = self.islands.iter().skip(2 * number + 1).take(2);
            let arrivals: Vec<Expr> = donors.flat_map(|donor| donor.parts[part].emigrants()).collect();
            self.islands[number].parts[part].arrivals = arrivals;
        }
    }

    /// The state of one part on every island.
    pub(crate) fn states(&self, part: usize) -> impl Iterator<Item = &State> {
        self.islands.iter().map(move |island| &island.parts[part])
    }

    /// How many formulas have had their constants fitted.
    pub(crate) fn fitted(&self) -> u64 {
        self.islands.iter().flat_map(|island| &island.parts).map(|state| state.fitted).sum()
    }
}
