//! Makes a list of sources into something that can be prepared, stored and asked for children.

use evolute_core::BackendError;
use rayon::prelude::*;

use super::{Generation, Source};
use crate::problem::{Child, Problem};

/// One source's children in one generation.
pub(crate) struct Proposal {
    pub source: &'static str,
    pub children: Vec<Child>,
    /// How many enumerated formulas it screened for them.
    pub screened: u64,
}

/// Declares `Sources` and `SourceStates`, each with a field for every source in the list.
macro_rules! sources {
    ($($key:ident: $source:ty,)+) => {
        /// Every source, prepared for one problem. One that is turned off is absent.
        pub(crate) struct Sources {
            $($key: Option<$source>,)+
        }

        /// The state of every source. One that a checkpoint lacks starts from its default.
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub(crate) struct SourceStates {
            $(
                #[serde(skip_serializing_if = "registry::is_stateless")]
                $key: <$source as Source>::State,
            )+
        }

        impl Sources {
            const NAMES: &[&str] = &[$(<$source as Source>::NAME),+];

            /// Prepares the sources for `problem`, which has these confirming `rows`.
            pub fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self {
                Self { $($key: registry::is_on::<$source>(problem).then(|| Source::prepare(problem, rows)),)+ }
            }

            /// The children of each source, in the order of the list.
            pub fn propose(
                &self,
                generation: &Generation<'_>,
                states: &mut SourceStates,
            ) -> Result<Vec<Proposal>, BackendError> {
                let mut tasks = Vec::new();
                $(if let Some(source) = &self.$key {
                    tasks.push(registry::task(source, generation, &mut states.$key));
                })+
                registry::run(tasks, generation.problem)
            }
        }
    };
}
pub(super) use sources;

pub(super) fn is_on<S: Source>(problem: &Problem<'_>) -> bool {
    !problem.job.settings.without.has(S::NAME) && (S::SPARES_THE_HOST || !problem.follows)
}

/// Whether `state` holds nothing, so that a checkpoint need not name its source.
pub(super) fn is_stateless<State>(state: &State) -> bool {
    size_of_val(state) == 0
}

type Task<'a> = Box<dyn FnOnce() -> Result<Proposal, BackendError> + Send + 'a>;

/// The work of asking `source` for its children, which is timed under its name.
pub(super) fn task<'a, S: Source>(
    source: &'a S,
    generation: &'a Generation<'_>,
    state: &'a mut S::State,
) -> Task<'a> {
    Box::new(move || {
        let before = S::screened(state);
        let children = generation.problem.job.profile.time(S::NAME, || source.propose(generation, state))?;
        Ok(Proposal { source: S::NAME, children, screened: S::screened(state) - before })
    })
}

/// Runs the tasks at once if some may wait for a device, and else in turn, since each uses every thread.
pub(super) fn run(tasks: Vec<Task<'_>>, problem: &Problem<'_>) -> Result<Vec<Proposal>, BackendError> {
    if problem.overlaps {
        tasks.into_par_iter().with_max_len(1).map(|task| task()).collect()
    } else {
        tasks.into_iter().map(|task| task()).collect()
    }
}
