//! What can go wrong. Each message names the cause and the place.

use std::path::PathBuf;
use std::str::FromStr;

use evolute_core::BackendError;
pub(crate) use evolute_table::list;

use crate::options::Named;
use crate::{Device, Devices, Fit, Kind, Learned, Noise, Task};

/// Why Evolute could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table cannot be read, or does not hold what the job needs.
    #[error("{0}")]
    Table(String),
    /// A text is not a formula over the table's columns.
    #[error("{0}")]
    Formula(String),
    /// An option has a value that cannot be used.
    #[error("{0}")]
    Option(String),
    /// A model file is damaged, or from a newer version.
    #[error("{0}")]
    Model(String),
    /// A checkpoint is damaged, from another run or a newer version, in use, or in the way of a new run.
    #[error("{0}")]
    Checkpoint(String),
    /// A file cannot be opened, read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    File {
        /// This is the path as it was given.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// The device that was asked for is not there, or cannot do the job.
    #[error("{0}")]
    Unavailable(String),
    /// A device or its driver failed.
    #[error("{0}")]
    Device(String),
    /// A cluster's scheduler or its workers failed.
    #[error("{0}")]
    Cluster(String),
    /// A device failed in the middle of a search.
    #[error("the {} failed after generation {}, and the search ended early: {message}", if best.model.training().spread.as_ref().is_some_and(|spread| spread.cluster) { "cluster" } else { "device" }, best.model.training().generations)]
    #[non_exhaustive]
    DeviceFailed {
        /// What the driver said.
        message: String,
        /// What had been found until then.
        best: Box<Fit>,
    },
    /// A device failed in the middle of a network's training.
    #[error("the device failed after epoch {}, and training ended early: {message}", best.model.training().generations)]
    #[non_exhaustive]
    TrainingFailed {
        /// What the driver said.
        message: String,
        /// The best epoch until then.
        best: Box<Learned>,
    },
}

impl Error {
    /// Returns whether the fault lies in what the user gave, not in the machine.
    pub fn is_bad_input(&self) -> bool {
        use std::io::ErrorKind::{
            InvalidData, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound,
            PermissionDenied, ReadOnlyFilesystem,
        };
        match self {
            Error::Device(_)
            | Error::Cluster(_)
            | Error::DeviceFailed { .. }
            | Error::TrainingFailed { .. } => false,
            Error::File { source, .. } => matches!(
                source.kind(),
                NotFound
                    | PermissionDenied
                    | IsADirectory
                    | NotADirectory
                    | InvalidData
                    | InvalidInput
                    | InvalidFilename
                    | ReadOnlyFilesystem
            ),
            _ => true,
        }
    }

    pub(crate) fn backend(error: BackendError) -> Self {
        match error {
            BackendError::Unavailable(message) => Error::Unavailable(message),
            BackendError::Failed(message) => Error::Device(message),
        }
    }

    pub(crate) fn table(error: evolute_table::TableError) -> Self {
        Error::Table(error.to_string())
    }
}

/// Lets `str::parse` read the values of options, which lie below [`Error`] and so cannot name it themselves.
macro_rules! parse_by_name {
    ($($type:ty),+) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                Self::from_name(name).map_err(Error::Option)
            }
        }
    )+};
}

parse_by_name!(Task, Kind, Noise, Device, Devices);
