//! Why a search was refused.

use std::fmt;

use evolute_core::BackendError;

/// `Side` says which of a search's two sets a row belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// These are the rows that are searched.
    Point,
    /// These are the rows whose neighbours are wanted.
    Query,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Side::Point => "points",
            Side::Query => "queries",
        })
    }
}

/// `Error` says why a search was refused or failed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{values} numbers do not make rows of {dimensions} dimensions")]
    Shape { values: usize, dimensions: usize },
    #[error("there are no points to search")]
    NoPoints,
    #[error("{k} neighbours were asked for, but there are {points} points: ask for 1 to {points}")]
    K { k: usize, points: usize },
    #[error("the points have {points} dimensions, but the queries have {queries}")]
    Dimensions { points: usize, queries: usize },
    #[error("row {row} of the {side} has NaN or infinity in column {column}: drop the row or fill it in")]
    NotFinite { side: Side, row: usize, column: usize },
    #[error(
        "row {row} of the {side} is a zero vector, which has no cosine distance: drop it or use another metric"
    )]
    ZeroVector { side: Side, row: usize },
    #[error("unknown metric `{0}`: choose euclidean, manhattan or cosine")]
    Metric(String),
    #[error("these are not the points that the index was made from")]
    OtherPoints,
    #[error("{k} neighbours for each of {queries} queries do not fit in memory: search fewer at a time")]
    TooLarge { k: usize, queries: usize },
    #[error(transparent)]
    Device(#[from] BackendError),
}
