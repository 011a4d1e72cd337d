//! Rows as slices, which is the form in which a backend takes them.

use crate::Loss;

/// Data are borrowed rows to score or fit against. There is at least one, and every slice has the target's
/// length.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// There is a slice for each input, of which there may be none, and then for each column of the loss.
    pub columns: &'a [&'a [f64]],
    /// These are the finite values to predict.
    pub target: &'a [f64],
    /// Each row has a positive, finite weight, if the rows do not count alike.
    pub weights: Option<&'a [f64]>,
    /// This says what a wrong prediction costs.
    pub loss: &'a Loss,
}

impl<'a> Data<'a> {
    /// Returns the columns, without those that only the loss reads.
    pub fn inputs(&self) -> &'a [&'a [f64]] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }
}
