//! Sparse regression over enumerated terms, which finds sums that no small step would lead to.
//!
//! 1. A [`Sample`] holds a few rows and variables, in the units in which 1 is a natural constant.
//! 2. Its [`Library`] holds every small formula over those variables, each computed once.
//! 3. A [`Goal`] says what a hole in a formula would have to be on each row, and how much each row then counts.
//! 4. [`Stepwise`] regression fills the hole a term at a time. For each, an [`Enumerator`](evolute_core::Enumerator)
//!    screens the formulas that join two of a [`Pool`], and the best few are then tried in float64.
//! 5. A GPU screens far more of those, and evolves deeper terms on [`Islands`].
//!
//! It is sure independence screening with a sparsifying operator (SISSO; Ouyang and others, 2018), in which each
//! screening is of what the chosen terms leave.

mod evolved;
mod goal;
mod library;
mod monomials;
mod pairs;
mod pool;
mod product;
mod projection;
mod relaxation;
mod rounding;
mod sample;
mod scan;
mod small_formulas;
mod stepwise;
mod sum;
pub(crate) mod terms;

use std::sync::OnceLock;

use evolute_core::{BackendError, OwnedData};

use crate::config::TUNING;
use crate::data::Rescaling;
use crate::job::Job;
pub(crate) use evolved::Islands;
pub(crate) use goal::Goal;
pub(crate) use library::Library;
pub(crate) use monomials::{exponents, monomial, power_law};
pub(crate) use pool::{Pool, some_of};
pub(crate) use projection::Projection;
pub(crate) use relaxation::with_round_powers;
pub(crate) use rounding::with_round_constants;
pub(crate) use sample::Sample;
pub(crate) use scan::Scan;
pub(crate) use stepwise::{Found, Stepwise};
pub(crate) use sum::Sum;

/// What sparse regressions have cost. These are counts, so they repeat with the search.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    /// The formulas that were screened.
    pub screened: u64,
    /// All the work, in the fits of children that it is worth.
    pub work: f64,
}

/// The samples of a search, and their libraries, each of which is made when it is first needed.
pub(crate) struct Workspace<'a> {
    pub sample: Sample<'a>,
    /// The same variables on more rows.
    pub large_sample: Sample<'a>,
    library: OnceLock<Library>,
    swapped_libraries: Vec<OnceLock<Library>>,
}

impl<'a> Workspace<'a> {
    /// The workspace for these `columns` of a search's `rows`, which have had this `rescaling`.
    pub fn new(rows: &OwnedData, columns: &[usize], rescaling: &Rescaling, job: &'a Job<'a>) -> Self {
        let tuning = &TUNING.sparse;
        let sample = |counts| Sample::new(rows, counts, columns, rescaling, &job.settings.operators, job.cpu);
        Self {
            sample: sample([tuning.rows, tuning.screened_rows]),
            large_sample: sample([TUNING.rows.confirming, TUNING.rows.probing]),
            library: OnceLock::new(),
            swapped_libraries: columns.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn library(&self) -> Result<&Library, BackendError> {
        kept_library(&self.library, &self.sample, TUNING.sparse.most_arguments)
    }

    /// The sample with one `variable` [swapped](Sample::swapped) for the target, and its library.
    pub fn swapped(&self, variable: usize) -> Result<(Sample<'a>, &Library), BackendError> {
        let sample = self.sample.swapped(variable);
        let library =
            kept_library(&self.swapped_libraries[variable], &sample, TUNING.sparse.most_separated_arguments)?;
        Ok((sample, library))
    }
}

/// The library in `place`. If there is none yet, it is made over all of `sample`, with at most so many `arguments`.
fn kept_library<'a>(
    place: &'a OnceLock<Library>,
    sample: &Sample<'_>,
    arguments: usize,
) -> Result<&'a Library, BackendError> {
    if let Some(library) = place.get() {
        return Ok(library);
    }
    // It is made outside the lock, since meanwhile this thread may take up another island's work and come here.
    let library = Library::new(sample, (0..sample.columns.len()).collect(), arguments)?;
    Ok(place.get_or_init(|| library))
}
