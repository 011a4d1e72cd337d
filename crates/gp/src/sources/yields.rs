//! What each source's children came to. These are counts, so they repeat with the search.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::TUNING;

/// The name of the source that a child came from.
pub(crate) type Origin = Cow<'static, str>;

/// The origin of formulas that come from another island.
pub(crate) const MIGRANTS: Origin = Cow::Borrowed("migrants");

/// What one source's children came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Yield {
    /// How many were new, and had their constants fitted.
    pub fitted: u64,
    /// How many of those entered the archive, by beating the best of their own kind and size.
    pub archived: u64,
    /// How many were better than every formula as small that their island had ever found.
    pub improved: u64,
    /// How many enumerated formulas it screened in order to make them.
    #[serde(default)]
    pub screened: u64,
}

impl Yield {
    fn add(&mut self, other: &Self) {
        self.fitted += other.fitted;
        self.archived += other.archived;
        self.improved += other.improved;
        self.screened += other.screened;
    }
}

/// The yield of each source that has had a child.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Yields(BTreeMap<Origin, Yield>);

impl Yields {
    pub fn of(&mut self, origin: &Origin) -> &mut Yield {
        self.0.entry(origin.clone()).or_default()
    }

    pub fn add(&mut self, other: &Self) {
        for (origin, theirs) in &other.0 {
            self.of(origin).add(theirs);
        }
    }

    pub fn get(&self, source: &str) -> Yield {
        self.0.get(source).copied().unwrap_or_default()
    }

    /// The multiple of its usual share that a `source` has earned with this `work`, which is counted in fits of children.
    /// It is its improvements of the front, over those that so many children of all sources have made.
    pub fn merit(&self, source: &str, work: f64) -> f64 {
        let tuning = &TUNING.budget;
        let all = self.total();
        let expected = work * (all.improved + 1) as f64 / (all.fitted + 1) as f64;
        (self.get(source).improved as f64 + tuning.prior) / (expected + tuning.prior)
    }

    /// The yield of all sources together.
    fn total(&self) -> Yield {
        let mut total = Yield::default();
        self.0.values().for_each(|counts| total.add(counts));
        total
    }

    /// The yields in order of their sources' names.
    pub fn into_list(self) -> Vec<(String, Yield)> {
        self.0.into_iter().map(|(origin, counts)| (origin.into_owned(), counts)).collect()
    }
}
