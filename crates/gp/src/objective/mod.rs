//! What is predicted, and so how a formula is judged.
//!
//! An [`Objective`] stands between the table and the search, which knows only losses and deviances. It splits
//! the rows when it is made, loads them on each device as an [`Evaluator`], and in the end makes a result of
//! the finalists. A new kind of search is a new file here.

mod classification;
mod dynamics;
mod evaluator;
mod invariance;
mod regression;
mod template_starts;

use std::time::Duration;

use evolute_core::{Backend, BackendError, Expr, Interval, Stop};

use crate::data::Domain;
use crate::finish::{Finalists, SearchResult};
use crate::job::Job;
pub use classification::Classification;
pub use dynamics::Dynamics;
pub(crate) use evaluator::Evaluator;
pub use evaluator::Loaded;
pub use invariance::Invariance;
pub use regression::Regression;

/// What a search is for. The formula may have several *parts*, each of which is searched for by itself.
pub trait Objective: Sync {
    /// The job that it was made for.
    fn job(&self) -> &Job<'_>;

    /// The part of the input space on which formulas must hold.
    fn domain(&self) -> &Domain;

    /// The number of parts. With none there is nothing to search for, and the finish alone gives the result.
    fn parts(&self) -> usize;

    /// Whether the parts are searches for the same formula under different noise models, so that any one may end
    /// the search, and they share its time.
    fn has_alternatives(&self) -> bool {
        false
    }

    /// The deviance for each row of a `genotype` that one of those found, in the table's own units, on a scale that is
    /// common to them all. It is a range, since a loose fit says little of the noise about a law.
    fn common_deviance(&self, _part: usize, _genotype: &Expr) -> Option<Interval> {
        None
    }

    /// Copies the search's rows for one `part` to `device`.
    fn load(&self, part: usize, device: &dyn Backend) -> Result<Loaded, BackendError>;

    /// What the sources of children may assume of the loss.
    fn loss_traits(&self) -> LossTraits;

    /// The genotypes to begin with, where the genome does not take every formula: a template's calibrations.
    fn calibrated_genotypes(&self) -> &[Expr] {
        &[]
    }

    /// Minus twice the log likelihood for each row of a fit with this mean `loss`, up to a constant.
    fn deviance(&self, loss: f64) -> f64;

    /// The inverse of [`Objective::deviance`].
    fn loss_at(&self, deviance: f64) -> f64;

    /// Whether nothing could fit better than `genotype`, which is in the table's own units. In the search it
    /// has this `loss`, and no loss below `floor` means anything.
    fn is_exact(&self, genotype: &Expr, loss: f64, floor: f64) -> bool;

    /// About how long the finish takes on one core.
    fn finish_time(&self) -> Duration;

    /// Makes a result of each part's `finalists`, from a search that ended for the reason `stop`.
    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError>;
}

/// What kind of loss an objective has.
#[derive(Clone, Copy)]
pub struct LossTraits {
    /// It is the squared error, so a formula's best scale and offset can be solved for without a fit.
    pub(crate) is_least_squares: bool,
    /// A formula predicts the target itself, so a fit to the target's logarithm is a good start.
    pub(crate) predicts_the_target: bool,
    /// A fit has to start near its optimum, since variable projection cannot carry it there.
    pub(crate) needs_close_starts: bool,
}
