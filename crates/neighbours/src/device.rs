//! A GPU's part of a search is the filter, in float32. The host refines what it leaves.

use evolute_core::BackendError;
use fearless_simd::{Level, dispatch};

use crate::normalizer::{Bounds, Normalizer};
use crate::shuffle::Shuffle;
use crate::{Metric, Points};

/// An accelerator is a processor with memory of its own, on which the filter can run.
pub trait Accelerator: Send + Sync {
    /// Returns a name for the user, which starts with `cuda:N` or `opencl:N` and describes the hardware.
    fn name(&self) -> String;

    /// Copies `points` to where they can be searched again and again.
    fn load(&self, points: NormalizedRows<'_>) -> Result<Box<dyn Filter>, BackendError>;
}

/// `Shortlist` holds the points that may be among a query's nearest, each once and in any order. It is `None`
/// if they were more than the device could list, and the CPU then searches for that query.
pub type Shortlist = Option<Vec<u32>>;

/// A filter holds points on a device, and rules out those that are too far from a query.
pub trait Filter: Send + Sync {
    /// Returns a shortlist for each query. `k` is at least 1 and at most the number of points.
    ///
    /// A point's *key* is its offset plus the term, summed in float32 in any order. The term of two
    /// rows is `Σ|a - b|` for [`Metric::Manhattan`], and else `-2 Σ a b`. If `k` points have a key
    /// plus slack of at most `x`, then a point whose key is above `x` plus the query's slack may be left out.
    fn shortlists(&self, queries: NormalizedRows<'_>, k: usize) -> Result<Vec<Shortlist>, BackendError>;
}

/// `NormalizedRows` holds rows as a device takes them. Points come shuffled, so any run of them is a fair
/// sample.
#[derive(Clone, Copy, Debug)]
pub struct NormalizedRows<'a> {
    pub(crate) normalizer: &'a Normalizer,
    pub(crate) points: Points<'a>,
    pub(crate) order: Option<Shuffle>,
}

impl NormalizedRows<'_> {
    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.points.rows()
    }

    /// Returns the length of each row.
    pub fn dimensions(&self) -> usize {
        self.points.dimensions()
    }

    /// Returns the metric, which decides the term.
    pub fn metric(&self) -> Metric {
        self.normalizer.metric
    }

    /// Fills `numbers` with one row.
    pub fn write(&self, row: usize, numbers: &mut [f32]) -> Bounds {
        let row = self.points.row(self.order.map_or(row, |order| order.at(row)));
        dispatch!(Level::new(), _ => self.normalizer.normalize(row, numbers).0)
    }
}
