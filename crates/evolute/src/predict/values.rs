//! A number for each row of a table, and the way from the scores of classes to their probabilities.

/// A number for each row of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Values {
    /// NaN where an input is missing.
    pub values: Vec<f64>,
    /// The device that computed them.
    pub device: String,
    /// What the user should be told.
    pub notes: Vec<String>,
    /// Where a model's inputs are outside their range in training, or have a label that it never saw.
    pub warnings: Vec<String>,
}

impl Values {
    /// If these are probabilities of so many `classes`, the position of the likeliest on each row.
    pub fn likeliest(&self, classes: usize) -> Vec<f64> {
        self.values.chunks(classes.max(1)).map(likeliest).collect()
    }
}

/// The position of the first of the greatest `chances`, or NaN if they are.
pub(crate) fn likeliest(chances: &[f64]) -> f64 {
    let best = (0..chances.len()).rev().max_by(|&a, &b| chances[a].total_cmp(&chances[b]));
    best.filter(|&class| !chances[class].is_nan()).map_or(f64::NAN, |class| class as f64)
}

/// Turns scores into probabilities, all NaN if a score is. An infinite score is a certainty.
pub(crate) fn softmax(scores: &mut [f64]) {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = if *score == top { 1.0 } else { (*score - top).exp() });
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}
