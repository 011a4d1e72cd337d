//! The training rows that a model of nearest neighbours keeps.

use std::sync::{Arc, Mutex, OnceLock};

use evolute_neighbours::{Index, Metric};
use evolute_network::Scaling;

/// The training rows.
#[derive(Debug)]
pub(crate) struct KnnModel {
    pub k: usize,
    pub metric: Metric,
    pub by_distance: bool,
    pub scaling: Option<Scaling>,
    /// The inputs are stored row by row, and scaled.
    pub points: Vec<f64>,
    /// Each row's target is a value, or the position of a class.
    pub targets: Vec<f64>,
    /// Each row's vote is multiplied by its weight.
    pub weights: Option<Vec<f64>>,
    /// If the rows were shuffled, this holds each one's place before.
    pub places: Option<Vec<usize>>,
    /// The indexes that were last used, with the name of the device that was asked for, since a GPU is slow to open.
    pub index: Mutex<Option<(String, Arc<LoadedIndexes>)>>,
}

/// Some points, indexed on one device or on two.
#[derive(Debug)]
pub(crate) struct LoadedIndexes {
    /// This lies on the device that was named, or else on the CPU.
    pub first: LoadedIndex,
    /// This lies on the GPU that `auto` took for its first large search, if it found one.
    pub later: OnceLock<Option<LoadedIndex>>,
}

/// An index, and the name of the device that holds it.
#[derive(Debug)]
pub(crate) struct LoadedIndex {
    pub index: Index,
    pub name: String,
}
