//! All that changes from one generation to the next, as plain data that can be stored and sent.
//!
//! Fields are stored by name, and one that a checkpoint lacks takes its default. A formula is only
//! ever carried here, never looked into.

use std::collections::HashSet;

use evolute_core::Expr;
use serde::{Deserialize, Serialize};

use crate::archive::{Archive, Front, Member};

/// Generations spent looking for a shorter form of an exact formula.
const LINGER: u64 = 12;

/// The search for one part of a formula, on one island.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub generation: u64,
    /// The generation of the last restart.
    pub started: u64,
    /// The generation at which the archive's best score last fell by much, and that score.
    pub improved: (u64, f64),
    /// The scale of the device on whose rows the members were scored, or 0 while there are none.
    pub scale: usize,
    pub archive: Archive,
    #[serde(with = "crate::seen")]
    pub seen: HashSet<u64>,
    /// The next generation, if it is bred already.
    pub waiting: Option<Vec<Expr>>,
    /// Formulas from other islands, which join the next generation as children.
    pub arrivals: Vec<Expr>,
    /// The best of every restart, without a pole.
    pub best: Front,
    /// The same with a pole, which only an exact formula may keep.
    pub singular: Front,
    /// The best short formulas with one, two, three and four constants. One with fewer constants
    /// than another of its size rarely fits as closely, but may be the law.
    pub frugal: [Front; 4],
    pub fitted: u64,
    /// The generation at which the smallest exact formula so far was found, and its size.
    pub exact: Option<(u64, usize)>,
}

impl State {
    /// Whether there is nothing left to gain.
    pub fn solved(&self) -> bool {
        self.exact.is_some_and(|(found, _)| self.generation > found + LINGER)
    }

    /// The formulas that are worth finishing.
    pub fn finalists(&self) -> Vec<&Member> {
        let mut finalists: Vec<&Member> = Vec::new();
        let unrivalled = |member: &&Member| {
            self.best.best_within(member.size).is_none_or(|rival| member.score < rival.score)
        };
        let fronts = [&self.best].into_iter().chain(&self.frugal);
        for member in fronts.flat_map(Front::members).chain(self.singular.members().iter().filter(unrivalled))
        {
            if finalists.iter().all(|other| other.expr != member.expr) {
                finalists.push(member);
            }
        }
        finalists
    }

    /// What it offers another island: the front since its last restart.
    pub fn emigrants(&self) -> impl Iterator<Item = Expr> {
        self.archive.overall.members().iter().map(|member| member.expr.clone())
    }

    /// Whether its scores can be compared with those of `other`.
    pub fn shares_rows_with(&self, other: &State) -> bool {
        self.scale == other.scale || self.scale == 0 || other.scale == 0
    }

    /// Takes over the records of an island that ends.
    pub fn merge(&mut self, other: State) {
        let ours = [&mut self.best, &mut self.singular].into_iter().chain(&mut self.frugal);
        for (ours, theirs) in ours.zip([&other.best, &other.singular].into_iter().chain(&other.frugal)) {
            for member in theirs.members() {
                ours.offer(member);
            }
        }
        if let Some((found, size)) =
            other.exact.filter(|(_, size)| self.exact.is_none_or(|ours| *size < ours.1))
        {
            self.exact = Some((self.generation.saturating_sub(other.generation - found), size));
        }
        self.arrivals = other.emigrants().collect();
        self.scale = self.scale.max(other.scale);
        self.fitted += other.fitted;
    }
}
