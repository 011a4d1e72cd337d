//! What a GPU does of a search: the rough pass, in float32. The host measures what it leaves.

use evolute_core::BackendError;
use fearless_simd::{Level, dispatch};

use crate::frame::{Bounds, Frame};
use crate::shuffle::Shuffle;
use crate::{Metric, Points};

/// A processor with memory of its own.
pub trait Device: Send + Sync {
    /// Starts with `cuda:N` or `opencl:N`, and goes on to describe the hardware.
    fn name(&self) -> String;

    /// Copies `points` to where they can be searched again and again.
    fn load(&self, points: Placed<'_>) -> Result<Box<dyn Sieve>, BackendError>;
}

/// The points that may be among a query's nearest, each once and in any order. It is `None` if they
/// were more than the device could list, and the CPU then searches for that query.
pub type Shortlist = Option<Vec<u32>>;

/// Points that a device holds.
pub trait Sieve: Send + Sync {
    /// A shortlist for each query. `k` is at least 1 and at most the number of points.
    ///
    /// A point's *key* is its offset plus the term, summed in float32 in any order. The term of two
    /// rows is `Σ|a - b|` for [`Metric::Manhattan`], and else `-2 Σ a b`. If `k` points have a key
    /// plus slack of at most `x`, then a point whose key is above `x` plus the query's slack may be left out.
    fn shortlists(&self, queries: Placed<'_>, k: usize) -> Result<Vec<Shortlist>, BackendError>;
}

/// Rows as a device takes them. Points come shuffled, so any run of them is a fair sample.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) points: Points<'a>,
    pub(crate) order: Option<Shuffle>,
}

impl Placed<'_> {
    /// How many there are.
    pub fn rows(&self) -> usize {
        self.points.rows()
    }

    /// The length of each.
    pub fn dimensions(&self) -> usize {
        self.points.dimensions()
    }

    /// The metric, which decides the term.
    pub fn metric(&self) -> Metric {
        self.frame.metric
    }

    /// Fills `numbers` with one row.
    pub fn write(&self, row: usize, numbers: &mut [f32]) -> Bounds {
        let row = self.points.row(self.order.map_or(row, |order| order.at(row)));
        dispatch!(Level::new(), _ => self.frame.place(row, numbers).0)
    }
}
