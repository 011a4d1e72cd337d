//! A Pareto front of size against score.

use evolute_core::Expr;
use serde::{Deserialize, Serialize};

/// A fitted genotype, over the search's rescaled columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub expr: Expr,
    /// Its size as the genome counts it, with each node at its cost.
    pub size: usize,
    /// Its loss on the confirming rows.
    pub loss: f64,
    /// The deviance of its penalised loss plus its complexity penalty, on the confirming rows. Less is better.
    pub score: f64,
    /// Its score on the few rows on which children are screened.
    pub screened: f64,
}

/// Members in order of size, each with a better score than all before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ParetoFront {
    members: Vec<Member>,
}

impl ParetoFront {
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The member with the best score, which is also the largest.
    pub fn best(&self) -> Option<&Member> {
        self.members.last()
    }

    /// The best member that is no larger than `size`.
    pub fn best_within(&self, size: usize) -> Option<&Member> {
        self.members[..self.members.partition_point(|member| member.size <= size)].last()
    }

    /// Whether `member` is better than every member that is as small.
    pub fn would_take(&self, member: &Member) -> bool {
        self.best_within(member.size).is_none_or(|elite| member.score < elite.score)
    }

    /// Adds `member` in place of those that it dominates, unless one as small is as good. Says whether it did.
    pub fn offer(&mut self, member: &Member) -> bool {
        if !self.would_take(member) {
            return false;
        }
        self.members.retain(|other| other.size < member.size || other.score < member.score);
        let place = self.members.partition_point(|other| other.size < member.size);
        self.members.insert(place, member.clone());
        true
    }

    /// Offers it every member of `other`.
    pub fn merge(&mut self, other: &Self) {
        for member in &other.members {
            self.offer(member);
        }
    }
}
