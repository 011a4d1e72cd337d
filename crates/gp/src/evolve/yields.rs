//! What each source's children came to. These are counts, so they repeat with the search.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The name of the source that a child came from.
pub(super) type Origin = Cow<'static, str>;

/// The origin of formulas that come from another island.
pub(super) const MIGRANTS: Origin = Cow::Borrowed("migrants");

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
}

/// The yield of each source that has had a child.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Yields(BTreeMap<Origin, Yield>);

impl Yields {
    pub fn of(&mut self, origin: &Origin) -> &mut Yield {
        self.0.entry(origin.clone()).or_default()
    }

    pub fn add(&mut self, other: &Self) {
        for (origin, theirs) in &other.0 {
            let ours = self.of(origin);
            ours.fitted += theirs.fitted;
            ours.archived += theirs.archived;
            ours.improved += theirs.improved;
        }
    }

    /// The yields in order of their sources' names.
    pub fn into_list(self) -> Vec<(String, Yield)> {
        self.0.into_iter().map(|(origin, counts)| (origin.into_owned(), counts)).collect()
    }
}
