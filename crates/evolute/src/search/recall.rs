//! Scores a classifier on the rows of each class.

use evolute_core::Rng;

use crate::data::selection::Selection;
use crate::predict::values::likeliest;
use crate::{ClassScore, Error, Formula};

/// The classes share this many rows. A class with more than its share is scored on a sample.
const MOST_ROWS: usize = 100_000;

/// Returns how `formula` does on each class of the `selection` that it was fitted to.
pub(super) fn class_scores(formula: &Formula, selection: &Selection<'_>) -> Result<Vec<ClassScore>, Error> {
    let classes = selection.classes.len();
    let mut members = vec![Vec::new(); classes];
    if classes > 0 {
        selection.targets.iter().enumerate().for_each(|(row, &class)| members[class as usize].push(row));
    }
    let score = |(class, members): (usize, &Vec<usize>)| {
        let picked = Rng::stream(0, &[]).sample(members.len(), members.len().min(MOST_ROWS / classes));
        let own = selection.subset(&Vec::from_iter(picked.into_iter().map(|at| members[at])));
        let outputs = formula.outputs_on(&own.features())?;
        let weight = |row: usize| own.row_weights.as_ref().map_or(1.0, |weights| weights[row]);
        let mean = |of: &dyn Fn(&[f64]) -> f64| {
            let values = outputs.chunks(classes).map(of).enumerate().filter(|(_, value)| !value.is_nan());
            values.map(|(row, value)| weight(row) * value).sum::<f64>()
                / (0..own.rows()).map(weight).sum::<f64>()
        };
        Ok(ClassScore {
            class: selection.classes[class].clone(),
            rows: members.len(),
            recall: mean(&|row| f64::from(likeliest(row) == class as f64)),
            probability: mean(&|row| row[class]),
        })
    };
    members.iter().enumerate().map(score).collect()
}
