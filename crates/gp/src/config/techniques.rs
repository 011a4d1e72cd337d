//! The parts of the search that can be turned off for an ablation.

use super::UnknownName;

macro_rules! techniques {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)+) => {
        /// A part of the search that can be turned off, other than a whole source of children.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Technique {
            $($(#[$doc])* $variant,)+
        }

        impl Technique {
            const NAMES: &[&str] = &[$($name),+];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

techniques! {
    /// Levenberg-Marquardt steps in the search. Without them only top-level coefficients are fitted.
    Constants "constants",
    /// A front for each kind of structure, not one front for all.
    Niches "niches",
    /// Skipping formulas that were already fitted.
    Memory "memory",
    /// Fitting every exponent of a parent's product as a real number, and then rounding it.
    Relaxation "relaxation",
    /// Power laws, functions of them and linear models as starting points.
    Seeds "seeds",
    /// Screening children on a few rows.
    Sampling "sampling",
    /// Starting afresh when nothing improves.
    Restarts "restarts",
    /// Ending a search whose answer has long stayed the same.
    Settling "settling",
    /// Dropping and snapping constants at the end.
    Snapping "snapping",
    /// Penalising formulas that predict wildly just outside the data.
    Extrapolation "extrapolation",
    /// A limit on size that starts low and grows.
    Growth "growth",
    /// Subtree crossover, or its counterpart for register programs.
    Crossover "crossover",
    /// Sharing the work among the sources by their yields.
    Budgets "budgets",
    /// Generations in which every child is made to keep the columns' dimensions.
    Dimensions "dimensions",
}

/// The techniques and sources that a search does without. By default there are none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disabled(Vec<&'static str>);

impl Disabled {
    /// Reads a `list` with commas, of techniques and of these `sources`.
    pub(crate) fn parse(list: &str, sources: &[&'static str]) -> Result<Self, UnknownName> {
        let known = [Technique::NAMES, sources].concat();
        let find = |name: &str| {
            let unknown = || UnknownName { kind: "technique", name: name.to_owned(), known: known.join(" ") };
            known.iter().copied().find(|known| *known == name).ok_or_else(unknown)
        };
        list.split_terminator(',').map(find).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains(&name)
    }
}
