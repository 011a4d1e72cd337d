//! What the user has said of how rows depend on each other: that they come in groups, or in an order.

use evolute_core::Feature;
use evolute_gp::Sampling;

use super::table::RowMask;
use crate::error::list;
use crate::{Error, Table};

/// How the rows of a selection were drawn.
#[derive(Clone, Default)]
pub(crate) enum RowSampling {
    #[default]
    Unknown,
    /// Each row has the code of its group, which is a whole number from 0.
    Groups(Vec<f64>),
    /// Each row has a time.
    Ordered(Vec<f64>),
}

impl RowSampling {
    /// Reads the column of `groups` or that of the `order`, on every row of the table. A missing cell is NaN.
    pub fn read(table: &Table, groups: Option<usize>, order: Option<usize>) -> Result<Self, Error> {
        Ok(match (groups, order) {
            (Some(column), _) => Self::Groups(table.codes(column)?),
            (_, Some(column)) => Self::Ordered(table.numbers(column)?.to_vec()),
            _ => Self::Unknown,
        })
    }

    /// Returns each row's code or time.
    pub fn values(&self) -> Option<&[f64]> {
        match self {
            Self::Unknown => None,
            Self::Groups(values) | Self::Ordered(values) => Some(values),
        }
    }

    /// Returns the sampling of the `kept` rows, which must differ in the column with this `header`.
    pub fn of_kept(&self, kept: &RowMask, header: &str) -> Result<Self, Error> {
        let sampling = self.map(|values| kept.of(values).into_owned());
        if sampling.is_uniform() {
            return Err(Error::Table(format!(
                "{} is the same on every complete row, so it tells no rows apart",
                list([header])
            )));
        }
        Ok(sampling)
    }

    /// Returns the sampling of some `rows`. Within one group or at one time, nothing is known of it.
    pub fn subset(&self, rows: &[usize]) -> Self {
        let sampling = self.map(|values| Feature::new(values, None).gather(rows));
        if sampling.is_uniform() { Self::Unknown } else { sampling }
    }

    /// Returns it as a search takes it.
    pub fn borrowed(&self) -> Sampling<'_> {
        match self {
            Self::Unknown => Sampling::Unknown,
            Self::Groups(codes) => Sampling::Groups(codes),
            Self::Ordered(times) => Sampling::Ordered(times),
        }
    }

    fn is_uniform(&self) -> bool {
        self.values().is_some_and(|values| values.iter().all(|value| *value == values[0]))
    }

    fn map(&self, change: impl FnOnce(&[f64]) -> Vec<f64>) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Groups(codes) => Self::Groups(change(codes)),
            Self::Ordered(times) => Self::Ordered(change(times)),
        }
    }
}
