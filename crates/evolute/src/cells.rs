//! The values of one input, kept as the table holds them.

use std::borrow::Cow;
use std::sync::Arc;

use evolute_core::Feature;

/// An input on every row of a table.
#[derive(Clone)]
pub(crate) enum Cells<'t> {
    Numbers(Cow<'t, [f64]>),
    /// It is 1 where the column has this code. The indicators of one column share its codes.
    Indicator {
        codes: Arc<Vec<f64>>,
        code: usize,
    },
}

impl Cells<'_> {
    /// Its values on these `rows`, or on all.
    pub fn feature<'a>(&'a self, rows: Option<&'a [usize]>) -> Feature<'a> {
        match self {
            Cells::Numbers(numbers) => Feature::new(numbers, rows),
            Cells::Indicator { codes, code } => Feature::new(codes, rows).indicating(*code as f64),
        }
    }

    /// Its value on one row.
    pub fn at(&self, row: usize) -> f64 {
        self.feature(None).at(row)
    }

    /// Its values on all rows, written out.
    pub fn numbers(&self) -> Cow<'_, [f64]> {
        let feature = self.feature(None);
        feature.part(0..feature.rows())
    }
}
