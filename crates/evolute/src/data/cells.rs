//! The values of one input, kept as the table holds them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use evolute_core::{Backend, Expr, Feature, Precision, Program};
use evolute_cpu::Cpu;

use crate::Error;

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
    /// Returns its values on these `rows`, or on all.
    pub fn feature<'a>(&'a self, rows: Option<&'a [usize]>) -> Feature<'a> {
        match self {
            Cells::Numbers(numbers) => Feature::new(numbers, rows),
            Cells::Indicator { codes, code } => Feature::new(codes, rows).indicating(*code as f64),
        }
    }

    /// Returns its value on one row.
    pub fn at(&self, row: usize) -> f64 {
        self.feature(None).at(row)
    }

    /// Returns its values on all rows, written out.
    pub fn numbers(&self) -> Cow<'_, [f64]> {
        let feature = self.feature(None);
        feature.part(0..feature.rows())
    }
}

/// Returns the values of each of `exprs` in turn, in float64. Only the `features` that they read are written
/// out.
pub(crate) fn values(exprs: &[Expr], features: &[Feature<'_>]) -> Result<Vec<f64>, Error> {
    let rows = features[0].rows();
    let mut columns = vec![Cow::default(); features.len()];
    for input in exprs.iter().flat_map(Expr::variables).collect::<BTreeSet<_>>() {
        columns[input] = features[input].part(0..rows);
    }
    let columns: Vec<&[f64]> = columns.iter().map(AsRef::as_ref).collect();
    let programs: Vec<Program> = exprs.iter().map(Program::compile).collect();
    Cpu::best().evaluate(&programs, &columns, rows, Precision::F64).map_err(Error::backend)
}
