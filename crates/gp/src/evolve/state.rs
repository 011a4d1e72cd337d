//! All that changes from one generation to the next, as plain data that can be stored and sent.
//!
//! Fields are stored by name, and checkpoints hold those names, so a field that is renamed keeps its stored one.
//! A field that a checkpoint lacks takes its default, and one that is not known is an error.

use std::collections::HashSet;

use evolute_core::Expr;
use serde::{Deserialize, Serialize};

use crate::archive::{Archive, Member, ParetoFront, Shortlist};
use crate::config::TUNING;
use crate::sources::{Origin, SourceStates, Yields};

/// The search for one part of a formula, on one island.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct State {
    pub generation: u64,
    /// The generation of the last restart.
    pub started: u64,
    /// On an island that follows another, the generation of that one's last restart.
    pub followed_start: u64,
    /// The generation at which the archive's best score last fell by much, and that score.
    pub improved: (u64, f64),
    /// The scale of the device on whose rows the members were scored, or 0 while there are none.
    pub scale: usize,
    /// The parents since the last restart.
    pub archive: Archive,
    /// The fingerprints of the children that have been fitted.
    #[serde(with = "super::seen")]
    pub seen: HashSet<u64>,
    /// The next generation, if it is bred already.
    pub waiting: Option<Vec<Expr>>,
    /// Where each of those came from, as far as that is known.
    pub waiting_origins: Vec<Origin>,
    /// Formulas from other islands, which join the next generation as children.
    pub arrivals: Vec<Expr>,
    /// The best of every restart, without a pole.
    pub best: ParetoFront,
    /// The best with a pole, which only an exact formula may keep.
    #[serde(rename = "singular")]
    pub with_poles: ParetoFront,
    /// The best short formulas with one, two, three and four constants. One with fewer constants
    /// than another of its size rarely fits as closely, but may be the law.
    #[serde(rename = "frugal")]
    pub by_constant_count: [ParetoFront; 4],
    pub shortlist: Shortlist,
    /// The generation at which the answer last changed, and the estimate of its description length.
    pub answer: Option<(u64, f64)>,
    /// Whether that answer has stood for so long that more time is very unlikely to change it.
    pub has_settled: bool,
    /// Whether an alternative leads, so that the answer is not this search's to settle.
    pub is_trailing: bool,
    /// The island's step in which it last had a turn, while an alternative led.
    pub last_turn: u64,
    /// How many formulas have had their constants fitted.
    pub fitted: u64,
    /// The generation at which the smallest exact formula so far was found, and its size.
    pub exact: Option<(u64, usize)>,
    /// The smallest formula that a source has claimed to be exact, and that is.
    pub claimed_exact: Option<Member>,
    /// The likeliest formulas with round constants that sources have put forward.
    pub nominees: Shortlist,
    pub sources: SourceStates,
    pub yields: Yields,
}

impl State {
    /// Whether there is nothing left to gain.
    pub fn is_solved(&self) -> bool {
        let tuning = &TUNING.restarts;
        let patience = |size: usize| {
            let excess = size.saturating_sub(tuning.usual_exact_size) as f64;
            (tuning.after_exact + (tuning.after_exact_per_square * excess * excess) as u64)
                .min(tuning.most_after_exact)
        };
        self.has_settled || self.exact.is_some_and(|(found, size)| self.generation > found + patience(size))
    }

    /// Whether it has an exact formula, which may yet be shortened, or has settled on another.
    pub fn has_answer(&self) -> bool {
        self.exact.is_some() || self.has_settled
    }

    /// The member with the best score of all, with or without a pole.
    pub fn leader(&self) -> Option<&Member> {
        self.best.best().into_iter().chain(self.with_poles.best()).min_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// The size of the smallest exact formula, if one has been found.
    pub fn exact_size(&self) -> Option<usize> {
        self.exact.map(|(_, size)| size)
    }

    /// The formulas that are worth finishing besides [`State::best`], each once.
    pub fn runners_up(&self) -> Vec<&Member> {
        let with_few_constants = self.by_constant_count.iter().flat_map(ParetoFront::members);
        let with_poles = self.with_poles.members().iter().filter(|member| self.best.would_take(member));
        let mut found: Vec<&Member> = Vec::new();
        for member in
            with_few_constants.chain(self.shortlist.members()).chain(with_poles).chain(&self.claimed_exact)
        {
            if self.best.members().iter().chain(found.iter().copied()).all(|other| other.expr != member.expr)
            {
                found.push(member);
            }
        }
        found
    }

    /// What it offers another island: the front since its last restart.
    pub fn emigrants(&self) -> impl Iterator<Item = Expr> {
        self.archive.overall.members().iter().map(|member| member.expr.clone())
    }

    /// Whether its scores can be compared with those of `other`.
    pub fn shares_rows_with(&self, other: &State) -> bool {
        self.scale == other.scale || self.scale == 0 || other.scale == 0
    }

    /// Drops the generation that is bred already.
    pub fn clear_waiting(&mut self) {
        self.waiting = None;
        self.waiting_origins.clear();
    }

    /// A copy of all that the finish reads, which leaves out most of its size.
    pub fn records(&self) -> Self {
        Self {
            archive: self.archive.clone(),
            best: self.best.clone(),
            with_poles: self.with_poles.clone(),
            by_constant_count: self.by_constant_count.clone(),
            shortlist: self.shortlist.clone(),
            generation: self.generation,
            started: self.started,
            scale: self.scale,
            exact: self.exact,
            answer: self.answer,
            nominees: self.nominees.clone(),
            claimed_exact: self.claimed_exact.clone(),
            ..Self::default()
        }
    }

    /// Takes over the records of an island that ends.
    pub fn merge(&mut self, other: State) {
        self.best.merge(&other.best);
        self.with_poles.merge(&other.with_poles);
        self.shortlist.merge(&other.shortlist);
        self.nominees.merge(&other.nominees);
        for (ours, theirs) in self.by_constant_count.iter_mut().zip(&other.by_constant_count) {
            ours.merge(theirs);
        }
        if let Some((found, size)) = other.exact
            && self.exact_size().is_none_or(|ours| size < ours)
        {
            let age = other.generation - found;
            self.exact = Some((self.generation.saturating_sub(age), size));
        }
        let claimed = self.claimed_exact.take().into_iter().chain(other.claimed_exact.clone());
        self.claimed_exact = claimed.min_by_key(|member| member.size);
        self.arrivals = other.emigrants().collect();
        self.scale = self.scale.max(other.scale);
        self.fitted += other.fitted;
        self.yields.add(&other.yields);
    }
}
