//! Rows that have a function's inputs, but are not fitted, as when their target is missing.
//!
//! A function may carry a state from row to row, as one that adds up doses does. So it is called on every row of a
//! group that has its inputs, and the fit is shown only its own.

use std::collections::HashMap;
use std::sync::Arc;

use evolute_calibrate::Function;

use crate::{Error, Input, Table};

/// These are all the rows on which a function can be called.
pub(super) struct CallableRows {
    /// Each group has a column for each input.
    groups: Vec<Vec<Vec<f64>>>,
    /// Each such row of the table has its group, and its place there.
    places: Vec<Option<(usize, usize)>>,
}

impl CallableRows {
    /// Finds the rows of `table` that have all the `inputs`, and a label in each of the `groupings`.
    pub fn of(
        table: &Table,
        inputs: &[Input],
        groupings: impl Iterator<Item = usize>,
    ) -> Result<Self, Error> {
        let columns =
            inputs.iter().map(|input| table.numbers(input.position)).collect::<Result<Vec<_>, _>>()?;
        let labels = groupings.map(|column| table.groups(column)).collect::<Result<Vec<_>, _>>()?;
        let mut numbers = HashMap::new();
        let mut rows = Self { groups: Vec::new(), places: vec![None; table.rows()] };
        for row in 0..table.rows() {
            let codes = labels.iter().map(|labels| labels.codes[row]);
            if !columns.iter().map(|column| column[row]).chain(codes.clone()).all(f64::is_finite) {
                continue;
            }
            let group = *numbers.entry(Vec::from_iter(codes.map(f64::to_bits))).or_insert(rows.groups.len());
            rows.groups.resize_with(numbers.len(), || vec![Vec::new(); columns.len()]);
            rows.places[row] = Some((group, rows.groups[group][0].len()));
            rows.groups[group].iter_mut().zip(&columns).for_each(|(own, column)| own.push(column[row]));
        }
        Ok(rows)
    }

    pub fn count(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// Returns a function that takes one more input, which has each row's number in the table.
    pub fn around(self: Arc<Self>, function: Arc<Function>) -> Arc<Function> {
        Arc::new(move |inputs, _, parameters| {
            let (numbers, inputs) = inputs.split_last().expect("the numbers are an input");
            let place = |at: usize| self.places[numbers[at] as usize].expect("a fitted row has its inputs");
            let mut values = Vec::with_capacity(numbers.len());
            for run in Vec::from_iter(0..numbers.len()).chunk_by(|&a, &b| place(a).0 == place(b).0) {
                let mut all = self.groups[place(run[0]).0].clone();
                // Inputs that have errors are moved by the fit.
                for (column, given) in all.iter_mut().zip(inputs) {
                    run.iter().for_each(|&at| column[place(at).1] = given[at]);
                }
                let computed =
                    function(&Vec::from_iter(all.iter().map(Vec::as_slice)), all[0].len(), parameters);
                values.extend(run.iter().map(|&at| computed[place(at).1]));
            }
            values
        })
    }
}
